#include "gdalplugin/hooks/tile_arguments.h"

#include "cuda/convert.h"
#include "gdalplugin/gdal/algorithm.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/threads.h"

#define UNKNOWN_TILES "the tiles do not lie where the plugin expects them"

/* The plan takes about half a KiB for each. */
#define MOST_TILES (host_allowance(512 * MIB) / 512)

static const char *unsupported_argument(void *algorithm)
{
    const char *folder = algorithm_text(algorithm, "output");
    const char *scheme = algorithm_text(algorithm, "tiling-scheme");
    if (gdal_has(OF_A_LATER_SERIES))
        return "this GDAL may make its tiles in another way";
    if (STARTS_WITH(folder, "/vsi") && !STARTS_WITH(folder, "/vsimem/"))
        return "the tiles go to a server or an archive";
    if (algorithm_flag(algorithm, "aux-xml") || algorithm_flag(algorithm, "copy-src-metadata") ||
        algorithm_was_given(algorithm, "metadata"))
        return "the tiles are to have metadata";
    if (gdal.CPLGetConfigOption("GDAL_RASTER_TILE_PNG_FILTER", NULL))
        return "GDAL_RASTER_TILE_PNG_FILTER asks for GDAL's own PNG encoder";
    if (gdal.CPLGetConfigOption("GDAL_THRESHOLD_MIN_THREADS_FOR_SPAWN", NULL))
        return "GDAL_THRESHOLD_MIN_THREADS_FOR_SPAWN asks for GDAL's own worker processes";
    /* GDAL checks that only later. */
    if (algorithm_flag(algorithm, "kml") && !EQUAL(scheme, "WebMercatorQuad") &&
        !EQUAL(scheme, "WorldCRS84Quad"))
        return "the tiling scheme may not suit KML";
    return NULL;
}

static const char *read_driver(TileArguments *arguments, FolderRules *rules)
{
    static const struct {
        const char *driver, *extension;
    } known[] = {{"PNG", "png"}, {"JPEG", "jpg"}, {"WEBP", "webp"}};
    for (int i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(algorithm_text(arguments->algorithm, "output-format"), known[i].driver) == 0) {
            rules->format.driver = known[i].driver;
            rules->extension = known[i].extension;
        }
    }
    char **options = algorithm_list(arguments->algorithm, "creation-option");
    rules->format.options = arguments->options = options;
    if (list_flag(options, "WORLDFILE", false) || list_flag(options, "EXIF_THUMBNAIL", false))
        return "the tiles are to have metadata";
    return rules->extension ? NULL : "the tiles are not PNG, JPEG or WEBP";
}

static const char *read_bands(TileArguments *arguments, const WarpSetup *setup, FolderRules *rules)
{
    GDALDatasetH source = setup->options->hSrcDS;
    TileFormat *format = &rules->format;
    format->bands = gdal.GDALGetRasterCount(setup->options->hDstDS);
    if (format->bands > MOST_TILE_BANDS || (setup->type != PIXEL_U8 && setup->type != PIXEL_U16))
        return "GDAL objects to such tiles";
    int alphas = 0;
    for (int i = 0; i < format->bands; i++) {
        format->from[i] = i;
        arguments->colours[i] =
            i < gdal.GDALGetRasterCount(source)
                ? gdal.GDALGetRasterColorInterpretation(gdal.GDALGetRasterBand(source, i + 1))
                : GCI_AlphaBand;
        alphas += arguments->colours[i] == GCI_AlphaBand;
    }
    format->colours = arguments->colours;
    format->palette = gdal.GDALGetRasterColorTable(gdal.GDALGetRasterBand(source, 1));
    format->nodata = setup->options->padfDstNoDataReal;
    rules->has_alpha = setup->destination_alpha.band != NULL;
    if (format->nodata &&
        convert_sample(*format->nodata, PIXEL_F64, setup->type) != *format->nodata)
        return "the tiles' type cannot hold their nodata value";
    /* The drivers take a second or a fourth band for alpha, and no other. */
    if (alphas != rules->has_alpha ||
        (rules->has_alpha != (format->bands % 2 == 0) && (rules->has_alpha || rules->skips_blank)))
        return "GDAL and the tiles' format differ on which band is alpha";
    return NULL;
}

static TileMatrix matrix_at(const TileArguments *arguments, GDALDatasetH tiles, int zoom)
{
    OGRSpatialReferenceH crs = arguments->is_raster_scheme ? NULL : gdal.GDALGetSpatialRef(tiles);
    return tile_matrix_of(
        &arguments->matrices[zoom], algorithm_integer(arguments->algorithm, "tile-size"),
        crs && (gdal.OSREPSGTreatsAsLatLong(crs) || gdal.OSREPSGTreatsAsNorthingEasting(crs)));
}

/* As RunStep: a limit that cuts the highest zoom moves the ground's edge onto that tile's. */
static Window limit_tiles(void *algorithm, const TileMatrix *matrix, Ground *ground)
{
    static const char *const names[2][2] = {{"min-x", "max-x"}, {"min-y", "max-y"}};
    const Window all = tiles_under(matrix, ground);
    int ends[2][2] = {{all.x, all.x + all.width}, {all.y, all.y + all.height}};
    for (int axis = 0; axis < 2; axis++) {
        const int first = algorithm_integer(algorithm, names[axis][0]);
        const int last = algorithm_integer(algorithm, names[axis][1]);
        if (first > ends[axis][0])
            ground->edges[axis][0] = tile_edge(matrix, axis, ends[axis][0] = first);
        if (last >= 0 && last + 1 < ends[axis][1])
            ground->edges[axis][1] = tile_edge(matrix, axis, ends[axis][1] = last + 1);
    }
    return (Window){ends[0][0], ends[1][0], ends[0][1] - ends[0][0], ends[1][1] - ends[1][0]};
}

static bool are_those_of(GDALDatasetH dataset, const TileMatrix *matrix, Window tiles)
{
    double place[6];
    const Window extent = dataset_extent(dataset);
    return gdal.GDALGetGeoTransform(dataset, place) == CE_None &&
           place[0] == tile_edge(matrix, 0, tiles.x) && place[1] == matrix->step[0] &&
           place[3] == tile_edge(matrix, 1, tiles.y) && place[5] == matrix->step[1] &&
           extent.width == (int64_t)tiles.width * matrix->tile_size[0] &&
           extent.height == (int64_t)tiles.height * matrix->tile_size[1];
}

/* Where the ground reaches past the top of Web Mercator, RunStep may move its bottom by half a
 * pixel. */
static bool bottom_is_certain(const TileArguments *arguments, const Zoom *zoom,
                              const Ground *ground)
{
    for (int sign = -1; sign <= 1 && arguments->ground.edges[1][0] > zoom->matrix.top_left[1] &&
                        ground->edges[1][1] == arguments->ground.edges[1][1];
         sign += 2) {
        Ground moved = *ground;
        moved.edges[1][1] += sign * arguments->pixel_height / 2;
        if (!window_equal(tiles_under(&zoom->matrix, &moved), zoom->tiles))
            return false;
    }
    return true;
}

static const char *read_zooms(const TileArguments *arguments, Pyramid *pyramid)
{
    GDALDatasetH dataset = pyramid->setup.options->hDstDS;
    const int highest = algorithm_integer(arguments->algorithm, "max-zoom");
    const int lowest = algorithm_integer(arguments->algorithm, "min-zoom");
    if (lowest < 0 || lowest > highest || highest >= arguments->matrix_count)
        return UNKNOWN_TILES;
    Ground ground = arguments->ground;
    const TileMatrix warped = matrix_at(arguments, dataset, highest);
    const Window tiles = limit_tiles(arguments->algorithm, &warped, &ground);
    if (!are_those_of(dataset, &warped, tiles))
        return UNKNOWN_TILES;
    for (int number = highest; number >= lowest; number--) {
        PyramidLevel *level = &pyramid->levels[pyramid->level_count++];
        level->zoom.matrix = matrix_at(arguments, dataset, number);
        level->zoom.tiles = tiles_under(&level->zoom.matrix, &ground);
        level->folder =
            (ZoomFolder){.zoom = number, .tiles = number == highest ? tiles : level->zoom.tiles};
        const TileMatrix *matrix = &level->zoom.matrix;
        if (number < highest && !bottom_is_certain(arguments, &level->zoom, &ground))
            return UNKNOWN_TILES;
        if ((double)level->zoom.tiles.width * matrix->tile_size[0] > INT32_MAX / 4 ||
            (double)level->zoom.tiles.height * matrix->tile_size[1] > INT32_MAX / 4 ||
            window_pixels(level->zoom.tiles) > MOST_TILES)
            return "there are too many tiles to plan at once";
    }
    return NULL;
}

/* As GDALAlgorithm::AddNumThreadsArg, and RunStep's choice of a way. */
static StockJobs stock_jobs_of(void *algorithm, GDALDatasetH source)
{
    const int most = requested_threads(NULL) ? requested_threads(NULL) : INT32_MAX;
    const int threads = min_int(min_int(most, gdal.CPLGetNumCPUs()),
                                requested_threads(algorithm_text(algorithm, "num-threads")));
    const char *way = algorithm_text(algorithm, "parallel-method");
    const bool can_start =
        !STARTS_WITH(algorithm_text(algorithm, "output"), "/vsimem/") &&
        (object_is(source, "MEMDataset") ? is_only_thread()
                                         : *gdal.GDALGetDescription(source) != 0);
    return (StockJobs){max_int(threads, 1), EQUAL(way, "spawn") || EQUAL(way, "fork"),
                       !*way && can_start};
}

static const char *unsupported_below(const Pyramid *pyramid)
{
    /* RunStep sets this for --excluded-values too. */
    if (gdal.CSLFetchNameValue(pyramid->setup.options->papszWarpOptions,
                               "NODATA_VALUES_PCT_THRESHOLD"))
        return "GDAL warps each tile of the lower zooms with a threshold for nodata";
    return NULL;
}

const char *tile_arguments_read(TileArguments *arguments, void *operation, Pyramid *pyramid)
{
    void *algorithm = arguments->algorithm;
    const char *why = unsupported_argument(algorithm);
    why = why ? why : warp_setup_open(&pyramid->setup, operation);
    if (why || !warp_setup_start_from_zeros(&pyramid->setup))
        return why ? why : OUT_OF_HOST_MEMORY;
    pyramid->method = method_of_name(algorithm_text(algorithm, "overview-resampling"));
    pyramid->resumes = algorithm_flag(algorithm, "resume");
    pyramid->stock = stock_jobs_of(algorithm, pyramid->setup.options->hSrcDS);
    FolderRules *rules = &pyramid->rules;
    *rules =
        (FolderRules){algorithm_text(algorithm, "output"),
                      .counts_from_bottom = !EQUAL(algorithm_text(algorithm, "convention"), "xyz"),
                      .keeps_opaque_alpha = arguments->asks_for_alpha,
                      .skips_blank = algorithm_flag(algorithm, "skip-blank")};
    why = read_driver(arguments, rules);
    why = why ? why : read_bands(arguments, &pyramid->setup, rules);
    why = why ? why : read_zooms(arguments, pyramid);
    return why || pyramid->level_count == 1 ? why : unsupported_below(pyramid);
}

void tile_arguments_close(TileArguments *arguments)
{
    gdal.CSLDestroy(arguments->options);
}
