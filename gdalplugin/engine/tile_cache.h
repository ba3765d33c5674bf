/* Keeps a graph's pixels on the back end, so that each is read or computed once.
 *
 * A cached node is divided into tiles. The first lane that needs a tile loads it, and it stays for
 * as long as the cache, which all of the graph's nodes share, can hold it.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "gdalplugin/backend/caches.h"
#include "gdalplugin/engine/node.h"
#include "gdalplugin/io/read_ahead.h"

TAILQ_HEAD(TileList, Tile);

typedef struct {
    Cache registration;
    int lanes;
    size_t most_bytes;
    pthread_mutex_t mutex;
    pthread_cond_t load_ended;
    struct TileList cached; /* the least recently used first */
    size_t bytes;
    ReadAhead read_ahead;
} TileCache;

/* The cache must not move afterwards. */
void tile_cache_open(TileCache *cache, const Job *job);

/* Before a run. Drops what it holds on another back end. */
void tile_cache_use(TileCache *cache, const Job *job);

void tile_cache_empty(TileCache *cache);

/* After its nodes. */
void tile_cache_close(TileCache *cache);

/* These return a node for node_free(), or NULL if out of memory. */

/* `input` in tiles of its blocks. */
Node *cache_in_blocks(TileCache *cache, Node *input);

/* `input` in exactly these windows. */
Node *cache_in_windows(TileCache *cache, Node *input, const Tiling *windows);

/* Pixels that are in host memory by the first fetch, as `type`. On any thread. */
Node *cache_of_buffer(TileCache *cache, const HostBuffer *buffer, PixelType type);

/* Whether a tile of so many bytes leaves room for enough others. */
bool tile_cache_has_room_for(const TileCache *cache, double bytes);

bool node_is_cached(const Node *node);
