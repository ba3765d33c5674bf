#include "gdalplugin/ops/warp/scale.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/introsort.h"

/* GDAL samples a grid of this many points a side. It leaves out the chunk's offset, so the grid
 * always lies at the top left of the output. */
enum { GRID = 10 };

typedef struct {
    double x, y;
} Scale;

static double snapped(double scale)
{
    const double whole = floor(1 / scale + 0.5);
    return scale < 1 && fabs(1 / scale - whole) < 0.05 ? 1 / whole : scale;
}

static double grid_position(int index, int size)
{
    return size == 1 ? 0 : (double)index * size / (min_int(GRID, size) - 1);
}

static bool is_last(int index, int size)
{
    return index == min_int(GRID, size) - 1;
}

/* For points that count from the corner of the raster that stock warps into. */
static void map_from_corner(const Mapping *mapping, int count, Point *points)
{
    Mapping own = *mapping;
    WorkerRaster unmoved = {0};
    if (own.worker) {
        unmoved.side = own.worker->side;
        own.worker = &unmoved;
    }
    map_few_points(&own, count, points);
}

/* The last bits of a running mean depend on the order of scales that have the same area. */
static void sort_by_area(Scale *scales, int count)
{
    Scale unsorted[GRID * GRID];
    Keyed areas[GRID * GRID];
    for (int i = 0; i < count; i++) {
        unsorted[i] = scales[i];
        areas[i] = (Keyed){scales[i].x * scales[i].y, i};
    }
    introsort(areas, count);
    for (int i = 0; i < count; i++)
        scales[i] = unsorted[areas[i].index];
}

static double squared_distance(Point a, Point b)
{
    return (b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y);
}

/* From the images of a unit square's corners, row by row. False if it has no usable size. */
static bool scale_of_square(const Point *p, Scale *scale)
{
    if (isnan(p[0].x + p[1].x + p[2].x + p[3].x))
        return false;
    const double top = squared_distance(p[0], p[1]);
    const double bottom = squared_distance(p[2], p[3]);
    const double left = squared_distance(p[0], p[2]);
    const double right = squared_distance(p[1], p[3]);
    const bool level = fabs(p[1].y - p[0].y) < 0.35 * (p[1].x - p[0].x) &&
                       fabs(p[3].y - p[2].y) < 0.35 * (p[3].x - p[2].x);
    Scale length;
    if (level && fabs(top - bottom) < 0.1 * top && fabs(left - right) < 0.1 * left) {
        length = (Scale){sqrt(sqrt(top * bottom)), sqrt(sqrt(left * right))};
    } else {
        const double twice_area = p[0].x * (p[1].y - p[2].y) + p[1].x * (p[3].y - p[0].y) +
                                  p[3].x * (p[2].y - p[1].y) + p[2].x * (p[0].y - p[3].y);
        length.x = length.y = sqrt(0.5 * fabs(twice_area));
    }
    *scale = (Scale){1 / length.x, 1 / length.y};
    return length.x > 1e-10 && length.y > 1e-10;
}

static Scale sampled_scale(Window window, const Mapping *mapping)
{
    Point corners[4 * GRID * GRID];
    int count = 0;
    for (int j = 0; j < min_int(GRID, window.height); j++) {
        const double y = grid_position(j, window.height) - (j > 0 && is_last(j, window.height));
        for (int i = 0; i < min_int(GRID, window.width); i++) {
            const double x = grid_position(i, window.width) - (i > 0 && is_last(i, window.width));
            for (int corner = 0; corner < 4; corner++)
                corners[count++] = (Point){x + (corner & 1), y + (corner >> 1), 0};
        }
    }
    map_from_corner(mapping, count, corners);

    Scale scales[GRID * GRID];
    Scale largest = {0, 0};
    int usable = 0;
    for (int i = 0; i < count; i += 4) {
        if (scale_of_square(corners + i, &scales[usable])) {
            largest = (Scale){fmax(largest.x, scales[usable].x), fmax(largest.y, scales[usable].y)};
            usable++;
        }
    }
    sort_by_area(scales, usable);
    Scale mean = {0, 0};
    for (int i = 0, taken = 0; i < usable; i++) {
        if (scales[i].x > 0.1 * largest.x && scales[i].y > 0.1 * largest.y) {
            const double share = 1.0 / ++taken;
            mean = (Scale){mean.x + (scales[i].x - mean.x) * share,
                           mean.y + (scales[i].y - mean.y) * share};
        }
    }
    return (Scale){mean.x > 0 ? mean.x : 1, mean.y > 0 ? mean.y : 1};
}

static double window_ratio(int destination, int source, double extra)
{
    return source >= destination && source <= destination + extra ? 1
                                                                  : destination / (source - extra);
}

/* The older releases' remedy for a source window that wraps around the globe. */
static double sampled_x_scale(Window window, const Mapping *mapping, double fallback)
{
    Point points[3 * GRID * GRID];
    int count = 0;
    for (int j = 0; j < min_int(GRID, window.height); j++) {
        for (int i = 0; i < min_int(GRID, window.width); i++) {
            const double x = grid_position(i, window.width);
            const double y = grid_position(j, window.height);
            points[count++] = (Point){x, y, 0};
            points[count++] = (Point){is_last(i, window.width) ? x - 1 : x + 1, y, 0};
            points[count++] = (Point){x, is_last(j, window.height) ? y - 1 : y + 1, 0};
        }
    }
    map_from_corner(mapping, count, points);

    Scale scales[GRID * GRID];
    int usable = 0;
    for (const Point *p = points; p < points + count; p += 3)
        if (!isnan(p[0].x + p[1].x + p[2].x))
            scales[usable++] = (Scale){1 / fmax(fabs(p[1].x - p[0].x), fabs(p[2].x - p[0].x)), 1};
    sort_by_area(scales, usable);
    double sum = 0;
    int taken = 0;
    for (int i = 0; i < usable; i++) {
        if (scales[i].x > scales[usable - 1].x / 10) {
            sum += scales[i].x;
            taken++;
        }
    }
    return taken ? sum / taken : fallback;
}

void chunk_scales(const WarpSetup *setup, const Chunk *chunk, const Mapping *to_source,
                  double scales[2])
{
    char **list = setup->options->papszWarpOptions;
    const Window window = chunk->destination;
    if (gdal_has(WARP_SAMPLES_SCALE)) {
        const Scale scale = sampled_scale(window, to_source);
        scales[0] = list_number(list, "XSCALE", snapped(scale.x));
        scales[1] = list_number(list, "YSCALE", snapped(scale.y));
        return;
    }
    const bool asks_for_sampling =
        EQUAL(gdal.CSLFetchNameValueDef(list, "XSCALE", ""), "FROM_GRID_SAMPLING");
    scales[0] = snapped(window_ratio(window.width, chunk->source.width, chunk->extra_x));
    scales[1] = list_number(
        list, "YSCALE", snapped(window_ratio(window.height, chunk->source.height, chunk->extra_y)));
    if (!asks_for_sampling)
        scales[0] = list_number(list, "XSCALE", scales[0]);
    if (asks_for_sampling || scales[1] / scales[0] > 100)
        scales[0] = sampled_x_scale(window, to_source, scales[0]);
}
