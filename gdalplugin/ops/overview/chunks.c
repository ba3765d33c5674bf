#include "gdalplugin/ops/overview/chunks.h"

#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define DEFAULT_CHUNK_BYTES ((int64_t)(10 * MIB))
#define WINDOW_TOLERANCE 1e-8

enum { LEAST_CHUNK_BYTES = 100, LARGEST_FACTOR = 1 << 24 };

const char STAGED_BY_GDAL[] = "GDAL makes so large a chunk in a temporary dataset";
static const char ODD_OPTION[] = "a GDAL_OVR_CHUNK option is not a plain, positive number";

/* One axis of the step from source to target. */
typedef struct {
    int source, target;
    double ratio;
} LevelScale;

static LevelScale scale_of(GDALRasterBandH source, GDALRasterBandH target, bool vertical)
{
    const Window from = band_extent(source);
    const Window to = band_extent(target);
    LevelScale scale = {vertical ? from.height : from.width, vertical ? to.height : to.width, 0};
    scale.ratio = (double)scale.source / scale.target;
    return scale;
}

int shrink_factor(GDALRasterBandH source, GDALRasterBandH target)
{
    const double ratio =
        fmax(scale_of(source, target, false).ratio, scale_of(source, target, true).ratio);
    return whole_factor(fmin(ratio, LARGEST_FACTOR));
}

/* Releases agree only on plain numbers. Anything else gives 0. */
static int64_t configured(const char *key, int64_t least, int64_t fallback)
{
    const char *text = gdal.CPLGetConfigOption(key, NULL);
    if (!text)
        return fallback;
    char *end = NULL;
    const int64_t value = strtoll(text, &end, 10);
    return *end || value < least || value > INT32_MAX ? 0 : value;
}

static int64_t most_chunk_bytes(void)
{
    return configured("GDAL_OVR_CHUNK_MAX_SIZE", LEAST_CHUNK_BYTES, DEFAULT_CHUNK_BYTES);
}

const char *choose_strips(Strips *strips, const Chunking *chunking, int factor)
{
    const int64_t most = most_chunk_bytes();
    const int64_t asked = configured("GDAL_OVR_CHUNKYSIZE", 1, -1);
    if (!most || !asked)
        return ODD_OPTION;
    if (factor >= LARGEST_FACTOR)
        return "a level is too many times smaller than its source";
    const double row_bytes = (double)chunking->pixel_bytes * band_extent(chunking->source).width;
    strips->margin = (int64_t)chunking->radius * factor;
    strips->height =
        max_int(asked > 0 ? (int)asked : block_extent(chunking->source).height, 2 * factor);
    strips->too_large = (double)(strips->height + 2 * strips->margin) * row_bytes > (double)most;
    while (asked < 0 &&
           2 * (double)(strips->height + 2 * strips->margin) * row_bytes < (double)most)
        strips->height *= 2;
    return NULL;
}

static AxisSpan span_of(LevelScale scale, int first, int end, Extent source)
{
    return (AxisSpan){.output = {first, end - first}, .source = source, .ratio = scale.ratio};
}

static const char *finish(Layout *layout, Grid *grid)
{
    layout_end_grid(layout, grid);
    return layout_finish(layout) ? NULL : OUT_OF_HOST_MEMORY;
}

const char *lay_out_strips(Layout *layout, const Chunking *chunking, const Strips *strips)
{
    const LevelScale x = scale_of(chunking->source, chunking->target, false);
    const LevelScale y = scale_of(chunking->source, chunking->target, true);
    if (gdal_has(OVERVIEW_STRIPS_SHIFTED) && !gdal_has(OVERVIEW_STRIPS_MENDED) &&
        strips->margin > 0 && strips->height < y.source)
        return "this release shifts each strip of an overview but the first";
    Grid grid = grid_begin(y.ratio);
    layout_add_span(layout, &grid.x, span_of(x, 0, x.target, (Extent){0, x.source}));
    for (int64_t top = 0; top < y.source; top += strips->height) {
        const int64_t bottom = top + strips->height;
        const int first = (int)(0.5 + (double)top / y.ratio);
        const int end = bottom >= y.source ? y.target : (int)(0.5 + (double)bottom / y.ratio);
        if (first < end)
            layout_add_span(
                layout, &grid.y,
                span_of(y, first, end, chunk_extent(top, bottom, strips->margin, y.source)));
    }
    return finish(layout, &grid);
}

static Extent extent_to_refresh(double offset, double size, int image, int target)
{
    const double first = trunc(offset / image * target + WINDOW_TOLERANCE);
    const double end = fmin(ceil((offset + size) / image * target - WINDOW_TOLERANCE), target);
    return first >= 0 && first < end ? (Extent){(int)first, (int)(end - first)} : (Extent){0, 0};
}

Window window_to_refresh(const Chunking *chunking, Window image)
{
    char **options = gdal_has(OVERVIEWS_TAKE_A_WINDOW) ? chunking->options : NULL;
    const Window target = band_extent(chunking->target);
    return window_of(extent_to_refresh(trunc(list_number(options, "XOFF", 0)),
                                       trunc(list_number(options, "XSIZE", image.width)),
                                       image.width, target.width),
                     extent_to_refresh(trunc(list_number(options, "YOFF", 0)),
                                       trunc(list_number(options, "YSIZE", image.height)),
                                       image.height, target.height));
}

/* How many source pixels stock expects a tile to need on one axis. */
static double expected_source(LevelScale scale, double tile, int64_t margin)
{
    const double pixels = 2 + trunc(tile * scale.ratio) + 2 * (double)margin;
    return gdal_has(OVERVIEW_CHUNKS_END_WITH_SOURCE) ? fmin(pixels, scale.source) : pixels;
}

/* From this size on stock makes the level in a temporary dataset, by calls that come back to the
 * hooks. 0 if that is not known. */
static double staging_bytes(void)
{
    if (!gdal_has(OVERVIEWS_STAGE_LARGE_CHUNKS))
        return INFINITY;
    if (!gdal_has(OVERVIEW_CHUNKS_END_WITH_SOURCE))
        return (double)most_chunk_bytes();
    const int64_t memory = gdal.CPLGetUsablePhysicalRAM();
    return (double)configured("GDAL_OVR_CHUNK_MAX_SIZE_FOR_TEMP_FILE", LEAST_CHUNK_BYTES,
                              memory > 0 ? memory / 10 : (int64_t)(100 * MIB));
}

/* The calls that stage a level name their tile size. */
static bool take_dictated_tile(const Chunking *chunking, Window *tile)
{
    const double width = list_number(chunking->options, "DST_CHUNK_X_SIZE", 0);
    const double height = list_number(chunking->options, "DST_CHUNK_Y_SIZE", 0);
    if (!gdal_has(OVERVIEWS_STAGE_LARGE_CHUNKS) || gdal_has(OVERVIEWS_STAGE_THROUGH_VRT) ||
        !(fmin(width, height) >= 1 && fmax(width, height) <= INT32_MAX))
        return false;
    *tile = (Window){0, 0, (int)width, (int)height};
    return true;
}

static void add_tiles(Layout *layout, Axis *axis, LevelScale scale, Extent area, int tile,
                      int64_t margin)
{
    for (int first = area.first; first < extent_end(area);) {
        const int end = first + min_int(tile, extent_end(area) - first);
        const int64_t beyond =
            end == scale.target ? scale.source : (int64_t)ceil(end * scale.ratio);
        const Extent source =
            chunk_extent((int64_t)(first * scale.ratio), beyond, margin, scale.source);
        layout_add_span(layout, axis, span_of(scale, first, end, source));
        first = end;
    }
}

const char *lay_out_tiles(Layout *layout, const Chunking *chunking, Window area)
{
    const LevelScale x = scale_of(chunking->source, chunking->target, false);
    const LevelScale y = scale_of(chunking->source, chunking->target, true);
    const int factor = shrink_factor(chunking->source, chunking->target);
    const int64_t margin = (int64_t)chunking->radius * factor;
    const double most = (double)most_chunk_bytes();
    Window tile = block_extent(chunking->target);
    const bool dictated = take_dictated_tile(chunking, &tile);
    if (most == 0 || staging_bytes() == 0)
        return ODD_OPTION;
    if (window_is_empty(area) || window_is_empty(tile) || factor >= LARGEST_FACTOR)
        return "the window is empty, or a level is too many times smaller than its source";

    const double column_bytes =
        expected_source(y, tile.height, margin) * (double)chunking->pixel_bytes;
    double width = tile.width;
    while (width < area.width && expected_source(x, 2 * width, margin) * column_bytes <= most)
        width *= 2;
    width = fmin(width, area.width);
    if (!dictated && expected_source(x, width, margin) * column_bytes > staging_bytes())
        return STAGED_BY_GDAL;

    Grid grid = grid_begin(y.ratio);
    add_tiles(layout, &grid.x, x, (Extent){area.x, area.width}, (int)width, margin);
    add_tiles(layout, &grid.y, y, (Extent){area.y, area.height}, tile.height, margin);
    return finish(layout, &grid);
}
