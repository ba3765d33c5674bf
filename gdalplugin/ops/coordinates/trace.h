/* Finds the coordinates that GDAL's row loops would work with, without visiting each pixel. */
#pragma once

#include "gdalplugin/ops/coordinates/span_list.h"
#include "gdalplugin/ops/coordinates/transformer.h"

typedef struct {
    const Transformer *transformer;
    /* GDAL transforms each row in one call, from `first_column` over `columns`, and that places
     * the knots of its approximation. */
    int first_column, columns;
    double offset; /* of a point from its pixel's top left corner, on both axes */

    const Window *accepted; /* if set, points outside are dropped ... */
    bool retries;           /* ... after those within a pixel of it were transformed exactly */
    bool keeps_failed;      /* a point that failed keeps whatever the transformer left in it */
    double precision;       /* SRC_COORD_PRECISION, or 0 */
    double redo_distance;   /* a point that it moves farther is transformed exactly */
    bool fits_curves;       /* polynomials may stand in for an exact transformer */

    SpanList *list; /* initialised with the wanted window, which the trace fills */
} Trace;

/* A task for with_mapping(); `context` is a Trace. */
void trace_rows(const Mapping *mapping, void *context);
