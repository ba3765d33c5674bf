#include "gdalplugin/io/tiff/block_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* A lane's, for one reader at a time. So many readers take no more memory or open files than one.
 */
typedef struct {
    const BlockReader *reader;
    int descriptor; /* of a detached reader's file, or 0 */
    Codec codec;
    Bytes stored, pixels;
} Decoder;

static void close_file(Decoder *decoder)
{
    if (decoder->descriptor > 0)
        close(decoder->descriptor);
    decoder->descriptor = 0;
}

static void close_decoder(void *state)
{
    Decoder *decoder = state;
    close_file(decoder);
    codec_close(&decoder->codec);
    free(decoder->stored.data);
    free(decoder->pixels.data);
}

static bool open_file(Decoder *decoder, const BlockReader *reader)
{
    struct stat status;
    decoder->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
    return decoder->descriptor > 0 && fstat(decoder->descriptor, &status) == 0 &&
           status.st_dev == reader->identity.st_dev && status.st_ino == reader->identity.st_ino;
}

/* NULL if out of memory, or the reader's file is gone. */
static Decoder *decoder_for(const BlockReader *reader, Lane *lane)
{
    Decoder *decoder = lane_local(lane, sizeof *decoder, close_decoder);
    if (!decoder || decoder->reader == reader)
        return decoder;
    close_file(decoder);
    codec_close(&decoder->codec);
    decoder->reader = !reader->path || open_file(decoder, reader) ? reader : NULL;
    return decoder->reader ? decoder : NULL;
}

static bool read_stored(const Decoder *decoder, Lane *lane, uint64_t offset, size_t size,
                        void *data)
{
    return decoder->reader->path
               ? read_file_at(decoder->descriptor, offset, size, data)
               : tiff_image_read(&decoder->reader->image, lane, offset, size, data);
}

static int planes_in_use(const BlockReader *reader)
{
    return reader->image.planes > 1 ? reader->count : 1;
}

static Tiling cut_at_blocks(const TiffImage *image, Window window)
{
    return tiling_make(window, image->format.width, image->format.height);
}

int block_part_count(const BlockReader *reader, Window window)
{
    const Tiling parts = cut_at_blocks(&reader->image, window);
    return tiling_count(&parts) * planes_in_use(reader);
}

BlockPart block_part(const BlockReader *reader, Window window, int index)
{
    const Tiling *blocks = &reader->image.blocks;
    const Tiling parts = cut_at_blocks(&reader->image, window);
    const int planes = planes_in_use(reader);
    const Window part = tiling_tile(&parts, index / planes);
    const int place = tiling_index(blocks, part.x, part.y);
    const int plane = index % planes;
    const int in_file = reader->image.planes > 1 ? reader->numbers[plane] : 0;
    return (BlockPart){
        .plane = plane,
        .block = (uint32_t)(in_file * tiling_count(blocks) + place),
        .slot =
            (size_t)tiling_index(&reader->touched, part.x, part.y) * (size_t)planes + (size_t)plane,
        .whole = tiling_tile(blocks, place),
        .part = part,
    };
}

static bool find_places(BlockReader *reader)
{
    const Window area = reader->touched.area;
    const int count = block_part_count(reader, area);
    reader->places = array_zeroed((size_t)count, sizeof *reader->places);
    bool found = reader->places != NULL;
    uint64_t end = 0;
    for (int i = 0; found && i < count; i++) {
        const BlockPart part = block_part(reader, area, i);
        BlockPlace *place = &reader->places[part.slot];
        found = tiff_image_locate(&reader->image, part.block, place);
        if (found && place->size > 0 && place->offset + place->size > end)
            end = place->offset + place->size;
    }
    /* Stock fails on a block that is cut short, even if the pixels it wants are there. */
    char last = 0;
    return found && (end == 0 || tiff_image_read(&reader->image, NULL, end - 1, 1, &last));
}

BlockReader *block_reader_open(const TiffImage *image, const GDALRasterBandH *bands, int count,
                               Window area)
{
    BlockReader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->image = *image;
    reader->count = count;
    reader->touched = cut_at_blocks(image, area);
    reader->numbers = calloc((size_t)count, sizeof(int));
    reader->blank = tiff_image_blank_pixel(image);
    for (int i = 0; reader->numbers && i < count; i++)
        reader->numbers[i] = gdal.GDALGetBandNumber(bands[i]) - 1;

    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool usable = reader->numbers && reader->blank && find_places(reader);
    error_trap_end(&trap);
    if (usable)
        return reader;
    block_reader_close(reader);
    return NULL;
}

bool block_reader_detach(BlockReader *reader)
{
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", reader->image.descriptor);
    if (fstat(reader->image.descriptor, &reader->identity) == 0)
        reader->path = realpath(link, NULL);
    return reader->path != NULL;
}

HostBuffer block_layout(const BlockReader *reader, const BlockPart *part, void *data)
{
    const TiffImage *image = &reader->image;
    const Window stored = {part->whole.x, part->whole.y, image->format.width,
                           tiff_image_stored_rows(image, part->whole)};
    return host_buffer_packed(data, stored, image->format.samples, image->type);
}

bool block_has_bands_in_order(const BlockReader *reader)
{
    bool ordered = reader->count == reader->image.format.samples;
    for (int i = 0; ordered && reader->image.planes == 1 && i < reader->count; i++)
        ordered = reader->numbers[i] == i;
    return ordered;
}

static void exchange(GDALRWFlag direction, HostBuffer block, HostBuffer buffer)
{
    if (direction == GF_Read)
        host_buffer_copy(&buffer, &block);
    else
        host_buffer_copy(&block, &buffer);
}

void block_exchange(const BlockReader *reader, const BlockPart *part, GDALRWFlag direction,
                    const HostBuffer *block, const HostBuffer *buffer)
{
    if (reader->image.planes > 1)
        exchange(direction, *block, host_buffer_band(buffer, part->plane));
    else if (block_has_bands_in_order(reader))
        exchange(direction, *block, *buffer);
    else
        for (int i = 0; i < reader->count; i++)
            exchange(direction, host_buffer_band(block, reader->numbers[i]),
                     host_buffer_band(buffer, i));
}

static const char *blank_pixel(const BlockReader *reader, const BlockPart *part)
{
    const int band = reader->image.planes > 1 ? reader->numbers[part->plane] : 0;
    return reader->blank + (ptrdiff_t)band * pixel_size(reader->image.type);
}

bool block_is_blank(const BlockReader *reader, const BlockPart *part, const HostBuffer *block)
{
    return host_buffer_is_all(block, part->whole, blank_pixel(reader, part));
}

static bool read_uncompressed(const Decoder *decoder, Lane *lane, const BlockPart *part,
                              const HostBuffer *block)
{
    const BlockPlace place = decoder->reader->places[part->slot];
    const Window wanted = part->part;
    const bool by_row = block->line_space > LONG_ROW_BYTES && wanted.width < block->area.width / 2;
    const int rows = by_row ? 1 : wanted.height;
    const size_t size =
        (size_t)((rows - 1) * block->line_space + wanted.width * block->pixel_space);
    if (place.size < host_buffer_bytes(block)) /* GDAL may object */
        return false;
    for (int y = wanted.y; y < wanted.y + wanted.height; y += rows) {
        char *first = host_buffer_at(block, wanted.x, y, 0);
        const size_t skipped = (size_t)(first - (char *)block->data);
        if (!read_stored(decoder, lane, place.offset + skipped, size, first))
            return false;
    }
    return true;
}

static bool read_compressed(Decoder *decoder, Lane *lane, const BlockPart *part,
                            const HostBuffer *block)
{
    const BlockReader *reader = decoder->reader;
    const BlockPlace place = reader->places[part->slot];
    const bool plausible = place.size <= 2 * host_buffer_bytes(block) + MIB;
    return plausible && bytes_reuse(&decoder->stored, place.size) &&
           read_stored(decoder, lane, place.offset, place.size, decoder->stored.data) &&
           codec_decode(&decoder->codec, &reader->image.format, block->area.height,
                        &decoder->stored, block->data);
}

bool block_load(BlockReader *reader, Lane *lane, const BlockPart *part, const HostBuffer *block)
{
    if (reader->places[part->slot].size == 0) {
        host_buffer_fill(block, part->part, blank_pixel(reader, part));
        return true;
    }
    Decoder *decoder = decoder_for(reader, lane);
    const bool loaded = decoder && (block_format_is_compressed(&reader->image.format)
                                        ? read_compressed(decoder, lane, part, block)
                                        : read_uncompressed(decoder, lane, part, block));
    if (loaded)
        job_count(lane_job(lane), "blocks_read", 1);
    return loaded;
}

/* Whether the block, as it is stored, is a run of the buffer's rows. */
static bool fits_as_stored(const BlockReader *reader, const HostBuffer *block,
                           const HostBuffer *buffer)
{
    return block_has_bands_in_order(reader) && buffer->type == block->type &&
           buffer->pixel_space == block->pixel_space && buffer->line_space == block->line_space &&
           buffer->band_space == block->band_space && window_holds(buffer->area, block->area);
}

bool block_reader_read(BlockReader *reader, Lane *lane, const HostBuffer *buffer)
{
    Decoder *decoder = decoder_for(reader, lane);
    if (!decoder)
        return false;
    for (int i = 0; i < block_part_count(reader, buffer->area); i++) {
        const BlockPart part = block_part(reader, buffer->area, i);
        HostBuffer block = block_layout(reader, &part, NULL);
        const bool in_place = fits_as_stored(reader, &block, buffer);
        block.data = in_place ? host_buffer_at(buffer, part.whole.x, part.whole.y, 0)
                              : bytes_reuse(&decoder->pixels, host_buffer_bytes(&block));
        if (!block.data || !block_load(reader, lane, &part, &block))
            return false;
        if (!in_place)
            block_exchange(reader, &part, GF_Read, &block, buffer);
    }
    return true;
}

void block_reader_close(BlockReader *reader)
{
    if (!reader)
        return;
    free(reader->path);
    free(reader->numbers);
    free(reader->places);
    free(reader->blank);
    free(reader);
}
