/* Plain RasterIO on a list of bands. */
#pragma once

#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/pipeline/pipeline.h"

/* Reads or writes the buffer's area: in one call if the bands belong to one dataset. */
bool band_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer);

/* The same from a lane: by lane_on_caller() or lane_write_in_order(). */
bool band_io_on_caller(Lane *lane, GDALRWFlag direction, const GDALRasterBandH *bands,
                       const HostBuffer *buffer);

/* For free(). NULL if out of memory. */
GDALRasterBandH *band_list_copy(const GDALRasterBandH *bands, int count);

/* How stock asks for a set of bands. A virtual raster may answer each way with other values. */
typedef enum {
    ASK_BANDS,            /* each band by itself */
    ASK_DATASET_FOR_EACH, /* their dataset, for a band at a time */
    ASK_DATASET_FOR_PLANES,
    ASK_DATASET_FOR_PIXELS, /* with each pixel's bands side by side */
} Asking;

static inline bool asks_one_by_one(Asking asking)
{
    return asking == ASK_BANDS || asking == ASK_DATASET_FOR_EACH;
}

/* For so many bands whose values do not depend on it. */
Asking quickest_asking(int count);

/* Bands of one size, as they are to be read. */
typedef struct {
    const GDALRasterBandH *bands;
    int count;
    GDALRasterBandH masked; /* if set, the one band is the mask of this one */
    Asking asking;
} BandSet;

bool band_set_read(const BandSet *set, const HostBuffer *buffer);

/* The same for a lane, on the calling thread. */
bool band_set_read_on_caller(Lane *lane, const BandSet *set, const HostBuffer *buffer);
