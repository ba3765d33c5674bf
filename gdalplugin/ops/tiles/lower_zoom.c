#include "gdalplugin/ops/tiles/lower_zoom.h"

#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiles/driver_image.h"
#include "gdalplugin/ops/overview/self_test.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/resample/reads.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define OFFSET_TOLERANCE 1e-3

/* Stock's chunks of a larger read follow the mosaic's blocks, which its stand-in does not have. */
enum { LARGEST_WHOLE_READ = 512 };

/* A column or a row of the zoom, against the mosaic. */
typedef struct {
    double edges[2];
    Sampling sampling;
    bool is_inside;
} TileSide;

static int tiles_along(Window tiles, int axis)
{
    return axis ? tiles.height : tiles.width;
}

static int pixels_along(const Zoom *zoom, int axis)
{
    return tiles_along(zoom->tiles, axis) * zoom->matrix.tile_size[axis];
}

static double first_edge(const Zoom *zoom, int axis, int index)
{
    return tile_edge(&zoom->matrix, axis, (axis ? zoom->tiles.y : zoom->tiles.x) + index);
}

static TileSide side_of(const LowerZoom *lower, int axis, int index)
{
    const TileMatrix *matrix = &lower->zoom->matrix;
    const double begin = first_edge(lower->zoom, axis, index);
    const double end = begin + matrix->step[axis] * matrix->tile_size[axis];
    const double step = lower->above->matrix.step[axis];
    const double origin = first_edge(lower->above, axis, 0);
    const double limit = origin + step * pixels_along(lower->above, axis);
    const double offset = (begin - origin) / step;
    const double size = (end - begin) / step;
    return (TileSide){{begin, end},
                      {(int)(offset + OFFSET_TOLERANCE), (int)(size + 0.5), offset, size,
                       matrix->tile_size[axis]},
                      axis ? begin <= origin && end >= limit : begin >= origin && end <= limit};
}

static Extent inside_along(const LowerZoom *lower, int axis)
{
    const int size = lower->zoom->matrix.tile_size[axis];
    Extent inside = {0, 0};
    for (int i = 0; i < tiles_along(lower->zoom->tiles, axis); i++)
        if (side_of(lower, axis, i).is_inside)
            inside = extent_union(inside, (Extent){i * size, size});
    return inside;
}

Window lower_zoom_inside(const LowerZoom *lower)
{
    return window_of(inside_along(lower, 0), inside_along(lower, 1));
}

static bool halves_along(const LowerZoom *lower, int axis)
{
    const int size = lower->zoom->matrix.tile_size[axis];
    const double first = round(side_of(lower, axis, 0).sampling.exact_offset / 2) * 2;
    bool halves = pixels_along(lower->above, axis) % 2 == 0;
    for (int i = 0; halves && i < tiles_along(lower->zoom->tiles, axis); i++) {
        const Sampling sampling = side_of(lower, axis, i).sampling;
        halves = fabs(sampling.exact_offset - (first + 2.0 * i * size)) < OFFSET_TOLERANCE / 4 &&
                 fabs(sampling.exact_size - 2 * size) < OFFSET_TOLERANCE / 4;
    }
    return halves;
}

static bool is_read_whole(const LowerZoom *lower)
{
    return EQUAL(lower->format->driver, "WEBP");
}

const char *lower_zoom_unsupported(const LowerZoom *lower)
{
    const int *size = lower->zoom->matrix.tile_size;
    if (lower->method == RESAMPLE_NEAREST &&
        gdal.CPLGetConfigOption("GDAL_RASTERIO_RESAMPLING", NULL))
        return "GDAL_RASTERIO_RESAMPLING takes the place of nearest";
    if (!gdal.GDALGetDriverByName("VRT"))
        return "GDAL lacks its VRT driver";
    if (lower->method == RESAMPLE_NEAREST)
        return halves_along(lower, 0) && halves_along(lower, 1)
                   ? NULL
                   : "a zoom that is made by nearest is not exactly half of the one above";
    if (lower->method == RESAMPLE_RMS || lower->method >= RESAMPLE_GAUSS)
        return "GDAL warps each tile of the lower zooms with this method";
    if (lower->format->palette && lower->method != RESAMPLE_MODE)
        return "GDAL warns against this method on this palette";
    if (is_read_whole(lower) && max_int(size[0], size[1]) > LARGEST_WHOLE_READ)
        return "WEBP tiles of lower zooms are larger than 512 pixels";
    return NULL;
}

/* ---- The mosaic, for GDAL to look at ---- */

static void close_dataset(void *dataset)
{
    gdal.GDALClose(dataset);
}

static bool add_band(GDALDatasetH dataset, const LowerZoom *lower, void *zeros)
{
    const TileFormat *format = lower->format;
    const int index = gdal.GDALGetRasterCount(dataset);
    char pointer[48];
    (void)snprintf(pointer, sizeof pointer, "DATAPOINTER=%p", zeros);
    char *options[] = {pointer, "PIXELOFFSET=1", "LINEOFFSET=1", NULL};
    if (gdal.GDALAddBand(dataset, (GDALDataType)lower->mosaic->type, options) != CE_None)
        return false;
    tile_format_mark_band(format, gdal.GDALGetRasterBand(dataset, index + 1), index);
    return true;
}

/* Like GDAL's MosaicDataset. Its rows overlap in a few bytes, which only a dry run reads. */
static GDALDatasetH open_mosaic(Graph *graph, const LowerZoom *lower, GDALRasterBandH *bands)
{
    const Window area = lower->mosaic->area;
    void *zeros = graph_alloc(graph, (size_t)area.width + (size_t)area.height + sizeof(double), 1);
    GDALDatasetH dataset =
        zeros ? graph_own(graph,
                          gdal.GDALCreate(gdal.GDALGetDriverByName("MEM"), "", area.width,
                                          area.height, 0, GDT_Byte, NULL),
                          close_dataset)
              : NULL;
    if (!dataset)
        return NULL;
    for (int i = 0; i < lower->mosaic->bands; i++) {
        if (!add_band(dataset, lower, zeros))
            return graph_refuse(graph, OUT_OF_HOST_MEMORY);
        bands[i] = gdal.GDALGetRasterBand(dataset, i + 1);
    }
    const Zoom *above = lower->above;
    gdal.GDALSetGeoTransform(dataset,
                             (double[]){first_edge(above, 0, 0), above->matrix.step[0], 0,
                                        first_edge(above, 1, 0), 0, above->matrix.step[1]});
    gdal.GDALSetMetadataItem(dataset, "INTERLEAVE", "PIXEL", "IMAGE_STRUCTURE");
    return stand_in_for(graph, bands, lower->mosaic, true) ? dataset : NULL;
}

/* ---- The tiles ---- */

typedef struct {
    Graph *graph;
    const LowerZoom *lower;
    NodeOfBands node_of_bands;
    Tiling tiles;
    GDALDatasetH mosaic;
    GDALRasterBandH bands[MOST_TILE_BANDS];
} ZoomBuilder;

static TileSide side_at(const ZoomBuilder *builder, Window tile, int axis)
{
    return side_of(builder->lower, axis, axis ? tile.y / tile.height : tile.x / tile.width);
}

/* As GDALDataset::IRasterIO: it convolves the first bands together, as far as they share a mask. */
static void list_members(const ZoomBuilder *builder, Member *members, int count)
{
    GDALRasterBandH first = builder->bands[0];
    const int flags = gdal.GDALGetMaskFlags(first);
    bool together = count > 1 && is_convolution(builder->lower->method) && flags != GMF_NODATA;
    for (int i = 0; i < count; i++) {
        GDALRasterBandH band = builder->bands[i];
        together &= (flags == GMF_ALL_VALID && gdal.GDALGetMaskFlags(band) == GMF_ALL_VALID) ||
                    gdal.GDALGetMaskBand(band) == gdal.GDALGetMaskBand(first);
        members[i] = (Member){band, together};
    }
}

/* GDAL reads each of these with one RasterIO. */
static Node *inner_tiles_node(const ZoomBuilder *builder, Window inside)
{
    const LowerZoom *lower = builder->lower;
    const Tiling tiles = tiling_part(&builder->tiles, inside);
    Placement *placements = array_zeroed((size_t)tiling_count(&tiles), sizeof *placements);
    if (!placements)
        return graph_refuse(builder->graph, OUT_OF_HOST_MEMORY);
    for (int i = 0; i < tiling_count(&tiles); i++) {
        const Window tile = tiling_tile(&tiles, i);
        placements[i] =
            (Placement){{side_at(builder, tile, 0).sampling, side_at(builder, tile, 1).sampling},
                        tile.x,
                        tile.y};
    }
    Member members[MOST_TILE_BANDS];
    list_members(builder, members, lower->mosaic->bands);
    const Reads reads = {lower->method,
                         lower->mosaic->type,
                         members,
                         lower->mosaic->bands,
                         placements,
                         tiling_count(&tiles),
                         lower->above->matrix.tile_size[0]};
    Node *node = reads_node(builder->graph, &reads, false, builder->node_of_bands);
    free(placements);
    return node;
}

static GDALDatasetH translate_tile(const ZoomBuilder *builder, Window tile)
{
    const TileSide x = side_at(builder, tile, 0);
    const TileSide y = side_at(builder, tile, 1);
    char text[256];
    gdal.CPLsnprintf(text, sizeof text,
                     "-q -of VRT -r %s -projwin %.17g %.17g %.17g %.17g -outsize %d %d",
                     method_name(builder->lower->method), x.edges[0], y.edges[0], x.edges[1],
                     y.edges[1], tile.width, tile.height);
    char **words = gdal.CSLTokenizeString(text);
    GDALTranslateOptions *options = gdal.GDALTranslateOptionsNew(words, NULL);
    GDALDatasetH vrt = options ? gdal.GDALTranslate("", builder->mosaic, options, NULL) : NULL;
    gdal.GDALTranslateOptionsFree(options);
    gdal.CSLDestroy(words);
    return graph_own(builder->graph, vrt, close_dataset);
}

/* GDAL pads such a tile with a VRT, which the PNG and JPEG drivers read row by row. */
static Node *outer_tile_node(const ZoomBuilder *builder, Window tile)
{
    const Node *mosaic = builder->lower->mosaic;
    GDALDatasetH vrt = translate_tile(builder, tile);
    if (!vrt)
        return NULL;
    GDALRasterBandH bands[MOST_TILE_BANDS];
    for (int i = 0; i < mosaic->bands; i++)
        bands[i] = gdal.GDALGetRasterBand(vrt, i + 1);
    const Window area = dataset_extent(vrt);
    const Tiling reads =
        tiling_make(area, area.width, is_read_whole(builder->lower) ? area.height : 1);
    return builder->node_of_bands(
        builder->graph, &(BandReads){{bands, mosaic->bands, NULL, quickest_asking(mosaic->bands)},
                                     mosaic->type,
                                     area,
                                     .windows = &reads});
}

static Layer layer_of(Node *input, Window window, int across, int down)
{
    Layer layer = {window, across, down, input, .bands = input->bands};
    plain_map(input->type, input->type, &layer.map);
    return layer;
}

static Node *pasted(const ZoomBuilder *builder, const void *background, const Layer *layers,
                    int count)
{
    const Node *mosaic = builder->lower->mosaic;
    return paste_node(
        builder->graph,
        (Node){.area = builder->tiles.area, .bands = mosaic->bands, .type = mosaic->type},
        background, layers, count);
}

static Node *resampled_zoom(const ZoomBuilder *builder)
{
    const Window inside = lower_zoom_inside(builder->lower);
    const Tiling inner = tiling_part(&builder->tiles, inside);
    Layer *layers = graph_alloc(builder->graph,
                                (size_t)(tiling_count(&builder->tiles) - tiling_count(&inner)) + 1,
                                sizeof *layers);
    int count = 0;
    if (layers && !window_is_empty(inside)) {
        Node *node = inner_tiles_node(builder, inside);
        if (!node)
            return NULL;
        layers[count++] = layer_of(node, inside, 0, 0);
    }
    for (int i = 0; layers && i < tiling_count(&builder->tiles); i++) {
        const Window tile = tiling_tile(&builder->tiles, i);
        if (window_holds(inside, tile))
            continue;
        Node *node = outer_tile_node(builder, tile);
        if (!node)
            return NULL;
        layers[count++] = layer_of(node, tile, -tile.x, -tile.y);
    }
    return layers ? pasted(builder, NULL, layers, count) : NULL;
}

/* RasterIO takes the second pixel of each pair. */
static AxisSpan span_of_pairs(const LowerZoom *lower, int axis)
{
    const int shift = (int)round(side_of(lower, axis, 0).sampling.exact_offset / 2);
    const int above = pixels_along(lower->above, axis);
    return (AxisSpan){chunk_extent(-shift, above / 2 - shift, 0, pixels_along(lower->zoom, axis)),
                      {0, above},
                      shift,
                      .source_shift = 1,
                      .ratio = 2};
}

static Node *nearest_zoom(const ZoomBuilder *builder)
{
    const LowerZoom *lower = builder->lower;
    const PixelType type = lower->mosaic->type;
    struct {
        AxisSpan x, y;
        Grid grid;
        Layout layout;
        Channel channels[MOST_TILE_BANDS];
    } *own = graph_alloc(builder->graph, 1, sizeof *own);
    if (!own)
        return NULL;
    own->x = span_of_pairs(lower, 0);
    own->y = span_of_pairs(lower, 1);
    own->grid = (Grid){{&own->x, 1, 1}, .y = {&own->y, 1, 1}};
    own->layout = (Layout){&own->grid, .count = 1};
    double background[MOST_TILE_BANDS];
    for (int i = 0; i < lower->mosaic->bands; i++) {
        own->channels[i] =
            (Channel){builder->bands[i],
                      NULL,
                      &own->layout,
                      {RESAMPLE_NEAREST, type, type, .nbits_from = builder->bands[i]}};
        store_sample(type, background, (size_t)i,
                     lower->format->nodata ? *lower->format->nodata : 0);
    }
    const ResampleTask task = {own->channels, lower->mosaic->bands, grid_output(&own->grid),
                               .passes_self_test = overviews_pass_self_test};
    if (window_is_empty(task.area))
        return pasted(builder, background, NULL, 0);
    Node *node = resample_node(builder->graph, &task, builder->node_of_bands);
    if (!node)
        return NULL;
    const Layer layer = layer_of(node, task.area, 0, 0);
    return pasted(builder, background, &layer, 1);
}

Node *lower_zoom_node(Graph *graph, const LowerZoom *lower, NodeOfBands node_of_bands)
{
    const Zoom *zoom = lower->zoom;
    ZoomBuilder builder = {
        graph, lower, node_of_bands,
        .tiles = tiling_make((Window){0, 0, pixels_along(zoom, 0), pixels_along(zoom, 1)},
                             zoom->matrix.tile_size[0], zoom->matrix.tile_size[1])};
    builder.mosaic = open_mosaic(graph, lower, builder.bands);
    if (!builder.mosaic)
        return NULL;
    return lower->method == RESAMPLE_NEAREST ? nearest_zoom(&builder) : resampled_zoom(&builder);
}
