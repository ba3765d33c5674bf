/* Writes one level of a COG: the lanes encode its blocks, which are stored in order, each with its
 * frame, and each block of the mask after that of the pixels. */
#pragma once

#include "gdalplugin/io/tiff/image.h"

typedef struct {
    TiffImage pixels, mask; /* each of one plane */
    bool has_mask;
    bool skips_blanks; /* leaves out the blocks that hold only nodata */
} CogLevel;

typedef struct LevelWriter LevelWriter;

/* NULL if it cannot be done. */
LevelWriter *level_writer_open(const CogLevel *level);

/* `buffer` is whole blocks that follow each other, with the mask as its last band. */
bool level_writer_write(LevelWriter *writer, Lane *lane, const HostBuffer *buffer);

/* Accepts NULL. */
void level_writer_close(LevelWriter *writer);
