/* A piece's source pixels, with the masks that GDAL would have built for its chunk. */
#include <stdlib.h>

#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/piece.h"
#include "gdalplugin/ops/warp/chunk_setup.h"

double source_bytes(const PieceJob *job, Window window)
{
    const WarpSetup *setup = job->warp->task.setup;
    const int bands = setup->args.bands + (setup->source_alpha.band != NULL);
    const int planes = (setup->source_alpha.band ? 2 : 0) + (job->state->cutline ? 2 : 0);
    return (double)window_pixels(window) *
           ((double)bands * pixel_size(setup->type) + planes * (double)sizeof(float) +
            2 * job->args.source.masked);
}

static const float *send_cutline(const PieceJob *job, Window window)
{
    const Window whole = job->chunk->source;
    const size_t row_bytes = (size_t)window.width * sizeof(float);
    float *part = lane_staging(job->lane, row_bytes * (size_t)window.height);
    for (int y = 0; part && y < window.height; y++)
        memcpy(part + (size_t)y * (size_t)window.width,
               job->state->cutline + (size_t)(window.y - whole.y + y) * (size_t)whole.width +
                   (window.x - whole.x),
               row_bytes);
    return lane_send(job->lane, part, row_bytes * (size_t)window.height);
}

typedef struct {
    Window window;
    uint8_t *marks;
} Edges;

/* Keeps the marks of pixels that have a corner off the globe. */
static void confirm_edges(const Mapping *mapping, void *context)
{
    const Edges *edges = context;
    uint8_t *mark = edges->marks;
    for (int y = edges->window.y; y < edges->window.y + edges->window.height; y++)
        for (int x = edges->window.x; x < edges->window.x + edges->window.width; x++, mark++)
            *mark = *mark &&
                    (isnan(map_point(mapping, x, y).x) || isnan(map_point(mapping, x, y + 1).x) ||
                     isnan(map_point(mapping, x + 1, y).x));
}

static const uint8_t *find_edges(PieceJob *job, Window window)
{
    Lane *lane = job->lane;
    const size_t pixels = window_pixels(window);
    const EdgeArgs args = {job->args.source, lane_alloc(lane, pixels)};
    Edges edges = {window, bytes_unset(pixels)};
    if (!edges.marks)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    lane_launch(lane, &warp_mark_edges, &args, window.width, window.height);
    lane_download(lane, edges.marks, args.marks, pixels);
    with_mapping(&job->warp->task.setup->transformer, lane, TO_DESTINATION,
                 chunk_worker(job->warp, job->chunk), confirm_edges, &edges);
    lane_upload(lane, args.marks, edges.marks, pixels);
    free(edges.marks);
    return args.marks;
}

void fetch_source(PieceJob *job, Window window)
{
    Warp *warp = job->warp;
    Lane *lane = job->lane;
    const NodataPolicy policy = warp->task.setup->nodata_policy;
    const bool has_nodata = job->state->source_found & FOUND_NODATA;
    WarpSource *source = &job->args.source;
    PlanesArgs planes = {.raster = node_fetch(job->sources->data, lane, window),
                         .bands = job->args.bands,
                         .nodata = job->args.nodata};
    if (job->state->source_found & FOUND_TRANSLUCENT)
        planes.alpha = fetch_source_alpha(warp, job->sources, lane, &planes.raster);
    if (job->state->cutline)
        planes.cutline = send_cutline(job, window);
    if (planes.alpha.raster.samples || planes.cutline)
        planes.density = lane_alloc(lane, window_pixels(window) * sizeof(float));
    if (has_nodata && policy != NODATA_PER_BAND)
        planes.valid = lane_alloc(lane, window_pixels(window));
    if (planes.valid || planes.density)
        lane_launch(lane, &warp_planes, &planes, window.width, window.height);

    source->raster = planes.raster;
    source->raster.window.x -= source->window.x;
    source->raster.window.y -= source->window.y;
    source->valid = planes.valid;
    source->density = planes.density;
    source->taps_check_nodata = has_nodata && policy != NODATA_UNIFIED;
    source->taps_check_valid = has_nodata && policy == NODATA_UNIFIED;
    /* Any other mask for all bands switches the mask band off, a cutline too. */
    if (job->sources->mask && !planes.valid && !planes.density) {
        source->valid = node_fetch(job->sources->mask, lane, window).samples;
        source->taps_check_valid = true;
    }
    if (job->state->corner_fails && (source->valid || source->density))
        source->on_edge = find_edges(job, window);
}
