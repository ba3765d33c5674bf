#include "gdalplugin/ops/resample/taps.h"

#include "cuda/filters.h"
#include "gdalplugin/gdal/release.h"

/* Keeps rounding errors from adding a source pixel to a cell. */
#define CELL_TOLERANCE 1e-8

/* One output pixel, in the numbering of stock's formulas. */
typedef struct {
    const AxisSpan *span;
    int index;
    int low, high; /* the chunk */
} Place;

static Place place_of(const AxisSpan *span, int pixel)
{
    const int low = span->source.first - span->source_shift;
    return (Place){span, pixel + span->index_shift, low, low + span->source.count};
}

static Taps clipped(const Place *at, int first, int end)
{
    const int start = clamp_int(first, at->low, at->high);
    return (Taps){.first = start + at->span->source_shift,
                  .count = max_int(0, min_int(end, at->high) - start),
                  .offset = start - first};
}

static double centre(const Place *at)
{
    return (at->index + 0.5) * at->span->ratio + at->span->delta;
}

/* The filter's argument advances by this much from tap to tap. */
static double filter_step(const AxisSpan *span)
{
    return fmin(1.0, 1.0 / span->ratio);
}

static Taps convolution_taps(const Place *at, ResampleMethod method)
{
    const double radius = method_radius(method) / filter_step(at->span);
    Taps taps =
        clipped(at, (int)floor(centre(at) - radius + 0.5), (int)(centre(at) + radius + 0.5));
    taps.short_kernel = radius < 4;
    return taps;
}

static Taps cell_taps(const Place *at)
{
    const double begin = at->span->delta + at->index * at->span->ratio;
    const double end = at->span->delta + (at->index + 1) * at->span->ratio;
    const int first = max_int((int)(begin + CELL_TOLERANCE), at->low);
    const int beyond = (int)ceil(end - CELL_TOLERANCE);
    Taps taps = clipped(at, first, beyond == first ? first + 1 : beyond);
    taps.head = taps.count == 1 ? 1 : 1 - (begin - first);
    taps.tail = 1 - (first + taps.count - end);
    taps.total = taps.count == 1 ? taps.head : taps.head + (taps.count - 2) + taps.tail;
    return taps;
}

/* Gauss and nearest take no notice of `delta`. */
static int rounded_edge(const Place *at, int index)
{
    return (int)(0.5 + index * at->span->ratio);
}

static Taps gauss_taps(const Place *at, int size)
{
    const int begin = rounded_edge(at, at->index);
    const int end = rounded_edge(at, at->index + 1) + (begin < at->low ? 2 : 1);
    const int start = max_int(begin, at->low);
    const int first = start + (end - start) / 2 - size / 2;
    return clipped(at, first, first + size);
}

static Taps taps_at(const Stretch *stretch, const AxisSpan *span, int pixel)
{
    const Place at = place_of(span, pixel);
    const int nearest = max_int(rounded_edge(&at, at.index), at.low);
    switch (stretch->method) {
    case RESAMPLE_NEAREST: return clipped(&at, nearest, nearest + 1);
    case RESAMPLE_GAUSS: return gauss_taps(&at, stretch->gauss_size);
    case RESAMPLE_AVERAGE:
    case RESAMPLE_RMS:
    case RESAMPLE_MODE: return cell_taps(&at);
    default: return convolution_taps(&at, stretch->method);
    }
}

/* The output pixels of a span that belong to the stretch. */
static Extent share_of(const Stretch *stretch, const AxisSpan *span)
{
    const int first = max_int(stretch->output.first, span->output.first);
    return (Extent){first, min_int(extent_end(stretch->output), extent_end(span->output)) - first};
}

StretchSize stretch_size(const Stretch *stretch)
{
    StretchSize size = {.first_span = axis_find(stretch->axis, stretch->output.first)};
    size.span_count =
        axis_find(stretch->axis, extent_end(stretch->output) - 1) - size.first_span + 1;
    for (int i = 0; i < size.span_count; i++) {
        const AxisSpan *span = &stretch->axis->spans[size.first_span + i];
        const Extent share = share_of(stretch, span);
        Extent reach = {0, 0};
        for (int pixel = share.first; pixel < extent_end(share); pixel++) {
            const Taps taps = taps_at(stretch, span, pixel);
            reach = extent_union(reach, (Extent){taps.first, taps.count});
            size.most_taps = max_int(size.most_taps, taps.count);
        }
        size.reach = extent_union(size.reach, reach);
        size.chunks = extent_union(size.chunks, span->source);
        size.longest_chunk = max_int(size.longest_chunk, span->source.count);
        size.lines += (size_t)reach.count;
    }
    return size;
}

static double filter(ResampleMethod method, double x)
{
    switch (method) {
    case RESAMPLE_BILINEAR: return bilinear_filter(x);
    case RESAMPLE_CUBIC: return cubic_filter(x);
    case RESAMPLE_CUBICSPLINE: return spline_filter(x);
    default: return lanczos_filter(x, gdal_has(LANCZOS_TAKES_ONE_SINE));
    }
}

/* Returns the sum of the weights. Stock takes them four at a time, and steps through each four
 * differently on the two axes. */
static double weigh(const Stretch *stretch, const Place *at, const Taps *taps, double *weights)
{
    const size_t stride = (size_t)stretch->output.count;
    const double step = filter_step(at->span);
    double x = step * (taps->first - at->span->source_shift - centre(at) + 0.5);
    double sum = 0;
    for (int k = 0; k < taps->count;) {
        const int together = taps->count - k >= 4 ? 4 : 1;
        const double start = x;
        double subtotal = 0;
        for (int i = 1; i <= together; i++, k++) {
            weights[k * stride] = filter(stretch->method, x);
            subtotal += weights[k * stride];
            x = stretch->vertical ? start + i * step : x + step;
        }
        sum += subtotal;
    }
    return sum;
}

/* Whether all the span's cells are two pixels wide, and each begins where the last one ended. */
static bool is_paired(const Stretch *stretch, const AxisSpan *span)
{
    const int origin = taps_at(stretch, span, span->output.first).first;
    for (int i = 0; i < span->output.count; i++) {
        const Taps taps = taps_at(stretch, span, span->output.first + i);
        if (taps.count != 2 || taps.first != origin + 2 * i)
            return false;
    }
    return true;
}

bool stretch_fill(const Stretch *stretch, const StretchSize *size, bool halved, Taps *taps,
                  double *weights)
{
    const bool averages = stretch->method == RESAMPLE_AVERAGE || stretch->method == RESAMPLE_RMS;
    for (int chunk = 0; chunk < size->span_count; chunk++) {
        const AxisSpan *span = &stretch->axis->spans[size->first_span + chunk];
        const Extent share = share_of(stretch, span);
        const bool paired = averages && !stretch->vertical && is_paired(stretch, span);
        for (int pixel = share.first; pixel < extent_end(share); pixel++) {
            const int i = pixel - stretch->output.first;
            taps[i] = taps_at(stretch, span, pixel);
            taps[i].chunk = chunk;
            taps[i].place = pixel - span->output.first;
            taps[i].chunk_size = span->output.count;
            taps[i].paired = paired;
            if (taps[i].count == 0)
                return false;
            if (is_convolution(stretch->method)) {
                const Place at = place_of(span, pixel);
                const double sum = weigh(stretch, &at, &taps[i], weights + i);
                taps[i].total = sum == 0 ? 1 : 1 / (halved ? 2 * sum : sum);
            }
        }
    }
    return true;
}

void stretch_list_lines(const Stretch *stretch, const StretchSize *size, Taps *rows, Line *lines)
{
    int listed = 0;
    for (int chunk = 0; chunk < size->span_count; chunk++) {
        const AxisSpan *span = &stretch->axis->spans[size->first_span + chunk];
        const Extent share = share_of(stretch, span);
        Taps *own = rows + (share.first - stretch->output.first);
        Extent reach = {0, 0};
        for (int i = 0; i < share.count; i++)
            reach = extent_union(reach, (Extent){own[i].first, own[i].count});
        for (int i = 0; i < share.count; i++)
            own[i].offset = listed + own[i].first - reach.first;
        const int end_of_threes = span->source.first + span->source.count / 3 * 3;
        for (int row = reach.first; row < extent_end(reach); row++)
            lines[listed++] = (Line){row, chunk, row >= end_of_threes};
    }
}
