/* The most common value. Ties go to the value that got there first, so the scan order counts. */
#include "cuda/warp/box.h"
#include "cuda/warp/kernels.h"
#include "cuda/warp/output.h"

/* An open hash table whose size is a power of two. */
typedef struct {
    Tally *tallies;
    int size;
} TallyTable;

/* The table must have a free place. */
MATH_FN Tally *find_tally(const TallyTable *table, uint64_t key)
{
    /* A whole number's double differs from the next only in its upper half. */
    const unsigned hash = (unsigned)((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> 33);
    for (unsigned probe = hash;; probe++) {
        Tally *tally = &table->tallies[probe & (unsigned)(table->size - 1)];
        if (!tally->first || tally->key == key)
            return tally;
    }
}

typedef struct {
    bool found;
    double value;
    uint64_t key;
    float weight;
    int pixel;
    double last_density;
} Leader;

/* GDAL counts these types in an array, and keeps a list for the others. */
MATH_FN bool is_counted_in_bins(const WarpArgs *args, PixelType type)
{
    if (args->rules.mode_native && args->shifts_vertically)
        return false;
    return type == PIXEL_U8 || type == PIXEL_U16 || type == PIXEL_I16 ||
           (type == PIXEL_I8 && args->rules.mode_native);
}

MATH_FN bool keeps_all_64_bits(const WarpArgs *args, PixelType type)
{
    return pixel_is_wide_integer(type) && args->rules.mode_native && !args->shifts_vertically;
}

/* Equal values get equal keys. For 64-bit integers the keys also have the values' order. */
MATH_FN uint64_t key_of(const WarpArgs *args, const SourceChannel *channel, int pixel, double value)
{
    uint64_t key;
    if (keeps_all_64_bits(args, channel->type)) {
        key = ((const uint64_t *)
                   args->source.raster.samples)[pixel * channel->stride + channel->band];
        return channel->type == PIXEL_I64 ? key ^ 1ULL << 63 : key;
    }
    value = isnan(value) ? (double)NAN : value + 0.0;
    memcpy(&key, &value, sizeof key);
    return key;
}

MATH_FN bool wins_tie(const WarpArgs *args, PixelType type, const Leader *leader, double value,
                      uint64_t key)
{
    const bool by_key = keeps_all_64_bits(args, type);
    if (args->ties == TIES_MIN)
        return by_key ? key < leader->key : value < leader->value;
    return args->ties == TIES_MAX && (by_key ? key > leader->key : value > leader->value);
}

MATH_FN Leader find_mode(const WarpArgs *args, const SourceChannel *channel, const Box *box,
                         const TallyTable *table)
{
    const bool binned = is_counted_in_bins(args, channel->type);
    Leader leader = {false, -1, 0, 0, 0, 0};
    for (int i = 0; i < table->size; i++)
        table->tallies[i].first = 0;
    int room = table->size - table->size / 4; /* a fuller table has long searches */
    BoxCell cell = before_first_cell(box);
    while (next_cell(&args->source, channel, box, &cell)) {
        const double value =
            binned || args->rules.mode_native ? cell.tap.value : (float)cell.tap.value;
        const uint64_t key = key_of(args, channel, cell.pixel, value);
        Tally *tally = find_tally(table, key);
        if (!tally->first && room-- == 0) {
            note_status(args, STATUS_TALLIES_FULL);
            leader.found = false;
            return leader;
        }
        const bool seen = tally->first && (args->rules.mode_native || !isnan(value));
        const float weight = (seen ? tally->weight : 0) +
                             (args->rules.mode_weighted ? (float)cell_weight(box, &cell) : 1);
        tally->key = key;
        tally->weight = weight;
        tally->first = seen ? tally->first : cell.pixel + 1;
        /* In GDAL's list a value cannot take the lead when it first appears. */
        const bool ahead =
            weight > leader.weight ||
            (weight == leader.weight && wins_tie(args, channel->type, &leader, value, key));
        if (binned ? ahead : !leader.found || (seen && ahead)) {
            leader.value = value;
            leader.key = key;
            leader.weight = weight;
            leader.pixel = tally->first - 1;
        }
        leader.found = true;
    }
    /* Of values that count as equal, such as the two zeros, GDAL keeps the first. */
    if (leader.found && !binned) {
        const double first = tap_value(&args->source, channel, leader.pixel);
        leader.value = args->rules.mode_native ? first : (float)first;
    }
    /* Before weights came in, a mode of -1 in the bins passed for none. */
    leader.found = leader.found && !(binned && !args->rules.mode_weighted && leader.value == -1);
    leader.last_density = cell.tap.density;
    return leader;
}

MATH_FN TallyTable table_for(const WarpArgs *args, const Box *box, size_t pixel, Tally *local)
{
    const int most = args->scratch ? args->scratch_items : LOCAL_TALLIES;
    const double cells = (double)(box->x.end - box->x.first) * (box->y.end - box->y.first);
    TallyTable table = {args->scratch ? (Tally *)args->scratch + pixel * (size_t)most : local, 4};
    while (table.size < most && table.size < 2 * cells)
        table.size *= 2;
    return table;
}

MATH_FN void mode_at(const WarpArgs *args, PixelType type, int x, int y)
{
    Box box = {0};
    if (!find_box(args, x, y, &box))
        return;
    Tally local[LOCAL_TALLIES];
    const TallyTable table = table_for(args, &box, piece_index(args, x, y), local);
    WarpOutput output = output_begin(args, x, y);
    for (int band = 0; band < args->bands; band++) {
        const SourceChannel channel = channel_of(args, type, band);
        const Leader leader = find_mode(args, &channel, &box, &table);
        if (leader.found && keeps_all_64_bits(args, type)) {
            copy_sample(8, args->destination.raster.samples, output.at + (size_t)band,
                        args->source.raster.samples,
                        (size_t)leader.pixel * (size_t)channel.stride + (size_t)band);
            avoid_nodata(args, type, output.at, band, leader.value);
            output.written = true;
        } else if (leader.found) {
            const Sample sample = {leader.value, 1};
            output_put(args, &output, &channel, sample, box.z);
        } else if (output.written) { /* GDAL then stores what its variables last held */
            const Sample leftover = {0, leader.last_density};
            output_blend(args, &output, &channel, leftover);
        }
    }
    output_end(args, type, &output, 1);
}

DEFINE_FAMILY(warp_mode, mode_at)
