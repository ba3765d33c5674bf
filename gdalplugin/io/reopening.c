#include "gdalplugin/io/reopening.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/vrt_text.h"
#include "gdalplugin/support/system.h"

enum { DEEPEST_INSPECTED_VRT = 8 };

#define MAY_HAVE_CHANGED "a file may have changed since GDAL opened it"
#define UNKNOWN_VRT "GDAL cannot safely say what the VRT consists of"

bool is_on_server(const char *name)
{
    static const char *const servers[] = {"/vsicurl/", "/vsicurl?", "/vsis3/",  "/vsigs/",
                                          "/vsiaz/",   "/vsiadls/", "/vsioss/", "/vsiswift/"};
    for (int i = 0; i < COUNT_OF(servers); i++)
        if (STARTS_WITH(name, servers[i]))
            return true;
    return false;
}

/* ---- What may be reopened ---- */

typedef struct {
    const OpenFiles *files;
    bool reads_overviews;
    bool has_seen_server;
    char **cleared_vrts; /* each band of a VRT names its source again, at every depth */
} Inquiry;

/* Whether the name, or the archive that it lies in, leads to a file that has not changed. */
static bool file_is_unchanged(const OpenFiles *files, const char *name, bool must_be_open)
{
    const bool is_member = STARTS_WITH(name, "/vsizip/") || STARTS_WITH(name, "/vsitar/");
    name += is_member ? strlen("/vsizip/") : 0;
    if (is_on_server(name))
        return true;
    char path[PATH_MAX];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s", name);
    while (is_member && stat(path, &status) != 0 && strrchr(path, '/'))
        *strrchr(path, '/') = '\0';
    const FileUse use = open_files_use(files, path);
    return use == FILE_OPEN_TO_READ || (use == FILE_NOT_OPEN && !must_be_open);
}

/* GDAL may hold changes to the files beside a dataset, though the dataset is read-only. */
static bool sidecars_are_unchanged(const Inquiry *inquiry, const char *path)
{
    const OpenFiles *files = inquiry->files;
    return !open_files_show_change(files, path, ".msk") &&
           !(inquiry->reads_overviews && (open_files_show_change(files, path, ".ovr") ||
                                          open_files_show_change(files, path, ".msk.ovr")));
}

/* These open the files that hold their pixels by name. But GTI keeps its index open, which can be
 * checked if the name is a path. */
static bool keeps_no_file_open(const char *driver, const char *name)
{
    struct stat status;
    return strcmp(driver, "Zarr") == 0 || (strcmp(driver, "GTI") == 0 && stat(name, &status) != 0);
}

static const char *vrt_objection(Inquiry *inquiry, GDALDatasetH vrt, const char *name, int depth);

/* NOLINTBEGIN(misc-no-recursion): `depth` bounds it */
static const char *source_objection(Inquiry *inquiry, const char *path, int depth)
{
    /* Asking a server about each file would take as long as reading them one by one. */
    if (is_on_server(path) && inquiry->has_seen_server)
        return NULL;
    inquiry->has_seen_server |= is_on_server(path);
    GDALDriverH found = gdal.GDALIdentifyDriverEx(path, GDAL_OF_RASTER, NULL, NULL);
    const char *driver = found ? gdal.GDALGetDescription(found) : "";
    if (!driver_reads_in_parallel(driver))
        return "a source's driver reads on one thread at a time";
    if (!(keeps_no_file_open(driver, path) || file_is_unchanged(inquiry->files, path, false)) ||
        !sidecars_are_unchanged(inquiry, path))
        return MAY_HAVE_CHANGED;
    if (strcmp(driver, "VRT") != 0 ||
        gdal.CSLFindStringCaseSensitive(inquiry->cleared_vrts, path) >= 0)
        return NULL;
    GDALDatasetH vrt = gdal.GDALOpenEx(path, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
    const char *why = vrt ? vrt_objection(inquiry, vrt, path, depth + 1) : MAY_HAVE_CHANGED;
    if (vrt)
        gdal.GDALClose(vrt);
    if (!why)
        inquiry->cleared_vrts = gdal.CSLAddString(inquiry->cleared_vrts, path);
    return why;
}

static const char *tree_objection(Inquiry *inquiry, const CPLXMLNode *node, const char *vrt_name,
                                  int depth)
{
    const char *why = NULL;
    for (; node && !why; node = node->psNext) {
        if (node->eType == CXT_Attribute && strcmp(node->pszValue, "subClass") == 0)
            return "a derived, warped or raw VRT band runs code that may need its own thread";
        if (node->eType != CXT_Element || strcmp(node->pszValue, "SourceFilename") != 0) {
            why = tree_objection(inquiry, node->psChild, vrt_name, depth);
            continue;
        }
        const char *name = gdal.CPLGetXMLValue(node, "", "");
        const char *slash = vrt_name[0] == '<' ? NULL : strrchr(vrt_name, '/');
        const bool is_relative = slash && name[0] != '/' &&
                                 strcmp(gdal.CPLGetXMLValue(node, "relativeToVRT", "0"), "0") != 0;
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s%s", is_relative ? (int)(slash + 1 - vrt_name) : 0,
                       vrt_name, name);
        why = source_objection(inquiry, path, depth);
    }
    return why;
}

static const char *vrt_objection(Inquiry *inquiry, GDALDatasetH vrt, const char *name, int depth)
{
    const char *text = depth < DEEPEST_INSPECTED_VRT ? vrt_text(vrt) : NULL;
    CPLXMLNode *tree = text ? gdal.CPLParseXMLString(text) : NULL;
    if (!tree)
        return UNKNOWN_VRT;
    if (!inquiry->reads_overviews && strstr(text, "OVERVIEW_LEVEL")) {
        inquiry->reads_overviews = true;
        gdal.CSLDestroy(inquiry->cleared_vrts); /* their overviews were not looked at */
        inquiry->cleared_vrts = NULL;
    }
    const char *why = tree_objection(inquiry, tree, name, depth);
    gdal.CPLDestroyXMLNode(tree);
    return why;
}
/* NOLINTEND(misc-no-recursion) */

static bool is_vrt(const Reopening *reopening)
{
    return strcmp(reopening->driver, "VRT") == 0;
}

static const char *objection(const Reopening *reopening, GDALDatasetH dataset, bool is_pooled,
                             OpenFiles *files)
{
    if (!open_files_list(files))
        return "the system does not say which files are open";
    Inquiry inquiry = {files, gdal.CSLFetchNameValue(reopening->options, "OVERVIEW_LEVEL") != NULL,
                       false, NULL};
    if (!sidecars_are_unchanged(&inquiry, reopening->name))
        return MAY_HAVE_CHANGED;
    if (!is_vrt(reopening))
        return keeps_no_file_open(reopening->driver, reopening->name) ||
                       file_is_unchanged(files, reopening->name,
                                         !is_pooled && strcmp(reopening->driver, "GTI") != 0)
                   ? NULL
                   : MAY_HAVE_CHANGED;
    const char *root = gdal.CSLFetchNameValue(reopening->options, "ROOT_PATH");
    char in_root[PATH_MAX];
    (void)snprintf(in_root, sizeof in_root, "%s/", root ? root : "");
    const char *why = vrt_objection(&inquiry, dataset, root ? in_root : reopening->name, 0);
    gdal.CSLDestroy(inquiry.cleared_vrts);
    return why;
}

uint64_t file_identity(const char *name)
{
    /* While GDAL has the old file open, a new one cannot have its address or its inode. */
    vsi_l_offset size = 0;
    if (STARTS_WITH(name, "/vsimem/"))
        return (uintptr_t)gdal.VSIGetMemFileBuffer(name, &size, FALSE);
    struct stat status;
    if (STARTS_WITH(name, "/vsi") || stat(name, &status) != 0)
        return 0;
    return (status.st_ino * 31 + (uint64_t)status.st_mtim.tv_sec) * 1000000007 +
           (uint64_t)status.st_mtim.tv_nsec;
}

/* ---- What the dataset looks like ---- */

/* GDAL adds SourceProperties as it opens a source, so they are left out. */
static void describe_vrt(FILE *out, const char *text)
{
    while (text && *text) {
        const size_t length = strcspn(text, "\n");
        if (!STARTS_WITH(text + strspn(text, " "), "<SourceProperties "))
            (void)fwrite(text, 1, length, out);
        text += length + (text[length] != '\0');
    }
}

static void describe_bands(FILE *out, GDALDatasetH dataset)
{
    const char *masking = gdal.GDALGetMetadataItem(dataset, "NODATA_VALUES", NULL);
    (void)fprintf(out, "%s\n", masking ? masking : "");
    for (int number = 1; number <= gdal.GDALGetRasterCount(dataset); number++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
        const Window extent = band_extent(band);
        const Window block = block_extent(band);
        double nodata = 0;
        const bool has_nodata = band_nodata(band, &nodata);
        (void)fprintf(out, "%d %d %d %d %d %d %d %a\n", extent.width, extent.height, block.width,
                      block.height, (int)gdal.GDALGetRasterDataType(band),
                      gdal.GDALGetMaskFlags(band), has_nodata, has_nodata ? nodata : 0);
    }
}

static char *describe(GDALDatasetH dataset, bool as_vrt)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    if (as_vrt)
        describe_vrt(out, vrt_text(dataset));
    else
        describe_bands(out, dataset);
    if (fclose(out) == 0 && size > 0)
        return text;
    free(text);
    return NULL;
}

const char *reopening_prepare(GDALDatasetH dataset, bool is_pooled, OpenFiles *files,
                              Reopening *reopening)
{
    const char *name = gdal.GDALGetDescription(dataset);
    const bool as_vrt = object_is(dataset, "VRTDataset");
    const char *driver = as_vrt ? "VRT" : driver_name(dataset);
    if (!name[0])
        return "the dataset has no name to open it by";
    if (!driver_reads_in_parallel(driver))
        return "the driver reads on one thread at a time";
    if (gdal.GDALGetAccess(dataset) != GA_ReadOnly)
        return "the dataset is open for update";
    /* The lanes are the threads. */
    char **options = gdal.CSLSetNameValue(dataset_open_options(dataset), "NUM_THREADS", NULL);
    *reopening = (Reopening){strdup(name), strdup(driver), options, describe(dataset, as_vrt)};
    const char *why = reopening->name && reopening->driver && reopening->description &&
                              (as_vrt || !is_vrt(reopening))
                          ? objection(reopening, dataset, is_pooled, files)
                          : UNKNOWN_VRT;
    if (why)
        reopening_free(reopening);
    return why;
}

GDALDatasetH reopening_open(const Reopening *reopening)
{
    const char *const drivers[] = {reopening->driver, NULL};
    GDALDatasetH dataset = gdal.GDALOpenEx(reopening->name, GDAL_OF_RASTER | GDAL_OF_INTERNAL,
                                           drivers, (const char *const *)reopening->options, NULL);
    char *description = dataset ? describe(dataset, is_vrt(reopening)) : NULL;
    const bool same = description && strcmp(description, reopening->description) == 0;
    free(description);
    if (dataset && !same)
        gdal.GDALClose(dataset);
    return same ? dataset : NULL;
}

void reopening_free(Reopening *reopening)
{
    free(reopening->name);
    free(reopening->driver);
    free(reopening->description);
    gdal.CSLDestroy(reopening->options);
}
