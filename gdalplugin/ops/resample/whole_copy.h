/* A resized copy as one pipeline run, from the source's files into the destination's bands. */
#pragma once

#include "gdalplugin/copy/copy.h"

/* A WholeCopyTaker. */
bool take_resampled_copy(const WholeCopy *copy, CPLErr *result);
