/* A group of GDAL calls that the plugin takes over. plugin.c lists them. */
#pragma once

#include "gdalplugin/gdal/rebind.h"

typedef struct {
    const char *name; /* as `gdalinfo --format CUDA` shows it */
    Hook *hooks;
    int hook_count;
    /* Optional. Runs on every registration, after the hooks were set or found missing. */
    void (*registered)(bool hooked);
} Feature;
