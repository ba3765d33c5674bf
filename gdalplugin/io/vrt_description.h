/* What a VRT consists of, as far as GDAL can be asked safely. */
#pragma once

#include <limits.h>

#include "gdalplugin/gdal/api.h"

/* The XML of a VRT that is made of bands, which the dataset owns. NULL for any other dataset, such
 * as a warped VRT, or if it cannot be had safely. */
const char *vrt_text(GDALDatasetH dataset);

/* The same, parsed, for CPLDestroyXMLNode(). */
CPLXMLNode *vrt_tree(GDALDatasetH dataset);

bool is_element(const CPLXMLNode *node, const char *name);

/* Such as SimpleSource. */
bool is_source_element(const CPLXMLNode *node);

/* Whether every band under `root`, its masks included, has no subclass and passes the test. */
bool all_bands_pass(const CPLXMLNode *root, bool (*test)(const CPLXMLNode *band, void *context),
                    void *context);

/* Where a SourceFilename element leads, in a VRT that was opened as `vrt_name`. */
void source_path(const char *vrt_name, const CPLXMLNode *file_name, char path[PATH_MAX]);

/* Whether the dataset is a VRT in which each band is nothing but one resampled source. */
bool vrt_only_resamples(GDALDatasetH dataset);
