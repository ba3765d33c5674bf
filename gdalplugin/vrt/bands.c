#include "gdalplugin/vrt/bands.h"

#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/ops/alpha_mask.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/functions/function_bands.h"
#include "gdalplugin/vrt/self_test.h"
#include "gdalplugin/vrt/sourced.h"
#include "gdalplugin/vrt/warped.h"

/* In `auto`, describing a VRT for fewer samples costs more than it can gain. */
#define FEWEST_SAMPLES 1e6

/* A PNG or JPEG of a mosaic that is no larger is decoded at one go. */
#define SMALL_IMAGE_BYTES (16.0 * MIB)

typedef struct {
    GDALDatasetH pooled, held;
} Hold;

static void let_go(void *hold)
{
    dataset_let_go(((Hold *)hold)->pooled, ((Hold *)hold)->held);
    free(hold);
}

GDALDatasetH hold_for_graph(Graph *graph, GDALDatasetH dataset)
{
    if (!dataset_is_pooled(dataset))
        return dataset;
    /* The lanes and stock need the rest of the pool. */
    if (graph->totals.held_datasets >= dataset_pool_size() / 5 * 2)
        return graph_refuse(graph, "too many of a VRT's sources would have to stay open");
    Hold *hold = graph_own(graph, calloc(1, sizeof *hold), let_go);
    if (!hold)
        return NULL;
    *hold = (Hold){dataset, dataset_hold(dataset)};
    graph->totals.held_datasets++;
    return hold->held ? hold->held : graph_refuse(graph, "a VRT's source does not open");
}

/* The band whose dataset the set's bands belong to. */
static GDALRasterBandH listed_band(const BandSet *set, int index)
{
    return set->masked ? set->masked : set->bands[index];
}

/* The band of `held` that one of the set's stands for. */
static GDALRasterBandH band_within(GDALDatasetH held, const BandSet *set, int index)
{
    GDALRasterBandH listed = listed_band(set, index);
    if (held == gdal.GDALGetBandDataset(listed))
        return set->bands[index];
    GDALRasterBandH band = gdal.GDALGetRasterBand(held, gdal.GDALGetBandNumber(listed));
    return band && set->masked ? gdal.GDALGetMaskBand(band) : band;
}

/* ---- Files ---- */

static bool may_narrow_to(const BandReads *reads, PixelType own)
{
    return reads->may_narrow && type_fits(own, reads->type) && !pixel_is_complex(reads->type);
}

static Node *stored_node(Graph *graph, BandReads reads, GDALRasterBandH stored, ReadFreedom freedom)
{
    const Window extent = band_extent(stored);
    const double bytes =
        (double)window_pixels(extent) * reads.set.count * pixel_size(band_type(stored));
    const bool is_small_image = freedom == READ_TOP_DOWN && reads.is_one_of_many &&
                                bytes <= SMALL_IMAGE_BYTES &&
                                tile_cache_has_room_for(&graph->tiles, bytes);
    if (freedom != READ_FREELY && !is_small_image &&
        !(freedom == READ_TOP_DOWN && reads.goes_down && !reads.windows))
        return graph_refuse(graph, "the source's driver is best read in stock's windows");
    bool narrows = may_narrow_to(&reads, band_type(stored));
    for (int i = 1; i < reads.set.count; i++)
        narrows &= band_type(reads.set.bands[i]) == band_type(stored);
    if (narrows)
        reads.type = band_type(stored);
    Node *node = read_node(graph, &reads, is_small_image ? READ_FREELY : freedom, stored);
    if (node && is_small_image)
        node->block = extent;
    return cached_node(graph, node);
}

static Node *node_in_stocks_windows(Graph *graph, BandReads reads, GDALRasterBandH stored,
                                    ReadFreedom freedom)
{
    /* A complex resampling skips masked pixels, and only a VRT's dataset fills those in first. */
    if (band_is_virtual(stored) && pixel_is_complex(reads.type) && reads.set.count == 1 &&
        reads.set.asking != ASK_BANDS)
        return graph_refuse(graph, "GDAL may leave pixels of a complex VRT band unset");
    if (band_is_virtual(stored) && reads.type == PIXEL_F16 && rounds_unevenly(PIXEL_F32, PIXEL_F16))
        return graph_refuse(graph, UNEVEN_CONVERSION);
    const Tiling windows = tiling_around(reads.windows, reads.area);
    reads.area = windows.area;
    const double pixels = (double)window_pixels(tiling_largest(&windows));
    if (!tile_cache_has_room_for(&graph->tiles, pixels * reads.set.count * pixel_size(reads.type)))
        return graph_refuse(graph, "stock reads the source in windows that are too large to hold");
    Node *node = read_node(graph, &reads, freedom, stored);
    return node ? graph_add_node(graph, cache_in_windows(&graph->tiles, node, &windows)) : NULL;
}

/* ---- VRTs ---- */

static void free_chain(void *slot)
{
    chain_free(*(Chain **)slot);
    free(slot);
}

/* NOLINTBEGIN(misc-no-recursion): the graph's depth bounds it */
static Node *node_by_class(Graph *graph, const BandReads *reads)
{
    const BandSet *set = &reads->set;
    FunctionKind kind;
    if (function_kind_of(set->bands, set->count, reads->type, &kind)) {
        if (!kind.is_own && graph->job->options.mode == MODE_AUTO && job_lacks_gpu(graph->job))
            return graph_refuse(graph, job_lacks_gpu(graph->job));
        Chain **chain = (Chain **)graph_own(graph, calloc(1, sizeof(Chain *)), free_chain);
        Node *node = chain ? function_node(graph, reads, &kind, chain, node_of_bands) : NULL;
        return node ? node : graph_refuse(graph, "a band's pixel function is left to its own hook");
    }
    bool are_sourced = true;
    bool are_warped = true;
    for (int i = 0; i < set->count; i++) {
        are_sourced &= object_is(set->bands[i], "VRTSourcedRasterBand");
        are_warped &= object_is(set->bands[i], "VRTWarpedRasterBand");
    }
    if (!are_sourced && !are_warped)
        return graph_refuse(graph,
                            "GDAL computes the source in a way that the plugin does not know");
    return are_sourced ? sourced_node(graph, reads) : warped_node(graph, reads);
}

static const char *why_not_described(const Graph *graph, const BandReads *reads)
{
    const Mode mode = graph->job->options.mode;
    if (mode == MODE_OFF)
        return SWITCHED_OFF;
    if (gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_FORCE_CACHING", "NO")))
        return "GDAL_FORCE_CACHING changes how VRTs are read";
    if (mode == MODE_AUTO && graph->depth == 0 &&
        (double)window_pixels(reads->area) * reads->set.count < FEWEST_SAMPLES)
        return TOO_SMALL;
    const char *why = graph->totals.estimate.needs_gpu ? job_lacks_gpu(graph->job) : NULL;
    return why || vrt_graphs_are_available() ? why : "VRTs cannot be described with this GDAL";
}

static Node *computed_node(Graph *graph, BandReads reads)
{
    const char *why = why_not_described(graph, &reads);
    if (why)
        return graph_refuse(graph, why);
    GDALDatasetH dataset = gdal.GDALGetBandDataset(listed_band(&reads.set, 0));
    GDALDatasetH held =
        dataset ? hold_for_graph(graph, dataset) : graph_refuse(graph, "the band has no dataset");
    GDALRasterBandH *bands =
        held ? graph_alloc(graph, (size_t)reads.set.count, sizeof *bands) : NULL;
    for (int i = 0; bands && i < reads.set.count; i++)
        if (!(bands[i] = band_within(held, &reads.set, i)))
            return graph_refuse(graph, "a VRT's source has changed");
    if (!bands)
        return NULL;
    reads.set = (BandSet){bands, reads.set.count, NULL, reads.set.asking};
    const char *name = gdal.GDALGetDescription(held);
    graph->may_recurse |= graph->depth == DEEPEST_NESTING;
    for (int i = 0; *name && i < graph->depth; i++)
        graph->may_recurse |= graph->nested[i] && strcmp(graph->nested[i], name) == 0;
    if (graph->may_recurse)
        return graph_refuse(graph, "VRTs are nested too deeply, or read themselves");
    graph->nested[graph->depth++] = name;
    Node *node = node_by_class(graph, &reads);
    graph->depth--;
    return node;
}

static Node *node_of_held(Graph *graph, const BandReads *reads, GDALDatasetH held)
{
    GDALRasterBandH stored = band_within(held, &reads->set, 0);
    GDALRasterBandH listed = listed_band(&reads->set, 0);
    GDALRasterBandH judged = band_within(held, &(BandSet){&listed, 1, NULL, ASK_BANDS}, 0);
    if (!stored || !judged)
        return graph_refuse(graph, "a VRT's source has changed");
    if (reads->names_method && band_is_virtual(judged))
        return graph_refuse(graph, "a VRT's resampling method reaches into the VRT that it reads");
    const ReadFreedom freedom = read_freedom(judged);
    const GraphTotals before = graph->totals;
    Node *node = band_is_virtual(judged) ? computed_node(graph, *reads)
                                         : stored_node(graph, *reads, stored, freedom);
    if (node)
        return node;
    graph_undo(graph, &before);
    /* GDAL finds recursion by counting from the outermost read, so it must do that one. */
    if (graph->may_recurse && graph->depth > 0)
        return NULL;
    return reads->windows ? node_in_stocks_windows(graph, *reads, stored, freedom) : NULL;
}

/* The alpha band, if the set is a mask that GDAL makes of one of that type. */
static GDALRasterBandH alpha_behind(const BandSet *set, PixelType type)
{
    GDALRasterBandH alpha = set->masked ? alpha_that_masks(set->masked) : NULL;
    return alpha && band_type(alpha) == type ? alpha : NULL;
}

/* Whether reading a band as `type` only converts what it has in its own. On the way to a narrower
 * type, VRTComplexSource::RasterIO neither rounds nor clamps to the band's. */
static bool is_read_by_converting(GDALRasterBandH band, PixelType type)
{
    const PixelType own = band_type(band);
    return !band_is_virtual(band) || type_fits(own, type) ||
           (!pixel_is_float(own) && type_fits(type, own));
}

/* NULL, and no refusal, if the bands have none. */
static Node *node_of_stand_in(Graph *graph, const BandReads *reads)
{
    const int count = reads->set.count;
    GDALRasterBandH masked = reads->set.masked;
    if (graph->stand_ins && masked && gdal.GDALGetMaskFlags(masked) == GMF_ALL_VALID &&
        reads->type == PIXEL_U8)
        return paste_node(graph, (Node){.area = reads->area, .bands = 1, .type = PIXEL_U8},
                          &(uint8_t){255}, NULL, 0);
    int *numbers = graph->stand_ins ? graph_alloc(graph, (size_t)count, sizeof *numbers) : NULL;
    Node *node = numbers ? stand_in_of(graph, &reads->set, reads->area, numbers) : NULL;
    if (!node || !is_read_by_converting(reads->set.bands[0], reads->type))
        return NULL;
    const bool narrows = may_narrow_to(reads, node->type);
    bool is_same = count == node->bands && (narrows || node->type == reads->type);
    for (int i = 0; is_same && i < count; i++)
        is_same = numbers[i] == i;
    return is_same
               ? node
               : selection_node(graph, node, numbers, count, narrows ? node->type : reads->type);
}

/* NULL, and nothing added, unless the set is the mask of a 16-bit alpha band that may be read in
 * any windows. Stock reads that row by row. */
static Node *node_of_wide_alpha(Graph *graph, const BandReads *reads)
{
    GDALRasterBandH alpha = alpha_behind(&reads->set, PIXEL_U16);
    if (!alpha || reads->type != PIXEL_U8 ||
        !object_is(reads->set.bands[0], "GDALRescaledAlphaBand"))
        return NULL;
    BandReads wide = *reads;
    wide.set = (BandSet){&alpha, 1, NULL, ASK_BANDS};
    wide.type = PIXEL_U16;
    wide.windows = NULL;
    const GraphTotals before = graph->totals;
    Node *node = alpha_mask_node(graph, node_of_bands(graph, &wide));
    if (!node)
        graph_undo(graph, &before);
    return node;
}

Node *node_of_bands(Graph *graph, const BandReads *reads)
{
    BandReads plain = *reads;
    GDALRasterBandH alpha = alpha_behind(&reads->set, PIXEL_U8);
    if (alpha)
        plain.set = (BandSet){&alpha, 1, NULL, ASK_BANDS};
    Node *node = node_of_stand_in(graph, &plain);
    if (node || (node = node_of_wide_alpha(graph, reads)))
        return node;
    /* Stock may not open a source again, to repeat a warning or say why it fails. */
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    GDALDatasetH dataset = gdal.GDALGetBandDataset(listed_band(&plain.set, 0));
    GDALDatasetH held = dataset_hold(dataset);
    node = held || !dataset ? node_of_held(graph, &plain, held)
                            : graph_refuse(graph, "a VRT's source does not open");
    dataset_let_go(dataset, held);
    error_trap_end(&trap);
    error_log_copy_failures(&log, &graph->job->unrepeated);
    error_log_replay(&log, CE_Warning);
    return node;
}
/* NOLINTEND(misc-no-recursion) */

Node *shared_node_of_bands(Graph *graph, const BandReads *reads)
{
    Node *node = node_of_stand_in(graph, reads);
    if (node || !(node = node_of_bands(graph, reads)))
        return node;
    if (reads->windows || node->type != band_type(reads->set.bands[0]))
        return node;
    return stand_in_for(graph, reads->set.bands,
                        node_is_cached(node) ? node : cached_node(graph, node), false);
}
