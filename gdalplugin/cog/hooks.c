/* Follows the creation of GeoTIFFs and COGs.
 *
 * A COG is made in steps: a warp and overviews go to temporary files, which are then copied. The
 * warp and the overviews are ordinary jobs. Here the temporary files get a quicker compression, and
 * the copy is spread over the cores.
 */
#include <strings.h>

#include "gdalplugin/cog/final_copy.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/band_aliases.h"
#include "gdalplugin/io/cached_blocks.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/sink.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/support/system.h"

/* In `auto`, a smaller output is hardly ever the plugin's job. */
#define LEAST_PIXELS 4e6

/* One call of the COG driver. */
typedef struct {
    GDALDatasetH source;
    uint64_t sinks_before;
    bool source_is_ours, last_step_is_available;
    Setting overview_level;
    BandAlias aliases[4];
} Cog;

static _Thread_local Cog *cog;

static bool is_driver(GDALDriverH driver, const char *name)
{
    return strcmp(gdal.GDALGetDescription(driver), name) == 0;
}

/* Temporary files are created before any job is judged, so this goes by what is likely. */
static bool expects_jobs(int width, int height)
{
    const Mode mode = options_read().mode;
    if (mode != MODE_AUTO)
        return mode != MODE_OFF;
    return (double)width * height >= LEAST_PIXELS && !cuda_unavailable();
}

/* The COG driver's, or gdalwarp's for a driver that can only copy. Some drivers keep their pixels
 * in a GeoTIFF beside the destination, and that has other options. */
static bool is_warp_file(const char *name, char **options)
{
    static const char *const OPTIONS[] = {"SPARSE_OK=YES", "COMPRESS=LZW", "TILED=YES",
                                          "BIGTIFF=YES"};
    for (int i = 0; !cog && i < COUNT_OF(OPTIONS); i++)
        if (!options || !options[i] || strcmp(options[i], OPTIONS[i]) != 0)
            return false;
    return name_is_temporary(name) && (!cog || list_flag(options, "SPARSE_OK", false));
}

static bool has_zstd(GDALDriverH driver)
{
    const char *list = gdal.GDALGetMetadataItem(driver, GDAL_DMD_CREATIONOPTIONLIST, NULL);
    return list && strstr(list, "<Value>ZSTD</Value>");
}

GDALDatasetH on_driver_create(GDALDriverH driver, const char *name, int width, int height,
                              int bands, GDALDataType type, char **options)
{
    char **quicker = NULL;
    if (name && is_driver(driver, "GTiff")) {
        tiff_on_creation(options);
        if (is_warp_file(name, options) && expects_jobs(width, height) && has_zstd(driver)) {
            quicker = gdal.CSLSetNameValue(gdal.CSLDuplicate(options), "COMPRESS", "ZSTD");
            quicker = gdal.CSLSetNameValue(quicker, "ZSTD_LEVEL", "1");
        }
    }
    GDALDatasetH dataset =
        stock_driver_create(driver, name, width, height, bands, type, quicker ? quicker : options);
    gdal.CSLDestroy(quicker);
    if (name && is_driver(driver, "GTiff"))
        note_created(dataset, name);
    return dataset;
}

/* For JPEG, the COG driver reads through a VRT that turns the alpha band into a mask. */
static void see_through(GDALDatasetH vrt, GDALDatasetH source)
{
    const int count = gdal.GDALGetRasterCount(source);
    GDALRasterBandH first = gdal.GDALGetRasterBand(vrt, 1);
    if (count > COUNT_OF(cog->aliases) || gdal.GDALGetRasterCount(vrt) != count - 1 ||
        !object_is(first, "VRTSourcedRasterBand") ||
        gdal.GDALGetMaskFlags(first) != GMF_PER_DATASET)
        return;
    for (int i = 0; i < count; i++) {
        GDALRasterBandH band =
            i < count - 1 ? gdal.GDALGetRasterBand(vrt, i + 1) : gdal.GDALGetMaskBand(first);
        GDALRasterBandH original = gdal.GDALGetRasterBand(source, i + 1);
        if (!object_is(original, "GTiffRasterBand") ||
            gdal.GDALGetRasterDataType(original) != GDT_Byte ||
            !window_equal(band_extent(band), band_extent(original)))
            return;
        cog->aliases[i] = (BandAlias){band, original};
    }
    band_aliases_set(cog->aliases, count);
}

GDALDatasetH on_translate(const char *name, GDALDatasetH source, const void *options,
                          int *usage_error)
{
    GDALDatasetH result = stock_translate(name, source, options, usage_error);
    if (cog && result && (source == cog->source || is_temporary(source)))
        see_through(result, source);
    return result;
}

CPLErr on_flush_cache(GDALDatasetH dataset)
{
    const bool written = cached_blocks_write(dataset);
    const CPLErr result = stock_flush_cache(dataset);
    return written ? result : CE_Failure;
}

static GDALDatasetH copy_by_stock(const CreateCopy *call)
{
    return stock_driver_create_copy(call->driver, call->name, call->source, call->strict,
                                    call->options, call->progress, call->progress_arg);
}

static void end_quick_overviews(Cog *state)
{
    setting_end(&state->overview_level);
    block_writers_hurry_overviews(false);
}

static GDALDatasetH make_cog(const CreateCopy *call)
{
    GDALDatasetH last_written = NULL;
    sinks_opened(&last_written);
    Cog state = {.source = call->source};
    /* Asked now, so that the report's lines for the first steps tell of the last. */
    state.last_step_is_available = options_read().mode != MODE_OFF && cog_last_step_is_available();
    state.sinks_before = sinks_opened(NULL);
    state.source_is_ours =
        last_written == call->source && gdal.GDALGetAccess(call->source) == GA_Update;
    if (expects_jobs(gdal.GDALGetRasterXSize(call->source), gdal.GDALGetRasterYSize(call->source)))
        state.overview_level = setting_begin("ZSTD_LEVEL_OVERVIEW", "1");
    block_writers_hurry_overviews(true);
    FileCall file_call;
    file_call_begin(&file_call, call->name);
    cog = &state;
    GDALDatasetH result = copy_by_stock(call);
    file_call_end(&file_call);
    cog = NULL;
    band_aliases_set(NULL, 0);
    end_quick_overviews(&state);
    return result;
}

/* Only where the plugin made some of the pixels, and a failed attempt can be deleted. From a JPEG,
 * GDAL copies without decoding. */
static bool may_take_final_copy(const CreateCopy *call)
{
    return (cog->source_is_ours || sinks_opened(NULL) != cog->sinks_before) &&
           cog->last_step_is_available && !list_flag(call->options, "@SUPPRESS_ASAP", false) &&
           (!STARTS_WITH(call->name, "/vsi") || STARTS_WITH(call->name, "/vsimem/")) &&
           strcmp(driver_name(call->source), "JPEG") != 0;
}

GDALDatasetH on_driver_create_copy(GDALDriverH driver, const char *name, GDALDatasetH source,
                                   int strict, char **options, GDALProgressFunc progress, void *arg)
{
    const CreateCopy call = {driver, name, source, strict, options, progress, arg, 0};
    if (!name || !source)
        return copy_by_stock(&call);
    if (!cog && is_driver(driver, "COG"))
        return make_cog(&call);
    if (!is_driver(driver, "GTiff"))
        return copy_by_stock(&call);
    tiff_on_creation(options);
    if (!cog || !list_flag(options, "COPY_SRC_OVERVIEWS", false))
        return copy_by_stock(&call);
    end_quick_overviews(cog);
    return may_take_final_copy(&call) ? final_copy_run(&call, copy_by_stock) : copy_by_stock(&call);
}
