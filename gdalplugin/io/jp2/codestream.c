#include "gdalplugin/io/jp2/codestream.h"

#include <unistd.h>

#include "gdalplugin/support/system.h"

enum {
    SOC = 0xff4f,
    SIZ = 0xff51,
    COD = 0xff52,
    TLM = 0xff55,
    PLM = 0xff57,
    PLT = 0xff58,
    QCD = 0xff5c,
    QCC = 0xff5d,
    COM = 0xff64,
    SOT = 0xff90,
    SOD = 0xff93,
    EOC = 0xffd9,
};

/* Places in a segment, counted from its marker: A.5.1, A.6.1 and A.4.2. */
enum { SIZ_END = 6, SIZ_START = 14, SIZ_TILE = 22, SIZ_FIRST_TILE = 30, SIZ_COMPONENTS = 38 };
enum { COD_STYLE = 4, COD_BLOCK_STYLE = 12, COD_WAVELET = 13, HAS_PRECINCTS = 1, WAVELET_5_3 = 1 };
enum { SOT_TILE = 4, SOT_SIZE = 6, SOT_BYTES = 12 };

enum { MARKER_BYTES = 2, MOST_COMPONENTS = 4 };

/* Each tile's codestream names all the others. */
enum { MOST_TILES = 4096 };

#define MOST_TILE_SAMPLES (4 * MIB)

static uint32_t number_at(const void *bytes, size_t at, int size)
{
    uint32_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | ((const unsigned char *)bytes)[at + (size_t)i];
    return number;
}

static bool read_at(VSILFILE *file, uint64_t offset, size_t size, void *data)
{
    return data && gdal.VSIFSeekL(file, offset, SEEK_SET) == 0 &&
           gdal.VSIFReadL(data, 1, size, file) == size;
}

/* I.4: a JP2 file is a row of boxes, and one of them holds the codestream. */
static bool find_start(VSILFILE *file, uint64_t *offset)
{
    char box[16];
    for (*offset = 0; read_at(file, *offset, sizeof box, box);) {
        const bool is_long = number_at(box, 0, 4) == 1;
        const uint64_t size = is_long ? (uint64_t)number_at(box, 8, 4) << 32 | number_at(box, 12, 4)
                                      : number_at(box, 0, 4);
        if (number_at(box, 0, MARKER_BYTES) == SOC)
            return true;
        if (memcmp(box + 4, "jp2c", 4) == 0)
            *offset += is_long ? 16 : 8;
        else if (size < 8 || __builtin_add_overflow(*offset, size, offset))
            break;
    }
    return false;
}

static bool read_sizes(Codestream *stream, const char *segment, size_t size)
{
    static const char ORIGIN[8] = {0};
    const size_t first = SIZ_COMPONENTS + 2;
    if (size < first + 3 || memcmp(segment + SIZ_START, ORIGIN, sizeof ORIGIN) != 0 ||
        memcmp(segment + SIZ_FIRST_TILE, ORIGIN, sizeof ORIGIN) != 0)
        return false;
    stream->components = (int)number_at(segment, SIZ_COMPONENTS, 2);
    stream->bits = (int)number_at(segment, first, 1) + 1; /* over 128 if signed */
    const Window area = {0, 0, (int)number_at(segment, SIZ_END, 4),
                         (int)number_at(segment, SIZ_END + 4, 4)};
    const Window tile = {0, 0, (int)number_at(segment, SIZ_TILE, 4),
                         (int)number_at(segment, SIZ_TILE + 4, 4)};
    bool is_plain = size == first + 3 * (size_t)stream->components &&
                    stream->components <= MOST_COMPONENTS && stream->bits >= 8 &&
                    stream->bits <= 16 && !window_is_empty(area) && !window_is_empty(tile) &&
                    window_pixels(tile) <= MOST_TILE_SAMPLES / (size_t)stream->components;
    for (size_t at = first; is_plain && at < size; at += 3)
        is_plain = segment[at] == segment[first] && segment[at + 1] == 1 && segment[at + 2] == 1;
    if (is_plain)
        stream->tiles = tiling_make(area, tile.width, tile.height);
    return is_plain && (int64_t)stream->tiles.columns * stream->tiles.rows <= MOST_TILES;
}

/* The segment ends the header so far. */
static bool admit_segment(Codestream *stream, size_t size)
{
    const char *segment = stream->header.data + stream->header.size - size;
    const uint32_t marker = number_at(segment, 0, MARKER_BYTES);
    if (segment == stream->header.data + MARKER_BYTES)
        return marker == SIZ && read_sizes(stream, segment, size);
    if (marker == COD)
        return size > COD_WAVELET && (segment[COD_STYLE] & ~HAS_PRECINCTS) == 0 &&
               segment[COD_BLOCK_STYLE] == 0 && segment[COD_WAVELET] == WAVELET_5_3;
    const bool is_dropped = marker == TLM || marker == PLM || marker == COM;
    stream->header.size -= is_dropped ? size : 0;
    return is_dropped || marker == QCD || marker == QCC;
}

/* Moves *offset from the codestream's start to the first tile's. */
static bool read_header(Codestream *stream, VSILFILE *file, uint64_t *offset)
{
    if (!read_at(file, *offset, MARKER_BYTES, bytes_extend(&stream->header, MARKER_BYTES)))
        return false;
    char start[MARKER_BYTES + 2];
    for (*offset += MARKER_BYTES; read_at(file, *offset, sizeof start, start);) {
        if (number_at(start, 0, MARKER_BYTES) == SOT)
            return stream->components > 0;
        const size_t size = MARKER_BYTES + number_at(start, MARKER_BYTES, 2);
        if (!read_at(file, *offset, size, bytes_extend(&stream->header, size)) ||
            !admit_segment(stream, size))
            break;
        *offset += size;
    }
    return false;
}

bool codestream_index(Codestream *stream, VSILFILE *file)
{
    uint64_t offset = 0;
    if (!find_start(file, &offset) || !read_header(stream, file, &offset))
        return false;
    char start[SOT_BYTES];
    while (read_at(file, offset, sizeof start, start) && number_at(start, 0, MARKER_BYTES) == SOT) {
        const TilePart part = {(int)number_at(start, SOT_TILE, 2), offset,
                               number_at(start, SOT_SIZE, 4)};
        if (part.tile >= tiling_count(&stream->tiles) || part.size < SOT_BYTES + MARKER_BYTES ||
            part.size > 4 * MOST_TILE_SAMPLES || !bytes_append(&stream->parts, &part, sizeof part))
            return false;
        offset += part.size;
    }
    return read_at(file, offset, MARKER_BYTES, start) && number_at(start, 0, MARKER_BYTES) == EOC;
}

/* A.1: in coded data, no byte over 0x8f follows 0xff. */
static bool has_stray_marker(const char *data, const char *end)
{
    while (end - data > 1 && (data = memchr(data, 0xff, (size_t)(end - data - 1))))
        if (number_at(data++, 0, MARKER_BYTES) >= SOT)
            return true;
    return false;
}

static bool part_is_plain(const char *part, size_t size)
{
    size_t at = SOT_BYTES;
    while (at + MARKER_BYTES + 2 <= size &&
           (number_at(part, at, MARKER_BYTES) == PLT || number_at(part, at, MARKER_BYTES) == COM))
        at += MARKER_BYTES + number_at(part, at + MARKER_BYTES, 2);
    return at + MARKER_BYTES <= size && number_at(part, at, MARKER_BYTES) == SOD &&
           !has_stray_marker(part + at + MARKER_BYTES, part + size);
}

/* nvJPEG2000 wants every tile to have a part, but looks inside only those that it decodes. */
static bool append_empty_part(Bytes *output, int tile)
{
    const uint16_t words[] = {SOT, SOT_BYTES - MARKER_BYTES, (uint16_t)tile,
                              0,   SOT_BYTES + MARKER_BYTES, 1 /* part 0 of 1 */,
                              SOD};
    char *part = bytes_extend(output, sizeof words);
    if (part)
        swab(words, part, sizeof words);
    return part != NULL;
}

bool codestream_of_tile(const Codestream *stream, VSILFILE *file, int tile, Bytes *output)
{
    output->size = 0;
    bool made = bytes_append(output, stream->header.data, stream->header.size);
    for (int other = 0; made && other < tiling_count(&stream->tiles); other++)
        made = other == tile || append_empty_part(output, other);
    const size_t start = output->size;
    const TilePart *parts = (const TilePart *)stream->parts.data;
    for (size_t i = 0; made && i < stream->parts.size / sizeof *parts; i++) {
        if (parts[i].tile != tile)
            continue;
        char *part = bytes_extend(output, parts[i].size);
        made = read_at(file, parts[i].offset, parts[i].size, part) &&
               part_is_plain(part, parts[i].size);
    }
    const unsigned char end[] = {EOC >> 8, EOC & 0xff};
    return made && output->size > start && bytes_append(output, end, sizeof end);
}

void codestream_free(Codestream *stream)
{
    free(stream->header.data);
    free(stream->parts.data);
}
