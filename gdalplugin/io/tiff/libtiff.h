/* The libtiff that GDAL itself uses, be it a shared library or a copy inside libgdal. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct tiff TIFF;

typedef ssize_t (*TiffTransfer)(void *client, void *data, ssize_t size);
typedef uint64_t (*TiffSize)(void *client);
typedef int (*TiffMessage)(TIFF *tiff, void *context, const char *module, const char *format,
                           va_list arguments);

/* Only functions that GDAL calls: a linker drops the others from an internal copy. */
#define LIBTIFF_FUNCTIONS(F)                                                                       \
    F(TIFF *, ClientOpenExt,                                                                       \
      (const char *, const char *, void *, TiffTransfer, TiffTransfer,                             \
       uint64_t (*)(void *, uint64_t, int), int (*)(void *), TiffSize, void *, void *, void *))    \
    F(void *, Clientdata, (TIFF *))                                                                \
    F(void, Close, (TIFF *))                                                                       \
    F(int, GetField, (TIFF *, uint32_t, ...))                                                      \
    F(int, GetFieldDefaulted, (TIFF *, uint32_t, ...))                                             \
    F(TiffSize, GetSizeProc, (TIFF *))                                                             \
    F(uint64_t, GetStrileByteCountWithErr, (TIFF *, uint32_t, int *))                              \
    F(uint64_t, GetStrileOffsetWithErr, (TIFF *, uint32_t, int *))                                 \
    F(int, IsByteSwapped, (TIFF *))                                                                \
    F(int, IsTiled, (TIFF *))                                                                      \
    F(uint32_t, NumberOfDirectories, (TIFF *))                                                     \
    F(void *, OpenOptionsAlloc, (void))                                                            \
    F(void, OpenOptionsFree, (void *))                                                             \
    F(void, OpenOptionsSetErrorHandlerExtR, (void *, TiffMessage, void *))                         \
    F(void, OpenOptionsSetWarningHandlerExtR, (void *, TiffMessage, void *))                       \
    F(int, ReadFromUserBuffer, (TIFF *, uint32_t, void *, ssize_t, void *, ssize_t))               \
    F(int, SetField, (TIFF *, uint32_t, ...))                                                      \
    F(void, SetWriteOffset, (TIFF *, uint64_t))                                                    \
    F(int, WriteBufferSetup, (TIFF *, void *, ssize_t))                                            \
    F(int, WriteCheck, (TIFF *, int, const char *))                                                \
    F(int, WriteDirectory, (TIFF *))                                                               \
    F(ssize_t, WriteEncodedStrip, (TIFF *, uint32_t, void *, ssize_t))                             \
    F(ssize_t, WriteRawStrip, (TIFF *, uint32_t, void *, ssize_t))                                 \
    F(ssize_t, WriteRawTile, (TIFF *, uint32_t, void *, ssize_t))

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MEMBER(result, name, parameters) result(*name) parameters;
    LIBTIFF_FUNCTIONS(MEMBER)
#undef MEMBER
} Libtiff;

/* How every libtiff 4 begins its handle. */
typedef struct {
    char *name;
    int descriptor, mode;
    uint32_t flags;
} TiffHead;

enum { TIFF_FLAG_BEEN_WRITING = 0x40, TIFF_FLAG_TILED = 0x400 };

/* For GDAL's handles, and for those of a Codec. They are the same unless GDAL's is hidden. */
extern Libtiff libtiff, codec_libtiff;

/* Fills the tables, once. Returns NULL, or why it could not. */
const char *libtiff_load(void);

/* See hidden_libtiff.h. */
bool libtiff_is_hidden(void);

/* False for a lossy codec, if the two have not the same library for it. */
bool libtiff_codes_as_gdal(uint16_t compression);

/* The specification's numbers, and above 65535 libtiff's own for its codecs' settings. */
enum {
    TAG_WIDTH = 256,
    TAG_HEIGHT = 257,
    TAG_BITS = 258,
    TAG_COMPRESSION = 259,
    TAG_PHOTOMETRIC = 262,
    TAG_FILL_ORDER = 266,
    TAG_STRIP_OFFSETS = 273,
    TAG_SAMPLES = 277,
    TAG_ROWS_PER_STRIP = 278,
    TAG_STRIP_SIZES = 279,
    TAG_PLANAR = 284,
    TAG_PREDICTOR = 317,
    TAG_TILE_OFFSETS = 324,
    TAG_TILE_SIZES = 325,
    TAG_SAMPLE_FORMAT = 339,
    TAG_JPEG_TABLES = 347,
    TAG_SUBSAMPLING = 530,
    TAG_NODATA = 42113,
    TAG_JPEG_QUALITY = 65537,
    TAG_JPEG_COLOUR_MODE = 65538,
    TAG_JPEG_TABLES_MODE = 65539,
    TAG_DEFLATE_LEVEL = 65557,
    TAG_LZMA_PRESET = 65562,
    TAG_ZSTD_LEVEL = 65564,
    TAG_WEBP_LEVEL = 65568,
    TAG_WEBP_LOSSLESS = 65569,
    TAG_DEFLATE_LIBRARY = 65570,
};

enum {
    TIFF_UNCOMPRESSED = 1,
    TIFF_LZW = 5,
    TIFF_JPEG = 7,
    TIFF_DEFLATE = 8,
    TIFF_PACKBITS = 32773,
    TIFF_OLD_DEFLATE = 32946,
    TIFF_LERC = 34887,
    TIFF_LZMA = 34925,
    TIFF_ZSTD = 50000,
    TIFF_WEBP = 50001,
    TIFF_JXL = 50002,
    TIFF_DNG_JXL = 52546,
};

enum { TIFF_GREY = 1, TIFF_YCBCR = 6, TIFF_CONTIGUOUS = 1, TIFF_FLOAT = 3, TIFF_JPEG_AS_RGB = 1 };
