#include "gdalplugin/hooks/function_bands.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/vrt/functions/band_note.h"
#include "gdalplugin/vrt/functions/names.h"

CPLErr on_parse_band(GDALRasterBandH band, const CPLXMLNode *xml, const char *folder, void *shared)
{
    const CPLErr error = stock_parse_band(band, xml, folder, shared);
    if (error == CE_None)
        band_note_parsed(band, xml, folder);
    return error;
}

CPLErr on_add_source(GDALRasterBandH band, void *source)
{
    band_note_edited(band);
    return stock_add_source(band, source);
}

CPLErr on_add_owned_source(GDALRasterBandH band, void *source)
{
    band_note_edited(band);
    return stock_add_owned_source(band, source);
}

static void note_metadata(GDALRasterBandH band, const char *domain)
{
    if (domain && strcasestr(domain, "vrt_sources"))
        band_note_edited(band);
}

CPLErr on_set_band_item(GDALRasterBandH band, const char *key, const char *value,
                        const char *domain)
{
    note_metadata(band, domain);
    return stock_set_band_item(band, key, value, domain);
}

CPLErr on_set_band_metadata(GDALRasterBandH band, char **items, const char *domain)
{
    note_metadata(band, domain);
    return stock_set_band_metadata(band, items, domain);
}

CPLErr on_flush_band(GDALRasterBandH band, bool closing)
{
    band_note_flushed(band);
    return stock_flush_band(band, closing);
}

CPLXMLNode *on_serialize_band(GDALRasterBandH band, const char *folder, bool *warned,
                              size_t *memory)
{
    CPLXMLNode *saved = stock_serialize_band(band, folder, warned, memory);
    const BandNote *note = saved ? band_note(band) : NULL;
    if (note && note->kind == BAND_OWN)
        keep_names_in_saved(note, saved, folder);
    return saved;
}

void on_destroy_band(GDALRasterBandH band)
{
    band_note_deleted(band);
    stock_destroy_band(band);
}

/* GDAL makes a VRT's implicit overviews from those of its sources. Most releases leave the pixel
 * function out of them, and the others apply it to the coarser pixels. */
void on_build_virtual_overviews(GDALDatasetH dataset)
{
    for (int number = gdal.GDALGetRasterCount(dataset); number > 0; number--) {
        const BandNote *note = band_note(gdal.GDALGetRasterBand(dataset, number));
        if (note && note->kind == BAND_OWN)
            return;
    }
    stock_build_virtual_overviews(dataset);
}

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

void pixelfunc_register(void)
{
    /* GDAL's table has no lock, and it outlives the driver manager. */
    static bool named;
    for (int i = 0; !named && i < OWN_FUNCTION_COUNT; i++)
        register_function(&OWN_FUNCTIONS[i]);
    named = true;
}
