/* The node that resamples some bands. Reads and overviews both end here. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/resample/band_rules.h"
#include "gdalplugin/ops/resample/layout.h"

/* One band of the source, and so one of the output. */
typedef struct {
    GDALRasterBandH band;
    GDALRasterBandH mask; /* NULL if stock uses none */
    const Layout *layout;
    BandFacts facts;
} Channel;

/* The channels agree in size, method, source type and result type. */
typedef struct {
    const Channel *channels;
    int count;
    Window area;

    bool inspects_masks; /* as a read does: a chunk with a uniform mask takes a shortcut */
    bool reads_together; /* stock reads a chunk's bands in one call */

    bool feeds_sink; /* so it cuts the units, and can follow stock's order of reading */
    bool (*passes_self_test)(ResampleMethod method, GDALDataType type);
    Node *pixels; /* optional: the channels' bands, if they are on the back end already */
} ResampleTask;

/* The channels and their layouts must last as long as the graph. NULL if it cannot be done, with
 * the reason in the graph. Its own cost is for the caller to add. */
Node *resample_node(Graph *graph, const ResampleTask *task, NodeOfBands node_of_bands);

/* The size of some resampling, for all bands together. */
typedef struct {
    ResampleMethod method;
    bool masked;
    double x_ratio, y_ratio;
    double output_samples;
} Workload;

/* With stock on one thread, and without the reading and writing. */
Estimate workload_estimate(const Workload *work);

/* Whether `auto` may have the CPU threads make so many pixels of this type from the band. */
bool resampling_suits_cpu(const Job *job, GDALRasterBandH band, PixelType result, double pixels);

/* If so, this opens the work's estimate to them, provided that its method has AVX2 forms. */
void workload_allow_cpu(const Workload *work, Estimate *estimate);
