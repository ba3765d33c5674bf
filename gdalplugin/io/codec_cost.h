/* What reading and writing files costs, for stock and on the lanes. */
#pragma once

#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/job/cost.h"
#include "gdalplugin/job/options.h"

/* Of reading so many bytes of pixels from the band's dataset. Sets *density if the file tells. */
Estimate reading_estimate(GDALRasterBandH band, ReadFreedom freedom, double bytes, double *density);

typedef struct {
    int stock_threads;   /* 0 unless a creation option says */
    bool has_high_level; /* above GDAL's default */
} EncoderSettings;

/* From a GeoTIFF's creation options. */
EncoderSettings encoder_settings(char **options);

/* The creation option, or else GDAL_NUM_THREADS; 0 if neither is set. */
int encoder_threads(EncoderSettings settings);

/* What encodes an output. */
typedef struct {
    const char *codec; /* as GTiff's COMPRESS spells it; NULL for memory */
    EncoderSettings settings;
    bool is_on_lanes; /* otherwise GDAL does it for the plugin too */
} Encoding;

/* `density` is from 0 to 1: a codec is quick with pixels that hold little. */
Estimate writing_estimate(Encoding encoding, const Options *options, double bytes, double density);

#define USUAL_DENSITY 0.5
