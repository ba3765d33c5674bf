/* Encodes and decodes single blocks of a TIFF image on any thread.
 *
 * libtiff does the work, on a private one-strip image in memory that has the real image's tags. The
 * bytes are therefore those that GDAL would store.
 */
#pragma once

#include "gdalplugin/io/bytes.h"
#include "gdalplugin/io/tiff/libtiff.h"

enum { MAX_CODEC_SETTINGS = 3, MAX_JPEG_TABLE_BYTES = 2048 };

typedef struct {
    int width, height;
    uint16_t samples, bits; /* of a block's pixel */
    uint16_t compression, photometric, sample_format, predictor, subsampling[2];
    struct {
        uint32_t tag;
        int value;
    } settings[MAX_CODEC_SETTINGS];
    uint32_t table_bytes;
    char tables[MAX_JPEG_TABLE_BYTES];
} BlockFormat;

/* False if a Codec cannot handle the image's blocks. */
bool block_format_of(TIFF *tiff, int width, int height, BlockFormat *format);

/* Gives a handle the codec's settings, which libtiff forgets whenever it reads a directory. */
bool block_format_apply_settings(TIFF *tiff, const BlockFormat *format);

static inline size_t block_row_bytes(const BlockFormat *format)
{
    return ((size_t)format->width * format->samples * format->bits + 7) / 8;
}

static inline bool block_format_is_compressed(const BlockFormat *format)
{
    return format->compression != TIFF_UNCOMPRESSED;
}

static inline bool compression_may_lose(uint16_t code)
{
    return code == TIFF_JPEG || code == TIFF_WEBP || code == TIFF_LERC || code == TIFF_JXL ||
           code == TIFF_DNG_JXL;
}

static inline bool block_format_may_lose(const BlockFormat *format)
{
    return compression_may_lose(format->compression);
}

/* Whether what a Codec encodes can be read with the tables that the image holds. */
bool block_format_can_encode(const BlockFormat *format);

/* For one thread, one format and one direction. Starts as zero, and must not move once used. */
typedef struct {
    TIFF *tiff;
    int rows;
    Bytes own_file, *file;
    size_t position;
    bool complained;
} Codec;

/* Both take blocks of `rows` rows, and may overwrite their input. They raise no error, and fail on
 * any that libtiff has, even a warning. */
bool codec_decode(Codec *codec, const BlockFormat *format, int rows, const Bytes *stored,
                  void *pixels);
bool codec_encode(Codec *codec, const BlockFormat *format, int rows, void *pixels,
                  Bytes *append_to);

void codec_close(Codec *codec);
