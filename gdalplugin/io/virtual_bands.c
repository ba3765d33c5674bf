#include "gdalplugin/io/virtual_bands.h"

#include <math.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

enum { LONGEST_VRT_BYTES = 256 << 20 };

typedef bool (*BandTest)(const CPLXMLNode *band);

static _Thread_local const BandAlias *known_aliases;
static _Thread_local int alias_count;

void band_aliases_set(const BandAlias *aliases, int count)
{
    known_aliases = aliases;
    alias_count = count;
}

GDALRasterBandH band_original(GDALRasterBandH band)
{
    for (int i = 0; i < alias_count; i++)
        if (known_aliases[i].band == band)
            return known_aliases[i].original;
    return band;
}

bool bands_are_stored_together(GDALRasterBandH a, GDALRasterBandH b)
{
    return a != b && band_original(a) != a && band_original(b) != b;
}

bool band_is_virtual(GDALRasterBandH band)
{
    static const char *const drivers[] = {"VRT", "GTI", "GDALG", "DERIVED", "STACIT"};
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band_original(band));
    return !dataset || is_among(driver_name(dataset), drivers, COUNT_OF(drivers));
}

/* Judged by the text that it was opened from. A VRT made in memory has no name. */
static bool may_have_kernel(GDALDatasetH dataset)
{
    const char *name = gdal.GDALGetDescription(dataset);
    if (!*name || strchr(name, '<'))
        return strstr(name, "<Kernel") != NULL;
    ErrorTrap trap;
    GByte *text = NULL;
    error_trap_begin(&trap, NULL);
    const bool was_read = gdal.VSIIngestFile(NULL, name, &text, NULL, LONGEST_VRT_BYTES);
    error_trap_end(&trap);
    const bool found = !was_read || strstr((const char *)text, "<Kernel");
    gdal.VSIFree(text);
    return found;
}

const char *vrt_text(GDALDatasetH dataset)
{
    /* Older releases read past the end of a separable kernel when they write it out. */
    if (!gdal_has(VRT_WRITES_SEPARABLE_KERNELS) && may_have_kernel(dataset))
        return NULL;
    char *const *text = (char *const *)gdal.GDALGetMetadata(dataset, "xml:VRT");
    return text ? text[0] : NULL;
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
    const char *text = strcmp(driver_name(dataset), "VRT") ? NULL : vrt_text(dataset);
    CPLXMLNode *root = text ? gdal.CPLParseXMLString(text) : NULL;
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

static bool keeps_values(const CPLXMLNode *band)
{
    static const char *const changes[] = {"ScaleOffset", "ScaleRatio", "Exponent", "LUT"};
    const char *type = gdal.CPLGetXMLValue(band, "dataType", "Byte");
    for (const CPLXMLNode *node = band->psChild; node; node = node->psNext) {
        if (!is_source(node))
            continue;
        if (strcmp(gdal.CPLGetXMLValue(node, "SourceProperties.DataType", ""), type) != 0)
            return false;
        for (const CPLXMLNode *part = node->psChild; part; part = part->psNext)
            if (is_among(part->pszValue, changes, COUNT_OF(changes)))
                return false;
    }
    return true;
}

bool band_depends_on_type(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return band_is_virtual(band) && !(dataset && all_bands_pass(dataset, keeps_values));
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
