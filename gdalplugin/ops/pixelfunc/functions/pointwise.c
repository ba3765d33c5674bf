/* Functions of single pixels. Each is a formula. */
#include <stdlib.h>

#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/ops/pixelfunc/chain/formula_step.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/support/system.h"

static const FormulaInput NUMBERED_INPUTS[] = {
    {"B1", INFINITY}, {"B2", INFINITY}, {"B3", INFINITY}};

typedef struct {
    const char *text;
    FormulaConstant constants[3];
    const double *gray_weights;
} FixedFormula;

static bool add_fixed(const Call *call, const FixedFormula *fixed, Value *result)
{
    FormulaScope scope = {
        .inputs = NUMBERED_INPUTS, .input_count = call->input_count, .constants = fixed->constants};
    while (scope.constant_count < COUNT_OF(fixed->constants) &&
           fixed->constants[scope.constant_count].name)
        scope.constant_count++;
    Formula formula = {0};
    const FormulaStep step = {&formula, call->inputs,  call->input_count,  true,
                              NAN,      call->storage, fixed->gray_weights};
    const bool added = !problem_found(&call->chain->problem) &&
                       formula_compile(fixed->text, &scope, &formula, &call->chain->problem) &&
                       chain_add_formula(call->chain, &step, result);
    free(formula.program);
    return added;
}

bool add_expression(const Call *call, Value *result)
{
    const Arguments *arguments = &call->arguments;
    if (!argument_require(arguments, "expression", "a formula such as (B1 - B2) / (B1 + B2)"))
        return false;
    const FormulaScope scope = {.inputs = call->names,
                                .input_count = call->input_count,
                                .nodata = call->storage.nodata,
                                .geotransform = call->geotransform};
    Formula formula = {0};
    Problem problem = {0};
    if (!formula_compile(argument_text(arguments, "expression"), &scope, &formula, &problem))
        return argument_fail(arguments, "expression", "%s", problem.text);

    argument_choice(arguments, "dialect", "muparser", 0);
    const bool propagates = argument_flag(arguments, "propagateNoData", !formula.tests_nodata);
    for (int i = 0; !propagates && i < call->input_count; i++)
        call->inputs[i].fill = call->storage.nodata;
    const FormulaStep step = {&formula,      call->inputs, call->input_count, propagates, NAN,
                              call->storage, NULL};
    const bool added =
        !problem_found(arguments->problem) && chain_add_formula(call->chain, &step, result);
    free(formula.program);
    return added;
}

bool add_gray(const Call *call, Value *result)
{
    static const double standards[][3] = {{0.299, 0.587, 0.114}, {0.2126, 0.7152, 0.0722}};
    const Arguments *arguments = &call->arguments;
    const char *text = argument_text(arguments, "weights");
    const bool is_named = !text || text_name_length(text_skip_spaces(text));
    double weights[3] = {0};
    if (is_named)
        memcpy(weights, standards[argument_choice(arguments, "weights", "rec601, rec709", 0)],
               sizeof weights);
    else if (argument_numbers(arguments, "weights", weights, 3) != 3)
        return argument_fail(arguments, "weights", "must be rec601, rec709 or three numbers");
    return add_fixed(
        call,
        &(FixedFormula){"B1 * red + B2 * green + B3 * blue",
                        {{"red", weights[0]}, {"green", weights[1]}, {"blue", weights[2]}},
                        weights},
        result);
}

bool add_norm_diff(const Call *call, Value *result)
{
    return add_fixed(call, &(FixedFormula){.text = "B1 + B2 == 0 ? nan : (B1 - B2) / (B1 + B2)"},
                     result);
}

bool add_linear(const Call *call, Value *result)
{
    const FixedFormula fixed = {
        .text = "B1 * scale + offset",
        .constants = {{"scale", argument_number(&call->arguments, "scale", 1)},
                      {"offset", argument_number(&call->arguments, "offset", 0)}}};
    return add_fixed(call, &fixed, result);
}

bool add_gamma(const Call *call, Value *result)
{
    const Arguments *arguments = &call->arguments;
    argument_require(arguments, "gamma", "a number such as 2.2");
    const double gamma = argument_number(arguments, "gamma", 1);
    const double low = argument_number(arguments, "min", 0);
    const double high = argument_number(arguments, "max", call->byte_source ? 255 : 1);
    if (gamma <= 0)
        return argument_fail(arguments, "gamma", "must be above 0");
    if (high <= low)
        return argument_fail(arguments, "max", "must be above min");
    const FixedFormula fixed = {
        .text = "low + range * (max(B1 - low, 0) / range) ^ power",
        .constants = {{"low", low}, {"range", high - low}, {"power", 1 / gamma}}};
    return add_fixed(call, &fixed, result);
}

bool add_threshold(const Call *call, Value *result)
{
    const Arguments *arguments = &call->arguments;
    argument_require(arguments, "threshold", "the value that a pixel must exceed");
    const FixedFormula fixed = {
        .text = "B1 > threshold ? above : below",
        .constants = {{"threshold", argument_number(arguments, "threshold", 0)},
                      {"above", argument_number(arguments, "above", 1)},
                      {"below", argument_number(arguments, "below", 0)}}};
    return add_fixed(call, &fixed, result);
}

bool round_to_transfer_type(Chain *chain, PixelType type, Value *value)
{
    Value both[2] = {*value};
    const Call call = {
        .chain = chain, .inputs = both, .input_count = 2, .storage = storage_plain(PIXEL_F64)};
    return chain_convert(chain, *value, storage_plain(type), &both[1]) &&
           add_fixed(&call, &(FixedFormula){.text = "B2"}, value);
}
