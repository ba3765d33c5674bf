/* What stock would have in GDAL's block cache, since a program's last call read it. */
#pragma once

#include "gdalplugin/job/job.h"

/* Notes the read, and returns the share of it that an earlier call has made too. */
double share_read_recently(const Job *job, GDALRasterBandH band, Window area);
