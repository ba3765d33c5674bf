#include "gdalplugin/ops/pixelfunc/text/formula_names.h"

#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/support/system.h"

#define MUPARSER_PI 3.141592653589

static const MathFunction FUNCTIONS[] = {
    {"abs", 1, OP_ABS, FORM_PLAIN},
    {"sign", 1, OP_SIGN, FORM_PLAIN},
    {"sqrt", 1, OP_SQRT, FORM_PLAIN},
    {"floor", 1, OP_FLOOR, FORM_PLAIN},
    {"ceil", 1, OP_CEIL, FORM_PLAIN},
    {"trunc", 1, OP_TRUNC, FORM_PLAIN},
    {"round", 1, OP_ROUND, FORM_PLAIN},
    {"rint", 1, OP_RINT, FORM_PLAIN},
    {"isnan", 1, OP_ISNAN, FORM_PLAIN},
    {"isinf", 1, OP_ISINF, FORM_PLAIN},
    {"exp", 1, OP_EXP, FORM_PLAIN},
    {"log", 1, OP_LOG, FORM_PLAIN},
    {"ln", 1, OP_LOG, FORM_PLAIN},
    {"log2", 1, OP_LOG2, FORM_PLAIN},
    {"log10", 1, OP_LOG10, FORM_PLAIN},
    {"sin", 1, OP_SIN, FORM_PLAIN},
    {"cos", 1, OP_COS, FORM_PLAIN},
    {"tan", 1, OP_TAN, FORM_PLAIN},
    {"asin", 1, OP_ASIN, FORM_PLAIN},
    {"acos", 1, OP_ACOS, FORM_PLAIN},
    {"atan", 1, OP_ATAN, FORM_PLAIN},
    {"sinh", 1, OP_SINH, FORM_PLAIN},
    {"cosh", 1, OP_COSH, FORM_PLAIN},
    {"tanh", 1, OP_TANH, FORM_PLAIN},
    {"asinh", 1, OP_ASINH, FORM_PLAIN},
    {"acosh", 1, OP_ACOSH, FORM_PLAIN},
    {"atanh", 1, OP_ATANH, FORM_PLAIN},
    {"atan2", 2, OP_ATAN2, FORM_PLAIN},
    {"fmod", 2, OP_FMOD, FORM_PLAIN},
    {"pow", 2, OP_POW, FORM_PLAIN},
    {"hypot", 2, OP_HYPOT, FORM_PLAIN},
    {"clamp", 3, OP_MAX, FORM_CLAMP},
    {"min", 0, OP_MIN, FORM_LIST},
    {"max", 0, OP_MAX, FORM_LIST},
    {"sum", 0, OP_ADD, FORM_LIST},
    {"avg", 0, OP_ADD, FORM_MEAN},
    {"isnodata", 1, OP_MATCHES, FORM_ISNODATA},
};

/* Identities of the variables that are not inputs. */
enum { NODATA_VARIABLE = 1, CENTER_X_VARIABLE, CENTER_Y_VARIABLE, FIRST_INPUT_VARIABLE };

static bool is_exactly(Name name, const char *word)
{
    return strlen(word) == name.length && memcmp(name.text, word, name.length) == 0;
}

static bool is(const Translation *translation, Name name, const char *word)
{
    return translation->scope->as_muparser ? is_exactly(name, word)
                                           : text_is(name.text, name.length, word);
}

Term input_node(Translation *translation, int input)
{
    Tree *tree = &translation->tree;
    const double bound = translation->scope->inputs[input].whole_bound;
    return tree_variable(tree, tree_fetch(tree, OP_INPUT, input, bound),
                         FIRST_INPUT_VARIABLE + input);
}

/* Of two inputs with one name the later counts, as in GDAL. */
static int find_input(const Translation *translation, Name name)
{
    int in_other_case = -1;
    for (int input = translation->scope->input_count - 1; input >= 0; input--) {
        const char *candidate = translation->scope->inputs[input].name;
        if (is_exactly(name, candidate))
            return input;
        if (in_other_case < 0 && is(translation, name, candidate))
            in_other_case = input;
    }
    return in_other_case;
}

bool name_is_all_inputs(const Translation *translation, Name name)
{
    return is_exactly(name, "BANDS") ||
           (is(translation, name, "BANDS") && find_input(translation, name) < 0);
}

static Term scaled_centre(Tree *tree, Opcode axis, double scale)
{
    const Term index = tree_fetch(tree, axis, 0, INFINITY);
    const Term centre = tree_accumulate(tree, OP_ADD, index, tree_constant(tree, 0.5));
    return tree_accumulate(tree, OP_MULTIPLY, centre, tree_constant(tree, scale));
}

/* `terms` are one half of a geotransform. */
static Term map_coordinate(Tree *tree, const double *terms)
{
    const Term origin = tree_constant(tree, terms[0]);
    const Term along_row =
        tree_accumulate(tree, OP_ADD, origin, scaled_centre(tree, OP_COLUMN, terms[1]));
    return tree_accumulate(tree, OP_ADD, along_row, scaled_centre(tree, OP_ROW, terms[2]));
}

static bool find_constant(const Translation *translation, Name name, double *value)
{
    const FormulaScope *scope = translation->scope;
    const FormulaConstant built_in[] = {
        {"_pi", scope->as_muparser ? MUPARSER_PI : M_PI},
        {"pi", M_PI},
        {"_e", M_E},
        {"nan", NAN},
        {"NaN", NAN},
        {"inf", INFINITY},
    };
    for (int i = 0; i < scope->constant_count + COUNT_OF(built_in); i++) {
        const FormulaConstant *constant =
            i < scope->constant_count ? &scope->constants[i] : &built_in[i - scope->constant_count];
        *value = constant->value;
        if (is(translation, name, constant->name))
            return true;
    }
    return false;
}

const char *name_value(Translation *translation, Name name, Term *node)
{
    const FormulaScope *scope = translation->scope;
    Tree *tree = &translation->tree;
    const int input = find_input(translation, name);
    const bool is_y = is(translation, name, "_CENTER_Y_");
    double value = 0;
    if (input >= 0) {
        *node = input_node(translation, input);
    } else if (find_constant(translation, name, &value)) {
        *node = tree_constant(tree, value);
    } else if (is(translation, name, "NODATA")) {
        translation->tests_nodata = true;
        *node = tree_variable(tree, tree_constant(tree, scope->nodata), NODATA_VARIABLE);
    } else if (is(translation, name, "_COLUMN_")) {
        *node = tree_fetch(tree, OP_COLUMN, 0, INFINITY);
    } else if (is(translation, name, "_ROW_")) {
        *node = tree_fetch(tree, OP_ROW, 0, INFINITY);
    } else if (is_y || is(translation, name, "_CENTER_X_")) {
        if (!scope->geotransform)
            return "needs a <GeoTransform> in the VRT for";
        *node = tree_variable(tree, map_coordinate(tree, scope->geotransform + (is_y ? 3 : 0)),
                              CENTER_X_VARIABLE + is_y);
    } else {
        return "has no source or constant named";
    }
    return NULL;
}

const MathFunction *name_function(const Translation *translation, Name name)
{
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        /* muparser's inverse hyperbolic functions changed between its releases. */
        if (is(translation, name, FUNCTIONS[i].name) &&
            !(translation->scope->as_muparser && FUNCTIONS[i].opcode >= OP_ASINH))
            return &FUNCTIONS[i];
    }
    return NULL;
}

void math_call_add(Translation *translation, MathCall *call, Term argument)
{
    Tree *tree = &translation->tree;
    const MathFunction *function = call->function;
    const int place = call->count++;
    if (place == 0 && function->opcode == OP_ADD)
        call->result = tree_accumulate(tree, OP_ADD, tree_constant(tree, 0), argument);
    else if (place == 0 && function->form == FORM_LIST) /* hides the argument from simplification */
        call->result = tree_accumulate(tree, OP_MULTIPLY, argument, tree_constant(tree, 1));
    else if (place == 0)
        call->result = argument;
    else if (function->form == FORM_PLAIN)
        call->result = tree_binary(tree, function->opcode, call->result, argument);
    else
        call->result = tree_accumulate(
            tree, function->form == FORM_CLAMP && place == 2 ? OP_MIN : function->opcode,
            call->result, argument);
}

Term math_call_end(Translation *translation, const MathCall *call)
{
    const FormulaScope *scope = translation->scope;
    const MathFunction *function = call->function;
    Tree *tree = &translation->tree;
    translation->tests_nodata |= function->opcode == OP_MATCHES || function->opcode == OP_ISNAN;
    if (function->form == FORM_ISNODATA)
        return tree_matches(tree, call->result, scope->nodata,
                            !scope->as_muparser || (scope->has_nodata && isnan(scope->nodata)));
    if (function->form == FORM_MEAN)
        return tree_accumulate(tree, OP_DIVIDE, call->result, tree_constant(tree, call->count));
    if (function->opcode == OP_LOG2 && scope->as_muparser) {
        const Term logarithm = tree_unary(tree, OP_LOG, call->result);
        return tree_binary(tree, OP_DIVIDE, logarithm, tree_constant(tree, M_LN2));
    }
    return function->arity == 1 ? tree_unary(tree, function->opcode, call->result) : call->result;
}
