/* Bands of one VRT that compute their pixels, as a node. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/vrt/functions/band_note.h"

typedef struct {
    bool is_own;        /* one of our functions, which stock cannot compute */
    const char *method; /* for the report */
    PixelType type;     /* that they are computed as */
} FunctionKind;

/* False unless every band has a note that the plugin can work from. `type` is the reader's. */
bool function_kind_of(const GDALRasterBandH *bands, int count, PixelType type, FunctionKind *kind);

/* Builds *chain if it is NULL. NULL if that has a problem, which is then the graph's reason. */
Node *function_node(Graph *graph, const BandReads *reads, const FunctionKind *kind, Chain **chain,
                    NodeOfBands node_of_bands);
