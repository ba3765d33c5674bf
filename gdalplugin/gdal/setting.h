/* A configuration option that has another value for a while, on this thread only. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "gdalplugin/gdal/api.h"

typedef struct {
    const char *key; /* NULL if nothing was changed */
    char *before;
} Setting;

static inline Setting setting_begin(const char *key, const char *value)
{
    const char *before = gdal.CPLGetThreadLocalConfigOption(key, NULL);
    const Setting setting = {key, before ? strdup(before) : NULL};
    gdal.CPLSetThreadLocalConfigOption(key, value);
    return setting;
}

/* Ending it again does nothing. */
static inline void setting_end(Setting *setting)
{
    if (setting->key)
        gdal.CPLSetThreadLocalConfigOption(setting->key, setting->before);
    free(setting->before);
    *setting = (Setting){0};
}
