#include "gdalplugin/support/introsort.h"

/* Runs this short are left to the insertion sort. */
enum { SHORT_RUN = 16 };

static void swap(Keyed *a, Keyed *b)
{
    const Keyed held = *a;
    *a = *b;
    *b = held;
}

static Keyed *median_of(Keyed *a, Keyed *b, Keyed *c)
{
    Keyed *low = a->key < b->key ? a : b;
    Keyed *high = low == a ? b : a;
    return high->key < c->key ? high : low->key < c->key ? c : low;
}

/* Returns how many items lie before the cut. The pivot stays first. */
static int split(Keyed *items, int count)
{
    swap(items, median_of(&items[1], &items[count / 2], &items[count - 1]));
    const double pivot = items[0].key;
    for (int left = 1, right = count - 1;; swap(&items[left++], &items[right--])) {
        while (items[left].key < pivot)
            left++;
        while (pivot < items[right].key)
            right--;
        if (left >= right)
            return left;
    }
}

void introsort(Keyed *items, int count)
{
    while (count > SHORT_RUN) {
        const int cut = split(items, count);
        introsort(items + cut, count - cut);
        count = cut;
    }
    for (int i = 1; i < count; i++)
        for (int at = i; at > 0 && items[at].key < items[at - 1].key; at--)
            swap(&items[at], &items[at - 1]);
}
