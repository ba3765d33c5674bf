/* One source of a VRT band. */
#pragma once

#include "gdalplugin/ops/pixelfunc/chain/chain.h"

typedef struct {
    const CPLXMLNode *xml;
    const char *folder;
    bool found;           /* otherwise only GDAL may know how to open it */
    GDALRasterBandH band; /* NULL if it was not found, or too many files are open */
    PixelType type;

    bool is_simple, is_complex, is_kernel;
    bool aligned;                     /* each of its pixels is the VRT's pixel at the same place */
    bool unprocessed;                 /* it has no scaling, table or mask; it may have a NODATA */
    bool has_nodata, has_band_nodata; /* in the element; in the band that it names */
    double nodata, band_nodata;
} SourceElement;

SourceElement source_element_read(Chain *chain, const CPLXMLNode *xml, const char *folder);

/* Makes the source a ComplexSource with one child set, as in <NODATA>0</NODATA>. */
typedef struct {
    const char *child;
    const char *text; /* NULL removes the child */
} SourceChange;

/* A band in which GDAL itself reads the source, for what the chain cannot express. Where the
 * source gives nothing the band holds *background, or 0 for NULL. NULL on failure. */
GDALRasterBandH source_element_band(Chain *chain, const SourceElement *source, PixelType type,
                                    const double *background, const SourceChange *change);

/* The element without its siblings, for gdal.VSIFree(). */
char *xml_element_text(const CPLXMLNode *element);

/* "<NoDataValue>...</NoDataValue>", or "" for NULL. */
typedef struct {
    char text[80];
} NodataElement;
NodataElement nodata_element(const double *nodata);
