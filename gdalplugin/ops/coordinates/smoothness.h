/* Whether a transformer is free of kinks and seams that a check at a few points could miss. */
#pragma once

#include "gdalplugin/ops/coordinates/transformer.h"

/* May take tens of milliseconds, since it asks PROJ's database. */
bool transformer_is_smooth(const Transformer *transformer);

/* Whether each step of a PROJ string is known to be smooth, so no grid or interruption. */
bool proj_string_is_smooth(const char *text);

/* With this libgdal. Notes its reason in the paths. */
bool smoothness_can_be_judged(void);
