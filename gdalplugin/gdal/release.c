#include "gdalplugin/gdal/release.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"

static int running_release(void)
{
    static _Atomic int release;
    if (!release)
        release = (int)strtol(gdal.GDALVersionInfo("VERSION_NUM"), NULL, 10);
    return release;
}

bool gdal_has(Behaviour behaviour)
{
    static const int first_release[] = {
#define BEHAVIOUR(name, major, minor, patch) GDAL_COMPUTE_VERSION(major, minor, patch),
#include "gdalplugin/gdal/behaviours.def"
#undef BEHAVIOUR
    };
    return running_release() >= first_release[behaviour];
}

bool gdal_is_too_old(void)
{
    return !gdal_has(SUPPORTED_AT_ALL);
}

bool gdal_needs_self_test(void)
{
    return gdal_has(NEWER_THAN_THIS_TABLE) ||
           gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_CUDA_SELF_TEST", "NO"));
}
