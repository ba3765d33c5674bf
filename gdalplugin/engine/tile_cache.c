#include "gdalplugin/engine/tile_cache.h"

#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define TILE_BYTES (2 * MIB)
#define SMALLEST_TILE_BYTES (0.5 * MIB)
#define LARGEST_TILE_BYTES (16 * MIB)

enum { MAX_PINS = 64, FEWEST_TILES_IN_CACHE = 8, USUAL_BLOCK_SIDE = 512 };

typedef enum { TILE_ABSENT, TILE_LOADING, TILE_CACHED } TileState;

typedef struct Tile {
    TileState state;
    bool is_prepared;
    int pins; /* lanes that have copies from it under way */
    void *samples;
    size_t bytes;
    void *read_ahead; /* the pixels in host memory, until they are first needed */
    TAILQ_ENTRY(Tile) by_use;
} Tile;

typedef struct {
    Node node;
    TileCache *cache;
    Node *input; /* NULL for a buffer */
    HostBuffer buffer;
    Tile *tiles;
    pthread_mutex_t order_lock;
    int tiles_in_order; /* how many have been read once */
} CachedNode;

/* One fetch. */
typedef struct {
    CachedNode *cached;
    Lane *lane;
    Raster result;
    Tile *pinned[MAX_PINS];
    int pin_count;
} Gathering;

/* ---- The cache ---- */

/* With the mutex held, which it gives up. */
static void evict(TileCache *cache, Tile *tile)
{
    const Tile gone = *tile;
    TAILQ_REMOVE(&cache->cached, tile, by_use);
    cache->bytes -= tile->bytes;
    tile->state = TILE_ABSENT;
    pthread_mutex_unlock(&cache->mutex);
    cache->registration.backend->release(gone.samples, gone.bytes);
}

/* Frees the tile that has gone unused for longest. False if every tile is in use. */
static bool evict_any(void *owner)
{
    TileCache *cache = owner;
    pthread_mutex_lock(&cache->mutex);
    Tile *tile = TAILQ_FIRST(&cache->cached);
    while (tile && tile->pins)
        tile = TAILQ_NEXT(tile, by_use);
    if (tile)
        evict(cache, tile);
    else
        pthread_mutex_unlock(&cache->mutex);
    return tile != NULL;
}

static void set_limits(TileCache *cache, const Job *job)
{
    cache->lanes = job->lanes;
    cache->most_bytes = job->cache_bytes;
}

void tile_cache_open(TileCache *cache, const Job *job)
{
    *cache =
        (TileCache){.mutex = PTHREAD_MUTEX_INITIALIZER, .load_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&cache->cached);
    set_limits(cache, job);
}

void tile_cache_empty(TileCache *cache)
{
    if (!cache->registration.backend)
        return;
    cache_withdraw(&cache->registration);
    while (evict_any(cache))
        continue;
    cache->registration.backend = NULL;
}

void tile_cache_use(TileCache *cache, const Job *job)
{
    set_limits(cache, job);
    if (cache->registration.backend == job->backend)
        return;
    tile_cache_empty(cache);
    cache->registration = (Cache){job->backend, evict_any, cache, NULL};
    cache_enrol(&cache->registration);
}

void tile_cache_close(TileCache *cache)
{
    tile_cache_empty(cache);
    read_ahead_free(&cache->read_ahead);
}

bool tile_cache_has_room_for(const TileCache *cache, double bytes)
{
    return bytes * FEWEST_TILES_IN_CACHE <= (double)cache->most_bytes;
}

static bool count_in(TileCache *cache, const Tile *tile)
{
    pthread_mutex_lock(&cache->mutex);
    const bool allowed = cache->bytes + tile->bytes <= cache->most_bytes;
    cache->bytes += allowed ? tile->bytes : 0;
    pthread_mutex_unlock(&cache->mutex);
    return allowed;
}

static void give_up_room(TileCache *cache, const Tile *tile)
{
    pthread_mutex_lock(&cache->mutex);
    cache->bytes -= tile->bytes;
    pthread_mutex_unlock(&cache->mutex);
}

/* Back-end memory within the cache's allowance, or NULL. */
static void *make_room(const CachedNode *cached, Lane *lane, Tile *tile)
{
    TileCache *cache = cached->cache;
    do {
        if (!count_in(cache, tile))
            continue;
        void *memory = lane_try_alloc(lane, tile->bytes);
        if (memory)
            return memory;
        give_up_room(cache, tile);
    } while (lane_ok(lane) && evict_any(cache));
    return NULL;
}

/* ---- Fetching ---- */

static Raster tile_raster(const CachedNode *cached, const Tile *tile, void *samples)
{
    const Node *node = &cached->node;
    return (Raster){samples, tiling_tile(&node->tiles, (int)(tile - cached->tiles)), node->bands,
                    node->type};
}

/* Lets the lane's copies finish, after which their tiles may be evicted. */
static void drop_pins(Gathering *gathering)
{
    if (!gathering->pin_count)
        return;
    TileCache *cache = gathering->cached->cache;
    lane_wait(gathering->lane);
    pthread_mutex_lock(&cache->mutex);
    while (gathering->pin_count)
        gathering->pinned[--gathering->pin_count]->pins--;
    pthread_mutex_unlock(&cache->mutex);
}

static void copy_pinned(Gathering *gathering, Tile *tile)
{
    const Raster from = tile_raster(gathering->cached, tile, tile->samples);
    lane_copy(gathering->lane, &gathering->result, &from);
    gathering->pinned[gathering->pin_count++] = tile;
    if (gathering->pin_count == MAX_PINS)
        drop_pins(gathering);
}

/* For a tile that the cache has no room for. */
static void upload_rows(Gathering *gathering, const HostBuffer *pixels)
{
    const Raster *result = &gathering->result;
    const Window both = window_intersection(result->window, pixels->area);
    const size_t sample = (size_t)pixel_size(result->type);
    for (int y = both.y; y < both.y + both.height; y++)
        lane_upload(
            gathering->lane, (char *)result->samples + raster_index(result, both.x, y) * sample,
            host_buffer_at(pixels, both.x, y, 0), (size_t)both.width * (size_t)pixels->pixel_space);
}

/* These two put a tile on the back end and return its memory; NULL if it is not to be kept. */
static void *load_from_host(Gathering *gathering, Tile *tile, Raster shape)
{
    const CachedNode *cached = gathering->cached;
    Lane *lane = gathering->lane;
    void *samples = lane_is_on_host(lane) ? make_room(cached, lane, tile) : NULL;
    const HostBuffer pixels = host_buffer_packed(
        samples ? samples : lane_staging(lane, tile->bytes), shape.window, shape.bands, shape.type);
    if (pixels.data && tile->read_ahead)
        read_ahead_move(&tile->read_ahead, pixels.data, tile->bytes);
    else if (pixels.data && !cached->input)
        host_buffer_copy(&pixels, &cached->buffer);
    else if (!pixels.data || !cached->input->class->read(cached->input, lane, &pixels))
        lane_fail(lane, "a tile could not be read");
    if (!lane_ok(lane))
        return samples;
    if (!samples)
        samples = make_room(cached, lane, tile);
    if (samples)
        lane_upload(lane, samples, pixels.data, tile->bytes);
    else
        upload_rows(gathering, &pixels);
    return samples;
}

static void *load_computed(Gathering *gathering, Tile *tile, Raster shape)
{
    Lane *lane = gathering->lane;
    const int mark = lane_mark(lane);
    const Raster computed = node_fetch(gathering->cached->input, lane, shape.window);
    shape.samples = lane_ok(lane) ? make_room(gathering->cached, lane, tile) : NULL;
    lane_copy(lane, shape.samples ? &shape : &gathering->result, &computed);
    lane_release(lane, mark);
    return shape.samples;
}

static void load_and_copy(Gathering *gathering, Tile *tile)
{
    const CachedNode *cached = gathering->cached;
    TileCache *cache = cached->cache;
    drop_pins(gathering);
    const Raster shape = tile_raster(cached, tile, NULL);
    tile->bytes = raster_bytes(&shape);
    const bool is_computed = cached->input && !cached->input->class->read;
    void *samples = (is_computed ? load_computed : load_from_host)(gathering, tile, shape);
    if (samples && !lane_wait(gathering->lane)) {
        cache->registration.backend->release(samples, tile->bytes);
        give_up_room(cache, tile);
        samples = NULL;
    }
    pthread_mutex_lock(&cache->mutex);
    tile->state = samples ? TILE_CACHED : TILE_ABSENT;
    tile->samples = samples;
    if (samples) {
        tile->pins = 1;
        TAILQ_INSERT_TAIL(&cache->cached, tile, by_use);
    }
    pthread_cond_broadcast(&cache->load_ended);
    pthread_mutex_unlock(&cache->mutex);
    if (samples)
        copy_pinned(gathering, tile);
}

/* Adds a tile's share to the result. False if another lane is loading it. */
static bool try_gather(Gathering *gathering, Tile *tile)
{
    TileCache *cache = gathering->cached->cache;
    pthread_mutex_lock(&cache->mutex);
    const TileState found = tile->state;
    if (found == TILE_ABSENT)
        tile->state = TILE_LOADING;
    if (found == TILE_CACHED) {
        tile->pins++;
        TAILQ_REMOVE(&cache->cached, tile, by_use);
        TAILQ_INSERT_TAIL(&cache->cached, tile, by_use);
    }
    pthread_mutex_unlock(&cache->mutex);
    if (found == TILE_ABSENT)
        load_and_copy(gathering, tile);
    if (found == TILE_CACHED)
        copy_pinned(gathering, tile);
    return found != TILE_LOADING;
}

static void await_load(Gathering *gathering, const Tile *tile)
{
    TileCache *cache = gathering->cached->cache;
    drop_pins(gathering);
    pthread_mutex_lock(&cache->mutex);
    while (tile->state == TILE_LOADING)
        pthread_cond_wait(&cache->load_ended, &cache->mutex);
    pthread_mutex_unlock(&cache->mutex);
}

static Tile *tile_at(const CachedNode *cached, const Tiling *parts, int part)
{
    const Window window = tiling_tile(parts, part);
    return &cached->tiles[tiling_index(&cached->node.tiles, window.x, window.y)];
}

/* Caches every tile up to `last` that was never read, and copies none. */
static void read_in_order(CachedNode *cached, Lane *lane, const Tile *last)
{
    Gathering gathering = {
        cached, lane, {.bands = cached->node.bands, .type = cached->node.type}, {0}, 0};
    pthread_mutex_lock(&cached->order_lock);
    for (; cached->tiles_in_order <= last - cached->tiles && lane_ok(lane);
         cached->tiles_in_order++)
        try_gather(&gathering, &cached->tiles[cached->tiles_in_order]);
    drop_pins(&gathering);
    pthread_mutex_unlock(&cached->order_lock);
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    CachedNode *cached = (CachedNode *)node;
    Gathering gathering = {
        cached, lane, lane_alloc_raster(lane, window, node->bands, node->type), {0}, 0};
    if (window_is_empty(window))
        return gathering.result;
    if (!window_holds(node->area, window)) {
        lane_fail(lane, "a window outside the source was asked for");
        return gathering.result;
    }
    const Tiling parts = tiling_part(&node->tiles, window);
    if (node->keeps_order)
        read_in_order(cached, lane, tile_at(cached, &parts, tiling_count(&parts) - 1));
    /* A lane waits for other lanes' tiles only when it has none left to load itself. */
    Tile *awaited[MAX_LANES];
    int waiting = 0;
    int part = 0;
    while (lane_ok(lane) && (waiting || part < tiling_count(&parts))) {
        const bool fresh = part < tiling_count(&parts) && waiting < MAX_LANES;
        Tile *tile = fresh ? tile_at(cached, &parts, part++) : awaited[0];
        if (!fresh) {
            memmove((void *)awaited, (void *)(awaited + 1), (size_t)--waiting * sizeof(Tile *));
            await_load(&gathering, tile);
        }
        if (!try_gather(&gathering, tile))
            awaited[waiting++] = tile;
    }
    drop_pins(&gathering);
    return gathering.result;
}

/* ---- While CUDA starts ---- */

/* False if there is no more room, or the read failed. */
static bool prepare_tile(const CachedNode *cached, Lane *lane, Tile *tile)
{
    TileCache *cache = cached->cache;
    Node *input = cached->input;
    const Raster shape = tile_raster(cached, tile, NULL);
    pthread_mutex_lock(&cache->mutex);
    const bool wanted = tile->state == TILE_ABSENT && !tile->is_prepared;
    void *memory = wanted && input->class->read
                       ? read_ahead_alloc(&cache->read_ahead, raster_bytes(&shape))
                       : NULL;
    tile->is_prepared = true;
    if (memory)
        tile->state = TILE_LOADING;
    pthread_mutex_unlock(&cache->mutex);
    if (!memory)
        return !wanted || (!input->class->read && node_prepare(input, lane, shape.window));
    const HostBuffer pixels = host_buffer_packed(memory, shape.window, shape.bands, shape.type);
    const bool read = input->class->read(input, lane, &pixels);
    pthread_mutex_lock(&cache->mutex);
    tile->state = TILE_ABSENT;
    tile->read_ahead = read ? memory : NULL;
    pthread_cond_broadcast(&cache->load_ended);
    pthread_mutex_unlock(&cache->mutex);
    return read;
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    const CachedNode *cached = (const CachedNode *)node;
    const Tiling parts = tiling_part(&node->tiles, window);
    const bool only_copies =
        !cached->input || (cached->input->class->read && window_is_empty(cached->input->block));
    bool helps = !only_copies && !node->keeps_order;
    for (int i = 0; helps && i < tiling_count(&parts); i++)
        helps = lane_job(lane)->backend->is_starting() &&
                prepare_tile(cached, lane, tile_at(cached, &parts, i));
    return helps;
}

/* ---- The nodes ---- */

static bool read_past_cache(Node *node, Lane *lane, const HostBuffer *buffer)
{
    Node *input = ((CachedNode *)node)->input;
    return input->class->read(input, lane, buffer);
}

static bool start(Node *node, Job *job)
{
    (void)job;
    const Node *input = ((CachedNode *)node)->input;
    node->keeps_order = input && input->keeps_order;
    if (input)
        node->block = input->block;
    return true;
}

static void close_node(Node *node)
{
    CachedNode *cached = (CachedNode *)node;
    TileCache *cache = cached->cache;
    for (int i = 0; cached->tiles && cache->registration.backend && i < tiling_count(&node->tiles);
         i++) {
        pthread_mutex_lock(&cache->mutex);
        if (cached->tiles[i].state == TILE_CACHED)
            evict(cache, &cached->tiles[i]);
        else
            pthread_mutex_unlock(&cache->mutex);
    }
    free(cached->tiles);
}

static const NodeClass CACHED = {fetch, .prepare = prepare, .start = start, .close = close_node};
static const NodeClass CACHED_FILE = {fetch, read_past_cache, prepare, start, .close = close_node};

static Node *new_node(TileCache *cache, Node shape, Node *input)
{
    CachedNode *cached = malloc(sizeof *cached);
    if (!cached)
        return NULL;
    *cached = (CachedNode){shape, cache, input, .order_lock = PTHREAD_MUTEX_INITIALIZER};
    cached->node.class = &CACHED;
    cached->node.method = NULL;
    cached->node.bytes_per_pixel = node_pixel_bytes(&shape);
    if (input)
        input->tiles = shape.tiles;
    if ((int64_t)shape.tiles.columns * shape.tiles.rows <= INT32_MAX)
        cached->tiles = array_zeroed((size_t)tiling_count(&shape.tiles), sizeof(Tile));
    if (cached->tiles)
        return &cached->node;
    free(cached);
    return NULL;
}

static Tiling choose_tiles(const TileCache *cache, const Node *node)
{
    const Window block = window_is_empty(node->block)
                             ? (Window){0, 0, USUAL_BLOCK_SIDE, USUAL_BLOCK_SIDE}
                             : node->block;
    const double pixel = node_pixel_bytes(node);
    const double most = fmin(LARGEST_TILE_BYTES, (double)cache->most_bytes / FEWEST_TILES_IN_CACHE);
    /* A small source, such as one of a mosaic, should still have a tile for each lane. */
    const double share = (double)window_pixels(node->area) * pixel / cache->lanes;
    const double wanted = fmax(SMALLEST_TILE_BYTES, fmin(share, TILE_BYTES));
    return tiling_of_blocks(node->area, block.width, block.height, (size_t)(wanted / pixel),
                            (size_t)((most < 4096 ? TILE_BYTES : most) / pixel) + 1);
}

Node *cache_in_blocks(TileCache *cache, Node *input)
{
    Node shape = *input;
    shape.tiles = choose_tiles(cache, input);
    Node *node = new_node(cache, shape, input);
    if (node && input->class->read)
        node->class = &CACHED_FILE;
    return node;
}

Node *cache_in_windows(TileCache *cache, Node *input, const Tiling *windows)
{
    Node shape = *input;
    shape.tiles = *windows;
    return new_node(cache, shape, input);
}

Node *cache_of_buffer(TileCache *cache, const HostBuffer *buffer, PixelType type)
{
    Node shape = {.area = buffer->area, .bands = buffer->bands, .type = type};
    shape.tiles = choose_tiles(cache, &shape);
    Node *node = new_node(cache, shape, NULL);
    if (node)
        ((CachedNode *)node)->buffer = *buffer;
    return node;
}

bool node_is_cached(const Node *node)
{
    return node->class->fetch == fetch;
}
