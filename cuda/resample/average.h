/* Average and rms. */
#pragma once

#include "cuda/resample/palette.h"

/* An operation on floats gives the same result in double precision, rounded afterwards. That lets
 * one formula serve both work types. */
MATH_FN double as_work(const BandRules *rules, double value)
{
    return rules->work == PIXEL_F32 ? (float)value : value;
}

/* As SSE's maximum, which gives `b` if either is NaN. */
MATH_FN double larger(double a, double b)
{
    return a > b ? a : b;
}

MATH_FN double sum_of_four(const BandRules *rules, const double v[4])
{
    return as_work(rules, as_work(rules, as_work(rules, v[0] + v[1]) + v[2]) + v[3]);
}

MATH_FN double sum_of_pairs(const BandRules *rules, double a, double b, double c, double d)
{
    return as_work(rules, as_work(rules, a + b) + as_work(rules, c + d));
}

/* `v` holds the top row, then the bottom row. */
MATH_FN double mean_of_four(const BandRules *rules, const double v[4], const Cell *cell)
{
    const bool single = rules->work == PIXEL_F32;
    const bool vectored =
        single ? in_simd_step(cell, 4) : rules->guards_overflow && in_simd_step(cell, 2);
    const double before = rules->guards_overflow ? 0.25 : 1;
    double parts[4];
    UNROLL
    for (int k = 0; k < 4; k++)
        parts[k] = as_work(rules, v[k] * before);
    const double sum = vectored ? sum_of_pairs(rules, parts[0], parts[2], parts[1], parts[3])
                                : sum_of_four(rules, parts);
    return rules->guards_overflow ? sum : as_work(rules, sum * 0.25);
}

MATH_FN double rms_of_four(const BandRules *rules, const double v[4], const Cell *cell)
{
    const bool vectored = rules->work == PIXEL_F32 && in_simd_step(cell, 4);
    if (!vectored && !rules->guards_overflow)
        return as_work(rules, sqrt(0.25 * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + v[3] * v[3])));

    /* Without the guard, stock's SIMD code overlooks the last pixel when it seeks the largest. */
    const double last = fabs(v[rules->guards_overflow ? 3 : 2]);
    const double top = vectored ? larger(larger(fabs(v[0]), fabs(v[1])), larger(fabs(v[2]), last))
                                : larger(last, larger(fabs(v[2]), larger(fabs(v[1]), fabs(v[0]))));
    if (isinf(top))
        return vectored ? top : fabs(sum_of_four(rules, v));
    if (top == 0 && !vectored)
        return 0;
    const double inverse = top == 0 ? 0 : as_work(rules, 1 / top);
    double squares[4];
    UNROLL
    for (int k = 0; k < 4; k++) {
        const double scaled = as_work(rules, v[k] * inverse);
        squares[k] = as_work(rules, scaled * scaled);
    }
    const double sum = vectored
                           ? sum_of_pairs(rules, squares[0], squares[1], squares[2], squares[3])
                           : sum_of_four(rules, squares);
    return as_work(rules, top * as_work(rules, sqrt(as_work(rules, sum * 0.25))));
}

/* The whole number whose square lies nearest to `mean_square`. */
MATH_FN double whole_root(double mean_square, bool overflows)
{
    const int64_t root = (int64_t)sqrt(mean_square);
    const int64_t midway = 2 * root * (root + 1) + 1;
    return (double)(root + ((double)(overflows ? (int32_t)midway : midway) < 2 * mean_square));
}

/* Stock's shortcut for cells of 2x2 pixels weighs them equally, and does not avoid nodata. */
MATH_FN void put_average_of_four(const ResampleArgs *args, const Cell *cell)
{
    const BandRules *rules = &args->rules;
    const bool rms = rules->method == RESAMPLE_RMS;
    double v[4];
    UNROLL
    for (int k = 0; k < 4; k++)
        v[k] = cell_value(args, cell, k % 2, k / 2);
    double value = 0;
    if (pixel_is_float(rules->work))
        value = rms ? rms_of_four(rules, v, cell) : mean_of_four(rules, v, cell);
    else if (rms)
        value = whole_root((v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + v[3] * v[3]) / 4, false);
    else
        value = trunc((v[0] + v[1] + v[2] + v[3] + 2) / 4);
    put_value(args, cell, rules->work, value);
}

MATH_FN double tap_weight(const Taps *taps, int k)
{
    return k == 0 ? taps->head : k == taps->count - 1 ? taps->tail : 1;
}

MATH_FN bool lacks_pixels(const BandRules *rules, const Cell *cell, int64_t valid)
{
    return valid == 0 ||
           (rules->needs_whole_cell && valid < (int64_t)cell->column.count * cell->row.count);
}

MATH_FN void put_average_colour(const ResampleArgs *args, const Cell *cell)
{
    const bool rms = args->rules.method == RESAMPLE_RMS;
    Blend blend = {0, 0, 0, 0};
    for (int j = 0; j < cell->row.count; j++)
        for (int i = 0; i < cell->column.count; i++)
            blend_add(&blend, args, cell_value(args, cell, i, j), 1, rms);
    if (lacks_pixels(&args->rules, cell, blend.weight))
        put_bits(args, cell, args->rules.invalid);
    else
        put_blend(args, cell, &blend, rms);
}

/* What stock divides the values by before it sums them, and multiplies the result by. */
MATH_FN double overflow_guard(const ResampleArgs *args, const Cell *cell)
{
    if (!args->rules.guards_overflow || cell->state == CHUNK_MASKED)
        return 1;
    if (args->rules.method == RESAMPLE_AVERAGE)
        return (double)cell->column.count * cell->row.count;
    double top = 0;
    for (int j = 0; j < cell->row.count; j++)
        for (int i = 0; i < cell->column.count; i++)
            top = larger(fabs(cell_value(args, cell, i, j)), top);
    return top;
}

MATH_FN void put_weighted_average(const ResampleArgs *args, const Cell *cell)
{
    const BandRules *rules = &args->rules;
    const bool rms = rules->method == RESAMPLE_RMS;
    const double guard = overflow_guard(args, cell);
    const double inverse = guard > 0 && isfinite(guard) ? 1 / guard : 1;
    double sum = 0;
    double weight = 0;
    int64_t valid = 0;
    for (int j = 0; j < cell->row.count; j++) {
        double row_sum = 0;
        double row_weight = 0;
        for (int i = 0; i < cell->column.count; i++) {
            if (!cell_is_valid(args, cell, i, j))
                continue;
            const double value = cell_value(args, cell, i, j) * inverse;
            row_sum += (rms ? value * value : value) * tap_weight(&cell->column, i);
            row_weight += tap_weight(&cell->column, i);
            valid++;
        }
        sum += row_sum * tap_weight(&cell->row, j);
        weight += row_weight * tap_weight(&cell->row, j);
    }
    if (lacks_pixels(rules, cell, valid)) {
        put_bits(args, cell, rules->invalid);
        return;
    }

    const double mean =
        sum / (cell->state == CHUNK_MASKED ? weight : cell->column.total * cell->row.total);
    double value = 0;
    if (pixel_is_float(rules->work))
        value = as_work(rules, guard * (rms ? sqrt(mean) : mean));
    else /* Stock's 16 bits wrap. */
        value = (uint16_t)(int)(rms ? whole_root(mean, rules->rms_overflows) : mean + 0.5);
    if (value == rules->reserved)
        put_bits(args, cell, rules->replacement);
    else
        put_value(args, cell, rules->work, value);
}

MATH_FN void put_average(const ResampleArgs *args, const Cell *cell)
{
    if (args->palette)
        put_average_colour(args, cell);
    else if (cell->state == CHUNK_PLAIN && cell->column.paired && cell->row.count == 2)
        put_average_of_four(args, cell);
    else
        put_weighted_average(args, cell);
}
