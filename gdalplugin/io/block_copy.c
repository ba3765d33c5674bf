#include "gdalplugin/io/block_copy.h"

#include "gdalplugin/io/band_aliases.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/reader.h"
#include "gdalplugin/io/tiff/batch.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/io/tiff/encoders.h"
#include "gdalplugin/support/system.h"

#define UNIT_BYTES MIB

/* A framed block is preceded by its size, and followed by its last bytes once more. */
enum { FRAME_BYTES = 4 };

enum { MAX_JOINT_BANDS = 4 };

typedef struct {
    const Layer *layer;
    Reader *reader;
    int first_joint_band;
    char *blank; /* set if blocks of this pixel are left out */
    Encoders encoders;
} LayerWriter;

typedef struct {
    const BlockCopy *copy;
    LayerWriter layers[2];
    int layer_count;
    Reader *joint_reader; /* of both layers, in place of theirs, if they are stored together */
    Bytes joint_pixels[MAX_LANES];
    int blocks_per_unit;
    bool keeps_order; /* the source gets stock's reads, so it must get them in stock's order too */
    _Atomic int blocks_read;
    BatchPool batches;
} Copier;

typedef struct {
    const TiffImage *image;
    uint32_t block;
    size_t begin, size;
} Piece;

static bool write_batch(void *argument)
{
    const Batch *batch = argument;
    const BlockCopy *copy = ((const Copier *)batch->pool->owner)->copy;
    for (size_t at = 0; at < batch->pieces.size; at += sizeof(Piece)) {
        const Piece *piece = (const Piece *)(batch->pieces.data + at);
        if (copy->drop_from_cache)
            copy->drop_from_cache(piece->image, (int)piece->block);
        if (!tiff_image_store(piece->image, piece->block, batch->data.data + piece->begin,
                              piece->size, copy->framed ? FRAME_BYTES : 0))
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

/* `joint` is NULL, or holds the block of both layers. */
static bool read_block(const LayerWriter *layer, Lane *lane, const HostBuffer *joint,
                       const HostBuffer *block)
{
    if (!joint)
        return layer->reader ? reader_read(layer->reader, lane, block)
                             : band_io_on_caller(lane, GF_Read, layer->layer->bands, block);
    HostBuffer share = host_buffer_band(joint, layer->first_joint_band);
    share.bands = block->bands;
    host_buffer_copy(block, &share);
    return true;
}

static bool pack_block(Copier *copier, const LayerWriter *layer, Encoder *encoder, Lane *lane,
                       int number, const HostBuffer *joint, Batch *batch)
{
    const bool framed = copier->copy->framed;
    const TiffImage *image = &layer->layer->image;
    const BlockFormat *format = &image->format;
    const Window filled = tiling_tile(&image->blocks, number);
    HostBuffer block = host_buffer_packed(
        NULL, (Window){filled.x, filled.y, format->width, tiff_image_stored_rows(image, filled)},
        image->bands, image->type);
    block.data = bytes_reuse(&encoder->pixels, host_buffer_bytes(&block));
    HostBuffer inside = block;
    inside.area = filled;
    if (!block.data || !read_block(layer, lane, joint, &inside))
        return false;
    copier->blocks_read += layer == copier->layers;
    if (layer->blank && host_buffer_is_all(&block, filled, layer->blank))
        return true;
    block_pad(image, &block, filled);
    if (format->bits == 1)
        pack_bits(block.data, window_pixels(block.area));

    Piece piece = {image, (uint32_t)number, batch->data.size, 0};
    if (!(framed ? encode_framed : codec_encode)(&encoder->codec, format, block.area.height,
                                                 block.data, &batch->data))
        return false;
    piece.size = batch->data.size - piece.begin;
    return bytes_append(&batch->pieces, &piece, sizeof piece);
}

static bool pack_layers(Copier *writer, Lane *lane, int number, Batch *batch)
{
    const TiffImage *image = &writer->copy->pixels.image;
    HostBuffer joint =
        host_buffer_packed(NULL, tiling_tile(&image->blocks, number), image->bands + 1, PIXEL_U8);
    while (writer->keeps_order && writer->blocks_read < number && lane_ok(lane))
        lane_pause(lane);
    bool packed = lane_ok(lane);
    if (packed && writer->joint_reader) {
        joint.data =
            bytes_reuse(&writer->joint_pixels[lane_index(lane)], host_buffer_bytes(&joint));
        packed = joint.data && reader_read(writer->joint_reader, lane, &joint);
    }
    for (int i = 0; packed && i < writer->layer_count; i++) {
        Encoder *encoder = encoder_take(&writer->layers[i].encoders, lane);
        packed = pack_block(writer, &writer->layers[i], encoder, lane, number,
                            joint.data ? &joint : NULL, batch);
        encoder_give_back(encoder);
    }
    return packed;
}

static bool compute_unit(void *context, Lane *lane, int unit)
{
    Copier *writer = context;
    const BlockCopy *copy = writer->copy;
    const int first = unit * writer->blocks_per_unit;
    const int end =
        min_int(first + writer->blocks_per_unit, tiling_count(&copy->pixels.image.blocks));
    Batch *batch = batch_take(&writer->batches);
    bool packed = batch != NULL;
    for (int block = first; packed && block < end; block++)
        if (!copy->wanted || copy->wanted[block])
            packed = pack_layers(writer, lane, block, batch);
    return batch_submit(batch, packed, lane, write_batch);
}

static Reader *open_joint_reader(const BlockCopy *copy, Job *job)
{
    const TiffImage *image = &copy->pixels.image;
    const Tiling *mask_blocks = &copy->mask.image.blocks;
    GDALRasterBandH bands[MAX_JOINT_BANDS];
    if (!copy->mask.bands || image->bands >= MAX_JOINT_BANDS ||
        !bands_are_stored_together(copy->pixels.bands[0], copy->mask.bands[0]) ||
        mask_blocks->tile_width != image->blocks.tile_width ||
        mask_blocks->tile_height != image->blocks.tile_height)
        return NULL;
    for (int i = 0; i < image->bands; i++)
        bands[i] = copy->pixels.bands[i];
    bands[image->bands] = copy->mask.bands[0];
    return reader_open(job, &(BandSet){bands, image->bands + 1, NULL}, &image->blocks);
}

static bool open_layer(Copier *copier, int index, Job *job)
{
    const BlockCopy *copy = copier->copy;
    LayerWriter *writer = &copier->layers[index];
    const Layer *layer = index ? &copy->mask : &copy->pixels;
    const TiffImage *image = &layer->image;
    writer->layer = layer;
    encoders_open(&writer->encoders, &image->format);
    writer->first_joint_band = index ? copy->pixels.image.bands : 0;
    /* A Reader would begin by flushing the cache. */
    if (!copy->drop_from_cache && !copier->joint_reader && !copier->keeps_order)
        writer->reader =
            reader_open(job, &(BandSet){layer->bands, image->bands, NULL}, &image->blocks);
    writer->blank = copy->skips_blanks ? tiff_image_blank_pixel(image) : NULL;
    return (writer->blank || !copy->skips_blanks) && tiff_image_begin_writing(image);
}

static void close_layer(LayerWriter *writer)
{
    reader_close(writer->reader);
    free(writer->blank);
    encoders_close(&writer->encoders);
}

RunResult block_copy_run(const BlockCopy *copy, const char *threads, const Plan *progress)
{
    /* It has no line in the report. */
    const int requested = requested_threads(threads);
    Job job = {.backend = &host_backend,
               .unrepeated = ERROR_LOG_INITIALIZER,
               .lanes = requested ? requested : usable_cores()};
    Copier *writer = calloc(1, sizeof *writer);
    if (!writer)
        return RUN_ABANDONED;
    const TiffImage *image = &copy->pixels.image;
    const size_t block_bytes = block_row_bytes(&image->format) * (size_t)image->format.height;
    writer->copy = copy;
    writer->layer_count = copy->mask.bands ? 2 : 1;
    writer->keeps_order = !copy->drop_from_cache &&
                          read_rule(copy->pixels.bands[0], image->type).freedom != READ_FREELY;
    writer->blocks_per_unit = writer->keeps_order ? 1 : max_int(1, (int)(UNIT_BYTES / block_bytes));
    writer->batches = batch_pool_make(writer);
    writer->joint_reader = open_joint_reader(copy, &job);
    const bool ready =
        open_layer(writer, 0, &job) && (!copy->mask.bands || open_layer(writer, 1, &job));

    const int blocks = tiling_count(&image->blocks);
    Plan plan = *progress;
    plan.unit_count = (blocks + writer->blocks_per_unit - 1) / writer->blocks_per_unit;
    plan.context = writer;
    plan.compute = compute_unit;
    const RunResult result = ready ? pipeline_run(&job, &plan) : RUN_ABANDONED;
    for (int i = 0; i < writer->layer_count; i++)
        close_layer(&writer->layers[i]);
    reader_close(writer->joint_reader);
    for (int i = 0; i < MAX_LANES; i++)
        free(writer->joint_pixels[i].data);
    batch_pool_free(&writer->batches);
    free(writer);
    return job_result_of_stock(&job, CE_None) == CE_None ? result : RUN_WRITE_FAILED;
}
