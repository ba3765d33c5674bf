/* Computes ahead for a copy whose driver asks for one row or one tile at a time.
 *
 * Once the requests are seen to step through the VRT in equal cells, the reads for many rows of
 * cells are predicted and computed in one run, each with its own window. A request is answered from
 * that store only if it is exactly the predicted read, so a wrong guess costs only time.
 */
#pragma once

#include "gdalplugin/ops/resample/request.h"

typedef struct Ahead Ahead;

/* `area` is the whole of the copy, during which the source cannot change. NULL if out of memory. */
Ahead *ahead_open(Window area);

/* Fills `buffer` with the request's pixels and returns true, or returns false if they are not at
 * hand. *abandoned is set if a run failed. */
bool ahead_serve(Ahead *ahead, Job *job, const Reads *request, const HostBuffer *buffer,
                 bool *abandoned);

/* Accepts NULL. */
void ahead_close(Ahead *ahead);
