/* Whether GeoTIFF blocks may be read and written past GDAL, with this libgdal. Each of these notes
 * its reason in the paths, and on a later series or with a hidden libtiff runs a self-test the
 * first time. */
#pragma once

#include <stdbool.h>

bool block_reader_is_available(void);
bool block_writer_is_available(void);
bool cog_last_step_is_available(void);
