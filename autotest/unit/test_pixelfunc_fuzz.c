/* Feeds mangled arguments to every pixel function, and runs the formulas that compile.
 * Meant for a build with sanitizers. FUZZ_ROUNDS and FUZZ_SEED give a longer or another run. */
#include "autotest/unit/unit.h"

#include <stdlib.h>

#include "cuda/pixelfunc/pointwise.h"
#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/support/system.h"

enum { INPUTS = 3, LONGEST = 300, MOST_ARGUMENTS = 4 };

static const FormulaInput NAMES[INPUTS] = {{"B1", 256}, {"B2", INFINITY}, {"X[1]", INFINITY}};
static const double GEOTRANSFORM[6] = {1, 2, 3, 4, 5, 6};

static const char FORMULAS[] =
    "2.5*(B1-B2)/(B1+6*B2-7.5*X[1]+1)|B1>0&&B2<=1e-3?-B1^2:max(BANDS,_CENTER_X_)|"
    "isnodata(B1)?NODATA:atan2(_ROW_,sum(B2,_pi))|not clamp(B1,0,1) or log2(B2)**2";
static const char VALUES[] =
    "1 2 1; 2 4 2; 1 2 1|[[1/9,-1,0],[0,5,0],[1,1,1]]|3|5x5|1.5|yes|median|"
    "entropy|alv|45|rec709|0.3 0.5 0.2|255|x";
static const char PIECES[] =
    "(|)|,|?|:|-|^|*|/|<|==|&&|!| |.|e|0|9|1e308|1e-320|99999999999|nan|B1|"
    "BANDS|min(|[|]|;|\n|\xef\xbb\xbf|\xe2\x88\x92|\xe2|\x80|%s";

static unsigned short seed[3];

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

/* Inserts a random item of a list at `place`, if there is room. */
static void insert_item(char *text, size_t place, const char *list, const char *separators)
{
    size_t start = below(strlen(list));
    while (start && !strchr(separators, list[start - 1]))
        start--;
    const size_t length = strcspn(list + start, separators);
    if (strlen(text) + length >= LONGEST)
        return;
    memmove(text + place + length, text + place, strlen(text + place) + 1);
    memcpy(text + place, list + start, length);
}

static void mangled_item(char *text, const char *list)
{
    text[0] = '\0';
    insert_item(text, 0, list, "|");
    for (size_t edits = below(4); edits; edits--) {
        const size_t place = below(strlen(text) + 1);
        const size_t kind = below(8);
        if (kind < 5)
            insert_item(text, place, kind ? PIECES : list, "|");
        else if (text[place] && kind < 7)
            memmove(text + place, text + place + 1, strlen(text + place));
        else if (text[place])
            text[place] = (char)below(256);
    }
}

static long setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

/* Each instruction reads only registers that an earlier one wrote. */
static void assert_well_formed(const Formula *formula)
{
    bool written[FORMULA_REGISTERS] = {false};
    for (int i = 0; i < formula->length; i++) {
        const Instruction *at = &formula->program[i];
        assert_true(at->to < FORMULA_REGISTERS && at->input < INPUTS);
        assert_true(at->opcode <= OP_CONSTANT ||
                    (written[at->a] && written[at->b] && written[at->c]));
        written[at->to] = true;
    }
    assert_int_equal(formula->program[formula->length - 1].to, 0);
}

static bool try_formula(const char *text, bool as_muparser)
{
    const FormulaScope scope = {NAMES, INPUTS, NULL, 0, true, -1, GEOTRANSFORM, as_muparser};
    Formula formula;
    Problem problem = {0};
    if (!formula_compile(text, &scope, &formula, &problem)) {
        assert_non_null(strstr(problem.text, " at character "));
        return false;
    }
    assert_well_formed(&formula);
    double samples[2] = {NAN, 3};
    uint8_t results[2];
    const Window window = {0, 0, 2, 1};
    FormulaArgs args = {.program = formula.program,
                        .length = formula.length,
                        .input_count = INPUTS,
                        .to = {{results, window, 1, PIXEL_U8}, 0, false, NAN}};
    for (int i = 0; i < INPUTS; i++)
        args.inputs[i] = (Operand){{samples, window, 1, PIXEL_F64}, 0, NAN, NAN, 0};
    pixelfunc_formula.run_on_host(&args, window);
    free(formula.program);
    return true;
}

static bool try_call(const OwnFunction *function, const CPLXMLNode *xml)
{
    Chain *chain = chain_new(9, 9);
    Value inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        assert_true(
            chain_add_step(chain, (Step){.storage = storage_plain(PIXEL_U8)}, 0, &inputs[i]));
    const Call call = {.chain = chain,
                       .arguments = {function->name, xml, &chain->problem},
                       .inputs = inputs,
                       .names = NAMES,
                       .input_count = min_int(function->most_sources, INPUTS),
                       .byte_source = true,
                       .storage = storage_plain(PIXEL_F32),
                       .folder = ""};
    Value result;
    const bool added = own_function_accepts(function, &call.arguments, call.input_count) &&
                       function->add(&call, &result);
    assert_int_not_equal(added, problem_found(&chain->problem));
    if (!added)
        assert_memory_equal(chain->problem.text, function->name, strlen(function->name));
    chain_free(chain);
    return added;
}

static void formulas(void **state)
{
    (void)state;
    const long rounds = setting("FUZZ_ROUNDS", 20000);
    long compiled = 0;
    for (long round = 0; round < rounds; round++) {
        char text[LONGEST];
        mangled_item(text, FORMULAS);
        compiled += try_formula(text, round % 2);
    }
    assert_in_range(compiled, rounds / 10, rounds * 9 / 10);
}

static void arguments(void **state)
{
    (void)state;
    const long rounds = setting("FUZZ_ROUNDS", 20000) / 4;
    long added = 0;
    for (long round = 0; round < rounds; round++) {
        const OwnFunction *function = &OWN_FUNCTIONS[below((size_t)OWN_FUNCTION_COUNT)];
        CPLXMLNode *xml = gdal.CPLCreateXMLNode(NULL, CXT_Element, "PixelFunctionArguments");
        /* That function's weights are a name for GDAL to open, not text to parse. */
        const char *names = function->add == add_row_weighted_sum ? "partial" : function->arguments;
        for (size_t left = *names ? below(MOST_ARGUMENTS) : 0; left; left--) {
            char name[LONGEST] = "";
            char value[LONGEST];
            insert_item(name, 0, names, ", ");
            mangled_item(value, strcmp(name, "expression") == 0 ? FORMULAS : VALUES);
            gdal.CPLCreateXMLNode(gdal.CPLCreateXMLNode(xml, CXT_Attribute, name), CXT_Text, value);
        }
        added += try_call(function, xml);
        gdal.CPLDestroyXMLNode(xml);
    }
    assert_in_range(added, rounds / 10, rounds * 9 / 10);
}

int main(void)
{
    seed[2] = (unsigned short)setting("FUZZ_SEED", 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(formulas), cmocka_unit_test(arguments)};
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
