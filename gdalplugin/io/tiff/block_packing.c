/* The lanes' side of a block writer: from pixels to a batch of encoded blocks. */
#include <stdatomic.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/tiff/kernel_coding.h"
#include "gdalplugin/io/tiff/writer_state.h"
#include "gdalplugin/support/system.h"

typedef struct {
    BlockWriter *writer;
    Lane *lane;
    Batch *batch;
    PackedPart *entries; /* the batch's */
    int count;
    const HostBuffer *buffer;
    bool is_quick; /* see BLOCK_NEEDS_QUICK_SEARCH */
} Packing;

static bool begin_packing(Packing *packing, Window window, size_t bytes)
{
    const BlockReader *reader = packing->writer->reader;
    Batch *batch = packing->batch = batch_take(&packing->writer->batches);
    packing->count = block_part_count(reader, window);
    if (!batch || !bytes_reuse(&batch->data, bytes) ||
        !(packing->entries =
              bytes_extend(&batch->pieces, (size_t)packing->count * sizeof(PackedPart))))
        return false;
    batch->data.size = 0;
    for (int i = 0; i < packing->count; i++)
        packing->entries[i] = (PackedPart){.part = block_part(reader, window, i)};
    return true;
}

static bool begin_entry(const Packing *packing, PackedPart *entry)
{
    entry->begin = packing->batch->data.size;
    return !packing->writer->cog || bytes_extend(&packing->batch->data, FRAME_BYTES);
}

static bool end_entry(const Packing *packing, PackedPart *entry)
{
    Bytes *data = &packing->batch->data;
    const uint32_t size = (uint32_t)(data->size - entry->begin - FRAME_BYTES);
    if (packing->writer->cog && entry->kind != PACKED_BLANK) {
        char *end = entry->kind == PACKED_BLOCK && size >= FRAME_BYTES
                        ? bytes_extend(data, FRAME_BYTES)
                        : NULL;
        if (!end)
            return false;
        memcpy(data->data + entry->begin, &size, FRAME_BYTES);
        memcpy(end, end - FRAME_BYTES, FRAME_BYTES);
    }
    entry->size = data->size - entry->begin;
    return true;
}

/* Of a block that has only the blank pixel. */
static PackedKind blank_kind(const BlockWriter *writer, const BlockPart *part)
{
    return writer->reader->places[part->slot].size == 0 && writer->blanks != BLANKS_STORED
               ? PACKED_BLANK
               : PACKED_BLOCK;
}

/* ---- By libtiff, from host memory ---- */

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

/* Fills the rest of a block whose pixels end at `filled`, as GDAL does before it encodes. */
static void block_pad(const TiffImage *image, const HostBuffer *block, Window filled)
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

/* In place. A tile's width is a multiple of 8. */
static void pack_bits(unsigned char *pixels, size_t count)
{
    for (size_t i = 0; i < count / 8; i++) {
        unsigned bits = 0;
        for (size_t bit = 0; bit < 8; bit++)
            bits = bits << 1 | (pixels[8 * i + bit] != 0);
        pixels[i] = (unsigned char)bits;
    }
}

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
    const BlockFormat *format = &writer->encoders[packing->is_quick].format;
    const bool is_coded = block_format_is_compressed(format) || format->bits == 1;
    Bytes *output = &packing->batch->data;
    BlockPart all = entry->part;
    all.part = all.whole;

    HostBuffer block = block_layout(reader, &all, NULL);
    block.data = is_coded ? bytes_reuse(&encoder->pixels, host_buffer_bytes(&block))
                          : bytes_extend(output, host_buffer_bytes(&block));
    if (!block.data || (!window_equal(entry->part.part, all.whole) &&
                        !block_load(reader, packing->lane, &all, &block)))
        return false;
    block_exchange(reader, &all, GF_Write, &block, packing->buffer);
    block_pad(&reader->image, &block, all.whole);

    entry->kind = blank_kind(writer, &all) == PACKED_BLANK && block_is_blank(reader, &all, &block)
                      ? PACKED_BLANK
                      : PACKED_BLOCK;
    if (entry->kind == PACKED_BLANK && writer->blanks == BLANKS_FOR_GDAL)
        return false;
    if (!is_coded || (entry->kind == PACKED_BLANK && writer->blanks == BLANKS_SKIPPED))
        return true;
    if (format->bits == 1)
        pack_bits(block.data, window_pixels(block.area));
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
        Encoder *encoder =
            encoder_take(&packing->writer->encoders[packing->is_quick], packing->lane);
        const bool packed = pack_block(packing, encoder, entry);
        encoder_give_back(encoder);
        if (packed)
            return true;
    }
    packing->batch->data.size = entry->begin;
    return pack_pixels(packing, entry, PACKED_PIXELS);
}

static bool pack_entry(const Packing *packing, PackedPart *entry)
{
    return begin_entry(packing, entry) && pack(packing, entry) && end_entry(packing, entry);
}

bool block_writer_write(BlockWriter *writer, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    Packing packing = {writer, lane, .buffer = buffer};
    bool packed = begin_packing(&packing, buffer->area, host_buffer_bytes(buffer));
    for (int i = 0; packed && i < packing.count; i++)
        packed = pack_entry(&packing, &packing.entries[i]);
    job_add_time(writer->job, STAGE_WRITE, began);
    return block_writer_submit(writer, lane, packing.batch, packed);
}

/* ---- By the kernels ---- */

bool block_writer_codes_window(const BlockWriter *writer, Window window)
{
    const BlockReader *reader = writer->reader;
    bool codes =
        writer->stream && window_equal(tiling_around(&reader->image.blocks, window).area, window);
    for (int i = 0; codes && i < block_part_count(reader, window); i++)
        codes = !writer->outdated[block_part(reader, window, i).slot];
    return codes;
}

/* Blank blocks are common, and the library's are the smallest. */
static bool pack_blank(Packing packing, PackedPart *entry, const Raster *raster)
{
    BlockWriter *writer = packing.writer;
    const BlockFormat *format = &writer->reader->image.format;
    const HostBuffer blank = {
        writer->reader->blank,   raster->window, raster->bands, raster->type, 0, 0,
        pixel_size(raster->type)};
    packing.buffer = &blank;
    entry->kind = blank_kind(writer, &entry->part);
    const bool is_left_out = entry->kind == PACKED_BLANK && writer->blanks == BLANKS_SKIPPED;
    if (is_left_out) {
        writer->outdated[entry->part.slot] = true;
        return begin_entry(&packing, entry) && end_entry(&packing, entry);
    }
    if (writer->blanks == BLANKS_FOR_GDAL || entry->part.whole.width < format->width ||
        entry->part.whole.height < format->height)
        return pack_entry(&packing, entry);
    Bytes *data = &packing.batch->data;
    Bytes *known = &writer->blank_block;
    bool packed = begin_entry(&packing, entry);
    const size_t begin = data->size;
    pthread_mutex_lock(&writer->blank_lock);
    if (known->size) {
        writer->outdated[entry->part.slot] = true;
        packed = packed && bytes_append(data, known->data, known->size);
    } else {
        packed = packed && pack(&packing, entry) &&
                 (entry->kind == PACKED_PIXELS ||
                  bytes_append(known, data->data + begin, data->size - begin));
    }
    pthread_mutex_unlock(&writer->blank_lock);
    return packed && end_entry(&packing, entry);
}

static BlockVerdict verdict_on(const Packing *packing, const CodedBlocks *coded, int block)
{
    return judge_block(coded, &packing->writer->encoders->format, block,
                       window_pixels(packing->entries[block].part.whole));
}

static bool pack_coded(const Packing *packing, const CodedBlocks *coded, const Raster *raster)
{
    bool packed = true;
    int by_kernels = 0;
    for (int i = 0; packed && i < packing->count; i++) {
        PackedPart *entry = &packing->entries[i];
        const BlockVerdict verdict = verdict_on(packing, coded, i);
        if (verdict == BLOCK_IS_BLANK) {
            packed = pack_blank(*packing, entry, raster);
        } else if (verdict == BLOCK_IS_CODED) {
            packing->writer->outdated[entry->part.slot] = true;
            packed = begin_entry(packing, entry) &&
                     coded_block_append(coded, i, &packing->batch->data) &&
                     end_entry(packing, entry);
            by_kernels++;
        }
    }
    job_count(packing->writer->job, "blocks_by_kernels", (uint64_t)by_kernels);
    return packed;
}

/* Last, since the pixels take the place of the coded blocks in the lane's buffer. */
static bool pack_for_library(Packing packing, const CodedBlocks *coded, const Raster *raster)
{
    HostBuffer pixels = {0};
    packing.buffer = &pixels;
    bool packed = true;
    for (int i = 0; packed && i < packing.count; i++) {
        const BlockVerdict verdict = verdict_on(&packing, coded, i);
        packing.is_quick = verdict == BLOCK_NEEDS_QUICK_SEARCH;
        if (verdict == BLOCK_NEEDS_LIBRARY || packing.is_quick)
            packed = (pixels.data || download_raster(packing.lane, raster, &pixels)) &&
                     pack_entry(&packing, &packing.entries[i]);
    }
    return packed;
}

bool block_writer_write_raster(BlockWriter *writer, Lane *lane, const Raster *raster)
{
    const BlockReader *reader = writer->reader;
    CodedBlocks coded;
    Packing packing = {writer, .lane = lane};
    bool packed = encode_raster(&coded, lane, &reader->image, raster, reader->blank);
    const double began = seconds_now();
    packed = packed && begin_packing(&packing, raster->window, raster_bytes(raster)) &&
             pack_coded(&packing, &coded, raster) && pack_for_library(packing, &coded, raster);
    coded_blocks_close(&coded);
    job_add_time(writer->job, STAGE_WRITE, began);
    return block_writer_submit(writer, lane, packing.batch, packed);
}
