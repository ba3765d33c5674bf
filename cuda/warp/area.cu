/* Average, root mean square, minimum, maximum and the quartiles. */
#include "cuda/warp/box.h"
#include "cuda/warp/kernels.h"
#include "cuda/warp/output.h"

MATH_FN bool weighted_mean(const WarpArgs *args, const SourceChannel *channel, const Box *box,
                           double *result)
{
    const bool squares = args->method == WARP_RMS;
    const bool running = args->rules.running_mean && !squares;
    double sum = 0;
    double total = 0;
    for (BoxCell cell = before_first_cell(box); next_cell(&args->source, channel, box, &cell);) {
        const double weight = cell_weight(box, &cell);
        const double value = cell.tap.value;
        if (running && !(weight > 0))
            continue;
        total += weight;
        sum +=
            running ? weight / total * (value - sum) : (squares ? value * value : value) * weight;
    }
    *result = running ? sum : squares ? sqrt(sum / total) : sum / total;
    return total > 0;
}

typedef struct {
    int count;
    double least, greatest; /* NaN is passed over */
    bool has_nan;
} ValueRange;

MATH_FN ValueRange range_of(const WarpSource *source, const SourceChannel *channel, const Box *box,
                            double limit)
{
    ValueRange range = {0, limit, -limit, false};
    for (BoxCell cell = before_first_cell(box); next_cell(source, channel, box, &cell);) {
        const double value = cell.tap.value;
        range.count++;
        range.least = value < range.least ? value : range.least;
        range.greatest = value > range.greatest ? value : range.greatest;
        range.has_nan |= isnan(value);
    }
    return range;
}

/* Maps doubles to integers of the same order, and back. */
MATH_FN int64_t flip_negative(int64_t bits)
{
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

/* A value in [low, high) that halves the doubles between them, so 64 steps part any two. */
MATH_FN double halfway(double low, double high)
{
    int64_t a;
    int64_t b;
    memcpy(&a, &low, sizeof a);
    memcpy(&b, &high, sizeof b);
    const int64_t middle = flip_negative((flip_negative(a) >> 1) + (flip_negative(b) >> 1));
    double value;
    memcpy(&value, &middle, sizeof value);
    return value > low && value < high ? value : low;
}

/* The value at `rank` in sorted order, found without memory for a sort: each pass over the box
 * narrows the range to the samples on one side of a pivot. */
MATH_FN double select_rank(const WarpSource *source, const SourceChannel *channel, const Box *box,
                           ValueRange range, int rank)
{
    while (range.least < range.greatest) {
        const double pivot = halfway(range.least, range.greatest);
        double below = range.least;
        double above = range.greatest;
        int count = 0;
        for (BoxCell cell = before_first_cell(box); next_cell(source, channel, box, &cell);) {
            const double value = cell.tap.value;
            count += value <= pivot;
            below = value <= pivot && value > below ? value : below;
            above = value > pivot && value < above ? value : above;
        }
        if (count == rank + 1)
            return below;
        if (count > rank)
            range.greatest = below;
        else
            range.least = above;
    }
    return range.least;
}

MATH_FN bool order_statistic(const WarpArgs *args, const SourceChannel *channel, const Box *box,
                             double *result)
{
    const WarpMethod method = args->method;
    const bool extreme = method == WARP_MIN || method == WARP_MAX;
    const ValueRange range =
        range_of(&args->source, channel, box, extreme ? pixel_highest(PIXEL_F64) : INFINITY);
    if (extreme) {
        *result = method == WARP_MIN ? range.least : range.greatest;
    } else if (range.has_nan) { /* the order is then up to GDAL's sort */
        note_status(args, STATUS_NAN_IN_SORT);
    } else if (range.count > 0) {
        const float share = method == WARP_Q1 ? 0.25F : method == WARP_Q3 ? 0.75F : 0.5F;
        const int rank = (int)ceilf(share * (float)range.count - 1);
        *result = select_rank(&args->source, channel, box, range, rank);
    }
    return range.count > 0;
}

MATH_FN void area_at(const WarpArgs *args, int x, int y)
{
    const PixelType type = args->source.raster.type;
    const bool mean = args->method == WARP_AVERAGE || args->method == WARP_RMS;
    Box box = {0};
    if (!find_box(args, x, y, &box))
        return;
    WarpOutput output = output_begin(args, x, y);
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        const SourceChannel channel = channel_of(args, type, number);
        Sample sample = {0, 1};
        if (mean ? weighted_mean(args, &channel, &box, &sample.value)
                 : order_statistic(args, &channel, &box, &sample.value))
            output_put(args, &output, &channel, sample, box.z);
    }
    output_end(args, type, &output, 1);
}

DEFINE_KERNEL(warp_area, WarpArgs, area_at(args, x, y))
