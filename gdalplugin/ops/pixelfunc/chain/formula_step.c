#include "gdalplugin/ops/pixelfunc/chain/formula_step.h"

#include <stdlib.h>

#include "cuda/pixelfunc/pointwise.h"

typedef struct {
    size_t program;
    int length;
    bool propagates;
    double marker;
    bool is_gray;
    double gray_weights[3];
} FormulaDetails;

static bool suits_gray_kernel(const StepRun *run)
{
    const FormulaDetails *details = run->step->details;
    const Raster *rgb = &run->inputs[0].raster;
    const Raster *gray = &run->target.raster;
    bool suits = details->is_gray && rgb->type == PIXEL_U8 && rgb->bands == 3 &&
                 gray->type == PIXEL_U8 && window_equal(rgb->window, gray->window);
    for (int i = 0; suits && i < 3; i++)
        suits = run->inputs[i].raster.samples == rgb->samples && run->inputs[i].band == i &&
                isnan(run->inputs[i].nodata) && details->gray_weights[i] >= 0 &&
                details->gray_weights[i] <= 1;
    return suits;
}

static void run_formula(const StepRun *run)
{
    const FormulaDetails *details = run->step->details;
    const Window window = run->target.raster.window;
    if (suits_gray_kernel(run)) {
        GrayArgs args = {
            run->inputs[0].raster.samples, run->target.raster.samples, window_pixels(window), {0}};
        memcpy(args.weights, details->gray_weights, sizeof args.weights);
        lane_launch(run->lane, &pixelfunc_gray, &args, (int)(args.pixels / GRAY_GROUP) + 1, 1);
        return;
    }
    FormulaArgs args = {.program = (const Instruction *)(run->constants + details->program),
                        .length = details->length,
                        .input_count = run->step->input_count,
                        .propagates = details->propagates,
                        .marker = details->marker,
                        .to = run->target};
    const size_t bytes = (size_t)args.input_count * sizeof(Operand);
    if (args.input_count > INLINE_OPERANDS)
        args.many_inputs = lane_send(run->lane, run->inputs, bytes);
    else
        memcpy(args.inputs, run->inputs, bytes);
    lane_launch_steps(run->lane, &pixelfunc_formula, &args, window.width, window.height,
                      run->step->nanoseconds);
}

static bool may_hold(const Chain *chain, Value value, double marker)
{
    return !isnan(marker) || !isnan(value.nodata) || pixel_is_float(value_type(chain, value));
}

bool chain_add_formula(Chain *chain, const FormulaStep *step, Value *result)
{
    const Formula *formula = step->formula;
    FormulaDetails details = {
        .length = formula->length, .marker = step->marker, .is_gray = step->gray_weights != NULL};
    if (step->gray_weights)
        memcpy(details.gray_weights, step->gray_weights, sizeof details.gray_weights);
    for (int i = 0; step->propagates && i < step->input_count; i++)
        details.propagates |= may_hold(chain, step->inputs[i], step->marker);

    const size_t bytes = (size_t)formula->length * sizeof(Instruction);
    void *program = chain_add_constants(chain, bytes, &details.program);
    if (!program)
        return false;
    memcpy(program, formula->program, bytes);
    double nanoseconds = 5 + 2 * step->input_count;
    for (int i = 0; i < formula->length; i++)
        nanoseconds += formula->program[i].opcode >= OP_POW ? 15 : 0.6;
    return chain_add_step(chain,
                          (Step){.run = run_formula,
                                 .details = &details,
                                 .inputs = step->inputs,
                                 .input_count = step->input_count,
                                 .storage = step->storage,
                                 .bands = 1,
                                 .nanoseconds = nanoseconds},
                          sizeof details, result);
}
