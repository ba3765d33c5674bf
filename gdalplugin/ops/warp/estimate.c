#include "gdalplugin/ops/warp/estimate.h"

#include "gdalplugin/support/system.h"

/* Stock's costs are in nanoseconds on one core. */
#define PIXEL_NS 5.0
#define EXACT_TRANSFORM_NS 150.0

/* The host back end takes about so many times as long, and with AVX2 forms no longer. */
#define HOST_SLOWNESS 1.5
/* The widest filters whose time on the host is known. */
#define MOST_SHRINK_ON_CPU 4
#define MOST_SHARE_WITHOUT_FORMS 0.1
/* What a piece may hold of the source, with sixteen lanes and the default cap. */
#define PIECE_BYTES (24.0 * MIB)

enum { FEWEST_SPREAD_ROWS = 16 };

static double shrink_of(const WarpSetup *setup, const char *option, int from, double extra, int to)
{
    const double scale = list_number(setup->options->papszWarpOptions, option, 0);
    return scale > 0 && setup->args.method <= WARP_LANCZOS ? 1 / scale
                                                           : fmax(from - extra, 1) / max_int(to, 1);
}

Spread chunk_spread(const WarpSetup *setup, const Chunk *chunk)
{
    const WarpMethod method = setup->args.method;
    const int sides[2] = {chunk->source.width, chunk->source.height};
    Spread spread = {
        .shrink = {
            shrink_of(setup, "XSCALE", sides[0], chunk->extra_x, chunk->destination.width),
            shrink_of(setup, "YSCALE", sides[1], chunk->extra_y, chunk->destination.height)}};
    const bool widens = !uses_four_samples(method, 1 / spread.shrink[0], 1 / spread.shrink[1]);
    for (int axis = 0; axis < 2; axis++) {
        const double shrink = spread.shrink[axis];
        const double taps = method > WARP_LANCZOS
                                ? shrink + 1
                                : 2 * filter_radius(method) * (widens ? fmax(shrink, 1) : 1);
        spread.taps[axis] = fmax(1, fmin(taps, sides[axis]));
    }
    return spread;
}

double source_pixel_bytes(const WarpSetup *setup)
{
    const bool has_alpha = setup->source_alpha.band != NULL;
    return (double)(setup->args.bands + has_alpha) * pixel_size(setup->type) + setup->has_mask_band;
}

static bool sorts(WarpMethod method)
{
    return method >= WARP_MEDIAN && method <= WARP_Q3;
}

double steps_per_tap(const WarpSetup *setup)
{
    const WarpMethod method = setup->args.method;
    const double channels = setup->args.bands * (pixel_is_complex(setup->type) ? 2 : 1);
    /* A quantile passes over its box for each bit in which the values differ. */
    if (sorts(method))
        return channels * 2 * fmin(8 * pixel_size(setup->type), 16);
    if (method == WARP_MODE) /* each tap waits for its tally */
        return channels * (pixel_size(setup->type) == 1 ? 24 : 52);
    return channels * (method == WARP_AVERAGE ? 5 : method > WARP_LANCZOS ? 3 : 1);
}

bool spreads_rows(WarpMethod method, double pixels, double rows)
{
    return method >= WARP_BILINEAR && method <= WARP_SPLINE && pixels < GPU_THREADS / 4 &&
           rows >= FEWEST_SPREAD_ROWS;
}

double largest_pixel_bytes(const WarpSetup *setup, const Chunk *chunks, int count)
{
    double taps = 0;
    for (int i = 0; i < count && setup->args.method != WARP_SUM; i++) {
        const Spread spread = chunk_spread(setup, &chunks[i]);
        taps = fmax(taps, spread.taps[0] * spread.taps[1]);
    }
    return taps * source_pixel_bytes(setup);
}

/* For one output pixel of one band. */
static double stock_ns_per_sample(const WarpSetup *setup, Spread spread)
{
    const WarpMethod method = setup->args.method;
    const bool unmasked = has_unmasked_loop(setup) && !setup->args.destination.has_nodata;
    const double taps = spread.taps[0] * spread.taps[1];
    if (method == WARP_NEAREST)
        return unmasked ? 1 : 8;
    /* GWKAverageOrModeThread clears a table of every value for each pixel. */
    if (method == WARP_MODE && pixel_size(setup->type) == 2)
        return taps * 5 + 2000;
    if (method > WARP_LANCZOS)
        return taps * (method == WARP_SUM ? 100 : sorts(method) ? 12 : 3);
    if (!uses_four_samples(method, 1 / spread.shrink[0], 1 / spread.shrink[1]))
        return 15 + taps * (unmasked ? 0.4 : 0.8);
    if (method == WARP_CUBIC)
        return unmasked ? 8 : 80;
    return unmasked ? 5 : 25;
}

/* See WarpRules.float_cubic. */
static bool filters_in_floats(const WarpSetup *setup, Spread spread)
{
    const bool may_be_masked = setup->has_source_nodata || setup->has_mask_band ||
                               setup->source_alpha.band || setup->options->hCutline ||
                               setup->args.destination.has_nodata;
    return setup->args.method == WARP_CUBIC && setup->args.rules.float_cubic && !may_be_masked &&
           (setup->type == PIXEL_U8 || setup->type == PIXEL_U16) &&
           uses_four_samples(WARP_CUBIC, 1 / spread.shrink[0], 1 / spread.shrink[1]);
}

/* As compute_or_halve() cuts a chunk: until a piece's source, margins included, fits. */
static double count_pieces(const WarpSetup *setup, const Chunk *chunk, Spread spread)
{
    double sides[2] = {chunk->destination.width, chunk->destination.height};
    double pieces = 1;
    while (sides[0] * sides[1] > 1 &&
           fmin((sides[0] - 1) * spread.shrink[0] + spread.taps[0], chunk->source.width) *
                   fmin((sides[1] - 1) * spread.shrink[1] + spread.taps[1], chunk->source.height) *
                   source_pixel_bytes(setup) >
               PIECE_BYTES) {
        const int axis = sides[1] > sides[0];
        sides[axis] = ceil(sides[axis] / 2);
        pieces *= 2;
    }
    return fmin(pieces, (double)window_pixels(chunk->destination));
}

/* A launch takes as long as one of its threads, however few there are. */
static void add_thread_time(Estimate *sum, const WarpSetup *setup, const Chunk *chunk,
                            Spread spread)
{
    const double pieces = count_pieces(setup, chunk, spread);
    const double pixels = (double)window_pixels(chunk->destination) / pieces;
    const double steps = spreads_rows(setup->args.method, pixels, spread.taps[1])
                             ? 6 * spread.taps[0] + spread.taps[1] * (5 + steps_per_tap(setup))
                             : spread.taps[0] * spread.taps[1] * steps_per_tap(setup);
    sum->launch_seconds += launches_seconds(pieces, steps);
    sum->longest_thread = fmax(sum->longest_thread, steps);
}

static bool suits_cpu(const WarpSetup *setup, Spread spread)
{
    return has_unmasked_loop(setup) && !setup->args.shifts_vertically &&
           !setup->transformer.geolocates &&
           (setup->args.method == WARP_NEAREST ||
            fmax(spread.shrink[0], spread.shrink[1]) <= MOST_SHRINK_ON_CPU);
}

Estimate warp_estimate(const WarpSetup *setup, const Chunk *chunks, int count)
{
    const Transformer *transformer = &setup->transformer;
    const double bands = setup->args.bands;
    /* A row that begins or ends off a swath is not approximated, and most do. */
    const bool is_exact = !transformer->approximated || transformer->geolocates;
    const double transform_ns = is_exact && !transformer->affine ? EXACT_TRANSFORM_NS : 0;
    const int threads = clamp_int(
        requested_threads(gdal.CSLFetchNameValue(setup->options->papszWarpOptions, "NUM_THREADS")),
        1, usable_cores());
    Estimate sum = {.resamples = true};
    double *transform_seconds =
        transformer_suits_lanes(transformer) ? &sum.lane_seconds : &sum.caller_seconds;
    double seconds_without_forms = 0;
    for (int i = 0; i < count; i++) {
        const double from = (double)window_pixels(chunks[i].source);
        const double to = (double)window_pixels(chunks[i].destination);
        if (from == 0 || to == 0)
            continue;
        const Spread spread = chunk_spread(setup, &chunks[i]);
        /* GDAL gives each thread at least 65536 pixels. */
        const double working_threads = fmax(1, fmin(threads, to / 65536));
        const double pixel_ns =
            PIXEL_NS + transform_ns + bands * stock_ns_per_sample(setup, spread);
        sum.stock_seconds += 1e-9 * to * pixel_ns / working_threads;
        sum.stock_thread_seconds += 1e-9 * to * pixel_ns * (1 - 1 / working_threads);
        const bool has_forms = suits_cpu(setup, spread);
        const double host_seconds =
            1e-9 * to * (pixel_ns - transform_ns) * (has_forms ? 1 : HOST_SLOWNESS);
        sum.host_seconds += host_seconds;
        seconds_without_forms += has_forms ? 0 : host_seconds;
        const double double_taps =
            filters_in_floats(setup, spread) ? 0 : spread.taps[0] * spread.taps[1];
        sum.double_ops += to * bands * (20 + 3 * double_taps * (sorts(setup->args.method) ? 6 : 1));
        *transform_seconds += 1e-9 * to * transform_ns;
        if (setup->args.method != WARP_SUM)
            add_thread_time(&sum, setup, &chunks[i], spread);
    }
    /* A sliver at the edge may look like a large shrink, and must not decide for the rest. */
    sum.needs_gpu = seconds_without_forms > sum.host_seconds * MOST_SHARE_WITHOUT_FORMS;
    return sum;
}
