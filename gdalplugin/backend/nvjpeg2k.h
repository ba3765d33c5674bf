/* Decodes JPEG 2000 on the GPU with NVIDIA's nvJPEG2000, which is loaded if it is installed. */
#pragma once

#include <stdbool.h>

#include "cuda/pixel.h"

/* Starts nothing on the card. */
bool nvjpeg2k_is_installed(void);

/* For one thread. Starts as zero. */
typedef struct {
    void *state, *codestream, *parameters;
} Nvjpeg2kDecoder;

typedef struct {
    const void *codestream;
    size_t size;
    int number;
} Jpeg2000Tile;

/* Queues the decoding of a tile, whose components are the bands of `to`. The codestream must
 * last until the stream is done. The context must be current. `cap` is as for the back end. */
bool nvjpeg2k_decode(Nvjpeg2kDecoder *decoder, void *stream, size_t cap, const Jpeg2000Tile *tile,
                     const Raster *to);

void nvjpeg2k_close(Nvjpeg2kDecoder *decoder);
