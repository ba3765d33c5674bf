/* Makes GDAL let go of an image, so that its blocks can be read and written in the file itself.
 *
 * A flush that stock would not make can show later: GDAL judges blank blocks by the nodata value
 * of the moment, and mishandles directories that it has rewritten. */
#pragma once

#include "gdalplugin/io/tiff/image.h"

/* Whether GDAL has created the GeoTIFF and not yet written its directory, or any block. */
bool tiff_is_new(GDALDatasetH dataset);

/* Until an image has a cache, GDAL encodes whole blocks as soon as it gets them. This ends that. */
void tiff_use_cache(GDALDatasetH dataset);

/* Where overviews' directories are flushed, call this before going on from one image to the next.
 * Moving that one's directory would make GDAL lose sight of blocks that it encoded for this one. */
bool tiff_secure_directory(GDALDatasetH dataset);

/* True for an overview whose directory a flush could move, which spoils the file's other images. */
bool tiff_image_flush_does_harm(const TiffImage *image);

/* Makes GDAL write and forget what it holds of the image. False if it could not do so safely. */
bool tiff_image_flush(const TiffImage *image);

/* For an image open for update: false unless the file now holds the pixels that GDAL would read,
 * and its owner cannot tell. */
bool tiff_image_prepare_reading(const TiffImage *image, const Job *job);

/* Has a GeoTIFF of any codec store the blocks of its first bands that have left GDAL's cache, and
 * are still with its encoding threads. */
void tiff_await_encoders(GDALDatasetH dataset, int planes);

/* Whether how the dataset is read now can change what its owner's later writes lose. */
bool tiff_reads_decide_loss(GDALDatasetH dataset, const Job *job);
