/* Where the pixels of each level of a COG come from, at the driver's last step. */
#pragma once

#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/hooks/mosaic.h"
#include "gdalplugin/io/spool.h"
#include "gdalplugin/ops/overview/levels.h"

/* A level has an image of each. */
enum { OF_PIXELS, OF_MASK, IMAGE_KINDS };

/* A call that was put off, without its levels: GDAL has closed those since. */
typedef struct {
    OverviewCall call;
    int level_mask_flags;
} PutOffOverviews;

typedef struct {
    Mosaic *warp; /* or NULL */
    PutOffOverviews overviews[IMAGE_KINDS];
    int overview_count;
} PutOffSteps;

/* Keeps a copy of the call. False if there is no room. */
bool steps_add_overviews(PutOffSteps *steps, const OverviewCall *call);
void steps_free(PutOffSteps *steps);

static inline bool steps_are_put_off(const PutOffSteps *steps)
{
    return steps->warp || steps->overview_count > 0;
}

typedef struct {
    Node *node;
    Node *kept;         /* for the next level, or NULL */
    bool reads_level_0; /* or is it */
} ImageSource;

/* Starts as zero, but for the first two. */
typedef struct {
    const CreateCopy *call;
    const PutOffSteps *steps;

    bool has_mask;
    Spool *spool;                   /* set unless the blocks can be encoded in the file's order */
    GDALDatasetH made[IMAGE_KINDS]; /* the driver's files of overviews; each may be NULL */
    Levels plans[IMAGE_KINDS];      /* of those that are empty */
    OverviewCall calls[IMAGE_KINDS];
    ImageSource (*early)[IMAGE_KINDS]; /* by level; without a node if that can wait */
    int early_count;
} CogLevels;

/* What the GeoTIFF driver's options ask for. The size is empty if it is an unusual one. */
bool copy_has_planes(const CreateCopy *call);
Window copy_tile_size(const CreateCopy *call);

/* Describes the full resolution, which is level 0, and all that was put off. False, with the reason
 * in the graph, if it cannot be done. */
bool cog_levels_describe(CogLevels *levels, Graph *graph);

/* For an image whose tiles have that size. Without a node, and with the reason in the graph, if it
 * cannot be done. */
ImageSource cog_image_source(const CogLevels *levels, Graph *graph, int level, int kind,
                             Window tile);

/* After the graph. */
void cog_levels_close(CogLevels *levels);
