#include "cuda/pixelfunc/pointwise.h"

MATH_FN void transfer_span(const TransferArgs *args, int x, int y, int count)
{
    const Window *held = &args->from.raster.window;
    const int row = clamp_int(y, held->y, held->y + held->height - 1);
    double values[SPAN];
    if (window_has_pixel(held, x, y) && window_has_pixel(held, x + count - 1, y)) {
        load_span(&args->from, x, y, count, values);
    } else {
        for (int i = 0; i < count; i++) {
            const int column = clamp_int(x + i, held->x, held->x + held->width - 1);
            const bool known = args->repeats_edge || window_has_pixel(held, x + i, y);
            values[i] = known ? load_operand(&args->from, column, row) : (double)NAN;
        }
    }
    store_span(&args->to, x, y, count, values);
}

DEFINE_SPAN_KERNEL(pixelfunc_transfer, TransferArgs, to.raster.window, transfer_span)

MATH_FN const Operand *formula_input(const FormulaArgs *args, int index)
{
    return args->many_inputs ? &args->many_inputs[index] : &args->inputs[index];
}

MATH_FN void propagate_marker(const FormulaArgs *args, int x, int y, int count, double *results)
{
    const double marker = args->marker;
    double values[SPAN];
    for (int input = 0; input < args->input_count; input++) {
        load_span(formula_input(args, input), x, y, count, values);
        for (int i = 0; i < count; i++) {
            const bool marked = isnan(marker) ? isnan(values[i]) : values[i] == marker;
            results[i] = marked ? marker : results[i];
        }
    }
}

MATH_FN void formula_span(const FormulaArgs *args, int x, int y, int count)
{
    double registers[FORMULA_REGISTERS][SPAN];
    for (int i = 0; i < count; i++)
        registers[0][i] = 0;
    for (int at = 0; at < args->length; at++) {
        const Instruction *instruction = &args->program[at];
        double *to = registers[instruction->to];
        if (instruction->opcode >= OP_CONSTANT) {
            apply_instruction(instruction, count, to, registers[instruction->a],
                              registers[instruction->b], registers[instruction->c]);
        } else if (instruction->opcode == OP_INPUT) {
            load_span(formula_input(args, instruction->input), x, y, count, to);
        } else {
            for (int i = 0; i < count; i++)
                to[i] = instruction->opcode == OP_COLUMN ? x + i : y;
        }
    }
    if (args->propagates)
        propagate_marker(args, x, y, count, registers[0]);
    store_span(&args->to, x, y, count, registers[0]);
}

DEFINE_SPAN_KERNEL(pixelfunc_formula, FormulaArgs, to.raster.window, formula_span)

/* The most that the device moves in one access. */
typedef struct __attribute__((aligned(16))) {
    uint32_t words[GRAY_GROUP / 4];
} ByteGroup;

/* The device converts integers slowly. It can spell 2^52 + byte bit by bit, and take 2^52 * weight
 * off the product before that is rounded. */
MATH_FN double weigh_byte(uint32_t byte, double weight)
{
#ifdef __CUDACC__
    return fma(__hiloint2double(0x43300000, (int)byte), weight, -0x1p52 * weight);
#else
    return byte * weight;
#endif
}

MATH_FN uint32_t gray_of(const GrayArgs *args, uint32_t red, uint32_t green, uint32_t blue)
{
    const double gray = weigh_byte(red, args->weights[0]) + weigh_byte(green, args->weights[1]) +
                        weigh_byte(blue, args->weights[2]);
    return (uint32_t)min_int((int)(gray + 0.5), 255);
}

MATH_FN uint32_t byte_at(const ByteGroup *groups, int index)
{
    return (groups[index / GRAY_GROUP].words[index % GRAY_GROUP / 4] >> (index % 4 * 8)) & 255;
}

MATH_FN void gray_group(const GrayArgs *args, size_t group)
{
    if ((group + 1) * GRAY_GROUP > args->pixels) {
        const uint8_t *rgb = (const uint8_t *)args->rgb;
        for (size_t i = group * GRAY_GROUP; i < args->pixels; i++)
            ((uint8_t *)args->gray)[i] =
                (uint8_t)gray_of(args, rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]);
        return;
    }
    const ByteGroup *from = (const ByteGroup *)args->rgb + 3 * group;
    const ByteGroup rgb[3] = {from[0], from[1], from[2]};
    ByteGroup gray = {{0}};
    UNROLL
    for (int word = 0; word < GRAY_GROUP / 4; word++) {
        UNROLL
        for (int byte = 0; byte < 4; byte++) {
            const int red = 3 * (4 * word + byte);
            gray.words[word] |=
                gray_of(args, byte_at(rgb, red), byte_at(rgb, red + 1), byte_at(rgb, red + 2))
                << (8 * byte);
        }
    }
    ((ByteGroup *)args->gray)[group] = gray;
}

DEFINE_KERNEL_SHAPED(pixelfunc_gray, GrayArgs, 256, 1, gray_group(args, (size_t)x))
