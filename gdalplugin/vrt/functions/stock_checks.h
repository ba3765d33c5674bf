/* Asking stock GDAL what it makes of a band, before the plugin stands in for it. */
#pragma once

#include "gdalplugin/vrt/functions/band_note.h"

/* Our syntax is wider than muparser's, and GDAL may have been built without that. No source is
 * read. */
bool stock_accepts_expression(GDALRasterBandH band, const BandNote *note, const FormulaInput *names,
                              int count);

/* On an untested release: whether a small job gave stock's pixels. */
bool stock_function_is_trusted(BandKind kind);

void stock_functions_run_self_tests(void);
