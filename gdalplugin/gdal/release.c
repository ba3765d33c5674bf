#include "gdalplugin/gdal/release.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/support/system.h"

int gdal_release(void)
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
    return gdal_release() >= first_release[behaviour];
}

bool gdal_is_too_old(void)
{
    return !gdal_has(SUPPORTED_AT_ALL);
}

/* Pixels change within a series too, so reading the source of a nearby release is no proof. */
static bool was_tested(void)
{
    static const int tested[] = {
#define TESTED(major, minor, patch) GDAL_COMPUTE_VERSION(major, minor, patch),
#include "gdalplugin/gdal/releases.def"
#undef TESTED
    };
    for (int i = 0; i < COUNT_OF(tested); i++)
        if (tested[i] == gdal_release())
            return true;
    return false;
}

static bool self_test_is_asked_for(void)
{
    return option_flag("GDAL_CUDA_SELF_TEST", false);
}

bool gdal_needs_self_test(void)
{
    return !was_tested() || self_test_is_asked_for();
}

bool gdal_needs_file_test(void)
{
    return gdal_has(OF_A_LATER_SERIES) || self_test_is_asked_for();
}
