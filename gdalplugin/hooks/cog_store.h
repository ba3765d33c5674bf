/* The end of a COG whose blocks have waited: they go from the spool to the file, in its order. */
#pragma once

#include "gdalplugin/engine/outputs.h"
#include "gdalplugin/hooks/cog_file.h"

/* Takes `progress` from where it is to 1. False on GDAL's error, or on a cancel. */
bool cog_store(const CogFile *file, Job *job, Progress *progress);
