#include "gdalplugin/io/tiff/hidden_libtiff.h"

#include <stdio.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/elf_module.h"

/* How a handle begins. The name is stored right after its end. */
typedef struct {
    const char *name;
    int descriptor, mode;
    uint32_t flags;
} Head;

enum {
    IS_BYTE_SWAPPED = 0x80,
    OWNS_BUFFER = 0x200,
    IS_TILED = 0x400,
    IS_BIG = 0x80000,
    HAS_CHANGED_TABLES = 0x200000,
};

typedef int (*FieldMethod)(TIFF *tiff, uint32_t tag, va_list arguments);

/* A later part, whose place varies between releases. */
typedef struct {
    void *map, *unmap;
    void *client;
    TiffTransfer read, write;
    uint64_t (*seek)(void *client, uint64_t offset, int whence);
    void *close;
    TiffSize size;
    void *after_decoding;
    void *fields;
    size_t field_count;
    void *last_field;
    FieldMethod set, get;
} Methods;

/* For each word of that: 'c' if it points to libgdal's code. */
static const char METHODS_SHAPE[] = "cc-cccccc---cc";
_Static_assert(sizeof(Methods) == (sizeof METHODS_SHAPE - 1) * sizeof(void *), "a letter a word");

enum { MOST_HANDLE_BYTES = 4096 };

static ElfModule libgdal;

static Head *head_of(TIFF *tiff)
{
    return (Head *)tiff;
}

static bool has_shape_of_methods(const uintptr_t *words)
{
    bool has = true;
    for (int i = 0; has && METHODS_SHAPE[i]; i++)
        has = (words[i] >= libgdal.code_begin && words[i] < libgdal.code_end) ==
              (METHODS_SHAPE[i] == 'c');
    return has;
}

/* NULL unless just one place has the shape. Only get_field() need ask: nothing else is called on a
 * handle that has no fields. */
static const Methods *methods_of(TIFF *tiff)
{
    const size_t size = (uintptr_t)head_of(tiff)->name - (uintptr_t)tiff;
    const Methods *found = NULL;
    int count = 0;
    for (size_t at = 0; size <= MOST_HANDLE_BYTES && at + sizeof *found <= size; at += sizeof at) {
        const void *place = (const char *)tiff + at;
        if (has_shape_of_methods(place)) {
            found = place;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* A field that is not set has its default. */
static int get_field(TIFF *tiff, uint32_t tag, ...)
{
    const Methods *methods = methods_of(tiff);
    va_list arguments;
    va_start(arguments, tag);
    const int found = methods && methods->get(tiff, tag, arguments);
    va_end(arguments);
    return found;
}

static int set_field(TIFF *tiff, uint32_t tag, ...)
{
    va_list arguments;
    va_start(arguments, tag);
    const int set = methods_of(tiff)->set(tiff, tag, arguments);
    va_end(arguments);
    return set;
}

static void *client_of(TIFF *tiff)
{
    return methods_of(tiff)->client;
}

static TiffSize size_function_of(TIFF *tiff)
{
    return methods_of(tiff)->size;
}

static int is_byte_swapped(TIFF *tiff)
{
    return (head_of(tiff)->flags & IS_BYTE_SWAPPED) != 0;
}

static int is_tiled(TIFF *tiff)
{
    return (head_of(tiff)->flags & IS_TILED) != 0;
}

/* For TIFFNumberOfDirectories, which is called only for its seek. */
static uint32_t seek_start(TIFF *tiff)
{
    return (uint32_t)methods_of(tiff)->seek(client_of(tiff), 0, SEEK_SET);
}

/* For TIFFWriteBufferSetup: libtiff then makes a buffer when it needs one. */
static int allow_buffer(TIFF *tiff, void *buffer, ssize_t size)
{
    (void)buffer, (void)size;
    head_of(tiff)->flags |= OWNS_BUFFER;
    return 1;
}

/* For TIFFSetWriteOffset: write_raw() never goes on from an earlier write. */
static void ignore_offset(TIFF *tiff, uint64_t offset)
{
    (void)tiff, (void)offset;
}

/* As TIFFAppendToStrip does for a whole block. */
static ssize_t write_raw(TIFF *tiff, uint32_t block, void *data, ssize_t size)
{
    const Methods *methods = methods_of(tiff);
    uint64_t *offsets = NULL;
    uint64_t *sizes = NULL;
    if (!get_field(tiff, TAG_STRIP_OFFSETS, &offsets) || !get_field(tiff, TAG_STRIP_SIZES, &sizes))
        return -1;
    const bool fits = offsets[block] && sizes[block] >= (uint64_t)size;
    const uint64_t offset =
        methods->seek(methods->client, fits ? offsets[block] : 0, fits ? SEEK_SET : SEEK_END);
    const char *why = NULL;
    if (offset == UINT64_MAX)
        why = "Seek error";
    else if (!(head_of(tiff)->flags & IS_BIG) && offset + (uint64_t)size > UINT32_MAX)
        why = "Maximum TIFF file size exceeded. Use BIGTIFF=YES creation option.";
    else if (methods->write(methods->client, data, size) != size)
        why = "Write error";
    offsets[block] = why ? 0 : offset;
    sizes[block] = why ? 0 : (uint64_t)size;
    head_of(tiff)->flags |= HAS_CHANGED_TABLES;
    if (why)
        gdal.CPLError(CE_Failure, CPLE_FileIO, "%s, block %u: %s", head_of(tiff)->name, block, why);
    return why ? -1 : size;
}

bool hidden_libtiff_fill(Libtiff *table)
{
    *table = (Libtiff){
        .Clientdata = client_of,
        .GetField = get_field,
        .GetFieldDefaulted = get_field,
        .GetSizeProc = size_function_of,
        .IsByteSwapped = is_byte_swapped,
        .IsTiled = is_tiled,
        .NumberOfDirectories = seek_start,
        .SetField = set_field,
        .SetWriteOffset = ignore_offset,
        .WriteBufferSetup = allow_buffer,
        .WriteRawStrip = write_raw,
        .WriteRawTile = write_raw,
    };
    return elf_module_of(gdal_library(), &libgdal);
}
