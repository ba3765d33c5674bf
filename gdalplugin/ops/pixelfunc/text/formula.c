#include "gdalplugin/ops/pixelfunc/text/formula.h"

#include <stdlib.h>

#include "gdalplugin/ops/pixelfunc/text/formula_names.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/support/system.h"

typedef enum {
    BINDS_ANY,
    BINDS_OR,
    BINDS_AND,
    BINDS_COMPARISON,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_POWER,
} Precedence;

typedef struct {
    const char *spelling;
    Opcode opcode;
    Precedence precedence;
} Operator;

/* An operator comes before any that it starts with. */
static const Operator OPERATORS[] = {
    {"||", OP_OR, BINDS_OR},
    {"or", OP_OR, BINDS_OR},
    {"&&", OP_AND, BINDS_AND},
    {"and", OP_AND, BINDS_AND},
    {"<=", OP_LESS_EQUAL, BINDS_COMPARISON},
    {">=", OP_GREATER_EQUAL, BINDS_COMPARISON},
    {"==", OP_EQUAL, BINDS_COMPARISON},
    {"!=", OP_UNEQUAL, BINDS_COMPARISON},
    {"<", OP_LESS, BINDS_COMPARISON},
    {">", OP_GREATER, BINDS_COMPARISON},
    {"+", OP_ADD, BINDS_SUM},
    {"-", OP_SUBTRACT, BINDS_SUM},
    {"**", OP_POW, BINDS_POWER},
    {"^", OP_POW, BINDS_POWER},
    {"*", OP_MULTIPLY, BINDS_PRODUCT},
    {"/", OP_DIVIDE, BINDS_PRODUCT},
};

typedef struct {
    Translation translation;
    const char *text, *at;
    int depth;
    Problem *problem;
} Parser;

static size_t token_length(const char *text)
{
    double number = 0;
    size_t length = text_name_length(text) + text_read_number(text, &number);
    if (length == 0 && *text)
        for (length = 1; (text[length] & 0xc0) == 0x80; length++)
            continue;
    return length;
}

/* Leaves the parser at the end of the text, so that every loop ends. */
static Term fail_at(Parser *parser, const char *complaint, Name culprit)
{
    const int place = (int)(culprit.text - parser->text) + 1;
    if (culprit.length)
        problem_set(parser->problem, "%s '%.*s' at character %d", complaint,
                    text_quotable(culprit.text, culprit.length), culprit.text, place);
    else
        problem_set(parser->problem, "%s its end at character %d", complaint, place);
    parser->at += strlen(parser->at);
    return 0;
}

static Term fail(Parser *parser, const char *complaint)
{
    return fail_at(parser, complaint, (Name){parser->at, token_length(parser->at)});
}

static void advance(Parser *parser, size_t length)
{
    parser->at = text_skip_spaces(parser->at + length);
}

static bool is_next(const Parser *parser, const char *spelling)
{
    if (text_name_length(spelling))
        return text_is(parser->at, text_name_length(parser->at), spelling);
    return strncmp(parser->at, spelling, strlen(spelling)) == 0;
}

static bool take(Parser *parser, const char *spelling)
{
    const bool found = is_next(parser, spelling);
    if (found)
        advance(parser, strlen(spelling));
    return found;
}

/* `gdal raster calc` names its sources X[1], X[2] and so on. */
static Name take_name(Parser *parser)
{
    Name name = {parser->at, text_name_length(parser->at)};
    const char *after = name.text + name.length;
    const size_t digits = *after == '[' ? strspn(after + 1, "0123456789") : 0;
    if (digits && after[digits + 1] == ']')
        name.length += digits + 2;
    advance(parser, name.length);
    return name;
}

/* NOLINTBEGIN(misc-no-recursion): `depth` bounds it */

static Term parse_from(Parser *parser, Precedence weakest);

static Term parse_call(Parser *parser, Name name)
{
    Translation *translation = &parser->translation;
    MathCall call = {.function = name_function(translation, name)};
    if (!call.function)
        return fail_at(parser, "has no function named", name);
    do {
        const Name next = {parser->at, text_name_length(parser->at)};
        if (!name_is_all_inputs(translation, next) || !take(parser, "BANDS"))
            math_call_add(translation, &call, parse_from(parser, BINDS_ANY));
        else
            for (int input = 0; input < translation->scope->input_count; input++)
                math_call_add(translation, &call, input_node(translation, input));
    } while (take(parser, ","));
    if (!take(parser, ")"))
        return fail(parser, "needs ',' or ')' before");
    static const char *const complaints[] = {"needs an argument for", "needs one argument for",
                                             "needs two arguments for",
                                             "needs three arguments for"};
    if (call.function->arity ? call.count != call.function->arity : call.count == 0)
        return fail_at(parser, complaints[call.function->arity], name);
    return math_call_end(translation, &call);
}

static Term parse_operand(Parser *parser)
{
    Tree *tree = &parser->translation.tree;
    if (take(parser, "-"))
        return tree_unary(tree, OP_NEGATE, parse_from(parser, BINDS_POWER));
    if (take(parser, "+"))
        return parse_from(parser, BINDS_POWER);
    if (take(parser, "!"))
        return tree_unary(tree, OP_NOT, parse_from(parser, BINDS_POWER));
    if (take(parser, "not"))
        return tree_unary(tree, OP_NOT, parse_from(parser, BINDS_COMPARISON));
    if (take(parser, "(")) {
        const Term inner = parse_from(parser, BINDS_ANY);
        return take(parser, ")") ? inner : fail(parser, "needs an operator or ')' before");
    }
    double number = 0;
    const size_t length = text_read_number(parser->at, &number);
    advance(parser, length);
    if (length)
        return tree_constant(tree, number);
    if (!text_name_length(parser->at))
        return fail(parser, "needs a number, a name or '(' before");
    const Name name = take_name(parser);
    if (take(parser, "("))
        return parse_call(parser, name);
    Term node = 0;
    const char *complaint = name_value(&parser->translation, name, &node);
    return complaint ? fail_at(parser, complaint, name) : node;
}

static const Operator *take_operator(Parser *parser, Precedence weakest)
{
    for (int i = 0; i < COUNT_OF(OPERATORS); i++) {
        if (is_next(parser, OPERATORS[i].spelling))
            return OPERATORS[i].precedence >= weakest && take(parser, OPERATORS[i].spelling)
                       ? &OPERATORS[i]
                       : NULL;
    }
    return NULL;
}

/* Parses as far as operators bind at least as tightly as `weakest`. */
static Term parse_from(Parser *parser, Precedence weakest)
{
    _Static_assert(DEEPEST_FORMULA == 500, "the message states the limit");
    if (parser->depth > DEEPEST_FORMULA)
        return fail(parser, "is nested more than 500 deep before");
    Tree *tree = &parser->translation.tree;
    parser->depth++;
    Term left = parse_operand(parser);
    for (const Operator *found = NULL; (found = take_operator(parser, weakest));) {
        /* Only powers group from the right. */
        const Term right =
            parse_from(parser, (Precedence)min_int((int)found->precedence + 1, BINDS_POWER));
        left = tree_binary(tree, found->opcode, left, right);
    }
    if (weakest == BINDS_ANY && take(parser, "?")) {
        const Term then = parse_from(parser, BINDS_ANY);
        left = take(parser, ":") ? tree_select(tree, left, then, parse_from(parser, BINDS_ANY))
                                 : fail(parser, "needs ':' before");
    }
    parser->depth--;
    return left;
}

/* NOLINTEND(misc-no-recursion) */

static const char *complaint_about_rest(char next)
{
    switch (next) {
    case ',': return "must be one formula, with decimal points, but has";
    case '=': return "needs '==' to compare, not";
    case ')': return "has no '(' for";
    default: return "needs an operator before";
    }
}

bool formula_compile(const char *text, const FormulaScope *scope, Formula *formula,
                     Problem *problem)
{
    *formula = (Formula){0};
    if (strnlen(text, LONGEST_FORMULA + 1) > LONGEST_FORMULA)
        return problem_set(problem, "is longer than %d characters", LONGEST_FORMULA);
    char *tidy = text_tidy(text);
    Parser parser = {{.scope = scope}, tidy, tidy, 0, problem};
    Tree *tree = &parser.translation.tree;
    if (tidy && tree_begin(tree, scope->as_muparser)) {
        advance(&parser, 0);
        const Term root = parse_from(&parser, BINDS_ANY);
        if (*parser.at)
            fail(&parser, complaint_about_rest(*parser.at));
        if (!problem_found(problem))
            tree_emit(tree, root, formula, problem);
        formula->tests_nodata = parser.translation.tests_nodata;
    } else {
        problem_set(problem, "does not fit in memory");
    }
    tree_end(tree);
    free(tidy);
    return !problem_found(problem);
}
