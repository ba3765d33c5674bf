/* A formula's tree: how it grows from the leaves up, and how it becomes a program. */
#pragma once

#include "gdalplugin/ops/pixelfunc/text/formula.h"

/* The index of a node. After memory has run out, every function returns 0. */
typedef int Term;

typedef struct {
    struct NodeData *nodes;
    int count, capacity;
    bool as_muparser;
    bool out_of_memory;
} Tree;

bool tree_begin(Tree *tree, bool as_muparser);

Term tree_constant(Tree *tree, double value);

/* A fetching instruction. */
Term tree_fetch(Tree *tree, Opcode opcode, int input, double whole_bound);

/* Marks what muparser sees as one variable. Equal variables have equal `identity`, from 1. */
Term tree_variable(Tree *tree, Term value, int identity);

/* Each node may be the operand of one other only. */
Term tree_unary(Tree *tree, Opcode opcode, Term a);
Term tree_binary(Tree *tree, Opcode opcode, Term a, Term b);
Term tree_matches(Tree *tree, Term a, double value, bool or_nan);
Term tree_select(Tree *tree, Term condition, Term then, Term otherwise);

/* A step inside a function of many arguments, which muparser never simplifies. */
Term tree_accumulate(Tree *tree, Opcode opcode, Term a, Term b);

bool tree_emit(Tree *tree, Term root, Formula *formula, Problem *problem);

void tree_end(Tree *tree);
