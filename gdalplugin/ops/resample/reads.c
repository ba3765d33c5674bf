#include "gdalplugin/ops/resample/reads.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/resample/self_test.h"
#include "gdalplugin/support/memory.h"

/* Stock halves a read's chunks until each takes at most this many source pixels. */
enum { CHUNK_PIXELS = 1 << 20 };

/* An offset this close to a whole number of output pixels counts as one. */
#define ALIGNMENT_TOLERANCE 1e-8

Geometry geometry_of(Window window, int columns, int rows, const GDALRasterIOExtraArg *extra)
{
    if (!extra || !extra->bFloatingPointWindowValidity)
        return (Geometry){{window.x, window.width, window.x, window.width, columns},
                          {window.y, window.height, window.y, window.height, rows}};
    return (Geometry){{window.x, window.width, extra->dfXOff, extra->dfXSize, columns},
                      {window.y, window.height, extra->dfYOff, extra->dfYSize, rows}};
}

Window placement_window(const Placement *placement)
{
    return (Window){placement->x, placement->y, placement->geometry.x.pixels,
                    placement->geometry.y.pixels};
}

static double ratio_of(const Sampling *sampling)
{
    return sampling->exact_size / sampling->pixels;
}

/* Keeps every index within an int. */
static bool is_sound(const Sampling *sampling)
{
    return sampling->exact_size > 0 && fabs(sampling->exact_offset - sampling->offset) < 1e8 &&
           fabs(sampling->exact_offset / ratio_of(sampling)) + sampling->pixels < 1e9 &&
           sampling->exact_size < 1e8;
}

static bool is_masked(GDALRasterBandH band)
{
    return !(gdal.GDALGetMaskFlags(band) & GMF_ALL_VALID);
}

static BandFacts facts_of(const Reads *reads, const Member *member)
{
    return (BandFacts){
        .method = reads->method,
        .source = band_type(member->band),
        .result = reads->result,
        .nodata_from = member->together ? NULL : member->band,
        .nbits_from = member->band,
        .palette = member->together ? NULL : gdal.GDALGetRasterColorTable(member->band),
    };
}

static bool are_alike(GDALRasterBandH a, GDALRasterBandH b)
{
    return a == b ||
           (band_type(a) == band_type(b) && block_extent(a).width == block_extent(b).width &&
            band_nbits(a) == band_nbits(b));
}

/* NULL if the kernels give stock's pixels; otherwise why not. */
static const char *reads_unsupported(const Reads *reads)
{
    if (reads->method == RESAMPLE_NEAREST || reads->method >= RESAMPLE_METHOD_COUNT)
        return "an unknown method";
    for (int i = 0; i < reads->placement_count; i++) {
        const Geometry *geometry = &reads->placements[i].geometry;
        if (geometry->x.pixels > 0 && !(is_sound(&geometry->x) && is_sound(&geometry->y)))
            return "the exact window is empty or huge";
    }
    for (int i = 0; i < reads->member_count; i++) {
        const BandFacts facts = facts_of(reads, &reads->members[i]);
        const char *why = band_rules_unsupported(&facts);
        if (why)
            return why;
        if (band_mask_is_stale(reads->members[i].band))
            return STALE_MASK;
        if (!are_alike(reads->members[0].band, reads->members[i].band))
            return "the bands differ in type, blocks or NBITS";
    }
    return NULL;
}

/* The first placement stands for all. */
static Estimate reads_estimate(const Job *job, const Reads *reads, Window area)
{
    const Geometry *geometry = &reads->placements[0].geometry;
    const double pixels = (double)window_pixels(area);
    const Workload work = {.method = reads->method,
                           /* Most chunks have a uniform mask, and so skip it. */
                           .masked = false,
                           .x_ratio = ratio_of(&geometry->x),
                           .y_ratio = ratio_of(&geometry->y),
                           .output_samples = pixels * reads->member_count};
    Estimate estimate = workload_estimate(&work);
    if (resampling_suits_cpu(job, reads->members[0].band, reads->result, pixels))
        workload_allow_cpu(&work, &estimate);
    return estimate;
}

/* How one axis of a read is cut. */
typedef struct {
    const Sampling *sampling;
    int raster_size;
    int position; /* of the read in the output */
    int step;     /* output pixels for each chunk */
    int factor;   /* the margin, in radii */
} Cut;

static int chunk_source_size(const Cut *cut)
{
    return min_int(3 + (int)(cut->step * ratio_of(cut->sampling)), cut->raster_size);
}

static void choose_steps(Cut *x, Cut *y, bool source_is_one_block_wide)
{
    while (x->step > 1 || y->step > 1) {
        const int width = chunk_source_size(x);
        const int height = chunk_source_size(y);
        if ((int64_t)width * height <= CHUNK_PIXELS)
            return;
        const bool keeps_strips = source_is_one_block_wide && width >= x->sampling->size;
        const bool cuts_across = y->step == 1 || (!keeps_strips && x->step > 1 && width > height);
        (cuts_across ? x : y)->step /= 2;
    }
}

static void add_spans(Layout *layout, Axis *axis, const Cut *cut, int radius)
{
    const Sampling *sampling = cut->sampling;
    const double ratio = ratio_of(sampling);
    const double start = sampling->exact_offset / ratio;
    const int whole_start = (int)(start + 0.5);
    const bool aligned = fabs(start - whole_start) < ALIGNMENT_TOLERANCE;
    for (int first = 0; first < sampling->pixels; first += cut->step) {
        const int count = min_int(cut->step, sampling->pixels - first);
        const int64_t begin = sampling->offset + (int64_t)(first * ratio);
        const int64_t end = sampling->offset + 1 + (int64_t)ceil((first + count) * ratio);
        layout_add_span(
            layout, axis,
            (AxisSpan){
                .output = {cut->position + first, count},
                .source = chunk_extent(begin, end, (int64_t)radius * cut->factor, cut->raster_size),
                .index_shift = (aligned ? whole_start : 0) - cut->position,
                .source_shift = aligned ? 0 : sampling->offset,
                .ratio = ratio,
                .delta = aligned ? 0 : sampling->exact_offset - sampling->offset});
    }
}

static Cut cut_of(const Sampling *sampling, int raster_size, int position)
{
    return (Cut){sampling, raster_size, position, sampling->pixels,
                 whole_factor(ratio_of(sampling))};
}

static bool lay_out(Layout *layout, const Reads *reads, const Member *member)
{
    const int width = gdal.GDALGetRasterBandXSize(member->band);
    const int height = gdal.GDALGetRasterBandYSize(member->band);
    const int block = reads->block_width ? reads->block_width : block_extent(member->band).width;
    for (int i = 0; i < reads->placement_count; i++) {
        const Placement *placement = &reads->placements[i];
        if (window_is_empty(placement_window(placement)))
            continue;
        Cut x = cut_of(&placement->geometry.x, width, placement->x);
        Cut y = cut_of(&placement->geometry.y, height, placement->y);
        if (member->together)
            x.factor = y.factor = max_int(x.factor, y.factor);
        choose_steps(&x, &y, x.sampling->size == block);
        Grid grid = grid_begin(reads->method == RESAMPLE_GAUSS ? ratio_of(y.sampling) : 1);
        add_spans(layout, &grid.x, &x, method_radius(reads->method));
        add_spans(layout, &grid.y, &y, method_radius(reads->method));
        layout_end_grid(layout, &grid);
    }
    return layout_finish(layout);
}

/* `layouts` has one for the bands read singly and one for those read together. */
static bool describe_channels(const Reads *reads, Channel *channels, Layout layouts[2])
{
    for (int i = 0; i < reads->member_count; i++) {
        const Member *member = &reads->members[i];
        Layout *layout = &layouts[member->together];
        if (layout->count == 0 && !lay_out(layout, reads, member))
            return false;
        channels[i] = (Channel){member->band,
                                is_masked(member->band) ? gdal.GDALGetMaskBand(member->band) : NULL,
                                layout, facts_of(reads, member)};
    }
    return true;
}

static void free_layouts(void *layouts)
{
    layout_free(layouts);
    layout_free((Layout *)layouts + 1);
    free(layouts);
}

Node *reads_node(Graph *graph, const Reads *reads, bool feeds_sink, NodeOfBands node_of_bands)
{
    const char *why = reads_unsupported(reads);
    if (why)
        return graph_refuse(graph, why);
    Layout *layouts = graph_own(graph, calloc(2, sizeof *layouts), free_layouts);
    Channel *channels = graph_alloc(graph, (size_t)reads->member_count, sizeof *channels);
    if (!layouts || !channels || !describe_channels(reads, channels, layouts))
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    ResampleTask task = {.channels = channels,
                         .count = reads->member_count,
                         .inspects_masks = true,
                         .reads_together = reads->members[0].together,
                         .feeds_sink = feeds_sink,
                         .passes_self_test = reads_pass_self_test};
    for (int i = 0; i < reads->placement_count; i++)
        task.area = window_union(task.area, placement_window(&reads->placements[i]));
    const Estimate estimate = reads_estimate(graph->job, reads, task.area);
    estimate_add(&graph->totals.estimate, &estimate, 1);
    Node *node = resample_node(graph, &task, node_of_bands);
    if (node) {
        node->operation = OP_RESAMPLE;
        node->method = method_name(reads->method);
        node->source = band_dataset_name(reads->members[0].band);
    }
    return node;
}
