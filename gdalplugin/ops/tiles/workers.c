#include "gdalplugin/ops/tiles/workers.h"

#include "gdalplugin/gdal/release.h"

/* Unasked, stock starts workers for so many jobs. */
enum { FEWEST_WORKERS = 8 };

int stock_job_count(const StockJobs *stock, int tiles)
{
    const char *option = gdal.CPLGetConfigOption("GDAL_THRESHOLD_MIN_TILES_PER_JOB", "100");
    const int least = gdal_has(TILES_HAVE_WORKERS) ? max_int(1, (int)strtol(option, NULL, 10)) : 1;
    return clamp_int(tiles / least, 1, stock->threads);
}

bool stock_starts_workers(const StockJobs *stock, int tiles)
{
    const int jobs = stock_job_count(stock, tiles);
    return gdal_has(TILES_HAVE_WORKERS) && jobs > 1 &&
           (stock->wants_workers || (stock->may_choose_workers && jobs >= FEWEST_WORKERS));
}

/* One axis of the tiles, in so many shares. */
typedef struct {
    int first, count, shares;
} Sharing;

/* As GenerateBaseTilesSpawnMethod. Returns the number of the share that has an index, and sets
 * where that begins. */
static int share_of(Sharing sharing, int index, int *begin)
{
    const double size = (double)sharing.count / sharing.shares;
    *begin = sharing.first;
    for (int share = 0; share + 1 < sharing.shares; share++) {
        const int last = max_int(*begin, (int)floor(sharing.first + (share + 1) * size - 1));
        if (index <= last)
            return share;
        *begin = last + 1;
    }
    return sharing.shares - 1;
}

const WorkerRaster **workers_of_chunks(Graph *graph, const StockJobs *stock,
                                       const TileMatrix *matrix, Window tiles, const Chunk *chunks,
                                       int count)
{
    const int all = tiles.width * tiles.height;
    const WorkerRaster **by_chunk =
        (const WorkerRaster **)graph_alloc(graph, (size_t)count, sizeof(WorkerRaster *));
    if (!by_chunk || !stock_starts_workers(stock, all))
        return by_chunk;
    /* As ComputeJobChunkSize. */
    const int jobs = stock_job_count(stock, all);
    Sharing across = {tiles.x, tiles.width, tiles.height >= jobs ? 1 : jobs};
    Sharing down = {tiles.y, tiles.height, tiles.height >= jobs ? jobs : 1};
    if (all == jobs) {
        across.shares = tiles.width;
        down.shares = tiles.height;
    }
    WorkerRaster *workers = graph_alloc(graph, (size_t)jobs, sizeof *workers);
    for (int i = 0; workers && i < count; i++) {
        const Window tile = chunks[i].destination;
        int x = 0;
        int y = 0;
        const int column = share_of(across, tiles.x + tile.x / tile.width, &x);
        WorkerRaster *worker =
            &workers[share_of(down, tiles.y + tile.y / tile.height, &y) * across.shares + column];
        *worker = (WorkerRaster){(x - tiles.x) * tile.width,
                                 (y - tiles.y) * tile.height,
                                 {.geotransform = {tile_edge(matrix, 0, x), matrix->step[0], 0,
                                                   tile_edge(matrix, 1, y), 0, matrix->step[1]}}};
        (void)!gdal.GDALInvGeoTransform(worker->side.geotransform, worker->side.inverse);
        by_chunk[i] = worker;
    }
    return workers ? by_chunk : NULL;
}
