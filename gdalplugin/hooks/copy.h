/* A driver's CreateCopy. One that does not copy the whole raster in a call reads it in pieces, and
 * whether the GPU pays, and what is worth computing ahead, depends on the whole. */
#pragma once

#include "gdalplugin/engine/offer.h"

typedef struct {
    GDALDriverH driver;
    const char *name;
    GDALDatasetH source;
    int strict;
    char **options;
    GDALProgressFunc progress;
    void *progress_arg;
} CreateCopy;

GDALDatasetH create_copy_by_stock(const CreateCopy *call);

/* The innermost one in progress, or NULL. */
const CreateCopy *copy_in_progress(void);

/* Whether that is one of the GeoPackage or the MBTiles driver, which has made a new table. */
bool is_copying_to_tile_table(void);

/* The size of its raster, or 0. */
double pixels_being_copied(void);
double samples_being_copied(void);

/* A copy is reported as the operation whose pixels it writes, and as resampling if it does any. */
void name_copy_after_nodes(Offer *offer, const Graph *graph, const Node *last);
