#include "gdalplugin/io/tiff/batch.h"

BatchPool batch_pool_make(void *owner)
{
    return (BatchPool){owner, PTHREAD_MUTEX_INITIALIZER, NULL};
}

void batch_pool_free(BatchPool *pool)
{
    while (pool->idle) {
        Batch *batch = pool->idle;
        pool->idle = batch->next;
        free(batch->pieces.data);
        free(batch->data.data);
        free(batch);
    }
}

Batch *batch_take(BatchPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    Batch *batch = pool->idle;
    if (batch)
        pool->idle = batch->next;
    pthread_mutex_unlock(&pool->mutex);
    if (!batch)
        batch = calloc(1, sizeof *batch);
    if (batch) {
        batch->pool = pool;
        batch->pieces.size = batch->data.size = 0;
    }
    return batch;
}

void batch_put_back(void *argument)
{
    Batch *batch = argument;
    BatchPool *pool = batch->pool;
    pthread_mutex_lock(&pool->mutex);
    batch->next = pool->idle;
    pool->idle = batch;
    pthread_mutex_unlock(&pool->mutex);
}

bool batch_submit(Batch *batch, bool complete, Lane *lane, CallerTask write)
{
    /* Overstated, to keep the queue short: a longer one only touches more memory. */
    if (batch && complete)
        return lane_write_later(lane, write, batch_put_back, batch, 4 * batch->data.capacity);
    if (batch)
        batch_put_back(batch);
    return lane_fail(lane, "a block could not be encoded");
}
