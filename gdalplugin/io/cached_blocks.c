#include "gdalplugin/io/cached_blocks.h"

#include "gdalplugin/io/block_copy.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/block_writer.h"

static _Thread_local GDALDatasetH noted_dataset;
static _Thread_local Window noted_area;

void cached_blocks_note(GDALRasterBandH band, Window area)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    noted_area = dataset == noted_dataset ? window_union(noted_area, area) : area;
    noted_dataset = dataset;
}

static bool flush_block(const TiffImage *image, int block, bool write)
{
    const int columns = image->blocks.columns;
    bool flushed = true;
    for (int number = 1; number <= image->bands; number++)
        flushed &= internals.flush_block(gdal.GDALGetRasterBand(image->dataset, number),
                                         block % columns, block / columns, write) == CE_None;
    return flushed;
}

static void drop_block(const TiffImage *image, int block)
{
    flush_block(image, block, false);
}

/* The driver may hold an old state of one block outside the cache. Writing another displaces it. */
static bool write_by_gdal(const Layer *layer, int block)
{
    const Window window = tiling_tile(&layer->image.blocks, block);
    HostBuffer pixel = host_buffer_packed(NULL, (Window){window.x, window.y, 1, 1},
                                          layer->image.bands, layer->image.type);
    pixel.data = malloc(host_buffer_bytes(&pixel));
    const bool written = pixel.data && band_io(GF_Read, layer->bands, &pixel) &&
                         band_io(GF_Write, layer->bands, &pixel) &&
                         flush_block(&layer->image, block, true);
    free(pixel.data);
    return written;
}

/* Of a block that is in the file, it is not known whether it has changed since. */
static RunResult write_new_blocks(BlockCopy *copy, Window area, bool *wanted)
{
    const Layer *layer = &copy->pixels;
    int count = 0;
    for (int block = 0; block < tiling_count(&layer->image.blocks); block++) {
        const Window window = tiling_tile(&layer->image.blocks, block);
        if (window_is_empty(window_intersection(window, area)) ||
            tiff_image_has_block(&layer->image, block))
            continue;
        wanted[block] = count++ > 0;
        if (count == 1 && !write_by_gdal(layer, block))
            return RUN_ABANDONED;
    }
    copy->wanted = wanted;
    if (count < 2 || !tiff_image_of(layer->bands[0], &copy->pixels.image) ||
        !block_format_can_encode(&layer->image.format))
        return RUN_ABANDONED;
    gdal.CPLDebug("CUDA", "Up to %d cached blocks are encoded in parallel", count - 1);
    return block_copy_run(copy, NULL, &(Plan){0});
}

bool cached_blocks_write(GDALDatasetH dataset)
{
    if (!dataset || dataset != noted_dataset)
        return true;
    noted_dataset = NULL;
    BlockCopy copy = {.skips_blanks = true, .drop_from_cache = drop_block};
    const TiffImage *image = &copy.pixels.image;
    GDALRasterBandH first =
        gdal.GDALGetRasterCount(dataset) ? gdal.GDALGetRasterBand(dataset, 1) : NULL;
    if (!first || !object_is(first, "GTiffRasterBand") || !block_writer_is_available() ||
        !tiff_image_of(first, &copy.pixels.image) || image->planes > 1 ||
        !block_format_is_compressed(&image->format) || !image_takes_blocks(image))
        return true;

    GDALRasterBandH *bands = copy.pixels.bands = calloc((size_t)image->bands, sizeof *bands);
    bool *wanted = calloc((size_t)tiling_count(&image->blocks), sizeof *wanted);
    for (int i = 0; bands && i < image->bands; i++)
        bands[i] = gdal.GDALGetRasterBand(dataset, i + 1);
    const RunResult result =
        bands && wanted ? write_new_blocks(&copy, noted_area, wanted) : RUN_ABANDONED;
    free(bands);
    free(wanted);
    return result != RUN_WRITE_FAILED;
}
