/* From a raster to the bytes that libtiff gives its codec: padded, and after the predictor. */
#include "cuda/encode/encode.h"
#include "cuda/team.h"

enum { ROW_THREADS = 128, HORIZONTAL = 2, FLOATING_POINT = 3 };

typedef struct {
    const void *from;
    int filled, length; /* in samples: those that the raster has, and all */
    int samples, bands; /* of a pixel: in the block, and in the raster */
    unsigned char *to;
} BlockRow;

MATH_FN uint64_t row_sample(const BlockRow *row, int index, int size, bool is_packed)
{
    if (index < 0 || index >= row->filled)
        return 0;
    const size_t at = (size_t)index * (size_t)(is_packed ? 1 : row->bands);
    return size == 1   ? ((const uint8_t *)row->from)[at]
           : size == 2 ? ((const uint16_t *)row->from)[at]
           : size == 4 ? ((const uint32_t *)row->from)[at]
                       : ((const uint64_t *)row->from)[at];
}

MATH_FN void put_sample(const BlockRow *row, int index, int size, uint64_t value)
{
    if (size == 1)
        row->to[index] = (uint8_t)value;
    else if (size == 2)
        ((uint16_t *)row->to)[index] = (uint16_t)value;
    else if (size == 4)
        ((uint32_t *)row->to)[index] = (uint32_t)value;
    else
        ((uint64_t *)row->to)[index] = value;
}

/* As libtiff's fpDiff: all the highest bytes come first, and differences run on across planes. */
MATH_FN void put_planes(const BlockRow *row, int index, int size, bool is_packed)
{
    const uint64_t value = row_sample(row, index, size, is_packed);
    const int left = index - row->samples;
    const uint64_t before = left >= 0 ? row_sample(row, left, size, is_packed)
                                      : row_sample(row, left + row->length, size, is_packed) >> 8;
    for (int plane = 0; plane < size; plane++) {
        const int shift = 8 * (size - 1 - plane);
        row->to[plane * row->length + index] = (uint8_t)((value >> shift) - (before >> shift));
    }
}

/* Returns whether this thread met a sample that is not blank. */
MATH_FN bool arrange_samples(const ArrangeArgs *args, BlockRow row, int size, bool is_packed)
{
    if (args->predictor == FLOATING_POINT) {
        EACH (i, row.length)
            put_planes(&row, i, size, is_packed);
    } else if (args->predictor == HORIZONTAL) {
        EACH (i, row.length)
            put_sample(&row, i, size,
                       row_sample(&row, i, size, is_packed) -
                           row_sample(&row, i - row.samples, size, is_packed));
    } else {
        EACH (i, row.length)
            put_sample(&row, i, size, row_sample(&row, i, size, is_packed));
    }
    EACH (i, row.filled)
        if (row_sample(&row, i, size, is_packed) != args->blank)
            return true;
    return false;
}

MATH_FN bool arrange_sized(const ArrangeArgs *args, BlockRow row, int size)
{
    return row.samples == row.bands ? arrange_samples(args, row, size, true)
                                    : arrange_samples(args, row, size, false);
}

MATH_FN void arrange_row(const ArrangeArgs *args, int number, int block)
{
    const Window window = args->from.window;
    const int size = pixel_size(args->from.type);
    const int columns = (window.width - 1) / args->width + 1;
    const int x = block / args->planes % columns * args->width;
    const int y = block / args->planes / columns * args->height + number;
    const size_t first =
        raster_index(&args->from, window.x + x, window.y + min_int(y, window.height - 1)) +
        (size_t)(block % args->planes);
    const BlockRow row = {(const char *)args->from.samples + first * (size_t)size,
                          y < window.height ? min_int(args->width, window.width - x) * args->samples
                                            : 0,
                          args->width * args->samples,
                          args->samples,
                          args->from.bands,
                          args->to.bytes + (size_t)block * args->to.stride +
                              (size_t)(number * args->width * args->samples * size)};
    if (size == 1   ? arrange_sized(args, row, 1)
        : size == 2 ? arrange_sized(args, row, 2)
        : size == 4 ? arrange_sized(args, row, 4)
                    : arrange_sized(args, row, 8))
        raise_flags(&args->has_data[block], 1);
}

DEFINE_TEAM_KERNEL(arrange_blocks, ArrangeArgs, char, ROW_THREADS,
                   ((void)shared, arrange_row(args, x, y)))
