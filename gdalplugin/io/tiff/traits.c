#include "gdalplugin/io/tiff/traits.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/libtiff.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

/* NULL if libtiff is out of reach. */
static TIFF *handle_of(GDALDatasetH dataset)
{
    return libtiff_load() ? NULL : gdal.GDALGetInternalHandle(dataset, "TIFF_HANDLE");
}

const char *tiff_compression(GDALDatasetH dataset)
{
    static const struct {
        uint16_t code;
        const char *name;
    } codecs[] = {
        {TIFF_UNCOMPRESSED, "NONE"},   {TIFF_LZW, "LZW"},           {TIFF_DEFLATE, "DEFLATE"},
        {TIFF_OLD_DEFLATE, "DEFLATE"}, {TIFF_PACKBITS, "PACKBITS"}, {TIFF_ZSTD, "ZSTD"},
        {TIFF_LZMA, "LZMA"},           {TIFF_JPEG, "JPEG"},         {TIFF_WEBP, "WEBP"},
        {TIFF_LERC, "LERC"},           {TIFF_JXL, "JXL"},           {TIFF_DNG_JXL, "JXL"}};
    const char *name = gdal.GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE");
    if (name)
        return name;
    /* A dataset that was just created does not name its compression. */
    TIFF *tiff = handle_of(dataset);
    uint16_t code = TIFF_UNCOMPRESSED;
    if (tiff)
        libtiff.GetField(tiff, TAG_COMPRESSION, &code);
    for (int i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i].code == code)
            return codecs[i].name;
    return "NONE";
}

bool tiff_band_is_split(GDALRasterBandH band)
{
    return object_is(band, "GTiffSplitBand") || object_is(band, "GTiffSplitBitmapBand");
}

bool tiff_band_is_read_only(GDALRasterBandH band)
{
    return object_is(band, "GTiffRGBABand") || tiff_band_is_split(band);
}

bool tiff_may_lose(GDALDatasetH dataset)
{
    static const char *const lossless[] = {"NONE", "LZW", "DEFLATE", "ZSTD", "LZMA", "PACKBITS"};
    return object_is(dataset, "GTiffDataset") &&
           !is_among(tiff_compression(dataset), lossless, COUNT_OF(lossless));
}

bool tiff_may_garble(GDALDatasetH dataset)
{
    if (!object_is(dataset, "GTiffDataset") || EQUAL(tiff_compression(dataset), "NONE"))
        return false;
    TIFF *tiff = handle_of(dataset);
    return !tiff || libtiff.IsByteSwapped(tiff);
}

/* Strips as wide as a tile could be count too. */
static bool has_tile_shape(GDALRasterBandH band)
{
    return block_extent(band).width % 16 == 0 && block_extent(band).height % 16 == 0;
}

bool tiff_padding_is_uncertain(GDALDatasetH dataset)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    if (!tiff_may_lose(dataset) || !has_tile_shape(band) || !band_has_nonzero_nodata(band))
        return false;
    return !gdal_has(JPEG_PADS_EVERY_EDGE_TILE) || !strstr(tiff_compression(dataset), "JPEG");
}

bool tiff_band_blanks_vary(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    if (!object_is(dataset, "GTiffDataset"))
        return false;
    /* GTiffDataset::HasOnlyNoData truncates a fraction, but a missing block has it rounded. */
    return (pixel_is_wide_integer(band_type(band)) && band_has_nonzero_nodata(band)) ||
           band_nodata_is_fractional(band) ||
           !bands_share_nodata(band, gdal.GDALGetRasterBand(dataset, 1)) ||
           !bands_share_nodata(band,
                               gdal.GDALGetRasterBand(dataset, gdal.GDALGetRasterCount(dataset)));
}

bool tiff_blanks_vary(GDALDatasetH dataset)
{
    bool vary = false;
    for (int number = 1; !vary && number <= gdal.GDALGetRasterCount(dataset); number++)
        vary = tiff_band_blanks_vary(gdal.GDALGetRasterBand(dataset, number));
    return vary;
}

bool tiff_tag_has_nodata_of(GDALRasterBandH band)
{
    double shown = 0;
    /* An internal overview has no name and no .aux.xml, and need not repeat the tag. */
    if (*band_dataset_name(band) == '\0' || !band_nodata(band, &shown))
        return true;
    TIFF *tiff = handle_of(gdal.GDALGetBandDataset(band));
    const char *text = NULL;
    if (tiff)
        libtiff.GetField(tiff, TAG_NODATA, &text);
    const double held = text ? gdal.CPLAtof(text) : 0;
    return tiff && (band_type(band) == PIXEL_F32 ? same_value((float)shown, (float)held)
                                                 : same_value(shown, held));
}
