#include "gdalplugin/ops/resample/source_window.h"

#include "gdalplugin/gdal/hooks.h"

#define RESULT_ARGUMENTS                                                                           \
    exact_x, exact_y, exact_width, exact_height, read_x, read_y, read_width, read_height, out_x,   \
        out_y, out_width, out_height, failed

static _Thread_local Origin latest_origin;
static _Thread_local unsigned reads_heard;

static int ask_stock(void *source, double x, double y, double width, double height, int columns,
                     int rows, int algorithm, SOURCE_WINDOW_RESULTS)
{
    if (!stock_source_window_for_method)
        return stock_source_window(source, x, y, width, height, columns, rows, RESULT_ARGUMENTS);
    return stock_source_window_for_method(source, x, y, width, height, columns, rows, algorithm,
                                          RESULT_ARGUMENTS);
}

int on_source_window_for_method(void *source, double x, double y, double width, double height,
                                int columns, int rows, int algorithm, SOURCE_WINDOW_RESULTS)
{
    const int reads =
        ask_stock(source, x, y, width, height, columns, rows, algorithm, RESULT_ARGUMENTS);
    if (!reads)
        return reads;
    const bool full_resolution = width == columns && height == rows && x == floor(x) &&
                                 y == floor(y) && fmax(fabs(x), fabs(y)) < INT32_MAX;
    const Geometry read = {{*read_x, *read_width, *exact_x, *exact_width, *out_width},
                           {*read_y, *read_height, *exact_y, *exact_height, *out_height}};
    latest_origin = full_resolution ? (Origin){.source = source,
                                               .algorithm = algorithm,
                                               .window = {(int)x, (int)y, columns, rows},
                                               .read = read}
                                    : (Origin){0};
    reads_heard++;
    return reads;
}

int on_source_window(void *source, double x, double y, double width, double height, int columns,
                     int rows, SOURCE_WINDOW_RESULTS)
{
    return on_source_window_for_method(source, x, y, width, height, columns, rows, 0,
                                       RESULT_ARGUMENTS);
}

int on_best_overview_level(GDALRasterBandH band, int *x, int *y, int *width, int *height,
                           int columns, int rows, GDALRasterIOExtraArg *extra)
{
    Origin *origin = &latest_origin;
    const Geometry asked = geometry_of((Window){*x, *y, *width, *height}, columns, rows, extra);
    const int level = stock_best_overview_level(band, x, y, width, height, columns, rows, extra);
    if (level >= 0 && extra && origin->source && !origin->band &&
        geometry_equal(&asked, &origin->read)) {
        origin->read = geometry_of((Window){*x, *y, *width, *height}, columns, rows, extra);
        origin->band = band;
        origin->level = level;
        origin->level_algorithm = extra->eResampleAlg;
    }
    return level;
}

int source_window_count(void)
{
    const int count = reads_heard > INT32_MAX ? INT32_MAX : (int)reads_heard;
    reads_heard = 0;
    return count;
}

bool source_window_origin(const Geometry *read, Origin *origin)
{
    *origin = latest_origin;
    return origin->source && geometry_equal(&origin->read, read);
}

void source_window_forget(void)
{
    latest_origin.source = NULL;
}

/* False if GDAL would choose another overview than the origin's. */
static bool move_to_level(const Origin *origin, Geometry *read)
{
    Window window = {read->x.offset, read->y.offset, read->x.size, read->y.size};
    GDALRasterIOExtraArg extra = {.nVersion = 1,
                                  .eResampleAlg = origin->level_algorithm,
                                  .bFloatingPointWindowValidity = TRUE,
                                  .dfXOff = read->x.exact_offset,
                                  .dfYOff = read->y.exact_offset,
                                  .dfXSize = read->x.exact_size,
                                  .dfYSize = read->y.exact_size};
    const int level =
        stock_best_overview_level(origin->band, &window.x, &window.y, &window.width, &window.height,
                                  read->x.pixels, read->y.pixels, &extra);
    *read = geometry_of(window, read->x.pixels, read->y.pixels, &extra);
    return level == origin->level;
}

Placement source_window_predict(const Origin *origin, Window window)
{
    Placement found = {0};
    Sampling *x = &found.geometry.x;
    Sampling *y = &found.geometry.y;
    bool failed = false;
    if (!ask_stock(origin->source, window.x, window.y, window.width, window.height, window.width,
                   window.height, origin->algorithm, &x->exact_offset, &y->exact_offset,
                   &x->exact_size, &y->exact_size, &x->offset, &y->offset, &x->size, &y->size,
                   &found.x, &found.y, &x->pixels, &y->pixels, &failed) ||
        (origin->band && !move_to_level(origin, &found.geometry)))
        return (Placement){0};
    found.x += window.x;
    found.y += window.y;
    return found;
}
