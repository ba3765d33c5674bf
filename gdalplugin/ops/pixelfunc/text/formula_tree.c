#include "gdalplugin/ops/pixelfunc/text/formula_tree.h"

#include <stdlib.h>

#include "gdalplugin/support/memory.h"

/* Far more than the longest formula has, unless it repeats BANDS for hundreds of sources. */
enum { MOST_NODES = 1 << 17 };

typedef struct NodeData {
    Instruction instruction;
    Term operands[3];
    int operand_count;
    int identity;       /* of a variable, or of the one in an OP_AFFINE; else 0 */
    double whole_bound; /* as in FormulaInput */
    int length;         /* instructions, with those of the operands */
    int registers;      /* that these need */

    bool placed;
    int start;
} NodeData;

/* The operands' places, the one that needs most registers first. In that order a formula of n
 * terms needs only about log n registers. */
static void order_operands(const Tree *tree, const NodeData *node, int order[3])
{
    for (int i = 0; i < node->operand_count; i++) {
        int at = i;
        for (; at > 0 && tree->nodes[node->operands[order[at - 1]]].registers <
                             tree->nodes[node->operands[i]].registers;
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

static Term add(Tree *tree, NodeData node)
{
    NodeData *nodes = tree->count < MOST_NODES ? array_with_room(tree->nodes, sizeof *nodes,
                                                                 &tree->capacity, tree->count + 1)
                                               : NULL;
    tree->out_of_memory |= !nodes;
    if (!nodes)
        return 0;
    tree->nodes = nodes;
    int order[3] = {0};
    order_operands(tree, &node, order);
    node.length = node.registers = 1;
    for (int i = 0; i < node.operand_count; i++) {
        const NodeData *operand = &tree->nodes[node.operands[order[i]]];
        node.length += operand->length;
        node.registers = max_int(node.registers, i + operand->registers);
    }
    tree->nodes[tree->count] = node;
    return tree->count++;
}

bool tree_begin(Tree *tree, bool as_muparser)
{
    *tree = (Tree){.as_muparser = as_muparser};
    tree_constant(tree, 0);
    return !tree->out_of_memory;
}

void tree_end(Tree *tree)
{
    free(tree->nodes);
}

static double whole_bound_of(double value)
{
    return value == floor(value) ? fabs(value) : (double)INFINITY;
}

Term tree_constant(Tree *tree, double value)
{
    return add(tree, (NodeData){.instruction = {.opcode = OP_CONSTANT, .k0 = value},
                                .whole_bound = whole_bound_of(value)});
}

Term tree_fetch(Tree *tree, Opcode opcode, int input, double whole_bound)
{
    return add(tree,
               (NodeData){.instruction = {.opcode = (uint8_t)opcode, .input = (uint16_t)input},
                          .whole_bound = whole_bound});
}

Term tree_variable(Tree *tree, Term value, int identity)
{
    if (!tree->out_of_memory)
        tree->nodes[value].identity = identity;
    return value;
}

static bool is_constant(const NodeData *node)
{
    return node->instruction.opcode == OP_CONSTANT && !node->identity;
}

static bool is_affine(const NodeData *node)
{
    return node->instruction.opcode == OP_AFFINE;
}

static bool is_variable(const NodeData *node)
{
    return node->identity && !is_affine(node);
}

static Term fold(Tree *tree, const Instruction *instruction, double a, double b)
{
    double result = 0;
    apply_instruction(instruction, 1, &result, &a, &b, &b);
    return tree_constant(tree, result);
}

static Term apply_to(Tree *tree, Instruction instruction, Term a)
{
    const NodeData *operand = &tree->nodes[a];
    if (is_constant(operand))
        return fold(tree, &instruction, operand->instruction.k0, 0);
    const bool stays_whole = instruction.opcode == OP_NEGATE || instruction.opcode == OP_ABS;
    return add(tree, (NodeData){.instruction = instruction,
                                .operands = {a},
                                .operand_count = 1,
                                .whole_bound = stays_whole ? operand->whole_bound : INFINITY});
}

Term tree_unary(Tree *tree, Opcode opcode, Term a)
{
    return apply_to(tree, (Instruction){.opcode = (uint8_t)opcode}, a);
}

Term tree_matches(Tree *tree, Term a, double value, bool or_nan)
{
    return apply_to(tree, (Instruction){.opcode = OP_MATCHES, .k0 = value, .k1 = or_nan}, a);
}

Term tree_select(Tree *tree, Term condition, Term then, Term otherwise)
{
    return add(tree, (NodeData){.instruction = {.opcode = OP_SELECT},
                                .operands = {condition, then, otherwise},
                                .operand_count = 3,
                                .whole_bound = INFINITY});
}

Term tree_accumulate(Tree *tree, Opcode opcode, Term a, Term b)
{
    const double bound = opcode == OP_ADD || opcode == OP_SUBTRACT
                             ? tree->nodes[a].whole_bound + tree->nodes[b].whole_bound
                             : (double)INFINITY;
    return add(tree, (NodeData){.instruction = {.opcode = (uint8_t)opcode},
                                .operands = {a, b},
                                .operand_count = 2,
                                .whole_bound = bound});
}

/* A constant, a variable or an OP_AFFINE, seen as variable * scale + offset. */
typedef struct {
    Term variable; /* 0 for a constant */
    double scale, offset;
} Affine;

static Affine line_of(const Tree *tree, Term node)
{
    const NodeData *data = &tree->nodes[node];
    if (is_affine(data))
        return (Affine){data->operands[0], data->instruction.k0, data->instruction.k1};
    return data->identity ? (Affine){node, 1, 0} : (Affine){0, 0, data->instruction.k0};
}

static Term affine(Tree *tree, Term variable, double scale, double offset)
{
    const NodeData *operand = &tree->nodes[variable];
    return add(tree, (NodeData){.instruction = {.opcode = OP_AFFINE, .k0 = scale, .k1 = offset},
                                .operands = {variable},
                                .operand_count = 1,
                                .identity = operand->identity,
                                .whole_bound = operand->whole_bound * whole_bound_of(scale) +
                                               whole_bound_of(offset)});
}

/* muparser gathers the arithmetic on one variable into a multiplication and an addition, which
 * round differently from what was written. Returns 0 where it leaves things alone. */
static Term gather_as_muparser(Tree *tree, Opcode opcode, Term a, Term b)
{
    const NodeData *left = &tree->nodes[a];
    const NodeData *right = &tree->nodes[b];
    const bool both_vary = left->identity && right->identity;
    if (both_vary
            ? left->identity != right->identity
            : !(left->identity && is_constant(right)) && !(right->identity && is_constant(left)))
        return 0;
    const Affine first = line_of(tree, a);
    const Affine second = line_of(tree, b);
    const Affine line = left->identity ? first : second;
    const double constant = left->identity ? second.offset : first.offset;
    const double sign = opcode == OP_SUBTRACT ? -1 : 1;
    if (opcode == OP_ADD || opcode == OP_SUBTRACT)
        return affine(tree, line.variable, first.scale + sign * second.scale,
                      first.offset + sign * second.offset);
    if (opcode == OP_MULTIPLY && !both_vary)
        return is_affine(left) || is_affine(right)
                   ? affine(tree, line.variable, line.scale * constant, line.offset * constant)
                   : affine(tree, line.variable, constant + 0.0, 0);
    if (opcode == OP_DIVIDE && !both_vary && is_affine(left) && constant != 0)
        return affine(tree, line.variable, line.scale / constant, line.offset / constant);
    return 0;
}

/* Returns 0 if pow() is needed. */
static Term simple_power(Tree *tree, Term base, double exponent)
{
    const NodeData *data = &tree->nodes[base];
    if (tree->as_muparser && is_variable(data)) {
        if (exponent == 0 || exponent == 1)
            return exponent == 0 ? tree_constant(tree, 1) : base;
        if (exponent == 2 || exponent == 3 || exponent == 4)
            return tree_unary(tree, (Opcode)(OP_SQUARE + (int)exponent - 2), base);
    }
    /* Any pow() gives a square that a double can hold exactly. */
    const bool may_multiply = !tree->as_muparser || data->whole_bound <= 0x1p26;
    return exponent == 2 && may_multiply ? tree_unary(tree, OP_SQUARE, base) : 0;
}

/* NODATA in a band without such a value: the one variable that is a NaN constant. */
static bool is_nan_nodata(const NodeData *node)
{
    return node->identity && node->instruction.opcode == OP_CONSTANT && isnan(node->instruction.k0);
}

Term tree_binary(Tree *tree, Opcode opcode, Term a, Term b)
{
    const bool compares = !tree->as_muparser && (opcode == OP_EQUAL || opcode == OP_UNEQUAL);
    if (compares && (is_nan_nodata(&tree->nodes[a]) || is_nan_nodata(&tree->nodes[b]))) {
        const Term is_nan = tree_unary(tree, OP_ISNAN, is_nan_nodata(&tree->nodes[a]) ? b : a);
        return opcode == OP_EQUAL ? is_nan : tree_unary(tree, OP_NOT, is_nan);
    }
    const bool constant_right = is_constant(&tree->nodes[b]);
    double left = tree->nodes[a].instruction.k0;
    double right = tree->nodes[b].instruction.k0;
    if (constant_right && is_constant(&tree->nodes[a])) {
        if (tree->as_muparser && (opcode == OP_AND || opcode == OP_OR)) {
            left = trunc(left);
            right = trunc(right);
        }
        return fold(tree, &(Instruction){.opcode = (uint8_t)opcode}, left, right);
    }
    Term simpler = 0;
    if (opcode == OP_POW && constant_right)
        simpler = simple_power(tree, a, right);
    else if (tree->as_muparser)
        simpler = gather_as_muparser(tree, opcode, a, b);
    return simpler ? simpler : tree_accumulate(tree, opcode, a, b);
}

/* Writes a node's own instruction, and gives each operand its stretch of the program. */
static void place(Tree *tree, const NodeData *node, Instruction *program)
{
    Instruction instruction = node->instruction;
    uint8_t *registers[3] = {&instruction.a, &instruction.b, &instruction.c};
    instruction.a = instruction.b = instruction.c = instruction.to;
    int order[3] = {0};
    order_operands(tree, node, order);
    int start = node->start;
    for (int i = 0; i < node->operand_count; i++) {
        NodeData *operand = &tree->nodes[node->operands[order[i]]];
        *registers[order[i]] = operand->instruction.to = (uint8_t)(instruction.to + i);
        operand->placed = true;
        operand->start = start;
        start += operand->length;
    }
    program[start] = instruction;
}

bool tree_emit(Tree *tree, Term root, Formula *formula, Problem *problem)
{
    if (tree->out_of_memory || tree->nodes[root].registers > FORMULA_REGISTERS)
        return problem_set(problem, "is too large");
    formula->length = tree->nodes[root].length;
    formula->program = calloc((size_t)formula->length, sizeof(Instruction));
    if (!formula->program)
        return problem_set(problem, "does not fit in memory");
    /* Operands are older than their nodes, so this goes from the root down without recursion. */
    tree->nodes[root].placed = true;
    for (Term node = root; node > 0; node--) {
        if (tree->nodes[node].placed) {
            place(tree, &tree->nodes[node], formula->program);
            formula->needs_libm |= tree->nodes[node].instruction.opcode >= OP_POW;
        }
    }
    return true;
}
