/* Questions about GDAL's objects that its C API has no single call for. */
#pragma once

#include "cuda/pixel.h"
#include "gdalplugin/gdal/internals.h"

PixelType band_type(GDALRasterBandH band);
Window band_extent(GDALRasterBandH band);
Window block_extent(GDALRasterBandH band);
Window dataset_extent(GDALDatasetH dataset);

/* The name of the band's dataset, or "". */
const char *band_dataset_name(GDALRasterBandH band);

/* The dataset that lists all of `bands` under their numbers, or NULL. */
GDALDatasetH dataset_of_bands(const GDALRasterBandH *bands, int count);

/* Whether a band is listed more than once. */
bool bands_repeat(const GDALRasterBandH *bands, int count);

bool band_has_nonzero_nodata(GDALRasterBandH band);
bool bands_share_nodata(GDALRasterBandH first, GDALRasterBandH second);

/* Whether the dataset says that its bands share blocks. */
bool interleaves_pixels(GDALDatasetH dataset);

/* The short name of the dataset's driver, or "". */
const char *driver_name(GDALDatasetH dataset);

/* For calls that return nothing in some releases. `errors` is an earlier CPLGetErrorCounter(). */
bool failure_raised_since(GUInt32 errors);

/* Level 0 is the full resolution. NULL if there is no such band. */
GDALRasterBandH band_of_level(GDALDatasetH dataset, int number, int level);

/* Whether it stands for a dataset of GDAL's pool, which opens and closes those as it needs. */
bool dataset_is_pooled(GDALDatasetH dataset);
long dataset_pool_size(void);

/* The dataset itself, or the one in the pool that it stands for, which then stays open until
 * dataset_let_go(). NULL if that does not open. */
GDALDatasetH dataset_hold(GDALDatasetH dataset);
void dataset_let_go(GDALDatasetH dataset, GDALDatasetH held);

/* The band of which GDAL makes this one's mask. NULL if there is none, or its dataset hides it. */
GDALRasterBandH alpha_that_masks(GDALRasterBandH band);

/* Whether the band has a nodata value. If not, *nodata is NaN. */
bool band_nodata(GDALRasterBandH band, double *nodata);

/* Whether a band of integers has a nodata value with a fraction. */
bool band_nodata_is_fractional(GDALRasterBandH band);

/* Whether a nodata value was set or deleted since GDAL made the band's mask. GetMaskFlags answers
 * for the old mask until GetMaskBand is called, which stock does at various points. */
bool band_mask_is_stale(GDALRasterBandH band);
#define STALE_MASK "the nodata value has changed since GDAL made the mask"

/* 0 if the band has none. */
int band_nbits(GDALRasterBandH band);

/* For CSLDestroy(). */
char **dataset_open_options(GDALDatasetH dataset);
