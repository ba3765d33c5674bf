#include "gdalplugin/ops/resample/input.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/support/system.h"

/* Whether the channel's mask is GDAL's nodata mask, and if so for which value. */
static bool has_nodata_mask(const Channel *channel, double *nodata)
{
    if (channel->mask == channel->band || gdal.GDALGetMaskFlags(channel->band) != GMF_NODATA)
        return false;
    int present = 0;
    *nodata = gdal.GDALGetRasterNoDataValue(channel->band, &present);
    if (!pixel_is_float(channel->facts.source))
        *nodata = trunc(*nodata);
    return present;
}

/* How stock reads a task's source. */
typedef struct {
    Graph *graph;
    NodeOfBands node_of_bands;
    BandReads reads;
} Reading;

static Node *node_of(const Input *input, const Reading *reading, BandReads reads)
{
    if (!input->by_chunks)
        return node_for_rereading(reading->graph, reading->node_of_bands(reading->graph, &reads));
    const ReadFreedom freedom = read_freedom(reading->reads.set.bands[0]);
    return read_node(reading->graph, &reads, freedom == READ_FREELY ? READ_AS_STOCK : freedom,
                     reads.set.bands[0]);
}

static void choose_mask(Input *input, const BandSet *read, int index)
{
    const Channel *channels = input->task->channels;
    const Channel *channel = &channels[index];
    Feed *feed = &input->feeds[index];
    feed->mask_kind = MASK_NONE;
    if (!channel->mask)
        return;
    feed->mask_kind = MASK_NODATA;
    if (!input->by_chunks && has_nodata_mask(channel, &feed->nodata))
        return;
    feed->mask_kind = MASK_CHANNEL;
    for (feed->mask_channel = 0; feed->mask_channel < read->count; feed->mask_channel++)
        if (input->pixels->type == PIXEL_U8 && read->bands[feed->mask_channel] == channel->mask)
            return;
    feed->mask_kind = MASK_READ;
    for (feed->mask_channel = 0; channels[feed->mask_channel].mask != channel->mask;)
        feed->mask_channel++;
}

static bool describe_feed(Input *input, const Reading *reading, int index)
{
    const Channel *channel = &input->task->channels[index];
    Feed *feed = &input->feeds[index];
    feed->rules = band_rules_make(&channel->facts);
    if (band_rules_uses_palette(&channel->facts) &&
        !(feed->palette = graph_own(
              reading->graph, band_rules_palette(&channel->facts, &feed->palette_size), free)))
        return false;
    choose_mask(input, &reading->reads.set, index);
    if (feed->mask_kind != MASK_READ || feed->mask_channel != index)
        return true;
    const BandSet set = {&channel->mask, 1, channel->mask == channel->band ? NULL : channel->band,
                         ASK_BANDS};
    Node *mask =
        node_of(input, reading, (BandReads){set, PIXEL_U8, reading->reads.area, .goes_down = true});
    feed->mask_pixels = selection_node(reading->graph, mask, NULL, 1, PIXEL_U8);
    return feed->mask_pixels != NULL;
}

static bool describe_feeds(Input *input, const Reading *reading)
{
    for (int i = 0; i < input->task->count; i++)
        if (!describe_feed(input, reading, i))
            return false;
    return true;
}

/* The kernels take a band's own values in its own type, and any others in the work type. */
static bool describe_whole(Input *input, Reading reading)
{
    const BandFacts *facts = &input->task->channels[0].facts;
    BandReads *reads = &reading.reads;
    if (!band_is_virtual(reads->set.bands[0]))
        reads->type = facts->source;
    reads->set.count +=
        bands_are_read_with_mask(reads->set.bands[0], reads->set.bands[reads->set.count]);
    input->pixels = input->task->pixels ? input->task->pixels : node_of(input, &reading, *reads);
    return input->pixels && input->pixels->type == facts->source && describe_feeds(input, &reading);
}

static bool describe_chunks(Input *input, const Reading *reading)
{
    const ResampleTask *task = input->task;
    const BandFacts *facts = &task->channels[0].facts;
    bool has_one_grid = task->channels[0].layout->count == 1;
    for (int i = 0; i < task->count; i++)
        has_one_grid &= task->channels[i].layout == task->channels[0].layout;
    if (!task->feeds_sink || !has_one_grid)
        return graph_refuse(reading->graph, "a resampled source must be read in stock's order");
    if (facts->method == RESAMPLE_MODE && facts->source == PIXEL_U8 &&
        reading->reads.type != PIXEL_U8 && read_freedom(task->channels[0].band) == READ_AS_STOCK)
        return graph_refuse(
            reading->graph,
            "this release takes the mode of a virtual Byte band from unrounded values");
    input->by_chunks = true;
    BandReads reads = reading->reads;
    /* A virtual band of integers that is read as floats may give any value that lies below it. */
    if (pixel_is_float(reads.type) && read_freedom(task->channels[0].band) == READ_AS_STOCK)
        reads.why_finite = why_nan_differs(facts->result);
    input->pixels = node_of(input, reading, reads);
    return input->pixels && describe_feeds(input, reading);
}

bool input_describe(Input *input, Graph *graph, const ResampleTask *task, NodeOfBands node_of_bands)
{
    const Channel *first = &task->channels[0];
    *input = (Input){task, .feeds = graph_alloc(graph, (size_t)task->count, sizeof(Feed))};
    GDALRasterBandH *bands = graph_alloc(graph, (size_t)task->count + 1, sizeof *bands);
    if (!input->feeds || !bands)
        return false;
    Reading reading = {
        graph,
        node_of_bands,
        {{bands, task->count, NULL, task->reads_together ? ASK_DATASET_FOR_PLANES : ASK_BANDS},
         work_type(first->facts.method, first->facts.source),
         .may_narrow = true,
         .goes_down = true}};
    for (int i = 0; i < task->count; i++) {
        bands[i] = task->channels[i].band;
        if (i == 0 || task->channels[i].layout != task->channels[i - 1].layout)
            reading.reads.area =
                window_union(reading.reads.area, layout_source(task->channels[i].layout));
    }
    bands[task->count] = task->pixels ? NULL : first->mask;
    const GraphTotals before = graph->totals;
    if (describe_whole(input, reading))
        return true;
    graph_undo(graph, &before);
    return describe_chunks(input, &reading);
}

Raster input_mask(const Input *input, Lane *lane, int channel, Window window)
{
    return node_fetch(input->feeds[input->feeds[channel].mask_channel].mask_pixels, lane, window);
}
