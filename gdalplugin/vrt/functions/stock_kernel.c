/* GDAL's KernelFilteredSource, with its pixels. */
#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/chain/filter_step.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/vrt/functions/builder.h"
#include "gdalplugin/support/memory.h"

/* Counting each value against the others is quadratic. */
enum { MOST_TAPS_FOR_MODE = 1024 };

static const char *choose_reduction(const CPLXMLNode *xml, Filter *filter)
{
    static const Reduction functions[] = {FILTER_MIN, FILTER_MAX, FILTER_RUNNING_STDDEV,
                                          FILTER_MEDIAN, FILTER_MODE};
    const char *name = gdal.CPLGetXMLValue(xml, "Function", "");
    const int function = text_find(name, strlen(name), "min, max, stddev, median, mode");
    const bool normalizes = strtol(gdal.CPLGetXMLValue(xml, "Kernel.normalized", "0"), NULL, 10);
    filter->reduction = normalizes ? FILTER_MEAN : FILTER_SUM;
    if (!*name || !gdal_has(KERNEL_HAS_FUNCTIONS))
        return NULL;
    if (function < 0 || name[strspn(name, "abcdefghijklmnopqrstuvwxyz")])
        return "the kernel's function is not one that GDAL applies";
    filter->reduction = functions[function];
    return NULL;
}

static const char *add_taps(Chain *chain, const CPLXMLNode *xml, Filter *filter)
{
    const long size = strtol(gdal.CPLGetXMLValue(xml, "Kernel.Size", "0"), NULL, 10);
    char **items = gdal.CSLTokenizeString(gdal.CPLGetXMLValue(xml, "Kernel.Coefs", ""));
    const int count = gdal.CSLCount(items);
    double *weights = array_zeroed((size_t)count, sizeof *weights);
    bool usable =
        weights && size >= 1 && size <= LARGEST_WINDOW && (count == size || count == size * size);
    for (int i = 0; usable && i < count; i++) {
        weights[i] = gdal.CPLAtof(items[i]);
        usable = isfinite(weights[i]);
    }
    const bool keeps_zeros = !gdal_has(KERNEL_HAS_FUNCTIONS);
    const int side = (int)size;
    filter->pass_count = usable && count < size * size ? 2 : 1;
    if (usable)
        tap_list_add(chain, &filter->passes[0], weights, count / side, side, keeps_zeros);
    if (filter->pass_count == 2)
        tap_list_add(chain, &filter->passes[1], weights, side, 1, keeps_zeros);
    free(weights);
    gdal.CSLDestroy(items);
    return usable ? NULL : "the kernel is empty, too large or not finite";
}

/* The source as GDAL hands it to the filter: as Float32, after the source's own processing. */
static const char *build_input(Builder *builder, const SourceElement *source, PixelType own_type,
                               const double *background, Value *input)
{
    /* Some releases pass the pixels through the band's type on the way. */
    const bool keeps_values = own_type == PIXEL_F32 || own_type == PIXEL_F64 ||
                              (source->unprocessed && type_fits(source->type, own_type));
    if (!keeps_values)
        return "the band's type is narrower than its filtered source";
    const bool exact_nodata =
        pixel_size(source->type) <= 2 && source->nodata == floor(source->nodata);
    if (source->unprocessed && (!source->has_nodata || exact_nodata)) {
        build_band(builder, source->band, PIXEL_F32, input);
        input->nodata = source->nodata;
        input->fill = narrow_to_float(*background);
        return NULL;
    }
    if (source->type == PIXEL_I32 || source->type == PIXEL_U32 ||
        (source->has_nodata && pixel_size(source->type) <= 2 && !exact_nodata))
        return "a ComplexSource would process these pixels in another precision than the filter's";
    const SourceChange unfiltered = {"Kernel", NULL};
    GDALRasterBandH band =
        source_element_band(builder->chain, source, PIXEL_F32, background, &unfiltered);
    if (band)
        build_band(builder, band, PIXEL_F32, input);
    return NULL;
}

const char *build_stock_kernel(Builder *builder, GDALRasterBandH band, const BandNote *note,
                               PixelType type, Value *result)
{
    Chain *chain = builder->chain;
    const SourceElement source =
        source_element_read(chain, next_source(note->xml, NULL), note->folder);
    if (!source.aligned || !converts_as_stock(source.type))
        return "the filtered source is cropped, moved, resized or of a type that is not supported";
    double nodata = NAN;
    const bool heeds_nodata = band_nodata(source.band, &nodata) && gdal_has(KERNEL_HAS_FUNCTIONS);
    Filter filter = {.iterations = 1,
                     .gaps = {.nodata = (float)nodata,
                              .skips_nan = heeds_nodata,
                              .if_nothing = heeds_nodata ? (float)nodata : 0},
                     .repeats_edge = true,
                     .rounds_passes = true};
    const char *why_not = choose_reduction(source.xml, &filter);
    why_not = why_not ? why_not : add_taps(chain, source.xml, &filter);
    if (why_not)
        return why_not;
    const int taps = filter.passes[0].tap_count + filter.passes[1].tap_count;
    const bool sorts = filter.reduction == FILTER_MEDIAN || filter.reduction == FILTER_MODE;
    const bool may_hold_nan = pixel_is_float(source.type) || band_is_virtual(source.band);
    if (may_hold_nan && !converts_nan_as_stock(PIXEL_F32, type))
        return "this GDAL converts NaN to the buffer's type unevenly";
    if (may_hold_nan && sorts && !heeds_nodata)
        return "GDAL's median and mode are undefined where a window holds NaN";
    if (filter.reduction == FILTER_MODE && taps > MOST_TAPS_FOR_MODE)
        return "the kernel is too large for the mode";

    const double background = heeds_nodata ? nodata : 0;
    Value input = {0};
    why_not = build_input(builder, &source, band_type(band), &background, &input);
    if (!why_not && !problem_found(&chain->problem) &&
        chain_add_filter(chain, &filter, input, storage_plain(type), result))
        chain->steps[result->step].stock_nanoseconds =
            10 + taps * (sorts                            ? 20
                         : gdal_has(KERNEL_HAS_FUNCTIONS) ? 4
                                                          : 1.2);
    return why_not;
}
