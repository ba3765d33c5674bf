#include "gdalplugin/io/tiles/table.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiles/driver_image.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

enum { SQL_ROW = 100, SQL_DONE = 101, TILES_PER_TRANSACTION = 1000 };

#define OF_ZOOM "FROM \"%w\" WHERE zoom_level = %d"

/* A tile's row, on its way between a lane and the calling thread. */
typedef struct {
    const TileTable *table;
    Window tile;
    Bytes image;
} TileRow;

/* ---- On the calling thread ---- */

/* Takes a statement from sql_format(). `given` is its parameter, and `found` gets the first column
 * of its first row; each may be NULL. Returns SQLite's code. */
static int run_sql(const TileTable *table, char *text, const Bytes *given, Bytes *found)
{
    void *statement = NULL;
    int code = internals.sql_prepare(table->own->methods->database(table->own), text, -1,
                                     &statement, NULL);
    if (!code && given)
        code = internals.sql_bind_blob(statement, 1, given->data, (int)given->size, NULL);
    if (!code)
        code = internals.sql_step(statement);
    const void *blob = code == SQL_ROW && found ? internals.sql_blob(statement, 0) : NULL;
    if (blob && !bytes_append(found, blob, (size_t)internals.sql_blob_bytes(statement, 0)))
        code = 0;
    internals.sql_finalize(statement);
    internals.sql_free(text);
    return code;
}

/* The tile's column or row in the matrix, counted from the top. */
static int index_of(const TileTable *table, Window tile, int axis)
{
    const int size = axis ? tile.height : tile.width;
    return table->own->shift[axis].tiles +
           ((axis ? tile.y : tile.x) + table->own->shift[axis].pixels) / size;
}

static bool is_in_matrix(const TileTable *table, Window tile)
{
    for (int axis = 0; axis < 2; axis++)
        if (index_of(table, tile, axis) < 0 ||
            index_of(table, tile, axis) >= table->own->matrix_size[axis])
            return false;
    return true;
}

/* As WriteTileInternal. GDAL's next flush commits the last transaction. */
static bool join_transaction(TileTableLayout *own)
{
    TileTableLayout *file = own->parent ? own->parent : own;
    if (file->uncommitted == TILES_PER_TRANSACTION)
        file->uncommitted = file->methods->commit(file) == OGRERR_NONE ? 0 : -1;
    if (file->uncommitted < 0)
        return false;
    if (file->uncommitted++ == 0)
        file->methods->begin(file);
    file->has_changed = true;
    for (int i = 0; i < COUNT_OF(own->cached); i++)
        own->cached[i].row = own->cached[i].column = own->cached[i].place = -1;
    return true;
}

static bool insert_row(void *argument)
{
    const TileRow *row = argument;
    TileTableLayout *own = row->table->own;
    const int x = index_of(row->table, row->tile, 0);
    const int y = own->methods->stored_row(own, index_of(row->table, row->tile, 1));
    if (!join_transaction(own))
        return false;
    char *text = internals.sql_format("INSERT OR REPLACE INTO \"%w\" (zoom_level, tile_column, "
                                      "tile_row, tile_data) VALUES (%d, %d, %d, ?)",
                                      own->table.text, own->zoom, x, y);
    if (run_sql(row->table, text, &row->image, NULL) == SQL_DONE)
        return true;
    gdal.CPLError(CE_Failure, CPLE_AppDefined,
                  "Cannot store the tile of zoom %d, column %d, row %d: %s", own->zoom, x, y,
                  internals.sql_error(own->methods->database(own)));
    return false;
}

static bool select_row(void *argument)
{
    TileRow *row = argument;
    TileTableLayout *own = row->table->own;
    char *text =
        internals.sql_format("SELECT tile_data " OF_ZOOM " AND tile_column = %d AND tile_row = %d",
                             own->table.text, own->zoom, index_of(row->table, row->tile, 0),
                             own->methods->stored_row(own, index_of(row->table, row->tile, 1)));
    row->image.size = 0;
    const int code = run_sql(row->table, text, NULL, &row->image);
    return code == SQL_DONE || (code == SQL_ROW && row->image.size > 0);
}

void tile_table_clear(const TileTable *table)
{
    run_sql(table,
            internals.sql_format("DELETE " OF_ZOOM, table->own->table.text, table->own->zoom), NULL,
            NULL);
}

/* ---- Writing ---- */

static TileFormat format_of(const TileTable *table, bool is_partial, bool is_opaque)
{
    const TableFormat kind = table->own->format;
    const bool is_png =
        kind == TILES_PNG || (kind == TILES_PNG_OR_JPEG && (is_partial || !is_opaque));
    const bool is_webp = kind == TILES_WEBP;
    const bool is_gray = table->bands <= 2;
    TileFormat format = {is_png    ? "PNG"
                         : is_webp ? "WEBP"
                                   : "JPEG",
                         .options = (char **)(is_png ? table->png_options : table->lossy_options)};
    /* Gray with alpha is JPEG's three colours too. */
    const bool stays_gray = is_gray && (is_png || (!is_webp && table->bands == 1));
    for (; format.bands < (stays_gray ? 1 : 3); format.bands++)
        format.from[format.bands] = is_gray ? 0 : format.bands;
    if ((is_png || is_webp) && (is_partial || !is_opaque))
        format.from[format.bands++] = is_partial ? BAND_OF_EXTENT : table->bands - 1;
    return format;
}

TileFormat tile_table_usual_format(const TileTable *table)
{
    return format_of(table, false, true);
}

/* As WriteTileInternal. */
static TileFormat choose_format(const TileSet *set, Window tile, unsigned content)
{
    const TileTable *table = (const TileTable *)set;
    const bool has_alpha = table->bands % 2 == 0;
    const bool is_blank = !(content & (has_alpha ? TILE_IS_VISIBLE : TILE_HAS_DATA));
    if ((is_blank && table->drops_blank) || !is_in_matrix(table, tile))
        return (TileFormat){0};
    return format_of(table, !has_alpha && !window_holds(set->extent, tile),
                     !has_alpha || !(content & TILE_SEES_THROUGH));
}

static void free_row(void *row)
{
    free(((TileRow *)row)->image.data);
    free(row);
}

static void store(const TileSet *set, Lane *lane, Window tile, Bytes image)
{
    TileRow *row = malloc(sizeof *row);
    if (!row) {
        free(image.data);
        lane_fail(lane, OUT_OF_HOST_MEMORY);
        return;
    }
    *row = (TileRow){(const TileTable *)set, tile, image};
    lane_write_later(lane, insert_row, free_row, row, image.capacity);
}

bool tile_table_flush(const TileTable *table)
{
    bool flushed = true;
    for (int i = 0; i < table->bands; i++)
        flushed &=
            gdal.GDALFlushRasterCache(gdal.GDALGetRasterBand(table->dataset, i + 1)) == CE_None;
    return flushed;
}

const char *tile_table_check_writing(const TileTable *table)
{
    TileTableLayout *own = table->own;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool can_write = own->methods->can_write(own);
    error_trap_end(&trap);
    if (!can_write || !gdal.GDALGetDriverByName(format_of(table, false, true).driver) ||
        !gdal.GDALGetDriverByName(format_of(table, true, false).driver))
        return "GDAL cannot write the tiles";
    if (own->format == TILES_PNG8 || !own->png_has_two_bands)
        return "GDAL makes a palette for each tile";
    char *text = internals.sql_format("SELECT 1 " OF_ZOOM " LIMIT 1", own->table.text, own->zoom);
    return run_sql(table, text, NULL, NULL) == SQL_DONE ? NULL : "the zoom has tiles already";
}

/* ---- Reading ---- */

static bool decode_row(const TileRow *row, const HostBuffer *part)
{
    int from[MOST_TILE_BANDS] = {BAND_OF_ZEROS, BAND_OF_ZEROS, BAND_OF_ZEROS, BAND_OF_ZEROS};
    if (row->image.size == 0)
        return driver_image_read(NULL, row->tile, from, part);
    static const char *const drivers[] = {"JPEG", "PNG", "WEBP", NULL};
    char name[64];
    (void)snprintf(name, sizeof name, "/vsimem/gdal_cuda_row_%p", (const void *)row);
    gdal.VSIFCloseL(
        gdal.VSIFileFromMemBuffer(name, (GByte *)row->image.data, row->image.size, FALSE));
    GDALDatasetH image =
        gdal.GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, drivers, NULL, NULL);
    const int stored = image ? gdal.GDALGetRasterCount(image) : 0;
    for (int band = 0; band < part->bands; band++)
        from[band] = stored < 3 ? 0 : band;
    if (part->bands % 2 == 0)
        from[part->bands - 1] = stored % 2 == 0 ? stored - 1 : BAND_OF_EXTENT;
    const bool is_read = stored > 0 && stored <= (part->bands == 1 ? 2 : MOST_TILE_BANDS) &&
                         !gdal.GDALGetRasterColorTable(gdal.GDALGetRasterBand(image, 1)) &&
                         driver_image_read(image, row->tile, from, part);
    if (image)
        gdal.GDALClose(image);
    gdal.VSIUnlink(name);
    return is_read;
}

bool tile_table_read(const TileTable *table, Lane *lane, const HostBuffer *buffer)
{
    const double began = seconds_now();
    const Tiling tiles = tiling_around(&table->set.grid, buffer->area);
    TileRow row = {.table = table};
    for (int i = 0; i < tiling_count(&tiles) && lane_ok(lane); i++) {
        row.tile = tiling_tile(&tiles, i);
        row.image.size = 0;
        if (is_in_matrix(table, row.tile) && !lane_on_caller(lane, select_row, &row))
            break;
        const HostBuffer part =
            host_buffer_part(buffer, window_intersection(row.tile, buffer->area));
        TileSettings settings;
        tile_settings_begin(&settings);
        if (!decode_row(&row, &part))
            lane_fail(lane, "a tile is damaged, or has a palette");
        tile_settings_end(&settings);
    }
    free(row.image.data);
    job_add_time(lane_job(lane), STAGE_READ, began);
    job_count(lane_job(lane), "tiles_decoded", (uint64_t)tiling_count(&tiles));
    return lane_ok(lane);
}

/* ---- Opening ---- */

bool is_tile_table(GDALDatasetH dataset)
{
    return dataset &&
           (object_is(dataset, "GDALGeoPackageDataset") || object_is(dataset, "MBTilesDataset"));
}

static bool layout_holds(const TileTableLayout *own, Window block)
{
    return own && own->type == GDT_Byte && own->sample_bytes == 1 && own->zoom >= 0 &&
           own->format <= TILES_WEBP && own->shift[0].pixels >= 0 &&
           own->shift[0].pixels < block.width && own->shift[1].pixels >= 0 &&
           own->shift[1].pixels < block.height;
}

const char *tile_table_open(TileTable *table, GDALDatasetH dataset)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    if (band_type(band) != PIXEL_U8)
        return "the tiles hold elevations";
    const Window block = block_extent(band);
    TileTableLayout *own = object_base(dataset, "GDALGPKGMBTilesLikePseudoDataset");
    if (gdal_has(OF_A_LATER_SERIES) || !internals.sql_step || !layout_holds(own, block))
        return "the tiles of this GDAL cannot be reached";
    if (gdal.GDALGetRasterColorTable(band) || band_has_nonzero_nodata(band) || own->filter.length)
        return "the tiles have a palette, a nodata value other than 0, or a filter";
    const Window extent = dataset_extent(dataset);
    const int across = own->shift[0].pixels;
    const int down = own->shift[1].pixels;
    const Window whole = {0, 0,
                          (across + extent.width + block.width - 1) / block.width * block.width,
                          (down + extent.height + block.height - 1) / block.height * block.height};
    const Tiling grid = tiling_make(whole, block.width, block.height);
    const int bands = gdal.GDALGetRasterCount(dataset);
    *table =
        (TileTable){{tiling_moved(&grid, -across, -down), extent, choose_format, .store = store},
                    dataset,
                    own,
                    bands,
                    across || down,
                    bands % 2 == 0 || gdal_has(TILE_TABLES_DROP_ZEROS),
                    .lossy_options = {"_INTERNAL_DATASET=YES", table->quality},
                    {"_INTERNAL_DATASET=YES", table->zlevel}};
    (void)snprintf(table->quality, sizeof table->quality, "QUALITY=%d", own->quality);
    (void)snprintf(table->zlevel, sizeof table->zlevel, "ZLEVEL=%d", own->zlevel);
    return NULL;
}
