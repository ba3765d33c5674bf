/* What is wrong with a VRT, in words for its author. */
#pragma once

#include <stdbool.h>

/* Starts as zero. The first description stays. */
typedef struct {
    char text[640];
} Problem;

/* Returns false. */
bool problem_set(Problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

bool problem_out_of_memory(Problem *problem);

static inline bool problem_found(const Problem *problem)
{
    return problem->text[0] != '\0';
}
