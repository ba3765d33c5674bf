/* What a lane has encoded, on its way to the calling thread. */
#pragma once

#include <pthread.h>

#include "gdalplugin/io/bytes.h"
#include "gdalplugin/pipeline/pipeline.h"

typedef struct BatchPool BatchPool;

typedef struct Batch {
    BatchPool *pool;
    Bytes pieces; /* the owner's records, which describe the data */
    Bytes data;
    struct Batch *next;
} Batch;

/* Batches are used again, since fresh memory costs a page fault for every 4 KiB. */
struct BatchPool {
    void *owner;
    pthread_mutex_t mutex;
    Batch *idle;
};

BatchPool batch_pool_make(void *owner);
void batch_pool_free(BatchPool *pool);

/* An empty batch. NULL if out of memory. */
Batch *batch_take(BatchPool *pool);
void batch_put_back(void *argument);

/* If `complete`, has `write` called with the batch in the unit's turn; otherwise fails the lane.
 * Either way the batch, which may be NULL, goes back to its pool. */
bool batch_submit(Batch *batch, bool complete, Lane *lane, CallerTask write);
