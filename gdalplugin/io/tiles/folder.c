#include "gdalplugin/io/tiles/folder.h"

#include <limits.h>

#include "gdalplugin/io/tiles/driver_image.h"
#include "gdalplugin/support/system.h"

typedef enum { TO_ROOT, TO_ZOOM, TO_COLUMN, TO_TILE, TO_DRAFT } PathEnd;

typedef struct {
    char text[PATH_MAX];
} TilePath;

/* The draft has stock's name, so that a resumed run replaces one that a killed run left. */
static TilePath path_of(const ZoomFolder *folder, Window tile, PathEnd end)
{
    const FolderRules *rules = folder->rules;
    const int column = folder->tiles.x + tile.x / folder->set.grid.tile_width;
    const int row = folder->tiles.y + tile.y / folder->set.grid.tile_height;
    int lengths[TO_DRAFT + 1] = {0};
    TilePath path;
    (void)snprintf(path.text, sizeof path.text, "%s%n/%d%n/%d%n/%d.%s%n.tmp.%s%n", rules->path,
                   &lengths[TO_ROOT], folder->zoom, &lengths[TO_ZOOM], column, &lengths[TO_COLUMN],
                   rules->counts_from_bottom ? folder->matrix_height - 1 - row : row,
                   rules->extension, &lengths[TO_TILE], rules->extension, &lengths[TO_DRAFT]);
    path.text[lengths[TO_DRAFT] < PATH_MAX ? lengths[end] : 0] = '\0';
    return path;
}

static bool exists(const ZoomFolder *folder, Window tile, PathEnd end)
{
    const TilePath path = path_of(folder, tile, end);
    VSIStatBufL status;
    return gdal.VSIStatExL(path.text, &status, VSI_STAT_EXISTS_FLAG) == 0;
}

bool zoom_folder_exists(const ZoomFolder *folder)
{
    return exists(folder, (Window){0}, TO_ZOOM);
}

bool zoom_folder_has_tile(const ZoomFolder *folder, Window tile)
{
    return exists(folder, tile, TO_TILE);
}

/* Makes the folder of the tile's column, and those above it. */
static void make_column(const ZoomFolder *folder, Window tile)
{
    for (PathEnd end = TO_ROOT; end <= TO_COLUMN; end++) {
        const TilePath path = path_of(folder, tile, end);
        gdal.VSIMkdir(path.text, 0755);
    }
}

/* As GenerateTile and GenerateOverviewTile. */
static TileFormat choose_format(const TileSet *set, Window tile, unsigned content)
{
    const ZoomFolder *folder = (const ZoomFolder *)set;
    const FolderRules *rules = folder->rules;
    TileFormat format = rules->format;
    const bool is_blank = rules->has_alpha && !(content & TILE_IS_VISIBLE);
    if (is_blank && rules->skips_blank)
        format.bands = 0;
    for (int i = 0; is_blank && folder->clears_blank && content & TILE_HAS_DATA && i < format.bands;
         i++)
        format.from[i] = BAND_OF_ZEROS;
    if (rules->has_alpha && !rules->keeps_opaque_alpha && !(content & TILE_SEES_THROUGH) &&
        window_holds(folder->may_be_opaque, tile))
        format.bands--;
    return format;
}

/* A tile has its name only when it is whole. */
static void store(const TileSet *set, Lane *lane, Window tile, Bytes image)
{
    const ZoomFolder *folder = (const ZoomFolder *)set;
    const TilePath draft = path_of(folder, tile, TO_DRAFT);
    const TilePath path = path_of(folder, tile, TO_TILE);
    VSILFILE *file = gdal.VSIFOpenL(draft.text, "wb");
    if (!file) {
        make_column(folder, tile);
        file = gdal.VSIFOpenL(draft.text, "wb");
    }
    const bool is_written = file && gdal.VSIFWriteL(image.data, 1, image.size, file) == image.size;
    const bool is_stored = file && gdal.VSIFCloseL(file) == 0 && is_written &&
                           gdal.VSIRename(draft.text, path.text) == 0;
    free(image.data);
    if (file && !is_stored)
        gdal.VSIUnlink(draft.text);
    if (!is_stored)
        lane_fail(lane, "%s cannot be written", path.text);
}

/* GenerateOverviewTile makes the folders first. It looks at a padded tile only after writing it,
 * and a driver that needs no draft has by then replaced the old one. */
static void leave_out(const TileSet *set, Window tile)
{
    const ZoomFolder *folder = (const ZoomFolder *)set;
    if (!folder->is_lower)
        return;
    make_column(folder, tile);
    const TilePath path = path_of(folder, tile, TO_TILE);
    if (!window_holds(folder->may_be_opaque, tile) &&
        gdal.GDALGetMetadataItem(gdal.GDALGetDriverByName(folder->rules->format.driver),
                                 "DCAP_CREATE_ONLY_VISIBLE_AT_CLOSE_TIME", NULL))
        gdal.VSIUnlink(path.text);
}

void zoom_folder_open(ZoomFolder *folder, int tile_width, int tile_height)
{
    const Window area = {0, 0, folder->tiles.width * tile_width,
                         folder->tiles.height * tile_height};
    folder->set = (TileSet){tiling_make(area, tile_width, tile_height), area, choose_format, store,
                            leave_out};
}

/* As MosaicRasterBand::IReadBlock. */
static bool read_tile(const ZoomFolder *folder, Window tile, const HostBuffer *part)
{
    const TilePath path = path_of(folder, tile, TO_TILE);
    const char *const drivers[] = {folder->rules->format.driver, NULL};
    GDALDatasetH image =
        gdal.GDALOpenEx(path.text, GDAL_OF_RASTER | GDAL_OF_INTERNAL, drivers, NULL, NULL);
    const int stored = image ? gdal.GDALGetRasterCount(image) : 0;
    int from[MOST_TILE_BANDS];
    for (int band = 0; band < part->bands; band++)
        from[band] = band < stored             ? band
                     : image && band == stored ? BAND_OF_EXTENT
                                               : BAND_OF_ZEROS;
    const bool is_read = (image || !zoom_folder_has_tile(folder, tile)) &&
                         driver_image_read(image, tile, from, part);
    if (image)
        gdal.GDALClose(image);
    return is_read;
}

bool zoom_folder_read(const ZoomFolder *folder, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    const Tiling tiles = tiling_around(&folder->set.grid, buffer->area);
    TileSettings settings;
    tile_settings_begin(&settings);
    for (int i = 0; i < tiling_count(&tiles) && lane_ok(lane); i++) {
        const Window tile = tiling_tile(&tiles, i);
        const HostBuffer part = host_buffer_part(buffer, window_intersection(tile, buffer->area));
        if (!read_tile(folder, tile, &part)) {
            const TilePath path = path_of(folder, tile, TO_TILE);
            lane_fail(lane, "%s cannot be read", path.text);
        }
    }
    tile_settings_end(&settings);
    job_add_time(lane_job(lane), STAGE_READ, began);
    job_count(lane_job(lane), "tiles_decoded", (uint64_t)tiling_count(&tiles));
    return lane_ok(lane);
}
