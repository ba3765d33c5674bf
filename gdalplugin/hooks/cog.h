/* Follows the COG driver. It makes a COG in steps: a warp and overviews go to temporary files,
 * which are then copied. The plugin puts the first steps off, so that those files stay empty, and
 * does all in one job at the last. If it cannot, the driver starts again, and each step is offered
 * by itself.
 */
#pragma once

#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/hooks/mosaic.h"
#include "gdalplugin/ops/overview/levels.h"

/* Any driver's CreateCopy, which may be the COG driver's or its last step. */
GDALDatasetH cog_create_copy(const CreateCopy *call);

/* False if the driver must start again first, since the source has not been warped yet itself. */
bool cog_allows_warp(GDALDatasetH source);

/* Moves the driver's own warp, which has stayed held back, out of `mosaic`. False if it is
 * not that. */
bool cog_takes_warp(Mosaic *mosaic);

/* If true, the call is not to be made now, and has this result. */
bool cog_puts_off_overviews(const OverviewCall *call, int calls_to_come, CPLErr *result);
