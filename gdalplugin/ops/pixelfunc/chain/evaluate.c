#include "gdalplugin/ops/pixelfunc/chain/evaluate.h"

#include <stdlib.h>

#include "gdalplugin/ops/pixelfunc/chain/planes.h"
#include "gdalplugin/support/memory.h"

static Window window_of_inputs(const Chain *chain, const Step *step, Window window)
{
    if (step->whole_rows)
        return (Window){0, window.y, chain->extent.width, window.height};
    return window_intersection(window_grown(window, step->reach, step->reach), chain->extent);
}

Window *chain_windows(const Chain *chain, Window window)
{
    Window *windows = calloc((size_t)chain->step_count, sizeof *windows);
    if (!windows)
        return NULL;
    for (int i = 0; i < chain->output_count; i++)
        windows[chain->outputs[i].step] = window;
    for (int i = chain->step_count - 1; i >= 0; i--) {
        const Step *step = &chain->steps[i];
        for (int input = 0; !window_is_empty(windows[i]) && input < step->input_count; input++) {
            Window *needed = &windows[step->inputs[input].step];
            *needed = window_union(*needed, window_of_inputs(chain, step, windows[i]));
        }
    }
    return windows;
}

static bool is_one_raster_already(const Chain *chain)
{
    const Step *step = &chain->steps[chain->outputs[0].step];
    return chain->output_count == 1 && step->bands == 1 && step->storage.type == chain->output_type;
}

double chain_footprint(const Chain *chain, int width, int height)
{
    const Window extent = chain->extent;
    width = min_int(width, extent.width);
    height = min_int(height, extent.height);
    const Window central = {(extent.width - width) / 2, (extent.height - height) / 2, width,
                            height};
    Window *windows = chain_windows(chain, central);
    double kept = 0;
    double peak = 0;
    for (int i = 0; windows && i < chain->step_count; i++) {
        const Step *step = &chain->steps[i];
        if (window_is_empty(windows[i]))
            continue;
        kept += (double)window_pixels(windows[i]) * step->bands * pixel_size(step->storage.type);
        const size_t within_reach = window_pixels(window_of_inputs(chain, step, windows[i]));
        peak = fmax(peak, kept + step->scratch_bytes * (double)within_reach);
    }
    free(windows);
    if (!is_one_raster_already(chain))
        kept += (double)width * height * chain->output_count * pixel_size(chain->output_type);
    return fmax(peak, kept);
}

static Operand operand_for(Value value, const Raster *results)
{
    return (Operand){results[value.step], value.band, value.nodata, value.fill, value.tolerance};
}

static Raster run_step(StepRun run, Window window, const Raster *results)
{
    const Step *step = run.step;
    Operand *inputs = array_zeroed((size_t)step->input_count, sizeof *inputs);
    if (!inputs)
        lane_fail(run.lane, OUT_OF_HOST_MEMORY);
    for (int i = 0; inputs && i < step->input_count; i++)
        inputs[i] = operand_for(step->inputs[i], results);
    run.inputs = inputs;
    run.target = (Target){lane_alloc_raster(run.lane, window, step->bands, step->storage.type), 0,
                          step->storage.from_float, step->storage.nodata};
    const int mark = lane_mark(run.lane);
    if (lane_ok(run.lane))
        step->run(&run);
    lane_release(run.lane, mark);
    free(inputs);
    return run.target.raster;
}

static Raster interleave(const Chain *chain, Lane *lane, const Raster *results, Window window)
{
    if (is_one_raster_already(chain))
        return results[chain->outputs[0].step];
    Target all =
        target_of(lane_alloc_raster(lane, window, chain->output_count, chain->output_type));
    for (; all.band < chain->output_count; all.band++) {
        const Operand output = operand_for(chain->outputs[all.band], results);
        transfer(lane, &output, &all, false);
    }
    return all.raster;
}

Raster chain_evaluate(const Chain *chain, Lane *lane, Node *const *sources, const char *constants,
                      Window window)
{
    Window *windows = chain_windows(chain, window);
    Raster *results = calloc((size_t)chain->step_count, sizeof *results);
    Raster outputs = {0};
    if (windows && results) {
        for (int i = 0; i < chain->step_count && lane_ok(lane); i++) {
            const StepRun run = {.lane = lane,
                                 .step = &chain->steps[i],
                                 .extent = chain->extent,
                                 .constants = constants,
                                 .sources = sources};
            if (!window_is_empty(windows[i]))
                results[i] = run.step->run ? run_step(run, windows[i], results)
                                           : node_fetch(sources[i], lane, windows[i]);
        }
        outputs = interleave(chain, lane, results, window);
    } else {
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    }
    free(windows);
    free(results);
    return outputs;
}
