#include "gdalplugin/gdal/layout_checks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/setting.h"

enum { TIES_MAX = 3 };

/* Two one-pixel images, the second `shift` pixels east of the first. */
typedef struct {
    double geotransforms[2][6];
    GDALDatasetH images[2];
    void *transformer;
} Pair;

static Pair pair_open(double shift)
{
    Pair pair = {.geotransforms = {{3, 2, 0, 7, 0, -2}, {3 + 2 * shift, 2, 0, 7, 0, -2}}};
    GDALDriverH driver = gdal.GDALGetDriverByName("MEM");
    for (int i = 0; driver && i < 2; i++)
        if ((pair.images[i] = gdal.GDALCreate(driver, "", 1, 1, 1, GDT_Byte, NULL)))
            gdal.GDALSetGeoTransform(pair.images[i], pair.geotransforms[i]);
    if (pair.images[0] && pair.images[1])
        pair.transformer =
            gdal.GDALCreateGenImgProjTransformer2(pair.images[0], pair.images[1], NULL);
    return pair;
}

static void pair_close(const Pair *pair)
{
    if (pair->transformer)
        gdal.GDALDestroyTransformer(pair->transformer);
    for (int i = 0; i < 2; i++)
        if (pair->images[i])
            gdal.GDALClose(pair->images[i]);
}

static bool side_holds(const ImageSideLayout *side, const double geotransform[6])
{
    for (int i = 0; i < 6; i++)
        if (side->geotransform[i] != geotransform[i])
            return false;
    return side->inverse[1] == 1 / geotransform[1] && !side->argument && !side->function;
}

static bool approximator_holds(void *base)
{
    ApproximatorLayout *made =
        gdal.GDALCreateApproxTransformer(gdal.GDALGenImgProjTransform, base, 0.375);
    const bool holds = made && made->base_function == gdal.GDALGenImgProjTransform &&
                       made->base_argument == base && made->max_error[0] == 0.375 &&
                       made->max_error[1] == 0.375;
    if (made)
        gdal.GDALDestroyTransformer(made);
    return holds;
}

/* A field that has moved may hold anything, and must not be followed blindly. */
static bool is_mapped(const void *address)
{
    unsigned char resident = 0;
    const size_t within = (uintptr_t)address % (uintptr_t)sysconf(_SC_PAGESIZE);
    return address && (uintptr_t)address % sizeof(void *) == 0 &&
           mincore((char *)address - within, 1, &resident) == 0;
}

static bool is_transformation(void *const *object)
{
    return is_mapped(object) && is_mapped(*object) && is_mapped(((void *const *)*object)[-1]) &&
           object_is(object, "OGRProjCT");
}

static bool reprojection_holds(void)
{
    const char *const options[] = {"COORDINATE_OPERATION=+proj=affine +xoff=1",
                                   "COORDINATE_EPOCH=2001.5", NULL};
    ReprojectionLayout *made = gdal.GDALCreateReprojectionTransformerEx(NULL, NULL, options);
    bool holds = made && made->time == 2001.5 && is_mapped(made->options);
    for (int reverse = 0; holds && reverse < 2; reverse++) {
        double x = 0;
        double y = 0;
        holds = is_transformation(made->transformations[reverse]) &&
                gdal.OCTTransform(made->transformations[reverse], 1, &x, &y, NULL) &&
                x == (reverse ? -1 : 1);
    }
    if (made)
        gdal.GDALDestroyTransformer(made);
    return holds;
}

static bool check_transformers(void)
{
    const Pair pair = pair_open(5);
    const ImageToImageLayout *made = pair.transformer;
    const bool holds = made && side_holds(&made->source, pair.geotransforms[0]) &&
                       side_holds(&made->destination, pair.geotransforms[1]) &&
                       !made->reprojection && !made->reproject &&
                       approximator_holds(pair.transformer);
    pair_close(&pair);
    return holds;
}

/* GDAL knows its transformer by the address that it takes itself; see gdal_function_is(). */
static GDALTransformerFunc own_address_of(void *transformer)
{
    GDALTransformerFunc function = NULL;
    void *copy = NULL;
    CPLXMLNode *text = gdal.GDALSerializeTransformer(gdal.GDALGenImgProjTransform, transformer);
    if (text && gdal.GDALDeserializeTransformer(text, &function, &copy) == CE_None && copy)
        gdal.GDALDestroyTransformer(copy);
    gdal.CPLDestroyXMLNode(text);
    return function;
}

static bool operation_holds(double shift, bool is_whole)
{
    const Pair pair = pair_open(shift);
    GDALWarpOptions *options = gdal.GDALCreateWarpOptions();
    options->hSrcDS = pair.images[0];
    options->hDstDS = pair.images[1];
    options->pfnTransformer = pair.transformer ? own_address_of(pair.transformer) : NULL;
    options->pTransformerArg = pair.transformer;
    options->papszWarpOptions = gdal.CSLSetNameValue(NULL, "NUM_THREADS", "1");
    if (gdal_has(WARP_WEIGHS_MODE))
        options->papszWarpOptions =
            gdal.CSLSetNameValue(options->papszWarpOptions, "MODE_TIES", "MAX");
    void *operation = pair.transformer ? gdal.GDALCreateWarpOperation(options) : NULL;
    const bool holds = operation && operation_is_whole_pixel_shift(operation) == is_whole &&
                       (!gdal_has(WARP_WEIGHS_MODE) ||
                        options_tie_strategy(internals.warp_options(operation)) == TIES_MAX);
    if (operation)
        gdal.GDALDestroyWarpOperation(operation);
    gdal.GDALDestroyWarpOptions(options);
    pair_close(&pair);
    return holds;
}

static bool check_operation(void)
{
    if (!internals.warp_options || !internals.create_destination_buffer ||
        !internals.compute_source_window)
        return false;
    Setting shortcut = setting_begin("GDAL_WARP_USE_TRANSLATION_OPTIM", "YES");
    const bool holds = operation_holds(1, true) && operation_holds(0.5, false);
    setting_end(&shortcut);
    return holds;
}

/* Threads that come at once each run the check, which is better than waiting inside GDAL's locks.
 */
static bool remembered(_Atomic int *answer, bool (*check)(void))
{
    if (!*answer) {
        ErrorTrap trap;
        error_trap_begin(&trap, NULL);
        *answer = check() ? 1 : -1;
        error_trap_end(&trap);
    }
    return *answer > 0;
}

bool transformer_layouts_hold(void)
{
    static _Atomic int answer;
    return remembered(&answer, check_transformers);
}

bool reprojection_layout_holds(void)
{
    static _Atomic int answer;
    return remembered(&answer, reprojection_holds);
}

bool geolocation_layout_holds(const void *transformer)
{
    const GeolocationLayout *layout = transformer;
    return !gdal_has(OF_A_LATER_SERIES) && is_mapped(layout->accessors) &&
           *layout->accessors == transformer;
}

bool operation_layout_holds(void)
{
    static _Atomic int answer;
    return remembered(&answer, check_operation);
}
