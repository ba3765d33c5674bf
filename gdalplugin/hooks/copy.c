#include "gdalplugin/hooks/copy.h"

#include "gdalplugin/engine/look_ahead.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/hooks/cog.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"
#include "gdalplugin/vrt/functions/function_bands.h"

enum { MOST_SCANS = 16 };

/* The driver's reads of one list of bands as one type. */
typedef struct {
    BandSet set;
    PixelType type;
    LookAhead ahead;
} CopyScan;

typedef struct {
    const CreateCopy *call;
    Report report;
    bool is_reading;
    CopyScan scans[MOST_SCANS];
    int scan_count;
} CopyState;

GDALDatasetH create_copy_by_stock(const CreateCopy *call)
{
    return stock_driver_create_copy(call->driver, call->name, call->source, call->strict,
                                    call->options, call->progress, call->progress_arg);
}

const CreateCopy *copy_in_progress(void)
{
    const CopyState *copy = call_state(CALL_COPY);
    return copy ? copy->call : NULL;
}

bool is_copying_to_tile_table(void)
{
    const CreateCopy *call = copy_in_progress();
    const char *driver = call ? gdal.GDALGetDescription(call->driver) : "";
    return EQUAL(driver, "GPKG") || EQUAL(driver, "MBTiles");
}

double pixels_being_copied(void)
{
    const CreateCopy *call = copy_in_progress();
    return call ? (double)window_pixels(dataset_extent(call->source)) : 0;
}

double samples_being_copied(void)
{
    const CreateCopy *call = copy_in_progress();
    return call ? pixels_being_copied() * gdal.GDALGetRasterCount(call->source) : 0;
}

GDALDatasetH on_driver_create_copy(GDALDriverH driver, const char *name, GDALDatasetH source,
                                   int strict, char **options, GDALProgressFunc progress, void *arg)
{
    const CreateCopy call = {driver, name, source, strict, options, progress, arg};
    if (!name || !source)
        return create_copy_by_stock(&call);
    if (EQUAL(gdal.GDALGetDescription(driver), "GTiff"))
        tiff_on_creation(name, options);
    CopyState copy = {.call = &call};
    CallFrame frame;
    report_begin(&copy.report);
    call_enter(&frame, CALL_COPY, NULL, &copy);
    GDALDatasetH result = cog_create_copy(&call);
    call_leave(&frame);
    for (int i = 0; i < copy.scan_count; i++) {
        look_ahead_drop(&copy.scans[i].ahead);
        free((void *)copy.scans[i].set.bands);
    }
    report_end(&copy.report);
    return result;
}

void name_copy_after_nodes(Offer *offer, const Graph *graph, const Node *last)
{
    int place = 0;
    for (const Node *node = NULL; (node = graph_next_node(graph, &place));)
        last = node->method && node->operation == OP_RESAMPLE ? node : last;
    if (!last->method)
        return;
    offer->operation = last->operation;
    offer->method = last->method;
    offer->source = last->source;
}

/* ---- The driver's reads ---- */

/* The arguments of RasterIO, on a dataset or, if that is NULL, on a band. */
typedef struct {
    GDALDatasetH dataset;
    GDALRasterBandH band;
    const int *numbers;
    HostBuffer buffer;
    GDALRasterIOExtraArg *extra;
    const CopyScan *scan;
} CopyRead;

static CPLErr read_by_stock(const CopyRead *read)
{
    const HostBuffer *to = &read->buffer;
    const Window area = to->area;
    if (!read->dataset)
        return stock_band_raster_io(read->band, GF_Read, area.x, area.y, area.width, area.height,
                                    to->data, area.width, area.height, (GDALDataType)to->type,
                                    to->pixel_space, to->line_space, read->extra);
    return stock_dataset_raster_io(read->dataset, GF_Read, area.x, area.y, area.width, area.height,
                                   to->data, area.width, area.height, (GDALDataType)to->type,
                                   to->bands, read->numbers, to->pixel_space, to->line_space,
                                   to->band_space, read->extra);
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)progress, (void)arg;
    return read_by_stock(offer->call);
}

/* What only GDAL can compute gains nothing here, and the hooks below tell of it. */
static bool describe(Offer *offer, Graph *graph)
{
    const CopyScan *scan = ((const CopyRead *)offer->call)->scan;
    const Window area = offer->buffer->area;
    const Tiling alone = tiling_make(area, INT32_MAX, INT32_MAX);
    Node *node = node_of_bands(graph, &(BandReads){scan->set, scan->type, area,
                                                   offer->windows ? offer->windows : &alone,
                                                   .may_narrow = true, .goes_down = true});
    offer->is_silent = !node || (graph->totals.reads_virtual && !graph->totals.computes);
    if (offer->is_silent)
        return false;
    name_copy_after_nodes(offer, graph, node);
    return graph_add_output(graph, (Output){node, .destination = {area, .buffer = offer->buffer}});
}

/* NULL if the read is wrong, which stock will say, or is of bands that have their own hook. */
static GDALRasterBandH *list_bands(GDALDatasetH dataset, const CopyRead *read)
{
    const int count = read->buffer.bands;
    GDALRasterBandH *bands = array_zeroed((size_t)count, sizeof *bands);
    bool is_valid = bands != NULL;
    for (int i = 0; is_valid && i < count; i++) {
        const int number = read->numbers ? read->numbers[i] : i + 1;
        is_valid = number >= 1 && number <= gdal.GDALGetRasterCount(dataset);
        bands[i] = !read->dataset ? read->band
                   : is_valid     ? gdal.GDALGetRasterBand(dataset, number)
                                  : NULL;
    }
    FunctionKind kind;
    if (is_valid && dataset_of_bands(bands, count) &&
        !function_kind_of(bands, count, read->buffer.type, &kind))
        return bands;
    free((void *)bands);
    return NULL;
}

static Asking asking_of(const CopyRead *read)
{
    if (!read->dataset)
        return ASK_BANDS;
    return read->buffer.pixel_space == pixel_size(read->buffer.type) ? ASK_DATASET_FOR_PLANES
                                                                     : ASK_DATASET_FOR_PIXELS;
}

static CopyScan *scan_for(CopyState *copy, const CopyRead *read)
{
    GDALDatasetH source = copy->call->source;
    const BandSet set = {list_bands(source, read), read->buffer.bands, NULL, asking_of(read)};
    for (CopyScan *scan = copy->scans; set.bands && scan < copy->scans + copy->scan_count; scan++) {
        if (scan->set.count == set.count && scan->set.asking == set.asking &&
            scan->type == read->buffer.type &&
            memcmp((const void *)scan->set.bands, (const void *)set.bands,
                   (size_t)set.count * sizeof *set.bands) == 0) {
            free((void *)set.bands);
            return scan;
        }
    }
    if (!set.bands || copy->scan_count == MOST_SCANS) {
        free((void *)set.bands);
        return NULL;
    }
    const size_t bytes = LOOK_AHEAD_BYTES /
                         (size_t)max_int(set.count, gdal.GDALGetRasterCount(source)) *
                         (size_t)set.count;
    copy->scans[copy->scan_count] =
        (CopyScan){set, read->buffer.type, {dataset_extent(source), bytes, .is_of_whole = true}};
    return &copy->scans[copy->scan_count++];
}

static bool is_plain(const CopyRead *read, GDALDatasetH source)
{
    const HostBuffer *to = &read->buffer;
    const GDALRasterIOExtraArg *extra = read->extra;
    return to->data && to->bands > 0 && to->type >= PIXEL_U8 && to->type <= PIXEL_CF16 &&
           !window_is_empty(to->area) && window_holds(dataset_extent(source), to->area) &&
           (!extra ||
            (extra->eResampleAlg == GRIORA_NearestNeighbour &&
             !extra->bFloatingPointWindowValidity && extra_operates_in_buffer_type(extra)));
}

static CPLErr handle(CopyRead *read)
{
    CPLErr result = CE_None;
    DryRun *dry_run = call_state(CALL_DRY_RUN);
    HostBuffer *buffer = &read->buffer;
    if (!buffer->pixel_space)
        buffer->pixel_space = pixel_size(buffer->type);
    if (!buffer->line_space)
        buffer->line_space = buffer->pixel_space * buffer->area.width;
    if (!buffer->band_space && buffer->bands > 1)
        buffer->band_space = buffer->line_space * buffer->area.height;
    if (dry_run)
        return dry_run->read && dry_run->read(dry_run, read->dataset, buffer, &result)
                   ? result
                   : read_by_stock(read);
    /* Only the driver's own reads count, and not those of a job inside it. */
    CopyState *copy = call_state(CALL_COPY);
    GDALDatasetH dataset = read->dataset ? read->dataset : gdal.GDALGetBandDataset(read->band);
    const bool is_drivers = copy && !copy->is_reading && dataset == copy->call->source &&
                            call_find(CALL_JOB, NULL) == &copy->report.frame &&
                            strcmp(driver_name(dataset), "VRT") == 0 && is_plain(read, dataset) &&
                            options_read().mode != MODE_OFF;
    CopyScan *scan = is_drivers ? scan_for(copy, read) : NULL;
    if (!scan)
        return read_by_stock(read);
    read->scan = scan;
    const GDALRasterIOExtraArg *extra = read->extra;
    Offer offer = {
        OP_COPY,
        gdal.GDALGetDescription(dataset),
        NULL,
        window_pixels(buffer->area),
        {.function = extra ? extra->pfnProgress : NULL, .arg = extra ? extra->pProgressData : NULL},
        read,
        describe,
        by_stock,
        .buffer = buffer,
        .repeats = samples_being_copied() / (double)window_pixels(buffer->area) / buffer->bands};
    copy->is_reading = true;
    result = look_ahead_serve(&scan->ahead, &offer);
    copy->is_reading = false;
    return result;
}

static bool is_of_interest(GDALRWFlag direction, int width, int height, int data_width,
                           int data_height)
{
    return direction == GF_Read && width == data_width && height == data_height &&
           (call_is_active(CALL_COPY) || call_is_active(CALL_DRY_RUN));
}

CPLErr on_dataset_raster_io(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                            int height, void *data, int data_width, int data_height,
                            GDALDataType type, int bands, const int *band_map, GSpacing pixel_space,
                            GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra)
{
    if (!is_of_interest(direction, width, height, data_width, data_height))
        return stock_dataset_raster_io(dataset, direction, x, y, width, height, data, data_width,
                                       data_height, type, bands, band_map, pixel_space, line_space,
                                       band_space, extra);
    return handle(&(CopyRead){
        dataset,
        NULL,
        band_map,
        {data, {x, y, width, height}, bands, (PixelType)type, pixel_space, line_space, band_space},
        extra,
        NULL});
}

CPLErr on_band_raster_io(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                         int height, void *data, int data_width, int data_height, GDALDataType type,
                         GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)
{
    if (!is_of_interest(direction, width, height, data_width, data_height))
        return stock_band_raster_io(band, direction, x, y, width, height, data, data_width,
                                    data_height, type, pixel_space, line_space, extra);
    return handle(
        &(CopyRead){NULL,
                    band,
                    NULL,
                    {data, {x, y, width, height}, 1, (PixelType)type, pixel_space, line_space, 0},
                    extra,
                    NULL});
}
