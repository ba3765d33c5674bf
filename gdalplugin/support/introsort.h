/* Sorting as libstdc++'s std::sort does it, for results that depend on where equal keys end up. */
#pragma once

typedef struct {
    double key;
    int index;
} Keyed;

/* By rising key, none of which is NaN. std::sort turns to a heap after 2 log2(count) uneven splits
 * in a row; this does not, and equal keys may then lie in another order. */
void introsort(Keyed *items, int count);
