/* A task's source pixels and masks, on the back end. */
#pragma once

#include "gdalplugin/io/source.h"
#include "gdalplugin/ops/resample/task.h"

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
    Source *mask_source;
} Feed;

typedef struct {
    const Task *task;
    Feed *feeds;
    GDALRasterBandH *bands; /* the channels', then perhaps a mask that is stored with them */
    int band_count;
    PixelType type;
    bool by_chunks; /* see must_read_as_stock() */
    Source *source;
} Input;

/* Whether only the very reads that stock makes will do: see read_rule.h.
 * A task on such bands must have one grid. */
bool must_read_as_stock(GDALRasterBandH band, ResampleMethod method);

/* NULL, or why the band's pixels would not be stock's even so. */
const char *input_unsupported(GDALRasterBandH band, ResampleMethod method);

/* False if out of memory. Call input_close() either way. */
bool input_open(Input *input, Job *job, const Task *task);
void input_close(Input *input);

/* All channels. The raster may hold more than `window`. */
Raster input_pixels(const Input *input, Lane *lane, Window window);

/* For a channel of MASK_READ. */
Raster input_mask(const Input *input, Lane *lane, int channel, Window window);
