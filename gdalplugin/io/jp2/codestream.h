/* The tiles of a JPEG 2000 file, each as a codestream of its own. Section numbers are T.800's. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/io/bytes.h"
#include "gdalplugin/support/window.h"

typedef struct {
    int tile;
    uint64_t offset;
    uint32_t size;
} TilePart;

/* Starts as zero. */
typedef struct {
    Tiling tiles;
    int components, bits;
    Bytes header; /* the main one, without what counts other tiles' bytes */
    Bytes parts;  /* of TilePart, in the file's order */
} Codestream;

/* False unless the file is whole, and of the plain kind that every decoder reads alike: the 5/3
 * wavelet, unsigned components of one size and depth, and no markers around packets. */
bool codestream_index(Codestream *stream, VSILFILE *file);

/* Sets `output` to the image with every other tile empty. False if the tile
 * is damaged, or has settings of its own. */
bool codestream_of_tile(const Codestream *stream, VSILFILE *file, int tile, Bytes *output);

void codestream_free(Codestream *stream);
