/* GDAL's C API, resolved in the libgdal that loaded the plugin: call gdal.GDALRasterIO(...).
 *
 * The plugin links no libgdal, so one binary serves every release. Leaving the symbols undefined
 * would not do: in Python they are not global.
 */
#pragma once

#include <stdbool.h>

#include <cpl_conv.h>
#include <cpl_error.h>
#include <cpl_hash_set.h>
#include <cpl_minixml.h>
#include <cpl_string.h>
#include <cpl_vsi.h>
#include <gdal.h>
#include <gdal_alg.h>
#include <gdal_utils.h>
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

/* A symbol of libgdal, or of a library that it links. NULL if absent. */
void *gdal_symbol(const char *name);

/* Makes the table lead to `replacement` wherever it led to `function`. */
void gdal_replace_function(const void *function, void *replacement);

/* Whether `address` stands for libgdal's `function`. Where a program that is not position-
 * independent takes a function's address, that is its own stub's throughout the process. */
bool gdal_function_is(const void *address, const void *function, const char *symbol);

#define IS_GDAL_FUNCTION(address, name)                                                            \
    gdal_function_is((const void *)(address), (const void *)gdal.name, #name)

/* A boolean in a KEY=VALUE list, by GDAL's spelling rules. */
bool list_flag(char **list, const char *key, bool fallback);

/* A number in a KEY=VALUE list. */
double list_number(char **list, const char *key, double fallback);

/* The count that a NUM_THREADS value asks for; NULL reads GDAL_NUM_THREADS. 0 if neither is set. */
int requested_threads(const char *value);
