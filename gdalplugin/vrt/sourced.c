#include "gdalplugin/vrt/sourced.h"

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/vrt_layout.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/mapping.h"
#include "gdalplugin/vrt/resampled.h"

enum { FEW_REMOTE_SOURCES = 8, FAR_OUTSIDE = -(1 << 30) };

/* A layer whose map waits until the node's type is known. */
typedef struct {
    Layer layer;
    const ValueMapping *mapping;
} DraftLayer;

typedef struct {
    Graph *graph;
    BandReads reads; /* as they reach the bands, or for `reads_together`, the dataset's sources */
    Tiling blocks;
    bool reads_together;
    int listed;            /* the bands before any mask */
    int sources_met;       /* by the first band */
    VrtSource *sources;    /* by band: those at one place in the bands' lists */
    PixelType *read_types; /* likewise; 0 where there is none */
    GDALRasterBandH *bands;
    DraftLayer *drafts;
    int draft_count, draft_capacity;
} Laying;

/* ---- How a read reaches the bands ---- */

/* One axis of the windows that two tilings cut each other into. False if those are no tiling. */
static bool cut_axis(int *size, int *origin, int windows, int block)
{
    const bool is_within = block % *size == 0 && *origin % *size == 0;
    const bool holds_blocks = windows == 1 || (*size % block == 0 && *origin % block == 0);
    if (!is_within && holds_blocks) {
        *size = block;
        *origin = 0;
    }
    return is_within || holds_blocks;
}

/* As GDALDataset::BlockBasedRasterIO. */
static void read_by_blocks(Laying *laying)
{
    BandReads *reads = &laying->reads;
    GDALRasterBandH first = reads->set.bands[0];
    const Window block = block_extent(first);
    Tiling *cut = &laying->blocks;
    if (!gdal_has(BLOCKWISE_READS_SKIP_CACHE)) {
        *cut = tiling_make(band_extent(first), block.width, block.height);
        reads->windows = cut;
        reads->type = band_type(first);
    } else if (reads->windows) {
        *cut = *reads->windows;
        const bool is_tiling =
            cut_axis(&cut->tile_width, &cut->origin_x, cut->columns, block.width) &&
            cut_axis(&cut->tile_height, &cut->origin_y, cut->rows, block.height);
        *cut = tiling_part(cut, cut->area);
        reads->windows = is_tiling ? cut : NULL;
    }
}

/* As VRTDataset::IRasterIO. A mask among the bands is read by itself, in windows that may differ.
 */
static bool follow_read(Laying *laying)
{
    const BandSet *set = &laying->reads.set;
    const int listed = set->count - !dataset_of_bands(set->bands, set->count);
    laying->listed = listed;
    GDALDatasetH dataset =
        set->asking == ASK_BANDS || listed < 1 ? NULL : dataset_of_bands(set->bands, listed);
    if (listed < set->count && listed > 0)
        laying->reads.windows = NULL;
    if (!dataset)
        return true;
    laying->reads_together =
        (internals.vrt_reads_together ? internals.vrt_reads_together
                                      : internals.old_vrt_reads_together)(dataset);
    const bool is_by_blocks = !laying->reads_together && listed > 1 &&
                              !asks_one_by_one(set->asking) && interleaves_pixels(dataset);
    GDALRasterBandH last = gdal.GDALGetRasterBand(dataset, gdal.GDALGetRasterCount(dataset));
    for (int i = 0; (laying->reads_together || is_by_blocks) && i < listed; i++)
        if (band_type(set->bands[i]) != band_type(last) ||
            !window_equal(block_extent(set->bands[i]), block_extent(last)))
            return graph_refuse(laying->graph, "a VRT's bands differ in type or blocks");
    if (is_by_blocks)
        read_by_blocks(laying);
    if (listed < set->count)
        laying->reads.windows = NULL;
    return true;
}

/* ---- Sources ---- */

static SourceUse use_of(const Laying *laying, int band)
{
    return (SourceUse){&laying->sources[band], band_type(laying->reads.set.bands[band]),
                       laying->reads.type};
}

/* A probe passes the table to GDAL as text. A GeoTIFF's palette has an entry for every value. */
static bool has_costly_table(const VrtSource *source)
{
    enum { ORDINARY_ENTRIES = 256, PIXELS_PER_ENTRY = 2000 };
    GDALColorTableH colours =
        source->colour_component ? gdal.GDALGetRasterColorTable(source->band) : NULL;
    const int entries = source->map.lut_size + (colours ? gdal.GDALGetColorEntryCount(colours) : 0);
    return entries > ORDINARY_ENTRIES &&
           (double)entries * PIXELS_PER_ENTRY > source->from[2] * source->from[3];
}

/* Reads each band's source at this place in its list. */
static bool read_sources(Laying *laying, int place)
{
    Graph *graph = laying->graph;
    const BandSet *set = &laying->reads.set;
    for (int band = 0; band < set->count; band++) {
        int count = 0;
        void *const *objects = band_sources(set->bands[band], &count);
        VrtSource *source = &laying->sources[band];
        laying->read_types[band] = 0;
        if (place >= count || !source_may_meet(objects[place], laying->reads.area))
            continue;
        if (!source_read(graph, objects[place], laying->sources_met <= FEW_REMOTE_SOURCES, source))
            return false;
        if (graph->job->options.mode == MODE_AUTO && has_costly_table(source))
            return graph_refuse(graph, TOO_SMALL);
        /* As VRTSimpleSource::NeedMaxValAdjustment. */
        const int bits = band_nbits(set->bands[band]);
        if (bits && (source->is_complex || band_nbits(source->band) == 0 ||
                     band_nbits(source->band) > bits))
            return graph_refuse(graph, "a VRT band's NBITS limits its source");
        const SourceUse use = use_of(laying, band);
        if (!(laying->read_types[band] = source_read_type(graph, &use)))
            return false;
        if (!conversion_is_exact(band_type(source->band), laying->read_types[band]))
            return graph_refuse(graph, UNEVEN_CONVERSION);
    }
    return true;
}

/* Whether one read serves both bands. */
static bool are_read_alike(const Laying *laying, int first, int second)
{
    const VrtSource *a = &laying->sources[first];
    const VrtSource *b = &laying->sources[second];
    bool alike = laying->read_types[first] == laying->read_types[second] &&
                 a->method == b->method && !a->masked && !b->masked &&
                 a->uses_mask == b->uses_mask &&
                 dataset_of_bands((GDALRasterBandH[]){a->band, b->band}, 2);
    for (int i = 0; alike && i < 4; i++)
        alike = a->from[i] == b->from[i] && a->to[i] == b->to[i];
    return alike;
}

/* As VRTComplexSource::RasterIOInternal. `reads` are those of the layer's input. */
static bool find_mask(Graph *graph, const VrtSource *source, BandReads reads, Layer *layer)
{
    const int flags = source->uses_mask ? gdal.GDALGetMaskFlags(source->band) : GMF_NODATA;
    const bool is_own_mask =
        source->masked || gdal.GDALGetRasterColorInterpretation(source->band) == GCI_AlphaBand;
    layer->mask = NULL;
    if (flags == GMF_NODATA || (flags == GMF_ALL_VALID && !is_own_mask))
        return true;
    GDALRasterBandH wanted = is_own_mask ? source->band : alpha_that_masks(source->band);
    for (layer->mask_band = 0; layer->mask_band < reads.set.count; layer->mask_band++) {
        if (reads.set.bands[layer->mask_band] == wanted &&
            layer->input->type == band_type(wanted)) {
            layer->mask = layer->input;
            return true;
        }
    }
    GDALRasterBandH mask = is_own_mask ? source->band : gdal.GDALGetMaskBand(source->band);
    reads.set = (BandSet){&mask, 1, is_own_mask ? source->masked : source->band, ASK_BANDS};
    reads.type = PIXEL_U8;
    layer->mask_band = 0;
    return (layer->mask = node_of_bands(graph, &reads)) != NULL;
}

static bool add_draft(Laying *laying, DraftLayer draft)
{
    DraftLayer *last = laying->draft_count ? &laying->drafts[laying->draft_count - 1] : NULL;
    if (last && last->mapping == draft.mapping && last->layer.input == draft.layer.input &&
        last->layer.mask == draft.layer.mask && last->layer.mask_band == draft.layer.mask_band) {
        last->layer.bands++;
        return true;
    }
    DraftLayer *drafts = array_with_room(laying->drafts, sizeof draft, &laying->draft_capacity,
                                         laying->draft_count + 1);
    if (!drafts)
        return graph_refuse(laying->graph, OUT_OF_HOST_MEMORY);
    laying->drafts = drafts;
    drafts[laying->draft_count++] = draft;
    return true;
}

/* Sets where a source on the grid lies, and turns the VRT's reads into the source's. */
static void place_on_grid(const VrtSource *source, Layer *layer, BandReads *reads, Tiling *windows)
{
    layer->across = (int)(source->from[0] - source->to[0]);
    layer->down = (int)(source->from[1] - source->to[1]);
    const Window given = {(int)source->to[0], (int)source->to[1], (int)source->to[2],
                          (int)source->to[3]};
    const Window filled = window_intersection(
        given, window_moved(band_extent(source->band), -layer->across, -layer->down));
    layer->window = window_intersection(filled, reads->area);
    reads->area = window_moved(layer->window, layer->across, layer->down);
    if (!reads->windows || window_is_empty(layer->window))
        return;
    *windows = tiling_part(reads->windows, window_intersection(filled, reads->windows->area));
    *windows = tiling_moved(windows, layer->across, layer->down);
    reads->windows = windows;
}

static bool lay_group(Laying *laying, int first, int count)
{
    Graph *graph = laying->graph;
    const VrtSource *source = &laying->sources[first];
    for (int i = 0; i < count; i++)
        laying->bands[i] = source[i].band;
    const Asking asking = laying->reads_together ? laying->reads.set.asking : ASK_BANDS;
    BandReads reads = {{laying->bands, count, source->masked, asking},
                       laying->read_types[first],
                       laying->reads.area,
                       laying->reads.windows,
                       .may_narrow = true,
                       .goes_down = laying->reads.goes_down && laying->sources_met == 1,
                       .is_one_of_many = laying->reads.is_one_of_many || laying->sources_met > 1};
    DraftLayer draft = {.layer = {.bands = 1}};
    Layer *layer = &draft.layer;
    Tiling windows;
    if (source_lies_on_grid(source)) {
        place_on_grid(source, layer, &reads, &windows);
        if (window_is_empty(layer->window))
            return true;
        reads.names_method = source->method != RESAMPLE_NEAREST;
        layer->input = node_of_bands(graph, &reads);
    } else if ((layer->input = resampled_node(graph, source, &reads))) {
        layer->window = window_intersection(layer->input->area, reads.area);
    }
    for (int i = 0; layer->input && i < count; i++) {
        const SourceUse use = use_of(laying, first + i);
        const bool shares_mask =
            i > 0 && layer->mask && layer->mask != layer->input &&
            gdal.GDALGetMaskFlags(source[i].band) & GMF_PER_DATASET &&
            gdal.GDALGetMaskFlags(source[i - 1].band) & GMF_PER_DATASET &&
            gdal.GDALGetRasterColorInterpretation(source[i].band) != GCI_AlphaBand;
        layer->from_band = i;
        layer->to_band = first + i;
        if (!(draft.mapping = source_mapping(graph, &use, layer->input->type)) ||
            !(shares_mask || find_mask(graph, &source[i], reads, layer)) ||
            !add_draft(laying, draft))
            return false;
    }
    return layer->input != NULL;
}

static bool lay_sources(Laying *laying)
{
    const BandSet *set = &laying->reads.set;
    int places = 0;
    for (int band = 0; band < set->count; band++) {
        int count = 0;
        void *const *objects = band_sources(set->bands[band], &count);
        places = max_int(places, count);
        for (int i = 0; band == 0 && i < count; i++)
            laying->sources_met += source_may_meet(objects[i], laying->reads.area);
    }
    for (int place = 0; place < places; place++) {
        if (!read_sources(laying, place))
            return false;
        for (int first = 0, end = 1; first < set->count; first = end++) {
            if (!laying->read_types[first])
                continue;
            while (end < set->count && are_read_alike(laying, first, end))
                end++;
            /* VRTDataset::IRasterIO would take the last band's source for all. */
            if (laying->reads_together && end - first < laying->listed && first < laying->listed)
                return graph_refuse(laying->graph, "a VRT's bands differ in their sources");
            if (!lay_group(laying, first, end - first))
                return false;
        }
    }
    return true;
}

/* ---- The node ---- */

/* What GDAL fills a buffer with: a read that no source meets shows even a hidden nodata value. */
static void *read_background(const Laying *laying, PixelType type)
{
    const BandSet *set = &laying->reads.set;
    const size_t size = (size_t)pixel_size(type);
    char *pixel = graph_alloc(laying->graph, (size_t)set->count, size);
    for (int band = 0; pixel && band < set->count; band++)
        if (stock_sourced_band_io(set->bands[band], GF_Read, FAR_OUTSIDE, FAR_OUTSIDE, 1, 1,
                                  pixel + (size_t)band * size, 1, 1, (GDALDataType)type,
                                  (GSpacing)size, (GSpacing)size,
                                  &(GDALRasterIOExtraArg){.nVersion = 1}) != CE_None)
            return graph_refuse(laying->graph, "a VRT band cannot be read");
    return pixel;
}

/* Whether the bands' own type holds all that a read in the wider type gives. */
static bool may_narrow(const Laying *laying, const void *background)
{
    const BandReads *reads = &laying->reads;
    const PixelType own = band_type(reads->set.bands[0]);
    bool holds = reads->may_narrow && converts_as_stock(own) && converts_as_stock(reads->type) &&
                 type_fits(own, reads->type);
    for (int i = 0; holds && i < reads->set.count; i++) {
        const double value = load_sample(reads->type, background, (size_t)i);
        holds = band_type(reads->set.bands[i]) == own &&
                (convert_sample(value, PIXEL_F64, own) == value ||
                 (isnan(value) && pixel_is_float(own)));
    }
    for (int i = 0; holds && i < laying->draft_count; i++)
        holds = laying->drafts[i].mapping->keeps_band_type;
    return holds;
}

static Node *paste_drafts(const Laying *laying)
{
    Graph *graph = laying->graph;
    const BandReads *reads = &laying->reads;
    const void *background = read_background(laying, reads->type);
    const PixelType type =
        background && may_narrow(laying, background) ? band_type(reads->set.bands[0]) : reads->type;
    if (type != reads->type)
        background = read_background(laying, type);
    Layer *layers =
        background ? graph_alloc(graph, (size_t)laying->draft_count, sizeof *layers) : NULL;
    for (int i = 0; layers && i < laying->draft_count; i++) {
        const ValueMapping *mapping = laying->drafts[i].mapping;
        int like = mapping->count ? 0 : i;
        while (laying->drafts[like].mapping != mapping)
            like++;
        layers[i] = laying->drafts[i].layer;
        if (!mapping_apply(graph, mapping, type, like < i ? &layers[like] : NULL, &layers[i]))
            return NULL;
    }
    return layers ? paste_node(graph,
                               (Node){.area = reads->area, .bands = reads->set.count, .type = type},
                               background, layers, laying->draft_count)
                  : NULL;
}

Node *sourced_node(Graph *graph, const BandReads *reads)
{
    const size_t count = (size_t)reads->set.count;
    Laying laying = {graph, *reads, .sources = graph_alloc(graph, count, sizeof(VrtSource)),
                     .read_types = graph_alloc(graph, count, sizeof(PixelType)),
                     .bands = graph_alloc(graph, count, sizeof(GDALRasterBandH))};
    Node *node = laying.sources && laying.read_types && laying.bands && follow_read(&laying) &&
                         lay_sources(&laying)
                     ? paste_drafts(&laying)
                     : NULL;
    free(laying.drafts);
    return node;
}
