/* A band with one of our functions. Its sources are read exactly, whatever type the caller wants.
 */
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/vrt/functions/builder.h"

enum { LARGEST_VRT_TO_CHECK = 1 << 20 };

/* GDAL reads the source into floats, with NaN wherever it gives nothing. */
static bool build_through_gdal(Builder *builder, const SourceElement *source, double nodata,
                               Value *result)
{
    char text[32];
    gdal.CPLsnprintf(text, sizeof text, "%.17g", nodata);
    const SourceChange with_nodata = {"NODATA", text};
    const SourceChange with_mask = {"UseMaskBand", "true"};
    /* GDAL heeds a mask only in a source without NODATA. */
    const bool uses_mask =
        gdal.CPLTestBoolean(gdal.CPLGetXMLValue(source->xml, "UseMaskBand", "NO"));
    const SourceChange *change = NULL;
    if (!source->found && (source->is_simple || source->is_complex) && !source->has_nodata)
        change = &with_mask;
    else if (source->is_complex && !source->has_nodata && !uses_mask && !isnan(nodata))
        change = &with_nodata;

    const bool narrow =
        source->is_kernel || (source->unprocessed && type_fits(source->type, PIXEL_F32));
    const PixelType type = narrow ? PIXEL_F32 : PIXEL_F64;
    const double nothing = NAN;
    GDALRasterBandH band = source_element_band(builder->chain, source, type, &nothing, change);
    if (!band || !build_band(builder, band, type, result))
        return false;
    value_set_nodata(result, source->is_complex ? (double)NAN : nodata, source->type);
    return true;
}

static bool build_input(Builder *builder, const SourceElement *source, const Call *call,
                        PixelType transfer_type, Value *result)
{
    Chain *chain = builder->chain;
    if (pixel_is_complex(source->type))
        return problem_set(&chain->problem, "%s: cannot read a source of complex numbers",
                           call->arguments.function);
    /* GDAL may find a relative path in a name such as DRIVER:file,key where we do not. */
    const char *name = gdal.CPLGetXMLValue(source->xml, "SourceFilename", ":");
    if (!source->found && !strchr(name, ':'))
        return problem_set(
            &chain->problem, "%s: cannot read band %s of %s. %s", call->arguments.function,
            gdal.CPLGetXMLValue(source->xml, "SourceBand", "1"), name, gdal.CPLGetLastErrorMsg());
    const double nodata = nodata_as_pixel(source->has_nodata        ? source->nodata
                                          : source->has_band_nodata ? source->band_nodata
                                                                    : call->storage.nodata,
                                          source->type);

    if (source->aligned && source->unprocessed && (source->is_simple || source->is_complex)) {
        if (!build_band(builder, source->band, source->type, result))
            return false;
        value_set_nodata(result, nodata, source->type);
    } else if (!build_through_gdal(builder, source, nodata, result)) {
        return false;
    }
    return !transfer_type || pixel_is_complex(transfer_type) ||
           type_fits(value_type(chain, *result), transfer_type) ||
           round_to_transfer_type(chain, transfer_type, result);
}

/* Says which VRT of a chain is at fault. The innermost comes first. */
static void name_the_band(Problem *problem, GDALRasterBandH band)
{
    const char *name = band_dataset_name(band);
    const size_t length = strlen(problem->text);
    if (!strstr(problem->text, " (in band "))
        (void)snprintf(problem->text + length, sizeof problem->text - length, " (in band %d of %s)",
                       gdal.GDALGetBandNumber(band), *name && *name != '<' ? name : "a VRT");
}

static bool has_bare_ampersand(const char *xml)
{
    for (const char *at = xml; at && *at;
         at = STARTS_WITH(at, "<!--") ? strstr(at, "-->") : at + 1) {
        if (!STARTS_WITH_CI(at, "expression"))
            continue;
        const char *after = at + strlen("expression");
        const char *quote = after + strspn(after, " \t\r\n=");
        for (const char *in = quote + 1; (*quote == '"' || *quote == '\'') && *in && *in != *quote;
             in++) {
            if (*in == '&' && in[1 + strcspn(in + 1, "; &\"'")] != ';')
                return true;
        }
    }
    return false;
}

/* GDAL drops the rest of an attribute after a bare '&', and half of `a && b` is a formula too.
 * Only the VRT's own text shows it. */
static bool formula_was_cut(GDALRasterBandH band)
{
    const char *name = band_dataset_name(band);
    if (!*name || strstr(name, "<VRTDataset"))
        return has_bare_ampersand(name);
    GByte *text = NULL;
    const bool was_cut = gdal.VSIIngestFile(NULL, name, &text, NULL, LARGEST_VRT_TO_CHECK) &&
                         has_bare_ampersand((const char *)text);
    gdal.VSIFree(text);
    return was_cut;
}

/* Steps read such bands through GDAL, so a VRT that comes back to itself would never end. */
static bool check_sources_on_demand(const Builder *builder, int first_step)
{
    Chain *chain = builder->chain;
    for (int i = first_step; i < chain->step_count && !problem_found(&chain->problem); i++) {
        GDALRasterBandH band = chain->steps[i].on_demand ? chain->steps[i].source_bands[0] : NULL;
        if (!band || !band_note(band))
            continue;
        const Window extent = band_extent(band);
        Builder apart = {.chain = chain_new(extent.width, extent.height),
                         .mode = builder->mode,
                         .depth = builder->depth};
        Value unused = {0};
        if (!apart.chain)
            return problem_out_of_memory(&chain->problem);
        build_band(&apart, band, band_type(band), &unused);
        chain->problem = apart.chain->problem;
        chain_free(apart.chain);
    }
    return !problem_found(&chain->problem);
}

/* Nodata passes through a double. */
static bool can_write_nodata(GDALRasterBandH band, double nodata)
{
    const PixelType type = band_type(band);
    if (isnan(nodata) || !pixel_is_wide_integer(type))
        return true;
    uint64_t written = 0;
    store_sample(type, &written, 0, nodata);
    return written == (type == PIXEL_I64
                           ? (uint64_t)gdal.GDALGetRasterNoDataValueAsInt64(band, NULL)
                           : gdal.GDALGetRasterNoDataValueAsUInt64(band, NULL));
}

static bool add_function(Builder *builder, const BandNote *note, Call *call, Value *result)
{
    Chain *chain = builder->chain;
    if (pixel_is_complex(call->storage.type))
        return problem_set(&chain->problem, "%s: the band's dataType must not be complex",
                           note->function->name);
    if (!own_function_accepts(note->function, &call->arguments, call->input_count))
        return false;
    call->inputs = chain_alloc(chain, (size_t)call->input_count * sizeof(Value));
    call->names = source_names(chain, note->xml);
    if (!call->inputs || !call->names)
        return false;
    const CPLXMLNode *xml = NULL;
    for (int i = 0; i < call->input_count; i++) {
        xml = next_source(note->xml, xml);
        const SourceElement source = source_element_read(chain, xml, note->folder);
        if (i == 0)
            call->byte_source = source.type == PIXEL_U8;
        if (!build_input(builder, &source, call, stated_transfer_type(note->xml), &call->inputs[i]))
            return false;
    }
    const int first_step = chain->step_count;
    return note->function->add(call, result) && check_sources_on_demand(builder, first_step);
}

bool build_own_function(Builder *builder, GDALRasterBandH band, const BandNote *note, Value *result)
{
    Chain *chain = builder->chain;
    double terms[6];
    Call call = {.chain = chain,
                 .arguments = {note->function->name,
                               gdal.CPLGetXMLNode(note->xml, "PixelFunctionArguments"),
                               &chain->problem},
                 .input_count = count_sources(note->xml),
                 .storage = storage_plain(band_type(band)),
                 .geotransform = band_geotransform(band, terms),
                 .folder = note->folder};
    band_nodata(band, &call.storage.nodata);
    if (!can_write_nodata(band, call.storage.nodata))
        problem_set(&chain->problem,
                    "%s: cannot write this 64-bit NoDataValue exactly; use one within 2^53 of 0, "
                    "or the type's lowest or highest value",
                    note->function->name);
    if (note->function->add == add_expression && formula_was_cut(band))
        argument_fail(&call.arguments, "expression",
                      "is cut short by a bare '&' in the XML; write 'and' or '&amp;&amp;'");
    const bool added =
        !problem_found(&chain->problem) && add_function(builder, note, &call, result);
    if (!added)
        name_the_band(&chain->problem, band);
    return added;
}
