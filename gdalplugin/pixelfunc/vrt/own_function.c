/* A band with one of our functions. Its sources are read exactly, whatever type the caller wants.
 */
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/pixelfunc/vrt/builder.h"

enum { LARGEST_VRT_TO_CHECK = 1 << 20 };

/* GDAL reads the source into floats, with NaN wherever it gives nothing. */
static bool build_through_gdal(Builder *builder, const SourceElement *source, double nodata,
                               Value *result)
{
    char text[32];
    gdal.CPLsnprintf(text, sizeof text, "%.17g", nodata);
    const SourceChange with_nodata = {"NODATA", text};
    const SourceChange with_mask = {"UseMaskBand", "true"};
    const SourceChange *change = NULL;
    if (!source->band && (source->is_simple || source->is_complex) && !source->has_nodata)
        change = &with_mask;
    else if (source->is_complex && !source->has_nodata && !isnan(nodata))
        change = &with_nodata;

    const bool narrow =
        source->is_kernel || (source->unprocessed && type_fits(source->type, PIXEL_F32));
    const PixelType type = narrow ? PIXEL_F32 : PIXEL_F64;
    const double nothing = NAN;
    GDALRasterBandH band = source_element_band(builder->graph, source, type, &nothing, change);
    if (!band || !build_band(builder, band, type, result))
        return false;
    result->nodata = source->is_complex ? (double)NAN : nodata_as_pixel(nodata, type);
    return true;
}

static bool build_input(Builder *builder, const SourceElement *source, const Call *call,
                        PixelType transfer_type, Value *result)
{
    Graph *graph = builder->graph;
    if (pixel_is_complex(source->type))
        return problem_set(&graph->problem, "%s: cannot read a source of complex numbers",
                           call->arguments.function);
    /* A name such as NETCDF:"file":variable may hold a relative path that only GDAL finds. */
    const char *name = gdal.CPLGetXMLValue(source->xml, "SourceFilename", ":");
    if (!source->band && !strchr(name, ':'))
        return problem_set(
            &graph->problem, "%s: cannot read band %s of %s. %s", call->arguments.function,
            gdal.CPLGetXMLValue(source->xml, "SourceBand", "1"), name, gdal.CPLGetLastErrorMsg());
    double nodata = source->nodata;
    if (!source->has_nodata && !(source->band && band_nodata(source->band, &nodata)))
        nodata = call->storage.nodata;
    nodata = nodata_as_pixel(nodata, source->type);

    if (source->aligned && source->unprocessed && (source->is_simple || source->is_complex)) {
        if (!build_band(builder, source->band, source->type, result))
            return false;
        result->nodata = nodata;
    } else if (!build_through_gdal(builder, source, nodata, result)) {
        return false;
    }
    return !transfer_type || pixel_is_complex(transfer_type) ||
           type_fits(value_type(graph, *result), transfer_type) ||
           round_to_transfer_type(graph, transfer_type, result);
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
    for (const char *at = xml; (at = strcasestr(at, "expression"));) {
        at += strlen("expression");
        const char *quote = at + strspn(at, " \t\r\n=");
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

static bool add_function(Builder *builder, const BandNote *note, Call *call, Value *result)
{
    Graph *graph = builder->graph;
    if (pixel_is_complex(call->storage.type))
        return problem_set(&graph->problem, "%s: the band's dataType must not be complex",
                           note->function->name);
    if (!own_function_accepts(note->function, &call->arguments, call->input_count))
        return false;
    call->inputs = graph_alloc(graph, (size_t)call->input_count * sizeof(Value));
    call->names = source_names(graph, note->xml);
    if (!call->inputs || !call->names)
        return false;
    const CPLXMLNode *xml = NULL;
    for (int i = 0; i < call->input_count; i++) {
        xml = next_source(note->xml, xml);
        const SourceElement source = source_element_read(graph, xml, note->folder);
        if (i == 0)
            call->byte_source = source.type == PIXEL_U8;
        if (!build_input(builder, &source, call, stated_transfer_type(note->xml), &call->inputs[i]))
            return false;
    }
    return note->function->add(call, result);
}

bool build_own_function(Builder *builder, GDALRasterBandH band, const BandNote *note, Value *result)
{
    Graph *graph = builder->graph;
    double terms[6];
    Call call = {.graph = graph,
                 .arguments = {note->function->name,
                               gdal.CPLGetXMLNode(note->xml, "PixelFunctionArguments"),
                               &graph->problem},
                 .input_count = count_sources(note->xml),
                 .storage = storage_plain(band_type(band)),
                 .geotransform = band_geotransform(band, terms),
                 .folder = note->folder};
    band_nodata(band, &call.storage.nodata);
    if (note->function->add == add_expression && formula_was_cut(band))
        argument_fail(&call.arguments, "expression",
                      "is cut short by a bare '&' in the XML; write 'and' or '&amp;&amp;'");
    const bool added =
        !problem_found(&graph->problem) && add_function(builder, note, &call, result);
    if (!added)
        name_the_band(&graph->problem, band);
    return added;
}
