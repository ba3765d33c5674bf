#include "gdalplugin/io/source.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "gdalplugin/backend/caches.h"
#include "gdalplugin/io/read_ahead.h"
#include "gdalplugin/io/reader.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define TILE_BYTES (2 * MIB)
#define SMALLEST_TILE_BYTES (MIB / 2)
#define LARGEST_TILE_BYTES (16 * MIB)

enum { MAX_PINS = 64, FEWEST_TILES_IN_CACHE = 8, BUFFER_BLOCK_SIDE = 512 };

typedef enum { TILE_ABSENT, TILE_LOADING, TILE_CACHED } TileState;

typedef struct Tile {
    TileState state;
    int pins; /* lanes that have copies from it under way */
    void *samples;
    void *read_ahead; /* the pixels in host memory, until they are first needed */
    TAILQ_ENTRY(Tile) by_use;
} Tile;

struct Source {
    Job *job;
    Reader *reader; /* NULL for a buffer */
    HostBuffer buffer;
    ReadAhead read_ahead;
    int count;
    PixelType type;
    Tiling tiling;
    Tile *tiles;
    Cache cache;
    bool keeps_order;
    pthread_mutex_t order_lock;
    int tiles_in_order; /* how many have been read once */

    pthread_mutex_t mutex;
    pthread_cond_t load_ended;
    TAILQ_HEAD(, Tile) cached; /* the least recently used first */
};

/* One source_fetch() call. */
typedef struct {
    Source *source;
    Lane *lane;
    Raster result;
    Tile *pinned[MAX_PINS];
    int pin_count;
} Fetch;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static Tiling choose_tiling(const Source *source, Window block, Window area)
{
    const size_t pixel = (size_t)source->count * (size_t)pixel_size(source->type);
    const size_t most =
        smaller(LARGEST_TILE_BYTES, source->job->cache_bytes / FEWEST_TILES_IN_CACHE);
    /* A small source, such as one of a mosaic, should still have a tile for each lane. */
    const size_t share = window_pixels(area) * pixel / (size_t)max_int(source->job->lanes, 1);
    const size_t wanted =
        share < SMALLEST_TILE_BYTES ? SMALLEST_TILE_BYTES : smaller(share, TILE_BYTES);
    return tiling_of_blocks(area, max_int(block.width, 1), max_int(block.height, 1), wanted / pixel,
                            (most < 4096 ? TILE_BYTES : most) / pixel + 1);
}

static Raster tile_raster(const Source *source, const Tile *tile, void *samples)
{
    const Window window = tiling_tile(&source->tiling, (int)(tile - source->tiles));
    return (Raster){samples, window, source->count, source->type};
}

/* Frees the tile that has gone unused for longest. False if every tile is in use. */
static bool evict_one(void *owner)
{
    Source *source = owner;
    pthread_mutex_lock(&source->mutex);
    Tile *tile = TAILQ_FIRST(&source->cached);
    while (tile && tile->pins)
        tile = TAILQ_NEXT(tile, by_use);
    Raster raster = {0};
    if (tile) {
        raster = tile_raster(source, tile, tile->samples);
        TAILQ_REMOVE(&source->cached, tile, by_use);
        tile->state = TILE_ABSENT;
    }
    pthread_mutex_unlock(&source->mutex);
    if (!tile)
        return false;
    source->job->backend->release(raster.samples, raster_bytes(&raster));
    source->job->cached_bytes -= raster_bytes(&raster);
    return true;
}

static Source *source_new(Job *job, int count, PixelType type, Window area, Window block)
{
    Source *source = malloc(sizeof *source);
    if (!source)
        return NULL;
    *source = (Source){.job = job,
                       .count = count,
                       .type = type,
                       .order_lock = PTHREAD_MUTEX_INITIALIZER,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .load_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&source->cached);
    source->cache = (Cache){job->backend, evict_one, source, NULL};
    cache_enrol(&source->cache);
    source->tiling = choose_tiling(source, block, area);
    source->tiles = array_zeroed((size_t)tiling_count(&source->tiling), sizeof(Tile));
    if (source->tiles)
        return source;
    source_close(source);
    return NULL;
}

static Source *open_bands(Job *job, const BandSet *set, PixelType type, Window area, ReadRule rule)
{
    Source *source = source_new(job, set->count, type, area, rule.block);
    if (!source)
        return NULL;
    source->keeps_order = rule.freedom == READ_TOP_DOWN || rule.freedom == READ_IN_STOCKS_PIECES;
    source->reader = reader_open(job, set, &source->tiling);
    if (source->reader)
        return source;
    source_close(source);
    return NULL;
}

Source *source_open(Job *job, const GDALRasterBandH *bands, int count, PixelType type, Window area,
                    ReadRule rule)
{
    return open_bands(job, &(BandSet){bands, count, NULL}, type, area, rule);
}

Source *source_open_mask(Job *job, GDALRasterBandH band, Window area, ReadRule rule)
{
    GDALRasterBandH mask = gdal.GDALGetMaskBand(band);
    if (mask && !band_is_virtual(band))
        rule.block = block_extent(mask);
    return mask ? open_bands(job, &(BandSet){&mask, 1, band}, PIXEL_U8, area, rule) : NULL;
}

Source *source_open_buffer(Job *job, const HostBuffer *buffer, PixelType type)
{
    const Window block = {0, 0, BUFFER_BLOCK_SIDE, BUFFER_BLOCK_SIDE};
    Source *source = source_new(job, buffer->bands, type, buffer->area, block);
    if (source)
        source->buffer = *buffer;
    return source;
}

Tiling source_tiling(const Source *source)
{
    return source->tiling;
}

/* Back-end memory within the job's allowance for tiles, or NULL. */
static void *make_room(Source *source, Lane *lane, size_t bytes)
{
    Job *job = source->job;
    do {
        const bool allowed =
            atomic_fetch_add(&job->cached_bytes, bytes) + bytes <= job->cache_bytes;
        void *memory = allowed ? lane_try_alloc(lane, bytes) : NULL;
        if (memory)
            return memory;
        job->cached_bytes -= bytes;
    } while (lane_ok(lane) && evict_one(source));
    return NULL;
}

/* Lets the lane's copies finish, after which their tiles may be evicted. */
static void drop_pins(Fetch *fetch)
{
    if (!fetch->pin_count)
        return;
    lane_wait(fetch->lane);
    pthread_mutex_lock(&fetch->source->mutex);
    while (fetch->pin_count)
        fetch->pinned[--fetch->pin_count]->pins--;
    pthread_mutex_unlock(&fetch->source->mutex);
}

static void copy_pinned(Fetch *fetch, Tile *tile)
{
    const Raster from = tile_raster(fetch->source, tile, tile->samples);
    lane_copy(fetch->lane, &fetch->result, &from);
    fetch->pinned[fetch->pin_count++] = tile;
    if (fetch->pin_count == MAX_PINS)
        drop_pins(fetch);
}

/* For a tile that the cache has no room for. */
static void upload_rows(Fetch *fetch, const HostBuffer *pixels)
{
    const Raster *result = &fetch->result;
    const Window both = window_intersection(result->window, pixels->area);
    const size_t sample = (size_t)pixel_size(result->type);
    for (int y = both.y; y < both.y + both.height; y++)
        lane_upload(fetch->lane, (char *)result->samples + raster_index(result, both.x, y) * sample,
                    host_buffer_at(pixels, both.x, y, 0),
                    (size_t)both.width * (size_t)pixels->pixel_space);
}

/* Puts a tile on the back end and returns its memory; NULL if it is not to be kept. */
static void *load(Fetch *fetch, Tile *tile)
{
    Source *source = fetch->source;
    Lane *lane = fetch->lane;
    const Raster shape = tile_raster(source, tile, NULL);
    const size_t bytes = raster_bytes(&shape);
    const HostBuffer pixels =
        host_buffer_packed(lane_staging(lane, bytes), shape.window, shape.bands, shape.type);
    if (pixels.data && tile->read_ahead)
        read_ahead_move(&tile->read_ahead, pixels.data, bytes);
    else if (pixels.data && !source->reader)
        host_buffer_copy(&pixels, &source->buffer);
    else if (!pixels.data || !reader_read(source->reader, lane, &pixels))
        return NULL;
    void *samples = make_room(source, lane, bytes);
    if (!samples) {
        upload_rows(fetch, &pixels);
        return NULL;
    }
    if (lane_upload(lane, samples, pixels.data, bytes) && lane_wait(lane))
        return samples;
    source->job->backend->release(samples, bytes);
    source->job->cached_bytes -= bytes;
    return NULL;
}

static void load_and_copy(Fetch *fetch, Tile *tile)
{
    Source *source = fetch->source;
    drop_pins(fetch);
    void *samples = load(fetch, tile);
    pthread_mutex_lock(&source->mutex);
    tile->state = samples ? TILE_CACHED : TILE_ABSENT;
    tile->samples = samples;
    if (samples) {
        tile->pins = 1;
        TAILQ_INSERT_TAIL(&source->cached, tile, by_use);
    }
    pthread_cond_broadcast(&source->load_ended);
    pthread_mutex_unlock(&source->mutex);
    if (samples)
        copy_pinned(fetch, tile);
}

/* Adds a tile's share to the result. False if another lane is loading it. */
static bool try_gather(Fetch *fetch, Tile *tile)
{
    Source *source = fetch->source;
    pthread_mutex_lock(&source->mutex);
    const TileState found = tile->state;
    if (found == TILE_ABSENT)
        tile->state = TILE_LOADING;
    if (found == TILE_CACHED) {
        tile->pins++;
        TAILQ_REMOVE(&source->cached, tile, by_use);
        TAILQ_INSERT_TAIL(&source->cached, tile, by_use);
    }
    pthread_mutex_unlock(&source->mutex);

    if (found == TILE_ABSENT)
        load_and_copy(fetch, tile);
    if (found == TILE_CACHED)
        copy_pinned(fetch, tile);
    return found != TILE_LOADING;
}

static void await_load(Fetch *fetch, const Tile *tile)
{
    Source *source = fetch->source;
    drop_pins(fetch);
    pthread_mutex_lock(&source->mutex);
    while (tile->state == TILE_LOADING)
        pthread_cond_wait(&source->load_ended, &source->mutex);
    pthread_mutex_unlock(&source->mutex);
}

/* The tiles that a window touches, numbered by themselves. */
static Tiling tiles_under(const Source *source, Window window)
{
    return tiling_make(window, source->tiling.tile_width, source->tiling.tile_height);
}

static Tile *tile_at(const Source *source, const Tiling *parts, int part)
{
    const Window window = tiling_tile(parts, part);
    return &source->tiles[tiling_index(&source->tiling, window.x, window.y)];
}

/* Caches every tile up to `last` that was never read, and copies none. */
static void read_in_order(Source *source, Lane *lane, const Tile *last)
{
    Fetch fetch = {source, lane, {.bands = source->count, .type = source->type}, {0}, 0};
    pthread_mutex_lock(&source->order_lock);
    for (; source->tiles_in_order <= last - source->tiles && lane_ok(lane);
         source->tiles_in_order++)
        try_gather(&fetch, &source->tiles[source->tiles_in_order]);
    drop_pins(&fetch);
    pthread_mutex_unlock(&source->order_lock);
}

Raster source_fetch(Source *source, Lane *lane, Window window)
{
    Fetch fetch = {
        source, lane, lane_alloc_raster(lane, window, source->count, source->type), {0}, 0};
    if (window_is_empty(window))
        return fetch.result;
    if (!window_holds(source->tiling.area, window)) {
        lane_fail(lane, "a window outside the source was asked for");
        return fetch.result;
    }
    const Tiling parts = tiles_under(source, window);
    if (source->keeps_order)
        read_in_order(source, lane, tile_at(source, &parts, tiling_count(&parts) - 1));
    /* A lane waits for other lanes' tiles only when it has none left to load itself. */
    Tile *awaited[MAX_LANES];
    int waiting = 0;
    int part = 0;
    while (lane_ok(lane) && (waiting || part < tiling_count(&parts))) {
        const bool fresh = part < tiling_count(&parts) && waiting < MAX_LANES;
        Tile *tile = fresh ? tile_at(source, &parts, part++) : awaited[0];
        if (!fresh) {
            memmove(awaited, awaited + 1, (size_t)--waiting * sizeof(Tile *));
            await_load(&fetch, tile);
        }
        if (!try_gather(&fetch, tile))
            awaited[waiting++] = tile;
    }
    drop_pins(&fetch);
    return fetch.result;
}

/* False if there is no more room, or the read failed. */
static bool read_tile_ahead(Source *source, Lane *lane, Tile *tile)
{
    const Raster shape = tile_raster(source, tile, NULL);
    pthread_mutex_lock(&source->mutex);
    const bool wanted = tile->state == TILE_ABSENT && !tile->read_ahead;
    void *memory = wanted ? read_ahead_alloc(&source->read_ahead, raster_bytes(&shape)) : NULL;
    if (memory)
        tile->state = TILE_LOADING;
    pthread_mutex_unlock(&source->mutex);
    if (!memory)
        return !wanted;

    const HostBuffer pixels = host_buffer_packed(memory, shape.window, shape.bands, shape.type);
    const bool read = reader_read(source->reader, lane, &pixels);
    pthread_mutex_lock(&source->mutex);
    tile->state = TILE_ABSENT;
    tile->read_ahead = read ? memory : NULL;
    pthread_cond_broadcast(&source->load_ended);
    pthread_mutex_unlock(&source->mutex);
    return read;
}

bool source_read_ahead(Source *source, Lane *lane, Window window)
{
    const Tiling parts = tiles_under(source, window_intersection(window, source->tiling.area));
    bool helps = source->reader && !source->keeps_order && !reader_only_copies(source->reader);
    for (int i = 0; helps && i < tiling_count(&parts); i++)
        helps = source->job->backend->is_starting() &&
                read_tile_ahead(source, lane, tile_at(source, &parts, i));
    return helps;
}

void source_close(Source *source)
{
    if (!source)
        return;
    cache_withdraw(&source->cache);
    while (evict_one(source))
        continue;
    pthread_mutex_destroy(&source->mutex);
    pthread_cond_destroy(&source->load_ended);
    reader_close(source->reader);
    read_ahead_free(&source->read_ahead);
    free(source->tiles);
    free(source);
}
