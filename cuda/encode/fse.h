/* Finite state entropy coding, as in section 4.1 of RFC 8878, with 64 states. For one thread. */
#pragma once

#include "cuda/encode/bits.h"

enum { STATE_BITS = 6, STATES = 1 << STATE_BITS, MOST_FSE_SYMBOLS = 53 };

typedef struct {
    uint8_t counts[MOST_FSE_SYMBOLS], firsts[MOST_FSE_SYMBOLS];
    uint8_t states[STATES];  /* symbol after symbol, each one's in rising order */
    uint8_t symbols[STATES]; /* by state */
} FseTable;

/* Each state goes where it saves most. Symbol 0 always has a share, and must not be the only one
 * that occurs. */
MATH_FN void fse_share_out(int8_t *shares, const unsigned *counts, int symbols)
{
    int left = STATES;
    for (int symbol = 0; symbol < symbols; symbol++)
        left -= shares[symbol] = (int8_t)(counts[symbol] > 0 || symbol == 0);
    for (; left > 0; left--) {
        int best = 0;
        for (int symbol = 1; symbol < symbols; symbol++)
            if (counts[symbol] * (2U * (unsigned)shares[best] + 1) >
                counts[best] * (2U * (unsigned)shares[symbol] + 1))
                best = symbol;
        shares[best]++;
    }
}

/* `shares` add up to STATES. One of -1 counts as 1, and gets one of the last states. */
MATH_FN void fse_build(FseTable *table, const int8_t *shares, int symbols)
{
    enum { STEP = STATES / 2 + STATES / 8 + 3 };
    int end = STATES;
    for (int symbol = 0; symbol < symbols; symbol++)
        if (shares[symbol] < 0)
            table->symbols[--end] = (uint8_t)symbol;
    for (int symbol = 0, state = 0, first = 0; symbol < symbols; symbol++) {
        table->firsts[symbol] = (uint8_t)first;
        table->counts[symbol] = 0;
        first += shares[symbol] < 0 ? 1 : shares[symbol];
        for (int i = 0; i < shares[symbol]; i++) {
            table->symbols[state] = (uint8_t)symbol;
            do
                state = (state + STEP) % STATES;
            while (state >= end);
        }
    }
    for (int state = 0; state < STATES; state++) {
        const int symbol = table->symbols[state];
        table->states[table->firsts[symbol] + table->counts[symbol]++] = (uint8_t)state;
    }
}

/* Symbols are coded from the last. Its state is one that takes bits to leave, if it has any rival:
 * that is how a reader of Huffman weights finds their end. */
MATH_FN unsigned fse_last_state(const FseTable *table, unsigned symbol)
{
    return table->states[table->firsts[symbol]];
}

/* Returns the symbol's state from which the bits that it writes lead to `next`. */
MATH_FN unsigned fse_put(BitWriter *writer, const FseTable *table, unsigned symbol, unsigned next)
{
    const unsigned count = table->counts[symbol];
    const unsigned target = STATES + next;
    unsigned bits = STATE_BITS - top_bit(count);
    bits -= target >> bits < count;
    put_bits(writer, low_bits(target, bits), bits);
    return table->states[table->firsts[symbol] + (target >> bits) - count];
}

/* Describes shares of which none is -1. */
MATH_FN void fse_put_shares(BitWriter *writer, const int8_t *shares)
{
    put_bits(writer, STATE_BITS - 5, 4);
    for (unsigned left = STATES + 1; left > 1; left -= (unsigned)*shares++) {
        const unsigned bits = top_bit(left);
        const unsigned short_values = (2U << bits) - 1 - left;
        const unsigned value = (unsigned)*shares + 1;
        put_bits(writer, value >> bits ? value + short_values : value,
                 bits + (value >= short_values));
        if (*shares == 0)
            put_bits(writer, 0, 2); /* no further zeros are implied */
    }
    pad_to_byte(writer);
}

/* A stream is read from its end, where this bit marks the start. */
MATH_FN void end_backward_stream(BitWriter *writer)
{
    put_bits(writer, 1, 1);
    pad_to_byte(writer);
}
