#include "gdalplugin/io/reopening.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/open_files.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/vrt_description.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

static const char *const EXTENSIONS[] = {".tif", ".tiff", ".jp2", ".img"};

/* On these, every handle asks the server, so a second one sees what the first would. */
static const char *const SERVERS[] = {"/vsicurl/", "/vsis3/", "/vsigs/", "/vsiaz/"};

static bool is_on_server(const char *name)
{
    for (int i = 0; i < COUNT_OF(SERVERS); i++)
        if (STARTS_WITH(name, SERVERS[i]))
            return true;
    return false;
}

/* ---- What may be reopened ---- */

typedef struct {
    const OpenFiles *files;
    const char *vrt_name;
    bool reads_overviews;
} VrtContext;

/* GDAL may hold changes to the files beside a dataset, though the dataset is read-only. */
static bool sidecars_are_safe(const OpenFiles *files, const char *path, bool reads_overviews)
{
    return !open_files_write_to(files, path, ".msk") &&
           !(reads_overviews && (open_files_write_to(files, path, ".ovr") ||
                                 open_files_write_to(files, path, ".msk.ovr")));
}

static bool source_is_safe(const VrtContext *context, const CPLXMLNode *node)
{
    char path[PATH_MAX];
    source_path(context->vrt_name, node, path);
    return is_among(strrchr(path, '.'), EXTENSIONS, COUNT_OF(EXTENSIONS)) &&
           (is_on_server(path) || open_files_use(context->files, path) != FILE_IN_DOUBT) &&
           sidecars_are_safe(context->files, path, context->reads_overviews);
}

/* NOLINTNEXTLINE(misc-no-recursion): GDAL wrote the tree, and it is a few levels deep */
static bool sources_are_safe(const VrtContext *context, const CPLXMLNode *node)
{
    for (; node; node = node->psNext) {
        /* Derived, warped and raw bands run code or open files that this does not see. */
        if (node->eType == CXT_Attribute && strcmp(node->pszValue, "subClass") == 0)
            return false;
        const bool names_file =
            node->eType == CXT_Element && strcmp(node->pszValue, "SourceFilename") == 0;
        if (!(names_file ? source_is_safe(context, node)
                         : sources_are_safe(context, node->psChild)))
            return false;
    }
    return true;
}

static bool vrt_is_safe(const Reopening *reopening, const OpenFiles *files)
{
    const char *root = gdal.CSLFetchNameValue(reopening->options, "ROOT_PATH");
    char in_root[PATH_MAX];
    (void)snprintf(in_root, sizeof in_root, "%s/", root ? root : "");
    const VrtContext context = {files, root ? in_root : reopening->name,
                                strstr(reopening->description, "OVERVIEW_LEVEL") != NULL};
    CPLXMLNode *tree = gdal.CPLParseXMLString(reopening->description);
    const bool safe = tree && sources_are_safe(&context, tree);
    if (tree)
        gdal.CPLDestroyXMLNode(tree);
    return safe;
}

static bool is_vrt(const Reopening *reopening)
{
    return strcmp(reopening->driver, "VRT") == 0;
}

static bool files_are_safe(const Reopening *reopening)
{
    OpenFiles files;
    if (!open_files_list(&files))
        return false;
    const char *name = reopening->name;
    const bool reads_overviews = gdal.CSLFetchNameValue(reopening->options, "OVERVIEW_LEVEL");
    bool safe = sidecars_are_safe(&files, name, reads_overviews);
    if (is_vrt(reopening))
        safe = safe && vrt_is_safe(reopening, &files);
    else
        safe = safe && (is_on_server(name) || open_files_use(&files, name) == FILE_OPEN_TO_READ);
    open_files_free(&files);
    return safe;
}

static bool allows_random_access(GDALDatasetH dataset)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    return !band_is_virtual(band) && read_rule(band, band_type(band)).freedom == READ_FREELY;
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
    for (int number = 1; number <= gdal.GDALGetRasterCount(dataset); number++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
        const Window extent = band_extent(band);
        const Window block = block_extent(band);
        int has_nodata = 0;
        const double nodata = gdal.GDALGetRasterNoDataValue(band, &has_nodata);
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

/* The only C function that tells a dataset's open options, OVERVIEW_LEVEL among them. */
static char **open_options_of(GDALDatasetH dataset)
{
    GDALWarpOptions *warp = gdal.GDALCreateWarpOptions();
    warp->hSrcDS = dataset;
    CPLXMLNode *tree = gdal.GDALSerializeWarpOptions(warp);
    gdal.GDALDestroyWarpOptions(warp);
    const CPLXMLNode *list = gdal.CPLGetXMLNode(tree, "OpenOptions");
    char **options = NULL;
    for (const CPLXMLNode *item = list ? list->psChild : NULL; item; item = item->psNext)
        options = gdal.CSLSetNameValue(options, gdal.CPLGetXMLValue(item, "key", ""),
                                       gdal.CPLGetXMLValue(item, "", ""));
    gdal.CPLDestroyXMLNode(tree);
    /* The lanes are the threads. */
    return gdal.CSLSetNameValue(options, "NUM_THREADS", NULL);
}

bool reopening_prepare(GDALDatasetH dataset, Reopening *reopening)
{
    const char *name = gdal.GDALGetDescription(dataset);
    const bool as_vrt = object_is(dataset, "VRTDataset");
    if (!name[0] || gdal.GDALGetAccess(dataset) != GA_ReadOnly ||
        !(as_vrt || allows_random_access(dataset)))
        return false;
    *reopening = (Reopening){strdup(name), strdup(as_vrt ? "VRT" : driver_name(dataset)),
                             open_options_of(dataset), describe(dataset, as_vrt)};
    if (reopening->name && reopening->driver && reopening->description && files_are_safe(reopening))
        return true;
    reopening_free(reopening);
    return false;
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
