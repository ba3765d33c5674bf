/* cuda_texture. Bands that differ only in their feature are bands of one step. */
#include "cuda/pixelfunc/texture.h"
#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/ops/pixelfunc/chain/filter_step.h"
#include "gdalplugin/ops/pixelfunc/chain/planes.h"

enum { LARGEST_TEXTURE_WINDOW = 101, MOST_LEVELS = 256, DIRECTIONS = 4, SHORTEST_RUN = 32 };

/* The co-occurrence features come in the order of TextureFeature. */
static const char FEATURES[] =
    "asm, entropy, idm, contrast, dissimilarity, correlation, alv, stddev";
enum { FEATURE_ALV = TEXTURE_FEATURE_COUNT };

typedef struct {
    int size, levels, distance;
    int direction; /* DIRECTIONS for the mean of all */
    bool partial;
    double low, high;
} Matrices;

typedef struct {
    Matrices matrices;
    TextureFeature feature_of_band[TEXTURE_FEATURE_COUNT];
    size_t c_log_c, closeness;
} TextureDetails;

static int most_pairs(const Matrices *matrices)
{
    return matrices->size * (matrices->size - matrices->distance);
}

static int level_pairs(const Matrices *matrices)
{
    return matrices->levels * (matrices->levels + 1) / 2;
}

/* The device has a table for each of its threads, so it hashes to save memory. The host has one,
 * and hashes only where clearing a full one would take longer. */
static unsigned table_slots(const Matrices *matrices, bool on_host)
{
    int slots = 4;
    while (slots < 2 * most_pairs(matrices))
        slots *= 2;
    return (unsigned)(level_pairs(matrices) <= (on_host ? 64 : 1) * slots ? level_pairs(matrices)
                                                                          : slots);
}

/* Long enough that filling the first window is a small part of the work. */
static int run_length(const Matrices *matrices)
{
    return max_int(SHORTEST_RUN, 2 * matrices->size);
}

static bool counts_cells(const Step *step)
{
    const TextureDetails *details = step->details;
    bool counts = false;
    for (int band = 0; band < step->bands; band++)
        counts |= details->feature_of_band[band] <= TEXTURE_ENTROPY;
    return counts;
}

static Raster quantise(const StepRun *run, const Matrices *matrices)
{
    const Window window =
        window_grown(run->target.raster.window, run->step->reach, run->step->reach);
    const QuantiseArgs args = {run->inputs[0], lane_alloc_raster(run->lane, window, 1, PIXEL_I16),
                               matrices->low, matrices->high - matrices->low, matrices->levels};
    lane_launch(run->lane, &pixelfunc_quantise, &args, window.width, window.height);
    return args.levels;
}

static void run_texture(const StepRun *run)
{
    const TextureDetails *details = run->step->details;
    const Matrices *matrices = &details->matrices;
    const bool all_directions = matrices->direction == DIRECTIONS;
    const bool on_host = lane_job(run->lane)->backend == &host_backend;
    const unsigned slots = table_slots(matrices, on_host);
    TextureArgs args = {.levels = quantise(run, matrices),
                        .features = run->target.raster,
                        .radius = run->step->reach,
                        .distance = matrices->distance,
                        .first_direction = all_directions ? 0 : matrices->direction,
                        .direction_count = all_directions ? DIRECTIONS : 1,
                        .partial = matrices->partial,
                        .run = run_length(matrices),
                        .c_log_c = (const int64_t *)(run->constants + details->c_log_c),
                        .closeness = (const int64_t *)(run->constants + details->closeness),
                        .table_stride = on_host ? 0 : slots,
                        .slots = slots,
                        .hashed = slots < (unsigned)level_pairs(matrices)};
    memcpy(args.feature_of_band, details->feature_of_band, sizeof args.feature_of_band);
    const int columns = args.features.window.width;
    const int runs = (args.features.window.height + args.run - 1) / args.run;
    const size_t entries = ((size_t)columns * (size_t)runs - 1) * args.table_stride + slots;
    if (counts_cells(run->step))
        args.tables = lane_alloc(run->lane, entries * sizeof(uint32_t));
    lane_launch_steps(run->lane, &pixelfunc_texture, &args, columns, runs,
                      run->step->nanoseconds * args.run);
}

static bool add_tables(Chain *chain, TextureDetails *details)
{
    const int counts = 2 * most_pairs(&details->matrices) + 1;
    int64_t *table = chain_add_constants(chain, (size_t)counts * sizeof *table, &details->c_log_c);
    for (int c = 0; table && c < counts; c++)
        table[c] = c ? llround(c * log2(c) * TEXTURE_UNIT) : 0;
    const int levels = details->matrices.levels;
    if (table)
        table = chain_add_constants(chain, (size_t)levels * sizeof *table, &details->closeness);
    for (int d = 0; table && d < levels; d++)
        table[d] = llround(TEXTURE_UNIT / (1 + d * d));
    return table != NULL;
}

static bool shares_pass(const Step *step, const Matrices *b, Value input)
{
    if (step->run != run_texture)
        return false;
    const Matrices *a = &((const TextureDetails *)step->details)->matrices;
    const Value own = step->inputs[0];
    return own.step == input.step && own.band == input.band &&
           (own.nodata == input.nodata || (isnan(own.nodata) && isnan(input.nodata))) &&
           a->size == b->size && a->levels == b->levels && a->distance == b->distance &&
           a->direction == b->direction && a->partial == b->partial && a->low == b->low &&
           a->high == b->high;
}

/* The step for these matrices. A new one has no bands yet. */
static bool find_pass(Chain *chain, const Matrices *matrices, Value input, Value *pass)
{
    for (int i = 0; i < chain->step_count; i++) {
        *pass = (Value){i, 0, NAN, NAN, 0};
        if (shares_pass(&chain->steps[i], matrices, input))
            return true;
    }
    TextureDetails details = {.matrices = *matrices};
    /* The last run of a unit may be short, but has a whole table. */
    const double table_bytes = 1.25 * table_slots(matrices, false) * sizeof(uint32_t);
    const Step step = {.run = run_texture,
                       .details = &details,
                       .inputs = &input,
                       .input_count = 1,
                       .storage = storage_plain(PIXEL_F64),
                       .reach = matrices->size / 2,
                       .scratch_bytes = sizeof(int16_t) + table_bytes / run_length(matrices),
                       .nanoseconds = 90.0 * matrices->size};
    return add_tables(chain, &details) && chain_add_step(chain, step, sizeof details, pass);
}

static bool add_feature(const Call *call, const Matrices *matrices, TextureFeature feature,
                        Value *result)
{
    Value pass = {0};
    if (!find_pass(call->chain, matrices, call->inputs[0], &pass))
        return false;
    Step *step = &call->chain->steps[pass.step];
    TextureDetails *details = step->details;
    while (pass.band < step->bands && details->feature_of_band[pass.band] != feature)
        pass.band++;
    if (pass.band == step->bands)
        details->feature_of_band[step->bands++] = feature;
    return chain_convert(call->chain, pass, call->storage, result);
}

static bool add_local_variance(const Call *call, const Matrices *matrices, Reduction reduction,
                               Value *result)
{
    Filter filter = {.pass_count = 1,
                     .iterations = 1,
                     .reduction = reduction,
                     .gaps = {NAN, matrices->partial, true, NAN}};
    return tap_list_add(call->chain, &filter.passes[0], NULL, matrices->size, matrices->size,
                        false) &&
           chain_add_filter(call->chain, &filter, call->inputs[0], call->storage, result);
}

bool add_texture(const Call *call, Value *result)
{
    const Arguments *arguments = &call->arguments;
    argument_require(arguments, "feature", FEATURES);
    const int feature = argument_choice(arguments, "feature", FEATURES, 0);
    const bool is_variance = feature >= FEATURE_ALV;
    if (!is_variance && !call->byte_source) {
        const char *hint = "min and max for the grey levels of any type but Byte; "
                           "gdalinfo -mm shows the source's range";
        argument_require(arguments, "min", hint);
        argument_require(arguments, "max", hint);
    }
    Matrices matrices = {
        .size = argument_size(arguments, "size", is_variance ? 3 : 7, 3, LARGEST_TEXTURE_WINDOW),
        .levels = argument_integer(arguments, "levels", 32, 2, MOST_LEVELS),
        .direction = argument_choice(arguments, "direction", "0, 45, 90, 135, all", DIRECTIONS),
        .partial = argument_flag(arguments, "partial", false),
        .low = argument_number(arguments, "min", 0),
        .high = argument_number(arguments, "max", 256)};
    matrices.distance = argument_integer(arguments, "distance", 1, 1, matrices.size - 1);
    if (!is_variance && !(matrices.high > matrices.low && isfinite(matrices.high - matrices.low)))
        argument_fail(arguments, "max", "must be above min");
    if (problem_found(arguments->problem))
        return false;
    if (is_variance)
        return add_local_variance(call, &matrices,
                                  feature == FEATURE_ALV ? FILTER_VARIANCE : FILTER_STDDEV, result);
    return add_feature(call, &matrices, (TextureFeature)feature, result);
}
