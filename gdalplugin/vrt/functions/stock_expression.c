/* GDAL's own `expression`, with its pixels. */
#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/ops/pixelfunc/chain/formula_step.h"
#include "gdalplugin/vrt/functions/builder.h"
#include "gdalplugin/vrt/functions/stock_checks.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

/* Stock keeps only so many files open; we would keep them all. */
enum { MOST_DATASETS = 64 };

typedef struct {
    Builder *builder;
    const BandNote *note;
    SourceElement *sources;
    Value *inputs;
    FormulaInput *names;
    int count;
    bool has_nodata;
    double nodata;
    PixelType transfer_type;
} Expression;

static const char *argument(const Expression *expression, const char *name, const char *fallback)
{
    const CPLXMLNode *list = gdal.CPLGetXMLNode(expression->note->xml, "PixelFunctionArguments");
    for (const CPLXMLNode *node = list ? list->psChild : NULL; node; node = node->psNext) {
        if (node->eType == CXT_Attribute && strcasecmp(node->pszValue, name) == 0)
            fallback = node->psChild->pszValue;
    }
    return fallback;
}

/* GDAL's own names win over a source's, and an argument may replace one of GDAL's. */
static bool has_name_of_gdals(const Expression *expression)
{
    static const char *const variables[] = {"nan",        "NODATA", "_CENTER_X_",
                                            "_CENTER_Y_", "_pi",    "_e"};
    static const char *const arguments[] = {"expression", "dialect", "propagateNoData"};
    bool has = false;
    for (int i = 0; i < expression->count; i++)
        has |= is_among(expression->names[i].name, variables, COUNT_OF(variables));
    const CPLXMLNode *list = gdal.CPLGetXMLNode(expression->note->xml, "PixelFunctionArguments");
    for (const CPLXMLNode *node = list ? list->psChild : NULL; node; node = node->psNext)
        has |= node->eType == CXT_Attribute &&
               !is_among(node->pszValue, arguments, COUNT_OF(arguments));
    return has;
}

static const char *read_sources(Expression *expression)
{
    Chain *chain = expression->builder->chain;
    const BandNote *note = expression->note;
    const bool skips =
        gdal.CPLTestBoolean(gdal.CPLGetXMLValue(note->xml, "SkipNonContributingSources", "NO"));
    const CPLXMLNode *xml = NULL;
    for (int i = 0; i < expression->count; i++) {
        xml = next_source(note->xml, xml);
        const SourceElement source = source_element_read(chain, xml, note->folder);
        expression->sources[i] = source;
        if (!source.band || !(source.is_simple || source.is_complex || source.is_kernel))
            return "a source is of a kind that only GDAL opens";
        if (!converts_as_stock(source.type))
            return "a source has 64-bit integers, Float16 or complex numbers";
        if (skips && !source.aligned)
            return "SkipNonContributingSources makes the pixels depend on the request";
        if (chain->dataset_count > MOST_DATASETS || strstr(expression->names[i].name, "BANDS"))
            return "there are too many source files, or a source's name holds BANDS";
    }
    return NULL;
}

static PixelType transfer_type_of(const Expression *expression, GDALRasterBandH band,
                                  PixelType buffer_type)
{
    const PixelType stated = stated_transfer_type(expression->note->xml);
    if (stated || !gdal_has(VRT_TRANSFERS_UNION_TYPE))
        return stated ? stated : buffer_type;
    GDALDataType all = GDT_Unknown;
    for (int i = 0; i < expression->count; i++)
        all = gdal.GDALDataTypeUnion(all, (GDALDataType)expression->sources[i].type);
    return (PixelType)gdal.GDALDataTypeUnion(all, gdal.GDALGetRasterDataType(band));
}

/* A ComplexSource compares floats with its NODATA loosely, and differently in each release. */
static bool is_transparent(const SourceElement *source, PixelType transfer_type)
{
    if (!source->aligned || !source->unprocessed || source->is_kernel)
        return false;
    /* Some releases clamp an infinity to the largest float here. */
    if (source->type == PIXEL_F64 && transfer_type == PIXEL_F32)
        return false;
    const bool exact_nodata =
        pixel_size(source->type) <= 2 && source->nodata == floor(source->nodata);
    return source->is_simple ||
           (type_fits(source->type, transfer_type) && !band_is_virtual(source->band) &&
            (!source->has_nodata || exact_nodata));
}

static bool build_input(const Expression *expression, int index)
{
    Builder *builder = expression->builder;
    const SourceElement *source = &expression->sources[index];
    const PixelType type = expression->transfer_type;
    Value *input = &expression->inputs[index];
    const double background = expression->has_nodata ? expression->nodata : 0;
    const bool transparent = is_transparent(source, type);
    GDALRasterBandH band =
        transparent ? source->band
                    : source_element_band(builder->chain, source, type, &background, NULL);
    if (!band || !build_band(builder, band, type, input))
        return false;
    input->nodata = transparent ? source->nodata : (double)NAN;
    input->fill = convert_sample(background, PIXEL_F64, type);

    const PixelType held = value_type(builder->chain, *input);
    if (!pixel_is_float(held) && input->fill == floor(input->fill))
        expression->names[index].whole_bound = fmax(pixel_highest(held) + 1, fabs(input->fill));
    return true;
}

static const char *add_step(const Expression *expression, GDALRasterBandH band, PixelType type,
                            Value *result)
{
    Chain *chain = expression->builder->chain;
    double terms[6];
    const FormulaScope scope = {.inputs = expression->names,
                                .input_count = expression->count,
                                .has_nodata = expression->has_nodata,
                                .nodata = expression->nodata,
                                .geotransform = band_geotransform(band, terms),
                                .as_muparser = true};
    Formula formula = {0};
    if (!formula_compile(argument(expression, "expression", ""), &scope, &formula, &(Problem){0}))
        return "the expression uses assignment, several results or a function that is not "
               "supported";
    Storage storage = storage_plain(type);
    storage.from_float &= gdal_has(DOUBLES_ROUND_TO_LARGEST_FLOAT);
    const FormulaStep step = {
        &formula,
        expression->inputs,
        expression->count,
        expression->has_nodata && gdal_has(EXPRESSION_KNOWS_NODATA) &&
            gdal.CPLTestBoolean(argument(expression, "propagateNoData", "NO")),
        expression->nodata,
        storage,
        NULL};
    const bool differs = formula.needs_libm && expression->builder->mode != MODE_HOST;
    if (!differs && chain_add_formula(chain, &step, result))
        chain->steps[result->step].stock_nanoseconds =
            15 + 8 * expression->count + 2 * formula.length;
    free(formula.program);
    return differs ? "the GPU rounds powers, logarithms and trigonometry differently" : NULL;
}

const char *build_stock_expression(Builder *builder, GDALRasterBandH band, const BandNote *note,
                                   PixelType type, Value *result)
{
    Chain *chain = builder->chain;
    Expression expression = {.builder = builder, .note = note, .count = count_sources(note->xml)};
    if (expression.count < 1 || expression.count > MOST_SOURCES)
        return "the band has no sources, or too many";
    if (strcasecmp(argument(&expression, "dialect", "muparser"), "muparser") != 0)
        return "only the muparser dialect is supported";
    expression.has_nodata = band_nodata(band, &expression.nodata);
    expression.sources = chain_alloc(chain, (size_t)expression.count * sizeof(SourceElement));
    expression.inputs = chain_alloc(chain, (size_t)expression.count * sizeof(Value));
    expression.names = source_names(chain, note->xml);
    if (!expression.sources || !expression.inputs || !expression.names)
        return OUT_OF_HOST_MEMORY;
    if (has_name_of_gdals(&expression))
        return "a source or an argument has a name that GDAL may use itself";
    if (!stock_accepts_expression(band, note, expression.names, expression.count))
        return "GDAL does not accept the expression";
    const char *why_not = read_sources(&expression);
    if (why_not)
        return why_not;
    expression.transfer_type = transfer_type_of(&expression, band, type);
    if (!converts_as_stock(expression.transfer_type))
        return "the transfer type is a 64-bit integer, Float16 or complex";
    for (int i = 0; i < expression.count; i++) {
        if (!converts_nan_as_stock(expression.sources[i].type, expression.transfer_type))
            return "this GDAL converts NaN to the transfer type unevenly";
        if (!build_input(&expression, i))
            return "a source cannot be read";
    }
    return add_step(&expression, band, type, result);
}
