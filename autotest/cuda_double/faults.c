#include "autotest/cuda_double/faults.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *cuda_double_failed_call;

typedef struct {
    char function[64];
    long calls_left;
    int code;
    bool sticky;
} Fault;

long setting(const char *name, long fallback)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : fallback;
}

_Noreturn void misuse(const char *what)
{
    (void)fprintf(stderr, "CUDA double: %s\n", what);
    abort();
}

static Fault read_fault(void)
{
    Fault fault = {.sticky = setting("CUDA_DOUBLE_STICKY", 0) != 0};
    const char *text = getenv("CUDA_DOUBLE_FAIL");
    if (!text)
        return fault;
    const size_t length = strcspn(text, ":");
    if (!text[length] || length >= sizeof fault.function)
        misuse("CUDA_DOUBLE_FAIL must be NAME:N:CODE");
    memcpy(fault.function, text, length);
    char *rest = NULL;
    fault.calls_left = strtol(text + length + 1, &rest, 10);
    fault.code = (int)strtol(rest + (*rest == ':'), NULL, 10);
    return fault;
}

int planned_failure(const char *function)
{
    static Fault fault;
    static bool planned;
    if (!planned)
        fault = read_fault();
    planned = true;
    if (cuda_double_failed_call)
        return fault.sticky ? fault.code : 0;
    const bool counts = strcmp(fault.function, "*") == 0 || strcmp(fault.function, function) == 0;
    if (!counts || --fault.calls_left != 0)
        return 0;
    cuda_double_failed_call = function;
    return fault.code;
}
