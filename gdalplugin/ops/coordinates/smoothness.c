#include "gdalplugin/ops/coordinates/smoothness.h"

#include <stdio.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/job/paths.h"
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

/* PROJ as libgdal links it. */
typedef struct {
    void *(*context_create)(void);
    void *(*context_destroy)(void *context);
    int (*log_level)(void *context, int level);
    void (*context_set_search_paths)(void *context, int count, char **paths);
    int (*context_set_database_path)(void *context, const char *path, char **others,
                                     char **options);
    int (*context_set_enable_network)(void *context, int enabled);
    void *(*area_create)(void);
    void (*area_set_bbox)(void *area, double west, double south, double east, double north);
    void (*area_destroy)(void *area);
    void *(*create_crs_to_crs)(void *context, const char *from, const char *to, void *area);
    const char *(*as_proj_string)(void *context, void *operation, int style, char **options);
    void *(*destroy)(void *operation);
} Proj;

/* GDAL's own container images rename PROJ's functions. */
static void *proj_symbol(const char *renamed)
{
    void *function = gdal_symbol(renamed);
    return function ? function : gdal_symbol(renamed + strlen(INTERNAL_PROJ_PREFIX));
}

static bool find_proj(Proj *proj)
{
#define FIND(name)                                                                                 \
    ((*(void **)&proj->name = proj_symbol(INTERNAL_PROJ_PREFIX "proj_" #name)) != NULL)
    const bool found = FIND(context_create) && FIND(context_destroy) && FIND(log_level) &&
                       FIND(context_set_search_paths) && FIND(context_set_database_path) &&
                       FIND(context_set_enable_network) && FIND(area_create) &&
                       FIND(area_set_bbox) && FIND(area_destroy) && FIND(create_crs_to_crs) &&
                       FIND(as_proj_string) && FIND(destroy);
    if (!found)
        path_turn_off(PATH_FITTED_COORDINATES, "PROJ is hidden inside libgdal");
    return found;
#undef FIND
}

bool smoothness_can_be_judged(void)
{
    Proj proj;
    return transformers_are_known() && reprojections_are_known()
               ? find_proj(&proj)
               : path_turn_off(PATH_FITTED_COORDINATES, "PATH_PARALLEL_COORDINATES is inactive");
}

/* As OSRGetProjTLSContext() sets up GDAL's own, so that PROJ picks the same operation. */
static void *create_context(const Proj *proj)
{
    void *context = proj->context_create();
    if (!context)
        return NULL;
    proj->log_level(context, 0);
    char **paths = gdal.OSRGetPROJSearchPaths();
    if (paths)
        proj->context_set_search_paths(context, gdal.CSLCount(paths), paths);
    char **databases = gdal.OSRGetPROJAuxDbPaths();
    if (databases)
        proj->context_set_database_path(context, NULL, databases, NULL);
    proj->context_set_enable_network(context, gdal.OSRGetPROJEnableNetwork());
    gdal.CSLDestroy(paths);
    gdal.CSLDestroy(databases);
    return context;
}

static void *area_of_interest(const Proj *proj, char **options)
{
    char **numbers = gdal.CSLTokenizeString2(
        gdal.CSLFetchNameValueDef(options, "AREA_OF_INTEREST", ""), ", ", 0);
    void *area = gdal.CSLCount(numbers) == 4 ? proj->area_create() : NULL;
    if (area)
        proj->area_set_bbox(area, gdal.CPLAtof(numbers[0]), gdal.CPLAtof(numbers[1]),
                            gdal.CPLAtof(numbers[2]), gdal.CPLAtof(numbers[3]));
    gdal.CSLDestroy(numbers);
    return area;
}

/* PROJ has no single string for an operation that changes with the area of use. */
static bool operation_is_smooth(const char *from, const char *to, char **options)
{
    Proj proj;
    void *context = find_proj(&proj) ? create_context(&proj) : NULL;
    if (!context)
        return false;
    void *area = area_of_interest(&proj, options);
    void *operation = proj.create_crs_to_crs(context, from, to, area);
    const char *text = operation ? proj.as_proj_string(context, operation, 0, NULL) : NULL;
    const bool smooth = text && proj_string_is_smooth(text);
    proj.destroy(operation);
    proj.area_destroy(area);
    proj.context_destroy(context);
    return smooth;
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
    if (!forward)
        return false;
    const OGRSpatialReferenceH systems[2] = {gdal.OCTGetSourceCS(forward),
                                             gdal.OCTGetTargetCS(forward)};
    char *texts[2] = {NULL, NULL};
    const char *const format[] = {"FORMAT=WKT2_2019", NULL};
    bool smooth = true;
    for (int i = 0; i < 2; i++)
        smooth = smooth && systems[i] &&
                 gdal.OSRExportToWktEx(systems[i], &texts[i], format) == OGRERR_NONE;
    smooth = smooth && operation_is_smooth(texts[0], texts[1], reprojection->options);
    gdal.VSIFree(texts[0]);
    gdal.VSIFree(texts[1]);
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
