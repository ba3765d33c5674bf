/* The one place where a hooked call becomes a job: it decides, runs, verifies, hands back and
 * reports. A hook only describes its call, and says how stock would do it. */
#pragma once

#include "gdalplugin/engine/outputs.h"

typedef struct Offer Offer;

struct Offer {
    Operation operation;
    const char *source, *method; /* for the report; each may be NULL */
    uint64_t pixels;             /* likewise */
    Progress progress;
    void *call; /* the hook's own */

    /* Adds the call's outputs to the graph, and may correct any field of the offer. False, with
     * graph_refuse(), if the pixels might not be stock's. */
    bool (*describe)(Offer *offer, Graph *graph);

    /* Has GDAL do all of the call, with this progress function. */
    CPLErr (*by_stock)(Offer *offer, GDALProgressFunc progress, void *arg);

    /* ---- Optional ---- */

    /* Called once the job is taken, before anything runs. On false it goes to stock. */
    bool (*begin)(Offer *offer, Graph *graph);

    /* In place of by_stock() after a run that ended, done or not, with no error of its own. It
     * counts the pixels in job->line. */
    CPLErr (*complete)(Offer *offer, const Graph *graph, bool is_done);

    /* Raises stock's error for a cancelled call. */
    CPLErr (*cancelled)(void);

    /* For a read: where the pixels go, and the windows in which stock would be asked for them. */
    const HostBuffer *buffer;
    const Tiling *windows;

    double repeats;   /* GDAL will make so many such calls */
    int most_lanes;   /* if the user has said */
    bool only_plugin; /* stock cannot do it: its reasons are errors, and CPU threads take over */
    bool is_unasked;  /* the pixels are computed ahead, so their failure is nobody's error */
    bool is_silent;   /* if it goes to stock, there is no line for it */
    bool only_judges; /* nothing runs or is reported, and the result is CE_None if it would */

    /* ---- Set by offer_run() ---- */

    Job *job;        /* while it runs */
    bool was_done;   /* by the plugin */
    bool was_judged; /* as a whole, so that no hook below need look at its parts */
};

CPLErr offer_run(Offer *offer);

/* by_stock(), as offer_run() has it for a call that it has declined. */
CPLErr offer_hand_back(Offer *offer);
