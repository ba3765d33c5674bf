#include "gdalplugin/io/reader.h"

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/jp2/tile_reader.h"
#include "gdalplugin/io/memory_bands.h"
#include "gdalplugin/io/private_handles.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/block_reader.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/support/system.h"

/* Small reads tend to come back to the same blocks, and then GDAL's cache serves them best. */
#define LEAST_BYTES_PAST_CACHE (4 * MIB)

struct Reader {
    BandSet set;
    BlockReader *blocks;
    TileReader *tiles;
    PrivateHandles *handles;
    bool in_memory;
};

static bool is_large(const ReadPlan *plan)
{
    const size_t pixel =
        (size_t)plan->set.count * (size_t)pixel_size(band_type(plan->set.bands[0]));
    return window_pixels(plan->windows.area) * pixel >= LEAST_BYTES_PAST_CACHE;
}

/* `first` is the first band, in the dataset that holds the pixels. */
static BlockReader *open_blocks(Job *job, const ReadPlan *plan, GDALRasterBandH first)
{
    const Tiling *windows = &plan->windows;
    TiffImage image;
    if (!object_is(first, "GTiffRasterBand") || !block_reader_is_available() ||
        !tiff_image_of(first, &image))
        return NULL;
    const bool may_be_written = gdal.GDALGetAccess(image.dataset) == GA_Update;
    const bool compressed = block_format_is_compressed(&image.format);
    const bool pays = is_large(plan) || (plan->is_one_of_many && !may_be_written) ||
                      window_pixels(windows->area) > window_pixels(image.blocks.area) / 2;
    if (((compressed || may_be_written) && !pays) ||
        (compressed && !tiling_keeps_blocks_whole(windows, block_extent(first))))
        return NULL;
    if (may_be_written &&
        !(tiff_image_prepare_reading(&image, job) && tiff_image_of(first, &image)))
        return NULL;
    BlockReader *blocks =
        block_reader_open(&image, plan->set.bands, plan->set.count, windows->area);
    if (!blocks || first == plan->set.bands[0] || block_reader_detach(blocks))
        return blocks;
    block_reader_close(blocks);
    return NULL;
}

/* Returns NULL, or why the calling thread must do reads that are worth sharing. */
static const char *open_ways(Reader *reader, Job *job, const ReadPlan *plan, GDALDatasetH dataset,
                             OpenFiles *files)
{
    const BandSet *set = &plan->set;
    GDALRasterBandH listed = set->masked ? set->masked : set->bands[0];
    GDALRasterBandH first =
        dataset ? gdal.GDALGetRasterBand(dataset, gdal.GDALGetBandNumber(listed)) : NULL;
    if (first && !set->masked && plan->freedom == READ_FREELY)
        reader->blocks = open_blocks(job, plan, first);
    const bool is_shared =
        plan->is_one_of_many ||
        (is_large(plan) && (plan->freedom != READ_FREELY || tiling_count(&plan->windows) > 1));
    if (reader->blocks || reader->in_memory || job->lanes == 1 || !is_shared)
        return NULL;
    if (!first)
        return "the bands are not a dataset's own";
    if (plan->freedom == READ_TOP_DOWN)
        return "the format is decoded from the top down";
    if (plan->freedom == READ_FREELY &&
        !tiling_keeps_blocks_whole(&plan->windows,
                                   block_extent(set->masked ? set->bands[0] : first)))
        return "its blocks are too large to share out";
    const char *why = NULL;
    reader->handles = private_handles_open(set, dataset, files, &why);
    if (reader->handles && !set->masked && job->backend == &cuda_backend)
        reader->tiles = tile_reader_open(dataset, set->bands, set->count);
    return why;
}

Reader *reader_open(Job *job, const ReadPlan *plan, OpenFiles *files)
{
    const BandSet *set = &plan->set;
    Reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (Reader){*set, .in_memory = memory_bands_prepare(set->bands, set->count)};
    GDALDatasetH dataset = dataset_of_bands(set->masked ? &set->masked : set->bands, set->count);
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    GDALDatasetH held = dataset_hold(dataset);
    const char *why_serial =
        plan->why_serial ? plan->why_serial : open_ways(reader, job, plan, held, files);
    dataset_let_go(dataset, held);
    error_trap_end(&trap);
    /* Only the flush of a dataset that is being written has anything to say to the user. */
    error_log_replay(&log,
                     dataset && gdal.GDALGetAccess(dataset) == GA_Update ? CE_Failure : CE_None);
    if (!job->line.serial_read)
        job->line.serial_read = why_serial;
    return reader;
}

static bool read_on_lane(Reader *reader, Lane *lane, const HostBuffer *buffer)
{
    if (reader->blocks)
        return block_reader_read(reader->blocks, lane, buffer);
    if (reader->tiles && tile_reader_read(reader->tiles, lane, buffer))
        return true;
    if (reader->handles)
        return lane_ok(lane) && private_handles_read(reader->handles, lane, buffer);
    return reader->in_memory && memory_bands_io(GF_Read, reader->set.bands, buffer);
}

bool reader_read(Reader *reader, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    if (!read_on_lane(reader, lane, buffer))
        return band_set_read_on_caller(lane, &reader->set, buffer);
    job_add_time(lane_job(lane), STAGE_READ, began);
    if (!reader->blocks)
        job_count(lane_job(lane), "parallel_reads", 1);
    return true;
}

bool reader_only_copies(const Reader *reader)
{
    return reader->in_memory ||
           (reader->blocks && !block_format_is_compressed(&reader->blocks->image.format));
}

bool reader_is_parallel(const Reader *reader)
{
    return reader->blocks || reader->handles || reader->in_memory;
}

void reader_close(Reader *reader)
{
    if (!reader)
        return;
    block_reader_close(reader->blocks);
    tile_reader_close(reader->tiles);
    private_handles_close(reader->handles);
    free(reader);
}
