/* The averages of cuda/resample/average.h, for four neighbouring cells at a time. */
#include <stdlib.h>

#include "cuda/resample/average.h"
#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/backend/avx2/resample_output.h"

/* So many rows share the work of describing their columns. */
enum { ROWS_AT_ONCE = 16 };

/* Tap i of each of four columns. A column with fewer taps repeats its last, which does not count.
 */
typedef struct {
    Doubles weight, counts;
    ptrdiff_t in_source[4], in_mask[4];
} FourTaps;

typedef struct {
    Doubles count, total;
    Ints vectored; /* see mean_of_four() */
    FourTaps *taps;
    int most_taps, paired;
} FourColumns;

AVX2_FN void describe_columns(const ResampleArgs *args, int x, FourColumns *four)
{
    const Taps *columns = args->columns + x;
    four->most_taps = four->paired = 0;
    for (int n = 0; n < 4; n++) {
        four->most_taps = max_int(four->most_taps, columns[n].count);
        four->paired += columns[n].paired;
        four->count[n] = columns[n].count;
        four->total[n] = columns[n].total;
        four->vectored[n] = -column_in_simd_step(&columns[n], 4);
    }
    for (int i = 0; i < four->most_taps; i++) {
        FourTaps *tap = &four->taps[i];
        tap->counts = COMPARE(doubles_of(i), LT_OQ, four->count);
        for (int n = 0; n < 4; n++) {
            const ptrdiff_t place = columns[n].first + min_int(i, columns[n].count - 1);
            tap->weight[n] = tap_weight(&columns[n], i);
            tap->in_source[n] = (place - args->source.window.x) * args->source.bands;
            tap->in_mask[n] = (place - args->mask.window.x) * args->mask.bands;
        }
    }
}

AVX2_FN ptrdiff_t row_start_in(const Raster *raster, int row)
{
    return (ptrdiff_t)raster_index(raster, raster->window.x, row);
}

/* put_average_of_four() */
AVX2_FN Floats means_of_four(PixelType type, const ResampleArgs *args, const FourColumns *four,
                             const Taps *row)
{
    Floats v[4];
    UNROLL
    for (int k = 0; k < 4; k++)
        v[k] = load_each(type, args->source.samples, four->taps[k % 2].in_source,
                         row_start_in(&args->source, row->first + k / 2));
    if (type == PIXEL_U8 || type == PIXEL_U16)
        return _mm_floor_ps((v[0] + v[1] + v[2] + v[3] + 2) * 0.25F);
    const bool guards = args->rules.guards_overflow;
    UNROLL
    for (int k = 0; k < 4; k++)
        v[k] = guards ? v[k] * 0.25F : v[k];
    const Floats sum = _mm_blendv_ps(v[0] + v[1] + v[2] + v[3], (v[0] + v[2]) + (v[1] + v[3]),
                                     (Floats)four->vectored);
    return guards ? sum : sum * 0.25F;
}

/* put_weighted_average(), up to its result. */
AVX2_FN Floats weighted_means(PixelType type, bool masked, const ResampleArgs *args,
                              const FourColumns *four, const Taps *row, Ints *lacks)
{
    const bool in_floats = type != PIXEL_U8 && type != PIXEL_U16;
    const bool guards = in_floats && !masked && args->rules.guards_overflow;
    const Doubles cell = four->count * (double)row->count;
    const Doubles inverse = guards ? 1 / cell : doubles_of(1);
    Doubles sum = doubles_of(0);
    Doubles weight = doubles_of(0);
    Doubles valid = doubles_of(0);
    for (int j = 0; j < row->count; j++) {
        const ptrdiff_t in_source = row_start_in(&args->source, row->first + j);
        const ptrdiff_t in_mask = row_start_in(&args->mask, row->first + j);
        Doubles row_sum = doubles_of(0);
        Doubles row_weight = doubles_of(0);
        for (const FourTaps *tap = four->taps; tap < four->taps + four->most_taps; tap++) {
            Doubles value = widen(load_each(type, args->source.samples, tap->in_source, in_source));
            Doubles counts = tap->counts;
            if (masked) {
                const Floats mask = load_each(PIXEL_U8, args->mask.samples, tap->in_mask, in_mask);
                counts = zero_unless(counts, COMPARE(widen(mask), NEQ_OQ, doubles_of(0)));
                row_weight += zero_unless(counts, tap->weight);
                valid += zero_unless(counts, doubles_of(1));
            }
            value = in_floats ? value * inverse : value;
            row_sum += zero_unless(counts, value * tap->weight);
        }
        sum += row_sum * tap_weight(row, j);
        weight += row_weight * tap_weight(row, j);
    }
    if (masked)
        *lacks = narrow_comparison(
            COMPARE(valid, LT_OQ, args->rules.needs_whole_cell ? cell : doubles_of(1)));
    const Doubles mean = sum / (masked ? weight : four->total * row->total);
    if (in_floats)
        return narrow(guards ? cell * mean : mean);
    return _mm_cvtepi32_ps((__m128i)((Ints)_mm256_cvttpd_epi32(mean + 0.5) & UINT16_MAX));
}

/* False if the kernel must do them. */
AVX2_FN bool average_four(PixelType type, const ResampleArgs *args, const FourColumns *four, int x,
                          int y)
{
    const BandRules *rules = &args->rules;
    const Taps *row = &args->rows[y];
    const ChunkMask state = chunk_state(args, args->columns[x].chunk, row->chunk);
    if (state == CHUNK_BLANK) {
        put_four(type, args, x, y, bits_of(rules->blank));
        return true;
    }
    if (state == CHUNK_PLAIN && four->paired && row->count == 2) {
        if (four->paired < 4)
            return false;
        const Floats means = means_of_four(type, args, four, row);
        put_four(type, args, x, y, converted_bits(type, means));
        return type != PIXEL_I16 || !any_rounds_unevenly(rules, means);
    }
    Ints lacks = {0};
    const Floats means = state == CHUNK_MASKED
                             ? weighted_means(type, true, args, four, row, &lacks)
                             : weighted_means(type, false, args, four, row, &lacks);
    const Ints bits = choose_ints(means == floats_of(rules->reserved), bits_of(rules->replacement),
                                  converted_bits(type, means));
    put_four(type, args, x, y, choose_ints(lacks, bits_of(rules->invalid), bits));
    return !any_rounds_unevenly(rules, means);
}

AVX2_FN bool average_cells(PixelType type, const Kernel *kernel, const void *launch_args,
                           Window items)
{
    const ResampleArgs args = *(const ResampleArgs *)launch_args;
    const int right = items.x + items.width;
    const int bottom = items.y + items.height;
    int most_taps = 1;
    for (int x = items.x; x < right; x++)
        most_taps = max_int(most_taps, args.columns[x].count);
    FourColumns four = {.taps = aligned_alloc(sizeof(Doubles), most_taps * sizeof(FourTaps))};
    if (!four.taps)
        return false;
    for (int top = items.y; top < bottom; top += ROWS_AT_ONCE) {
        for (int next = items.x; next < right; next += 4) {
            const int x = min_int(next, right - 4);
            const bool has_one_state =
                !args.chunk_masks || args.columns[x].chunk == args.columns[x + 3].chunk;
            describe_columns(&args, x, &four);
            for (int y = top; y < min_int(top + ROWS_AT_ONCE, bottom); y++)
                if (!has_one_state || !average_four(type, &args, &four, x, y))
                    kernel->run_on_host(launch_args, (Window){x, y, 4, 1});
        }
    }
    free(four.taps);
    return true;
}

/* Whether the cells are unmasked squares of four pixels, side by side. */
static bool halves_evenly(const ResampleArgs *args, Window items)
{
    if (args->mask.samples || args->chunk_masks)
        return false;
    const Taps *columns = args->columns + items.x;
    for (int i = 0; i < items.width; i++)
        if (!columns[i].paired || columns[i].first != columns[0].first + 2 * i)
            return false;
    for (int y = items.y; y < items.y + items.height; y++)
        if (args->rows[y].count != 2)
            return false;
    return true;
}

AVX2_FN unsigned unsigned_at(PixelType type, const void *samples, size_t index)
{
    return type == PIXEL_U8 ? ((const uint8_t *)samples)[index]
                            : ((const uint16_t *)samples)[index];
}

/* put_average_of_four() in integers. The compiler vectorises it where the steps are constants. */
AVX2_FN void halve_cells(PixelType type, const ResampleArgs *args, Window items, size_t step,
                         size_t output_step)
{
    const void *restrict source = args->source.samples;
    void *restrict output = args->output.samples;
    const int left = args->columns[items.x].first;
    for (int y = items.y; y < items.y + items.height; y++) {
        const size_t top = raster_index(&args->source, left, args->rows[y].first);
        const size_t bottom = raster_index(&args->source, left, args->rows[y].first + 1);
        const size_t to = raster_index(&args->output, args->piece.x + items.x, args->piece.y + y);
        for (size_t i = 0; i < (size_t)items.width; i++) {
            const size_t at = 2 * i * step;
            const unsigned sum = unsigned_at(type, source, top + at) +
                                 unsigned_at(type, source, top + at + step) +
                                 unsigned_at(type, source, bottom + at) +
                                 unsigned_at(type, source, bottom + at + step);
            if (type == PIXEL_U8)
                ((uint8_t *)output)[to + i * output_step] = (uint8_t)((sum + 2) / 4);
            else
                ((uint16_t *)output)[to + i * output_step] = (uint16_t)((sum + 2) / 4);
        }
    }
}

AVX2_FN bool average_items(PixelType type, const Kernel *kernel, const ResampleArgs *args,
                           Window items)
{
    if ((type != PIXEL_U8 && type != PIXEL_U16) || !halves_evenly(args, items))
        return average_cells(type, kernel, args, items);
    if (args->source.bands == 1 && args->output.bands == 1)
        halve_cells(type, args, items, 1, 1);
    else
        halve_cells(type, args, items, (size_t)args->source.bands, (size_t)args->output.bands);
    return true;
}

AVX2_FORM bool avx2_average(const Kernel *kernel, const void *args, Window items)
{
    const ResampleArgs *own = args;
    const PixelType type = own->source.type;
    return own->rules.method == RESAMPLE_AVERAGE && !own->palette && items.width >= 4 &&
           own->output.type == type && own->rules.work == (type == PIXEL_I16 ? PIXEL_F32 : type) &&
           has_form_for_output(own) && WITH_TYPE(type, average_items, kernel, own, items);
}
