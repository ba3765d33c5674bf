/* What GDAL's GeoTIFF driver does to a dataset's pixels on their way to the file and back. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* Of a GeoTIFF, as its creation option spells it. */
const char *tiff_compression(GDALDatasetH dataset);

/* Whether GDAL shows one tall compressed strip as blocks of a row. */
bool tiff_band_is_split(GDALRasterBandH band);

/* Whether it is a GeoTIFF's band that refuses blocks: a split one, or one that GDAL converts to
 * RGBA. A write of all bands gets past that by a shortcut, which can overrun a buffer.
 */
bool tiff_band_is_read_only(GDALRasterBandH band);

/* Whether the dataset is a GeoTIFF whose compression can change pixels. */
bool tiff_may_lose(GDALDatasetH dataset);

/* Whether it is a compressed GeoTIFF that may be big-endian. GDAL's threads and libtiff's
 * floating-point predictor garble those in some releases. */
bool tiff_may_garble(GDALDatasetH dataset);

/* The same, if GDAL's threads encode it: how often a block's bytes are swapped then depends on how
 * often it is stored. */
bool tiff_threads_garble(GDALDatasetH dataset);

/* What a lossy codec makes of a tile's edge depends on the padding. In GDAL's cache that is zero or
 * nodata, according to how the tile was filled. */
bool tiff_padding_is_uncertain(GDALDatasetH dataset);
#define UNCERTAIN_PADDING "a lossy tile's pixels depend on whether GDAL pads it with nodata"

/* Whether it is a GeoTIFF whose blocks the driver may leave out and read back as something else:
 * its nodata value has 64 bits, or a fraction that its type lacks, or is not the same in every
 * band. */
bool tiff_blanks_vary(GDALDatasetH dataset);

/* The same for one band, beside the first and the last. */
bool tiff_band_blanks_vary(GDALRasterBandH band);

/* Whether GTiffDataset::MultiThreadedRead may give zeros for a missing block, where other reads
 * give the nodata value: it does not know one of 64 bits. */
bool tiff_threads_miss_nodata(GDALRasterBandH band);

/* Shows the options of a GeoTIFF about to be created. */
void tiff_on_creation(const char *name, char **options);

/* Whether the handle may have been created or opened with threads. */
bool tiff_may_have_threads(GDALDatasetH dataset);

/* Whether any file was created with options that change pixels on their way to libtiff, which an
 * open dataset does not reveal. */
bool tiff_writes_may_be_altered(void);
