#include "gdalplugin/hooks/cog_file.h"

#include <sys/stat.h>

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/setting.h"

static bool suits(const TiffImage *image)
{
    return image->tiled && block_format_can_encode(&image->format);
}

static bool plan_level(const CogFile *file, int index, CogImage *images)
{
    GDALRasterBandH target = band_of_level(file->destination, 1, index);
    TiffImage *pixels = &images[OF_PIXELS].image;
    TiffImage *mask = &images[OF_MASK].image;
    images[OF_PIXELS].skips_blanks = images[OF_MASK].skips_blanks =
        list_flag(file->call->options, "SPARSE_OK", false);
    if (!tiff_image_of(target, pixels) || !suits(pixels) ||
        (gdal.GDALGetMaskFlags(target) == GMF_PER_DATASET) != file->has_mask)
        return false;
    if (file->has_mask)
        return tiff_image_of_bit_mask(gdal.GDALGetMaskBand(target), mask) && mask->bands == 1 &&
               suits(mask) &&
               window_equal(tiling_largest(&mask->blocks), tiling_largest(&pixels->blocks));
    /* GDAL copies any other kind of mask afterwards, and will not get that far. */
    bool has_stored_mask = false;
    for (int i = 0; index == 0 && i < pixels->bands; i++)
        has_stored_mask |= (gdal.GDALGetMaskFlags(band_of_level(file->call->source, i + 1, 0)) &
                            ~GMF_PER_DATASET) == 0;
    return !has_stored_mask;
}

static bool plan_levels(CogFile *file)
{
    const int count = 1 + gdal.GDALGetOverviewCount(gdal.GDALGetRasterBand(file->destination, 1));
    file->images = calloc((size_t)count, sizeof *file->images);
    file->level_count = file->images ? count : 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    bool possible = file->images != NULL;
    for (int i = 0; possible && i < count; i++)
        possible = plan_level(file, i, file->images[i]);
    file->blank = possible ? tiff_image_blank_pixel(&file->images[0]->image) : NULL;
    error_trap_end(&trap);
    return file->blank != NULL;
}

static bool answer_pixels(CogFile *file, const HostBuffer *buffer)
{
    CallFrame frame;
    call_enter(&frame, CALL_DRY_RUN, NULL, NULL);
    if (file->reads++ == 0)
        file->is_possible = plan_levels(file);
    /* As for a nodata value that the type cannot hold, GDAL may not take the block for blank. */
    else if (file->reads == 2 && file->is_possible)
        file->is_possible = !tiff_image_has_block(&file->images[file->level_count - 1]->image, 0);
    call_leave(&frame);
    const TiffImage *image = file->is_possible ? &file->images[0]->image : NULL;
    if (!image || buffer->type != image->type ||
        buffer->bands != (file->is_by_band ? 1 : image->bands) ||
        buffer->pixel_space != image->format.samples * pixel_size(image->type))
        return false;
    /* GDAL clears its buffer before a block that reaches past the edge, and may then take another.
     */
    const bool is_whole =
        buffer->area.width == image->format.width && buffer->area.height == image->format.height;
    const bool is_filled = is_whole && file->filled == buffer->data && buffer->area.x > 0;
    for (int i = 0; !is_filled && i < (image->planes > 1 ? buffer->bands : 1); i++) {
        const HostBuffer plane = image->planes > 1 ? host_buffer_band(buffer, i) : *buffer;
        host_buffer_fill(&plane, plane.area, file->blank);
    }
    file->filled = is_whole ? buffer->data : NULL;
    return true;
}

/* A mask's blocks are not written, so it does not matter what they hold. */
static bool answer_with_blank(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer,
                              CPLErr *result)
{
    CogFile *file = (CogFile *)run;
    if (!file->destination)
        return false;
    file->is_by_band |= file->reads == 0 && !dataset;
    const bool is_of_pixels =
        dataset ||
        (file->is_by_band && buffer->type == band_type(band_of_level(file->destination, 1, 0)));
    file->is_possible =
        is_of_pixels ? answer_pixels(file, buffer) : file->is_possible && file->has_mask;
    *result = file->is_possible ? CE_None : CE_Failure;
    return true;
}

static CogFile *file_in_dry_run(void)
{
    DryRun *run = call_state(CALL_DRY_RUN);
    return run && run->read == answer_with_blank ? (CogFile *)run : NULL;
}

CPLErr on_clone_info(GDALDatasetH dataset, GDALDatasetH source, int flags)
{
    CogFile *file = file_in_dry_run();
    if (file && file->call->source == source && object_is(dataset, "GTiffDataset"))
        file->destination = dataset;
    return stock_clone_info(dataset, source, flags);
}

CPLErr on_write_block(GDALRasterBandH band, int column, int row, void *data)
{
    const CogFile *file = file_in_dry_run();
    return file && file->is_possible ? CE_None : stock_write_block(band, column, row, data);
}

/* GDAL has judged the first block, and the others are the same. */
bool on_has_only_nodata(const void *pixels, double nodata, size_t width, size_t height,
                        size_t stride, size_t samples, int bits, int format)
{
    const CogFile *file = file_in_dry_run();
    return (file && file->is_possible && file->reads > 1) ||
           stock_has_only_nodata(pixels, nodata, width, height, stride, samples, bits, format);
}

static bool is_empty(const CogFile *file)
{
    for (int level = 0; level < file->level_count; level++) {
        for (int kind = 0; kind <= file->has_mask; kind++) {
            const TiffImage *image = &file->images[level][kind].image;
            for (int plane = 0; plane < image->planes; plane++)
                if (tiff_image_has_any_block(image, image->blocks.area, plane))
                    return false;
        }
    }
    return true;
}

/* lstat() also finds a link to a file that is yet to be made. */
static bool name_is_taken(const char *name)
{
    struct stat link;
    VSIStatBufL status;
    return lstat(name, &link) == 0 || gdal.VSIStatExL(name, &status, VSI_STAT_EXISTS_FLAG) == 0;
}

bool cog_file_make(CogFile *file, bool has_mask)
{
    file->is_new = !name_is_taken(file->call->name);
    file->dry_run.read = answer_with_blank;
    file->has_mask = has_mask;
    CreateCopy dry = *file->call;
    dry.options = gdal.CSLSetNameValue(gdal.CSLDuplicate(dry.options), "SPARSE_OK", "YES");
    dry.progress = NULL;
    Setting deletes = setting_begin("GTIFF_DELETE_ON_ERROR", "NO");
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, &file->messages);
    call_enter(&frame, CALL_DRY_RUN, NULL, &file->dry_run);
    file->dataset = create_copy_by_stock(&dry);
    call_leave(&frame);
    error_trap_end(&trap);
    setting_end(&deletes);
    gdal.CSLDestroy(dry.options);
    return file->dataset && file->dataset == file->destination && file->is_possible &&
           is_empty(file);
}

static void close_dataset(CogFile *file)
{
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    if (file->dataset)
        gdal.GDALClose(file->dataset);
    error_trap_end(&trap);
    file->dataset = NULL;
}

void cog_file_undo(CogFile *file)
{
    close_dataset(file);
    VSILFILE *emptied =
        file->destination && !file->is_new ? gdal.VSIFOpenL(file->call->name, "wb") : NULL;
    if (emptied)
        gdal.VSIFCloseL(emptied);
    if (file->is_new)
        gdal.VSIUnlink(file->call->name);
}

void cog_file_fail(CogFile *file)
{
    const bool deletes =
        file->dataset &&
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GTIFF_DELETE_ON_ERROR", "YES"));
    close_dataset(file);
    if (deletes)
        gdal.VSIUnlink(file->call->name);
}

void cog_file_free(CogFile *file)
{
    free((void *)file->images);
    free(file->blank);
}
