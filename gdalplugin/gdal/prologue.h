/* The x86-64 instructions with which compilers begin a function, as far as moving them needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int length;      /* 0 for an instruction that is not on the list */
    int relative_at; /* where a 32-bit distance from the instruction's end lies; 0 for none */
    bool is_short_branch;
    bool is_jump; /* so it may be the function's last */
} MachineInstruction;

MachineInstruction instruction_at(const uint8_t *code);

/* Where a jump can replace some of a function's first instructions. */
typedef struct {
    int site;   /* after an endbr64, which stays, and after the pushes of one byte */
    int pushes; /* how many of those there are */
    int end;    /* of the last instruction that the jump covers */
} Prologue;

enum { JUMP_BYTES = 5, MOST_MOVED_BYTES = 40 };

/* NULL, or why the function cannot be given a jump. */
const char *prologue_read(const uint8_t *function, Prologue *prologue);

/* Writes code that does what the function did before it was given the jump: at most
 * MOST_MOVED_BYTES, within 1 GiB of the function. */
void prologue_move(const uint8_t *function, const Prologue *prologue, uint8_t *to);

/* Writes a jump that is to lie at `place`. */
void jump_write(uint8_t *bytes, const uint8_t *place, const uint8_t *target);
