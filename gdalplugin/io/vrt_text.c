#include "gdalplugin/io/vrt_text.h"

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"

enum { LONGEST_VRT_BYTES = 256 << 20 };

/* A VRT writes out a nameless source in full. For an overview of a warped VRT that crashes. */
CPLXMLNode *on_serialize_warped(GDALDatasetH dataset, const char *folder)
{
    if (!call_is_active(CALL_VRT_TEXT))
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
    CallFrame frame;
    call_enter(&frame, CALL_VRT_TEXT, NULL, NULL);
    /* Older releases read past the end of a separable kernel when they write it out. */
    if (gdal_has(VRT_WRITES_SEPARABLE_KERNELS) || !may_have_kernel(dataset))
        text = (char *const *)gdal.GDALGetMetadata(dataset, "xml:VRT");
    call_leave(&frame);
    error_trap_end(&trap);
    return text ? text[0] : NULL;
}
