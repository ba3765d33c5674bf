#include "gdalplugin/ops/warp/sources.h"

#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/warp/rereading.h"
#include "gdalplugin/support/host_budget.h"
#include "gdalplugin/support/memory.h"

/* How far reading chunks may run ahead of computing them. */
#define MOST_CHUNK_BYTES (HOST_BUDGET_BYTES / 5 * 2)

/* How GDALWarpOperation::WarpRegionToBuffer reads the data, the alpha and the mask. */
typedef struct {
    BandReads data, alpha, mask; /* of no bands if there is none */
    GDALRasterBandH mask_band;
} SourceReads;

/* As GDALWarpSrcAlphaMasker. */
static PixelType alpha_type(GDALRasterBandH alpha)
{
    const PixelType type = band_type(alpha);
    return type == PIXEL_U8 || type == PIXEL_U16 ? type : PIXEL_F32;
}

/* The list of data bands goes on with the alpha. */
static bool list_reads(const Warp *warp, SourceReads *reads)
{
    const WarpSetup *setup = warp->task.setup;
    const int count = setup->args.bands;
    GDALRasterBandH *bands = graph_alloc(warp->graph, (size_t)count + 1, sizeof *bands);
    if (!bands)
        return false;
    for (int i = 0; i < count; i++)
        bands[i] = gdal.GDALGetRasterBand(setup->options->hSrcDS, setup->options->panSrcBands[i]);
    GDALRasterBandH alpha = bands[count] = setup->source_alpha.band;
    const Window area = warp->source_area;
    *reads = (SourceReads){
        {.set = {bands, count, NULL, count > 1 ? ASK_DATASET_FOR_PLANES : ASK_BANDS},
         setup->type,
         area},
        {.set = {bands + count, alpha != NULL, NULL, ASK_BANDS},
         alpha ? alpha_type(alpha) : PIXEL_U8,
         area},
        {.set = {&reads->mask_band, setup->has_mask_band, bands[0], ASK_BANDS}, PIXEL_U8, area},
        setup->has_mask_band ? gdal.GDALGetMaskBand(bands[0]) : NULL};
    return true;
}

/* ---- Nodes for all chunks ---- */

static Node *shared_node(Graph *graph, const BandReads *reads, PixelType type,
                         NodeOfBands node_of_bands)
{
    return node_for_rereading(
        graph, selection_node(graph, node_of_bands(graph, reads), NULL, reads->set.count, type));
}

static bool describe_shared(Warp *warp, SourceReads reads, NodeOfBands node_of_bands)
{
    const WarpSetup *setup = warp->task.setup;
    const WarpAlpha *alpha = &setup->source_alpha;
    WarpSources *shared = &warp->shared_sources;
    Graph *graph = warp->graph;
    /* A virtual alpha band may have other values in the working type than in its own. */
    const bool reads_alpha_too = alpha->fits_working_type &&
                                 (reads.alpha.type == setup->type || !band_is_virtual(alpha->band));
    reads.data.set.count += reads_alpha_too;
    reads.data.goes_down = source_is_read_downwards(warp, graph->job);
    shared->data = shared_node(graph, &reads.data, setup->type, node_of_bands);
    if (!shared->data)
        return false;
    if (alpha->band && !reads_alpha_too &&
        !(shared->alpha = shared_node(graph, &reads.alpha, PIXEL_F32, node_of_bands)))
        return false;
    return !setup->has_mask_band ||
           (shared->mask = shared_node(graph, &reads.mask, PIXEL_U8, node_of_bands));
}

/* ---- Chunk by chunk ---- */

static bool describe_readers(Warp *warp, const SourceReads *reads, const char *why_serial)
{
    const BandReads *each[] = {&reads->data, &reads->alpha, &reads->mask};
    Node **nodes[] = {&warp->readers.data, &warp->readers.alpha, &warp->readers.mask};
    const ReadFreedom freedom = read_freedom(reads->data.set.bands[0]);
    warp->shared_sources = (WarpSources){0};
    for (int i = 0; i < CHUNK_BUFFERS; i++) {
        BandReads chunks = *each[i];
        chunks.why_serial = why_serial;
        if (chunks.set.count &&
            !(*nodes[i] = read_node(warp->graph, &chunks,
                                    freedom == READ_FREELY ? READ_IN_STOCKS_PIECES : freedom,
                                    chunks.set.bands[0])))
            return false;
    }
    return true;
}

bool warp_sources_describe(Warp *warp, NodeOfBands node_of_bands)
{
    Graph *graph = warp->graph;
    SourceReads reads;
    if (window_is_empty(warp->source_area))
        return true;
    if (!list_reads(warp, &reads))
        return false;
    const GraphTotals before = graph->totals;
    if (describe_shared(warp, reads, node_of_bands))
        return warp->task.feeds_sink || !rereads_too_much(warp, graph->job, NULL, 0, MOST_PASSES) ||
               graph_refuse(graph, REREADS);
    graph_undo(graph, &before);
    if (!warp->task.feeds_sink)
        return graph_refuse(graph, "a warp's source must be read in stock's order");
    return describe_readers(warp, &reads, NULL);
}

bool warp_sources_follow_stock(Warp *warp, Job *job)
{
    SourceReads reads;
    const WarpSources *readers = &warp->readers;
    if (!list_reads(warp, &reads) || !describe_readers(warp, &reads, REREADS))
        return false;
    return graph_start(warp->graph, job,
                       readers->mask    ? readers->mask
                       : readers->alpha ? readers->alpha
                                        : readers->data);
}

static size_t chunk_bytes(const Warp *warp, int chunk)
{
    const WarpSources *readers = &warp->readers;
    const double pixel = node_pixel_bytes(readers->data) +
                         (readers->alpha ? node_pixel_bytes(readers->alpha) : 0) +
                         (readers->mask ? 1 : 0);
    return window_pixels(warp->task.chunks[chunk].source) * (size_t)pixel;
}

static bool load_chunk(Warp *warp, Lane *lane, int chunk)
{
    const Window window = warp->task.chunks[chunk].source;
    if (window_is_empty(window))
        return true;
    ChunkState *state = &warp->states[chunk];
    Node *const readers[] = {warp->readers.data, warp->readers.alpha, warp->readers.mask};
    Node **sources[] = {&state->sources.data, &state->sources.alpha, &state->sources.mask};
    const PixelType types[] = {warp->task.setup->type, PIXEL_F32, PIXEL_U8};
    job_count(lane_job(lane), "chunks_read", 1);
    for (int i = 0; i < CHUNK_BUFFERS; i++) {
        if (!readers[i])
            continue;
        HostBuffer buffer = host_buffer_planar(NULL, window, readers[i]->bands, readers[i]->type);
        /* WARP_EXTRA_ELTS. A pansharpened VRT computes planes with a gap block by block. */
        buffer.band_space += buffer.pixel_space;
        state->buffers[i] = buffer.data = bytes_unset(host_buffer_planar_bytes(&buffer));
        *sources[i] = buffer.data ? cache_of_buffer(&warp->graph->tiles, &buffer, types[i]) : NULL;
        if (!*sources[i])
            return lane_fail(lane, OUT_OF_HOST_MEMORY);
        if (!readers[i]->class->read(readers[i], lane, &buffer))
            return false;
    }
    return true;
}

/* The next chunk in stock's order, if the lane that waits for `awaited` may read it now; or -1. */
static int claim_chunk(Warp *warp, int awaited)
{
    const bool is_parallel = read_node_is_parallel(warp->readers.data);
    pthread_mutex_lock(&warp->lock);
    int next = warp->chunks_claimed;
    const bool has_turn =
        is_parallel ? next < warp->task.chunk_count : next <= awaited && !warp->reading_lanes;
    const size_t bytes = has_turn ? chunk_bytes(warp, next) : 0;
    const bool is_budgeted =
        has_turn && warp->held_bytes + bytes <= MOST_CHUNK_BYTES && host_budget_take(bytes);
    if (is_budgeted || (has_turn && warp->held_bytes == 0)) {
        warp->states[next].held_bytes = bytes;
        warp->states[warp->chunks_claimed++].budgeted_bytes = is_budgeted ? bytes : 0;
        warp->held_bytes += bytes;
        warp->reading_lanes++;
    } else {
        next = -1;
    }
    pthread_mutex_unlock(&warp->lock);
    return next;
}

bool warp_sources_await(Warp *warp, Lane *lane, int chunk)
{
    while (reads_chunks(warp) && !warp->states[chunk].is_read && lane_ok(lane)) {
        const int next = claim_chunk(warp, chunk);
        if (next < 0) {
            lane_pause(lane);
            continue;
        }
        if (!load_chunk(warp, lane, next))
            return false; /* and no other lane may take its turn */
        warp->states[next].is_read = true;
        pthread_mutex_lock(&warp->lock);
        warp->reading_lanes--;
        pthread_mutex_unlock(&warp->lock);
    }
    return lane_ok(lane);
}

const WarpSources *warp_sources_of(const Warp *warp, int chunk)
{
    return reads_chunks(warp) ? &warp->states[chunk].sources : &warp->shared_sources;
}

void warp_sources_release(Warp *warp, int chunk)
{
    ChunkState *state = &warp->states[chunk];
    host_budget_give_back(state->budgeted_bytes);
    state->budgeted_bytes = 0;
    if (!state->buffers[0])
        return;
    node_free(state->sources.data);
    node_free(state->sources.alpha);
    node_free(state->sources.mask);
    for (int i = 0; i < CHUNK_BUFFERS; i++) {
        free(state->buffers[i]);
        state->buffers[i] = NULL;
    }
    pthread_mutex_lock(&warp->lock);
    warp->held_bytes -= state->held_bytes;
    pthread_mutex_unlock(&warp->lock);
}
