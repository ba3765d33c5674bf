/* GDAL's GDALWarpOperation: its own methods, and the little that the plugin reads from it. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/support/window.h"

/* One call of GDAL's warp kernel. Its windows and extras shape the pixels, so they are kept. */
typedef struct {
    Window destination, source;
    double extra_x, extra_y;
} Chunk;

typedef CPLErr (*WarpImageMethod)(void *operation, int x, int y, int width, int height);

typedef struct {
    WarpImageMethod chunk_and_warp_image, chunk_and_warp_multi;
    CPLErr (*warp_region)(void *operation, int x, int y, int width, int height, int source_x,
                          int source_y, int source_width, int source_height, double extra_x,
                          double extra_y, double progress_base, double progress_scale);
    CPLErr (*warp_region_to_buffer)(void *operation, int x, int y, int width, int height,
                                    void *buffer, GDALDataType type, int source_x, int source_y,
                                    int source_width, int source_height, double extra_x,
                                    double extra_y, double progress_base, double progress_scale);
} StockWarper;

/* The hooks' originals. */
extern StockWarper stock_warper;

/* A share of the whole operation's progress. */
typedef struct {
    double base, scale;
} ProgressRange;

/* Finds the methods that are called but not hooked. False if one is missing. */
bool operation_methods_found(void);

GDALWarpOptions *operation_options(void *operation);

/* Whether the warp is a shift by whole pixels, which GDAL does by nearest whatever the method. */
bool operation_is_whole_pixel_shift(const void *operation);

/* GDAL's GWKTieStrategy, in a release that has one. */
int operation_tie_strategy(void *operation);

/* Fills in the chunk's source window and extras. */
CPLErr operation_find_source(void *operation, Chunk *chunk);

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
bool is_bypassed(const void *operation);

CPLErr stock_warp_chunk(void *operation, const Chunk *chunk, ProgressRange progress);
CPLErr stock_warp_to_buffer(void *operation, const Chunk *chunk, void *buffer,
                            ProgressRange progress);
