#include "gdalplugin/io/vrt_description.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/hooks.h"

enum { LONGEST_VRT_BYTES = 256 << 20 };

static _Thread_local bool describing;

/* A VRT writes out a nameless source in full. For an overview of a warped VRT that crashes. */
CPLXMLNode *on_serialize_warped(GDALDatasetH dataset, const char *folder)
{
    if (!describing)
        return stock_serialize_warped(dataset, folder);
    CPLXMLNode *node = gdal.CPLCreateXMLNode(NULL, CXT_Element, "VRTDataset");
    gdal.CPLSetXMLValue(node, "#subClass", "VRTWarpedDataset");
    return node;
}

/* Judged by the text that it was opened from. A VRT made in memory has no name. */
static bool may_have_kernel(GDALDatasetH dataset)
{
    const char *name = gdal.GDALGetDescription(dataset);
    if (!*name || strchr(name, '<'))
        return strstr(name, "<Kernel") != NULL;
    GByte *text = NULL;
    const bool was_read = gdal.VSIIngestFile(NULL, name, &text, NULL, LONGEST_VRT_BYTES);
    const bool found = !was_read || strstr((const char *)text, "<Kernel");
    gdal.VSIFree(text);
    return found;
}

const char *vrt_text(GDALDatasetH dataset)
{
    if (!object_is(dataset, "VRTDataset") || hooks_inactive(HOOKS_DESCRIPTIONS))
        return NULL;
    char *const *text = NULL;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool before = describing;
    describing = true;
    /* Older releases read past the end of a separable kernel when they write it out. */
    if (gdal_has(VRT_WRITES_SEPARABLE_KERNELS) || !may_have_kernel(dataset))
        text = (char *const *)gdal.GDALGetMetadata(dataset, "xml:VRT");
    describing = before;
    error_trap_end(&trap);
    return text ? text[0] : NULL;
}

CPLXMLNode *vrt_tree(GDALDatasetH dataset)
{
    const char *text = vrt_text(dataset);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    CPLXMLNode *root = text ? gdal.CPLParseXMLString(text) : NULL;
    error_trap_end(&trap);
    return root;
}

bool is_element(const CPLXMLNode *node, const char *name)
{
    return node->eType == CXT_Element && strcmp(node->pszValue, name) == 0;
}

bool is_source_element(const CPLXMLNode *node)
{
    return node->eType == CXT_Element && strstr(node->pszValue, "Source");
}

/* NOLINTNEXTLINE(misc-no-recursion): a band has a mask, which is a band */
bool all_bands_pass(const CPLXMLNode *root, bool (*test)(const CPLXMLNode *band, void *context),
                    void *context)
{
    for (const CPLXMLNode *node = root->psChild; node; node = node->psNext) {
        const bool is_band = is_element(node, "VRTRasterBand");
        if (is_band && (gdal.CPLGetXMLValue(node, "subClass", NULL) || !test(node, context)))
            return false;
        if ((is_band || is_element(node, "MaskBand")) && !all_bands_pass(node, test, context))
            return false;
    }
    return true;
}

void source_path(const char *vrt_name, const CPLXMLNode *file_name, char path[PATH_MAX])
{
    const char *name = gdal.CPLGetXMLValue(file_name, "", "");
    const char *slash = vrt_name[0] == '<' ? NULL : strrchr(vrt_name, '/');
    const bool relative = slash && name[0] != '/' &&
                          strcmp(gdal.CPLGetXMLValue(file_name, "relativeToVRT", "0"), "0") != 0;
    (void)snprintf(path, PATH_MAX, "%.*s%s", relative ? (int)(slash + 1 - vrt_name) : 0, vrt_name,
                   name);
}

static bool is_one_resampled_source(const CPLXMLNode *band, void *unused)
{
    (void)unused;
    if (!gdal.CPLGetXMLValue(band, "band", NULL)) /* a mask, which is copied by itself */
        return true;
    int sources = 0;
    for (const CPLXMLNode *node = band->psChild; node; node = node->psNext)
        sources += is_source_element(node);
    return sources == 1 &&
           !STARTS_WITH_CI(gdal.CPLGetXMLValue(band, "SimpleSource.resampling", "near"), "near");
}

bool vrt_only_resamples(GDALDatasetH dataset)
{
    CPLXMLNode *root = vrt_tree(dataset);
    const bool only = root && all_bands_pass(root, is_one_resampled_source, NULL);
    gdal.CPLDestroyXMLNode(root);
    return only;
}
