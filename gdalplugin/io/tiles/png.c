#include "gdalplugin/io/tiles/png.h"

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/io/coded_blocks.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* A tile that zlib might make smaller by more than this is tried there too. */
#define MOST_TILE_DOUBT 0.025

/* A chunk is its length, its name, its data, and the CRC of those two. */
enum { LENGTH_BYTES = 4, NAME_BYTES = 4 };

bool png_is_available(void)
{
    return internals.crc32 != NULL;
}

static bool append_number(Bytes *image, uint32_t number)
{
    number = __builtin_bswap32(number);
    return bytes_append(image, &number, sizeof number);
}

static bool begin_chunk(Bytes *image, const char *name, size_t *start)
{
    *start = image->size;
    return append_number(image, 0) && bytes_append(image, name, NAME_BYTES);
}

static bool end_chunk(Bytes *image, size_t start)
{
    const unsigned checked = (unsigned)(image->size - start - LENGTH_BYTES);
    const uint32_t length = __builtin_bswap32(checked - NAME_BYTES);
    memcpy(image->data + start, &length, sizeof length);
    return append_number(image,
                         (uint32_t)internals.crc32(0, image->data + start + LENGTH_BYTES, checked));
}

static bool append_header(Bytes *image, const PngRowsArgs *args)
{
    static const char signature[] = "\x89PNG\r\n\x1a\n";
    static const uint8_t colour_types[] = {[1] = 0, [2] = 4, [3] = 2, [4] = 6};
    const uint8_t form[5] = {(uint8_t)(8 * pixel_size(args->from.raster.type)),
                             colour_types[args->bands]};
    size_t start = 0;
    return bytes_append(image, signature, sizeof signature - 1) &&
           begin_chunk(image, "IHDR", &start) && append_number(image, (uint32_t)args->from.width) &&
           append_number(image, (uint32_t)args->from.height) &&
           bytes_append(image, form, sizeof form) && end_chunk(image, start);
}

/* For rows in which a search for matches would gain. Uses the lane's staging buffer. */
static bool append_by_library(Bytes *image, Lane *lane, const ByteBlocks *blocks, int block)
{
    const size_t size = (size_t)blocks->size;
    void *rows = lane_staging(lane, size);
    if (!rows || !lane_download(lane, rows, blocks->bytes + (size_t)block * blocks->stride, size))
        return false;
    size_t length = 0;
    void *stream = gdal.CPLZLibDeflate(rows, size, -1, NULL, 0, &length);
    const bool appended = stream && bytes_append(image, stream, length);
    gdal.VSIFree(stream);
    return appended;
}

static bool make_image(Bytes *image, Lane *lane, const PngRowsArgs *args, const CodedBlocks *coded,
                       int block)
{
    const double began = seconds_now();
    size_t start = 0;
    const bool made = append_header(image, args) && begin_chunk(image, "IDAT", &start) &&
                      (coded ? coded_block_append(coded, block, image)
                             : append_by_library(image, lane, &args->to, block)) &&
                      end_chunk(image, start) && begin_chunk(image, "IEND", &start) &&
                      end_chunk(image, start);
    job_add_time(lane_job(lane), STAGE_WRITE, began);
    return made || lane_fail(lane, OUT_OF_HOST_MEMORY);
}

/* In noisy rows the library's short matches cost more than they save, so it may lose. */
static bool try_library(Bytes *image, Lane *lane, const PngRowsArgs *args, int block)
{
    Bytes own = {0};
    const bool wins =
        make_image(&own, lane, args, NULL, block) && (!image->data || own.size < image->size);
    free(wins ? image->data : own.data);
    if (wins)
        *image = own;
    return wins;
}

bool png_encode(Lane *lane, PngRowsArgs args, Bytes *images)
{
    const int mark = lane_mark(lane);
    const int count = args.to.count;
    const int pixel = args.bands * pixel_size(args.from.raster.type);
    const int row = 1 + args.from.width * pixel;
    const ByteBlocks blocks = {
        .count = count, .size = row * args.from.height, .first_short = count};
    CodedBlocks coded = {STREAM_ZLIB, .args = {blocks, row, pixel, .run_distance = 1}};
    coded_blocks_open(&coded, lane);
    args.to = coded.args.from;
    const int *tiles = args.tiles;
    args.tiles = lane_send(lane, args.tiles, (size_t)count * sizeof *args.tiles);
    lane_launch_teams(lane, &filter_png_rows, &args, args.from.height, count);
    bool made = coded_blocks_launch(&coded, lane) && coded_blocks_download(&coded, lane);
    for (int i = 0; made && i < count; i++)
        if (coded_block_bytes(&coded, i))
            made = make_image(&images[tiles[i]], lane, &args, &coded, i);
    for (int i = 0; made && lane_ok(lane) && i < count; i++) {
        const bool by_library = coded_block_doubt(&coded, i) > MOST_TILE_DOUBT &&
                                try_library(&images[tiles[i]], lane, &args, i);
        job_count(lane_job(lane), by_library ? "tiles_by_library" : "tiles_by_kernels", 1);
    }
    coded_blocks_close(&coded);
    lane_release(lane, mark);
    return made && lane_ok(lane);
}
