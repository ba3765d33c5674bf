/* Bilinear, cubic, cubicspline and lanczos: a horizontal pass, then a vertical one.
 *
 * Floating-point sums depend on their order, so each sum here adds its terms in the order of
 * stock's loop for that case, which is often the order of its SSE2 registers.
 */
#pragma once

#include "cuda/resample/cell.h"

/* The taps of one sum. */
typedef struct {
    PixelType type;
    bool narrow; /* the samples are rounded to Float32 */
    const void *samples;
    size_t step;
    const uint8_t *mask;
    size_t mask_step;
    const double *weights;
    size_t weight_step;
    double scale;
    int count;
} TapRun;

typedef struct {
    double value, weight;
} Weighted;

MATH_FN double run_value(const TapRun *run, int k)
{
    const double value = load_sample(run->type, run->samples, k * run->step);
    return run->narrow ? narrow_to_float(value) : value;
}

MATH_FN double run_term(const TapRun *run, int k)
{
    return run_value(run, k) * (run->weights[k * run->weight_step] * run->scale);
}

MATH_FN double run_masked_weight(const TapRun *run, int k)
{
    return run->weights[k * run->weight_step] * run->mask[k * run->mask_step];
}

MATH_FN double add_lanes(const double lanes[4])
{
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

MATH_FN double sum_in_order(const TapRun *run, int first, double sum)
{
    for (int k = first; k < run->count; k++)
        sum += run_term(run, k);
    return sum;
}

MATH_FN double sum_in_pairs(const TapRun *run)
{
    double front = 0;
    double back = 0;
    int k = 0;
    for (; k + 4 <= run->count; k += 4) {
        front = front + run_term(run, k) + run_term(run, k + 1);
        back = back + run_term(run, k + 2) + run_term(run, k + 3);
    }
    return sum_in_order(run, k, front) + back;
}

MATH_FN double sum_in_lanes(const TapRun *run, bool alone, bool short_kernel)
{
    const bool by_fours = !alone && (short_kernel || run->count == 4);
    const int vectored = run->count & (by_fours ? ~3 : ~7);
    double lanes[4] = {0, 0, 0, 0};
    double others[4] = {0, 0, 0, 0};
    for (int k = 0; k < vectored; k += 4) {
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            const double term = run_term(run, k + lane);
            if (alone && (k & 4))
                others[lane] += term;
            else
                lanes[lane] += term;
        }
    }
    UNROLL
    for (int lane = 0; lane < 4; lane++)
        lanes[lane] += others[lane];
    return sum_in_order(run, vectored, add_lanes(lanes));
}

MATH_FN Weighted masked_sum_in_order(const TapRun *run, int first, Weighted sum, bool drops_nan)
{
    for (int k = first; k < run->count; k++) {
        const double value = run_value(run, k);
        if (drops_nan && isnan(value))
            continue;
        const double weight = run_masked_weight(run, k);
        sum.value += value * weight;
        sum.weight += weight;
    }
    return sum;
}

MATH_FN Weighted masked_sum_in_lanes(const TapRun *run)
{
    double values[4] = {0, 0, 0, 0};
    double weights[4] = {0, 0, 0, 0};
    int k = 0;
    for (; k + 4 <= run->count; k += 4) {
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            const double weight = run_masked_weight(run, k + lane);
            values[lane] += run_value(run, k + lane) * weight;
            weights[lane] += weight;
        }
    }
    const Weighted sum = {add_lanes(values), add_lanes(weights)};
    return masked_sum_in_order(run, k, sum, false);
}

MATH_FN Weighted masked_sum_by_fours(const TapRun *run, bool drops_nan)
{
    Weighted sum = {0, 0};
    int k = 0;
    for (; k + 4 <= run->count; k += 4) {
        TapRun four = *run;
        four.count = k + 4;
        const Weighted start = {sum.value, 0};
        const Weighted group = masked_sum_in_order(&four, k, start, drops_nan);
        sum.value = group.value;
        sum.weight += group.weight;
    }
    return masked_sum_in_order(run, k, sum, drops_nan);
}

MATH_FN bool has_negative_weights(ResampleMethod method)
{
    return method == RESAMPLE_CUBIC || method == RESAMPLE_LANCZOS;
}

/* With negative weights, scattered valid taps can sum to almost nothing and blow the result up. */
MATH_FN bool too_scattered(ResampleMethod method, const TapRun *run)
{
    if (!has_negative_weights(method))
        return false;
    int longest = 0;
    int current = 0;
    for (int k = 0; k < run->count; k++) {
        current = run->mask[k * run->mask_step] ? current + 1 : 0;
        longest = max_int(longest, current);
    }
    return longest < run->count / 2;
}

/* Doubles a sum that was made with halved weights. */
MATH_FN double unhalve(double sum, PixelType type)
{
    const double limit = pixel_highest(type) / 2;
    return isfinite(sum) ? fmin(fmax(sum, -limit), limit) * 2 : sum;
}

/* Infinities under weights of both signs sum to NaN. If its taps have one sign, stock then takes
 * the first of them instead. */
MATH_FN bool infinities_cancelled(ResampleMethod method, const TapRun *run, double sum)
{
    if (!isnan(sum) || !has_negative_weights(method))
        return false;
    for (int k = 0; k < run->count; k++)
        if (isnan(run_value(run, k)))
            return false;
    return true;
}

MATH_FN bool has_one_sign(const TapRun *run)
{
    for (int k = 1; k < run->count; k++)
        if ((run_value(run, k) >= 0) != (run_value(run, 0) >= 0))
            return false;
    return true;
}

/* In the vertical pass stock looks for the signs not down the column but along the chunk's filtered
 * rows, from the first tap on. */
MATH_FN bool row_has_one_sign(const ResampleArgs *args, const Cell *cell, bool positive)
{
    const Taps *column = &cell->column;
    for (int k = 1; k < cell->row.count; k++) {
        const int x = cell->x - column->place + (column->place + k) % column->chunk_size;
        const size_t line = (size_t)cell->row.offset + (column->place + k) / column->chunk_size;
        if (x < 0 || x >= args->piece.width) {
            raise_flags(args->undecided, 1);
            return false;
        }
        if ((args->filtered[line * args->piece.width + x] >= 0) != positive)
            return false;
    }
    return true;
}

MATH_FN void filter_line_of(PixelType type, bool narrow, const ResampleArgs *args, int x, int y)
{
    const BandRules *rules = &args->rules;
    const Taps *column = &args->columns[x];
    const Line line = args->lines[y];
    const ChunkMask state = chunk_state(args, column->chunk, line.chunk);
    const size_t at = (size_t)y * args->piece.width + x;
    const bool in_lanes = type == PIXEL_U8 || type == PIXEL_U16;
    const size_t first = raster_index(&args->source, column->first, line.row) * pixel_size(type);
    TapRun run = {type,
                  narrow,
                  (const char *)args->source.samples + first,
                  (size_t)args->source.bands,
                  NULL,
                  (size_t)args->mask.bands,
                  args->column_weights + x,
                  (size_t)args->piece.width,
                  column->total,
                  column->count};

    if (state == CHUNK_PLAIN) {
        double sum =
            in_lanes ? sum_in_lanes(&run, line.alone, column->short_kernel) : sum_in_pairs(&run);
        if (!in_lanes && rules->guards_overflow)
            sum = infinities_cancelled(rules->method, &run, sum) && has_one_sign(&run)
                      ? run_value(&run, 0)
                      : unhalve(sum, PIXEL_F64);
        args->filtered[at] = sum;
    } else if (state == CHUNK_MASKED) {
        run.mask = (const uint8_t *)args->mask.samples +
                   raster_index(&args->mask, column->first, line.row);
        const Weighted sum =
            in_lanes ? masked_sum_in_lanes(&run) : masked_sum_by_fours(&run, rules->drops_nan);
        const bool valid = sum.weight > 0 && !too_scattered(rules->method, &run);
        args->filtered[at] = valid ? sum.value / sum.weight : 0;
        args->filtered_valid[at] = valid;
    }
}

MATH_FN void filter_line(const ResampleArgs *args, int x, int y)
{
    switch (args->source.type) {
    case PIXEL_U8: filter_line_of(PIXEL_U8, false, args, x, y); break;
    case PIXEL_U16: filter_line_of(PIXEL_U16, false, args, x, y); break;
    case PIXEL_F32: filter_line_of(PIXEL_F32, false, args, x, y); break;
    default: filter_line_of(args->source.type, args->rules.work == PIXEL_F32, args, x, y); break;
    }
}

MATH_FN void put_convolved(const ResampleArgs *args, const Cell *cell, PixelType held, double value)
{
    const BandRules *rules = &args->rules;
    if (held == PIXEL_F32)
        value = (float)value;
    if (rules->clamps) {
        value = value < rules->lowest ? rules->lowest : value;
        value = value > rules->highest ? rules->highest : value;
        if ((pixel_is_float(args->output.type) ? value : round(value)) == rules->reserved) {
            put_bits(args, cell, rules->replacement);
            return;
        }
    }
    put_value(args, cell, held, value > rules->ceiling ? rules->ceiling : value);
}

MATH_FN void filter_column(const ResampleArgs *args, int x, int y)
{
    const BandRules *rules = &args->rules;
    const Cell cell = cell_at(args, x, y);
    const PixelType held = rules->work == PIXEL_F64 ? PIXEL_F64 : PIXEL_F32;
    const size_t width = (size_t)args->piece.width;
    const size_t first = cell.row.offset * width + x;
    TapRun run = {PIXEL_F64,      false,         args->filtered + first, width,
                  NULL,           width,         args->row_weights + y,  (size_t)args->piece.height,
                  cell.row.total, cell.row.count};

    if (cell.state == CHUNK_BLANK) {
        put_bits(args, &cell, rules->blank);
    } else if (cell.state == CHUNK_MASKED) {
        run.mask = args->filtered_valid + first;
        const Weighted nothing = {0, 0};
        const Weighted sum = masked_sum_in_order(&run, 0, nothing, false);
        if (sum.weight > 0 && !too_scattered(rules->method, &run))
            put_convolved(args, &cell, held, sum.value / sum.weight);
        else
            put_bits(args, &cell, rules->invalid);
    } else {
        const bool vectored =
            held == PIXEL_F32 && in_simd_step(&cell, 8) && !rules->guards_overflow;
        double sum = vectored ? sum_in_order(&run, 0, 0) : sum_in_pairs(&run);
        if (rules->guards_overflow)
            sum = infinities_cancelled(rules->method, &run, sum) &&
                          row_has_one_sign(args, &cell, run_value(&run, 0) >= 0)
                      ? run_value(&run, 0)
                      : unhalve(sum, held);
        put_convolved(args, &cell, held, sum);
    }
}
