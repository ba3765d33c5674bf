/* One simple or complex source of a VRT band, with its exact numbers. */
#pragma once

#include "cuda/paste/sample_map.h"
#include "gdalplugin/engine/graph.h"
#include "gdalplugin/ops/resample/method.h"

typedef struct {
    void *object; /* a VRTSimpleSource */
    bool is_complex;
    GDALRasterBandH band;   /* perhaps a pooled one */
    GDALRasterBandH masked; /* set if `band` is the mask of this one */
    double from[4], to[4];  /* x, y, width and height */
    ResampleMethod method;

    SampleMap map; /* what the source says: its nodata value, its scaling and the size of its LUT */
    const double *lut;
    int colour_component;
    bool names_component; /* gdal_translate names 0, which changes the type that GDAL reads */
    bool uses_mask;
} VrtSource;

/* Without opening it. */
bool source_may_meet(const void *object, Window area);

/* Opens it. False, with the reason in the graph, if it does anything else than the above. Unless
 * `may_be_remote`, that includes asking a server. */
bool source_read(Graph *graph, void *object, bool may_be_remote, VrtSource *source);

/* Whether each of its pixels is one of the VRT's. Otherwise VRTSimpleSource::GetSrcDstWindow rounds
 * in ways that depend on the request. */
bool source_lies_on_grid(const VrtSource *source);

static inline bool source_changes_values(const VrtSource *source)
{
    return source->map.scaling != SCALING_NONE || source->map.lut_size || source->colour_component;
}
