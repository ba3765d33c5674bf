#include "gdalplugin/vrt/mapping.h"

#include <float.h>

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/probe.h"

enum { TRICKY_VALUES = 4 * PROBE_ROW, MOST_PROBES = 96 };

#define UNKNOWN_CONVERSION "the kernels may not convert a source's values as this GDAL does"

static bool only_copies(const SourceUse *use)
{
    const PixelType own = band_type(use->source->band);
    return !use->source->is_complex &&
           (own == use->band_type || (converts_as_stock(own) && converts_as_stock(use->band_type) &&
                                      type_fits(own, use->band_type)));
}

/* ---- The values to ask about ---- */

static double next_share(uint32_t *seed)
{
    *seed = *seed * 1664525U + 1013904223U;
    return *seed * 0x1p-32;
}

static double as_value_of(PixelType type, double value)
{
    return type == PIXEL_F32 ? (float)value : convert_sample(value, PIXEL_F64, type);
}

/* One whose result is about as large as those of small types are. */
static double usual_value(const SampleMap *map, const double *lut, uint32_t *seed)
{
    const double share = 1.2 * next_share(seed) - 0.1;
    const double result =
        share * (next_share(seed) < 0.5 ? 255 : 65535) * (next_share(seed) < 0.8 ? 1 : -1);
    if (map->scaling == SCALING_POWER)
        return map->from_min + share * (map->from_max - map->from_min);
    if (map->scaling == SCALING_LINEAR)
        return (result - map->offset) / map->ratio;
    const double low = map->lut_size ? lut[min_int(map->lut_size - 1, isnan(lut[0]) ? 1 : 0)] : 0;
    return map->lut_size ? low + share * (lut[map->lut_size - 1] - low) : result;
}

/* Brings two values as close together as they can be while their rounded results differ. */
static void close_in(const SampleMap *map, const double *lut, PixelType type, double pair[2])
{
    const double first = map_result(map, lut, in_work_type(map, pair[0]), PIXEL_I32, 1);
    for (int step = 0; step < 80; step++) {
        const double middle = as_value_of(type, pair[0] / 2 + pair[1] / 2);
        pair[map_result(map, lut, in_work_type(map, middle), PIXEL_I32, 1) != first] = middle;
    }
}

/* Between two values of a coarser type, results in doubles may never come close enough to a half to
 * show whether they pass through a float. */
static PixelType tricky_type(const SampleMap *map, PixelType input_type)
{
    return map->work_type == PIXEL_F64 ? PIXEL_F64 : input_type;
}

/* Where the variants of the formula part: at the ends of ranges, around the nodata value, and where
 * a result is about to round the other way. */
static void list_tricky_values(const SampleMap *map, const double *lut, PixelType type,
                               double *values)
{
    static const double edges[] = {0,
                                   NAN,
                                   INFINITY,
                                   FLT_MAX,
                                   0x1.fffffe8p127,
                                   1e300,
                                   0.5,
                                   0x1.fffffep-2,
                                   0x1.fffffffffffffp-2,
                                   1.5,
                                   2.5,
                                   127.5,
                                   128.5,
                                   255.5,
                                   32767.5,
                                   32768.5,
                                   65535.5,
                                   8388609,
                                   16777217,
                                   0x1p31,
                                   0x1p32,
                                   1e-40};
    int count = 0;
    for (int i = 0; i < 2 * COUNT_OF(edges); i++)
        values[count++] = as_value_of(type, edges[i / 2] * (i % 2 ? -1 : 1));
    for (int steps = -12; steps <= 12; steps++)
        values[count++] = as_value_of(type, map->nodata * (1 + steps * 0x1p-24));
    for (uint32_t seed = 1; count < TRICKY_VALUES; count++) {
        values[count] = as_value_of(type, usual_value(map, lut, &seed));
        if (count % 4 == 3)
            close_in(map, lut, tricky_type(map, type), &values[count - 1]);
    }
}

static int colour_count(const VrtSource *source)
{
    GDALColorTableH colours = gdal.GDALGetRasterColorTable(source->band);
    return colours ? gdal.GDALGetColorEntryCount(colours) : 0;
}

/* By their bits. GDAL complains only once of a missing colour, so it is not asked about those. */
static void list_all_values(const VrtSource *source, PixelType type, double *values, int count)
{
    const int colours = source->colour_component ? colour_count(source) : 0;
    for (int i = 0; i < count; i++) {
        values[i] = i > pixel_highest(type) ? i - count : i;
        if (source->colour_component && !(values[i] >= 0 && values[i] < colours))
            values[i] = 0;
    }
}

/* ---- The map ---- */

/* The source's own numbers, with what GDAL's complex sources have made of them in every release. */
static SampleMap formula_of(const SourceUse *use, PixelType work_type)
{
    const VrtSource *source = use->source;
    SampleMap map = source->map;
    map.kind = MAP_FORMULA;
    map.work_type = work_type;
    map.band_type = use->band_type;
    map.rounds_to_float_max = gdal_has(DOUBLES_ROUND_TO_LARGEST_FLOAT);
    if (source->uses_mask && gdal.GDALGetMaskFlags(source->band) == GMF_NODATA)
        map.has_nodata = band_nodata(source->band, &map.nodata);
    /* As GDALAdjustNoDataCloseToFloatMax. */
    if (band_type(source->band) == PIXEL_F32 && fabs(fabs(map.nodata) / FLT_MAX - 1) < 1e-10)
        map.nodata = copysign(FLT_MAX, map.nodata);
    if (work_type == PIXEL_F32 && isfinite(map.nodata) && fabs(map.nodata) > FLT_MAX)
        map.has_nodata = false;
    map.nodata = pixel_is_float(work_type) ? in_work_type(&map, map.nodata) : trunc(map.nodata);
    return map;
}

static bool gives_results(const SampleMap *map, const SourceUse *use, PixelType input_type,
                          const Probe *probe)
{
    for (int i = 0; i < probe->count; i++) {
        const double value = map_convert(map, probe->values[i], input_type, map->work_type);
        if (map_skips(map, value) != (probe->fates[i] == SAMPLE_SKIPPED))
            return false;
        const double ours = probe->fates[i] == SAMPLE_TAKEN
                                ? map_result(map, use->source->lut, value, use->type, 1)
                                : NAN;
        if (probe->fates[i] == SAMPLE_TAKEN && !same_value(ours, probe->results[i]))
            return false;
    }
    return true;
}

static bool find_variant(SampleMap *map, const SourceUse *use, PixelType input_type,
                         const Probe *probe)
{
    static const StoreWay ways[STORE_WAY_COUNT] = {STORE_THROUGH_BAND_TYPE, STORE_DIRECTLY,
                                                   STORE_CLAMPED_TO_BAND_TYPE, STORE_THROUGH_FLOAT};
    for (int variant = 0; variant < 2 * STORE_WAY_COUNT; variant++) {
        map->store_way = ways[variant / 2];
        map->nodata_is_exact = variant % 2;
        if (gives_results(map, use, input_type, probe))
            return true;
    }
    return false;
}

static ValueMapping *new_mapping(SampleMap map, const double *numbers, int count)
{
    ValueMapping *mapping = calloc(1, sizeof *mapping + (size_t)count * (sizeof(double) + 1));
    if (!mapping)
        return NULL;
    mapping->map = map;
    mapping->count = count;
    mapping->fates = (uint8_t *)(mapping->numbers + count);
    mapping->keeps_band_type = map.store_way == STORE_THROUGH_BAND_TYPE;
    if (count)
        memcpy(mapping->numbers, numbers, (size_t)count * sizeof(double));
    return mapping;
}

static ValueMapping *table_mapping(const SourceUse *use, PixelType input_type, const Probe *probe)
{
    SampleMap map = use->source->map;
    map.kind = MAP_TABLE;
    ValueMapping *mapping = new_mapping(map, probe->results, probe->count);
    if (mapping)
        mapping->keeps_band_type = true;
    for (int i = 0; mapping && i < probe->count; i++) {
        const bool was_asked =
            probe->values[i] == (i > pixel_highest(input_type) ? i - probe->count : i);
        const double result = probe->results[i];
        mapping->fates[i] = was_asked ? probe->fates[i] : SAMPLE_UNKNOWN;
        mapping->may_meet_unknown |= !was_asked;
        mapping->keeps_band_type &=
            mapping->fates[i] != SAMPLE_TAKEN || as_value_of(use->band_type, result) == result;
    }
    return mapping;
}

/* NULL, with no reason, if out of memory. */
static ValueMapping *find_mapping(Graph *graph, const SourceUse *use, PixelType input_type,
                                  const char *text, PixelType work_type)
{
    const VrtSource *source = use->source;
    const bool is_small = pixel_size(input_type) <= 2;
    const int count = !is_small ? TRICKY_VALUES : pixel_size(input_type) == 1 ? 1 << 8 : 1 << 16;
    SampleMap map = formula_of(use, work_type);
    double *numbers = array_zeroed((size_t)count, 2 * sizeof(double) + 1);
    if (!numbers)
        return NULL;
    Probe probe = {count, numbers, numbers + count,
                   .fates = (uint8_t *)(numbers + 2 * (size_t)count)};
    if (is_small)
        list_all_values(source, input_type, probe.values, count);
    else
        list_tricky_values(&map, source->lut, input_type, probe.values);
    /* A result in doubles would always hang on the last bit of pow(). */
    const bool suits_formula =
        is_small ? !source_changes_values(source)
                 : !source->colour_component &&
                       !(map_uses_pow(&map) && work_type == PIXEL_F64 && use->type == PIXEL_F64);
    ValueMapping *mapping = NULL;
    const PixelType value_type = is_small ? input_type : tricky_type(&map, input_type);
    const bool is_probed =
        (is_small || suits_formula) && probe_run(text, value_type, use->type, &probe);
    if (is_probed && suits_formula && find_variant(&map, use, value_type, &probe))
        mapping = new_mapping(map, source->lut, 2 * map.lut_size);
    else if (is_probed && is_small)
        mapping = table_mapping(use, input_type, &probe);
    else
        graph_refuse(graph, UNKNOWN_CONVERSION);
    free(numbers);
    return mapping;
}

/* ---- Asking once for each kind of source ---- */

/* The probe's VRT, then the types. For free(); *text_length is where they start. */
static char *key_of(Graph *graph, const SourceUse *use, PixelType input_type, size_t *text_length)
{
    const PixelType types[] = {band_type(use->source->band), use->band_type, use->type};
    for (int i = 0; i < COUNT_OF(types); i++)
        if (!converts_as_stock(types[i]))
            return graph_refuse(graph, UNKNOWN_CONVERSION);
    char *text = probe_text(use->source, use->band_type);
    char *key = NULL;
    *text_length = text ? strlen(text) : 0;
    if (text && asprintf(&key, "%s %d %d", text, (int)use->type, (int)input_type) < 0)
        key = NULL;
    free(text);
    return key ? key : graph_refuse(graph, OUT_OF_HOST_MEMORY);
}

static void *work_out(Graph *graph, const SourceUse *use, PixelType input_type, const char *text,
                      PixelType work_type)
{
    if (input_type)
        return find_mapping(graph, use, input_type, text, work_type);
    double numbers[2][PROBE_ROW] = {{0}};
    uint8_t fates[PROBE_ROW];
    Probe probe = {PROBE_ROW, numbers[0], numbers[1], .fates = fates};
    if (!probe_run(text, PIXEL_U8, use->type, &probe))
        return graph_refuse(graph, UNKNOWN_CONVERSION);
    PixelType *type = malloc(sizeof *type);
    if (type)
        *type = probe.source_type;
    return type;
}

/* The mapping for `input_type`, or for 0, the type as which GDAL reads. */
static const void *recall(Graph *graph, const SourceUse *use, PixelType input_type,
                          PixelType work_type)
{
    size_t text_length = 0;
    char *key = key_of(graph, use, input_type, &text_length);
    const void *known = key ? graph_recall(graph, key) : NULL;
    if (key && !known && graph->memo_count >= MOST_PROBES) {
        graph_refuse(graph, "too many of a VRT's sources each have a scaling of their own");
    } else if (key && !known) {
        graph->why = OUT_OF_HOST_MEMORY;
        key[text_length] = '\0';
        void *found = work_out(graph, use, input_type, key, work_type);
        key[text_length] = ' ';
        known = found ? graph_remember(graph, key, found) : NULL;
    }
    free(key);
    return known;
}

PixelType source_read_type(Graph *graph, const SourceUse *use)
{
    if (only_copies(use))
        return use->type;
    const PixelType *type = recall(graph, use, 0, 0);
    return type ? *type : 0;
}

const ValueMapping *source_mapping(Graph *graph, const SourceUse *use, PixelType input_type)
{
    const PixelType read_type = source_read_type(graph, use);
    if (!read_type)
        return NULL;
    if (!conversion_is_exact(input_type, read_type))
        return graph_refuse(graph, UNKNOWN_CONVERSION);
    if (!only_copies(use))
        return recall(graph, use, input_type, read_type);
    static const ValueMapping as_read[2] = {{.keeps_band_type = false}, {.keeps_band_type = true}};
    return &as_read[type_fits(input_type, use->band_type)];
}

bool mapping_apply(Graph *graph, const ValueMapping *mapping, PixelType type, const Layer *like,
                   Layer *layer)
{
    if (mapping->map.kind == MAP_COPY)
        return plain_map(layer->input->type, type, &layer->map) ||
               graph_refuse(graph, UNKNOWN_CONVERSION);
    layer->map = mapping->map;
    layer->may_meet_unknown = mapping->may_meet_unknown;
    const size_t count = (size_t)mapping->count;
    if (like || count == 0) {
        layer->table = like ? like->table : NULL;
        return true;
    }
    if (mapping->map.kind == MAP_FORMULA)
        return (layer->table = table_node(graph, mapping->numbers, count * sizeof(double))) != NULL;
    const size_t size = (size_t)pixel_size(type);
    char *table = malloc(count * (size + 1));
    if (!table)
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    for (size_t i = 0; i < count; i++)
        store_sample(type, table, i, mapping->numbers[i]);
    memcpy(table + count * size, mapping->fates, count);
    layer->table = table_node(graph, table, count * (size + 1));
    free(table);
    return layer->table != NULL;
}
