#include "gdalplugin/io/tiff/kernel_coding.h"

enum { FLOATING_POINT_PREDICTOR = 3 };

/* A smaller block is not worth a table of its own. */
#define FEWEST_BLOCK_BYTES 4096

/* A block that the codec's library might make smaller by more than this goes there. */
#define MOST_DOUBT 0.025

static StreamFormat stream_of_compression(uint16_t compression, int level)
{
    switch (compression) {
    case TIFF_LZW: return STREAM_LZW;
    case TIFF_DEFLATE:
    case TIFF_OLD_DEFLATE: return level <= DEFAULT_DEFLATE_LEVEL ? STREAM_ZLIB : STREAM_NONE;
    case TIFF_ZSTD: return level <= DEFAULT_ZSTD_LEVEL ? STREAM_ZSTD : STREAM_NONE;
    default: return STREAM_NONE;
    }
}

StreamFormat stream_of_format(const BlockFormat *format, const Options *options)
{
    const size_t bytes = block_row_bytes(format) * (size_t)format->height;
    /* With any other, libtiff has its say. */
    const bool has_known_predictor =
        format->predictor < FLOATING_POINT_PREDICTOR ||
        (format->predictor == FLOATING_POINT_PREDICTOR && format->sample_format == TIFF_FLOAT);
    const bool suits = options->encodes_by_kernels && format->bits >= 8 && format->bits <= 64 &&
                       has_known_predictor && bytes >= FEWEST_BLOCK_BYTES;
    return suits ? stream_of_compression(format->compression, format->settings[0].value)
                 : STREAM_NONE;
}

/* Where wide samples hold few bits, ZSTD's higher levels find short matches all over a block. They
 * save 7 % or more. */
static bool library_finds_short_matches(StreamFormat stream, const BlockFormat *format)
{
    return stream == STREAM_ZSTD && format->settings[0].value >= QUICK_SEARCH_LEVEL &&
           format->bits > 8 && format->predictor != FLOATING_POINT_PREDICTOR;
}

bool encode_raster(CodedBlocks *coded, Lane *lane, const TiffImage *image, const Raster *raster,
                   const void *blank)
{
    const BlockFormat *format = &image->format;
    const Tiling places = tiling_part(&image->blocks, raster->window);
    const Window last = tiling_tile(&places, tiling_count(&places) - 1);
    const int planes = raster->bands / format->samples;
    const int row = (int)block_row_bytes(format);
    const int pixel = row / format->width;
    const ByteBlocks blocks = {.count = tiling_count(&places) * planes,
                               .size = row * format->height,
                               .first_short = (tiling_count(&places) - places.columns) * planes,
                               .short_size = row * tiff_image_stored_rows(image, last)};
    const StreamFormat stream = stream_of_format(format, &lane_job(lane)->options);
    /* After a predictor, flat ground is zeros. */
    *coded = (CodedBlocks){
        stream,
        .args = {blocks, row, pixel,
                 .run_distance = format->predictor > 1 || pixel > PIECE_BYTES ? 1 : pixel},
        .tries_triples = format->bits == 16 && library_finds_short_matches(stream, format)};
    coded_blocks_open(coded, lane);
    ArrangeArgs args = {*raster,           coded->args.from,        planes,
                        format->width,     format->height,          format->samples,
                        format->predictor, .has_data = coded->flags};
    memcpy(&args.blank, blank, (size_t)pixel_size(raster->type));
    lane_launch_teams(lane, &arrange_blocks, &args, format->height, blocks.count);
    return coded_blocks_launch(coded, lane) && coded_blocks_download(coded, lane);
}

/* Triples make up for them in noise. Otherwise most are found at a level that is over twice as
 * quick as GDAL's. */
static bool needs_quick_search(const CodedBlocks *coded, const BlockFormat *format, int block,
                               size_t pixels)
{
    const size_t bytes = pixels * (size_t)coded->args.pixel_bytes;
    const size_t sixteenths = coded_block_is_of_triples(coded, block) ? NOISE_SIXTEENTHS : 12;
    return library_finds_short_matches(coded->format, format) && bytes > 2 * (size_t)PIECE_BYTES &&
           coded_block_bytes(coded, block) < bytes / 16 * sixteenths;
}

BlockVerdict judge_block(const CodedBlocks *coded, const BlockFormat *format, int block,
                         size_t pixels)
{
    if (!coded_block_flags(coded, block))
        return BLOCK_IS_BLANK;
    if (coded_block_doubt(coded, block) > MOST_DOUBT)
        return BLOCK_NEEDS_LIBRARY;
    return needs_quick_search(coded, format, block, pixels) ? BLOCK_NEEDS_QUICK_SEARCH
                                                            : BLOCK_IS_CODED;
}
