/* The ways in which the plugin beats stock, and why one is off with this GDAL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PATHS(X)                                                                                   \
    X(WARPS)                                                                                       \
    X(RESAMPLED_READS)                                                                             \
    X(OVERVIEWS)                                                                                   \
    X(STOCK_PIXEL_FUNCTIONS)                                                                       \
    X(VRT_GRAPHS)                                                                                  \
    X(PARALLEL_COORDINATES)                                                                        \
    X(FITTED_COORDINATES)                                                                          \
    X(MEMORY_ROWS)                                                                                 \
    X(BLOCK_READER)                                                                                \
    X(BLOCK_WRITER)                                                                                \
    X(COG_LAST_STEP)                                                                               \
    X(TILE_PYRAMIDS)                                                                               \
    X(TILE_TABLES)

typedef enum {
#define PATH(name) PATH_##name,
    PATHS(PATH)
#undef PATH
        PATH_COUNT
} Path;

enum { PATH_REASON_BYTES = 400 };

/* Notes why the path, or part of it, is off, for the report and the driver's metadata. Reasons add
 * up. Any thread may call it. Returns false. */
bool path_turn_off(Path path, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* False if nothing has been noted so far. */
bool path_is_off(Path path, char reason[PATH_REASON_BYTES]);

/* Such as "PATH_BLOCK_READER". */
const char *path_key(Path path);
