#include "gdalplugin/vrt/probe.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/dry_run.h"

/* NOLINTBEGIN(cert-err33-c): a failed write to the memory stream shows when it is closed */
static void write_number(FILE *out, const char *before, double value, const char *after)
{
    char text[32];
    gdal.CPLsnprintf(text, sizeof text, "%.17g", value); /* whatever the user's locale */
    fprintf(out, "%s%s%s", before, isnan(value) ? "nan" : text, after);
}

/* An empty VRT with what GDAL asks of the source's band, inside a SourceFilename. */
static void write_source_band(FILE *out, const VrtSource *source)
{
    fprintf(
        out, "&lt;VRTDataset rasterXSize='%d' rasterYSize='%d'>&lt;VRTRasterBand dataType='%s'>",
        PROBE_ROW, PROBE_ROW, gdal.GDALGetDataTypeName(gdal.GDALGetRasterDataType(source->band)));
    double nodata = 0;
    if (source->uses_mask && gdal.GDALGetMaskFlags(source->band) == GMF_NODATA &&
        band_nodata(source->band, &nodata))
        write_number(out, "&lt;NoDataValue>", nodata, "&lt;/NoDataValue>");
    GDALColorTableH colours =
        source->colour_component ? gdal.GDALGetRasterColorTable(source->band) : NULL;
    for (int i = 0; colours && i < gdal.GDALGetColorEntryCount(colours); i++) {
        const GDALColorEntry *entry = gdal.GDALGetColorEntry(colours, i);
        fprintf(out, "%s&lt;Entry c1='%d' c2='%d' c3='%d' c4='%d'/>%s", i ? "" : "&lt;ColorTable>",
                entry->c1, entry->c2, entry->c3, entry->c4,
                i + 1 < gdal.GDALGetColorEntryCount(colours) ? "" : "&lt;/ColorTable>");
    }
    fputs("&lt;/VRTRasterBand>&lt;/VRTDataset>", out);
}

static void write_processing(FILE *out, const VrtSource *source)
{
    const SampleMap *map = &source->map;
    if (map->has_nodata)
        write_number(out, "<NODATA>", map->nodata, "</NODATA>");
    if (source->uses_mask)
        fputs("<UseMaskBand>true</UseMaskBand>", out);
    if (map->scaling == SCALING_LINEAR) {
        write_number(out, "<ScaleOffset>", map->offset, "</ScaleOffset>");
        write_number(out, "<ScaleRatio>", map->ratio, "</ScaleRatio>");
    } else if (map->scaling == SCALING_POWER) {
        write_number(out, "<Exponent>", map->exponent, "</Exponent>");
        write_number(out, "<SrcMin>", map->from_min, "</SrcMin>");
        write_number(out, "<SrcMax>", map->from_max, "</SrcMax>");
        write_number(out, "<DstMin>", map->to_min, "</DstMin>");
        write_number(out, "<DstMax>", map->to_max, "</DstMax>");
        fprintf(out, "<Clip>%s</Clip>", map->clips ? "true" : "false");
    }
    for (int i = 0; i < map->lut_size; i++) {
        write_number(out, i ? "," : "<LUT>", source->lut[i], ":");
        write_number(out, "", source->lut[map->lut_size + i],
                     i + 1 < map->lut_size ? "" : "</LUT>");
    }
    if (source->names_component)
        fprintf(out, "<ColorTableComponent>%d</ColorTableComponent>", source->colour_component);
}

/* Its two bands have different backgrounds, which show where a value is skipped. */
char *probe_text(const VrtSource *source, PixelType band_type)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const char *element = source->is_complex ? "ComplexSource" : "SimpleSource";
    fprintf(out, "<VRTDataset rasterXSize='%d' rasterYSize='%d'>", PROBE_ROW, PROBE_ROW);
    for (int band = 0; band < 2; band++) {
        fprintf(out,
                "<VRTRasterBand dataType='%s'><NoDataValue>%d</NoDataValue><%s><SourceFilename>",
                gdal.GDALGetDataTypeName((GDALDataType)band_type), band, element);
        write_source_band(out, source);
        fputs("</SourceFilename>", out);
        write_processing(out, source);
        fprintf(out, "</%s></VRTRasterBand>", element);
    }
    fputs("</VRTDataset>", out);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
/* NOLINTEND(cert-err33-c) */

typedef struct {
    DryRun dry_run;
    Probe *probe;
    HostBuffer values;
    int reads;
} Probing;

static bool give_values(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer, CPLErr *result)
{
    Probing *probing = (Probing *)run;
    *result = !dataset && window_equal(buffer->area, probing->values.area) ? CE_None : CE_Failure;
    if (*result == CE_None)
        host_buffer_copy(buffer, &probing->values);
    probing->probe->source_type = buffer->type;
    probing->reads++;
    return true;
}

static bool read_both_bands(const char *text, Probing *probing, const HostBuffer *results)
{
    const Window area = results->area;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    GDALDatasetH dataset =
        gdal.GDALOpenEx(text, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
    CallFrame frame;
    call_enter(&frame, CALL_DRY_RUN, NULL, &probing->dry_run);
    bool succeeded = dataset != NULL;
    for (int band = 0; succeeded && band < 2; band++)
        succeeded = stock_band_raster_io(
                        gdal.GDALGetRasterBand(dataset, band + 1), GF_Read, 0, 0, area.width,
                        area.height, host_buffer_at(results, 0, 0, band), area.width, area.height,
                        (GDALDataType)results->type, 0, 0, NULL) == CE_None;
    call_leave(&frame);
    if (dataset)
        gdal.GDALClose(dataset);
    error_trap_end(&trap);
    return succeeded && probing->reads == 2;
}

bool probe_run(const char *text, PixelType value_type, PixelType type, Probe *probe)
{
    const size_t count = (size_t)probe->count;
    const size_t size = (size_t)pixel_size(type);
    const Window area = {0, 0, PROBE_ROW, probe->count / PROBE_ROW};
    Probing probing = {
        {.read = give_values},
        probe,
        .values = host_buffer_packed(array_zeroed(count, sizeof(double)), area, 1, value_type)};
    const HostBuffer results = host_buffer_planar(array_zeroed(2 * count, size), area, 2, type);
    for (size_t i = 0; probing.values.data && i < count; i++)
        store_sample(value_type, probing.values.data, i, probe->values[i]);
    const bool succeeded =
        probing.values.data && results.data && read_both_bands(text, &probing, &results);
    for (size_t i = 0; succeeded && i < count; i++) {
        const char *first = (const char *)results.data + i * size;
        probe->results[i] = load_sample(type, results.data, i);
        probe->fates[i] =
            memcmp(first, first + results.band_space, size) == 0 ? SAMPLE_TAKEN : SAMPLE_SKIPPED;
    }
    free(probing.values.data);
    free(results.data);
    return succeeded;
}
