/* GDAL's GDALWarpOperation: its own methods, and the little that the plugin reads from it. */
#pragma once

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/support/window.h"

/* One call of GDAL's warp kernel. Its windows and extras shape the pixels, so they are kept. */
typedef struct {
    Window destination, source;
    double extra_x, extra_y;
    Window part; /* of the destination, where its pixels are wanted */
} Chunk;

/* GDALWarpOperation::WarpRegion() still reads and writes the alpha for a source without rows. */
static inline bool chunk_may_be_skipped(const Chunk *chunk)
{
    return chunk->source.width == 0;
}

/* Starts as zero; `chunks` is for free(). */
typedef struct {
    Chunk *chunks;
    int count, capacity;
} ChunkList;

/* False if out of memory. */
bool chunk_list_add(ChunkList *list, const Chunk *chunk);

typedef CPLErr (*WarpImageMethod)(void *operation, int x, int y, int width, int height);

/* A share of the whole operation's progress. */
typedef struct {
    double base, scale;
} ProgressRange;

#define UNKNOWN_OPERATION "GDALWarpOperation has changed"

/* Whether the functions below work with this libgdal. Notes its reason in the paths. */
bool operations_are_known(void);

/* False if a call on the operation is to go straight to stock. */
bool operation_may_be_offered(void *operation, Window area);

GDALWarpOptions *operation_options(void *operation);

/* Fills in the chunk's source window and extras. If that fails, stock will say why. */
bool operation_find_source(void *operation, Chunk *chunk);

/* Copies a sample of each band as INIT_DEST has it. Returns 1 if it did, 0 if there is no such
 * value, and -1 if GDAL objects to the option. */
int operation_initial_pixel(void *operation, void *pixel, size_t bytes);

/* Has GDAL say whatever it says about INIT_DEST for each chunk. */
void operation_repeat_complaints(void *operation);

/* While an operation is left to stock, the hooks pass its calls through, on every thread. */
typedef struct Bypass {
    struct Bypass *next;
    const void *operation;
} Bypass;

void bypass_begin(Bypass *bypass, const void *operation);
void bypass_end(Bypass *bypass);

CPLErr stock_warp_chunk(void *operation, const Chunk *chunk, ProgressRange progress);
CPLErr stock_warp_to_buffer(void *operation, const Chunk *chunk, void *buffer,
                            ProgressRange progress);

/* As gdalwarp spells it. NULL for a method that the plugin does not know. */
const char *warp_method_name(int method);
