#include "gdalplugin/cog/final_copy.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/block_copy.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"

/* What the COG driver made for the copy; either may be NULL. */
typedef struct {
    GDALDatasetH pixels, mask;
} OverviewFiles;

typedef struct {
    DryRun dry_run;
    const CreateCopy *call;
    GDALDatasetH destination; /* from when GDAL has made it */
    OverviewFiles files;
    BlockCopy *levels; /* from the first read on */
    int level_count;
    bool is_possible;
    char *blank;
    int reads;
    const void *filled; /* GDAL's buffer, while it is known to be blank */
} FinalCopy;

static GDALDatasetH open_named(char **options, const char *key)
{
    const char *name = gdal.CSLFetchNameValueDef(options, key, "");
    return name[0] ? gdal.GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL)
                   : NULL;
}

/* Level 0 is the full resolution. */
static GDALRasterBandH band_at(GDALDatasetH dataset, int number, int level)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
    return band && level > 0 ? gdal.GDALGetOverview(band, level - 1) : band;
}

static GDALRasterBandH source_band(const FinalCopy *copy, int number, int level)
{
    return level > 0 && copy->files.pixels ? band_at(copy->files.pixels, number, level - 1)
                                           : band_at(copy->call->source, number, level);
}

static bool fits(const Layer *layer)
{
    for (int i = 0; i < layer->image.bands; i++)
        if (!layer->bands[i] ||
            !window_equal(band_extent(layer->bands[i]), layer->image.blocks.area))
            return false;
    return layer->image.tiled && layer->image.planes == 1 &&
           block_format_can_encode(&layer->image.format);
}

static bool plan_mask(const FinalCopy *copy, int index, BlockCopy *level)
{
    GDALRasterBandH target = band_at(copy->destination, 1, index);
    GDALRasterBandH source = level->pixels.bands[0];
    /* GDAL copies any other kind of mask afterwards, and will not get that far. */
    if (gdal.GDALGetMaskFlags(target) != GMF_PER_DATASET) {
        bool stored = false;
        for (int i = 0; index == 0 && i < level->pixels.image.bands; i++)
            stored |= (gdal.GDALGetMaskFlags(level->pixels.bands[i]) & ~GMF_PER_DATASET) == 0;
        return !stored;
    }
    GDALRasterBandH mask = index > 0 && copy->files.mask ? band_at(copy->files.mask, 1, index - 1)
                                                         : gdal.GDALGetMaskBand(source);
    level->mask.bands = band_list_copy(&mask, 1);
    return level->mask.bands &&
           tiff_image_of_bit_mask(gdal.GDALGetMaskBand(target), &level->mask.image) &&
           level->mask.image.bands == 1 && fits(&level->mask);
}

static bool plan_level(const FinalCopy *copy, int index, BlockCopy *level)
{
    Layer *pixels = &level->pixels;
    level->framed = true;
    level->skips_blanks = list_flag(copy->call->options, "SPARSE_OK", false);
    if (!tiff_image_of(band_at(copy->destination, 1, index), &pixels->image))
        return false;
    pixels->bands = calloc((size_t)pixels->image.bands, sizeof *pixels->bands);
    for (int i = 0; pixels->bands && i < pixels->image.bands; i++)
        pixels->bands[i] = source_band(copy, i + 1, index);
    return pixels->bands && fits(pixels) && plan_mask(copy, index, level);
}

/* GDAL holds the last blank block of each image, and writes an image's tables when it is flushed.
 */
static bool flush_level(const BlockCopy *level)
{
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    gdal.GDALFlushCache(level->pixels.image.dataset);
    if (level->mask.bands)
        gdal.GDALFlushCache(level->mask.image.dataset);
    return !failure_raised_since(errors);
}

static RunResult write_level(const BlockCopy *level, const char *threads, const Plan *plan)
{
    if (!flush_level(level))
        return RUN_WRITE_FAILED;
    const RunResult result = block_copy_run(level, threads, plan);
    return result == RUN_DONE && !flush_level(level) ? RUN_WRITE_FAILED : result;
}

static RunResult write_levels(const FinalCopy *copy)
{
    const BlockCopy *levels = copy->levels;
    const int count = copy->level_count;
    const char *threads = gdal.CSLFetchNameValue(copy->call->options, "NUM_THREADS");
    double pixels = 0;
    for (int i = 0; i < count; i++)
        pixels += (double)window_pixels(levels[i].pixels.image.blocks.area);

    Plan plan = {.progress = copy->call->progress, .progress_arg = copy->call->progress_arg};
    RunResult result = RUN_DONE;
    for (int i = count - 1; result == RUN_DONE && i >= 0; i--) {
        plan.progress_base += plan.progress_scale;
        plan.progress_scale = (double)window_pixels(levels[i].pixels.image.blocks.area) / pixels;
        if (i == 0)
            plan.progress_scale = 1 - plan.progress_base;
        result = write_level(&levels[i], threads, &plan);
    }
    return result;
}

static bool plan_levels(FinalCopy *copy)
{
    GDALRasterBandH first = gdal.GDALGetRasterBand(copy->destination, 1);
    const int count = 1 + gdal.GDALGetOverviewCount(first);
    copy->levels = calloc((size_t)count, sizeof *copy->levels);
    copy->level_count = copy->levels ? count : 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    copy->files = (OverviewFiles){open_named(copy->call->options, "@OVERVIEW_DATASET"),
                                  open_named(copy->call->options, "@MASK_OVERVIEW_DATASET")};
    bool possible = copy->levels && gdal.CPLGetLastErrorType() < CE_Failure;
    for (int i = 0; possible && i < count; i++)
        possible = plan_level(copy, i, &copy->levels[i]);
    copy->blank = possible ? tiff_image_blank_pixel(&copy->levels[0].pixels.image) : NULL;
    error_trap_end(&trap);
    return copy->blank != NULL;
}

static void free_levels(const FinalCopy *copy)
{
    for (int i = 0; i < copy->level_count; i++) {
        free(copy->levels[i].pixels.bands);
        free(copy->levels[i].mask.bands);
    }
    free(copy->levels);
    free(copy->blank);
    if (copy->files.pixels)
        gdal.GDALClose(copy->files.pixels);
    if (copy->files.mask)
        gdal.GDALClose(copy->files.mask);
}

/* ---- The dry run, through GTiffDataset::CopyImageryAndMask ---- */

/* As for a nodata value that the type cannot hold, GDAL may not take the block for blank. */
static bool has_first_block(const FinalCopy *copy, int level)
{
    return tiff_image_has_block(&copy->levels[level].pixels.image, 0);
}

static bool answer_with_blank(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer,
                              CPLErr *result)
{
    (void)dataset;
    FinalCopy *copy = (FinalCopy *)run;
    if (!copy->destination)
        return false;
    dry_run_set(NULL);
    if (copy->reads++ == 0)
        copy->is_possible = plan_levels(copy);
    else if (copy->reads == 2 && copy->is_possible)
        copy->is_possible = !has_first_block(copy, copy->level_count - 1);
    dry_run_set(run);
    const TiffImage *image = copy->is_possible ? &copy->levels[0].pixels.image : NULL;
    copy->is_possible = image && buffer->bands == image->bands && buffer->type == image->type &&
                        buffer->pixel_space == image->bands * pixel_size(image->type);
    *result = copy->is_possible ? CE_None : CE_Failure;
    /* GDAL clears its buffer before a block that reaches past the edge, and may then take another.
     */
    const bool is_whole = image && buffer->area.width == image->format.width &&
                          buffer->area.height == image->format.height;
    const bool is_filled = is_whole && copy->filled == buffer->data && buffer->area.x > 0;
    if (copy->is_possible && !is_filled)
        host_buffer_fill(buffer, buffer->area, copy->blank);
    copy->filled = is_whole ? buffer->data : NULL;
    return true;
}

static FinalCopy *copy_in_dry_run(void)
{
    DryRun *run = dry_run_current();
    return run && run->answer == answer_with_blank ? (FinalCopy *)run : NULL;
}

CPLErr on_clone_info(GDALDatasetH dataset, GDALDatasetH source, int flags)
{
    FinalCopy *copy = copy_in_dry_run();
    if (copy && copy->call->source == source && object_is(dataset, "GTiffDataset"))
        copy->destination = dataset;
    return stock_clone_info(dataset, source, flags);
}

/* A mask's blocks are neither read nor written. Any other read of a band is not foreseen. */
CPLErr on_band_raster_io(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                         int height, void *data, int data_width, int data_height, GDALDataType type,
                         GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)
{
    FinalCopy *copy = copy_in_dry_run();
    if (!copy || !copy->destination)
        return stock_band_raster_io(band, direction, x, y, width, height, data, data_width,
                                    data_height, type, pixel_space, line_space, extra);
    copy->is_possible = copy->is_possible && copy->levels[0].mask.bands && direction == GF_Read;
    return copy->is_possible ? CE_None : CE_Failure;
}

CPLErr on_write_block(GDALRasterBandH band, int column, int row, void *data)
{
    const FinalCopy *copy = copy_in_dry_run();
    return copy && copy->is_possible ? CE_None : stock_write_block(band, column, row, data);
}

static bool is_empty(const FinalCopy *copy)
{
    for (int i = 0; i < copy->level_count; i++) {
        const Layer *layers[] = {&copy->levels[i].pixels, &copy->levels[i].mask};
        for (int n = 0; n < 2; n++)
            if (layers[n]->bands &&
                tiff_image_has_any_block(&layers[n]->image, layers[n]->image.blocks.area, 0))
                return false;
    }
    return true;
}

/* Its messages are raised only if the file is kept, since otherwise stock raises them again. */
static GDALDatasetH make_empty_file(FinalCopy *copy, CreateCopyFunction stock, ErrorLog *log)
{
    CreateCopy dry = *copy->call;
    dry.options = gdal.CSLSetNameValue(gdal.CSLDuplicate(dry.options), "SPARSE_OK", "YES");
    dry.progress = NULL;
    Setting deletes = setting_begin("GTIFF_DELETE_ON_ERROR", "YES");
    ErrorTrap trap;
    error_trap_begin(&trap, log);
    DryRun *const outer = dry_run_set(&copy->dry_run);
    GDALDatasetH result = stock(&dry);
    dry_run_set(outer);
    error_trap_end(&trap);
    setting_end(&deletes);
    gdal.CSLDestroy(dry.options);
    return result;
}

GDALDatasetH final_copy_run(const CreateCopy *call, CreateCopyFunction stock)
{
    FinalCopy copy = {.dry_run = {answer_with_blank}, .call = call};
    ErrorLog log = ERROR_LOG_INITIALIZER;
    GDALDatasetH result = make_empty_file(&copy, stock, &log);
    const bool is_ready =
        result && result == copy.destination && copy.is_possible && is_empty(&copy);
    const RunResult outcome = is_ready ? write_levels(&copy) : RUN_ABANDONED;
    free_levels(&copy);
    error_log_replay(&log, outcome == RUN_ABANDONED ? CE_None : CE_Failure);
    if (outcome == RUN_DONE) {
        self_test_note_work(path_key(PATH_COG_LAST_STEP));
        gdal.CPLDebug("CUDA", "The blocks of %s were encoded in parallel", call->name);
        return result;
    }
    if (result) {
        ErrorTrap trap;
        error_trap_begin(&trap, NULL);
        gdal.GDALClose(result);
        error_trap_end(&trap);
        if (outcome == RUN_ABANDONED ||
            gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GTIFF_DELETE_ON_ERROR", "YES")))
            gdal.VSIUnlink(call->name);
    }
    return outcome == RUN_ABANDONED ? stock(call) : NULL;
}
