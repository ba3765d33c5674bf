#include "gdalplugin/ops/pixelfunc/chain/filter_step.h"

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/ops/pixelfunc/chain/planes.h"

bool tap_list_add(Chain *chain, TapList *list, const double *weights, int width, int height,
                  bool keeps_zeros)
{
    int count = 0;
    for (int i = 0; i < width * height; i++)
        count += !weights || keeps_zeros || weights[i] != 0;
    size_t offset = 0;
    Tap *taps = chain_add_constants(chain, (size_t)count * sizeof(Tap), &offset);
    if (!taps)
        return false;
    for (int i = 0; i < width * height; i++) {
        if (!weights || keeps_zeros || weights[i] != 0)
            *taps++ =
                (Tap){i % width - width / 2, i / width - height / 2, weights ? weights[i] : 1};
    }
    *list = (TapList){list->tap_count ? list->taps : offset, list->tap_count + count,
                      max_int(list->across, width / 2), max_int(list->down, height / 2)};
    return true;
}

/* Two planes take turns as a pass's input and output. */
typedef struct {
    const StepRun *run;
    size_t plane_bytes;
    void *planes[2];
    int next;
    Operand current;
} Passes;

static Target next_plane(Passes *passes, Window window)
{
    void **plane = &passes->planes[passes->next];
    passes->next = !passes->next;
    if (!*plane)
        *plane = lane_alloc(passes->run->lane, passes->plane_bytes);
    return target_of((Raster){*plane, window, 1, PIXEL_F64});
}

/* The current pixels as a plane that holds `window`, which may pass the raster's edge. */
static Raster padded(Passes *passes, Window window)
{
    const Filter *filter = passes->run->step->details;
    const Raster *held = &passes->current.raster;
    if (held->type == PIXEL_F64 && held->bands == 1 && isnan(passes->current.nodata) &&
        window_holds(held->window, window))
        return *held;
    const Target plane = next_plane(passes, window);
    transfer(passes->run->lane, &passes->current, &plane, filter->repeats_edge);
    return plane.raster;
}

static void run_pass(Passes *passes, const TapList *list, Window window, bool is_last)
{
    const StepRun *run = passes->run;
    const Filter *filter = run->step->details;
    FilterArgs args = {padded(passes, window_grown(window, list->across, list->down)),
                       (const Tap *)(run->constants + list->taps),
                       list->tap_count,
                       filter->reduction,
                       filter->gaps,
                       run->target};
    if (!is_last)
        args.to = next_plane(passes, window);
    args.to.from_float |= filter->rounds_passes;
    lane_launch_steps(run->lane,
                      filter->reduction < FILTER_MIN ? &pixelfunc_sum : &pixelfunc_statistic, &args,
                      window.width, window.height, run->step->nanoseconds / filter->iterations);
    passes->current = operand_of(args.to.raster);
}

/* How far all iterations reach together. */
static TapList total_reach(const Filter *filter)
{
    TapList total = {0};
    for (int i = 0; i < filter->pass_count; i++) {
        total.across += filter->iterations * filter->passes[i].across;
        total.down += filter->iterations * filter->passes[i].down;
        total.tap_count += filter->passes[i].tap_count;
    }
    return total;
}

static void run_filter(const StepRun *run)
{
    const Filter *filter = run->step->details;
    const TapList total = total_reach(filter);
    Window window = window_grown(run->target.raster.window, total.across, total.down);
    const int radius = run->step->reach / filter->iterations;
    const Window largest = window_intersection(window, window_grown(run->extent, radius, radius));
    Passes passes = {run, window_pixels(largest) * sizeof(double), {NULL, NULL}, 0, run->inputs[0]};
    const int count = filter->iterations * filter->pass_count;
    for (int pass = 0; pass < count && lane_ok(run->lane); pass++) {
        const TapList *list = &filter->passes[pass % filter->pass_count];
        window = window_grown(window, -list->across, -list->down);
        run_pass(&passes, list, window_intersection(window, run->extent), pass == count - 1);
    }
}

static double nanoseconds_per_tap(Reduction reduction, int taps)
{
    switch (reduction) {
    case FILTER_SUM:
    case FILTER_MEAN:
    case FILTER_MAGNITUDE: return 0.7;
    case FILTER_MEDIAN: return 15;
    case FILTER_MODE: return taps;
    default: return 2;
    }
}

bool chain_add_filter(Chain *chain, const Filter *filter, Value input, Storage storage,
                      Value *result)
{
    const TapList total = total_reach(filter);
    const double per_iteration =
        8 * filter->pass_count +
        total.tap_count * nanoseconds_per_tap(filter->reduction, total.tap_count);
    const int planes = min_int(2, filter->iterations * filter->pass_count);
    Filter details = *filter;
    return chain_add_step(chain,
                          (Step){.run = run_filter,
                                 .details = &details,
                                 .inputs = &input,
                                 .input_count = 1,
                                 .storage = storage,
                                 .bands = 1,
                                 .reach = max_int(total.across, total.down),
                                 .scratch_bytes = planes * (double)sizeof(double),
                                 .nanoseconds = filter->iterations * per_iteration},
                          sizeof details, result);
}
