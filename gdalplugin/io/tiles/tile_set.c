#include "gdalplugin/io/tiles/tile_set.h"

#include "gdalplugin/io/sink.h"
#include "gdalplugin/io/tiles/driver_image.h"
#include "gdalplugin/io/tiles/png.h"
#include "gdalplugin/io/tiff/kernel_coding.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* For a byte of pixels on one core. */
#define PNG_NS 35.0
#define JPEG_NS 2.0
#define WEBP_NS 25.0
#define CHECKSUM_AND_WRITE_NS 1.0

/* One call of tile_set_write(). */
typedef struct {
    const TileSet *set;
    Lane *lane;
    TiledRaster pixels;
    Tiling tiles;
    TileFormat *formats; /* these three have room for every tile */
    Bytes *images;
    int *chosen;
} TileBatch;

bool png_options_are_plain(char **options)
{
    const int level = (int)list_number(options, "ZLEVEL", DEFAULT_DEFLATE_LEVEL);
    int others = gdal.CSLCount(options);
    others -= gdal.CSLFetchNameValue(options, "ZLEVEL") != NULL;
    others -= gdal.CSLFetchNameValue(options, "_INTERNAL_DATASET") != NULL;
    return others == 0 && level >= 1 && level <= DEFAULT_DEFLATE_LEVEL;
}

static bool kernels_may_encode(const char *driver, char **options, const Options *own)
{
    return own->encodes_by_kernels && EQUAL(driver, "PNG") && png_options_are_plain(options) &&
           png_is_available();
}

Estimate tiles_estimate(const char *driver, char **options, const Options *own, double bytes)
{
    const double ns = EQUAL(driver, "PNG") ? PNG_NS : EQUAL(driver, "JPEG") ? JPEG_NS : WEBP_NS;
    const bool by_kernels = kernels_may_encode(driver, options, own);
    return (Estimate){.stock_seconds = 1e-9 * ns * bytes,
                      .lane_seconds = 1e-9 * (by_kernels ? CHECKSUM_AND_WRITE_NS : ns) * bytes,
                      .host_seconds = by_kernels ? 1e-9 * ns * bytes : 0,
                      .bytes = bytes};
}

static bool suits_kernels(const TileBatch *batch, const TileFormat *format)
{
    for (int band = 0; band < format->bands; band++)
        if (format->from[band] != band)
            return false;
    return !format->nodata && !format->palette &&
           kernels_may_encode(format->driver, format->options, &lane_job(batch->lane)->options);
}

static bool choose_formats(const TileBatch *batch)
{
    Lane *lane = batch->lane;
    const int count = tiling_count(&batch->tiles);
    const size_t bytes = (size_t)count * sizeof(unsigned);
    const SurveyArgs args = {batch->pixels, lane_alloc(lane, bytes)};
    lane_fill(lane, args.contents, 0, bytes);
    lane_launch_teams(lane, &survey_tiles, &args, batch->pixels.height, count);
    unsigned *contents = lane_staging(lane, bytes);
    if (!contents || !lane_download(lane, contents, args.contents, bytes))
        return false;
    for (int i = 0; i < count; i++)
        batch->formats[i] =
            batch->set->choose_format(batch->set, tiling_tile(&batch->tiles, i), contents[i]);
    return true;
}

/* The blocks of one launch have one size. */
static bool encode_by_kernels(const TileBatch *batch, int bands)
{
    int count = 0;
    for (int i = 0; i < tiling_count(&batch->tiles); i++)
        if (batch->formats[i].bands == bands && suits_kernels(batch, &batch->formats[i]))
            batch->chosen[count++] = i;
    return count == 0 ||
           png_encode(batch->lane,
                      (PngRowsArgs){batch->pixels, batch->chosen, bands, .to.count = count},
                      batch->images);
}

static bool encode_by_drivers(const TileBatch *batch)
{
    HostBuffer pixels = {0};
    for (int i = 0; i < tiling_count(&batch->tiles); i++) {
        if (batch->formats[i].bands == 0 || batch->images[i].data)
            continue;
        if (!pixels.data && !download_raster(batch->lane, &batch->pixels.raster, &pixels))
            return false;
        const double began = seconds_now();
        const HostBuffer tile = host_buffer_part(&pixels, tiling_tile(&batch->tiles, i));
        batch->images[i] = driver_image(&batch->formats[i], &tile, batch->set->extent);
        job_add_time(lane_job(batch->lane), STAGE_WRITE, began);
        job_count(lane_job(batch->lane), "tiles_by_driver", 1);
        if (!batch->images[i].data)
            return lane_fail(batch->lane, "the %s driver objects to a tile",
                             batch->formats[i].driver);
    }
    return true;
}

/* Takes the images, also if the lane has failed. */
static bool store_images(const TileBatch *batch)
{
    const TileSet *set = batch->set;
    const double began = seconds_now();
    for (int i = 0; batch->images && i < tiling_count(&batch->tiles); i++) {
        const Window tile = tiling_tile(&batch->tiles, i);
        if (!lane_ok(batch->lane))
            free(batch->images[i].data);
        else if (batch->images[i].data)
            set->store(set, batch->lane, tile, batch->images[i]);
        else if (set->leave_out)
            set->leave_out(set, tile);
    }
    job_add_time(lane_job(batch->lane), STAGE_WRITE, began);
    return lane_ok(batch->lane);
}

static Raster padded(Lane *lane, const Raster *raster, Window window)
{
    if (window_equal(window, raster->window))
        return *raster;
    const Raster whole = lane_alloc_raster(lane, window, raster->bands, raster->type);
    lane_fill(lane, whole.samples, 0, raster_bytes(&whole));
    lane_copy(lane, &whole, raster);
    return whole;
}

bool tile_set_write(const TileSet *set, Lane *lane, const Raster *raster)
{
    const Tiling tiles = tiling_around(&set->grid, raster->window);
    const size_t count = (size_t)tiling_count(&tiles);
    const TileBatch batch = {
        set,
        lane,
        {padded(lane, raster, tiles.area), tiles.tile_width, tiles.tile_height},
        tiles,
        array_zeroed(count, sizeof(TileFormat)),
        array_zeroed(count, sizeof(Bytes)),
        array_zeroed(count, sizeof(int))};
    bool encoded = batch.formats && batch.images && batch.chosen
                       ? choose_formats(&batch)
                       : lane_fail(lane, OUT_OF_HOST_MEMORY);
    for (int bands = 1; encoded && bands <= raster->bands; bands++)
        encoded = encode_by_kernels(&batch, bands);
    encoded = encoded && encode_by_drivers(&batch);
    const bool stored = store_images(&batch);
    free(batch.formats);
    free(batch.images);
    free(batch.chosen);
    return encoded && stored;
}
