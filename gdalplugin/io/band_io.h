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
