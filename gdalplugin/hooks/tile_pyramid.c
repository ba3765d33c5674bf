/* `gdal raster tile`. Once GDAL has set up the warp of the highest zoom, the job makes every tile.
 * GDAL then goes on as if it resumed: it finds the tiles, and writes the viewers. */
#include <ctype.h>

#include "gdalplugin/engine/offer.h"
#include "gdalplugin/gdal/algorithm.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/hooks/tile_arguments.h"
#include "gdalplugin/ops/tiles/self_test.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"

/* The state of a CALL_ALGORITHM. */
typedef struct {
    TileArguments arguments;
    void *operation; /* once it was offered */
    Pyramid pyramid;
    Progress progress;
    bool is_done, hides_blank_tiles;
    char *threads; /* the user's, if they were changed */
} TileRun;

/* ---- What GDAL works out first ---- */

static TileRun *run_to_be_offered(void)
{
    TileRun *run = call_state(CALL_ALGORITHM);
    return run && !run->operation ? run : NULL;
}

static void note_scheme(TileRun *run, const TilingSchemeLayout *scheme, bool is_raster)
{
    TileArguments *arguments = &run->arguments;
    const ptrdiff_t count =
        scheme && !gdal_has(OF_A_LATER_SERIES) ? scheme->end - scheme->first : 0;
    arguments->matrix_count = count > 0 && count <= MOST_ZOOMS ? (int)count : 0;
    for (int i = 0; i < arguments->matrix_count; i++)
        arguments->matrices[i] = scheme->first[i];
    arguments->is_raster_scheme = is_raster;
}

void *on_parse_tiling_scheme(void *result, const char *definition)
{
    stock_parse_tiling_scheme(result, definition);
    TileRun *run = run_to_be_offered();
    if (run)
        note_scheme(run, *(TilingSchemeLayout **)result, false);
    return result;
}

void *on_create_raster_scheme(void *result, int width, int height, int tile_size, int zooms,
                              double left, double top, double pixel_width, double pixel_height,
                              const void *crs)
{
    stock_create_raster_scheme(result, width, height, tile_size, zooms, left, top, pixel_width,
                               pixel_height, crs);
    TileRun *run = run_to_be_offered();
    if (run) {
        note_scheme(run, *(TilingSchemeLayout **)result, true);
        run->arguments.ground =
            (Ground){{{left, left + width * pixel_width}, {top, top - height * pixel_height}}};
    }
    return result;
}

CPLErr on_suggest_warp_output(GDALDatasetH source, GDALTransformerFunc function, void *argument,
                              double *place, int *width, int *height, double *extent, int options)
{
    const CPLErr result = stock_suggest_warp_output(source, function, argument, place, width,
                                                    height, extent, options);
    TileRun *run = run_to_be_offered();
    if (run && result == CE_None) {
        run->arguments.ground = (Ground){{{extent[0], extent[2]}, {extent[3], extent[1]}}};
        run->arguments.pixel_height = place[5];
    }
    return result;
}

/* ---- The job ---- */

static bool describe(Offer *offer, Graph *graph)
{
    TileRun *run = offer->call;
    if (graph->job->options.verify)
        return graph_refuse(graph, "GDAL_CUDA_VERIFY compares each tile as GDAL comes to it");
    const char *why = tile_arguments_read(&run->arguments, run->operation, &run->pyramid);
    if (why)
        return graph_refuse(graph, why);
    if (!pyramid_plan(graph, &run->pyramid, node_of_bands))
        return false;
    offer->pixels = pyramid_pixels(&run->pyramid);
    return offer->pixels > 0 || graph_refuse(graph, "no tile is missing");
}

static bool begin(Offer *offer, Graph *graph)
{
    return pyramids_pass_self_test(graph) &&
           pyramid_describe(graph, &((TileRun *)offer->call)->pyramid, node_of_bands);
}

/* GDAL makes the tiles after the hook has returned. */
static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)offer, (void)progress, (void)arg;
    return CE_None;
}

static CPLErr cancelled(void)
{
    gdal.CPLError(CE_Failure, CPLE_UserInterrupt, "Process interrupted by user");
    return CE_Failure;
}

/* Stock first reports when it has made a tile. */
static int CPL_STDCALL show_progress(double complete, const char *message, void *state)
{
    TileRun *run = state;
    return run->is_done || complete == 0 || rising_progress(complete, message, &run->progress);
}

static CPLErr offer_pyramid(TileRun *run, const GDALWarpOptions *options)
{
    void *algorithm = run->arguments.algorithm;
    const char *threads = algorithm_text(algorithm, "num-threads");
    Offer offer = {OP_TILES,
                   gdal.GDALGetDescription(options->hSrcDS),
                   warp_method_name((int)options->eResampleAlg),
                   window_pixels(dataset_extent(options->hDstDS)),
                   {show_progress, .arg = run},
                   run,
                   describe,
                   by_stock,
                   begin,
                   .cancelled = cancelled,
                   .most_lanes = algorithm_was_given(algorithm, "num-threads")
                                     ? requested_threads(threads)
                                     : 0};
    const CPLErr result = offer_run(&offer);
    pyramid_close(&run->pyramid);
    run->is_done = offer.was_done;
    /* Only KML tells which tiles exist. */
    run->hides_blank_tiles =
        run->is_done && run->pyramid.rules.skips_blank && !algorithm_flag(algorithm, "kml");
    if (run->is_done)
        algorithm_set_flag(algorithm, "resume", true);
    if (run->is_done || result != CE_None) {
        run->threads = strdup(threads);
        algorithm_set_text(algorithm, "num-threads", "1");
    }
    return result;
}

CPLErr on_initialize_warp(void *operation, const GDALWarpOptions *options,
                          GDALTransformerFunc function, void *owned_argument)
{
    const CPLErr result = stock_initialize_warp(operation, options, function, owned_argument);
    TileRun *run = run_to_be_offered();
    if (!run || result != CE_None || !options->hDstDS ||
        !object_is(options->hDstDS, "N12_GLOBAL__N_118FakeMaxZoomDatasetE"))
        return result;
    run->operation = operation;
    return operation_may_be_offered(operation, dataset_extent(options->hDstDS))
               ? offer_pyramid(run, options)
               : CE_None;
}

int on_stat_file(const char *path, VSIStatBufL *status, int flags)
{
    const TileRun *run = call_state(CALL_ALGORITHM);
    const FolderRules *rules = run && run->hides_blank_tiles ? &run->pyramid.rules : NULL;
    const char *ending = rules ? strrchr(path, '.') : NULL;
    if (!ending || ending == path || !isdigit((unsigned char)ending[-1]) ||
        strcmp(ending + 1, rules->extension) != 0 || strlen(path) <= strlen(rules->path) ||
        !STARTS_WITH(path, rules->path))
        return stock_stat_file(path, status, flags);
    *status = (VSIStatBufL){.st_mode = S_IFREG};
    return 0;
}

/* ---- The run ---- */

/* The parent has left the pyramid to stock, and its workers would each start CUDA. */
static bool run_as_worker(void *algorithm, GDALProgressFunc progress, void *arg)
{
    CallFrame frame;
    call_enter(&frame, CALL_STOCK, NULL, NULL);
    const bool succeeded = stock_run_algorithm(algorithm, progress, arg);
    call_leave(&frame);
    return succeeded;
}

bool on_run_algorithm(void *algorithm, GDALProgressFunc progress, void *arg)
{
    void *at_work = algorithm_at_work(algorithm);
    const TileRun *outer = call_state(CALL_ALGORITHM);
    if ((outer && outer->arguments.algorithm == at_work) ||
        !(object_is(at_work, "GDALRasterTileAlgorithm") ||
          object_is(at_work, "GDALRasterTileAlgorithmStandalone")))
        return stock_run_algorithm(algorithm, progress, arg);
    if (algorithm_flag(at_work, "spawned") || algorithm_flag(at_work, "forked"))
        return run_as_worker(algorithm, progress, arg);
    TileRun run = {{at_work, .asks_for_alpha = algorithm_flag(at_work, "add-alpha")},
                   .progress = {progress, .arg = arg}};
    Report report;
    CallFrame frame;
    report_begin(&report);
    call_enter(&frame, CALL_ALGORITHM, NULL, &run);
    const bool succeeded = stock_run_algorithm(algorithm, progress ? show_progress : NULL, &run);
    call_leave(&frame);
    report_end(&report);
    if (run.is_done)
        algorithm_set_flag(at_work, "resume", run.pyramid.resumes);
    if (run.threads)
        algorithm_set_text(at_work, "num-threads", run.threads);
    free(run.threads);
    tile_arguments_close(&run.arguments);
    return succeeded;
}
