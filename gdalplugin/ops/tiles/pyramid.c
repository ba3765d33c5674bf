#include "gdalplugin/ops/tiles/pyramid.h"

#include "gdalplugin/engine/kept.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/ops/warp/source_windows.h"
#include "gdalplugin/ops/warp/warp.h"
#include "gdalplugin/support/memory.h"

#define NO_SOURCE_WINDOW "GDAL finds no source window for a tile"

/* For a tile, beside its pixels: its coordinates and its file, and stock's buffers and masks. */
#define TILE_SECONDS 0.5e-3
#define STOCK_TILE_SECONDS 2.5e-3
#define WORKER_START_SECONDS 0.15
/* Of libpng's time, for GenerateTile's own writer. */
#define OWN_WRITER_SHARE 0.4
/* What stock's resampled read of one row of a padded tile takes beside its arithmetic. */
#define OUTER_ROW_SECONDS 50e-6

static double pixel_bytes(const Pyramid *pyramid)
{
    return (double)pyramid->rules.format.bands * pixel_size(pyramid->setup.type);
}

static uint64_t missing_pixels(const PyramidLevel *level)
{
    uint64_t pixels = 0;
    for (int i = 0; i < level->missing.count; i++)
        pixels += window_pixels(level->missing.windows[i]);
    return pixels;
}

uint64_t pyramid_pixels(const Pyramid *pyramid)
{
    uint64_t pixels = 0;
    for (int i = 0; i < pyramid->level_count; i++)
        pixels += missing_pixels(&pyramid->levels[i]);
    return pixels;
}

static Window tile_extent(const PyramidLevel *level)
{
    return tiling_largest(&level->folder.set.grid);
}

static LowerZoom lower_zoom_of(const Pyramid *pyramid, int index, Node *mosaic)
{
    return (LowerZoom){&pyramid->levels[index].zoom, &pyramid->levels[index - 1].zoom, mosaic,
                       pyramid->method, &pyramid->rules.format};
}

static Node *warp_of_chunks(Graph *graph, Pyramid *pyramid, const Chunk *chunks,
                            const WorkerRaster *const *workers, int count,
                            NodeOfBands node_of_bands)
{
    const WarpTask task = {&pyramid->setup,
                           chunks,
                           count,
                           .starts_fresh = true,
                           .may_rewrite = true,
                           .goes_down = true,
                           .workers = workers};
    Warp *warp = warp_node(graph, &task, node_of_bands);
    return warp ? &warp->node : NULL;
}

/* ---- The plan ---- */

static bool list_missing(PyramidLevel *level, bool resumes)
{
    const Tiling *grid = &level->folder.set.grid;
    WindowList *missing = &level->missing;
    if (!resumes || !zoom_folder_exists(&level->folder))
        return window_list_add(missing, grid->area);
    for (int i = 0; i < tiling_count(grid); i++) {
        const Window tile = tiling_tile(grid, i);
        Window *last = missing->count ? &missing->windows[missing->count - 1] : NULL;
        if (zoom_folder_has_tile(&level->folder, tile))
            continue;
        if (last && last->y == tile.y && last->x + last->width == tile.x)
            last->width += tile.width;
        else if (!window_list_add(missing, tile))
            return false;
    }
    return true;
}

/* The tile in the middle stands for all. */
static bool estimate_warp(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands, Estimate *tile)
{
    const Tiling *grid = &pyramid->levels[0].folder.set.grid;
    const Window middle = tiling_tile(grid, grid->rows / 2 * grid->columns + grid->columns / 2);
    Chunk chunk = {.destination = middle, .part = middle};
    if (!operation_find_source(pyramid->setup.operation, &chunk))
        return graph_refuse(graph, NO_SOURCE_WINDOW);
    const GraphTotals before = graph->totals;
    graph->totals.estimate = (Estimate){0};
    const bool is_described =
        warp_of_chunks(graph, pyramid, &chunk, NULL, 1, node_of_bands) != NULL;
    *tile = graph->totals.estimate;
    graph_undo(graph, &before);
    return is_described;
}

static void add_cost(Graph *graph, const Pyramid *pyramid, int index, const Estimate *warp)
{
    const PyramidLevel *level = &pyramid->levels[index];
    const TileFormat *format = &pyramid->rules.format;
    const double pixels = (double)window_pixels(tile_extent(level));
    const double count = (double)missing_pixels(level) / pixels;
    Estimate encoding = tiles_estimate(format->driver, format->options, &graph->job->options,
                                       pixels * pixel_bytes(pyramid));
    encoding.stock_seconds *= level->folder.clears_blank ? OWN_WRITER_SHARE : 1;
    Estimate tile =
        index == 0
            ? *warp
            : workload_estimate(&(Workload){pyramid->method, false, 2, 2, pixels * format->bands});
    estimate_add(&tile, &encoding, 1);
    tile.lane_seconds += TILE_SECONDS;
    tile.stock_seconds +=
        STOCK_TILE_SECONDS + (index ? 4 * DECODING_SHARE * encoding.stock_seconds : 0);
    const int all = tiling_count(&level->folder.set.grid);
    const double outer = 1 - (double)window_pixels(level->folder.may_be_opaque) / pixels / all;
    if (pyramid->method != RESAMPLE_NEAREST)
        tile.stock_seconds += outer * tile_extent(level).height * OUTER_ROW_SECONDS;
    tile.stock_seconds /= stock_job_count(&pyramid->stock, all);
    estimate_add(&graph->totals.estimate, &tile, count);
    if (stock_starts_workers(&pyramid->stock, all))
        graph->totals.estimate.stock_seconds += WORKER_START_SECONDS;
}

static const char *plan_level(Graph *graph, Pyramid *pyramid, int index)
{
    PyramidLevel *level = &pyramid->levels[index];
    ZoomFolder *folder = &level->folder;
    const FolderRules *rules = &pyramid->rules;
    const int *size = level->zoom.matrix.tile_size;
    if (!tile_cache_has_room_for(&graph->tiles, (double)size[0] * size[1] * pixel_bytes(pyramid)))
        return "a tile is too large for GDAL_CUDA_MEMORY";
    folder->rules = rules;
    folder->is_lower = index > 0;
    folder->matrix_height = level->zoom.matrix.tiles[1];
    zoom_folder_open(folder, size[0], size[1]);
    if (!list_missing(level, pyramid->resumes))
        return OUT_OF_HOST_MEMORY;
    if (index > 0) {
        const LowerZoom lower = lower_zoom_of(pyramid, index, NULL);
        folder->may_be_opaque = lower_zoom_inside(&lower);
        return lower_zoom_unsupported(&lower);
    }
    folder->may_be_opaque = folder->set.extent;
    folder->clears_blank =
        gdal_has(TILES_HAVE_OWN_PNG_WRITER) && EQUAL(rules->format.driver, "PNG") &&
        pyramid->setup.type == PIXEL_U8 && gdal.CSLCount(rules->format.options) == 0 &&
        !rules->format.nodata && !rules->format.palette &&
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_RASTER_TILE_USE_PNG_OPTIM", "YES"));
    return NULL;
}

bool pyramid_plan(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands)
{
    for (int i = 0; i < pyramid->level_count; i++) {
        const char *why = plan_level(graph, pyramid, i);
        if (why)
            return graph_refuse(graph, why);
    }
    const WarpSetup *setup = &pyramid->setup;
    if (stock_starts_workers(&pyramid->stock, tiling_count(&pyramid->levels[0].folder.set.grid)) &&
        (setup->args.method == WARP_SUM ||
         !as_image_to_image(setup->transformer.function, setup->transformer.argument)))
        return graph_refuse(graph, "the pixels depend on how GDAL's workers round");
    /* A VRT is not too small for being described a tile at a time. */
    graph->depth++;
    Estimate warp;
    if (!estimate_warp(graph, pyramid, node_of_bands, &warp))
        return false;
    for (int i = 0; i < pyramid->level_count; i++)
        add_cost(graph, pyramid, i, &warp);
    return true;
}

/* ---- The outputs ---- */

static Node *highest_zoom_node(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands)
{
    const PyramidLevel *level = &pyramid->levels[0];
    Chunk *chunks = graph_alloc(graph, missing_pixels(level) / window_pixels(tile_extent(level)),
                                sizeof *chunks);
    if (!chunks)
        return NULL;
    int count = 0;
    for (int i = 0; i < level->missing.count; i++) {
        const Tiling tiles = tiling_part(&level->folder.set.grid, level->missing.windows[i]);
        for (int tile = 0; tile < tiling_count(&tiles); tile++, count++)
            chunks[count].destination = chunks[count].part = tiling_tile(&tiles, tile);
    }
    const WorkerRaster **workers = workers_of_chunks(graph, &pyramid->stock, &level->zoom.matrix,
                                                     level->folder.tiles, chunks, count);
    if (!workers)
        return NULL;
    if (!find_source_windows(graph->job, &pyramid->setup, chunks, workers, count))
        return graph_refuse(graph, NO_SOURCE_WINDOW);
    Node *node = warp_of_chunks(graph, pyramid, chunks, workers, count, node_of_bands);
    if (node)
        node->block = tile_extent(level);
    return node;
}

/* Whether GDAL, as it makes the next zoom, would find in the files what the level's node computes.
 */
static bool files_hold_node(const Pyramid *pyramid, const PyramidLevel *level)
{
    const FolderRules *rules = &pyramid->rules;
    const bool may_keep_old_files =
        (pyramid->resumes || rules->skips_blank) && zoom_folder_exists(&level->folder);
    /* A blank tile may lose colours that no alpha shows, and which these methods do not skip. */
    const bool shows_hidden_colours =
        rules->has_alpha && (rules->skips_blank || level->folder.clears_blank) &&
        (pyramid->method == RESAMPLE_MODE ||
         (pyramid->method == RESAMPLE_NEAREST && pyramid->setup.args.method != WARP_NEAREST));
    return EQUAL(rules->format.driver, "PNG") &&
           !gdal.CSLFetchNameValue(rules->format.options, "NBITS") && !may_keep_old_files &&
           !shows_hidden_colours && window_equal(level->folder.tiles, level->zoom.tiles);
}

typedef struct {
    Node node;
    ZoomFolder folder;
} FolderNode;

static bool read_folder(Node *node, Lane *lane, const HostBuffer *buffer)
{
    return zoom_folder_read(&((const FolderNode *)node)->folder, lane, buffer);
}

static Node *files_node(Graph *graph, const Pyramid *pyramid, const PyramidLevel *level)
{
    static const NodeClass class = {fetch_by_reading, .read = read_folder};
    const Window tile = tile_extent(level);
    ZoomFolder folder = level->folder;
    folder.tiles = level->zoom.tiles;
    zoom_folder_open(&folder, tile.width, tile.height);
    FolderNode *files =
        graph_new_node(graph,
                       (Node){&class, folder.set.extent, pyramid->rules.format.bands,
                              pyramid->setup.type, .block = tile},
                       sizeof *files);
    if (!files)
        return NULL;
    files->folder = folder;
    return cached_node(graph, &files->node);
}

/* What a level leaves for the next. */
typedef struct {
    Node *mosaic; /* NULL if the next reads the files */
    bool shares_cache;
    double kept_bytes;
} Handover;

static bool describe_level(Graph *graph, Pyramid *pyramid, int index, Handover *handover,
                           NodeOfBands node_of_bands)
{
    const PyramidLevel *level = &pyramid->levels[index];
    Output output = {.destination = {level->folder.set.extent, .tiles = &level->folder.set},
                     &level->missing,
                     .joins_previous = handover->shares_cache};
    if (index == 0) {
        output.node = highest_zoom_node(graph, pyramid, node_of_bands);
    } else {
        const LowerZoom lower = lower_zoom_of(
            pyramid, index,
            handover->mosaic ? handover->mosaic : files_node(graph, pyramid, level - 1));
        output.node = lower.mosaic ? lower_zoom_node(graph, &lower, node_of_bands) : NULL;
    }
    if (!output.node)
        return false;
    const bool hands_on = index + 1 < pyramid->level_count && level[1].missing.count > 0 &&
                          files_hold_node(pyramid, level);
    const double bytes = (double)window_pixels(output.node->area) * pixel_bytes(pyramid);
    handover->mosaic = NULL;
    handover->shares_cache = hands_on && index == 0;
    /* Like a COG's levels, these may also take the job's slack. */
    if (handover->shares_cache) {
        handover->mosaic = output.node = cached_node(graph, output.node);
    } else if (hands_on && handover->kept_bytes + bytes <= 2.0 * (double)graph->job->kept_bytes) {
        handover->mosaic = output.kept = kept_node(graph, output.node, NULL);
        handover->kept_bytes += bytes;
    }
    job_count(graph->job, "levels_from_device", handover->mosaic != NULL);
    return graph_add_output(graph, output) != NULL;
}

bool pyramid_describe(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands)
{
    Handover handover = {0};
    for (int i = 0; i < pyramid->level_count; i++)
        if (pyramid->levels[i].missing.count > 0 &&
            !describe_level(graph, pyramid, i, &handover, node_of_bands))
            return false;
    return true;
}

void pyramid_close(Pyramid *pyramid)
{
    if (pyramid->setup.operation)
        warp_setup_close(&pyramid->setup);
    for (int i = 0; i < pyramid->level_count; i++)
        free(pyramid->levels[i].missing.windows);
}
