#include "gdalplugin/vrt/source.h"

#include "gdalplugin/gdal/vrt_layout.h"
#include "gdalplugin/io/reopening.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

/* What a window that was not given holds. */
#define UNSET (-1.0)

static bool has_window(const void *object, SourceNumber first)
{
    return source_number(object, first + 2) != UNSET || source_number(object, first + 3) != UNSET;
}

/* Releases differ in what they make of that. */
static bool has_only_offset(const void *object, SourceNumber first)
{
    return !has_window(object, first) &&
           (source_number(object, first) != UNSET || source_number(object, first + 1) != UNSET);
}

bool source_may_meet(const void *object, Window area)
{
    if (!object_is(object, "VRTSimpleSource") && !object_is(object, "VRTComplexSource"))
        return true;
    const double x = source_number(object, SOURCE_TO_X);
    const double y = source_number(object, SOURCE_TO_Y);
    return !has_window(object, SOURCE_TO_X) ||
           (x < area.x + area.width && x + source_number(object, SOURCE_TO_WIDTH) > area.x &&
            y < area.y + area.height && y + source_number(object, SOURCE_TO_HEIGHT) > area.y);
}

bool source_lies_on_grid(const VrtSource *source)
{
    for (int i = 0; i < 4; i++)
        if (source->from[i] != floor(source->from[i]) || source->to[i] != floor(source->to[i]) ||
            fmax(fabs(source->from[i]), fabs(source->to[i])) > INT32_MAX / 4)
            return false;
    return source->from[2] == source->to[2] && source->from[3] == source->to[3];
}

static const char *text_of(const CPLXMLNode *xml, const char *path)
{
    return gdal.CPLGetXMLValue(xml, path, NULL);
}

/* Anything that a later GDAL adds counts as unknown. */
static bool has_known_parts(const CPLXMLNode *xml)
{
    static const char *const known[] = {"resampling",
                                        "name",
                                        "SourceFilename",
                                        "VRTDataset",
                                        "OpenOptions",
                                        "SourceBand",
                                        "SourceProperties",
                                        "SrcRect",
                                        "DstRect",
                                        "NODATA",
                                        "UseMaskBand",
                                        "ScaleOffset",
                                        "ScaleRatio",
                                        "Exponent",
                                        "SrcMin",
                                        "SrcMax",
                                        "DstMin",
                                        "DstMax",
                                        "Clip",
                                        "LUT",
                                        "ColorTableComponent"};
    for (const CPLXMLNode *part = xml->psChild; part; part = part->psNext)
        if (!is_among(part->pszValue, known, COUNT_OF(known)))
            return false;
    return true;
}

/* GDAL writes a LUT with six digits. If those give its results around every point, they are all. */
static bool read_lut(Graph *graph, const char *text, VrtSource *source)
{
    char **words = gdal.CSLTokenizeString2(text, ",:", 0);
    const int size = gdal.CSLCount(words) / 2;
    double *lut = graph_alloc(graph, 2 * (size_t)size, sizeof *lut);
    for (int i = 0; lut && i < 2 * size; i++)
        lut[i % 2 * size + i / 2] = gdal.CPLAtofM(words[i]);
    gdal.CSLDestroy(words);
    for (int i = 0; lut && i < 4 * size; i++) {
        const double at = lut[i / 4];
        const double tries[] = {at, nextafter(at, INFINITY), nextafter(at, -INFINITY),
                                (at + lut[min_int(i / 4 + 1, size - 1)]) / 2};
        const double ours = look_up(lut, size, tries[i % 4]);
        const double stocks = internals.source_lookup(source->object, tries[i % 4]);
        if (!same_value(ours, stocks))
            return graph_refuse(graph, "a lookup table has more digits than GDAL tells");
    }
    source->lut = lut;
    source->map.lut_size = size;
    return lut != NULL;
}

static bool read_processing(Graph *graph, const CPLXMLNode *xml, VrtSource *source)
{
    const void *object = source->object;
    SampleMap *map = &source->map;
    map->has_nodata = text_of(xml, "NODATA") != NULL;
    map->nodata = map->has_nodata ? source_number(object, SOURCE_NODATA) : 0;
    source->uses_mask = text_of(xml, "UseMaskBand") != NULL;
    source->colour_component =
        (int)strtol(gdal.CPLGetXMLValue(xml, "ColorTableComponent", "0"), NULL, 10);
    if (text_of(xml, "ScaleRatio")) {
        map->scaling = SCALING_LINEAR;
        map->ratio = source_number(object, SOURCE_RATIO);
        map->offset = source_number(object, SOURCE_OFFSET);
    } else if (text_of(xml, "Exponent")) {
        map->scaling = SCALING_POWER;
        map->exponent = source_number(object, SOURCE_EXPONENT);
        map->from_min = source_number(object, SOURCE_FROM_MIN);
        map->from_max = source_number(object, SOURCE_FROM_MAX);
        map->to_min = source_number(object, SOURCE_TO_MIN);
        map->to_max = source_number(object, SOURCE_TO_MAX);
        map->clips = gdal.CPLTestBoolean(gdal.CPLGetXMLValue(xml, "Clip", "true"));
        /* Older releases write out zeros for a range that they have not computed yet. */
        if (!text_of(xml, "SrcMin") || map->from_min == map->from_max)
            return graph_refuse(graph,
                                "a source is scaled by a range that GDAL has yet to compute");
    }
    if (map->has_nodata && source->uses_mask)
        return graph_refuse(graph, "a source has both a nodata value and a mask");
    source->names_component = source->colour_component || source_expands_colours(object);
    return !text_of(xml, "LUT") || read_lut(graph, text_of(xml, "LUT"), source);
}

static bool read_bands(Graph *graph, const CPLXMLNode *xml, VrtSource *source)
{
    source->band = internals.source_band(source->object);
    if (!source->band)
        return graph_refuse(graph, "a VRT's source does not open");
    const char *number = gdal.CPLGetXMLValue(xml, "SourceBand", "");
    if (!STARTS_WITH(number, "mask,"))
        return true;
    /* For a source that it opened by name, GDAL answers with the mask. */
    source->masked = internals.source_masked_band(source->object);
    GDALDatasetH dataset =
        source->masked == source->band ? gdal.GDALGetBandDataset(source->band) : NULL;
    if (dataset)
        source->masked =
            gdal.GDALGetRasterBand(dataset, (int)strtol(number + strlen("mask,"), NULL, 10));
    return (source->masked && source->masked != source->band) ||
           graph_refuse(graph, "a source is the mask of an unknown band");
}

static bool read_windows(Graph *graph, VrtSource *source)
{
    if (has_only_offset(source->object, SOURCE_FROM_X) ||
        has_only_offset(source->object, SOURCE_TO_X))
        return graph_refuse(graph, "a source's window has no size");
    const bool are_given = has_window(source->object, SOURCE_FROM_X);
    const Window extent = band_extent(source->band);
    const double whole[4] = {0, 0, extent.width, extent.height};
    for (int i = 0; i < 4; i++) {
        source->from[i] = are_given ? source_number(source->object, SOURCE_FROM_X + i) : whole[i];
        source->to[i] = are_given ? source_number(source->object, SOURCE_TO_X + i) : whole[i];
    }
    return are_given == has_window(source->object, SOURCE_TO_X) ||
           graph_refuse(graph, "a source has only one of its two windows");
}

static bool read_xml(Graph *graph, const CPLXMLNode *xml, bool may_be_remote, VrtSource *source)
{
    if (!xml || !has_known_parts(xml))
        return graph_refuse(graph, "a VRT's source has an element that the plugin does not know");
    if (!may_be_remote && is_on_server(gdal.CPLGetXMLValue(xml, "SourceFilename", "")))
        return graph_refuse(graph,
                            "opening each of a VRT's remote sources in turn would take too long");
    /* GDALProxyPoolDataset loses count of such a source if it is held while GDAL looks at it. */
    if (!gdal.CPLTestBoolean(gdal.CPLGetXMLValue(xml, "SourceFilename.shared", "YES")) ||
        !gdal.CPLTestBoolean(gdal.CPLGetConfigOption("VRT_SHARED_SOURCE", "YES")))
        return graph_refuse(graph, "a VRT's source is not shared");
    source->method = method_of_name(gdal.CPLGetXMLValue(xml, "resampling", "near"));
    return read_bands(graph, xml, source) && read_windows(graph, source) &&
           (!source->is_complex || read_processing(graph, xml, source));
}

bool source_read(Graph *graph, void *object, bool may_be_remote, VrtSource *source)
{
    *source = (VrtSource){object, .is_complex = object_is(object, "VRTComplexSource")};
    if (!source->is_complex && !object_is(object, "VRTSimpleSource"))
        return graph_refuse(graph, "a VRT's source is of a kind that the plugin does not know");
    CallFrame frame;
    call_enter(&frame, CALL_VRT_TEXT, NULL, NULL);
    CPLXMLNode *xml = (source->is_complex ? internals.complex_source_xml
                                          : internals.simple_source_xml)(object, "");
    call_leave(&frame);
    const bool is_read = read_xml(graph, xml, may_be_remote, source);
    gdal.CPLDestroyXMLNode(xml);
    return is_read;
}
