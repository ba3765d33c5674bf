/* Learns what GDAL would do by letting it begin, while the hooks answer in its place. Anything else
 * that it reaches and that the plugin would take, fails. */
#pragma once

#include "gdalplugin/ops/resample/reads.h"

/* The state of a CALL_DRY_RUN, and the first member of its owner's. */
typedef struct DryRun {
    /* Optional. For a read of a dataset, or for NULL, of a band. False leaves it to GDAL. */
    bool (*read)(struct DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer,
                 CPLErr *result);

    /* Optional. For a call of RasterIOResampled, which fails on false. */
    bool (*resample)(struct DryRun *run, const Reads *reads, const HostBuffer *buffer);

    void *warp_operation; /* that was last asked for a chunk */
} DryRun;
