#include "gdalplugin/engine/inputs.h"

#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/io/recent_reads.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/missing_blocks.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

enum { TABLE_ROW_BYTES = 256 };

/* ---- GDAL's bands ---- */

typedef struct {
    Node node;
    ReadPlan plan;
    OpenFiles *files;
    Reader *reader;
    const char *why_finite;
    bool checks_floats; /* they are read as they are stored, and converted if none is uneven */
} ReadNode;

static bool read_checked_floats(Reader *reader, Lane *lane, const HostBuffer *buffer)
{
    HostBuffer floats = host_buffer_packed(NULL, buffer->area, buffer->bands, PIXEL_F32);
    if (!(floats.data = malloc(host_buffer_bytes(&floats))))
        return lane_fail(lane, OUT_OF_HOST_MEMORY);
    const bool is_even = reader_read(reader, lane, &floats) &&
                         (!host_buffer_has_uneven_floats(&floats, buffer->type) ||
                          lane_fail(lane, UNEVEN_CONVERSION));
    if (is_even)
        host_buffer_copy(buffer, &floats);
    free(floats.data);
    return is_even;
}

static bool read_into(Node *node, Lane *lane, const HostBuffer *buffer)
{
    const ReadNode *read = (const ReadNode *)node;
    if (read->checks_floats)
        return read_checked_floats(read->reader, lane, buffer);
    return reader_read(read->reader, lane, buffer) &&
           (!read->why_finite || host_buffer_is_finite(buffer) ||
            lane_fail(lane, "%s", read->why_finite));
}

Raster fetch_by_reading(Node *node, Lane *lane, Window window)
{
    Raster raster = {NULL, window, node->bands, node->type};
    const size_t bytes = raster_bytes(&raster);
    void *in_place = lane_is_on_host(lane) ? lane_alloc(lane, bytes) : NULL;
    const HostBuffer pixels = host_buffer_packed(in_place ? in_place : lane_staging(lane, bytes),
                                                 window, node->bands, node->type);
    if (!pixels.data || !node->class->read(node, lane, &pixels))
        return raster;
    void *samples = in_place ? in_place : lane_alloc(lane, bytes);
    raster.samples = lane_upload(lane, samples, pixels.data, bytes) ? samples : NULL;
    return raster;
}

static bool start_reading(Node *node, Job *job)
{
    ReadNode *read = (ReadNode *)node;
    read->plan.windows = node->tiles;
    read->reader = reader_open(job, &read->plan, read->files);
    if (!read->reader)
        return false;
    node->keeps_order = read->plan.freedom != READ_FREELY && !reader_is_parallel(read->reader);
    if (reader_only_copies(read->reader))
        node->block = (Window){0};
    return true;
}

static void close_read(Node *node)
{
    reader_close(((ReadNode *)node)->reader);
}

/* How many times over the plugin may decode blocks that stock would find in GDAL's cache: for the
 * other bands in them, and for a program's next call on the same dataset. */
static double rereads(GDALRasterBandH stored, int bands)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(stored);
    const int all = dataset ? gdal.GDALGetRasterCount(dataset) : 0;
    const double held = all > bands && interleaves_pixels(dataset) ? (double)all / bands : 1;
    return runs_in_gdal_utility() ? held - 1 : 2 * held - 1;
}

Node *read_node(Graph *graph, const BandReads *reads, ReadFreedom freedom, GDALRasterBandH stored)
{
    static const NodeClass class = {fetch_by_reading, read_into, .start = start_reading,
                                    .close = close_read};
    if (reads_unwritten_file(graph, &reads->set))
        return graph_refuse(graph, "GDAL would have to read a temporary raster");
    if (band_is_streamed(stored))
        graph->why_only_stock_reads = "a source comes through a pipe, and can be read only once";
    GDALDatasetH dataset = gdal.GDALGetBandDataset(stored);
    if (tiff_reads_decide_loss(dataset, graph->job))
        graph->why_only_stock_reads = "a lossy source is open for update, with GDAL's threads";
    if (tiff_threads_miss_nodata(dataset))
        graph->why_only_stock_reads =
            "with this nodata value, a blank block depends on whether GDAL's threads read it";
    BandSet set = reads->set;
    set.bands = graph_copy(graph, set.bands, (size_t)set.count, sizeof *set.bands);
    if (read_freedom(stored) != READ_AS_STOCK)
        set.asking = asks_one_by_one(set.asking) ? ASK_BANDS : quickest_asking(set.count);
    const Node shape = {&class,
                        reads->area,
                        set.count,
                        reads->type,
                        .block = block_extent(stored),
                        .tiles = tiling_make(reads->area, INT32_MAX, INT32_MAX)};
    ReadNode *read = set.bands ? graph_new_node(graph, shape, sizeof *read) : NULL;
    if (!read)
        return NULL;
    read->plan = (ReadPlan){set, freedom, .why_serial = reads->why_serial,
                            .is_one_of_many = reads->is_one_of_many};
    read->files = &graph->files;
    read->why_finite = reads->why_finite;
    read->checks_floats = read_freedom(stored) != READ_AS_STOCK &&
                          few_floats_are_uneven(band_type(stored), reads->type);
    GraphTotals *totals = &graph->totals;
    Estimate cost = reading_estimate(stored, freedom,
                                     (double)window_pixels(shape.area) * set.count *
                                         pixel_size(band_type(stored)),
                                     &totals->density);
    cost.reread_seconds = (cost.lane_seconds + cost.host_seconds) * rereads(stored, set.count);
    if (!runs_in_gdal_utility() && !reads->is_one_of_many && freedom != READ_AS_STOCK) {
        const double uncached = 1 - share_read_recently(graph->job, stored, shape.area);
        cost.stock_seconds *= uncached;
        cost.stock_thread_seconds *= uncached;
    }
    estimate_add(&totals->estimate, &cost, 1);
    totals->reads_virtual |= band_is_virtual(set.masked ? set.masked : stored);
    totals->keeps_order |= freedom != READ_FREELY;
    return &read->node;
}

bool read_node_is_parallel(const Node *node)
{
    return reader_is_parallel(((const ReadNode *)node)->reader);
}

Node *cached_node(Graph *graph, Node *input)
{
    return input ? graph_add_node(graph, cache_in_blocks(&graph->tiles, input)) : NULL;
}

Node *node_for_rereading(Graph *graph, Node *input)
{
    return input && input->depth > 0 && !node_is_cached(input) ? cached_node(graph, input) : input;
}

/* ---- Tables ---- */

Node *table_node(Graph *graph, const void *table, size_t bytes)
{
    const Window area = {0, 0, TABLE_ROW_BYTES, (int)(bytes / TABLE_ROW_BYTES) + 1};
    void *rows = graph_alloc(graph, window_pixels(area), 1);
    if (!rows)
        return NULL;
    const HostBuffer buffer =
        host_buffer_packed(bytes ? memcpy(rows, table, bytes) : rows, area, 1, PIXEL_U8);
    return graph_add_node(graph, cache_of_buffer(&graph->tiles, &buffer, PIXEL_U8));
}

const void *table_fetch(Node *table, Lane *lane)
{
    return table ? node_fetch(table, lane, table->area).samples : NULL;
}
