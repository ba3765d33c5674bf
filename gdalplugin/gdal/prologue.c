#include "gdalplugin/gdal/prologue.h"

#include <string.h>

#include "gdalplugin/gdal/redirect.h"

#define UNKNOWN "it begins with instructions that the plugin does not know"

enum { JUMP = 0xe9, SHORT_JUMP = 0xeb, BREAKPOINT = 0xcc, TWO_BYTES = 0x0f, FS = 0x64 };
enum { SHORT_VEX = 0xc5, LONG_VEX = 0xc4 };
enum { MOST_PUSHES = 4 };

static const uint8_t ENDBR64[] = {0xf3, 0x0f, 0x1e, 0xfa};

/* add, or, and, sub, xor, cmp, movsxd, test, mov and lea, between a register and an operand */
static const uint8_t INTEGER_OPERATIONS[] = {0x01, 0x03, 0x09, 0x0b, 0x21, 0x23, 0x29,
                                             0x2b, 0x31, 0x33, 0x39, 0x3b, 0x63, 0x84,
                                             0x85, 0x88, 0x89, 0x8a, 0x8b, 0x8d};
/* After 0f: SSE's moves, unpacks, conversions, comparisons and arithmetic; movzx and movsx */
static const uint8_t VECTOR_OPERATIONS[] = {0x10, 0x11, 0x14, 0x28, 0x29, 0x2a, 0x2c, 0x2e,
                                            0x2f, 0x57, 0x58, 0x59, 0x5c, 0x62, 0x6c, 0x6e,
                                            0x6f, 0x7e, 0xb6, 0xb7, 0xbe, 0xbf, 0xd6, 0xef};

#define IS_AMONG(list, byte) (memchr(list, byte, sizeof(list)) != NULL)

static bool is_push(uint8_t opcode)
{
    return opcode >= 0x50 && opcode <= 0x57;
}

/* An instruction whose ModRM byte is code[at]. */
static MachineInstruction with_operand(const uint8_t *code, int at, int immediate_bytes)
{
    const int mode = code[at] >> 6;
    const int base = code[at] & 7;
    if (mode == 0 && base == 5)
        return (MachineInstruction){.length = at + 5 + immediate_bytes, .relative_at = at + 1};
    const bool indexed = mode != 3 && base == 4;
    const bool absolute = indexed && mode == 0 && (code[at + 1] & 7) == 5;
    const int displacement = mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0;
    return (MachineInstruction){.length = at + 1 + indexed + displacement + immediate_bytes};
}

/* Calls are left out: an exception could not unwind through a return address in moved code. */
static MachineInstruction integer_instruction(const uint8_t *code, int at)
{
    const uint8_t opcode = code[at];
    const int extension = code[at + 1] >> 3 & 7;
    if (is_push(opcode))
        return (MachineInstruction){.length = at + 1};
    if (IS_AMONG(INTEGER_OPERATIONS, opcode))
        return with_operand(code, at + 1, 0);
    if (opcode == 0x80 || opcode == 0x83) /* arithmetic with a constant */
        return with_operand(code, at + 1, 1);
    if (opcode == 0x81 || (opcode == 0xc7 && extension == 0))
        return with_operand(code, at + 1, 4);
    if (opcode == 0xff && (extension == 4 || extension == 6)) { /* jmp or push of an operand */
        MachineInstruction instruction = with_operand(code, at + 1, 0);
        instruction.is_jump = extension == 4;
        return instruction;
    }
    if (opcode >= 0xb8 && opcode <= 0xbf && (at == 0 || code[0] == 0x41)) /* mov $imm32 */
        return (MachineInstruction){.length = at + 5};
    if (opcode >= 0x70 && opcode <= 0x7f && at == 0)
        return (MachineInstruction){.length = 2, .is_short_branch = true};
    return (MachineInstruction){0};
}

MachineInstruction instruction_at(const uint8_t *code)
{
    if (code[0] == SHORT_VEX && IS_AMONG(VECTOR_OPERATIONS, code[2]))
        return with_operand(code, 3, 0);
    if (code[0] == LONG_VEX && (code[1] & 0x1f) == 1 && IS_AMONG(VECTOR_OPERATIONS, code[3]))
        return with_operand(code, 4, 0);
    if (code[0] == FS && (code[1] & 0xf8) == 0x48 && code[2] == 0x8b) /* the stack's canary */
        return with_operand(code, 3, 0);
    if (code[0] == TWO_BYTES && code[1] >= 0x80 && code[1] <= 0x8f) /* a long branch */
        return (MachineInstruction){.length = 6, .relative_at = 2};
    const bool prefixed = code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3;
    const int at = prefixed + ((code[prefixed] & 0xf0) == 0x40); /* past a REX prefix too */
    if (code[at] == TWO_BYTES && IS_AMONG(VECTOR_OPERATIONS, code[at + 1]))
        return with_operand(code, at + 2, 0);
    return prefixed ? (MachineInstruction){0} : integer_instruction(code, at);
}

static bool is_foreign_hook(const uint8_t *code)
{
    return code[0] == JUMP || code[0] == SHORT_JUMP || code[0] == BREAKPOINT ||
           (code[0] == 0xff && code[1] == 0x25);
}

const char *prologue_read(const uint8_t *function, Prologue *prologue)
{
    *prologue = (Prologue){0};
    if (memcmp(function, ENDBR64, sizeof ENDBR64) == 0)
        prologue->site = sizeof ENDBR64;
    for (; is_push(function[prologue->site]); prologue->site++)
        if (++prologue->pushes > MOST_PUSHES)
            return UNKNOWN;
    /* No hooked function begins with a loop, so only a branch here could lead into the jump. */
    const int jump_end = prologue->site + JUMP_BYTES;
    for (prologue->end = prologue->site; prologue->end < jump_end;) {
        const uint8_t *code = function + prologue->end;
        if (is_foreign_hook(code))
            return FOREIGN_HOOK;
        const MachineInstruction instruction = instruction_at(code);
        prologue->end += instruction.length;
        if (instruction.length == 0 ||
            (instruction.is_short_branch && prologue->end + (int8_t)code[1] < jump_end))
            return UNKNOWN;
        if (instruction.is_jump && prologue->end < jump_end)
            return "it is too short for a jump";
    }
    return NULL;
}

static void write_distance(uint8_t *bytes, const uint8_t *from, const uint8_t *to)
{
    const int32_t distance = (int32_t)((intptr_t)to - (intptr_t)from);
    memcpy(bytes, &distance, sizeof distance);
}

void jump_write(uint8_t *bytes, const uint8_t *place, const uint8_t *target)
{
    bytes[0] = JUMP;
    write_distance(bytes + 1, place + JUMP_BYTES, target);
}

/* Returns the end of the copy. */
static uint8_t *move_instruction(const uint8_t *code, MachineInstruction instruction, uint8_t *to)
{
    const uint8_t *next = code + instruction.length;
    if (instruction.is_short_branch) {
        to[0] = TWO_BYTES;
        to[1] = (uint8_t)(code[0] + 0x10);
        write_distance(to + 2, to + 6, next + (int8_t)code[1]);
        return to + 6;
    }
    memcpy(to, code, (size_t)instruction.length);
    if (instruction.relative_at) {
        int32_t distance = 0;
        memcpy(&distance, code + instruction.relative_at, sizeof distance);
        write_distance(to + instruction.relative_at, to + instruction.length, next + distance);
    }
    return to + instruction.length;
}

void prologue_move(const uint8_t *function, const Prologue *prologue, uint8_t *to)
{
    memcpy(to, function, (size_t)prologue->site);
    to += prologue->site;
    for (int at = prologue->site; at < prologue->end;) {
        const MachineInstruction instruction = instruction_at(function + at);
        to = move_instruction(function + at, instruction, to);
        at += instruction.length;
    }
    jump_write(to, to, function + prologue->end);
}
