#include "gdalplugin/hooks/reprojections.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/ops/coordinates/proj_operation.h"
#include "gdalplugin/ops/coordinates/transformer.h"

/* Asking PROJ whether they may share takes as long as the searches of a few sources. */
enum { FEWEST_SOURCES = 8 };

void reprojections_begin(Reprojections *shared, int sources)
{
    const Options options = options_read();
    const bool shares = sources >= FEWEST_SOURCES && options.mode != MODE_OFF && !options.verify &&
                        reprojections_are_known();
    shared->count = 0;
    call_enter(&shared->frame, CALL_REPROJECTIONS, NULL, shares ? shared : NULL);
}

void reprojections_end(Reprojections *shared)
{
    call_leave(&shared->frame);
    for (int i = 0; i < shared->count; i++) {
        gdal.OSRRelease(shared->pairs[i].from);
        gdal.OSRRelease(shared->pairs[i].to);
        gdal.CSLDestroy(shared->pairs[i].options);
    }
}

static bool is_flat_and_still(OGRSpatialReferenceH system)
{
    return gdal.OSRGetAxesCount(system) == 2 && gdal.OSRGetCoordinateEpoch(system) == 0;
}

/* An area chooses among shifts of datum. PROJ takes a map projection to hold all over the world. */
static bool area_is_irrelevant(OGRSpatialReferenceH from, OGRSpatialReferenceH to)
{
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    char *text = gdal.OSRIsSameGeogCS(from, to) ? proj_operation_text(from, to, NULL) : NULL;
    error_trap_end(&trap);
    const bool only_projects = text && !strstr(text, "grid") && !strstr(text, "helmert");
    if (only_projects)
        gdal.CPLDebug("CUDA", "Sources share the reprojection %s", text);
    gdal.VSIFree(text);
    return only_projects;
}

/* NULL if this source must have its own. */
static char **shared_options(Reprojections *shared, OGRSpatialReferenceH from,
                             OGRSpatialReferenceH to, char **options)
{
    static const char *const strictly[] = {"CRITERION=STRICT", NULL};
    if (!is_flat_and_still(from) || !is_flat_and_still(to))
        return NULL;
    for (const SystemPair *pair = shared->pairs; pair < shared->pairs + shared->count; pair++)
        if (gdal.OSRIsSameEx(pair->from, from, strictly) &&
            gdal.OSRIsSameEx(pair->to, to, strictly))
            return pair->options;
    if (shared->count == MAX_SYSTEM_PAIRS)
        return NULL;
    SystemPair *pair = &shared->pairs[shared->count++];
    *pair = (SystemPair){gdal.OSRClone(from), gdal.OSRClone(to),
                         area_is_irrelevant(from, to) ? gdal.CSLDuplicate(options) : NULL};
    return pair->options;
}

void *on_create_reprojection(OGRSpatialReferenceH from, OGRSpatialReferenceH to, char **options)
{
    Reprojections *shared = call_state(CALL_REPROJECTIONS);
    if (!shared || !from || !to || gdal.CSLCount(options) != 1 ||
        !gdal.CSLFetchNameValue(options, "AREA_OF_INTEREST") ||
        gdal.CPLGetConfigOption("OGR_CT_OP_SELECTION", NULL))
        return stock_create_reprojection(from, to, options);
    char **first = shared_options(shared, from, to, options);
    ReprojectionLayout *made = stock_create_reprojection(from, to, first ? first : options);
    if (made && first) {
        /* A VRT would store these. */
        gdal.CSLDestroy(made->options);
        made->options = gdal.CSLDuplicate(options);
        /* OGRProjCT::FindFromCache finds only what has been destroyed, and this may be held back.
         */
        gdal.OCTDestroyCoordinateTransformation(
            gdal.OCTClone(made->transformations[TO_DESTINATION]));
    }
    return made;
}
