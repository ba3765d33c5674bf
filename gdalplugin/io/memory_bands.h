/* Bands of MEM datasets, which several threads may copy rows of at once. */
#pragma once

#include "gdalplugin/io/band_io.h"

/* With this libgdal. Notes its reason in the paths. */
bool memory_rows_are_available(void);

/* On the calling thread. False unless all of `bands` are such bands. */
bool memory_bands_prepare(const GDALRasterBandH *bands, int count);

/* On any thread. False, with nothing done, if the buffer is too narrow: rows move whole. */
bool memory_bands_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer);
