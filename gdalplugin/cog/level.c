#include "gdalplugin/cog/level.h"

#include "gdalplugin/io/reader.h"
#include "gdalplugin/io/tiff/batch.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/support/system.h"

#define UNIT_BYTES MIB

/* A block is preceded by its size, and followed by its last bytes once more. */
enum { FRAME_BYTES = 4 };

typedef struct {
    const TiffImage *image;
    Reader *reader;
    char *blank; /* set if blocks of this pixel are left out */
    Encoder encoders[MAX_LANES];
} LayerWriter;

typedef struct {
    const Level *level;
    LayerWriter layers[2];
    int layer_count;
    int blocks_per_unit;
    BatchPool batches;
} LevelWriter;

typedef struct {
    const TiffImage *image;
    uint32_t block;
    size_t begin, size;
} Piece;

static bool write_batch(void *argument)
{
    const Batch *batch = argument;
    const Piece *pieces = (const Piece *)batch->pieces.data;
    bool written = true;
    for (size_t i = 0; written && i < batch->pieces.size / sizeof *pieces; i++)
        written = tiff_image_store(pieces[i].image, pieces[i].block,
                                   batch->data.data + pieces[i].begin, pieces[i].size, FRAME_BYTES);
    return written;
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

static bool encode_framed(Codec *codec, const BlockFormat *format, void *pixels, Bytes *output)
{
    const size_t begin = output->size;
    if (!bytes_extend(output, FRAME_BYTES) ||
        !codec_encode(codec, format, format->height, pixels, output) ||
        !bytes_extend(output, FRAME_BYTES))
        return false;
    char *end = output->data + output->size - FRAME_BYTES;
    const uint32_t size = (uint32_t)(end - (output->data + begin + FRAME_BYTES));
    memcpy(output->data + begin, &size, FRAME_BYTES);
    memcpy(end, end - FRAME_BYTES, FRAME_BYTES);
    return size >= FRAME_BYTES;
}

static bool pack_block(LayerWriter *layer, Lane *lane, int number, Batch *batch)
{
    const TiffImage *image = layer->image;
    const BlockFormat *format = &image->format;
    Encoder *encoder = &layer->encoders[lane_index(lane)];
    const Window filled = tiling_tile(&image->blocks, number);
    HostBuffer block =
        host_buffer_packed(NULL, (Window){filled.x, filled.y, format->width, format->height},
                           image->bands, image->type);
    block.data = bytes_reuse(&encoder->pixels, host_buffer_bytes(&block));
    HostBuffer inside = block;
    inside.area = filled;
    if (!block.data || !reader_read(layer->reader, lane, &inside))
        return false;
    if (layer->blank && host_buffer_is_all(&block, filled, layer->blank))
        return true;
    block_pad(image, &block, filled);
    if (format->bits == 1)
        pack_bits(block.data, window_pixels(block.area));

    Piece piece = {image, (uint32_t)number, batch->data.size, 0};
    if (!encode_framed(&encoder->codec, format, block.data, &batch->data))
        return false;
    piece.size = batch->data.size - piece.begin;
    return bytes_append(&batch->pieces, &piece, sizeof piece);
}

static bool compute_unit(void *context, Lane *lane, int unit)
{
    LevelWriter *writer = context;
    const int first = writer->level->first_block + unit * writer->blocks_per_unit;
    const int end =
        min_int(first + writer->blocks_per_unit, tiling_count(&writer->level->pixels.image.blocks));
    Batch *batch = batch_take(&writer->batches);
    bool packed = batch != NULL;
    for (int block = first; block < end; block++)
        for (int i = 0; packed && i < writer->layer_count; i++)
            packed = pack_block(&writer->layers[i], lane, block, batch);
    return batch_submit(batch, packed, lane, write_batch);
}

static bool open_layer(LayerWriter *writer, const Layer *layer, Job *job, bool sparse)
{
    const TiffImage *image = &layer->image;
    writer->image = image;
    writer->reader = reader_open(job, &(BandSet){layer->bands, image->bands, NULL}, &image->blocks);
    writer->blank = sparse ? tiff_image_blank_pixel(image) : NULL;
    return writer->reader && (writer->blank || !sparse) && tiff_image_begin_writing(image);
}

static void close_layer(LayerWriter *writer)
{
    reader_close(writer->reader);
    free(writer->blank);
    encoders_close(writer->encoders);
}

RunResult level_write(const Level *level, Job *job, const Plan *progress)
{
    LevelWriter *writer = calloc(1, sizeof *writer);
    if (!writer)
        return RUN_ABANDONED;
    const TiffImage *image = &level->pixels.image;
    const size_t block_bytes = block_row_bytes(&image->format) * (size_t)image->format.height;
    writer->level = level;
    writer->layer_count = level->mask.bands ? 2 : 1;
    writer->blocks_per_unit = max_int(1, (int)(UNIT_BYTES / block_bytes));
    writer->batches = batch_pool_make(writer);
    const bool ready =
        open_layer(&writer->layers[0], &level->pixels, job, level->sparse) &&
        (!level->mask.bands || open_layer(&writer->layers[1], &level->mask, job, level->sparse));

    const int blocks = tiling_count(&image->blocks) - level->first_block;
    Plan plan = *progress;
    plan.unit_count = (blocks + writer->blocks_per_unit - 1) / writer->blocks_per_unit;
    plan.context = writer;
    plan.compute = compute_unit;
    const RunResult result = ready ? pipeline_run(job, &plan) : RUN_ABANDONED;
    for (int i = 0; i < writer->layer_count; i++)
        close_layer(&writer->layers[i]);
    batch_pool_free(&writer->batches);
    free(writer);
    return result;
}
