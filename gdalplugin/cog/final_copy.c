#include "gdalplugin/cog/final_copy.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/io/block_copy.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"

typedef struct {
    const CreateCopy *call;
    GDALDatasetH destination; /* from when GDAL has made it, until the one attempt to fill it */
    GUInt32 errors;
    Setting keep_file;
    bool finished;
} FinalCopy;

/* What the COG driver made for the copy; either may be NULL. */
typedef struct {
    GDALDatasetH pixels, mask;
} OverviewFiles;

static _Thread_local FinalCopy *running;

void final_copy_on_clone(GDALDatasetH destination, GDALDatasetH source)
{
    if (running && running->call->source == source && object_is(destination, "GTiffDataset")) {
        running->destination = destination;
        running->errors = gdal.CPLGetErrorCounter();
        running = NULL;
    }
}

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

static GDALRasterBandH source_band(const FinalCopy *copy, const OverviewFiles *files, int number,
                                   int level)
{
    return level > 0 && files->pixels ? band_at(files->pixels, number, level - 1)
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

static bool plan_mask(const FinalCopy *copy, const OverviewFiles *files, int index,
                      BlockCopy *level)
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
    GDALRasterBandH mask = index > 0 && files->mask ? band_at(files->mask, 1, index - 1)
                                                    : gdal.GDALGetMaskBand(source);
    level->mask.bands = band_list_copy(&mask, 1);
    return level->mask.bands &&
           tiff_image_of_bit_mask(gdal.GDALGetMaskBand(target), &level->mask.image) &&
           level->mask.image.bands == 1 && fits(&level->mask);
}

static bool plan_level(const FinalCopy *copy, const OverviewFiles *files, int index,
                       BlockCopy *level)
{
    Layer *pixels = &level->pixels;
    level->framed = true;
    level->skips_blanks = list_flag(copy->call->options, "SPARSE_OK", false);
    if (!tiff_image_of(band_at(copy->destination, 1, index), &pixels->image))
        return false;
    pixels->bands = calloc((size_t)pixels->image.bands, sizeof *pixels->bands);
    for (int i = 0; pixels->bands && i < pixels->image.bands; i++)
        pixels->bands[i] = source_band(copy, files, i + 1, index);
    return pixels->bands && fits(pixels) && plan_mask(copy, files, index, level);
}

static bool has_first_block(const BlockCopy *level, const Layer *layer)
{
    return !layer->bands || tiff_image_has_block(&layer->image, 0) || level->skips_blanks;
}

static RunResult write_levels(const FinalCopy *copy, const BlockCopy *levels, int count)
{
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
        result = block_copy_run(&levels[i], threads, &plan);
    }
    return result;
}

static RunResult fill_destination(const FinalCopy *copy)
{
    const int count = 1 + gdal.GDALGetOverviewCount(gdal.GDALGetRasterBand(copy->destination, 1));
    BlockCopy *levels = calloc((size_t)count, sizeof *levels);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const OverviewFiles files = {open_named(copy->call->options, "@OVERVIEW_DATASET"),
                                 open_named(copy->call->options, "@MASK_OVERVIEW_DATASET")};
    bool possible = levels && gdal.CPLGetLastErrorType() < CE_Failure;
    for (int i = 0; possible && i < count; i++)
        possible = plan_level(copy, &files, i, &levels[i]);
    error_trap_end(&trap);

    RunResult result = RUN_ABANDONED;
    BlockCopy *smallest = possible ? &levels[count - 1] : NULL;
    if (smallest && has_first_block(smallest, &smallest->pixels) &&
        has_first_block(smallest, &smallest->mask)) {
        smallest->first_block = 1;
        result = write_levels(copy, levels, count);
    }
    for (int i = 0; levels && i < count; i++) {
        free(levels[i].pixels.bands);
        free(levels[i].mask.bands);
    }
    free(levels);
    if (files.pixels)
        gdal.GDALClose(files.pixels);
    if (files.mask)
        gdal.GDALClose(files.mask);
    return result;
}

static int CPL_STDCALL on_progress(double done, const char *message, void *argument)
{
    FinalCopy *copy = argument;
    const CreateCopy *call = copy->call;
    if (call->progress && !call->progress(done, message, call->progress_arg))
        return FALSE;
    if (!copy->destination || done <= 0 || failure_raised_since(copy->errors))
        return TRUE;
    const RunResult result = fill_destination(copy);
    copy->destination = NULL;
    copy->finished = result == RUN_DONE;
    copy->errors = gdal.CPLGetErrorCounter();
    if (copy->finished)
        copy->keep_file = setting_begin("GTIFF_DELETE_ON_ERROR", "NO");
    /* GDAL goes on from the second block, and writes over any that the lanes have stored. */
    return result == RUN_ABANDONED;
}

GDALDatasetH final_copy_run(const CreateCopy *call, CreateCopyFunction stock)
{
    FinalCopy copy = {.call = call};
    CreateCopy watched = *call;
    watched.progress = on_progress;
    watched.progress_arg = &copy;
    running = &copy;
    GDALDatasetH result = stock(&watched);
    running = NULL;
    if (!copy.finished)
        return result;
    setting_end(&copy.keep_file);
    if (failure_raised_since(copy.errors)) {
        gdal.VSIUnlink(call->name);
        return NULL;
    }
    self_test_note_work(path_key(PATH_COG_LAST_STEP));
    gdal.CPLDebug("CUDA", "The blocks of %s were encoded in parallel", call->name);
    const char *const drivers[] = {"GTiff", NULL};
    const char *const options[] = {"@IGNORE_COG_LAYOUT_BREAK=YES", NULL};
    return gdal.GDALOpenEx(call->name, GDAL_OF_RASTER | GDAL_OF_UPDATE | GDAL_OF_VERBOSE_ERROR,
                           drivers, options, NULL);
}
