#include "gdalplugin/resample/source_window.h"

#include "gdalplugin/gdal/rebind.h"
#include "gdalplugin/support/system.h"

/* The results of VRTSimpleSource::GetSrcDstWindow: the exact source window, the one in whole
 * pixels, and the part of the buffer that it fills. */
#define RESULT_PARAMETERS                                                                          \
    double *exact_x, double *exact_y, double *exact_width, double *exact_height, int *read_x,      \
        int *read_y, int *read_width, int *read_height, int *out_x, int *out_y, int *out_width,    \
        int *out_height, bool *failed
#define RESULT_ARGUMENTS                                                                           \
    exact_x, exact_y, exact_width, exact_height, read_x, read_y, read_width, read_height, out_x,   \
        out_y, out_width, out_height, failed

/* In a release that has both, the first calls the second. */
static int (*stock_plain)(void *, double, double, double, double, int, int, RESULT_PARAMETERS);
static int (*stock_with_algorithm)(void *, double, double, double, double, int, int, int,
                                   RESULT_PARAMETERS);

static int (*stock_best_level)(GDALRasterBandH, int *, int *, int *, int *, int, int,
                               GDALRasterIOExtraArg *);

static _Thread_local Origin latest_origin;
static _Thread_local unsigned reads_heard;

static int ask_stock(void *source, double x, double y, double width, double height, int columns,
                     int rows, int algorithm, RESULT_PARAMETERS)
{
    if (!stock_with_algorithm)
        return stock_plain(source, x, y, width, height, columns, rows, RESULT_ARGUMENTS);
    return stock_with_algorithm(source, x, y, width, height, columns, rows, algorithm,
                                RESULT_ARGUMENTS);
}

static int on_window_with_algorithm(void *source, double x, double y, double width, double height,
                                    int columns, int rows, int algorithm, RESULT_PARAMETERS)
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

static int on_window(void *source, double x, double y, double width, double height, int columns,
                     int rows, RESULT_PARAMETERS)
{
    if (stock_with_algorithm)
        return stock_plain(source, x, y, width, height, columns, rows, RESULT_ARGUMENTS);
    return on_window_with_algorithm(source, x, y, width, height, columns, rows, 0,
                                    RESULT_ARGUMENTS);
}

static int on_best_level(GDALRasterBandH band, int *x, int *y, int *width, int *height, int columns,
                         int rows, GDALRasterIOExtraArg *extra)
{
    Origin *origin = &latest_origin;
    const Geometry asked = geometry_of((Window){*x, *y, *width, *height}, columns, rows, extra);
    const int level = stock_best_level(band, x, y, width, height, columns, rows, extra);
    if (level >= 0 && extra && origin->source && !origin->band &&
        geometry_equal(&asked, &origin->read)) {
        origin->read = geometry_of((Window){*x, *y, *width, *height}, columns, rows, extra);
        origin->band = band;
        origin->level = level;
        origin->level_algorithm = extra->eResampleAlg;
    }
    return level;
}

static Hook hooks[] = {
    OPTIONAL_HOOK("GDALBandGetBestOverviewLevel2", on_best_level, stock_best_level),
    OPTIONAL_HOOK("_ZN15VRTSimpleSource15GetSrcDstWindowEddddii"
                  "PdS0_S0_S0_PiS1_S1_S1_S1_S1_S1_S1_Rb",
                  on_window, stock_plain),
    OPTIONAL_HOOK("_ZN15VRTSimpleSource15GetSrcDstWindowEddddii18GDALRIOResampleAlg"
                  "PdS1_S1_S1_PiS2_S2_S2_S2_S2_S2_S2_Rb",
                  on_window_with_algorithm, stock_with_algorithm),
};

void source_window_listen(void)
{
    rebind(hooks, COUNT_OF(hooks));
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
    const int level = stock_best_level(origin->band, &window.x, &window.y, &window.width,
                                       &window.height, read->x.pixels, read->y.pixels, &extra);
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
