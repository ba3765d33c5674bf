#include "gdalplugin/io/tiff/cog_level.h"

#include "gdalplugin/io/tiff/batch.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/io/tiff/encoders.h"
#include "gdalplugin/support/system.h"

/* A framed block is preceded by its size, and followed by its last bytes once more. */
enum { FRAME_BYTES = 4 };

typedef struct {
    const TiffImage *image;
    int first_band;
    char *blank; /* set if blocks of this pixel are left out */
    Encoders encoders;
} ImageWriter;

struct LevelWriter {
    ImageWriter images[2];
    int image_count;
    BatchPool batches;
};

typedef struct {
    const TiffImage *image;
    uint32_t number;
    size_t begin, size; /* in the batch's data */
} FramedBlock;

static bool write_batch(void *argument)
{
    const Batch *batch = argument;
    for (size_t at = 0; at < batch->pieces.size; at += sizeof(FramedBlock)) {
        const FramedBlock *block = (const FramedBlock *)(batch->pieces.data + at);
        if (!tiff_image_store(block->image, block->number, batch->data.data + block->begin,
                              block->size, FRAME_BYTES))
            return false;
    }
    return true;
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

static bool encode_framed(Codec *codec, const BlockFormat *format, int rows, void *pixels,
                          Bytes *output)
{
    const size_t begin = output->size;
    if (!bytes_extend(output, FRAME_BYTES) || !codec_encode(codec, format, rows, pixels, output) ||
        !bytes_extend(output, FRAME_BYTES))
        return false;
    char *end = output->data + output->size - FRAME_BYTES;
    const uint32_t size = (uint32_t)(end - (output->data + begin + FRAME_BYTES));
    memcpy(output->data + begin, &size, FRAME_BYTES);
    memcpy(end, end - FRAME_BYTES, FRAME_BYTES);
    return size >= FRAME_BYTES;
}

static bool pack_block(const ImageWriter *writer, Encoder *encoder, const HostBuffer *buffer,
                       Window filled, Batch *batch)
{
    const TiffImage *image = writer->image;
    const BlockFormat *format = &image->format;
    HostBuffer block =
        host_buffer_packed(NULL, (Window){filled.x, filled.y, format->width, format->height},
                           image->bands, image->type);
    block.data = bytes_reuse(&encoder->pixels, host_buffer_bytes(&block));
    if (!block.data)
        return false;
    HostBuffer share = host_buffer_band(buffer, writer->first_band);
    share.bands = block.bands;
    host_buffer_copy(&block, &share);
    if (writer->blank && host_buffer_is_all(&block, filled, writer->blank))
        return true;
    block_pad(image, &block, filled);
    if (format->bits == 1)
        pack_bits(block.data, window_pixels(block.area));
    FramedBlock framed = {image, (uint32_t)tiling_index(&image->blocks, filled.x, filled.y),
                          batch->data.size, 0};
    if (!encode_framed(&encoder->codec, format, block.area.height, block.data, &batch->data))
        return false;
    framed.size = batch->data.size - framed.begin;
    return bytes_append(&batch->pieces, &framed, sizeof framed);
}

bool level_writer_write(LevelWriter *writer, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    const Tiling blocks = tiling_part(&writer->images[0].image->blocks, buffer->area);
    Batch *batch = batch_take(&writer->batches);
    bool packed = batch != NULL;
    for (int i = 0; packed && i < tiling_count(&blocks) * writer->image_count; i++) {
        ImageWriter *image = &writer->images[i % writer->image_count];
        Encoder *encoder = encoder_take(&image->encoders, lane);
        packed = pack_block(image, encoder, buffer, tiling_tile(&blocks, i / writer->image_count),
                            batch);
        encoder_give_back(encoder);
    }
    job_count(lane_job(lane), "blocks_written", (uint64_t)tiling_count(&blocks));
    job_add_time(lane_job(lane), STAGE_WRITE, began);
    return batch_submit(batch, packed, lane, write_batch);
}

LevelWriter *level_writer_open(const CogLevel *level)
{
    LevelWriter *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->batches = batch_pool_make(writer);
    bool ready = true;
    for (; ready && writer->image_count <= level->has_mask; writer->image_count++) {
        ImageWriter *each = &writer->images[writer->image_count];
        each->image = writer->image_count ? &level->mask : &level->pixels;
        each->first_band = writer->image_count ? level->pixels.bands : 0;
        each->blank = level->skips_blanks ? tiff_image_blank_pixel(each->image) : NULL;
        encoders_open(&each->encoders, &each->image->format);
        ready = (each->blank || !level->skips_blanks) && tiff_image_begin_writing(each->image);
    }
    if (ready)
        return writer;
    level_writer_close(writer);
    return NULL;
}

void level_writer_close(LevelWriter *writer)
{
    if (!writer)
        return;
    for (int i = 0; i < writer->image_count; i++) {
        free(writer->images[i].blank);
        encoders_close(&writer->images[i].encoders);
    }
    batch_pool_free(&writer->batches);
    free(writer);
}
