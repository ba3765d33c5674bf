/* A task's source pixels and masks, on the back end. */
#pragma once

#include "gdalplugin/ops/resample/node.h"

typedef enum {
    MASK_NONE,
    MASK_NODATA,  /* follows from the channel's own pixels */
    MASK_CHANNEL, /* is among the bands that are read: alpha */
    MASK_READ,    /* comes from GDAL */
} MaskKind;

/* A channel, worked out. */
typedef struct {
    BandRules rules;
    PaletteEntry *palette;
    int palette_size;
    MaskKind mask_kind;
    double nodata;    /* MASK_NODATA */
    int mask_channel; /* MASK_CHANNEL: that band; MASK_READ: the first that has this mask */
    Node *mask_pixels;
} Feed;

typedef struct {
    const ResampleTask *task;
    Feed *feeds;
    Node *pixels;   /* the channels' bands, then perhaps a mask that is stored with them */
    bool by_chunks; /* only the very reads that stock makes will do: see read_rule.h */
} Input;

/* False, with the reason in the graph, if the pixels would not be stock's. */
bool input_describe(Input *input, Graph *graph, const ResampleTask *task,
                    NodeOfBands node_of_bands);

/* For a channel of MASK_READ. */
Raster input_mask(const Input *input, Lane *lane, int channel, Window window);
