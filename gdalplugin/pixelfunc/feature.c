/* Pixel functions in VRTs: the hooks, and the functions' names in GDAL's table. */
#include "gdalplugin/gdal/feature.h"
#include "gdalplugin/pixelfunc/read_hooks.h"
#include "gdalplugin/pixelfunc/vrt/band_note.h"
#include "gdalplugin/pixelfunc/vrt/names.h"
#include "gdalplugin/pixelfunc/whole_copy.h"
#include "gdalplugin/support/system.h"

/* The C++ methods that begin, change or end a band. References and objects pass as pointers. */
static CPLErr (*stock_parse)(GDALRasterBandH, const CPLXMLNode *, const char *, void *);
static CPLErr (*stock_add_source)(GDALRasterBandH, void *);
static CPLErr (*stock_add_owned_source)(GDALRasterBandH, void *);
static CPLErr (*stock_set_item)(GDALRasterBandH, const char *, const char *, const char *);
static CPLErr (*stock_set_metadata)(GDALRasterBandH, char **, const char *);
static CPLErr (*stock_flush)(GDALRasterBandH, bool);
static CPLXMLNode *(*stock_serialize)(GDALRasterBandH, const char *, bool *, size_t *);
static void (*stock_destroy)(GDALRasterBandH);
static void (*stock_build_overviews)(GDALDatasetH);

static CPLErr on_parse(GDALRasterBandH band, const CPLXMLNode *xml, const char *folder,
                       void *shared)
{
    const CPLErr error = stock_parse(band, xml, folder, shared);
    if (error == CE_None)
        band_note_parsed(band, xml, folder);
    return error;
}

static CPLErr on_add_source(GDALRasterBandH band, void *source)
{
    band_note_edited(band);
    return stock_add_source(band, source);
}

static CPLErr on_add_owned_source(GDALRasterBandH band, void *source)
{
    band_note_edited(band);
    return stock_add_owned_source(band, source);
}

static void note_metadata(GDALRasterBandH band, const char *domain)
{
    if (domain && strcasestr(domain, "vrt_sources"))
        band_note_edited(band);
}

static CPLErr on_set_item(GDALRasterBandH band, const char *key, const char *value,
                          const char *domain)
{
    note_metadata(band, domain);
    return stock_set_item(band, key, value, domain);
}

static CPLErr on_set_metadata(GDALRasterBandH band, char **items, const char *domain)
{
    note_metadata(band, domain);
    return stock_set_metadata(band, items, domain);
}

static CPLErr on_flush(GDALRasterBandH band, bool closing)
{
    band_note_flushed(band);
    return stock_flush(band, closing);
}

/* Releases before 3.10 have only the first two arguments. */
static CPLXMLNode *on_serialize(GDALRasterBandH band, const char *folder, bool *warned,
                                size_t *memory)
{
    CPLXMLNode *saved = stock_serialize(band, folder, warned, memory);
    const BandNote *note = saved ? band_note(band) : NULL;
    if (note && note->kind == BAND_OWN)
        keep_names_in_saved(note, saved, folder);
    return saved;
}

static void on_destroy(GDALRasterBandH band)
{
    band_note_deleted(band);
    stock_destroy(band);
}

/* GDAL makes a VRT's implicit overviews from those of its sources. Most releases leave the pixel
 * function out of them, and the others apply it to the coarser pixels. */
static void on_build_overviews(GDALDatasetH dataset)
{
    for (int number = gdal.GDALGetRasterCount(dataset); number > 0; number--) {
        const BandNote *note = band_note(gdal.GDALGetRasterBand(dataset, number));
        if (note && note->kind == BAND_OWN)
            return;
    }
    stock_build_overviews(dataset);
}

static Hook hooks[] = {
    HOOK("_ZN20VRTDerivedRasterBand9IRasterIOE*", on_derived_band_io, stock_derived_band_io),
    HOOK("_ZN20VRTSourcedRasterBand9IRasterIOE*", on_sourced_band_io, stock_sourced_band_io),
    OPTIONAL_HOOK("_ZN10VRTDataset9IRasterIOE*", on_vrt_dataset_io, stock_vrt_dataset_io),
    HOOK("_ZN20VRTSourcedRasterBand7XMLInitE*", on_parse, stock_parse),
    OPTIONAL_HOOK("_ZN20VRTSourcedRasterBand9AddSourceEP9VRTSource", on_add_source,
                  stock_add_source),
    OPTIONAL_HOOK("_ZN20VRTSourcedRasterBand9AddSourceESt10unique_ptr*", on_add_owned_source,
                  stock_add_owned_source),
    HOOK("_ZN20VRTSourcedRasterBand15SetMetadataItemE*", on_set_item, stock_set_item),
    HOOK("_ZN20VRTSourcedRasterBand11SetMetadataE*", on_set_metadata, stock_set_metadata),
    HOOK("_ZN20VRTSourcedRasterBand10FlushCacheEb", on_flush, stock_flush),
    OPTIONAL_HOOK("_ZN20VRTDerivedRasterBand14SerializeToXMLE*", on_serialize, stock_serialize),
    OPTIONAL_HOOK("_ZN13VRTRasterBand16GetOverviewCountEv", on_overview_count,
                  stock_overview_count),
    HOOK("_ZN13VRTRasterBandD2Ev", on_destroy, stock_destroy),
    HOOK("_ZN10VRTDataset21BuildVirtualOverviewsEv", on_build_overviews, stock_build_overviews),
};

/* GDAL calls a function only if the hooks did not take the read. It passes neither the pixels
 * around the request nor the sources' nodata values, so any result could be wrong. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static CPLErr refuse_call(void **sources, int count, void *data, int width, int height,
                          GDALDataType source_type, GDALDataType type, int pixel_space,
                          int line_space, CSLConstList arguments)
{
    (void)sources, (void)count, (void)data, (void)width, (void)height;
    (void)source_type, (void)type, (void)pixel_space, (void)line_space;
    gdal.CPLError(CE_Failure, CPLE_NotSupported,
                  "%s: the plugin's hook on reads of VRT bands is missing, so it cannot get the "
                  "surrounding pixels and the sources' nodata. gdalinfo --format CUDA says why.",
                  gdal.CSLFetchNameValueDef(arguments, "cuda_function", "gdal-cuda"));
    return CE_Failure;
}

/* `gdal raster calc --dialect builtin` checks arguments against this list. */
static void register_function(const OwnFunction *function)
{
    char xml[1024];
    int length = snprintf(xml, sizeof xml,
                          "<PixelFunctionArgumentsList>"
                          "<Argument type='constant' name='cuda_function' value='%s'/>",
                          function->name);
    for (const char *name = function->arguments; *name; name += strspn(name, ", ")) {
        const int letters = (int)strcspn(name, ",");
        length += snprintf(xml + length, sizeof xml - (size_t)length,
                           "<Argument type='string' name='%.*s'/>", letters, name);
        name += letters;
    }
    (void)snprintf(xml + length, sizeof xml - (size_t)length, "</PixelFunctionArgumentsList>");
    gdal.GDALAddDerivedBandPixelFuncWithArgs(function->name, refuse_call, xml);
}

static void registered(bool hooked)
{
    /* GDAL's table has no lock, and it outlives the driver manager. */
    static bool named;
    for (int i = 0; !named && i < OWN_FUNCTION_COUNT; i++)
        register_function(&OWN_FUNCTIONS[i]);
    named = true;
    if (hooked)
        copy_add_taker(pixelfunc_take_copy);
}

const Feature pixelfunc_feature = {"pixel functions", hooks, COUNT_OF(hooks), registered};
