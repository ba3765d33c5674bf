/* The arguments of one of the `gdal` program's algorithms, while it runs. An argument that this
 * release lacks reads as unset. */
#pragma once

#include <stdbool.h>

/* As `gdal NAME ARGUMENTS`, for a release that has that program. */
bool algorithm_run(const char *name, const char *arguments);

/* The GDALAlgorithm that does the work when `algorithm` is run: itself, or a subcommand. */
void *algorithm_at_work(void *algorithm);

bool algorithm_was_given(void *algorithm, const char *name);
bool algorithm_flag(void *algorithm, const char *name);
int algorithm_integer(void *algorithm, const char *name);
const char *algorithm_text(void *algorithm, const char *name);

/* For CSLDestroy(). */
char **algorithm_list(void *algorithm, const char *name);

void algorithm_set_flag(void *algorithm, const char *name, bool value);
void algorithm_set_text(void *algorithm, const char *name, const char *value);
