/* The functions of hooks.def: on_NAME() takes the calls, and stock_NAME() is GDAL's own. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* The parameters that RasterIO, IRasterIO and RasterIOResampled share. */
#define BAND_IO                                                                                    \
    (GDALRasterBandH, GDALRWFlag, int, int, int, int, void *, int, int, GDALDataType, GSpacing,    \
     GSpacing, GDALRasterIOExtraArg *)
#define DATASET_IO                                                                                 \
    (GDALDatasetH, GDALRWFlag, int, int, int, int, void *, int, int, GDALDataType, int,            \
     const int *, GSpacing, GSpacing, GSpacing, GDALRasterIOExtraArg *)

typedef CPLErr BandIo BAND_IO;

/* hooked_NAME() is what libgdal's callers reach: the hook if its group is active, else stock. */
#define GROUP(name)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(group, name, result, parameters, ...)                                                 \
    result on_##name parameters;                                                                   \
    result hooked_##name parameters;                                                               \
    extern result(*stock_##name) parameters;
/* NOLINTEND(bugprone-macro-parentheses) */
#include "gdalplugin/gdal/hooks.def"
#undef GROUP
#undef HOOK

typedef enum {
#define GROUP(name) HOOKS_##name,
#define HOOK(...)
#include "gdalplugin/gdal/hooks.def"
#undef GROUP
#undef HOOK
    HOOK_GROUP_COUNT
} HookGroup;

/* Sets the hooks. Repeating the call reaches modules loaded since. For one thread at a time. */
void hooks_install(void);

/* In place of hooks_install(), for a libgdal that the plugin cannot work with. */
void hooks_refuse(const char *why);

/* NULL if the group is active; otherwise why not. */
const char *hooks_inactive(HookGroup group);

/* Such as "HOOKS_WARP". */
const char *hook_group_key(HookGroup group);

/* "slots" or "entries". */
const char *hooks_mechanism(void);
