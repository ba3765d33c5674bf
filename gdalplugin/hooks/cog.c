#include "gdalplugin/hooks/cog.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/hooks/cog_copy.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/image.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/bands.h"

/* In `auto`, a smaller output is hardly ever the plugin's job. */
#define LEAST_PIXELS 4e6

/* One call of the COG driver. */
typedef struct {
    bool last_step_is_available;
    Setting overview_level;
    KeptSource kept;
    const Graph *describing; /* the graph that has kept.node, until its job is done */
} Cog;

static bool is_driver(GDALDriverH driver, const char *name)
{
    return strcmp(gdal.GDALGetDescription(driver), name) == 0;
}

/* Temporary files are created before any job is judged, so this goes by what is likely. */
static bool expects_jobs(int width, int height)
{
    const Mode mode = options_read().mode;
    if (mode != MODE_AUTO)
        return mode != MODE_OFF;
    return (double)width * height >= LEAST_PIXELS && !cuda_unavailable();
}

/* The COG driver's, or gdalwarp's for a driver that can only copy. Some drivers keep their pixels
 * in a GeoTIFF beside the destination, and that has other options. */
static bool is_warp_file(const char *name, char **options)
{
    const bool cog = call_is_active(CALL_COG);
    static const char *const OPTIONS[] = {"SPARSE_OK=YES", "COMPRESS=LZW", "TILED=YES",
                                          "BIGTIFF=YES"};
    for (int i = 0; !cog && i < COUNT_OF(OPTIONS); i++)
        if (!options || !options[i] || strcmp(options[i], OPTIONS[i]) != 0)
            return false;
    return name_is_temporary(name) && (!cog || list_flag(options, "SPARSE_OK", false));
}

static bool has_zstd(GDALDriverH driver)
{
    const char *list = gdal.GDALGetMetadataItem(driver, GDAL_DMD_CREATIONOPTIONLIST, NULL);
    return list && strstr(list, "<Value>ZSTD</Value>");
}

GDALDatasetH on_driver_create(GDALDriverH driver, const char *name, int width, int height,
                              int bands, GDALDataType type, char **options)
{
    char **quicker = NULL;
    if (name && is_driver(driver, "GTiff")) {
        tiff_on_creation(options);
        if (is_warp_file(name, options) && expects_jobs(width, height) && has_zstd(driver)) {
            quicker = gdal.CSLSetNameValue(gdal.CSLDuplicate(options), "COMPRESS", "ZSTD");
            quicker = gdal.CSLSetNameValue(quicker, "ZSTD_LEVEL", "1");
        }
    }
    GDALDatasetH dataset =
        stock_driver_create(driver, name, width, height, bands, type, quicker ? quicker : options);
    gdal.CSLDestroy(quicker);
    if (name && is_driver(driver, "GTiff"))
        note_created(dataset, name, options);
    return dataset;
}

static void forget_node(void *cog)
{
    ((Cog *)cog)->kept.node = NULL;
    ((Cog *)cog)->describing = NULL;
}

Node *cog_node_of_bands(Graph *graph, const BandReads *reads)
{
    Cog *cog = call_state(CALL_COG);
    Node *node = node_of_bands(graph, reads);
    const BandSet *set = &reads->set;
    if (!node || !cog || !cog->last_step_is_available || cog->kept.node || node->class->read ||
        !dataset_of_bands(set->bands, 1) || graph->job->options.verify)
        return node;
    node = cached_node(graph, node, true);
    const GDALRasterBandH *bands =
        node ? graph_copy(graph, set->bands, (size_t)set->count, sizeof *bands) : NULL;
    if (!bands || !graph_own(graph, cog, forget_node))
        return NULL;
    cog->kept = (KeptSource){NULL, node, bands};
    cog->describing = graph;
    return node;
}

Graph **cog_keeper_of(const Graph *graph)
{
    Cog *cog = call_state(CALL_COG);
    return cog && cog->describing == graph ? &cog->kept.graph : NULL;
}

static GDALDatasetH make_cog(const CreateCopy *call)
{
    /* Asked now, so that the first steps can count on the last. */
    Cog cog = {.last_step_is_available =
                   options_read().mode != MODE_OFF && cog_last_step_is_available()};
    if (expects_jobs(gdal.GDALGetRasterXSize(call->source), gdal.GDALGetRasterYSize(call->source)))
        cog.overview_level = setting_begin("ZSTD_LEVEL_OVERVIEW", "1");
    FileCall file_call;
    CallFrame frame;
    file_call_begin(&file_call, call->name);
    call_enter(&frame, CALL_COG, NULL, &cog);
    GDALDatasetH result = create_copy_by_stock(call);
    call_leave(&frame);
    file_call_end(&file_call);
    graph_free(cog.kept.graph);
    setting_end(&cog.overview_level);
    return result;
}

GDALDatasetH cog_create_copy(const CreateCopy *call)
{
    Cog *cog = call_state(CALL_COG);
    if (!cog && is_driver(call->driver, "COG"))
        return make_cog(call);
    if (!cog || !is_driver(call->driver, "GTiff") ||
        !list_flag(call->options, "COPY_SRC_OVERVIEWS", false))
        return create_copy_by_stock(call);
    setting_end(&cog->overview_level);
    GDALDatasetH result =
        cog->last_step_is_available ? cog_copy_run(call, &cog->kept) : create_copy_by_stock(call);
    /* The driver is about to close the datasets that it reads. */
    graph_free(cog->kept.graph);
    cog->kept.graph = NULL;
    return result;
}
