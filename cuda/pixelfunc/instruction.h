/* The register machine that runs formulas. */
#pragma once

#include "cuda/kernel.h"

typedef enum {
    /* These fetch a value, and only the kernel can run them. */
    OP_INPUT,
    OP_COLUMN,
    OP_ROW,

    OP_CONSTANT, /* k0 */
    OP_AFFINE,   /* a * k0 + k1 */
    OP_MATCHES,  /* a is k0, or is NaN and k1 is set */
    OP_NEGATE,
    OP_NOT,
    OP_ABS,
    OP_SIGN,
    OP_SQUARE,
    OP_CUBE,
    OP_FOURTH_POWER,
    OP_SQRT,
    OP_FLOOR,
    OP_CEIL,
    OP_TRUNC,
    OP_ROUND,
    OP_RINT,
    OP_ISNAN,
    OP_ISINF,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FMOD,
    OP_MIN,
    OP_MAX,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AND,
    OP_OR,
    OP_SELECT,

    /* From here on the last bit depends on the maths library, and the device has its own. */
    OP_POW,
    OP_HYPOT,
    OP_ATAN2,
    OP_EXP,
    OP_LOG,
    OP_LOG2,
    OP_LOG10,
    OP_SIN,
    OP_COS,
    OP_TAN,
    OP_ASIN,
    OP_ACOS,
    OP_ATAN,
    OP_SINH,
    OP_COSH,
    OP_TANH,
    OP_ASINH,
    OP_ACOSH,
    OP_ATANH,
} Opcode;

enum { FORMULA_REGISTERS = 24 };

typedef struct {
    double k0, k1;
    uint16_t input;
    uint8_t opcode;
    uint8_t to, a, b, c; /* registers */
} Instruction;

MATH_FN double apply_library_function(Opcode opcode, double a, double b)
{
    switch (opcode) {
    case OP_POW: return pow(a, b);
    case OP_HYPOT: return hypot(a, b);
    case OP_ATAN2: return atan2(a, b);
    case OP_EXP: return exp(a);
    case OP_LOG: return log(a);
    case OP_LOG2: return log2(a);
    case OP_LOG10: return log10(a);
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_TAN: return tan(a);
    case OP_ASIN: return asin(a);
    case OP_ACOS: return acos(a);
    case OP_ATAN: return atan(a);
    case OP_SINH: return sinh(a);
    case OP_COSH: return cosh(a);
    case OP_TANH: return tanh(a);
    case OP_ASINH: return asinh(a);
    case OP_ACOSH: return acosh(a);
    default: return atanh(a);
    }
}

#define FOR_EACH_VALUE(result)                                                                     \
    for (int i = 0; i < count; i++)                                                                \
        to[i] = (result);                                                                          \
    break

/* Comparisons, min, max, abs and rint treat NaN and negative zero as muparser does. */
/* NOLINTNEXTLINE(readability-function-cognitive-complexity): a flat table */
MATH_FN void apply_instruction(const Instruction *instruction, int count, double *to,
                               const double *a, const double *b, const double *c)
{
    const double k0 = instruction->k0;
    const double k1 = instruction->k1;
    const Opcode opcode = (Opcode)instruction->opcode;
    switch (opcode) {
    case OP_CONSTANT: FOR_EACH_VALUE(k0);
    case OP_AFFINE: FOR_EACH_VALUE(a[i] * k0 + k1);
    case OP_MATCHES: FOR_EACH_VALUE(a[i] == k0 || (isnan(a[i]) && k1 != 0) ? 1.0 : 0.0);
    case OP_NEGATE: FOR_EACH_VALUE(-a[i]);
    case OP_NOT: FOR_EACH_VALUE(a[i] == 0 ? 1.0 : 0.0);
    case OP_ABS: FOR_EACH_VALUE(a[i] >= 0 ? a[i] : -a[i]);
    case OP_SIGN: FOR_EACH_VALUE(a[i] < 0 ? -1.0 : a[i] > 0 ? 1.0 : 0.0);
    case OP_SQUARE: FOR_EACH_VALUE(a[i] * a[i]);
    case OP_CUBE: FOR_EACH_VALUE(a[i] * a[i] * a[i]);
    case OP_FOURTH_POWER: FOR_EACH_VALUE(a[i] * a[i] * a[i] * a[i]);
    case OP_SQRT: FOR_EACH_VALUE(sqrt(a[i]));
    case OP_FLOOR: FOR_EACH_VALUE(floor(a[i]));
    case OP_CEIL: FOR_EACH_VALUE(ceil(a[i]));
    case OP_TRUNC: FOR_EACH_VALUE(trunc(a[i]));
    case OP_ROUND: FOR_EACH_VALUE(round(a[i]));
    case OP_RINT: FOR_EACH_VALUE(floor(a[i] + 0.5));
    case OP_ISNAN: FOR_EACH_VALUE(isnan(a[i]) ? 1.0 : 0.0);
    case OP_ISINF: FOR_EACH_VALUE(isinf(a[i]) ? 1.0 : 0.0);
    case OP_ADD: FOR_EACH_VALUE(a[i] + b[i]);
    case OP_SUBTRACT: FOR_EACH_VALUE(a[i] - b[i]);
    case OP_MULTIPLY: FOR_EACH_VALUE(a[i] * b[i]);
    case OP_DIVIDE: FOR_EACH_VALUE(a[i] / b[i]);
    case OP_FMOD: FOR_EACH_VALUE(fmod(a[i], b[i]));
    case OP_MIN: FOR_EACH_VALUE(b[i] < a[i] ? b[i] : a[i]);
    case OP_MAX: FOR_EACH_VALUE(a[i] < b[i] ? b[i] : a[i]);
    case OP_LESS: FOR_EACH_VALUE(a[i] < b[i] ? 1.0 : 0.0);
    case OP_LESS_EQUAL: FOR_EACH_VALUE(a[i] <= b[i] ? 1.0 : 0.0);
    case OP_GREATER: FOR_EACH_VALUE(a[i] > b[i] ? 1.0 : 0.0);
    case OP_GREATER_EQUAL: FOR_EACH_VALUE(a[i] >= b[i] ? 1.0 : 0.0);
    case OP_EQUAL: FOR_EACH_VALUE(a[i] == b[i] ? 1.0 : 0.0);
    case OP_UNEQUAL: FOR_EACH_VALUE(a[i] != b[i] ? 1.0 : 0.0);
    case OP_AND: FOR_EACH_VALUE(a[i] != 0 && b[i] != 0 ? 1.0 : 0.0);
    case OP_OR: FOR_EACH_VALUE(a[i] != 0 || b[i] != 0 ? 1.0 : 0.0);
    case OP_SELECT: FOR_EACH_VALUE(a[i] != 0 ? b[i] : c[i]);
    default: FOR_EACH_VALUE(apply_library_function(opcode, a[i], b[i]));
    }
}
