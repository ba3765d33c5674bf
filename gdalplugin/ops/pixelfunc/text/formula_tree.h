/* A formula's tree: how it grows from the leaves up, and how it becomes a program. */
#pragma once

#include "gdalplugin/ops/pixelfunc/text/formula.h"

/* The index of a node. After memory has run out, every function returns 0. */
typedef int Node;

typedef struct {
    struct NodeData *nodes;
    int count, capacity;
    bool as_muparser;
    bool out_of_memory;
} Tree;

bool tree_begin(Tree *tree, bool as_muparser);

Node tree_constant(Tree *tree, double value);

/* A fetching instruction. */
Node tree_fetch(Tree *tree, Opcode opcode, int input, double whole_bound);

/* Marks what muparser sees as one variable. Equal variables have equal `identity`, from 1. */
Node tree_variable(Tree *tree, Node value, int identity);

/* Each node may be the operand of one other only. */
Node tree_unary(Tree *tree, Opcode opcode, Node a);
Node tree_binary(Tree *tree, Opcode opcode, Node a, Node b);
Node tree_matches(Tree *tree, Node a, double value, bool or_nan);
Node tree_select(Tree *tree, Node condition, Node then, Node otherwise);

/* A step inside a function of many arguments, which muparser never simplifies. */
Node tree_accumulate(Tree *tree, Opcode opcode, Node a, Node b);

bool tree_emit(Tree *tree, Node root, Formula *formula, Problem *problem);

void tree_end(Tree *tree);
