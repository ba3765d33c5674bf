#include "gdalplugin/ops/overview/levels.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/overview/chunks.h"
#include "gdalplugin/support/memory.h"

GDALRasterBandH level_band(const OverviewCall *call, int band, int level)
{
    return level == BASE ? call->sources[band] : call->levels[band][level];
}

bool uses_mask(ResampleMethod method, GDALRasterBandH band)
{
    return method != RESAMPLE_NEAREST &&
           (gdal.GDALIsMaskBand(band) || !(gdal.GDALGetMaskFlags(band) & GMF_ALL_VALID));
}

static Window level_extent(const Levels *levels, int level)
{
    return band_extent(level_band(levels->call, 0, level));
}

static Chunking chunking_of(const Levels *levels, int from, int level)
{
    const OverviewCall *call = levels->call;
    GDALRasterBandH source = level_band(call, 0, from);
    const PixelType work = work_type(levels->method, band_type(source));
    return (Chunking){.source = source,
                      .target = level_band(call, 0, level),
                      .radius = method_radius(levels->method),
                      .pixel_bytes = (int64_t)call->band_count * pixel_size(work),
                      .options = call->options};
}

static LevelStep *add_step(Levels *levels, int from, int level)
{
    LevelStep *step = &levels->steps[levels->step_count++];
    *step = (LevelStep){.level = level, .from = from, .nodata_from = from};
    step->area = level_extent(levels, level);
    return step;
}

/* As GDALRegenerateOverviewsMultiBand: each level comes from the one before, if that is wider. */
static const char *plan_in_tiles(Levels *levels, int base, const int *order, int count)
{
    for (int i = 0; i < count; i++) {
        const bool cascades = i > 0 && level_extent(levels, order[i - 1]).width >
                                           level_extent(levels, order[i]).width;
        LevelStep *step = add_step(levels, cascades ? order[i - 1] : base, order[i]);
        const Chunking chunking = chunking_of(levels, step->from, step->level);
        step->nodata_from = base;
        step->area = window_to_refresh(&chunking, level_extent(levels, base));
        const char *why = lay_out_tiles(&step->layout, &chunking, step->area);
        levels->staged = why == STAGED_BY_GDAL;
        if (why)
            return why;
    }
    return NULL;
}

static bool is_grey_ramp(GDALColorTableH palette)
{
    for (int i = 0; i < gdal.GDALGetColorEntryCount(palette); i++) {
        const GDALColorEntry *entry = gdal.GDALGetColorEntry(palette, i);
        if (entry->c1 != i || entry->c2 != i || entry->c3 != i || entry->c4 != 255)
            return false;
    }
    return true;
}

/* False where stock warns that the method does not suit the palette. */
static bool find_palette(ResampleMethod method, GDALRasterBandH band, GDALColorTableH *palette)
{
    *palette = NULL;
    if (method == RESAMPLE_NEAREST ||
        gdal.GDALGetRasterColorInterpretation(band) != GCI_PaletteIndex)
        return true;
    GDALColorTableH table = gdal.GDALGetRasterColorTable(band);
    if (is_convolution(method) || !table || gdal.GDALGetPaletteInterpretation(table) != GPI_RGB)
        return false;
    *palette = is_grey_ramp(table) ? NULL : table;
    return true;
}

static float rough_size(const Levels *levels, int level)
{
    const Window extent = level_extent(levels, level);
    return (float)extent.width * (float)extent.height;
}

static void sort_largest_first(const Levels *levels, int *order, int count)
{
    for (int i = 1; i < count; i++) {
        const int level = order[i];
        int at = i;
        for (; at > 0 && rough_size(levels, order[at - 1]) < rough_size(levels, level); at--)
            order[at] = order[at - 1];
        order[at] = level;
    }
}

static bool may_cascade(ResampleMethod method, GDALRasterBandH band)
{
    return method != RESAMPLE_NEAREST &&
           (gdal.GDALIsMaskBand(band) || gdal.GDALGetMaskFlags(band) == GMF_NODATA ||
            gdal.GDALGetMaskFlags(band) == GMF_ALL_VALID);
}

static bool is_tiled(GDALRasterBandH band)
{
    return block_extent(band).width < band_extent(band).width;
}

/* As GDALRegenerateOverviewsEx. */
/* NOLINTNEXTLINE(misc-no-recursion): one level deep */
static const char *plan_in_strips(Levels *levels, int from, int *order, int count)
{
    GDALRasterBandH source = level_band(levels->call, 0, from);
    GDALColorTableH palette = NULL;
    if (!find_palette(levels->method, source, &palette))
        return "GDAL warns against this method on this palette";
    int factor = 1;
    for (int i = 0; i < count; i++)
        factor = max_int(factor, shrink_factor(source, level_band(levels->call, 0, order[i])));
    const Chunking first = chunking_of(levels, from, order[0]);
    Strips strips = {0};
    const char *why = choose_strips(&strips, &first, factor);

    const bool cascades = count > 1 && may_cascade(levels->method, source);
    if (!why && !cascades && strips.too_large && !palette && is_tiled(source))
        return plan_in_tiles(levels, from, order, count);
    if (cascades || (count > 1 && strips.too_large && levels->method == RESAMPLE_NEAREST)) {
        sort_largest_first(levels, order, count);
        for (int i = 0; i < count && !why; i++)
            why = plan_in_strips(levels, i ? order[i - 1] : from, order + i, 1);
        return why;
    }
    for (int i = 0; i < count && !why; i++) {
        LevelStep *step = add_step(levels, from, order[i]);
        const Chunking chunking = chunking_of(levels, from, order[i]);
        step->palette = palette;
        why = lay_out_strips(&step->layout, &chunking, &strips);
    }
    return why;
}

static const char *check_band(const Levels *levels, int band, int level)
{
    const OverviewCall *call = levels->call;
    GDALRasterBandH handle = level_band(call, band, level);
    if (!handle)
        return "a band is missing";
    const Window extent = band_extent(handle);
    const GDALDataType type = gdal.GDALGetRasterDataType(handle);
    if (!window_equal(extent, level_extent(levels, level)) ||
        type != gdal.GDALGetRasterDataType(call->sources[0]))
        return "the bands differ in size or type";
    const Window base = level_extent(levels, BASE);
    if (window_is_empty(extent) || extent.width > base.width || extent.height > base.height)
        return "a level is empty, or larger than the image";
    return band_rules_unsupported(&(BandFacts){.method = levels->method,
                                               .source = (PixelType)type,
                                               .result = (PixelType)type,
                                               .nodata_from = handle});
}

static bool reads_stale_mask(const Levels *levels)
{
    for (int i = 0; levels->method != RESAMPLE_NEAREST && i < levels->step_count; i++)
        for (int band = 0; band < levels->call->band_count; band++)
            if (band_mask_is_stale(level_band(levels->call, band, levels->steps[i].nodata_from)))
                return true;
    return false;
}

const char *levels_plan(Levels *levels, const OverviewCall *call)
{
    *levels = (Levels){.call = call, .method = method_of_name(call->resampling)};
    if (levels->method == RESAMPLE_METHOD_COUNT)
        return "a method that the plugin lacks";
    const char *why = NULL;
    for (int level = BASE; level < call->level_count && !why; level++)
        for (int band = 0; band < call->band_count && !why; band++)
            why = check_band(levels, band, level);
    if (why)
        return why;

    int *order = array_zeroed((size_t)call->level_count, sizeof *order);
    levels->steps = array_zeroed((size_t)call->level_count, sizeof(LevelStep));
    why = OUT_OF_HOST_MEMORY;
    if (order && levels->steps) {
        for (int i = 0; i < call->level_count; i++)
            order[i] = i;
        why = call->multiband ? plan_in_tiles(levels, BASE, order, call->level_count)
                              : plan_in_strips(levels, BASE, order, call->level_count);
    }
    free(order);
    return !why && reads_stale_mask(levels) ? STALE_MASK : why;
}

void levels_free(Levels *levels)
{
    for (int i = 0; i < levels->step_count; i++)
        layout_free(&levels->steps[i].layout);
    free(levels->steps);
}
