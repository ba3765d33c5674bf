/* Stock's costs are in nanoseconds on one core, and err low: a job wrongly left to stock loses
 * only a gain, but one wrongly taken loses CUDA's start. */
#include "gdalplugin/warp/estimate.h"

#include "gdalplugin/support/system.h"

#define PIXEL_NS 5.0
#define EXACT_TRANSFORM_NS 150.0
#define BYTE_MOVED_NS 0.4
/* One GPU thread walks a whole box or filter, at about this much a tap. */
#define SERIAL_TAP_NS 40.0
#define RESIDENT_THREADS 20000.0

/* For one output pixel of one band. */
typedef struct {
    double taps, stock_ns;
} Work;

static Work work_per_sample(const WarpSetup *setup, double shrink)
{
    const WarpMethod method = setup->args.method;
    const bool unmasked = has_unmasked_loop(setup) && !setup->args.destination.has_nodata;
    if (method == WARP_NEAREST)
        return (Work){1, unmasked ? 1 : 8};
    if (method > WARP_LANCZOS) {
        const double cells = (shrink + 1) * (shrink + 1);
        const bool sorts = method >= WARP_MEDIAN && method <= WARP_Q3;
        return (Work){cells * (sorts ? 6 : 1), cells * (method == WARP_SUM ? 100 : sorts ? 12 : 3)};
    }
    if (uses_four_samples(method, 1 / shrink, 1 / shrink))
        return method == WARP_CUBIC ? (Work){16, unmasked ? 8 : 80} : (Work){4, unmasked ? 5 : 25};
    const double side = 2 * filter_radius(method) * fmax(shrink, 1);
    return (Work){side * side, 15 + side * side * (unmasked ? 0.4 : 0.8)};
}

Estimate warp_estimate(const WarpSetup *setup, const Chunk *chunks, int count, Share share)
{
    const Transformer *transformer = &setup->transformer;
    const double bands = setup->args.bands;
    const double transform_ns =
        transformer->approximated || transformer->affine ? 0 : EXACT_TRANSFORM_NS;
    const int threads = clamp_int(
        requested_threads(gdal.CSLFetchNameValue(setup->options->papszWarpOptions, "NUM_THREADS")),
        1, usable_cores());
    Estimate sum = {0, 0, 0, 0};
    for (int i = 0; i < count; i++) {
        const double from = (double)window_pixels(chunks[i].source);
        const double to = (double)window_pixels(chunks[i].destination);
        if (from == 0 || to == 0)
            continue;
        const Work work = work_per_sample(setup, sqrt(from / to));
        const double bytes = (from + to) * bands * pixel_size(setup->type);
        /* GDAL gives each thread at least 65536 pixels. */
        const double working_threads = fmax(1, fmin(threads, to / 65536));
        sum.stock_seconds +=
            1e-9 * (to * (PIXEL_NS + transform_ns + bands * work.stock_ns) / working_threads +
                    bytes * BYTE_MOVED_NS);
        sum.bytes += bytes;
        sum.double_ops += to * bands * (20 + 3 * work.taps);
        sum.extra_seconds += 1e-9 * to * transform_ns / usable_cores();
        if (to < RESIDENT_THREADS && setup->args.method != WARP_SUM)
            sum.extra_seconds +=
                1e-9 * SERIAL_TAP_NS * work.taps * bands / fmin(count, usable_cores());
    }
    const double repeats = share.times_in_job * share.jobs;
    return (Estimate){sum.stock_seconds * repeats, sum.bytes * repeats, sum.double_ops * repeats,
                      sum.extra_seconds * repeats + (share.jobs - 1) * SMALLEST_JOB_SECONDS};
}
