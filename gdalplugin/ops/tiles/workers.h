/* How stock shares a zoom's tiles among threads or worker processes. Each worker warps its tiles as
 * a raster of its own, so the pixels depend on the shares. */
#pragma once

#include "gdalplugin/engine/graph.h"
#include "gdalplugin/ops/coordinates/transformer.h"
#include "gdalplugin/ops/tiles/matrix.h"
#include "gdalplugin/ops/warp/operation.h"

typedef struct {
    int threads;
    bool wants_workers; /* the user has asked for them */
    bool may_choose_workers;
} StockJobs;

/* For a zoom of so many tiles. */
int stock_job_count(const StockJobs *stock, int tiles);
bool stock_starts_workers(const StockJobs *stock, int tiles);

/* For each chunk, which is one of `tiles`, its worker or NULL. NULL if out of memory. */
const WorkerRaster **workers_of_chunks(Graph *graph, const StockJobs *stock,
                                       const TileMatrix *matrix, Window tiles, const Chunk *chunks,
                                       int count);
