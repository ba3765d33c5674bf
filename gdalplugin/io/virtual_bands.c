#include "gdalplugin/io/virtual_bands.h"

#include <math.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"

typedef bool (*BandTest)(const CPLXMLNode *band);

bool is_among(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

bool band_is_virtual(GDALRasterBandH band)
{
    static const char *const drivers[] = {"VRT", "GTI", "GDALG", "DERIVED", "STACIT"};
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return !dataset || is_among(driver_name(dataset), drivers, COUNT_OF(drivers));
}

static bool is_element(const CPLXMLNode *node, const char *name)
{
    return node->eType == CXT_Element && strcmp(node->pszValue, name) == 0;
}

static bool is_source(const CPLXMLNode *node)
{
    return node->eType == CXT_Element && strstr(node->pszValue, "Source");
}

/* False for anything but a VRT of ordinary bands, all of which pass the test. */
static bool all_bands_pass(GDALDatasetH dataset, BandTest test)
{
    char **text = strcmp(driver_name(dataset), "VRT")
                      ? NULL
                      : (char **)gdal.GDALGetMetadata(dataset, "xml:VRT");
    CPLXMLNode *root = text && text[0] ? gdal.CPLParseXMLString(text[0]) : NULL;
    bool passed = root && !gdal.CPLGetXMLValue(root, "subClass", NULL);
    for (const CPLXMLNode *node = passed ? root->psChild : NULL; node && passed;
         node = node->psNext)
        if (is_element(node, "VRTRasterBand"))
            passed = !gdal.CPLGetXMLValue(node, "subClass", NULL) && test(node);
    if (root)
        gdal.CPLDestroyXMLNode(root);
    return passed;
}

static double number_at(const CPLXMLNode *node, const char *path)
{
    return gdal.CPLAtof(gdal.CPLGetXMLValue(node, path, "0"));
}

static bool is_whole_at(const CPLXMLNode *node, const char *path)
{
    return number_at(node, path) == floor(number_at(node, path));
}

/* Judged by its name, since opening each file of a mosaic would cost more than it could gain. */
static bool names_stored_pixels(const char *name)
{
    static const char *const endings[] = {".tif", ".tiff", ".jp2", ".png", ".jpg", ".img", ".hgt"};
    const char *ending = strrchr(name, '.');
    return ending && !strchr(name, '?') && !STARTS_WITH_CI(name, "DERIVED") &&
           is_among(ending, endings, COUNT_OF(endings));
}

static bool places_stored_pixels(const CPLXMLNode *source)
{
    return (is_element(source, "SimpleSource") || is_element(source, "ComplexSource")) &&
           names_stored_pixels(gdal.CPLGetXMLValue(source, "SourceFilename", "")) &&
           number_at(source, "SrcRect.xSize") == number_at(source, "DstRect.xSize") &&
           number_at(source, "SrcRect.ySize") == number_at(source, "DstRect.ySize") &&
           is_whole_at(source, "SrcRect.xOff") && is_whole_at(source, "SrcRect.yOff") &&
           is_whole_at(source, "DstRect.xOff") && is_whole_at(source, "DstRect.yOff");
}

static bool is_plain_mosaic(const CPLXMLNode *band)
{
    for (const CPLXMLNode *node = band->psChild; node; node = node->psNext)
        if (is_source(node) && !places_stored_pixels(node))
            return false;
    return true;
}

bool band_depends_on_window(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return band_is_virtual(band) && !(dataset && all_bands_pass(dataset, is_plain_mosaic));
}

static bool is_one_resampled_source(const CPLXMLNode *band)
{
    int sources = 0;
    for (const CPLXMLNode *node = band->psChild; node; node = node->psNext)
        sources += is_source(node);
    return sources == 1 &&
           !STARTS_WITH_CI(gdal.CPLGetXMLValue(band, "SimpleSource.resampling", "near"), "near");
}

bool vrt_only_resamples(GDALDatasetH dataset)
{
    return all_bands_pass(dataset, is_one_resampled_source);
}
