/* Kernels whose every result comes from one pixel of each input. */
#pragma once

#include "cuda/pixelfunc/instruction.h"
#include "cuda/pixelfunc/operand.h"

/* Fills the target's window. Beyond the operand's window it repeats the edge, or gives NaN. */
typedef struct {
    Operand from;
    Target to;
    bool repeats_edge;
} TransferArgs;

DECLARE_KERNEL(pixelfunc_transfer)

enum { INLINE_OPERANDS = 16 };

typedef struct {
    const Instruction *program; /* leaves its result in register 0 */
    int length;
    int input_count;
    Operand inputs[INLINE_OPERANDS];
    const Operand *many_inputs; /* used instead, if not NULL */
    bool propagates;            /* `marker` in any input is the result */
    double marker;              /* may be NaN */
    Target to;
} FormulaArgs;

DECLARE_KERNEL(pixelfunc_formula)

/* Packed RGB bytes to grey bytes, with weights from 0 to 1. An item is GRAY_GROUP pixels. */
typedef struct {
    const void *rgb;
    void *gray;
    size_t pixels;
    double weights[3];
} GrayArgs;

enum { GRAY_GROUP = 16 };

DECLARE_KERNEL(pixelfunc_gray)
