/* What a source does to values, as a map for the kernels: GDAL's own results as a table, or the
 * variant of its formula that gives them. Both functions leave their reasons in the graph. */
#pragma once

#include "gdalplugin/ops/paste.h"
#include "gdalplugin/vrt/source.h"

/* A source in a band of `band_type` that is read as `type`. */
typedef struct {
    const VrtSource *source;
    PixelType band_type, type;
} SourceUse;

typedef struct {
    SampleMap map;
    bool keeps_band_type; /* each result is a value of the band's own type */
    bool may_meet_unknown;
    int count; /* of a table's results, or of the numbers of a LUT */
    uint8_t *fates;
    double numbers[];
} ValueMapping;

/* The type as which GDAL reads the source's band, or 0. */
PixelType source_read_type(Graph *graph, const SourceUse *use);

/* For the values of a node of `input_type`. It lasts as long as the graph. May be NULL. */
const ValueMapping *source_mapping(Graph *graph, const SourceUse *use, PixelType input_type);

/* Sets the layer's map, for a paste node of `type`. `like` is NULL or has the same mapping. */
bool mapping_apply(Graph *graph, const ValueMapping *mapping, PixelType type, const Layer *like,
                   Layer *layer);
