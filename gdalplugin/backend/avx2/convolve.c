/* The horizontal pass for eight lines at a time, and the vertical one for eight columns. */
#include <stdlib.h>

#include "cuda/resample/convolve.h"
#include "gdalplugin/backend/avx2/convolve_sums.h"
#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/backend/avx2/resample_output.h"

/* ---- filter_line() ---- */

/* Lines that are summed alike. If there are fewer than eight, the last is repeated. */
typedef struct {
    int numbers[8];
    Line first;
    Extent reach;   /* the source columns that are held */
    double *values; /* eight for each of those */
    uint8_t *mask;
} EightLines;

AVX2_FN void find_line_starts(const ResampleArgs *args, const EightLines *lines,
                              const Raster *raster, ptrdiff_t starts[8])
{
    for (int n = 0; n < 8; n++)
        starts[n] =
            (ptrdiff_t)raster_index(raster, lines->reach.first, args->lines[lines->numbers[n]].row);
}

/* For up to four bands, so that 16 bytes hold four pixels. It returns how many columns it loaded:
 * it stops where 16 bytes would pass a line's last sample. */
AVX2_FN ptrdiff_t load_byte_lines(const Raster *source, const EightLines *lines,
                                  const ptrdiff_t starts[8])
{
    const ptrdiff_t step = source->bands;
    const __m128i pick = _mm_set1_epi32((int)(step * 0x03020100));
    ptrdiff_t i = 0;
    for (; (lines->reach.count - 1 - i) * step >= 15; i += 4) {
        __m128i runs[8];
        UNROLL
        for (int n = 0; n < 8; n++)
            runs[n] =
                _mm_shuffle_epi8(_mm_loadu_si128((const void *)((const char *)source->samples +
                                                                starts[n] + i * step)),
                                 pick);
        EACH_HALF(half)
        {
            const __m128i *four = runs + 4 * half;
            __m128i pixels = _mm_unpacklo_epi16(_mm_unpacklo_epi8(four[0], four[1]),
                                                _mm_unpacklo_epi8(four[2], four[3]));
            UNROLL
            for (int k = 0; k < 4; k++, pixels = _mm_srli_si128(pixels, 4))
                _mm256_store_pd(lines->values + 8 * (i + k) + 4 * half,
                                _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(pixels)));
        }
    }
    return i;
}

AVX2_FN void load_lines(PixelType type, const ResampleArgs *args, const EightLines *lines)
{
    const Raster *source = &args->source;
    const ptrdiff_t count = lines->reach.count;
    ptrdiff_t starts[8];
    find_line_starts(args, lines, source, starts);
    const ptrdiff_t loaded =
        type == PIXEL_U8 && source->bands <= 4 ? load_byte_lines(source, lines, starts) : 0;
    for (int half = 0; half < 2; half++) {
        double *to = lines->values + 4 * half;
        ptrdiff_t i = loaded;
        for (; source->bands == 1 && i + 4 <= count; i += 4) {
            Floats runs[4];
            load_runs(type, source->samples, starts + 4 * half, i, runs);
            UNROLL
            for (int k = 0; k < 4; k++)
                _mm256_store_pd(to + 8 * (i + k), widen(runs[k]));
        }
        for (; i < count; i++)
            _mm256_store_pd(to + 8 * i, widen(load_each(type, source->samples, starts + 4 * half,
                                                        i * source->bands)));
    }
}

AVX2_FN void load_line_masks(const ResampleArgs *args, const EightLines *lines)
{
    const uint8_t *mask = args->mask.samples;
    ptrdiff_t starts[8];
    find_line_starts(args, lines, &args->mask, starts);
    for (ptrdiff_t i = 0; i < lines->reach.count; i++) {
        UNROLL
        for (int n = 0; n < 8; n++)
            lines->mask[8 * i + n] = mask[starts[n] + i * args->mask.bands];
    }
}

AVX2_FN void filter_masked_lines(bool in_lanes, const ResampleArgs *args, const EightRuns *runs,
                                 Doubles sums[2], Doubles valid[2])
{
    EightWeighted sum = {0};
    if (in_lanes)
        add_masked_in_lanes(runs, &sum);
    else
        add_masked_by_fours(runs, args->rules.drops_nan, &sum);
    find_valid(runs, has_negative_weights(args->rules.method), &sum, valid);
    EACH_HALF(half)
    sums[half] = zero_unless(valid[half], sum.value[half] / sum.weight[half]);
}

AVX2_FN EightRuns runs_of_column(const ResampleArgs *args, const EightLines *lines, int x)
{
    const Taps *column = &args->columns[x];
    const size_t first = 8 * (size_t)(column->first - lines->reach.first);
    return (EightRuns){lines->values + first,
                       lines->mask + first,
                       8,
                       args->column_weights + x,
                       (size_t)args->piece.width,
                       column->total,
                       column->count};
}

/* Four plain columns from x on, so that each line's results are one store. */
AVX2_FN void filter_four_in_lanes(const ResampleArgs *args, const EightLines *lines,
                                  const size_t starts[8], int x)
{
    Doubles sums[4][2];
    for (int k = 0; k < 4; k++) {
        const EightRuns runs = runs_of_column(args, lines, x + k);
        Doubles own[2]; /* which can stay in registers */
        add_in_lanes(&runs, lines->first.alone, args->columns[x + k].short_kernel, own);
        EACH_HALF(half)
        sums[k][half] = own[half];
    }
    UNROLL
    for (int n = 0; n < 8; n++)
        _mm256_storeu_pd(args->filtered + starts[n] + x,
                         (Doubles){sums[0][n / 4][n % 4], sums[1][n / 4][n % 4],
                                   sums[2][n / 4][n % 4], sums[3][n / 4][n % 4]});
}

AVX2_FN void filter_eight_lines(PixelType type, const Kernel *kernel, const ResampleArgs *args,
                                const EightLines *lines, Window items)
{
    const bool in_lanes = type == PIXEL_U8 || type == PIXEL_U16;
    const size_t width = (size_t)args->piece.width;
    bool has_masks = false;
    size_t starts[8];
    for (int n = 0; n < 8; n++)
        starts[n] = (size_t)lines->numbers[n] * width;
    load_lines(type, args, lines);
    for (int x = items.x; x < items.x + items.width; x++) {
        const Taps *column = &args->columns[x];
        const ChunkMask state = chunk_state(args, column->chunk, lines->first.chunk);
        if (in_lanes && state == CHUNK_PLAIN && x + 4 <= items.x + items.width &&
            column[3].chunk == column->chunk) {
            filter_four_in_lanes(args, lines, starts, x);
            x += 3;
            continue;
        }
        const EightRuns runs = runs_of_column(args, lines, x);
        Doubles sums[2] = {0};
        if (state == CHUNK_BLANK)
            continue;
        if (state == CHUNK_MASKED) {
            Doubles valid[2];
            if (!has_masks)
                load_line_masks(args, lines);
            has_masks = true;
            filter_masked_lines(in_lanes, args, &runs, sums, valid);
            const int bits = _mm256_movemask_pd(valid[0]) | _mm256_movemask_pd(valid[1]) << 4;
            UNROLL
            for (int n = 0; n < 8; n++)
                args->filtered_valid[starts[n] + (size_t)x] = bits >> n & 1;
        } else if (in_lanes) {
            add_in_lanes(&runs, lines->first.alone, column->short_kernel, sums);
        } else {
            add_in_pairs(&runs, sums);
            if (args->rules.guards_overflow && !unhalve_sums(&runs, PIXEL_F64, sums)) {
                for (int n = 0; n < 8; n++)
                    kernel->run_on_host(args, (Window){x, lines->numbers[n], 1, 1});
                continue;
            }
        }
        UNROLL
        for (int n = 0; n < 8; n++)
            args->filtered[starts[n] + (size_t)x] = sums[n / 4][n % 4];
    }
}

/* Takes the next lines from *y on that are `alone`, or are not. False if there are none. */
static bool take_lines(const ResampleArgs *args, bool alone, int *y, int end, EightLines *lines)
{
    int count = 0;
    for (; *y < end && count < 8; ++*y) {
        const Line line = args->lines[*y];
        if (line.alone != alone)
            continue;
        if (count == 0)
            lines->first = line;
        if (args->chunk_masks && line.chunk != lines->first.chunk)
            break;
        lines->numbers[count++] = *y;
    }
    for (int n = count; count > 0 && n < 8; n++)
        lines->numbers[n] = lines->numbers[n - 1];
    return count > 0;
}

static Extent reach_of(const Taps *columns, Window items)
{
    int first = columns[items.x].first;
    int end = first;
    for (int x = items.x; x < items.x + items.width; x++) {
        first = min_int(first, columns[x].first);
        end = max_int(end, columns[x].first + columns[x].count);
    }
    return (Extent){first, end - first};
}

AVX2_FN bool filter_lines(PixelType type, const Kernel *kernel, const ResampleArgs *args,
                          Window items)
{
    EightLines lines = {.reach = reach_of(args->columns, items)};
    const size_t count = 8 * (size_t)lines.reach.count;
    lines.values = aligned_alloc(sizeof(Doubles), count * 2 * sizeof(double));
    if (!lines.values)
        return false;
    lines.mask = (uint8_t *)(lines.values + count);
    for (int alone = 0; alone < 2; alone++)
        for (int y = items.y; take_lines(args, alone, &y, items.y + items.height, &lines);)
            filter_eight_lines(type, kernel, args, &lines, items);
    free(lines.values);
    return true;
}

AVX2_FORM bool avx2_filter_lines(const Kernel *kernel, const void *args, Window items)
{
    const ResampleArgs own = *(const ResampleArgs *)args;
    return WITH_TYPE(own.source.type, filter_lines, kernel, &own, items);
}

/* ---- filter_column() ---- */

/* put_convolved(). False if a value may be the reserved one, or rounds by its place. */
AVX2_FN bool put_convolved_four(PixelType type, const ResampleArgs *args, int x, int y,
                                Doubles sums, Ints valid)
{
    const BandRules *rules = &args->rules;
    Floats values = narrow(sums);
    if (rules->clamps) {
        const Floats reserved = floats_of(rules->reserved);
        values =
            _mm_min_ps(floats_of(rules->highest), _mm_max_ps(floats_of(rules->lowest), values));
        if (any_set(valid & (type == PIXEL_F32 ? values == reserved
                                               : float_magnitude(values - reserved) <= 0.5F)))
            return false;
    }
    values = _mm_min_ps(floats_of(rules->ceiling), values);
    put_four(type, args, x, y,
             choose_ints(valid, converted_bits(type, values), bits_of(rules->invalid)));
    return !any_rounds_unevenly(rules, values);
}

/* `in_order` says for each column whether its plain sum is added so, and not in pairs. */
AVX2_FN bool add_plain_columns(const BandRules *rules, const EightRuns *runs,
                               const double *in_order, Doubles sums[2])
{
    const Doubles ordered[2] = {_mm256_loadu_pd(in_order), _mm256_loadu_pd(in_order + 4)};
    if (all_hold(zero_unless(ordered[0], ordered[1]))) {
        add_in_order(runs, 0, sums);
        return true;
    }
    add_in_pairs(runs, sums);
    if (rules->guards_overflow)
        return unhalve_sums(runs, PIXEL_F32, sums);
    Doubles others[2] = {0};
    add_in_order(runs, 0, others);
    EACH_HALF(half)
    sums[half] = choose_where(ordered[half], others[half], sums[half]);
    return true;
}

/* False if the kernel must do them. */
AVX2_FN bool filter_eight_columns(PixelType type, const ResampleArgs *args, const double *in_order,
                                  int x, int y)
{
    const Taps *row = &args->rows[y];
    const int chunk = args->columns[x].chunk;
    if (args->chunk_masks && chunk != args->columns[x + 7].chunk)
        return false;
    const ChunkMask state = chunk_state(args, chunk, row->chunk);
    const size_t width = (size_t)args->piece.width;
    const size_t first = (size_t)row->offset * width + (size_t)x;
    EightRuns runs = {args->filtered + first,     NULL,       width,     args->row_weights + y,
                      (size_t)args->piece.height, row->total, row->count};
    Doubles sums[2] = {0};
    Ints valid[2] = {bits_of(UINT32_MAX), bits_of(UINT32_MAX)};
    if (state == CHUNK_BLANK) {
        EACH_HALF(half)
        put_four(type, args, x + 4 * half, y, bits_of(args->rules.blank));
        return true;
    }
    if (state == CHUNK_MASKED) {
        EightWeighted sum = {0};
        Doubles has_result[2];
        runs.mask = args->filtered_valid + first;
        add_masked_in_order(&runs, 0, false, &sum);
        find_valid(&runs, has_negative_weights(args->rules.method), &sum, has_result);
        EACH_HALF(half)
        {
            sums[half] = sum.value[half] / sum.weight[half];
            valid[half] = narrow_comparison(has_result[half]);
        }
    } else if (!add_plain_columns(&args->rules, &runs, in_order + x, sums)) {
        return false;
    }
    return put_convolved_four(type, args, x, y, sums[0], valid[0]) &&
           put_convolved_four(type, args, x + 4, y, sums[1], valid[1]);
}

AVX2_FN bool filter_columns(PixelType type, const Kernel *kernel, const void *launch_args,
                            Window items)
{
    const ResampleArgs args = *(const ResampleArgs *)launch_args;
    const int end = items.x + items.width;
    double *in_order = malloc((size_t)end * sizeof *in_order);
    if (!in_order)
        return false;
    for (int x = items.x; x < end; x++) /* only the sign counts */
        in_order[x] =
            column_in_simd_step(&args.columns[x], 8) && !args.rules.guards_overflow ? -1 : 0;
    for (int y = items.y; y < items.y + items.height; y++) {
        for (int next = items.x; next < end; next += 8) {
            const int x = min_int(next, end - 8);
            if (!filter_eight_columns(type, &args, in_order, x, y))
                kernel->run_on_host(launch_args, (Window){x, y, 8, 1});
        }
    }
    free(in_order);
    return true;
}

AVX2_FORM bool avx2_filter_columns(const Kernel *kernel, const void *args, Window items)
{
    const ResampleArgs *own = args;
    return items.width >= 8 && has_form_for_output(own) &&
           WITH_TYPE(own->output.type, filter_columns, kernel, args, items);
}
