#include "gdalplugin/io/tiff/block_writer.h"

#include <stdatomic.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/kernel_coding.h"
#include "gdalplugin/io/tiff/writer_rules.h"
#include "gdalplugin/io/tiff/writer_state.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define MOST_PLACE_BYTES (8 * MIB)

/* ---- On the calling thread ---- */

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
    return tiff_image_store(&writer->reader->image, entry->part.block, data, entry->size,
                            writer->cog ? FRAME_BYTES : 0);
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

static bool spool_batch(BlockWriter *writer, Lane *lane, const Batch *batch)
{
    const CogImage *cog = writer->cog;
    const PackedPart *entries = (const PackedPart *)batch->pieces.data;
    const double began = seconds_now();
    bool spooled = true;
    size_t bytes = 0;
    for (size_t i = 0; spooled && i < batch->pieces.size / sizeof *entries; i++) {
        if (entries[i].kind == PACKED_BLANK)
            continue;
        spooled = spool_put(cog->spool, lane, batch->data.data + entries[i].begin, entries[i].size,
                            &cog->waiting[entries[i].part.block]);
        bytes += entries[i].size;
        writer->blocks_written++;
    }
    /* The file will be at least so long. */
    const uint64_t before = atomic_fetch_add(cog->bytes_waiting, bytes);
    if (file_is_in_memory(cog->image.descriptor))
        preallocate(cog->image.descriptor, before, bytes);
    job_add_time(writer->job, STAGE_WRITE, began);
    return spooled;
}

bool block_writer_submit(BlockWriter *writer, Lane *lane, Batch *batch, bool is_complete)
{
    if (!is_complete || !writer->cog || !writer->cog->spool)
        return batch_submit(batch, is_complete, lane, write_batch);
    const bool spooled = spool_batch(writer, lane, batch);
    batch_put_back(batch);
    return spooled;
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
static void quicken_temporary_overview(TiffImage *image)
{
    const bool is_overview = *gdal.GDALGetDescription(image->dataset) == '\0';
    if (call_is_active(CALL_COG) && is_overview && image->format.compression == TIFF_ZSTD)
        image->format.settings[0].value = 1;
}

static BlockWriter *new_writer(Job *job, const TiffImage *image, const GDALRasterBandH *bands,
                               int count, Window area)
{
    BlockWriter *writer = malloc(sizeof *writer);
    if (!writer)
        return NULL;
    *writer = (BlockWriter){job, block_reader_open(image, bands, count, area),
                            band_list_copy(bands, count), .batches = batch_pool_make(writer),
                            .blank_lock = PTHREAD_MUTEX_INITIALIZER};
    BlockFormat format = image->format;
    encoders_open(&writer->encoders[0], &format);
    format.settings[0].value = QUICK_SEARCH_LEVEL;
    encoders_open(&writer->encoders[1], &format);
    const BlockReader *reader = writer->reader;
    const int slots = reader ? block_part_count(reader, area) : 0;
    writer->outdated = array_zeroed((size_t)slots, sizeof *writer->outdated);
    if (!writer->bands || !reader || !writer->outdated) {
        block_writer_close(writer);
        return NULL;
    }
    /* A lane holds a block of each plane, five times over. */
    const size_t place_bytes = (size_t)format.width * (size_t)format.height * (size_t)count *
                               (size_t)pixel_size(image->type);
    if (place_bytes <= MOST_PLACE_BYTES && bands_share_blank(reader) &&
        (image->planes > 1 || block_has_bands_in_order(reader)))
        writer->stream = stream_of_format(&image->format, &job->options);
    return writer;
}

BlockWriter *block_writer_open(Job *job, const GDALRasterBandH *bands, int count, Window area,
                               Afterwards afterwards)
{
    TiffImage image;
    if (!ready_for_blocks(&image, bands, count, area, afterwards))
        return NULL;
    quicken_temporary_overview(&image);
    BlockWriter *writer = new_writer(job, &image, bands, count, area);
    if (!writer)
        return NULL;
    writer->blanks = !bands_share_blank(writer->reader) ? BLANKS_STORED
                     : afterwards == THEN_UNKNOWN || tiff_image_flush_does_harm(&image)
                         ? BLANKS_FOR_GDAL
                         : BLANKS_UNKNOWN;
    writer->allows_tags = afterwards == THEN_UNKNOWN || (!gdal_has(GTIFF_WRITES_PAST_CACHE) &&
                                                         !tiff_image_flush_does_harm(&image));
    if (afterwards == THEN_UNKNOWN)
        tiff_use_cache(image.dataset);
    if (!block_format_is_compressed(&image.format))
        preallocation_begin(&writer->preallocation, job->backend, image.descriptor,
                            bytes_to_append(writer->reader));
    return writer;
}

BlockWriter *block_writer_open_cog(Job *job, const CogImage *cog)
{
    const TiffImage *image = &cog->image;
    GDALRasterBandH *bands = calloc((size_t)image->bands, sizeof *bands);
    for (int i = 0; bands && i < image->bands; i++)
        bands[i] = gdal.GDALGetRasterBand(image->dataset, i + 1);
    BlockWriter *writer = bands && tiff_image_begin_writing(image)
                              ? new_writer(job, image, bands, image->bands, image->blocks.area)
                              : NULL;
    free((void *)bands);
    if (writer) {
        writer->cog = cog;
        writer->blanks = cog->skips_blanks ? BLANKS_SKIPPED : BLANKS_STORED;
    }
    return writer;
}

bool block_writer_uses_kernels(const BlockWriter *writer)
{
    return writer->stream != STREAM_NONE;
}

void block_writer_close(BlockWriter *writer)
{
    if (!writer)
        return;
    preallocation_end(&writer->preallocation);
    if (writer->allows_tags)
        tiff_image_end_writing(&writer->reader->image);
    if (writer->blocks_written)
        job_count(writer->job, "blocks_written", writer->blocks_written);
    encoders_close(&writer->encoders[0]);
    encoders_close(&writer->encoders[1]);
    batch_pool_free(&writer->batches);
    block_reader_close(writer->reader);
    free((void *)writer->outdated);
    free(writer->bands);
    free(writer->blank_block.data);
    free(writer);
}
