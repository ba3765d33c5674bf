#include "gdalplugin/ops/coordinates/proj_operation.h"

#include "gdalplugin/gdal/internals.h"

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
    return FIND(context_create) && FIND(context_destroy) && FIND(log_level) &&
           FIND(context_set_search_paths) && FIND(context_set_database_path) &&
           FIND(context_set_enable_network) && FIND(area_create) && FIND(area_set_bbox) &&
           FIND(area_destroy) && FIND(create_crs_to_crs) && FIND(as_proj_string) && FIND(destroy);
#undef FIND
}

bool proj_is_reachable(void)
{
    Proj proj;
    return find_proj(&proj);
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

static void *area_of_interest(const Proj *proj, const char *bounds)
{
    char **numbers = gdal.CSLTokenizeString2(bounds, ", ", 0);
    void *area = gdal.CSLCount(numbers) == 4 ? proj->area_create() : NULL;
    if (area)
        proj->area_set_bbox(area, gdal.CPLAtof(numbers[0]), gdal.CPLAtof(numbers[1]),
                            gdal.CPLAtof(numbers[2]), gdal.CPLAtof(numbers[3]));
    gdal.CSLDestroy(numbers);
    return area;
}

static char *text_between(const char *from, const char *to, const char *bounds)
{
    Proj proj;
    void *context = find_proj(&proj) ? create_context(&proj) : NULL;
    if (!context)
        return NULL;
    void *area = bounds ? area_of_interest(&proj, bounds) : NULL;
    void *operation = proj.create_crs_to_crs(context, from, to, area);
    const char *text = operation ? proj.as_proj_string(context, operation, 0, NULL) : NULL;
    char *copy = text ? gdal.VSIStrdup(text) : NULL;
    proj.destroy(operation);
    proj.area_destroy(area);
    proj.context_destroy(context);
    return copy;
}

char *proj_operation_text(OGRSpatialReferenceH from, OGRSpatialReferenceH to, const char *area)
{
    const OGRSpatialReferenceH systems[2] = {from, to};
    const char *const format[] = {"FORMAT=WKT2_2019", NULL};
    char *texts[2] = {NULL, NULL};
    bool exported = true;
    for (int i = 0; i < 2; i++)
        exported = exported && systems[i] &&
                   gdal.OSRExportToWktEx(systems[i], &texts[i], format) == OGRERR_NONE;
    char *text = exported ? text_between(texts[0], texts[1], area) : NULL;
    gdal.VSIFree(texts[0]);
    gdal.VSIFree(texts[1]);
    return text;
}
