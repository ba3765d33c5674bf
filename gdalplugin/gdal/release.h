/* Differences between GDAL releases, by name. */
#pragma once

#include <stdbool.h>

typedef enum {
#define BEHAVIOUR(name, major, minor, patch) name,
#include "gdalplugin/gdal/behaviours.def"
#undef BEHAVIOUR
} Behaviour;

/* As GDAL_COMPUTE_VERSION() counts. For the tables of behaviours and hooks only. */
int gdal_release(void);

/* Whether the running release is the one that brought `behaviour`, or a later one. */
bool gdal_has(Behaviour behaviour);

bool gdal_is_too_old(void);

/* True for a release that the tests were not run on, or when GDAL_CUDA_SELF_TEST=YES asks for the
 * checks that such a release gets. */
bool gdal_needs_self_test(void);

/* The same for the ways to read and write files, which only a later series puts in doubt. */
bool gdal_needs_file_test(void);
