/* One pipeline run that resamples some bands into a sink. Reads and overviews both end here. */
#pragma once

#include "gdalplugin/io/sink.h"
#include "gdalplugin/ops/resample/layout.h"
#include "gdalplugin/ops/resample/band_rules.h"

/* One band of the source, and so one of the output. */
typedef struct {
    GDALRasterBandH band;
    GDALRasterBandH mask; /* NULL if stock uses none */
    const Layout *layout;
    BandFacts facts;
} Channel;

/* A progress function that never hears of a step back, as when stock starts over. */
typedef struct {
    GDALProgressFunc function; /* may be NULL */
    void *arg;
    double reached;
} Progress;

int CPL_STDCALL rising_progress(double share, const char *message, void *progress);

/* The channels agree in size, method, source type and result type. */
typedef struct {
    const Channel *channels;
    int count;
    Window area;

    bool inspects_masks; /* as a read does: a chunk with a uniform mask takes a shortcut */
    bool reads_together; /* stock reads a chunk's bands in one call */

    const Raster *resident; /* optional: the whole source, already on the back end */
    Raster *kept;           /* optional: receives the output, from lane_alloc_kept() */

    Progress *progress; /* optional */
    double progress_base, progress_scale;
} Task;

/* Both return RUN_ABANDONED, with a reason in the job, also if memory runs out. */
RunResult task_run_to_bands(Job *job, const Task *task, const GDALRasterBandH *bands);
RunResult task_run_to_buffer(Job *job, const Task *task, const HostBuffer *buffer);

/* The size of some resampling, for all bands together. */
typedef struct {
    ResampleMethod method;
    PixelType type;
    bool masked;
    double x_ratio, y_ratio;
    double output_samples;
} Workload;

/* Adds what the work costs stock on one thread, and what it costs the GPU. */
void estimate_add(Estimate *estimate, const Workload *work);
