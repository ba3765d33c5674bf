#include "cuda/pixelfunc/filter.h"

MATH_FN const double *neighbour(const FilterArgs *args, const double *centre, int tap)
{
    return centre + (ptrdiff_t)args->taps[tap].dy * args->plane.window.width + args->taps[tap].dx;
}

MATH_FN bool is_left_out(const GapRule *gaps, double value)
{
    return (value == gaps->nodata) | (gaps->skips_nan & (value != value));
}

MATH_FN bool centre_stays(const GapRule *gaps, double centre)
{
    return centre == gaps->nodata || (gaps->nan_is_void && isnan(centre));
}

/* Each pixel adds its taps in the list's order, which is what GDAL's last bit depends on. */
MATH_FN void add_taps(const FilterArgs *args, const double *centre, int first, int end, int count,
                      double *sums, double *weights)
{
    const bool has_gaps = args->gaps.skips_nan || !isnan(args->gaps.nodata);
    double all_weights = 0;
    for (int i = 0; i < count; i++)
        sums[i] = weights[i] = 0;
    for (int tap = first; tap < end && has_gaps; tap++) {
        const double *values = neighbour(args, centre, tap);
        const double weight = args->taps[tap].weight;
        for (int i = 0; i < count; i++) {
            const bool left_out = is_left_out(&args->gaps, values[i]);
            sums[i] += (left_out ? 0 : values[i]) * weight;
            weights[i] += left_out ? 0 : weight;
        }
    }
    for (int tap = first; tap < end && !has_gaps; tap++) {
        const double *values = neighbour(args, centre, tap);
        const double weight = args->taps[tap].weight;
        for (int i = 0; i < count; i++)
            sums[i] += values[i] * weight;
        all_weights += weight;
    }
    for (int i = 0; i < count && !has_gaps; i++)
        weights[i] = all_weights;
}

MATH_FN void sum_span(const FilterArgs *args, int x, int y, int count)
{
    const double *centre = plane_at(&args->plane, x, y);
    const int end = args->reduction == FILTER_MAGNITUDE ? args->tap_count / 2 : args->tap_count;
    double sums[SPAN];
    double weights[SPAN];
    add_taps(args, centre, 0, end, count, sums, weights);
    if (args->reduction == FILTER_MEAN) {
        for (int i = 0; i < count; i++)
            sums[i] = weights[i] == 0 ? args->gaps.if_nothing : sums[i] / weights[i];
    } else if (args->reduction == FILTER_MAGNITUDE) {
        double others[SPAN];
        add_taps(args, centre, end, args->tap_count, count, others, weights);
        for (int i = 0; i < count; i++)
            sums[i] = sqrt(sums[i] * sums[i] + others[i] * others[i]);
    }
    for (int i = 0; i < count; i++)
        sums[i] = centre_stays(&args->gaps, centre[i]) ? centre[i] : sums[i];
    store_span(&args->to, x, y, count, sums);
}

DEFINE_SPAN_KERNEL(pixelfunc_sum, FilterArgs, to.raster.window, sum_span)

/* False if the tap is left out. */
MATH_FN bool weighted(const FilterArgs *args, const double *centre, int tap, double *value)
{
    const double sample = *neighbour(args, centre, tap);
    *value = sample * args->taps[tap].weight;
    return !is_left_out(&args->gaps, sample);
}

typedef struct {
    int count;
    bool has_nan;
    double least, greatest;
    double sum, squares; /* of the differences from the centre, which keeps them small */
} TapSummary;

MATH_FN TapSummary summarise_taps(const FilterArgs *args, const double *centre)
{
    TapSummary summary = {0, false, INFINITY, -INFINITY, 0, 0};
    for (int tap = 0; tap < args->tap_count; tap++) {
        double value = 0;
        if (!weighted(args, centre, tap, &value))
            continue;
        summary.count++;
        summary.has_nan |= value != value;
        summary.least = value < summary.least ? value : summary.least;
        summary.greatest = value > summary.greatest ? value : summary.greatest;
        summary.sum += value - *centre;
        summary.squares += (value - *centre) * (value - *centre);
    }
    return summary;
}

MATH_FN double variance_of(const TapSummary *summary)
{
    const double count = summary->count;
    const double spread = count * summary->squares - summary->sum * summary->sum;
    return (spread < 0 ? 0 : spread) / (count * count);
}

MATH_FN double running_stddev(const FilterArgs *args, const double *centre)
{
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (int tap = 0; tap < args->tap_count; tap++) {
        double value = 0;
        if (!weighted(args, centre, tap, &value))
            continue;
        const double step = value - mean;
        count += 1;
        mean += step / count;
        squares += step * (value - mean);
    }
    return sqrt(squares / count);
}

/* Bisects the range of values, which needs no memory to sort in. Each round moves one bound onto
 * a value of the window, so it ends. */
MATH_FN double median_of(const FilterArgs *args, const double *centre, const TapSummary *summary)
{
    const int wanted = summary->count / 2 + 1; /* the upper middle value's rank */
    double low = summary->least;
    double high = summary->greatest;
    while (low < high) {
        double split = low / 2 + high / 2;
        if (!(split >= low && split < high))
            split = low;
        int within = 0;
        double below = low;
        double above = high;
        for (int tap = 0; tap < args->tap_count; tap++) {
            double value = 0;
            if (!weighted(args, centre, tap, &value))
                continue;
            within += value <= split;
            below = value <= split && value > below ? value : below;
            above = value > split && value < above ? value : above;
        }
        if (within == wanted - 1 && summary->count % 2 == 0)
            return (below + above) / 2;
        if (within < wanted)
            low = above;
        else
            high = below;
    }
    return low;
}

MATH_FN double mode_of(const FilterArgs *args, const double *centre)
{
    double mode = 0;
    int highest = 0;
    for (int tap = 0; tap < args->tap_count; tap++) {
        double value = 0;
        if (!weighted(args, centre, tap, &value))
            continue;
        int count = 1;
        for (int earlier = 0; earlier < tap; earlier++) {
            double other = 0;
            count += weighted(args, centre, earlier, &other) && other == value;
        }
        mode = count > highest ? value : mode;
        highest = max_int(highest, count);
    }
    return mode;
}

MATH_FN double statistic_at(const FilterArgs *args, const double *centre)
{
    if (centre_stays(&args->gaps, *centre))
        return *centre;
    const TapSummary summary = summarise_taps(args, centre);
    if (summary.has_nan && args->gaps.nan_is_void)
        return NAN;
    if (summary.count == 0)
        return args->gaps.if_nothing;
    switch (args->reduction) {
    case FILTER_MIN: return summary.least;
    case FILTER_MAX: return summary.greatest;
    case FILTER_RANGE: return summary.greatest - summary.least;
    case FILTER_MEDIAN: return median_of(args, centre, &summary);
    case FILTER_MODE: return mode_of(args, centre);
    case FILTER_VARIANCE: return variance_of(&summary);
    case FILTER_STDDEV: return sqrt(variance_of(&summary));
    default: return running_stddev(args, centre);
    }
}

MATH_FN void statistic_span(const FilterArgs *args, int x, int y, int count)
{
    double results[SPAN];
    for (int i = 0; i < count; i++)
        results[i] = statistic_at(args, plane_at(&args->plane, x + i, y));
    store_span(&args->to, x, y, count, results);
}

DEFINE_SPAN_KERNEL(pixelfunc_statistic, FilterArgs, to.raster.window, statistic_span)
