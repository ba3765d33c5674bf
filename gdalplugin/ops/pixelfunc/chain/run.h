/* Running a chain through the pipeline. */
#pragma once

#include "gdalplugin/io/sink.h"
#include "gdalplugin/ops/pixelfunc/chain/chain.h"

/* For that many pixels of each output. Steps that stock cannot do count with the host's time. */
Estimate chain_estimate(const Chain *chain, double pixels);

typedef struct {
    Window area;
    const HostBuffer *buffer; /* the results go here or, if it is NULL, ... */
    const GDALRasterBandH *bands;
    GDALProgressFunc progress;
    void *progress_arg;
    bool host_takes_over; /* after a failure of the GPU */
} Destination;

/* The job has its back end. */
RunResult chain_run(const Chain *chain, Job *job, const Destination *destination);
