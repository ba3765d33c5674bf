/* Running a graph through the pipeline. */
#pragma once

#include "gdalplugin/io/sink.h"
#include "gdalplugin/pixelfunc/graph/graph.h"

/* For that many pixels of each output. Steps that stock cannot do count with the host's time. */
Estimate graph_estimate(const Graph *graph, double pixels);

typedef struct {
    Window area;
    const HostBuffer *buffer; /* the results go here or, if it is NULL, ... */
    const GDALRasterBandH *bands;
    GDALProgressFunc progress;
    void *progress_arg;
    bool host_takes_over; /* after a failure of the GPU */
} Destination;

/* The job has its back end. */
RunResult graph_run(const Graph *graph, Job *job, const Destination *destination);
