/* Bit streams that fill each byte from its lowest bit, as DEFLATE's and ZSTD's do. Several threads
 * may write their own stretches of one stream, which must be zero before. */
#pragma once

#include <stdint.h>

#include "cuda/team.h"

typedef struct {
    unsigned *words; /* NULL only measures */
    unsigned position;
    uint64_t pending; /* the bits of the word at `position` */
} BitWriter;

MATH_FN BitWriter bits_at(unsigned *words, unsigned position)
{
    const BitWriter writer = {words, position, 0};
    return writer;
}

/* `value` has at most `count` bits, which is at most 32. */
MATH_FN void put_bits(BitWriter *writer, unsigned value, unsigned count)
{
    const unsigned used = writer->position % 32;
    writer->pending |= (uint64_t)value << used;
    if (used + count >= 32) {
        if (writer->words)
            team_or(&writer->words[writer->position / 32], (unsigned)writer->pending);
        writer->pending >>= 32;
    }
    writer->position += count;
}

MATH_FN void pad_to_byte(BitWriter *writer)
{
    put_bits(writer, 0, (8 - writer->position % 8) % 8);
}

/* Returns the position. */
MATH_FN unsigned end_bits(const BitWriter *writer)
{
    if (writer->words && writer->pending)
        team_or(&writer->words[writer->position / 32], (unsigned)writer->pending);
    return writer->position;
}

/* The place of the highest bit of a value other than 0. */
MATH_FN unsigned top_bit(unsigned value)
{
#ifdef __CUDACC__
    return 31 - __clz(value);
#else
    return 31 - (unsigned)__builtin_clz(value);
#endif
}

MATH_FN unsigned low_bits(unsigned value, unsigned count)
{
    return value & ((1U << count) - 1);
}

/* For one thread: replaces each value by `start` and those before it. Returns the end. */
MATH_FN unsigned running_sums(unsigned *values, int count, unsigned start)
{
    for (int i = 0; i < count; i++) {
        const unsigned value = values[i];
        values[i] = start;
        start += value;
    }
    return start;
}
