#include "cuda/pixelfunc/texture.h"

MATH_FN void quantise_pixel(const QuantiseArgs *args, int x, int y)
{
    int level = -1;
    if (window_has_pixel(&args->from.raster.window, x, y)) {
        const double value = load_operand(&args->from, x, y);
        const double scaled = (value - args->low) * args->level_count / args->range;
        if (!isnan(value))
            level = scaled >= args->level_count ? args->level_count - 1
                    : scaled > 0                ? (int)scaled
                                                : 0;
    }
    ((int16_t *)args->levels.samples)[raster_index(&args->levels, x, y)] = (int16_t)level;
}

DEFINE_KERNEL(pixelfunc_quantise, QuantiseArgs,
              quantise_pixel(args, args->levels.window.x + x, args->levels.window.y + y))

/* Sums over the pairs (i, j) in a window, and over the cells c of their symmetric matrix. */
typedef struct {
    uint32_t *table; /* if hashed, entries are key << 16 | count, and 0 where free */
    int pairs, gaps;
    int levels;           /* i + j */
    int level_squares;    /* i * i + j * j */
    int distances;        /* |i - j| */
    int distance_squares; /* (i - j) * (i - j) */
    int cell_squares;
    int64_t closeness, c_log_c;
} PairSums;

MATH_FN unsigned home_slot(const TextureArgs *args, unsigned key)
{
    return key * 40503U & (args->slots - 1);
}

/* Linear probing must find no free slot between an entry and its home. */
MATH_FN void free_slot(const TextureArgs *args, uint32_t *table, unsigned hole)
{
    const unsigned mask = args->slots - 1;
    for (unsigned slot = (hole + 1) & mask; table[slot]; slot = (slot + 1) & mask) {
        if (((slot - home_slot(args, table[slot] >> 16)) & mask) >= ((slot - hole) & mask)) {
            table[hole] = table[slot];
            hole = slot;
        }
    }
    table[hole] = 0;
}

/* Adds 1 or -1 to a key's count, and returns the lower of the old count and the new. */
MATH_FN int recount(const TextureArgs *args, uint32_t *table, unsigned key, int change)
{
    if (!args->hashed) {
        table[key] += (uint32_t)change;
        return (int)table[key] - (change > 0);
    }
    unsigned slot = home_slot(args, key);
    uint32_t entry = table[slot];
    while (entry && entry >> 16 != key) {
        slot = (slot + 1) & (args->slots - 1);
        entry = table[slot];
    }
    const int count = (int)(entry & 0xffff) + change;
    if (count)
        table[slot] = key << 16 | (unsigned)count;
    else
        free_slot(args, table, slot);
    return change > 0 ? count - 1 : count;
}

MATH_FN void tally_pair(const TextureArgs *args, PairSums *tally, int low, int high, int change)
{
    const int distance = high - low;
    tally->pairs += change;
    tally->levels += change * (low + high);
    tally->level_squares += change * (low * low + high * high);
    tally->distances += change * distance;
    tally->distance_squares += change * distance * distance;
    tally->closeness += change * args->closeness[distance];
    if (!tally->table)
        return;
    /* A pair adds 2 to one cell on the diagonal, or 1 to each of two cells. */
    const int step = distance ? 1 : 2;
    const int cells = change * (3 - step);
    const int from =
        step * recount(args, tally->table, (unsigned)(high * (high + 1) / 2 + low), change);
    tally->cell_squares += cells * step * (2 * from + step);
    tally->c_log_c += cells * (args->c_log_c[from + step] - args->c_log_c[from]);
}

MATH_FN const int16_t *level_at(const TextureArgs *args, int x, int y)
{
    return (const int16_t *)args->levels.samples + raster_index(&args->levels, x, y);
}

/* The pairs of the window around column x whose lower pixel is in row y. */
MATH_FN void tally_row(const TextureArgs *args, PairSums *tally, int x, int y, int dx, int dy,
                       int change)
{
    const int left = x - args->radius + max_int(0, -dx);
    const int count = 2 * args->radius + 1 - max_int(dx, -dx);
    const int16_t *firsts = level_at(args, left, y);
    const int16_t *seconds = level_at(args, left + dx, y + dy);
    for (int i = 0; i < count; i++) {
        const int low = min_int(firsts[i], seconds[i]);
        if (low >= 0)
            tally_pair(args, tally, low, max_int(firsts[i], seconds[i]), change);
    }
}

MATH_FN int gaps_in_row(const TextureArgs *args, int x, int y)
{
    const int16_t *levels = level_at(args, x - args->radius, y);
    int gaps = 0;
    for (int i = 0; i <= 2 * args->radius; i++)
        gaps += levels[i] < 0;
    return gaps;
}

MATH_FN double feature_of(const TextureArgs *args, const PairSums *tally, TextureFeature feature)
{
    const double pairs = tally->pairs;
    const int total = 2 * tally->pairs;
    const double spread =
        (double)total * tally->level_squares - (double)tally->levels * tally->levels;
    switch (feature) {
    case TEXTURE_ASM: return tally->cell_squares / (4 * pairs * pairs);
    case TEXTURE_ENTROPY:
        return (double)(args->c_log_c[total] - tally->c_log_c) / (total * TEXTURE_UNIT);
    case TEXTURE_IDM: return (double)tally->closeness / (pairs * TEXTURE_UNIT);
    case TEXTURE_CONTRAST: return tally->distance_squares / pairs;
    case TEXTURE_DISSIMILARITY: return tally->distances / pairs;
    default: return spread == 0 ? 0 : 1 - (double)total * tally->distance_squares / spread;
    }
}

/* The directions' values are summed in place, and the last one makes them a mean. */
MATH_FN void add_features(const TextureArgs *args, const PairSums *tally, int x, int y, int turn)
{
    const bool known = tally->pairs && (args->partial ? *level_at(args, x, y) >= 0 : !tally->gaps);
    double *sums = (double *)args->features.samples + raster_index(&args->features, x, y);
    for (int band = 0; band < args->features.bands; band++) {
        const double value =
            known ? feature_of(args, tally, args->feature_of_band[band]) : (double)NAN;
        const double sum = turn ? sums[band] + value : value;
        sums[band] = turn == args->direction_count - 1 ? sum / args->direction_count : sum;
    }
}

/* Slides the window down: a row of pairs enters at the bottom, and one leaves at the top. */
MATH_FN void slide_down(const TextureArgs *args, uint32_t *table, int x, int top, int end, int turn)
{
    const int direction = args->first_direction + turn;
    const int dx = direction == 2 ? 0 : direction == 3 ? -args->distance : args->distance;
    const int dy = direction == 0 ? 0 : -args->distance;
    const int radius = args->radius;
    PairSums tally = {table, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    for (unsigned slot = 0; table && slot < args->slots; slot++)
        table[slot] = 0;
    for (int bottom = top - radius; bottom < end + radius; bottom++) {
        const int y = bottom - radius;
        tally.gaps += gaps_in_row(args, x, bottom);
        if (bottom + dy >= top - radius)
            tally_row(args, &tally, x, bottom, dx, dy, 1);
        if (y < top)
            continue;
        add_features(args, &tally, x, y, turn);
        tally.gaps -= gaps_in_row(args, x, y - radius);
        tally_row(args, &tally, x, y - radius - dy, dx, dy, -1);
    }
}

MATH_FN void texture_run(const TextureArgs *args, int column, int run)
{
    const Window *window = &args->features.window;
    const size_t item = (size_t)run * (size_t)window->width + (size_t)column;
    uint32_t *table = args->tables ? args->tables + item * args->table_stride : NULL;
    const int top = window->y + run * args->run;
    const int end = min_int(top + args->run, window->y + window->height);
    for (int turn = 0; turn < args->direction_count; turn++)
        slide_down(args, table, window->x + column, top, end, turn);
}

DEFINE_KERNEL_SHAPED(pixelfunc_texture, TextureArgs, 64, 1, texture_run(args, x, y))
