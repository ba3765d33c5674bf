/* Whether VRTs can be described with this libgdal. */
#pragma once

#include <stdbool.h>

/* Notes its reason in the paths. On an untested release, small chains are compared with stock. */
bool vrt_graphs_are_available(void);
