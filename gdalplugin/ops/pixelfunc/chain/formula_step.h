/* A step that computes each pixel by a formula. */
#pragma once

#include "gdalplugin/ops/pixelfunc/chain/chain.h"
#include "gdalplugin/ops/pixelfunc/text/formula.h"

typedef struct {
    const Formula *formula;
    const Value *inputs;
    int input_count;
    bool propagates; /* as in FormulaArgs */
    double marker;
    Storage storage;

    /* Optional: the formula is this weighted sum of three inputs, which has a faster kernel. */
    const double *gray_weights;
} FormulaStep;

bool chain_add_formula(Chain *chain, const FormulaStep *step, Value *result);
