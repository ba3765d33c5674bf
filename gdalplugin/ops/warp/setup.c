#include "gdalplugin/ops/warp/setup.h"

#include <stdlib.h>

#include "cuda/warp/taps.h"
#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/warp/self_test.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

static WarpRules rules_of_release(const WarpSetup *setup)
{
    const bool several_bands = setup->args.bands > 1;
    return (WarpRules){
        .float_cubic =
            gdal_has(WARP_CUBIC_IN_FLOATS) && several_bands && !setup->args.shifts_vertically,
        .float_cubic_rounding = gdal_has(WARP_ROUNDS_IN_FLOATS),
        .filter_reciprocal = gdal_has(WARP_FILTER_USES_RECIPROCAL),
        .lanczos_byte_order = gdal_has(WARP_LANCZOS_PAIRS_BYTES),
        .lanczos_needs_half = !gdal_has(WARP_LANCZOS_IGNORES_VALID_COUNT),
        .avoids_everywhere = gdal_has(WARP_AVOIDS_NODATA_EVERYWHERE),
        .avoids_jointly = gdal_has(WARP_AVOIDS_NODATA_JOINTLY) && several_bands &&
                          list_flag(setup->options->papszWarpOptions, "UNIFIED_SRC_NODATA", false),
        .float_overlay = gdal_has(WARP_ROUNDS_IN_FLOATS),
        .area_skips_outside = gdal_has(WARP_SKIPS_BOXES_OUTSIDE),
        .running_mean = gdal_has(WARP_KEEPS_RUNNING_MEAN),
        .mode_weighted = gdal_has(WARP_WEIGHS_MODE),
        .mode_native = gdal_has(WARP_MODE_IN_NATIVE_TYPE),
        .sum_cuts_only_jumps = gdal_has(WARP_SUM_CUTS_ONLY_JUMPS),
    };
}

/* The value for matches_nodata(). With small integers, NaN matches nothing. */
static double comparable_nodata(PixelType type, const double *values, int band)
{
    const double nodata = values ? values[band] : NAN;
    if (type == PIXEL_I8 && !gdal_has(WARP_HAS_INT8_LOOPS))
        return matches_nodata(PIXEL_F64, rint(nodata), nodata) ? rint(nodata) : NAN;
    if (pixel_is_float(type) || pixel_size(type) > 2)
        return nodata;
    const bool in_range = nodata >= pixel_lowest(type) && nodata <= pixel_highest(type) + 0.000001;
    return in_range ? floor(nodata + 0.000001) : NAN;
}

static const char *read_nodata(WarpSetup *setup)
{
    const GDALWarpOptions *options = setup->options;
    for (int band = 0; band < options->nBandCount; band++) {
        const bool imaginary =
            (options->padfSrcNoDataImag && options->padfSrcNoDataImag[band] != 0) ||
            (options->padfDstNoDataImag && options->padfDstNoDataImag[band] != 0);
        if (imaginary && !pixel_is_complex(setup->type))
            return "a real band has a complex nodata value";
        setup->nodata[band] = (BandNodata){
            comparable_nodata(setup->type, options->padfSrcNoDataReal, band),
            comparable_nodata(setup->type, options->padfDstNoDataReal, band),
            options->padfDstNoDataReal ? options->padfDstNoDataReal[band] : NAN,
        };
    }
    setup->has_source_nodata = options->padfSrcNoDataReal != NULL;
    setup->args.destination.has_nodata = options->padfDstNoDataReal != NULL;
    const char *unified =
        gdal.CSLFetchNameValueDef(options->papszWarpOptions, "UNIFIED_SRC_NODATA", "PARTIAL");
    setup->nodata_policy = options->nBandCount == 1 || EQUAL(unified, "PARTIAL") ? NODATA_PARTIAL
                           : gdal.CPLTestBoolean(unified)                        ? NODATA_UNIFIED
                                                                                 : NODATA_PER_BAND;
    return NULL;
}

static WarpAlpha alpha_of(const WarpSetup *setup, GDALDatasetH dataset, int number,
                          const char *max_option)
{
    WarpAlpha alpha = {number > 0 && dataset ? gdal.GDALGetRasterBand(dataset, number) : NULL,
                       list_number(setup->options->papszWarpOptions, max_option, 255), false};
    const GDALDataType working = setup->options->eWorkingDataType;
    alpha.fits_working_type =
        alpha.band &&
        gdal.GDALDataTypeUnion(gdal.GDALGetRasterDataType(alpha.band), working) == working;
    return alpha;
}

static const char *read_masks(WarpSetup *setup)
{
    const GDALWarpOptions *options = setup->options;
    setup->source_alpha = alpha_of(setup, options->hSrcDS, options->nSrcAlphaBand, "SRC_ALPHA_MAX");
    setup->destination_alpha =
        alpha_of(setup, options->hDstDS, options->nDstAlphaBand, "DST_ALPHA_MAX");
    setup->alpha_starts_clear =
        gdal.CSLFetchNameValue(options->papszWarpOptions, "INIT_DEST") != NULL;
    const WarpAlpha *alpha = &setup->destination_alpha;
    if (options->nDstAlphaBand > 0 && !alpha->fits_working_type)
        return "the working type cannot hold the destination's alpha";
    if (alpha->band) {
        const PixelType type = band_type(alpha->band);
        if (type != PIXEL_I8 && !(alpha->max > 0 && alpha->max <= fmin(pixel_highest(type), 2e9)))
            return "DST_ALPHA_MAX is outside the alpha band's range";
    }
    const int flags =
        gdal.GDALGetMaskFlags(gdal.GDALGetRasterBand(options->hSrcDS, options->panSrcBands[0]));
    setup->has_mask_band = options->nSrcAlphaBand <= 0 && flags & GMF_PER_DATASET &&
                           !(flags & GMF_ALPHA) &&
                           !(options->padfSrcNoDataReal && gdal_has(WARP_NODATA_BEATS_MASK_BAND));
    return NULL;
}

static void read_geometry(WarpSetup *setup)
{
    char **list = setup->options->papszWarpOptions;
    WarpArgs *args = &setup->args;
    args->shifts_vertically = list_flag(list, "APPLY_VERTICAL_SHIFT", false) &&
                              (args->method != WARP_SUM || setup->general_case);
    args->value_factor = list_number(list, "MULT_FACTOR_VERTICAL_SHIFT", 1);
    args->shift_factor = gdal_has(WARP_SCALES_SHIFT_BY_PIPELINE)
                             ? list_number(list, "MULT_FACTOR_VERTICAL_SHIFT_PIPELINE", 1)
                             : 1;
    setup->precision = fmax(0, list_number(list, "SRC_COORD_PRECISION", 0));
    const double threshold = list_number(list, "ERROR_THRESHOLD", 0);
    const bool coarse = threshold > 0 && setup->precision / threshold >= 10;
    setup->redo_distance =
        0.5 * (coarse ? 1 - 2 / (setup->precision / threshold) : 0.8) * setup->precision;
}

/* Some builds of GDAL truncate to half precision, and some go by way of a float. */
static bool rounds_halves_to_nearest(void)
{
    const double probes[] = {1 + 0x1.8p-11, 1 + 0x1p-11 + 0x1p-40};
    uint16_t halves[2] = {0, 0};
    gdal.GDALCopyWords64(probes, GDT_Float64, sizeof(double), halves, (GDALDataType)PIXEL_F16,
                         sizeof(uint16_t), 2);
    return halves[0] == double_to_half(probes[0]) && halves[1] == double_to_half(probes[1]);
}

/* GDALCopyWords makes halves of eight values at a time in one way, and of the rest in another. */
static bool reads_uneven_halves(const WarpSetup *setup)
{
    const GDALWarpOptions *options = setup->options;
    for (int i = 0; i < options->nBandCount && pixel_component(setup->type) == PIXEL_F16; i++)
        if (narrows_unevenly(
                band_type(gdal.GDALGetRasterBand(options->hSrcDS, options->panSrcBands[i])),
                PIXEL_F16))
            return true;
    return false;
}

static const char *unsupported_option(const WarpSetup *setup)
{
    const GDALWarpOptions *options = setup->options;
    char **list = options->papszWarpOptions;
    const WarpMethod method = setup->args.method;
    if (options->pfnPreWarpChunkProcessor || options->pfnPostWarpChunkProcessor)
        return "the caller has its own chunk processor";
    if (options->hSrcDS == options->hDstDS)
        return "the source is also the destination";
    for (int i = 0; i < options->nBandCount; i++)
        if (options->panDstBands[i] == options->nDstAlphaBand && options->nDstAlphaBand > 0)
            return "the destination's alpha band is also one of its data bands";
    if (list_flag(list, "USE_OPENCL", false))
        return "USE_OPENCL asks for GDAL's OpenCL warper";
    if (setup->general_case && method > WARP_LANCZOS)
        return "USE_GENERAL_CASE is set with a statistical method";
    if (gdal_has(WARP_EXCLUDES_VALUES) &&
        (gdal.CSLFetchNameValue(list, "EXCLUDED_VALUES") ||
         (method == WARP_AVERAGE && list_number(list, "NODATA_VALUES_PCT_THRESHOLD", 100) < 100)))
        return "EXCLUDED_VALUES and NODATA_VALUES_PCT_THRESHOLD are not supported";
    if (method == WARP_MODE && pixel_is_complex(setup->type))
        return "the mode of complex values is not supported";
    if (pixel_component(setup->type) == PIXEL_F16 && !rounds_halves_to_nearest())
        return "this GDAL rounds to Float16 in its own way";
    if (reads_uneven_halves(setup))
        return UNEVEN_CONVERSION;
    return NULL;
}

const char *warp_setup_open(WarpSetup *setup, void *operation)
{
    const GDALWarpOptions *options = operation_options(operation);
    *setup = (WarpSetup){.operation = operation, .options = options};
    if (!options || !options->hSrcDS || options->nBandCount < 1 || !options->pfnTransformer)
        return "the operation is not initialised";
    const int method =
        operation_is_whole_pixel_shift(operation) ? WARP_NEAREST : (int)options->eResampleAlg;
    if (!warp_method_name(method))
        return "the resampling method is unknown";
    setup->type = (PixelType)options->eWorkingDataType;
    if (setup->type < PIXEL_U8 || setup->type > PIXEL_CF16)
        return "the working type is unknown";

    transformer_open(&setup->transformer, options->pfnTransformer, options->pTransformerArg);
    setup->args.method = (WarpMethod)method;
    setup->args.bands = options->nBandCount;
    setup->args.ties =
        gdal_has(WARP_WEIGHS_MODE) ? (ModeTies)options_tie_strategy(options) : TIES_FIRST;
    setup->general_case = list_flag(options->papszWarpOptions, "USE_GENERAL_CASE", false);
    read_geometry(setup);
    setup->args.rules = rules_of_release(setup);

    const size_t pixel_bytes = (size_t)options->nBandCount * (size_t)pixel_size(setup->type);
    setup->nodata = malloc((size_t)options->nBandCount * sizeof *setup->nodata);
    setup->initial = malloc(pixel_bytes);
    if (!setup->nodata || !setup->initial)
        return OUT_OF_HOST_MEMORY;
    const int initialised = operation_initial_pixel(operation, setup->initial, pixel_bytes);
    if (initialised < 0)
        return "GDAL objects to INIT_DEST";
    if (!initialised) {
        free(setup->initial);
        setup->initial = NULL;
    }
    const char *why = unsupported_option(setup);
    why = why ? why : read_nodata(setup);
    return why ? why : read_masks(setup);
}

void warp_setup_close(WarpSetup *setup)
{
    transformer_close(&setup->transformer);
    free(setup->nodata);
    free(setup->initial);
}

bool warp_setup_start_from_zeros(WarpSetup *setup)
{
    if (!setup->initial)
        setup->initial = calloc((size_t)setup->args.bands, (size_t)pixel_size(setup->type));
    setup->alpha_starts_clear = true;
    return setup->initial != NULL;
}

const char *warp_failed_self_test(WarpSetup *setup)
{
    WarpArgs *args = &setup->args;
    const bool small_unsigned = setup->type == PIXEL_U8 || setup->type == PIXEL_U16;
    if (args->method == WARP_CUBIC && args->rules.float_cubic && small_unsigned &&
        !args->destination.has_nodata && !find_float_cubic_order(&args->rules.float_cubic_adjacent))
        return "this GDAL build sums cubic weights in an unknown order";
    if (!warp_method_is_trusted(args->method))
        return "this GDAL release gave other pixels in the self-test";
    return NULL;
}

bool has_unmasked_loop(const WarpSetup *setup)
{
    const PixelType type = setup->type;
    const WarpMethod last = type == PIXEL_F32 ? WARP_CUBIC : WARP_SPLINE;
    return !setup->general_case && setup->args.method <= last &&
           (type == PIXEL_U8 || type == PIXEL_U16 || type == PIXEL_I16 || type == PIXEL_F32);
}

bool uses_four_samples(WarpMethod method, double scale_x, double scale_y)
{
    const double least = fmin(scale_x, scale_y);
    return (method == WARP_BILINEAR || method == WARP_CUBIC) &&
           (gdal_has(WARP_FOUR_SAMPLES_ABOVE_HALF) ? least > 0.5 : least >= 0.95);
}

uint64_t chunk_pixels(const Chunk *chunks, int count)
{
    uint64_t pixels = 0;
    for (int i = 0; i < count; i++)
        pixels += window_pixels(chunks[i].destination);
    return pixels;
}
