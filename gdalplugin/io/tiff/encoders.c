#include "gdalplugin/io/tiff/encoders.h"

#include "gdalplugin/support/system.h"

#define MOST_BYTES host_allowance(1024 * MIB)

/* libtiff does not tell the codec how small a block is, so the level alone sets its tables. The
 * figures are ZSTD_estimateCStreamSize()'s and those of xz's manual, rounded up. */
static size_t codec_bytes(const BlockFormat *format)
{
    static const int zstd[] = {4,  2,  3,  4,  5,  6,  6,  9,  9,   17,  29, 29,
                               53, 37, 53, 69, 37, 57, 58, 90, 194, 386, 778};
    static const int lzma[] = {3, 9, 17, 32, 48, 94, 94, 186, 370, 674};
    const int level = format->settings[0].value;
    if (format->compression == TIFF_ZSTD)
        return (size_t)zstd[clamp_int(level, 0, COUNT_OF(zstd) - 1)] * MIB;
    if (format->compression == TIFF_LZMA)
        return (size_t)lzma[clamp_int(level, 0, COUNT_OF(lzma) - 1)] * MIB;
    return MIB;
}

void encoders_open(Encoders *encoders, const BlockFormat *format)
{
    /* A block's pixels, libtiff's copy for the predictor, and its buffer for the result. */
    const size_t each = codec_bytes(format) + 3 * block_row_bytes(format) * (size_t)format->height;
    *encoders = (Encoders){*format, .count = clamp_int((int)(MOST_BYTES / each), 1, MAX_LANES)};
    for (int i = 0; i < encoders->count; i++)
        pthread_mutex_init(&encoders->each[i].lock, NULL);
}

Encoder *encoder_take(Encoders *encoders, const Lane *lane)
{
    Encoder *encoder = &encoders->each[lane_index(lane) % encoders->count];
    pthread_mutex_lock(&encoder->lock);
    return encoder;
}

void encoder_give_back(Encoder *encoder)
{
    pthread_mutex_unlock(&encoder->lock);
}

void encoders_close(Encoders *encoders)
{
    for (int i = 0; i < encoders->count; i++) {
        codec_close(&encoders->each[i].codec);
        free(encoders->each[i].pixels.data);
        pthread_mutex_destroy(&encoders->each[i].lock);
    }
}
