#include "gdalplugin/io/reader.h"

#include "gdalplugin/io/band_aliases.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/memory_bands.h"
#include "gdalplugin/io/private_handles.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/block_reader.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/support/system.h"

/* Small reads tend to come back to the same blocks, and then GDAL's cache serves them best. */
#define LEAST_BYTES_PAST_CACHE (4 * MIB)

struct Reader {
    Job *job;
    GDALRasterBandH *bands;
    BlockReader *blocks;
    PrivateHandles *handles;
    bool in_memory;
};

static bool is_large(GDALRasterBandH band, int count, Window area)
{
    const size_t pixel = (size_t)count * (size_t)pixel_size(band_type(band));
    return window_pixels(area) * pixel >= LEAST_BYTES_PAST_CACHE;
}

/* Otherwise a block would be decoded for each of the windows that share it. */
static bool keeps_blocks_whole(GDALRasterBandH band, const Tiling *windows)
{
    const Window block = block_extent(band);
    if (band_is_virtual(band)) /* whose blocks say nothing of its sources' */
        return true;
    return !window_is_empty(block) &&
           (windows->columns == 1 || windows->tile_width % block.width == 0) &&
           (windows->rows == 1 || windows->tile_height % block.height == 0);
}

static BlockReader *open_blocks(const Reader *reader, int count, const Tiling *windows)
{
    GDALRasterBandH first = reader->bands[0];
    TiffImage image;
    if (!object_is(first, "GTiffRasterBand") || !dataset_of_bands(reader->bands, count) ||
        !block_reader_is_available() || !tiff_image_of(first, &image))
        return NULL;
    const bool may_be_written = gdal.GDALGetAccess(image.dataset) == GA_Update;
    const bool compressed = block_format_is_compressed(&image.format);
    const bool pays = is_large(first, count, windows->area) ||
                      window_pixels(windows->area) > window_pixels(image.blocks.area) / 2;
    if (((compressed || may_be_written) && !pays) ||
        (compressed && !keeps_blocks_whole(first, windows)))
        return NULL;
    if (may_be_written &&
        !(tiff_image_prepare_reading(&image, reader->job) && tiff_image_of(first, &image)))
        return NULL;
    return block_reader_open(reader->job, &image, reader->bands, count, windows->area);
}

Reader *reader_open(Job *job, const BandSet *set, const Tiling *windows)
{
    Reader *reader = malloc(sizeof *reader);
    GDALRasterBandH *bands = band_list_copy(set->bands, set->count);
    if (!reader || !bands) {
        free(reader);
        free(bands);
        return NULL;
    }
    *reader = (Reader){.job = job, .bands = bands};
    for (int i = 0; i < set->count; i++)
        bands[i] = band_original(bands[i]);
    reader->in_memory = memory_bands_prepare(bands, set->count);
    reader->blocks = open_blocks(reader, set->count, windows);
    if (!reader->blocks && job->lanes > 1 && tiling_count(windows) > 1 &&
        is_large(bands[0], set->count, windows->area) && keeps_blocks_whole(bands[0], windows))
        reader->handles = private_handles_open(set);
    return reader;
}

static bool read_on_lane(Reader *reader, Lane *lane, const HostBuffer *buffer)
{
    if (reader->blocks)
        return block_reader_read(reader->blocks, lane, buffer);
    if (reader->handles)
        return private_handles_read(reader->handles, lane_index(lane), buffer);
    return reader->in_memory && memory_bands_io(GF_Read, reader->bands, buffer);
}

bool reader_read(Reader *reader, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    if (!read_on_lane(reader, lane, buffer))
        return band_io_on_caller(lane, GF_Read, reader->bands, buffer);
    job_add_time(reader->job, STAGE_READ, began);
    if (!reader->blocks)
        job_count(reader->job, "parallel_reads", 1);
    return true;
}

bool reader_only_copies(const Reader *reader)
{
    return reader->in_memory ||
           (reader->blocks && !block_format_is_compressed(&reader->blocks->image.format));
}

void reader_close(Reader *reader)
{
    if (!reader)
        return;
    block_reader_close(reader->blocks);
    private_handles_close(reader->handles);
    free(reader->bands);
    free(reader);
}
