/* Makes GDAL let go of an image, so that its blocks can be read and written in the file itself. */
#pragma once

#include "gdalplugin/io/tiff/image.h"

/* Whether GDAL has created the GeoTIFF and not yet written its directory, or any block. */
bool tiff_is_new(GDALDatasetH dataset);

/* True only if GDAL has never cached a block of the image. */
bool tiff_image_is_uncached(const TiffImage *image);

/* Until an image has a cache, GDAL encodes whole blocks as soon as it gets them. This ends that. */
void tiff_image_use_cache(const TiffImage *image);

/* True for an overview in a lossy file. GDAL's flush would reopen the file's first image without
 * its codec's settings, so tiff_image_flush() fails once such an image has a cache. */
bool tiff_image_flush_does_harm(const TiffImage *image);

/* Makes GDAL write and forget what it holds of the image. False if it could not. */
bool tiff_image_flush(const TiffImage *image);
