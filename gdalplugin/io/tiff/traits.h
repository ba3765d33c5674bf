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

/* Whether it is a compressed GeoTIFF that may be big-endian. In some releases libtiff's
 * floating-point predictor garbles those, and so do GDAL's threads, by how often a block is stored.
 */
bool tiff_may_garble(GDALDatasetH dataset);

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

/* False if the band's nodata value may not be the one in its file's tag, as from a .aux.xml. */
bool tiff_tag_has_nodata_of(GDALRasterBandH band);
