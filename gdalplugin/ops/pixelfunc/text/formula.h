/* Compiles a formula in the syntax of GDAL's `expression` for the register machine. */
#pragma once

#include "cuda/pixelfunc/instruction.h"
#include "gdalplugin/ops/pixelfunc/text/problem.h"

enum { LONGEST_FORMULA = 20000, DEEPEST_FORMULA = 500 };

typedef struct {
    const char *name;
    double
        whole_bound; /* if it holds only whole numbers, their greatest magnitude; else INFINITY */
} FormulaInput;

typedef struct {
    const char *name;
    double value;
} FormulaConstant;

typedef struct {
    const FormulaInput *inputs;
    int input_count;
    const FormulaConstant *constants;
    int constant_count;
    bool has_nodata;
    double nodata;
    const double *geotransform; /* NULL if there is none */

    /* Round as GDAL's `expression` does: muparser rearranges arithmetic, and has a short pi. */
    bool as_muparser;
} FormulaScope;

typedef struct {
    Instruction *program; /* for free() */
    int length;
    bool tests_nodata;
    bool needs_libm; /* then the host and the device may differ in the last bit */
} Formula;

/* A problem reads as the end of a sentence about the formula, such as "has ... at character 7". */
bool formula_compile(const char *text, const FormulaScope *scope, Formula *formula,
                     Problem *problem);
