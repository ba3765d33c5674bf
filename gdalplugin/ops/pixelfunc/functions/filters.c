/* Functions of a square of neighbours. */
#include <stdlib.h>

#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/ops/pixelfunc/chain/filter_step.h"

enum {
    MOST_ITERATIONS = 1000,
    LONGEST_REACH = 1000,
    LARGEST_MEDIAN = 101,
    LARGEST_MODE = 31,
    LARGEST_SIGMA = 100,
    SIGMAS_IN_RADIUS = 4,
};

/* A filter without taps yet, set up by the arguments that all filters share. */
static Filter begin_filter(const Call *call, Reduction reduction)
{
    const bool partial = argument_flag(&call->arguments, "partial", false);
    return (Filter){
        .pass_count = 1,
        .iterations = argument_integer(&call->arguments, "iterations", 1, 1, MOST_ITERATIONS),
        .reduction = reduction,
        .gaps = {.nodata = NAN, .skips_nan = partial, .nan_is_void = true, .if_nothing = NAN},
        .repeats_edge = true};
}

static bool add_square(const Call *call, Filter *filter, const double *weights, int size)
{
    return tap_list_add(call->chain, &filter->passes[0], weights, size, size, false);
}

/* Down the columns, then along the rows. */
static bool add_separable(const Call *call, Filter *filter, const double *weights, int size)
{
    filter->pass_count = 2;
    return tap_list_add(call->chain, &filter->passes[0], weights, 1, size, false) &&
           tap_list_add(call->chain, &filter->passes[1], weights, size, 1, false);
}

static bool end_filter(const Call *call, const Filter *filter, Value *result)
{
    const int radius = filter->passes[0].down;
    if (radius * filter->iterations > LONGEST_REACH)
        return argument_fail(&call->arguments, "iterations",
                             "times the window's radius of %d must be at most %d", radius,
                             LONGEST_REACH);
    return !problem_found(call->arguments.problem) &&
           chain_add_filter(call->chain, filter, call->inputs[0], call->storage, result);
}

static bool sums_to_zero(const double *weights, int count)
{
    double sum = 0;
    double magnitude = 0;
    for (int i = 0; i < count; i++) {
        sum += weights[i];
        magnitude += fabs(weights[i]);
    }
    return fabs(sum) <= 1e-12 * magnitude;
}

bool add_convolve(const Call *call, Value *result)
{
    const Arguments *arguments = &call->arguments;
    const bool normalizes = argument_flag(arguments, "normalize", false);
    Filter filter = begin_filter(call, normalizes ? FILTER_MEAN : FILTER_SUM);
    double *weights = calloc((size_t)LARGEST_WINDOW * LARGEST_WINDOW, sizeof *weights);
    if (!weights)
        return problem_out_of_memory(arguments->problem);
    argument_require(arguments, "kernel", "9, 25, 49 or more numbers, row by row");
    const int count =
        argument_numbers(arguments, "kernel", weights, LARGEST_WINDOW * LARGEST_WINDOW);
    const int size = (int)sqrt(count);
    if (size * size != count || size % 2 == 0)
        argument_fail(arguments, "kernel",
                      "has %d numbers, but needs an odd square of them, such as 9, 25 or 49",
                      count);
    else if (normalizes && sums_to_zero(weights, count))
        argument_fail(arguments, "normalize", "cannot be used: the kernel sums to 0");
    else
        add_square(call, &filter, weights, size);
    free(weights);
    return end_filter(call, &filter, result);
}

/* Leaving pixels out makes the filter inseparable. */
static bool add_outer_product(const Call *call, Filter *filter, const double *weights, int size)
{
    if (size > LARGEST_WINDOW)
        return argument_fail(&call->arguments, "sigma", "must be at most %d with partial windows",
                             LARGEST_WINDOW / 2 / SIGMAS_IN_RADIUS);
    double *square = calloc((size_t)size * (size_t)size, sizeof *square);
    if (!square)
        return problem_out_of_memory(call->arguments.problem);
    for (int i = 0; i < size * size; i++)
        square[i] = weights[i / size] * weights[i % size];
    filter->reduction = FILTER_MEAN;
    const bool added = add_square(call, filter, square, size);
    free(square);
    return added;
}

bool add_gaussian(const Call *call, Value *result)
{
    Filter filter = begin_filter(call, FILTER_SUM);
    const double sigma = argument_number(&call->arguments, "sigma", 1);
    if (sigma <= 0 || sigma > LARGEST_SIGMA)
        return argument_fail(&call->arguments, "sigma", "must be above 0 and at most %d",
                             LARGEST_SIGMA);
    const int radius = (int)lround(SIGMAS_IN_RADIUS * sigma);
    const int size = 2 * radius + 1;
    double weights[2 * SIGMAS_IN_RADIUS * LARGEST_SIGMA + 1] = {0};
    double sum = 0;
    for (int i = 0; i < size; i++) {
        const double distance = (i - radius) / sigma;
        weights[i] = exp(-0.5 * distance * distance);
        sum += weights[i];
    }
    for (int i = 0; i < size; i++)
        weights[i] /= sum;
    return (filter.gaps.skips_nan ? add_outer_product : add_separable)(call, &filter, weights,
                                                                       size) &&
           end_filter(call, &filter, result);
}

bool add_sobel(const Call *call, Value *result)
{
    static const double rightwards[] = {-1, 0, 1, -2, 0, 2, -1, 0, 1};
    static const double downwards[] = {-1, -2, -1, 0, 0, 0, 1, 2, 1};
    enum { MAGNITUDE, X, Y };
    const int component = argument_choice(&call->arguments, "component", "magnitude, x, y", 0);
    Filter filter = begin_filter(call, component == MAGNITUDE ? FILTER_MAGNITUDE : FILTER_SUM);
    return (component == Y || add_square(call, &filter, rightwards, 3)) &&
           (component == X || add_square(call, &filter, downwards, 3)) &&
           end_filter(call, &filter, result);
}

bool add_laplacian(const Call *call, Value *result)
{
    static const double weights[] = {0, 1, 0, 1, -4, 1, 0, 1, 0};
    Filter filter = begin_filter(call, FILTER_SUM);
    return add_square(call, &filter, weights, 3) && end_filter(call, &filter, result);
}

bool add_focal(const Call *call, Value *result)
{
    static const char names[] = "mean, sum, min, max, range, median, mode, variance, stddev";
    static const struct {
        Reduction reduction;
        int largest;
        bool separable;
    } statistics[] = {
        {FILTER_MEAN, LARGEST_WINDOW, true},    {FILTER_SUM, LARGEST_WINDOW, true},
        {FILTER_MIN, LARGEST_WINDOW, true},     {FILTER_MAX, LARGEST_WINDOW, true},
        {FILTER_RANGE, LARGEST_WINDOW, false},  {FILTER_MEDIAN, LARGEST_MEDIAN, false},
        {FILTER_MODE, LARGEST_MODE, false},     {FILTER_VARIANCE, LARGEST_WINDOW, false},
        {FILTER_STDDEV, LARGEST_WINDOW, false},
    };
    const int stat = argument_choice(&call->arguments, "stat", names, 0);
    const int size = argument_size(&call->arguments, "size", 3, 1, statistics[stat].largest);
    Filter filter = begin_filter(call, statistics[stat].reduction);
    /* A mean of means rounds twice, so small windows do without. */
    const bool separates = statistics[stat].separable && !filter.gaps.skips_nan && size > 5;
    return (separates ? add_separable : add_square)(call, &filter, NULL, size) &&
           end_filter(call, &filter, result);
}
