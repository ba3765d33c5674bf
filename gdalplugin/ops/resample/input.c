#include "gdalplugin/ops/resample/input.h"

#include <stdlib.h>

#include "gdalplugin/io/band_aliases.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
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

static void choose_mask(Input *input, int index)
{
    const Channel *channels = input->task->channels;
    const Channel *channel = &channels[index];
    Feed *feed = &input->feeds[index];
    if (!channel->mask)
        return;

    feed->mask_kind = MASK_NODATA;
    if (!input->by_chunks && has_nodata_mask(channel, &feed->nodata))
        return;
    feed->mask_kind = MASK_CHANNEL;
    for (feed->mask_channel = 0; feed->mask_channel < input->band_count; feed->mask_channel++)
        if (input->type == PIXEL_U8 && input->bands[feed->mask_channel] == channel->mask)
            return;
    feed->mask_kind = MASK_READ;
    for (feed->mask_channel = 0; channels[feed->mask_channel].mask != channel->mask;)
        feed->mask_channel++;
}

static bool open_feed(Input *input, Job *job, int index, Window area, ReadRule rule)
{
    const Channel *channel = &input->task->channels[index];
    Feed *feed = &input->feeds[index];
    feed->rules = band_rules_make(&channel->facts);
    if (band_rules_uses_palette(&channel->facts)) {
        feed->palette = band_rules_palette(&channel->facts, &feed->palette_size);
        if (!feed->palette)
            return false;
    }
    choose_mask(input, index);
    if (feed->mask_kind != MASK_READ || feed->mask_channel != index || input->by_chunks)
        return true;
    feed->mask_source = channel->mask == channel->band
                            ? source_open(job, &channel->band, 1, PIXEL_U8, area, rule)
                            : source_open_mask(job, channel->band, area, rule);
    return feed->mask_source != NULL;
}

static bool is_by_chunks(ReadRule rule)
{
    return rule.freedom >= READ_IN_STOCKS_PIECES;
}

bool must_read_as_stock(GDALRasterBandH band, ResampleMethod method)
{
    return is_by_chunks(read_rule(band, work_type(method, band_type(band))));
}

const char *input_unsupported(GDALRasterBandH band, ResampleMethod method)
{
    const bool counts_floats_as_bytes = method == RESAMPLE_MODE && band_type(band) == PIXEL_U8 &&
                                        work_type(method, PIXEL_U8) != PIXEL_U8;
    return counts_floats_as_bytes && read_rule(band, PIXEL_F32).freedom == READ_AS_STOCK
               ? "this release takes the mode of a virtual Byte band from unrounded values"
               : NULL;
}

static bool has_one_grid(const Task *task)
{
    for (int i = 0; i < task->count; i++)
        if (task->channels[i].layout != task->channels[0].layout)
            return false;
    return task->channels[0].layout->count == 1;
}

static ReadRule rule_of(const Task *task, Window area)
{
    const Channel *first = &task->channels[0];
    const PixelType type = work_type(first->facts.method, first->facts.source);
    if (task->resident)
        return (ReadRule){READ_FREELY, area};
    return has_one_grid(task) ? read_rule_for(first->band, type, area)
                              : read_rule(first->band, type);
}

bool input_open(Input *input, Job *job, const Task *task)
{
    const Channel *first = &task->channels[0];
    const BandFacts *common = &first->facts;
    Window area = {0};
    for (int i = 0; i < task->count; i++)
        if (i == 0 || task->channels[i].layout != task->channels[i - 1].layout)
            area = window_union(area, layout_source(task->channels[i].layout));
    const ReadRule rule = rule_of(task, area);
    const bool by_chunks = is_by_chunks(rule);
    *input = (Input){.task = task,
                     .feeds = calloc((size_t)task->count, sizeof(Feed)),
                     .bands = calloc((size_t)task->count + 1, sizeof(GDALRasterBandH)),
                     .band_count = task->count,
                     .type = by_chunks ? work_type(common->method, common->source) : common->source,
                     .by_chunks = by_chunks};
    if (!input->feeds || !input->bands)
        return false;

    for (int i = 0; i < task->count; i++)
        input->bands[i] = task->channels[i].band;
    if (!task->resident && !by_chunks && bands_are_stored_together(first->band, first->mask))
        input->bands[input->band_count++] = first->mask;
    for (int i = 0; i < task->count; i++)
        if (!open_feed(input, job, i, area, rule))
            return false;
    if (task->resident || input->by_chunks)
        return true;
    input->source = source_open(job, input->bands, input->band_count, input->type, area, rule);
    return input->source != NULL;
}

void input_close(Input *input)
{
    for (int i = 0; input->feeds && i < input->task->count; i++) {
        free(input->feeds[i].palette);
        source_close(input->feeds[i].mask_source);
    }
    source_close(input->source);
    free(input->feeds);
    free(input->bands);
}

typedef struct {
    Job *job;
    const GDALRasterBandH *bands;
    HostBuffer buffer;
    bool together;
} ChunkRead;

static bool read_on_caller(void *argument)
{
    const ChunkRead *read = argument;
    const double began = seconds_now();
    HostBuffer part = read->buffer;
    part.bands = read->together ? read->buffer.bands : 1;
    bool succeeded = true;
    for (int i = 0; succeeded && i < read->buffer.bands; i += part.bands) {
        part.data = host_buffer_at(&read->buffer, part.area.x, part.area.y, i);
        succeeded = band_io(GF_Read, read->bands + i, &part);
    }
    job_add_time(read->job, STAGE_READ, began);
    return succeeded;
}

static Raster read_chunk(Lane *lane, const GDALRasterBandH *bands, Raster raster, bool together)
{
    void *samples = lane_staging(lane, raster_bytes(&raster));
    ChunkRead read = {lane_job(lane), bands,
                      host_buffer_packed(samples, raster.window, raster.bands, raster.type),
                      together};
    if (samples && lane_on_caller(lane, read_on_caller, &read))
        raster.samples = lane_send(lane, samples, raster_bytes(&raster));
    return raster;
}

Raster input_pixels(const Input *input, Lane *lane, Window window)
{
    const Task *task = input->task;
    if (task->resident)
        return *task->resident;
    if (input->source)
        return source_fetch(input->source, lane, window);
    return read_chunk(lane, input->bands, (Raster){NULL, window, task->count, input->type},
                      task->reads_together);
}

Raster input_mask(const Input *input, Lane *lane, int channel, Window window)
{
    Source *source = input->feeds[input->feeds[channel].mask_channel].mask_source;
    if (source)
        return source_fetch(source, lane, window);
    return read_chunk(lane, &input->task->channels[channel].mask,
                      (Raster){NULL, window, 1, PIXEL_U8}, false);
}
