/* The variables, constants and functions that a formula may name. */
#pragma once

#include "gdalplugin/ops/pixelfunc/text/formula_tree.h"

typedef struct {
    const char *text;
    size_t length;
} Name;

typedef struct {
    const FormulaScope *scope;
    Tree tree;
    bool tests_nodata;
} Translation;

Term input_node(Translation *translation, int input);

/* Whether the name is the keyword BANDS. In another case it yields to an input's name. */
bool name_is_all_inputs(const Translation *translation, Name name);

/* Returns NULL and sets *node, or says what is wrong with the name. */
const char *name_value(Translation *translation, Name name, Term *node);

typedef enum { FORM_PLAIN, FORM_LIST, FORM_MEAN, FORM_CLAMP, FORM_ISNODATA } FunctionForm;

typedef struct {
    const char *name;
    int arity; /* 0 for any number but none */
    Opcode opcode;
    FunctionForm form;
} MathFunction;

/* A call whose arguments arrive one by one. Starts as zero but for the function. */
typedef struct {
    const MathFunction *function;
    int count;
    Term result;
} MathCall;

/* NULL if there is none. */
const MathFunction *name_function(const Translation *translation, Name name);

void math_call_add(Translation *translation, MathCall *call, Term argument);

/* The count of arguments must suit the function. */
Term math_call_end(Translation *translation, const MathCall *call);
