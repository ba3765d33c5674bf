#include "gdalplugin/io/read_rule.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/band_aliases.h"
#include "gdalplugin/io/vrt_description.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* A mosaic's files lie anywhere, and a square of this side cuts through few of them. */
enum { MOSAIC_TILE_SIDE = 1024, FEW_PIXELS = 512 * 512 };

static const char *const VIRTUAL_DRIVERS[] = {"VRT", "GTI", "GDALG", "DERIVED", "STACIT"};
static const char *const BLOCK_DRIVERS[] = {"GTiff", "MEM",  "JP2OpenJPEG", "JP2KAK",
                                            "HFA",   "ENVI", "EHdr",        "SRTMHGT"};
static const char *const ROW_DRIVERS[] = {"PNG", "JPEG"};

/* Opening each file of a mosaic would cost more than it could gain. */
static const char *const BLOCK_ENDINGS[] = {".tif", ".tiff", ".jp2", ".img", ".hgt"};
static const char *const ROW_ENDINGS[] = {".png", ".jpg", ".jpeg"};

bool band_is_virtual(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band_original(band));
    return !dataset || is_among(driver_name(dataset), VIRTUAL_DRIVERS, COUNT_OF(VIRTUAL_DRIVERS));
}

static ReadFreedom freedom_of_stored(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    const char *driver = driver_name(dataset);
    /* GDAL shows one large compressed strip as blocks of a row. */
    if (object_is(band, "GTiffSplitBand") || object_is(band, "GTiffSplitBitmapBand") ||
        is_among(driver, ROW_DRIVERS, COUNT_OF(ROW_DRIVERS)))
        return READ_TOP_DOWN;
    /* Overviews and masks are datasets that no driver opened. */
    if (is_among(driver, BLOCK_DRIVERS, COUNT_OF(BLOCK_DRIVERS)) ||
        object_is(dataset, "GTiffDataset") || object_is(dataset, "MEMDataset"))
        return READ_FREELY;
    /* So a wrapper around anything may have no driver either. */
    return *driver ? READ_IN_STOCKS_PIECES : READ_AS_STOCK;
}

static double number_at(const CPLXMLNode *node, const char *path)
{
    return gdal.CPLAtof(gdal.CPLGetXMLValue(node, path, "0"));
}

/* Otherwise VRTSimpleSource::GetSrcDstWindow rounds in ways that depend on the request. */
static bool lies_on_the_grid(const CPLXMLNode *source)
{
    static const char *const numbers[] = {"SrcRect.xOff",  "SrcRect.yOff", "SrcRect.xSize",
                                          "SrcRect.ySize", "DstRect.xOff", "DstRect.yOff"};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (number_at(source, numbers[i]) != floor(number_at(source, numbers[i])))
            return false;
    return number_at(source, "SrcRect.xSize") == number_at(source, "DstRect.xSize") &&
           number_at(source, "SrcRect.ySize") == number_at(source, "DstRect.ySize");
}

/* If not, reading as a wider type gives values that the band's own cannot hold. */
static bool keeps_values(const CPLXMLNode *source, const char *band_type_name)
{
    static const char *const changes[] = {"ScaleOffset", "ScaleRatio", "Exponent", "LUT"};
    for (const CPLXMLNode *part = source->psChild; part; part = part->psNext)
        if (is_among(part->pszValue, changes, COUNT_OF(changes)))
            return false;
    /* GDAL names the type only of a source that it has opened. */
    return strcmp(gdal.CPLGetXMLValue(source, "SourceProperties.DataType", ""), band_type_name) ==
           0;
}

typedef struct {
    bool converts;
    ReadFreedom freedom;
    const CPLXMLNode *first_file;
} Mosaic;

static bool places_stored_pixels(const CPLXMLNode *source, Mosaic *mosaic)
{
    const CPLXMLNode *file = gdal.CPLGetXMLNode((CPLXMLNode *)source, "SourceFilename");
    const char *name = file ? gdal.CPLGetXMLValue(file, "", "") : "";
    const char *ending = strrchr(name, '.');
    const bool has_rows = is_among(ending, ROW_ENDINGS, COUNT_OF(ROW_ENDINGS));
    if (has_rows)
        mosaic->freedom = READ_IN_STOCKS_PIECES;
    if (!mosaic->first_file)
        mosaic->first_file = file;
    return (is_element(source, "SimpleSource") || is_element(source, "ComplexSource")) &&
           (has_rows || is_among(ending, BLOCK_ENDINGS, COUNT_OF(BLOCK_ENDINGS))) &&
           !strchr(name, '?') && !STARTS_WITH_CI(name, "DERIVED") && lies_on_the_grid(source);
}

static bool is_plain_mosaic(const CPLXMLNode *band, void *context)
{
    Mosaic *mosaic = context;
    const char *type = gdal.CPLGetXMLValue(band, "dataType", "Byte");
    const bool is_mask = !gdal.CPLGetXMLValue(band, "band", NULL);
    for (const CPLXMLNode *node = band->psChild; node; node = node->psNext)
        if (is_source_element(node) &&
            (!places_stored_pixels(node, mosaic) ||
             (mosaic->converts && !is_mask && !keeps_values(node, type))))
            return false;
    return true;
}

/* One file stands for all. Strips wider than a square would be decoded for each square. */
static ReadRule rule_of_files(GDALDatasetH vrt, const CPLXMLNode *file_name)
{
    ReadRule rule = {READ_FREELY, {0, 0, MOSAIC_TILE_SIDE, MOSAIC_TILE_SIDE}};
    char path[PATH_MAX];
    source_path(gdal.GDALGetDescription(vrt), file_name, path);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    GDALDatasetH file = gdal.GDALOpenEx(path, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
    if (file && gdal.GDALGetRasterCount(file) > 0) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(file, 1);
        const Window block = block_extent(band);
        if (block.width > MOSAIC_TILE_SIDE || block.height > MOSAIC_TILE_SIDE)
            rule.block = block;
        if (band_is_virtual(band))
            rule.freedom = READ_AS_STOCK;
        else if (freedom_of_stored(band) != READ_FREELY)
            rule.freedom = READ_IN_STOCKS_PIECES;
    }
    if (file)
        gdal.GDALClose(file);
    error_trap_end(&trap);
    return rule;
}

ReadRule read_rule(GDALRasterBandH band, PixelType type)
{
    band = band_original(band);
    ReadRule rule = {READ_AS_STOCK, block_extent(band)};
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    if (!band_is_virtual(band)) {
        rule.freedom = freedom_of_stored(band);
        return rule;
    }
    CPLXMLNode *root = dataset ? vrt_tree(dataset) : NULL;
    Mosaic mosaic = {.converts = type != band_type(band), .freedom = READ_FREELY};
    if (root && all_bands_pass(root, is_plain_mosaic, &mosaic)) {
        rule.freedom = mosaic.freedom;
        if (mosaic.first_file && mosaic.freedom == READ_FREELY)
            rule = rule_of_files(dataset, mosaic.first_file);
    }
    gdal.CPLDestroyXMLNode(root);
    return rule;
}

ReadRule read_rule_for(GDALRasterBandH band, PixelType type, Window window)
{
    if (window_pixels(window) <= FEW_PIXELS && band_is_virtual(band))
        return (ReadRule){READ_AS_STOCK, block_extent(band)};
    return read_rule(band, type);
}
