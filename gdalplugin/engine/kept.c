#include "gdalplugin/engine/kept.h"

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/support/memory.h"

typedef struct {
    Window window;
    Spooled pixels;
} SpooledPart;

typedef struct {
    Node node;
    Spool *spool;
    pthread_mutex_t lock;
    void *samples;
    Bytes parts;
} KeptNode;

static Raster fetch_from_back_end(Node *node, Lane *lane, Window window)
{
    const Raster all = {((KeptNode *)node)->samples, node->area, node->bands, node->type};
    const Raster part = lane_alloc_raster(lane, window, node->bands, node->type);
    lane_copy(lane, &part, &all);
    return part;
}

static void free_bytes(void *bytes)
{
    free(((Bytes *)bytes)->data);
}

static bool read_from_spool(Node *node, Lane *lane, const HostBuffer *buffer)
{
    const KeptNode *kept = (const KeptNode *)node;
    const SpooledPart *parts = (const SpooledPart *)kept->parts.data;
    Bytes *scratch = lane_local(lane, sizeof *scratch, free_bytes);
    for (size_t i = 0; i < kept->parts.size / sizeof *parts; i++) {
        if (!windows_meet(parts[i].window, buffer->area))
            continue;
        const char *data = scratch ? spool_get(kept->spool, &parts[i].pixels, scratch) : NULL;
        if (!data)
            return lane_fail(lane, "a temporary file could not be read");
        const HostBuffer part =
            host_buffer_packed((void *)data, parts[i].window, node->bands, node->type);
        host_buffer_copy(buffer, &part);
    }
    return true;
}

static void close_node(Node *node)
{
    free_bytes(&((KeptNode *)node)->parts);
}

Node *kept_node(Graph *graph, const Node *like, Spool *spool)
{
    static const NodeClass on_back_end = {fetch_from_back_end, .close = NULL};
    static const NodeClass spooled = {fetch_by_reading, read_from_spool, .close = close_node};
    KeptNode *kept = graph_new_node(
        graph, (Node){spool ? &spooled : &on_back_end, like->area, like->bands, .type = like->type},
        sizeof *kept);
    if (!kept)
        return NULL;
    kept->spool = spool;
    pthread_mutex_init(&kept->lock, NULL);
    return &kept->node;
}

static bool put_in_spool(KeptNode *kept, Lane *lane, const Raster *pixels)
{
    HostBuffer buffer;
    SpooledPart part = {.window = pixels->window};
    if (!download_raster(lane, pixels, &buffer) ||
        !spool_put(kept->spool, lane, buffer.data, raster_bytes(pixels), &part.pixels))
        return false;
    pthread_mutex_lock(&kept->lock);
    const bool listed = bytes_append(&kept->parts, &part, sizeof part);
    pthread_mutex_unlock(&kept->lock);
    return listed || lane_fail(lane, OUT_OF_HOST_MEMORY);
}

/* The first unit to finish allocates, so that nothing waits for the back end before the reads. */
bool kept_node_put(Node *node, Lane *lane, const Raster *pixels)
{
    KeptNode *kept = (KeptNode *)node;
    if (kept->spool)
        return put_in_spool(kept, lane, pixels);
    Raster all = {NULL, node->area, node->bands, node->type};
    pthread_mutex_lock(&kept->lock);
    if (!kept->samples)
        kept->samples = lane_alloc_kept(lane, raster_bytes(&all));
    all.samples = kept->samples;
    pthread_mutex_unlock(&kept->lock);
    return lane_copy(lane, &all, pixels) && lane_wait(lane);
}
