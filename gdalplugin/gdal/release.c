#include "gdalplugin/gdal/release.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/support/system.h"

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

/* Pixels change within a series too, so reading the source of a nearby release is no proof. */
static bool was_tested(void)
{
    static const int tested[] = {
        GDAL_COMPUTE_VERSION(3, 6, 2),  GDAL_COMPUTE_VERSION(3, 8, 5),
        GDAL_COMPUTE_VERSION(3, 9, 3),  GDAL_COMPUTE_VERSION(3, 10, 3),
        GDAL_COMPUTE_VERSION(3, 11, 5), GDAL_COMPUTE_VERSION(3, 12, 3),
        GDAL_COMPUTE_VERSION(3, 13, 2),
    };
    for (int i = 0; i < COUNT_OF(tested); i++)
        if (tested[i] == running_release())
            return true;
    return false;
}

bool gdal_needs_self_test(void)
{
    return !was_tested() ||
           gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_CUDA_SELF_TEST", "NO"));
}
