/* The leading fields of GDAL's transformer structs, which its C API does not expose. They have not
 * moved between 3.6 and 3.13. */
#pragma once

#include "gdalplugin/gdal/api.h"

typedef struct {
    char signature[4];
    const char *class_name;
    void (*methods[4])(void);
} TransformerHeader;

typedef struct {
    TransformerHeader header;
    GDALTransformerFunc base_function;
    void *base_argument;
    double max_error[2]; /* forward, reverse */
} ApproximatorLayout;

/* Between one image's pixels and its coordinates: `argument` if set, else the geotransform. */
typedef struct {
    double geotransform[6], inverse[6];
    void *argument;
    GDALTransformerFunc function;
} ImageSideLayout;

typedef struct {
    TransformerHeader header;
    ImageSideLayout source;
    void *reprojection;
    GDALTransformerFunc reproject;
    ImageSideLayout destination;
} ImageToImageLayout;

typedef struct {
    TransformerHeader header;
    char **options;
    double time;
    OGRCoordinateTransformationH transformations[2]; /* forward, reverse */
} ReprojectionLayout;

/* `argument` must belong to one of GDAL's own transformers. */
static inline bool has_class(const void *argument, const char *class_name)
{
    const TransformerHeader *header = argument;
    return memcmp(header->signature, "GTI2", 4) == 0 && strcmp(header->class_name, class_name) == 0;
}

/* NULL unless this is GDAL's image-to-image transformer, laid out as described above. */
const ImageToImageLayout *as_image_to_image(GDALTransformerFunc function, const void *argument);

/* NULL if the transformer does not reproject, or does so through an approximator. */
const ReprojectionLayout *plain_reprojection(const ImageToImageLayout *transformer);
