/* A lane as the pipeline sees it. */
#pragma once

#include "gdalplugin/pipeline/lane.h"

enum { MAX_LANE_LOCALS = 4 };

typedef struct {
    void *memory;
    size_t bytes;
} LaneBlock;

struct Lane {
    Job *job;
    const Backend *backend;
    Queue *queue;
    int index;
    bool started; /* the back end has */
    char failure[200];

    LaneBlock *blocks;
    int block_count, block_capacity;
    void *pinned;   /* the queue's staging buffer, once asked for */
    void *unpinned; /* for larger requests */
    size_t unpinned_bytes;

    struct {
        void *state;
        void (*close)(void *state);
    } locals[MAX_LANE_LOCALS];

    struct Run *run;
    int unit;
};

void lane_open(Lane *lane, Job *job, int index);
void lane_close(Lane *lane);
