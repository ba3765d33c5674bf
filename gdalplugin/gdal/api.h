/* GDAL's C API, resolved in the libgdal that loaded the plugin: call gdal.GDALRasterIO(...).
 *
 * The plugin links no libgdal, so one binary serves every release. Leaving the symbols undefined
 * would not do: in Python they are not global.
 */
#pragma once

#include <stdbool.h>

#include <cpl_conv.h>
#include <cpl_error.h>
#include <cpl_minixml.h>
#include <cpl_string.h>
#include <cpl_vsi.h>
#include <gdal.h>
#include <gdal_alg.h>
#include <gdalwarper.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

typedef struct {
#define GDAL_FUNCTION(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#include "gdalplugin/gdal/functions.def"
#undef GDAL_FUNCTION
} GdalApi;

extern GdalApi gdal;

/* Fills the table from a dlopen handle. Returns NULL, or the name of a missing function. */
const char *gdal_bind(void *library);

/* The dlopen handle, or NULL before gdal_bind(). */
void *gdal_library(void);

/* A symbol that only some releases have, or that no header declares. NULL if absent. */
void *gdal_symbol(const char *name);

/* A boolean in a KEY=VALUE list, by GDAL's spelling rules. */
bool list_flag(char **list, const char *key, bool fallback);

/* A number in a KEY=VALUE list. */
double list_number(char **list, const char *key, double fallback);

/* The count that a NUM_THREADS value asks for; NULL reads GDAL_NUM_THREADS. 0 if neither is set. */
int requested_threads(const char *value);
