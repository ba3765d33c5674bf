#include "gdalplugin/ops/coordinates/smoothness.h"

#include <stdio.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/ops/coordinates/proj_operation.h"
#include "gdalplugin/support/system.h"

bool proj_string_is_smooth(const char *text)
{
    static const char smooth_steps[] =
        " pipeline noop axisswap unitconvert push pop cart helmert longlat latlong aea aeqd cass"
        " cea eqc eqearth etmerc laea lcc merc omerc sinu somerc stere sterea tmerc ups utm"
        " webmerc ";
    const char *step = strstr(text, "proj=");
    if (!step || strstr(text, "grid") || strstr(text, "init="))
        return false;
    for (; step; step = strstr(step, "proj=")) {
        char word[32];
        step += strlen("proj=");
        (void)snprintf(word, sizeof word, " %.*s ", (int)strcspn(step, " \t\n"), step);
        if (!strstr(smooth_steps, word))
            return false;
    }
    return true;
}

static bool has_proj(void)
{
    return proj_is_reachable() ||
           path_turn_off(PATH_FITTED_COORDINATES, "PROJ is hidden inside libgdal");
}

bool smoothness_can_be_judged(void)
{
    if (!transformers_are_known() || !reprojections_are_known())
        return path_turn_off(PATH_FITTED_COORDINATES, "PATH_PARALLEL_COORDINATES is inactive");
    return has_proj();
}

static bool reprojection_is_smooth(const ReprojectionLayout *reprojection)
{
    const char *given = gdal.CSLFetchNameValue(reprojection->options, "COORDINATE_OPERATION");
    if (given)
        return proj_string_is_smooth(given);
    /* These options can rule out the operation that PROJ would name here. */
    static const char *const filters[] = {"ALLOW_BALLPARK", "ONLY_BEST", "ACCURACY"};
    for (int i = 0; i < COUNT_OF(filters); i++)
        if (gdal.CSLFetchNameValue(reprojection->options, filters[i]))
            return false;

    OGRCoordinateTransformationH forward = reprojection->transformations[TO_DESTINATION];
    if (!forward || !has_proj())
        return false;
    char *text =
        proj_operation_text(gdal.OCTGetSourceCS(forward), gdal.OCTGetTargetCS(forward),
                            gdal.CSLFetchNameValue(reprojection->options, "AREA_OF_INTEREST"));
    const bool smooth = text && proj_string_is_smooth(text);
    gdal.VSIFree(text);
    return smooth;
}

/* RPCs are smooth, but heights from an elevation model are not. Nor is a thin plate spline: it has
 * a kink at each control point, and its inverse stops iterating at a tolerance. */
static bool side_is_smooth(const ImageSideLayout *side)
{
    if (!side->argument || has_class(side->argument, "GDALGCPTransformer"))
        return true;
    if (!has_class(side->argument, "GDALRPCTransformer"))
        return false;
    CPLXMLNode *description = gdal.GDALSerializeTransformer(side->function, side->argument);
    const bool smooth = description && !gdal.CPLGetXMLNode(description, "DEMPath");
    gdal.CPLDestroyXMLNode(description);
    return smooth;
}

bool transformer_is_smooth(const Transformer *transformer)
{
    const ImageToImageLayout *parts =
        as_image_to_image(transformer->function, transformer->argument);
    if (!parts || transformer->affine || gdal.CPLGetConfigOption("OGR_CT_OP_SELECTION", NULL))
        return false;
    const ReprojectionLayout *reprojection = plain_reprojection(parts);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool smooth =
        side_is_smooth(&parts->source) && side_is_smooth(&parts->destination) &&
        (!parts->reprojection || (reprojection && reprojection_is_smooth(reprojection)));
    error_trap_end(&trap);
    return smooth;
}
