#include "gdalplugin/vrt/functions/builder.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/vrt/functions/stock_checks.h"

enum { DEEPEST_NESTING = 30, LONGEST_DEFAULT_NAME = 16 };

typedef struct BuiltBand {
    struct BuiltBand *next;
    GDALRasterBandH band;
    PixelType type;
    Value value;
} BuiltBand;

PixelType stated_transfer_type(const CPLXMLNode *band)
{
    return (PixelType)gdal.GDALGetDataTypeByName(
        gdal.CPLGetXMLValue(band, "SourceTransferType", ""));
}

FormulaInput *source_names(Chain *chain, const CPLXMLNode *band)
{
    const size_t count = (size_t)count_sources(band);
    FormulaInput *inputs = chain_alloc(chain, count * sizeof *inputs);
    char *numbered = chain_alloc(chain, count * LONGEST_DEFAULT_NAME);
    const CPLXMLNode *source = NULL;
    for (size_t i = 0; inputs && numbered && i < count; i++) {
        source = next_source(band, source);
        char *fallback = numbered + i * LONGEST_DEFAULT_NAME;
        (void)snprintf(fallback, LONGEST_DEFAULT_NAME, "B%d", (int)i + 1);
        const char *name = gdal.CPLGetXMLValue(source, "name", "");
        inputs[i] = (FormulaInput){*name ? name : fallback, INFINITY};
    }
    return numbered ? inputs : NULL;
}

const double *band_geotransform(GDALRasterBandH band, double terms[6])
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return dataset && gdal.GDALGetGeoTransform(dataset, terms) == CE_None ? terms : NULL;
}

/* A file's pixels travel in their own type if that is narrower. A VRT's may depend on the type
 * that they are read as. */
static bool read_from_gdal(Chain *chain, GDALRasterBandH band, PixelType type, Value *result)
{
    const PixelType own = band_type(band);
    const bool narrows = !pixel_is_complex(own) && type_fits(own, type) && !band_is_virtual(band);
    return chain_read(chain, band, narrows ? own : type, result);
}

/* NOLINTBEGIN(misc-no-recursion): `depth` bounds it */

static const char *build_selection(Builder *builder, GDALRasterBandH band, const BandNote *note,
                                   PixelType type, Value *result)
{
    const SourceElement source =
        source_element_read(builder->chain, next_source(note->xml, NULL), note->folder);
    if (!source.aligned || !source.unprocessed || source.type != band_type(band) ||
        gdal.GDALGetMetadataItem(band, "NBITS", "IMAGE_STRUCTURE"))
        return "the band changes its source";
    build_band(builder, source.band, type, result);
    return NULL;
}

/* Returns NULL, or why the band has no steps. */
static const char *build_steps(Builder *builder, GDALRasterBandH band, PixelType type,
                               Value *result)
{
    Chain *chain = builder->chain;
    const BandNote *note = band_note(band);
    if (!note)
        return "the band computes nothing that the plugin knows";
    if (note->kind == BAND_SELECTION)
        return build_selection(builder, band, note, type, result);
    if (note->kind == BAND_OWN) {
        if (build_own_function(builder, band, note, result) &&
            !type_fits(value_type(chain, *result), type))
            chain_convert(chain, *result, storage_plain(type), result);
        return NULL;
    }
    if (builder->mode == MODE_OFF)
        return SWITCHED_OFF;
    if (!converts_as_stock(type) || !converts_as_stock(band_type(band)))
        return "64-bit integers, Float16 and complex types are not supported";
    if (gdal.GDALGetMetadataItem(band, "NBITS", "IMAGE_STRUCTURE") ||
        gdal.CPLGetXMLValue(note->xml, "HideNoDataValue", NULL) ||
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_FORCE_CACHING", "NO")))
        return "NBITS, HideNoDataValue and GDAL_FORCE_CACHING are not supported";
    if (band_note_files_changed(note))
        return "a source has changed since the VRT was opened";
    if (!stock_function_is_trusted(note->kind))
        return "the self-test failed on this GDAL release";
    return note->kind == BAND_EXPRESSION ? build_stock_expression(builder, band, note, type, result)
                                         : build_stock_kernel(builder, band, note, type, result);
}

bool build_band(Builder *builder, GDALRasterBandH band, PixelType type, Value *result)
{
    Chain *chain = builder->chain;
    for (const BuiltBand *built = builder->built; built; built = built->next) {
        *result = built->value;
        if (built->band == band && built->type == type)
            return true;
    }
    if (builder->depth > DEEPEST_NESTING)
        return problem_set(&chain->problem, "VRTs are nested more than %d deep, or read themselves",
                           DEEPEST_NESTING);
    builder->depth++;
    const char *why_not = build_steps(builder, band, type, result);
    builder->depth--;
    if (why_not && builder->depth == 0)
        problem_set(&chain->problem, "%s", why_not);
    else if (why_not && !problem_found(&chain->problem))
        read_from_gdal(chain, band, type, result);
    BuiltBand *built = problem_found(&chain->problem) ? NULL : chain_alloc(chain, sizeof *built);
    if (built) {
        *built = (BuiltBand){builder->built, band, type, *result};
        builder->built = built;
    }
    return built != NULL;
}

/* NOLINTEND(misc-no-recursion) */

Chain *chain_of_bands(const GDALRasterBandH *bands, int count, PixelType type, Mode mode)
{
    Chain *chain =
        chain_new(gdal.GDALGetRasterBandXSize(bands[0]), gdal.GDALGetRasterBandYSize(bands[0]));
    if (!chain)
        return NULL;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    Builder builder = {.chain = chain, .mode = mode};
    chain->output_type = type;
    chain->outputs = chain_alloc(chain, (size_t)count * sizeof(Value));
    while (chain->outputs && chain->output_count < count &&
           build_band(&builder, bands[chain->output_count], type,
                      &chain->outputs[chain->output_count]))
        chain->output_count++;
    error_trap_end(&trap);
    return chain;
}
