#include "gdalplugin/io/tiff/image.h"

#include <sys/stat.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/support/system.h"

#define LARGEST_BLOCK_BYTES (64 * MIB)

/* GDAL gathers appended bytes in a buffer of this size. */
enum { GDAL_WRITE_BUFFER_BYTES = 64 << 10 };

int on_file_seek(VSILFILE *file, vsi_l_offset offset, int whence)
{
    VSILFILE **spied_file = call_state(CALL_FILE_SIZE);
    if (!spied_file)
        return stock_file_seek(file, offset, whence);
    *spied_file = file;
    return 0;
}

/* Holds GDALDataset's lock against other threads, which may write its blocks as they evict them. */
typedef struct {
    GDALDatasetH locked;
    TIFF *tiff;
} Access;

/* GDAL replaces the handle when a directory of the file moves, so it cannot be kept. */
static Access access_begin(GDALDatasetH dataset)
{
    GDALDatasetH locked = internals.enter_dataset(dataset, GF_Write) ? dataset : NULL;
    return (Access){locked, gdal.GDALGetInternalHandle(dataset, "TIFF_HANDLE")};
}

static void access_end(Access access)
{
    if (access.locked)
        internals.leave_dataset(access.locked);
}

/* GDAL does not show its handle of the file. But asked for the file's size it seeks, and the hook
 * sees the handle and leaves it where it is. */
static VSILFILE *file_behind(TIFF *tiff)
{
    VSILFILE *file = NULL;
    CallFrame frame;
    call_enter(&frame, CALL_FILE_SIZE, NULL, (void *)&file);
    libtiff.GetSizeProc(tiff)(libtiff.Clientdata(tiff));
    call_leave(&frame);
    return file;
}

/* Any read makes GDAL write out its buffer, and forget the size that it had noted. */
static void settle(TIFF *tiff)
{
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    libtiff.NumberOfDirectories(tiff);
    error_trap_end(&trap);
}

static bool find_file(TIFF *tiff, TiffImage *image)
{
    image->file = file_behind(tiff);
    if (!image->file && gdal.GDALGetAccess(image->dataset) == GA_Update) {
        settle(tiff);
        image->file = file_behind(tiff);
    }
    image->descriptor = -1;
    if (!image->file || object_is(image->file, "VSIMemHandle"))
        return image->file != NULL;
    image->descriptor = (int)(intptr_t)gdal.VSIFGetNativeFileDescriptorL(image->file);
    struct stat status;
    return image->descriptor > 0 && fstat(image->descriptor, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static bool describe(GDALRasterBandH band, int bits, TiffImage *image)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    const Window block = block_extent(band);
    if (!dataset || window_is_empty(block))
        return false;
    *image = (TiffImage){.dataset = dataset,
                         .blocks = tiling_make(band_extent(band), block.width, block.height),
                         .bands = gdal.GDALGetRasterCount(dataset),
                         .type = band_type(band)};
    const BlockFormat *format = &image->format;
    const Access access = access_begin(dataset);
    const bool usable = access.tiff &&
                        block_format_of(access.tiff, block.width, block.height, &image->format) &&
                        find_file(access.tiff, image);
    image->tiled = usable && libtiff.IsTiled(access.tiff);
    access_end(access);
    image->planes = format->samples == 1 ? image->bands : 1;
    return usable && format->bits == bits && format->samples * image->planes == image->bands &&
           block_row_bytes(format) <= LARGEST_BLOCK_BYTES / (size_t)block.height;
}

/* Bands that convert, such as those of odd widths or of CMYK images, have subclasses. */
bool tiff_image_of(GDALRasterBandH band, TiffImage *image)
{
    return object_is(band, "GTiffRasterBand") &&
           describe(band, 8 * pixel_size(band_type(band)), image);
}

bool tiff_image_of_bit_mask(GDALRasterBandH band, TiffImage *image)
{
    return (object_is(band, "GTiffBitmapBand") || object_is(band, "GTiffOddBitsBand")) &&
           describe(band, 1, image);
}

bool tiff_image_settle(const TiffImage *image)
{
    const Access access = access_begin(image->dataset);
    settle(access.tiff);
    const bool settled = block_format_apply_settings(access.tiff, &image->format) &&
                         gdal.VSIFFlushL(image->file) == 0;
    access_end(access);
    return settled;
}

bool tiff_image_renew_buffer(const TiffImage *image)
{
    const Access access = access_begin(image->dataset);
    const bool renewed = libtiff.WriteBufferSetup(access.tiff, NULL, -1);
    access_end(access);
    return renewed;
}

char *tiff_image_blank_pixel(const TiffImage *image)
{
    const PixelType type = image->type;
    char *pixel = calloc((size_t)image->bands, (size_t)pixel_size(type));
    for (int i = 0; pixel && i < image->bands; i++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(image->dataset, i + 1);
        double nodata = 0;
        if (!band_nodata(band, &nodata))
            continue;
        /* GDAL converts these in ways of its own. */
        if (pixel_is_wide_integer(type) || (type == PIXEL_U8 && nodata < 0) ||
            band_nodata_is_fractional(band)) {
            free(pixel);
            return NULL;
        }
        gdal.GDALCopyWords64(&nodata, GDT_Float64, 0, pixel + (ptrdiff_t)i * pixel_size(type),
                             (GDALDataType)type, 0, 1);
    }
    return pixel;
}

bool tiff_image_holds_nodata(const TiffImage *image)
{
    const Access access = access_begin(image->dataset);
    const bool holds = tiff_tag_has_nodata_of(gdal.GDALGetRasterBand(image->dataset, 1));
    access_end(access);
    return holds;
}

/* 0 if the block is not in the file. */
static uint64_t ask_about_block(const TiffImage *image, int block, const char *item)
{
    const int columns = image->blocks.columns;
    const int plane = block / tiling_count(&image->blocks);
    block %= tiling_count(&image->blocks);
    char key[48];
    (void)snprintf(key, sizeof key, "BLOCK_%s_%d_%d", item, block % columns, block / columns);
    const char *answer =
        gdal.GDALGetMetadataItem(gdal.GDALGetRasterBand(image->dataset, plane + 1), key, "TIFF");
    return answer ? strtoull(answer, NULL, 10) : 0;
}

bool tiff_image_locate(const TiffImage *image, uint32_t block, BlockPlace *place)
{
    if (libtiff_is_hidden()) {
        const GUInt32 errors = gdal.CPLGetErrorCounter();
        *place = (BlockPlace){ask_about_block(image, (int)block, "OFFSET"),
                              ask_about_block(image, (int)block, "SIZE")};
        return errors == gdal.CPLGetErrorCounter() && (place->offset || !place->size);
    }
    int failed[2] = {0};
    const Access access = access_begin(image->dataset);
    place->offset = libtiff.GetStrileOffsetWithErr(access.tiff, block, &failed[0]);
    place->size = libtiff.GetStrileByteCountWithErr(access.tiff, block, &failed[1]);
    access_end(access);
    return !failed[0] && !failed[1] && (place->offset || !place->size);
}

bool tiff_image_has_block(const TiffImage *image, int block)
{
    return ask_about_block(image, block, "SIZE") != 0;
}

bool tiff_image_has_any_block(const TiffImage *image, Window area, int plane)
{
    const Tiling parts = tiling_make(area, image->blocks.tile_width, image->blocks.tile_height);
    for (int i = 0; i < tiling_count(&parts); i++) {
        const Window part = tiling_tile(&parts, i);
        if (tiff_image_has_block(image, plane * tiling_count(&image->blocks) +
                                            tiling_index(&image->blocks, part.x, part.y)))
            return true;
    }
    return false;
}

typedef struct {
    const TiffImage *image;
    uint64_t offset;
    size_t size;
    void *data;
    bool complete;
} FileRange;

static bool read_through_handle(void *argument)
{
    FileRange *range = argument;
    VSILFILE *file = range->image->file;
    const Access access = access_begin(range->image->dataset);
    const vsi_l_offset position = gdal.VSIFTellL(file);
    range->complete = gdal.VSIFSeekL(file, range->offset, SEEK_SET) == 0 &&
                      gdal.VSIFReadL(range->data, 1, range->size, file) == range->size;
    range->complete &= gdal.VSIFSeekL(file, position, SEEK_SET) == 0;
    access_end(access);
    return true;
}

bool tiff_image_read(const TiffImage *image, Lane *lane, uint64_t offset, size_t size, void *data)
{
    FileRange range = {image, offset, size, data, false};
    if (image->descriptor < 0)
        return (lane ? lane_on_caller(lane, read_through_handle, &range)
                     : read_through_handle(&range)) &&
               range.complete;
    return read_file_at(image->descriptor, offset, size, data);
}

bool tiff_image_has_layout(const TiffImage *image)
{
    static const char MARK[] = "GDAL_STRUCTURAL_METADATA";
    char start[16 + sizeof MARK];
    return tiff_image_read(image, NULL, 0, sizeof start, start) &&
           memmem(start, sizeof start, MARK, sizeof MARK - 1) != NULL;
}

/* A block's entries in libtiff's tables, which GDAL too fills in when it completes a file. */
typedef struct {
    TIFF *tiff;
    bool tiled;
    uint32_t block;
    uint64_t *offset, *size;
} Entry;

static bool find_entry(const TiffImage *image, TIFF *tiff, uint32_t block, Entry *entry)
{
    const bool tiled = image->tiled;
    uint64_t *offsets = NULL;
    uint64_t *sizes = NULL;
    libtiff.GetField(tiff, tiled ? TAG_TILE_OFFSETS : TAG_STRIP_OFFSETS, &offsets);
    libtiff.GetField(tiff, tiled ? TAG_TILE_SIZES : TAG_STRIP_SIZES, &sizes);
    if (!offsets || !sizes) {
        gdal.CPLError(CE_Failure, CPLE_AppDefined, "The TIFF file has no table of blocks");
        return false;
    }
    *entry = (Entry){tiff, tiled, block, offsets + block, sizes + block};
    return true;
}

/* libtiff does not promise that it hands out its tables themselves, rather than copies. */
static bool tables_are_shared(const TiffImage *image, TIFF *tiff)
{
    Entry entry;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    bool shared = find_entry(image, tiff, 0, &entry);
    error_trap_end(&trap);
    if (shared && !libtiff_is_hidden()) {
        int failed = 0;
        const BlockPlace marked = {++*entry.offset, ++*entry.size};
        shared = libtiff.GetStrileOffsetWithErr(tiff, 0, &failed) == marked.offset &&
                 libtiff.GetStrileByteCountWithErr(tiff, 0, &failed) == marked.size;
        --*entry.offset;
        --*entry.size;
        if (!shared)
            path_turn_off(PATH_BLOCK_WRITER, "this libtiff keeps its tables of blocks to itself");
    }
    return shared;
}

bool tiff_image_begin_writing(const TiffImage *image)
{
    /* Without a buffer, libtiff cannot read back from a new file what was stored raw. */
    if (!tiff_image_renew_buffer(image))
        return false;
    const Access access = access_begin(image->dataset);
    const bool ready = tables_are_shared(image, access.tiff);
    access_end(access);
    return ready;
}

void tiff_image_end_writing(const TiffImage *image)
{
    const Access access = access_begin(image->dataset);
    TiffHead *head = (TiffHead *)access.tiff;
    if (!(head->flags & TIFF_FLAG_TILED) == !image->tiled)
        head->flags &= ~(uint32_t)TIFF_FLAG_BEEN_WRITING;
    access_end(access);
}

/* libtiff writes over the entry's place if the data fits there, and otherwise appends. A place that
 * just fits is made a byte too large. Unless libtiff sees its table change, a flush leaves it in
 * the state of writing, in which it cannot add an overview's directory. */
static bool write_entry(const Entry *entry, void *data, size_t size)
{
    if (*entry->size == size)
        ++*entry->size;
    libtiff.SetWriteOffset(entry->tiff, 0);
    return (entry->tiled ? libtiff.WriteRawTile : libtiff.WriteRawStrip)(
               entry->tiff, entry->block, data, (ssize_t)size) == (ssize_t)size;
}

bool tiff_image_store(const TiffImage *image, uint32_t block, void *data, size_t size, size_t frame)
{
    Entry entry;
    const Access access = access_begin(image->dataset);
    bool stored = find_entry(image, access.tiff, block, &entry);
    if (stored && *entry.size == 0 && size > GDAL_WRITE_BUFFER_BYTES) {
        /* A place at the end of the file is written in one call, past GDAL's buffer. */
        *entry.offset = libtiff.GetSizeProc(access.tiff)(libtiff.Clientdata(access.tiff));
        *entry.size = size;
    }
    stored = stored && write_entry(&entry, data, size);
    if (stored) {
        *entry.offset += frame;
        *entry.size -= 2 * frame;
    }
    access_end(access);
    return stored;
}

bool tiff_image_may_grow_unseen(const TiffImage *image, size_t bytes)
{
    enum { BIG_TIFF = 43 };
    unsigned char header[4];
    struct stat status;
    const Access access = access_begin(image->dataset);
    settle(access.tiff);
    const bool is_flushed = gdal.VSIFFlushL(image->file) == 0;
    access_end(access);
    return is_flushed && image->descriptor >= 0 &&
           read_file_at(image->descriptor, 0, sizeof header, header) &&
           fstat(image->descriptor, &status) == 0 &&
           (header[2] + header[3] == BIG_TIFF || (uint64_t)status.st_size + bytes < UINT32_MAX);
}

bool tiff_image_enter(const TiffImage *image, uint32_t block, BlockPlace place)
{
    Entry entry;
    const Access access = access_begin(image->dataset);
    const bool found = find_entry(image, access.tiff, block, &entry);
    if (found) {
        *entry.offset = place.offset;
        *entry.size = place.size;
    }
    access_end(access);
    return found;
}

bool tiff_image_show_change(const TiffImage *image, uint32_t block, BlockPlace place)
{
    char first = 0;
    if (read_file_at(image->descriptor, place.offset, 1, &first))
        return tiff_image_patch(image, block, 0, &first, 1);
    gdal.CPLError(CE_Failure, CPLE_FileIO, "Cannot read back a block that was just written");
    return false;
}

bool tiff_image_patch(const TiffImage *image, uint32_t block, size_t at, void *data, size_t size)
{
    Entry entry;
    const Access access = access_begin(image->dataset);
    bool patched = find_entry(image, access.tiff, block, &entry);
    if (patched) {
        const BlockPlace place = {*entry.offset, *entry.size};
        *entry.offset += at;
        *entry.size = size;
        patched = write_entry(&entry, data, size);
        *entry.offset = place.offset;
        *entry.size = place.size;
    }
    access_end(access);
    return patched;
}
