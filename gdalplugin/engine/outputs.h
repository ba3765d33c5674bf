/* Runs a graph's outputs through the pipeline. */
#pragma once

#include "gdalplugin/engine/graph.h"

/* A share of the caller's progress. It never hears of a step back, as when stock starts over. */
typedef struct {
    GDALProgressFunc function; /* may be NULL */
    void *arg;
    double base, scale; /* a scale of 0 and a base of 0 stand for all of it */
    double reached;
} Progress;

int CPL_STDCALL rising_progress(double complete, const char *message, void *progress);

/* The job has its back end. With `host_takes_over`, CPU threads finish what the GPU fails to. */
RunResult outputs_run(Graph *graph, Job *job, Progress *progress, bool host_takes_over);
