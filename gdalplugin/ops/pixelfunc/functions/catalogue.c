#include <stdlib.h>

#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/support/system.h"

const OwnFunction OWN_FUNCTIONS[] = {
    {"cuda_expression", "expression, propagateNoData, dialect", 0, MOST_SOURCES, add_expression},
    {"cuda_gray", "weights", 3, 3, add_gray},
    {"cuda_norm_diff", "", 2, 2, add_norm_diff},
    {"cuda_linear", "scale, offset", 1, 1, add_linear},
    {"cuda_gamma", "gamma, min, max", 1, 1, add_gamma},
    {"cuda_threshold", "threshold, above, below", 1, 1, add_threshold},
    {"cuda_convolve", "kernel, normalize, iterations, partial", 1, 1, add_convolve},
    {"cuda_gaussian", "sigma, iterations, partial", 1, 1, add_gaussian},
    {"cuda_sobel", "component, iterations", 1, 1, add_sobel},
    {"cuda_laplacian", "iterations", 1, 1, add_laplacian},
    {"cuda_focal", "stat, size, iterations, partial", 1, 1, add_focal},
    {"cuda_texture", "feature, size, levels, min, max, distance, direction, partial", 1, 1,
     add_texture},
    {"cuda_row_weighted_sum", "weights, partial", 1, 1, add_row_weighted_sum},
    {"cuda_row_scan", "partial", 1, 1, add_row_scan},
};

const int OWN_FUNCTION_COUNT = COUNT_OF(OWN_FUNCTIONS);

const OwnFunction *own_function_named(const char *name)
{
    char *tidy = text_tidy(name);
    const char *word = tidy ? text_skip_spaces(tidy) : name;
    const OwnFunction *found = NULL;
    for (int i = 0; i < OWN_FUNCTION_COUNT && !found; i++)
        found = text_is(word, strlen(word), OWN_FUNCTIONS[i].name) ? &OWN_FUNCTIONS[i] : NULL;
    free(tidy);
    return found;
}

bool own_function_accepts(const OwnFunction *function, const Arguments *arguments, int sources)
{
    if (sources < function->fewest_sources || sources > function->most_sources)
        return problem_set(arguments->problem, "%s: takes %s%d source%s, but the band has %d",
                           function->name,
                           function->fewest_sources < function->most_sources ? "at most " : "",
                           function->most_sources, function->most_sources == 1 ? "" : "s", sources);
    return arguments_known(arguments, function->arguments);
}
