#include "gdalplugin/io/tiff/codec.h"

#include <stdio.h>
#include <string.h>

#include "gdalplugin/support/system.h"

typedef struct {
    uint16_t compression;
    bool takes_predictor;
    uint32_t settings[MAX_CODEC_SETTINGS];
} Scheme;

static const Scheme SCHEMES[] = {
    {TIFF_UNCOMPRESSED, false, {0}},
    {TIFF_PACKBITS, false, {0}},
    {TIFF_LZW, true, {0}},
    {TIFF_DEFLATE, true, {TAG_DEFLATE_LEVEL, TAG_DEFLATE_LIBRARY}},
    {TIFF_OLD_DEFLATE, true, {TAG_DEFLATE_LEVEL, TAG_DEFLATE_LIBRARY}},
    {TIFF_ZSTD, true, {TAG_ZSTD_LEVEL}},
    {TIFF_LZMA, true, {TAG_LZMA_PRESET}},
    {TIFF_JPEG, false, {TAG_JPEG_COLOUR_MODE, TAG_JPEG_QUALITY, TAG_JPEG_TABLES_MODE}},
    {TIFF_WEBP, false, {TAG_WEBP_LEVEL, TAG_WEBP_LOSSLESS}},
};

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    libtiff.GetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool read_settings(TIFF *tiff, BlockFormat *format)
{
    const Scheme *scheme = SCHEMES;
    while (scheme->compression != format->compression)
        if (++scheme == SCHEMES + COUNT_OF(SCHEMES))
            return false;
    if (scheme->takes_predictor)
        libtiff.GetField(tiff, TAG_PREDICTOR, &format->predictor);
    for (int i = 0; i < MAX_CODEC_SETTINGS && scheme->settings[i]; i++) {
        format->settings[i].tag = scheme->settings[i];
        if (!libtiff.GetField(tiff, scheme->settings[i], &format->settings[i].value))
            return false;
    }
    return true;
}

static bool read_jpeg_fields(TIFF *tiff, BlockFormat *format)
{
    void *tables = NULL;
    if (libtiff.GetField(tiff, TAG_JPEG_TABLES, &format->table_bytes, &tables) && tables) {
        if (format->table_bytes > sizeof format->tables)
            return false;
        memcpy(format->tables, tables, format->table_bytes);
    }
    libtiff.GetFieldDefaulted(tiff, TAG_SUBSAMPLING, &format->subsampling[0],
                              &format->subsampling[1]);
    return format->photometric != TIFF_YCBCR || format->settings[0].value == TIFF_JPEG_AS_RGB;
}

/* JPEGSetupEncode fails otherwise, but not on an image of one strip, as a Codec's is. */
static bool jpeg_strips_are_legal(TIFF *tiff, const BlockFormat *format)
{
    uint32_t image_rows = 0;
    libtiff.GetField(tiff, TAG_HEIGHT, &image_rows);
    const bool is_subsampled = format->photometric == TIFF_YCBCR && format->subsampling[1] > 1;
    const int unit = 8 * (is_subsampled ? format->subsampling[1] : 1);
    return (uint32_t)format->height >= image_rows || format->height % unit == 0;
}

bool block_format_of(TIFF *tiff, int width, int height, BlockFormat *format)
{
    const uint16_t samples = short_field(tiff, TAG_SAMPLES);
    *format = (BlockFormat){
        .width = width,
        .height = height,
        .samples = short_field(tiff, TAG_PLANAR) == TIFF_CONTIGUOUS ? samples : 1,
        .bits = short_field(tiff, TAG_BITS),
        .compression = short_field(tiff, TAG_COMPRESSION),
        .photometric = short_field(tiff, TAG_PHOTOMETRIC),
        .sample_format = short_field(tiff, TAG_SAMPLE_FORMAT),
    };
    /* libtiff may have cut a single strip into several since GDAL asked. */
    uint32_t rows = 0;
    libtiff.GetFieldDefaulted(tiff, TAG_ROWS_PER_STRIP, &rows);
    if (!libtiff.IsTiled(tiff) && rows < (uint32_t)height)
        return false;
    if (libtiff.IsByteSwapped(tiff) || short_field(tiff, TAG_FILL_ORDER) != 1 ||
        !libtiff_codes_as_gdal(format->compression) || !read_settings(tiff, format))
        return false;
    if (block_format_may_lose(format) && format->bits != 8)
        return false;
    if (format->compression == TIFF_JPEG &&
        !(read_jpeg_fields(tiff, format) && jpeg_strips_are_legal(tiff, format)))
        return false;
    if (format->compression == TIFF_JPEG && format->samples == samples)
        return true;
    /* Otherwise only subsampling changes what is stored; a palette would need its colours. */
    const bool subsampled = format->photometric == TIFF_YCBCR;
    format->photometric = TIFF_GREY;
    return !subsampled;
}

/* ---- The file in memory ---- */

static ssize_t read_file(void *client, void *data, ssize_t size)
{
    Codec *codec = client;
    if (codec->position + (size_t)size > codec->file->size)
        return 0;
    memcpy(data, codec->file->data + codec->position, (size_t)size);
    codec->position += (size_t)size;
    return size;
}

static ssize_t write_file(void *client, void *data, ssize_t size)
{
    Codec *codec = client;
    const size_t end = codec->position + (size_t)size;
    if (end > codec->file->size && !bytes_extend(codec->file, end - codec->file->size))
        return 0;
    memcpy(codec->file->data + codec->position, data, (size_t)size);
    codec->position = end;
    return size;
}

static uint64_t file_size(void *client)
{
    return ((Codec *)client)->file->size;
}

static uint64_t seek_file(void *client, uint64_t offset, int whence)
{
    Codec *codec = client;
    const size_t origin = whence == SEEK_CUR ? codec->position : codec->file->size;
    return codec->position = whence == SEEK_SET ? offset : origin + offset;
}

static int close_file(void *client)
{
    (void)client;
    return 0;
}

static int note_complaint(TIFF *tiff, void *context, const char *module, const char *format,
                          va_list arguments)
{
    (void)tiff, (void)module, (void)format, (void)arguments;
    ((Codec *)context)->complained = true;
    return 1;
}

static bool open_file(Codec *codec, const char *mode)
{
    void *options = codec_libtiff.OpenOptionsAlloc();
    if (!options)
        return false;
    codec_libtiff.OpenOptionsSetErrorHandlerExtR(options, note_complaint, codec);
    codec_libtiff.OpenOptionsSetWarningHandlerExtR(options, note_complaint, codec);
    codec->file = &codec->own_file;
    codec->position = 0;
    codec->tiff =
        codec_libtiff.ClientOpenExt("block", mode, codec, read_file, write_file, seek_file,
                                    close_file, file_size, NULL, NULL, options);
    codec_libtiff.OpenOptionsFree(options);
    return codec->tiff != NULL;
}

static void close_tiff(Codec *codec)
{
    if (codec->tiff)
        codec_libtiff.Close(codec->tiff);
    codec->tiff = NULL;
}

void codec_close(Codec *codec)
{
    close_tiff(codec);
    free(codec->own_file.data);
    *codec = (Codec){0};
}

/* ---- The one-strip image ---- */

static bool apply_settings(const Libtiff *owner, TIFF *tiff, const BlockFormat *format)
{
    bool ok = true;
    for (int i = 0; i < MAX_CODEC_SETTINGS && format->settings[i].tag; i++) {
        /* While it is writing, libtiff refuses even a setting that changes nothing. */
        const uint32_t tag = format->settings[i].tag;
        int value = 0;
        if (!owner->GetField(tiff, tag, &value) || value != format->settings[i].value)
            ok = ok && owner->SetField(tiff, tag, format->settings[i].value);
    }
    return ok;
}

bool block_format_apply_settings(TIFF *tiff, const BlockFormat *format)
{
    return apply_settings(&libtiff, tiff, format);
}

static bool create_image(Codec *codec, const BlockFormat *format, int rows, bool with_tables)
{
    codec_close(codec);
    if (!open_file(codec, "w"))
        return false;
    const int fields[][2] = {
        {TAG_WIDTH, format->width},
        {TAG_HEIGHT, rows},
        {TAG_ROWS_PER_STRIP, rows},
        {TAG_SAMPLES, format->samples},
        {TAG_BITS, format->bits},
        {TAG_SAMPLE_FORMAT, format->sample_format},
        {TAG_PLANAR, TIFF_CONTIGUOUS},
        {TAG_COMPRESSION, format->compression},
        {TAG_PHOTOMETRIC, format->photometric},
    };
    TIFF *tiff = codec->tiff;
    bool ok = true;
    for (int i = 0; i < COUNT_OF(fields); i++)
        ok = ok && codec_libtiff.SetField(tiff, (uint32_t)fields[i][0], fields[i][1]);
    if (format->predictor)
        ok = ok && codec_libtiff.SetField(tiff, TAG_PREDICTOR, format->predictor);
    if (format->photometric == TIFF_YCBCR)
        ok = ok && codec_libtiff.SetField(tiff, TAG_SUBSAMPLING, format->subsampling[0],
                                          format->subsampling[1]);
    if (with_tables && format->table_bytes)
        ok = ok &&
             codec_libtiff.SetField(tiff, TAG_JPEG_TABLES, format->table_bytes, format->tables);
    return ok && apply_settings(&codec_libtiff, tiff, format) &&
           codec_libtiff.WriteCheck(tiff, false, "block");
}

/* libtiff decodes only an image whose directory it has read. */
static bool create_image_to_read(Codec *codec, const BlockFormat *format, int rows)
{
    if (!create_image(codec, format, rows, true))
        return false;
    codec_libtiff.WriteDirectory(codec->tiff);
    close_tiff(codec);
    return open_file(codec, "rmc") && apply_settings(&codec_libtiff, codec->tiff, format);
}

/* After a failure, the next block gets a fresh image. */
static bool conclude(Codec *codec, int rows, bool succeeded)
{
    codec->rows = succeeded && !codec->complained ? rows : 0;
    return codec->rows != 0;
}

bool codec_decode(Codec *codec, const BlockFormat *format, int rows, const Bytes *stored,
                  void *pixels)
{
    if (codec->rows != rows && !create_image_to_read(codec, format, rows))
        return false;
    codec->complained = false;
    const size_t bytes = block_row_bytes(format) * (size_t)rows;
    /* A last strip that GDAL filled in is too high. libtiff then stops early, and GDAL gives zeros.
     */
    if (rows < format->height)
        memset(pixels, 0, bytes);
    return conclude(codec, rows,
                    codec_libtiff.ReadFromUserBuffer(codec->tiff, 0, stored->data,
                                                     (ssize_t)stored->size, pixels,
                                                     (ssize_t)bytes));
}

bool codec_encode(Codec *codec, const BlockFormat *format, int rows, void *pixels, Bytes *append_to)
{
    uint64_t *offset = NULL;
    uint64_t *size = NULL;
    if ((codec->rows != rows && !create_image(codec, format, rows, false)) ||
        !codec_libtiff.GetField(codec->tiff, TAG_STRIP_OFFSETS, &offset) ||
        !codec_libtiff.GetField(codec->tiff, TAG_STRIP_SIZES, &size))
        return false;
    const ssize_t bytes = (ssize_t)(block_row_bytes(format) * (size_t)rows);
    codec->complained = false;
    codec->file = append_to;
    const bool encoded = codec_libtiff.WriteEncodedStrip(codec->tiff, 0, pixels, bytes) == bytes;
    codec->file = &codec->own_file;
    /* A strip that looks unwritten goes to the end of the file. */
    *offset = *size = 0;
    return conclude(codec, rows, encoded);
}

bool block_format_can_encode(const BlockFormat *format)
{
    if (format->compression != TIFF_JPEG)
        return true;
    enum { ROWS = 16 };
    Codec codec = {0};
    Bytes stored = {0};
    void *black = calloc(ROWS, block_row_bytes(format));
    bool agrees = black && codec_encode(&codec, format, ROWS, black, &stored);
    uint32_t size = 0;
    void *tables = NULL;
    if (agrees && codec_libtiff.GetField(codec.tiff, TAG_JPEG_TABLES, &size, &tables) && tables)
        agrees = size == format->table_bytes && memcmp(tables, format->tables, size) == 0;
    codec_close(&codec);
    free(stored.data);
    free(black);
    return agrees;
}
