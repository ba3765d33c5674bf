/* What the two sides of a block writer share: the lanes pack, and the calling thread stores. */
#pragma once

#include "gdalplugin/io/coded_blocks.h"
#include "gdalplugin/io/tiff/batch.h"
#include "gdalplugin/io/tiff/block_reader.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/io/tiff/encoders.h"
#include "gdalplugin/io/tiff/preallocation.h"

/* What GDAL does with a new block of nothing but nodata depends on how the file was made. */
typedef enum { BLANKS_UNKNOWN, BLANKS_SKIPPED, BLANKS_STORED, BLANKS_FOR_GDAL } BlankPolicy;

typedef enum {
    PACKED_BLOCK,  /* an encoded block */
    PACKED_BLANK,  /* the same, new and blank */
    PACKED_ROWS,   /* part of each of some rows of an uncompressed block that is in the file */
    PACKED_PIXELS, /* pixels for GDAL to write */
} PackedKind;

typedef struct {
    PackedKind kind;
    BlockPart part;
    size_t begin, size; /* in the batch's data */
} PackedPart;

struct BlockWriter {
    Job *job;
    BlockReader *reader; /* knows the image, and what it held at the opening */
    GDALRasterBandH *bands;
    const CogImage *cog;    /* or NULL */
    StreamFormat stream;    /* if the kernels encode */
    _Atomic bool *outdated; /* by slot: from now on only GDAL knows the block */
    _Atomic BlankPolicy blanks;
    BatchPool batches;
    Preallocation preallocation;
    _Atomic uint64_t blocks_written;
    bool has_cached_pixels; /* some went to GDAL, and may be half of a block */
    bool allows_tags;       /* afterwards, as stock's blocks would still be in the cache */
    Encoders encoders[2];   /* the file's, and those of a quick search */
    pthread_mutex_t blank_lock;
    Bytes blank_block; /* a whole one, encoded, once there has been one */
};

/* A part's pixels: packed, of the file's type, with the bands of its plane in the sink's order. */
static inline HostBuffer pixels_at(const BlockWriter *writer, Window window, void *data)
{
    const TiffImage *image = &writer->reader->image;
    return host_buffer_packed(data, window, image->format.samples, image->type);
}

/* Has a batch of PackedPart stored, in the unit's turn or from the spool. As batch_submit(). */
bool block_writer_submit(BlockWriter *writer, Lane *lane, Batch *batch, bool is_complete);
