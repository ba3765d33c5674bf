#include "gdalplugin/ops/pixelfunc/text/problem.h"

#include <stdarg.h>
#include <stdio.h>

bool problem_set(Problem *problem, const char *format, ...)
{
    if (problem_found(problem))
        return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

bool problem_out_of_memory(Problem *problem)
{
    return problem_set(problem, "out of memory");
}
