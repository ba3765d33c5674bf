#include "gdalplugin/vrt/functions/source_element.h"

#include <stdlib.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"
#include "gdalplugin/vrt/functions/band_note.h"

/* Further files are left to GDAL's pool, which keeps only so many open. */
enum { MOST_OPEN_DATASETS = 100 };

char *xml_element_text(const CPLXMLNode *element)
{
    CPLXMLNode alone = *element;
    alone.psNext = NULL;
    return gdal.CPLSerializeXMLTree(&alone);
}

NodataElement nodata_element(const double *nodata)
{
    NodataElement element = {""};
    if (nodata)
        gdal.CPLsnprintf(element.text, sizeof element.text, "<NoDataValue>%.17g</NoDataValue>",
                         *nodata);
    return element;
}

static bool is_one_of(const char *name, const char *list)
{
    return text_find(name, strlen(name), list) >= 0;
}

static const CPLXMLNode *child(const CPLXMLNode *parent, const char *name)
{
    return gdal.CPLGetXMLNode((CPLXMLNode *)parent, name);
}

static GDALDatasetH open_dataset(Chain *chain, const char *name, const CPLXMLNode *listed_options,
                                 const char *folder)
{
    char **options = NULL;
    for (const CPLXMLNode *item = listed_options ? listed_options->psChild : NULL; item;
         item = item->psNext) {
        const char *key = gdal.CPLGetXMLValue(item, "key", NULL);
        const CPLXMLNode *value = key ? item->psChild->psNext : NULL;
        if (value && item->eType == CXT_Element && is_one_of(item->pszValue, "OOI"))
            options = gdal.CSLSetNameValue(options, key, value->pszValue);
    }
    if (strstr(name, "<VRTDataset"))
        options = gdal.CSLSetNameValue(options, "ROOT_PATH", folder);
    CallFrame frame;
    call_enter(&frame, CALL_SOURCE_OPEN, NULL, NULL);
    GDALDatasetH dataset = chain_open(chain, name, options);
    call_leave(&frame);
    gdal.CSLDestroy(options);
    return dataset;
}

static GDALDatasetH open_source(Chain *chain, const CPLXMLNode *xml, const char *folder)
{
    const char *written = gdal.CPLGetXMLValue(xml, "SourceFilename", "");
    const CPLXMLNode *inner = child(xml, "VRTDataset");
    char *name = *written ? gdal.VSIStrdup(written) : inner ? xml_element_text(inner) : NULL;
    GDALDatasetH dataset =
        name ? open_dataset(chain, name, child(xml, "OpenOptions"), folder) : NULL;
    gdal.VSIFree(name);
    return dataset;
}

static bool is_whole_raster(const CPLXMLNode *rectangle, Window extent)
{
    return rectangle && gdal.CPLAtof(gdal.CPLGetXMLValue(rectangle, "xOff", "-1")) == 0 &&
           gdal.CPLAtof(gdal.CPLGetXMLValue(rectangle, "yOff", "-1")) == 0 &&
           gdal.CPLAtof(gdal.CPLGetXMLValue(rectangle, "xSize", "-1")) == extent.width &&
           gdal.CPLAtof(gdal.CPLGetXMLValue(rectangle, "ySize", "-1")) == extent.height;
}

static bool is_aligned(const SourceElement *source, Window extent)
{
    const CPLXMLNode *from = child(source->xml, "SrcRect");
    const CPLXMLNode *to = child(source->xml, "DstRect");
    return window_equal(band_extent(source->band), extent) &&
           ((!from && !to) || (is_whole_raster(from, extent) && is_whole_raster(to, extent)));
}

/* Anything that a later GDAL adds counts as processing. A VRT hands a method on to its sources. */
static bool is_unprocessed(const CPLXMLNode *xml, GDALRasterBandH band)
{
    const char *method = gdal.CPLGetXMLValue(xml, "resampling", "near");
    if (STARTS_WITH_CI(method, "aver") ||
        (!STARTS_WITH_CI(method, "near") && band_is_virtual(band)))
        return false;
    for (const CPLXMLNode *node = xml->psChild; node; node = node->psNext) {
        if (node->eType != CXT_Comment &&
            !is_one_of(node->pszValue, "name, resampling, SourceFilename, VRTDataset, OpenOptions, "
                                       "SourceBand, SourceProperties, SrcRect, DstRect, NODATA, "
                                       "Kernel, Function"))
            return false;
    }
    return true;
}

SourceElement source_element_read(Chain *chain, const CPLXMLNode *xml, const char *folder)
{
    SourceElement source = {.xml = xml,
                            .folder = folder,
                            .type = PIXEL_F64,
                            .is_simple = is_one_of(xml->pszValue, "SimpleSource"),
                            .is_complex = is_one_of(xml->pszValue, "ComplexSource"),
                            .is_kernel = is_one_of(xml->pszValue, "KernelFilteredSource"),
                            .nodata = NAN};
    const char *nodata = source.is_simple ? NULL : gdal.CPLGetXMLValue(xml, "NODATA", NULL);
    source.has_nodata = nodata != NULL;
    if (nodata)
        source.nodata = gdal.CPLAtofM(nodata);

    const char *band = gdal.CPLGetXMLValue(xml, "SourceBand", "1");
    const bool is_mask = strncasecmp(band, "mask", 4) == 0;
    const long number = strtol(!is_mask ? band : band[4] == ',' ? band + 5 : "1", NULL, 10);
    const int datasets_before = chain->dataset_count;
    GDALDatasetH dataset = open_source(chain, xml, folder);
    if (!dataset || number < 1 || number > gdal.GDALGetRasterCount(dataset))
        return source;
    source.band = gdal.GDALGetRasterBand(dataset, (int)number);
    if (is_mask)
        source.band = gdal.GDALGetMaskBand(source.band);
    source.type = band_type(source.band);
    source.aligned = !is_mask && is_aligned(&source, chain->extent);
    source.unprocessed = is_unprocessed(xml, source.band);
    source.found = true;
    source.has_band_nodata = band_nodata(source.band, &source.band_nodata);
    if (chain->dataset_count > max_int(datasets_before, MOST_OPEN_DATASETS)) {
        chain_close_newest(chain);
        source.band = NULL;
        source.aligned = false;
    }
    return source;
}

static char *changed_text(const CPLXMLNode *xml, const SourceChange *change)
{
    if (!change)
        return xml_element_text(xml);
    CPLXMLNode *changed = gdal.CPLCreateXMLNode(NULL, CXT_Element, "ComplexSource");
    changed->psChild = gdal.CPLCloneXMLTree(xml->psChild);
    CPLXMLNode *old = gdal.CPLGetXMLNode(changed, change->child);
    if (old && gdal.CPLRemoveXMLChild(changed, old))
        gdal.CPLDestroyXMLNode(old);
    if (change->text)
        gdal.CPLCreateXMLElementAndValue(changed, change->child, change->text);
    char *text = xml_element_text(changed);
    gdal.CPLDestroyXMLNode(changed);
    return text;
}

GDALRasterBandH source_element_band(Chain *chain, const SourceElement *source, PixelType type,
                                    const double *background, const SourceChange *change)
{
    char *element = changed_text(source->xml, change);
    char *vrt = NULL;
    if (asprintf(&vrt,
                 "<VRTDataset rasterXSize=\"%d\" rasterYSize=\"%d\">"
                 "<VRTRasterBand dataType=\"%s\" band=\"1\">%s%s</VRTRasterBand></VRTDataset>",
                 chain->extent.width, chain->extent.height,
                 gdal.GDALGetDataTypeName((GDALDataType)type), nodata_element(background).text,
                 element ? element : "") < 0)
        vrt = NULL;
    GDALDatasetH dataset = vrt && element ? open_dataset(chain, vrt, NULL, source->folder) : NULL;
    free(vrt);
    gdal.VSIFree(element);
    if (!dataset)
        problem_set(&chain->problem, "cannot read a source: %s", gdal.CPLGetLastErrorMsg());
    return dataset ? gdal.GDALGetRasterBand(dataset, 1) : NULL;
}
