/* Huffman codes of limited length, built by a team. */
#pragma once

#include "cuda/encode/bits.h"

enum { MOST_SYMBOLS = 288, SYMBOL_BITS = 9, LONGEST_CODE = 15 };

typedef struct {
    unsigned counts[MOST_SYMBOLS];
    uint8_t lengths[MOST_SYMBOLS]; /* 0 for a symbol that does not occur */
    uint16_t words[MOST_SYMBOLS];
    unsigned of_length[LONGEST_CODE + 1];
    unsigned used;
} HuffmanCode;

/* Leaves come first, the rarest at 0. Then come the joints, in the order of their making. */
typedef struct {
    unsigned keys[MOST_SYMBOLS];
    unsigned weights[2 * MOST_SYMBOLS];
    uint16_t parents[2 * MOST_SYMBOLS];
    uint16_t symbols[MOST_SYMBOLS];
} HuffmanTree;

MATH_FN void code_clear(HuffmanCode *code)
{
    EACH (i, MOST_SYMBOLS) {
        code->counts[i] = 0;
        code->lengths[i] = 0;
    }
    EACH (i, LONGEST_CODE + 1)
        code->of_length[i] = 0;
    ALONE code->used = 0;
}

MATH_FN void sort_leaves(HuffmanCode *code, HuffmanTree *tree, int symbols)
{
    EACH (i, symbols)
        tree->keys[i] = code->counts[i] ? code->counts[i] << SYMBOL_BITS | (unsigned)i : INT32_MAX;
    team_meet();
    EACH (i, symbols) {
        if (!code->counts[i])
            continue;
        int rank = 0;
        for (int other = 0; other < symbols; other++)
            rank += (int)tree->keys[other] < (int)tree->keys[i];
        tree->symbols[rank] = (uint16_t)i;
        tree->weights[rank] = code->counts[i];
        team_add(&code->used, 1);
    }
    team_meet();
}

/* Joints are made in rising weight, so the lightest node heads one of two queues. */
MATH_FN void join_leaves(HuffmanTree *tree, int leaves)
{
    int leaf = 0;
    int joint = leaves;
    for (int made = leaves; made < 2 * leaves - 1; made++) {
        unsigned weight = 0;
        for (int side = 0; side < 2; side++) {
            const bool takes_leaf =
                leaf < leaves && (joint == made || tree->weights[leaf] <= tree->weights[joint]);
            const int child = takes_leaf ? leaf++ : joint++;
            tree->parents[child] = (uint16_t)made;
            weight += tree->weights[child];
        }
        tree->weights[made] = weight;
    }
}

/* Codes that were cut to the longest length need more room than there is. Each turn makes room for
 * one of them, beside the deepest leaf that can move down. */
MATH_FN void make_room(unsigned *of_length, int longest)
{
    int excess = -(1 << longest);
    for (int length = 1; length <= longest; length++)
        excess += (int)of_length[length] << (longest - length);
    for (; excess > 0; excess--) {
        int length = longest - 1;
        while (!of_length[length])
            length--;
        of_length[length]--;
        of_length[length + 1] += 2;
        of_length[longest]--;
    }
}

/* From the counts. With two symbols or more, the code is complete. */
MATH_FN void code_find_lengths(HuffmanCode *code, HuffmanTree *tree, int symbols, int longest)
{
    sort_leaves(code, tree, symbols);
    const int leaves = (int)code->used;
    ALONE join_leaves(tree, leaves);
    team_meet();
    EACH (leaf, leaves) {
        int depth = 0;
        for (int node = leaf; node < 2 * leaves - 2; node = tree->parents[node])
            depth++;
        team_add(&code->of_length[clamp_int(depth, 1, longest)], 1);
    }
    team_meet();
    ALONE make_room(code->of_length, longest);
    team_meet();
    EACH (leaf, leaves) {
        int length = longest;
        for (int rarer = leaf; rarer >= (int)code->of_length[length]; length--)
            rarer -= (int)code->of_length[length];
        code->lengths[tree->symbols[leaf]] = (uint8_t)length;
    }
    team_meet();
}

/* For one thread: numbers the symbols of each length in their order, from next[length] on. */
MATH_FN void code_number_words(HuffmanCode *code, int symbols, unsigned *next)
{
    for (int i = 0; i < symbols; i++)
        code->words[i] = code->lengths[i] ? (uint16_t)next[code->lengths[i]]++ : 0;
}

MATH_FN void put_symbol(BitWriter *writer, const HuffmanCode *code, unsigned symbol)
{
    put_bits(writer, code->words[symbol], code->lengths[symbol]);
}
