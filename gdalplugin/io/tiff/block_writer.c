#include "gdalplugin/io/tiff/block_writer.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/batch.h"
#include "gdalplugin/io/tiff/block_reader.h"
#include "gdalplugin/io/tiff/encoders.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/preallocation.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* What GDAL does with a new block of nothing but nodata depends on how the file was made. */
typedef enum { BLANKS_UNKNOWN, BLANKS_SKIPPED, BLANKS_STORED, BLANKS_FOR_GDAL } BlankPolicy;

typedef enum {
    PACKED_BLOCK,  /* an encoded block */
    PACKED_BLANK,  /* the same, new and blank */
    PACKED_ROWS,   /* part of each of some rows of an uncompressed block that is in the file */
    PACKED_PIXELS, /* pixels for GDAL to write */
} PackedKind;

typedef struct {
    PackedKind kind;
    BlockPart part;
    size_t begin, size; /* in the batch's data */
} PackedPart;

struct BlockWriter {
    Job *job;
    BlockReader *reader; /* knows the image, and what it held at the opening */
    GDALRasterBandH *bands;
    BlockFormat encoding;
    _Atomic bool *outdated; /* by slot: from now on only GDAL knows the block */
    _Atomic BlankPolicy blanks;
    BatchPool batches;
    Preallocation preallocation;
    uint64_t blocks_written;
    bool has_cached_pixels; /* some went to GDAL, and may be half of a block */
    Encoders encoders;
};

/* In JPEG a sharp edge would ring back into the picture. Older releases confuse rows with columns
 * when they look for the tiles that need this. */
static bool repeats_edge(const TiffImage *image, Window filled)
{
    const Tiling *blocks = &image->blocks;
    if (image->format.compression != TIFF_JPEG)
        return false;
    return gdal_has(JPEG_PADS_EVERY_EDGE_TILE) ||
           (filled.y / blocks->tile_height == blocks->columns - 1 &&
            blocks->area.width % blocks->tile_width) ||
           (filled.x / blocks->tile_width == blocks->rows - 1 &&
            blocks->area.height % blocks->tile_height);
}

void block_pad(const TiffImage *image, const HostBuffer *block, Window filled)
{
    const bool repeats = repeats_edge(image, filled);
    const size_t pixel = (size_t)block->pixel_space;
    const size_t line = (size_t)block->line_space;
    const size_t used = (size_t)filled.width * pixel;
    char *row = block->data;
    for (int y = 0; y < filled.height; y++, row += line) {
        memset(row + used, 0, line - used);
        for (size_t at = used; repeats && at < line; at += pixel)
            memcpy(row + at, row + used - pixel, pixel);
    }
    for (int y = filled.height; y < block->area.height; y++, row += line) {
        if (repeats)
            memcpy(row, row - line, line);
        else
            memset(row, 0, line);
    }
}

/* ---- On the calling thread ---- */

/* A part's pixels: packed, of the file's type, with the bands of its plane in the sink's order. */
static HostBuffer pixels_at(const BlockWriter *writer, Window window, void *data)
{
    const TiffImage *image = &writer->reader->image;
    return host_buffer_packed(data, window, image->format.samples, image->type);
}

static bool write_by_gdal(const BlockWriter *writer, const BlockPart *part,
                          const HostBuffer *pixels)
{
    return band_io(GF_Write, writer->bands + part->plane, pixels);
}

/* Gives GDAL one blank block, and sees whether it arrives in the file. Not if that flush might
 * encode half a lossy block: the policy then becomes BLANKS_FOR_GDAL. */
static bool learn_blank_policy(BlockWriter *writer, const BlockPart *part)
{
    const TiffImage *image = &writer->reader->image;
    HostBuffer blank = pixels_at(writer, part->whole, NULL);
    blank.data = malloc(host_buffer_bytes(&blank));
    if (!blank.data) {
        writer->blanks = BLANKS_STORED;
        return true;
    }
    host_buffer_fill(&blank, blank.area, writer->reader->blank);
    const bool written = write_by_gdal(writer, part, &blank);
    free(blank.data);
    if (writer->has_cached_pixels && block_format_may_lose(&image->format)) {
        writer->blanks = BLANKS_FOR_GDAL;
        return written;
    }
    BlockPlace place;
    if (!written || !tiff_image_flush(image) || !tiff_image_locate(image, part->block, &place))
        return false;
    writer->blanks = place.size ? BLANKS_STORED : BLANKS_SKIPPED;
    return true;
}

static bool write_rows(const BlockWriter *writer, const BlockPart *part, const HostBuffer *rows)
{
    const TiffImage *image = &writer->reader->image;
    const Window area = rows->area;
    for (int y = area.y; y < area.y + area.height; y++) {
        const size_t at = (size_t)(y - part->whole.y) * block_row_bytes(&image->format) +
                          (size_t)((area.x - part->whole.x) * rows->pixel_space);
        if (!tiff_image_patch(image, part->block, at, host_buffer_at(rows, area.x, y, 0),
                              (size_t)rows->line_space))
            return false;
    }
    return true;
}

static bool write_part(BlockWriter *writer, const PackedPart *entry, char *data)
{
    const HostBuffer pixels = pixels_at(writer, entry->part.part, data);
    writer->has_cached_pixels |= entry->kind == PACKED_PIXELS;
    if (entry->kind == PACKED_PIXELS)
        return write_by_gdal(writer, &entry->part, &pixels);
    if (entry->kind == PACKED_BLANK &&
        (writer->blanks == BLANKS_UNKNOWN || writer->blanks == BLANKS_FOR_GDAL)) {
        if (!learn_blank_policy(writer, &entry->part))
            return false;
        BlockPlace place;
        if (writer->blanks == BLANKS_FOR_GDAL ||
            (tiff_image_locate(&writer->reader->image, entry->part.block, &place) && place.size))
            return true;
    }
    if (entry->kind == PACKED_BLANK && writer->blanks == BLANKS_SKIPPED)
        return true;
    writer->blocks_written++;
    if (entry->kind == PACKED_ROWS)
        return write_rows(writer, &entry->part, &pixels);
    return tiff_image_store(&writer->reader->image, entry->part.block, data, entry->size, 0);
}

static bool write_batch(void *argument)
{
    const Batch *batch = argument;
    BlockWriter *writer = batch->pool->owner;
    const PackedPart *pieces = (const PackedPart *)batch->pieces.data;
    const double began = seconds_now();
    bool written = true;
    for (size_t i = 0; written && i < batch->pieces.size / sizeof *pieces; i++)
        written = write_part(writer, &pieces[i], batch->data.data + pieces[i].begin);
    job_add_time(writer->job, STAGE_WRITE, began);
    return written;
}

/* ---- On a lane ---- */

typedef struct {
    BlockWriter *writer;
    Lane *lane;
    const HostBuffer *buffer;
    Batch *batch;
} Packing;

static bool pack_pixels(const Packing *packing, PackedPart *entry, PackedKind kind)
{
    const BlockReader *reader = packing->writer->reader;
    HostBuffer pixels = pixels_at(packing->writer, entry->part.part, NULL);
    pixels.data = bytes_extend(&packing->batch->data, host_buffer_bytes(&pixels));
    entry->kind = kind;
    if (pixels.data && kind == PACKED_PIXELS && reader->image.planes == 1)
        host_buffer_copy(&pixels, packing->buffer);
    else if (pixels.data)
        block_exchange(reader, &entry->part, GF_Write, &pixels, packing->buffer);
    return pixels.data != NULL;
}

/* False if GDAL must write the pixels. */
static bool pack_block(const Packing *packing, Encoder *encoder, PackedPart *entry)
{
    BlockWriter *writer = packing->writer;
    BlockReader *reader = writer->reader;
    const BlockFormat *format = &writer->encoding;
    const bool compressed = block_format_is_compressed(format);
    Bytes *output = &packing->batch->data;
    BlockPart all = entry->part;
    all.part = all.whole;

    HostBuffer block = block_layout(reader, &all, NULL);
    block.data = compressed ? bytes_reuse(&encoder->pixels, host_buffer_bytes(&block))
                            : bytes_extend(output, host_buffer_bytes(&block));
    if (!block.data || (!window_equal(entry->part.part, all.whole) &&
                        !block_load(reader, packing->lane, &all, &block)))
        return false;
    block_exchange(reader, &all, GF_Write, &block, packing->buffer);
    block_pad(&reader->image, &block, all.whole);

    const bool may_be_skipped =
        reader->places[all.slot].size == 0 && writer->blanks != BLANKS_STORED;
    entry->kind =
        may_be_skipped && block_is_blank(reader, &all, &block) ? PACKED_BLANK : PACKED_BLOCK;
    if (entry->kind == PACKED_BLANK && writer->blanks == BLANKS_FOR_GDAL)
        return false;
    if (!compressed || (entry->kind == PACKED_BLANK && writer->blanks == BLANKS_SKIPPED))
        return true;
    return codec_encode(&encoder->codec, format, block.area.height, block.data, output);
}

static bool is_worth_patching(const BlockReader *reader, const BlockPart *part)
{
    const HostBuffer block = block_layout(reader, part, NULL);
    return !block_format_is_compressed(&reader->image.format) &&
           block.line_space > LONG_ROW_BYTES && part->part.width < part->whole.width &&
           reader->places[part->slot].size >= host_buffer_bytes(&block);
}

static bool pack(const Packing *packing, PackedPart *entry)
{
    const BlockReader *reader = packing->writer->reader;
    const BlockPart *part = &entry->part;
    const bool is_sole_writer =
        !atomic_exchange(&packing->writer->outdated[part->slot], true) &&
        window_equal(part->part, window_intersection(part->whole, reader->touched.area));
    if (is_sole_writer && is_worth_patching(reader, part))
        return pack_pixels(packing, entry, PACKED_ROWS);
    if (is_sole_writer) {
        Encoder *encoder = encoder_take(&packing->writer->encoders, packing->lane);
        const bool packed = pack_block(packing, encoder, entry);
        encoder_give_back(encoder);
        if (packed)
            return true;
    }
    packing->batch->data.size = entry->begin;
    return pack_pixels(packing, entry, PACKED_PIXELS);
}

bool block_writer_write(BlockWriter *writer, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    Batch *batch = batch_take(&writer->batches);
    const Packing packing = {writer, lane, buffer, batch};
    bool packed = batch && bytes_reuse(&batch->data, host_buffer_bytes(buffer));
    if (packed)
        batch->data.size = 0;
    for (int i = 0; packed && i < block_part_count(writer->reader, buffer->area); i++) {
        PackedPart entry = {.part = block_part(writer->reader, buffer->area, i),
                            .begin = batch->data.size};
        packed = pack(&packing, &entry);
        entry.size = batch->data.size - entry.begin;
        packed = packed && bytes_append(&batch->pieces, &entry, sizeof entry);
    }
    job_add_time(writer->job, STAGE_WRITE, began);
    return batch_submit(batch, packed, lane, write_batch);
}

bool block_writer_read(BlockWriter *writer, Lane *lane, const HostBuffer *buffer)
{
    const int count = block_part_count(writer->reader, buffer->area);
    bool is_current = true;
    for (int i = 0; i < count; i++)
        is_current &= !writer->outdated[block_part(writer->reader, buffer->area, i).slot];
    const double began = seconds_now();
    if (is_current && block_reader_read(writer->reader, lane, buffer)) {
        job_add_time(writer->job, STAGE_READ, began);
        return true;
    }
    /* GDAL will now cache these blocks, so it must see them change. */
    for (int i = 0; i < count; i++)
        writer->outdated[block_part(writer->reader, buffer->area, i).slot] = true;
    return false;
}

/* ---- Opening and closing ---- */

static bool covers_each_block(const TiffImage *image, const GDALRasterBandH *bands, int count)
{
    return !bands_repeat(bands, count) && dataset_of_bands(bands, count) &&
           (image->planes > 1 || count == image->bands);
}

/* What a lossy codec makes of a tile's edge depends on the padding. In GDAL's cache that is zero or
 * nodata, according to how the tile was filled. */
static bool padding_is_uncertain(const TiffImage *image)
{
    const bool may_differ = band_has_nonzero_nodata(gdal.GDALGetRasterBand(image->dataset, 1));
    const bool is_replaced =
        image->format.compression == TIFF_JPEG && gdal_has(JPEG_PADS_EVERY_EDGE_TILE);
    return image->tiled && block_format_may_lose(&image->format) && may_differ && !is_replaced;
}

/* GDAL keeps the last block that it encoded, and the next overview is made from those exact pixels
 * if that block is also the first to be read. */
static bool loss_is_delayed(const TiffImage *image)
{
    return block_format_may_lose(&image->format) && tiling_count(&image->blocks) == 1;
}

bool image_takes_blocks(const TiffImage *image)
{
    return gdal.GDALGetAccess(image->dataset) == GA_Update && !tiff_writes_may_be_altered() &&
           !padding_is_uncertain(image) && !tiff_image_has_layout(image);
}

/* The file has one nodata value, whatever the bands were told. */
static bool bands_share_blank(const BlockReader *reader)
{
    const size_t sample = (size_t)pixel_size(reader->image.type);
    return memcmp(reader->blank, reader->blank + sample,
                  sample * (size_t)(reader->image.bands - 1)) == 0;
}

static size_t bytes_to_append(const BlockReader *reader)
{
    const BlockFormat *format = &reader->image.format;
    size_t new_blocks = 0;
    for (int i = 0; i < block_part_count(reader, reader->touched.area); i++)
        new_blocks += reader->places[i].size == 0;
    return new_blocks * block_row_bytes(format) * (size_t)format->height;
}

/* GDAL applies ZSTD_LEVEL_OVERVIEW to the first of a COG's temporary overviews only. */
static BlockFormat choose_encoding(const TiffImage *image)
{
    BlockFormat format = image->format;
    const bool is_overview = *gdal.GDALGetDescription(image->dataset) == '\0';
    if (call_is_active(CALL_COG) && is_overview && format.compression == TIFF_ZSTD)
        format.settings[0].value = 1;
    return format;
}

/* Stock's blocks would wait in GDAL's cache. The owner of a handle may count on that, and a process
 * that is killed meanwhile leaves the file as it was. Appending harms nothing. */
static bool must_wait_in_cache(const TiffImage *image, const GDALRasterBandH *bands, int count,
                               Window area, Afterwards afterwards)
{
    if (tiff_is_new(image->dataset) ||
        (afterwards != THEN_UNKNOWN && was_created_in_call(image->dataset)))
        return false;
    bool waits = afterwards != THEN_NEXT_STEP;
    for (int i = 0; !waits && i < (image->planes > 1 ? count : 1); i++)
        waits = tiff_image_has_any_block(
            image, area, image->planes > 1 ? gdal.GDALGetBandNumber(bands[i]) - 1 : 0);
    return waits;
}

BlockWriter *block_writer_open(Job *job, const GDALRasterBandH *bands, int count, Window area,
                               Afterwards afterwards)
{
    TiffImage image;
    if (!object_is(bands[0], "GTiffRasterBand") || !block_writer_is_available() ||
        !tiff_image_of(bands[0], &image))
        return NULL;
    if ((afterwards == THEN_MORE_SOURCES && block_format_is_compressed(&image.format)) ||
        loss_is_delayed(&image)) {
        tiff_image_use_cache(&image);
        return NULL;
    }
    if (must_wait_in_cache(&image, bands, count, area, afterwards)) {
        if (afterwards != THEN_NEXT_STEP && !block_format_may_lose(&image.format))
            tiff_image_use_cache(&image);
        return NULL;
    }
    /* The flush completes a new file's directory, so the image is looked at again after it. */
    if (!covers_each_block(&image, bands, count) || !image_takes_blocks(&image) ||
        !tiff_image_flush(&image) || !tiff_image_of(bands[0], &image) ||
        !block_format_can_encode(&image.format) || !tiff_image_begin_writing(&image))
        return NULL;
    BlockWriter *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->job = job;
    writer->encoding = choose_encoding(&image);
    encoders_open(&writer->encoders, &writer->encoding);
    writer->batches = batch_pool_make(writer);
    writer->bands = band_list_copy(bands, count);
    writer->reader = block_reader_open(&image, bands, count, area);
    const int slots = writer->reader ? block_part_count(writer->reader, area) : 0;
    writer->outdated = array_zeroed((size_t)slots, sizeof *writer->outdated);
    if (!writer->bands || !writer->reader || !writer->outdated) {
        block_writer_close(writer);
        return NULL;
    }
    writer->blanks = !bands_share_blank(writer->reader) ? BLANKS_STORED
                     : afterwards == THEN_UNKNOWN || tiff_image_flush_does_harm(&image)
                         ? BLANKS_FOR_GDAL
                         : BLANKS_UNKNOWN;
    if (afterwards == THEN_UNKNOWN)
        tiff_image_use_cache(&image);
    if (!block_format_is_compressed(&image.format))
        preallocation_begin(&writer->preallocation, job->backend, image.descriptor,
                            bytes_to_append(writer->reader));
    return writer;
}

void block_writer_close(BlockWriter *writer)
{
    if (!writer)
        return;
    preallocation_end(&writer->preallocation);
    if (writer->blocks_written)
        job_count(writer->job, "blocks_written", writer->blocks_written);
    encoders_close(&writer->encoders);
    batch_pool_free(&writer->batches);
    block_reader_close(writer->reader);
    free((void *)writer->outdated);
    free(writer->bands);
    free(writer);
}
