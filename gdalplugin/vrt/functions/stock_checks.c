#include "gdalplugin/vrt/functions/stock_checks.h"

#include <stdlib.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/functions/builder.h"

enum { TEST_SIDE = 8 };

static bool read_vrt(const char *xml, int side, float *pixels)
{
    GDALDatasetH dataset =
        gdal.GDALOpenEx(xml, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
    if (!dataset)
        return false;
    const CPLErr error =
        gdal.GDALRasterIOEx(gdal.GDALGetRasterBand(dataset, 1), GF_Read, 0, 0, side, side, pixels,
                            side, side, GDT_Float32, 0, 0, NULL);
    gdal.GDALClose(dataset);
    return error == CE_None;
}

/* NOLINTBEGIN(cert-err33-c): a failed write to the memory stream shows when it is closed */

bool stock_accepts_expression(GDALRasterBandH band, const BandNote *note, const FormulaInput *names,
                              int count)
{
    const CPLXMLNode *arguments = gdal.CPLGetXMLNode(note->xml, "PixelFunctionArguments");
    char *xml = NULL;
    size_t length = 0;
    FILE *out = arguments ? open_memstream(&xml, &length) : NULL;
    if (!out)
        return false;
    double nodata = 0;
    double terms[6];
    char *arguments_text = xml_element_text(arguments);
    fprintf(out,
            "<VRTDataset rasterXSize='1' rasterYSize='1'>%s"
            "<VRTRasterBand dataType='Float64' band='1' subClass='VRTDerivedRasterBand'>%s"
            "<PixelFunctionType>expression</PixelFunctionType>%s",
            band_geotransform(band, terms) ? "<GeoTransform>0,1,0,0,0,-1</GeoTransform>" : "",
            nodata_element(band_nodata(band, &nodata) ? &(double){1} : NULL).text,
            arguments_text ? arguments_text : "");
    gdal.VSIFree(arguments_text);
    for (int i = 0; i < count; i++) {
        char *name = gdal.CPLEscapeString(names[i].name, -1, CPLES_XML);
        fprintf(
            out,
            "<SimpleSource name=\"%s\"><SourceFilename>&lt;VRTDataset rasterXSize='1' "
            "rasterYSize='1'>&lt;VRTRasterBand/>&lt;/VRTDataset></SourceFilename></SimpleSource>",
            name);
        gdal.VSIFree(name);
    }
    fputs("</VRTRasterBand></VRTDataset>", out);
    CallFrame frame;
    call_enter(&frame, CALL_STOCK, NULL, NULL);
    const bool accepted = fclose(out) == 0 && read_vrt(xml, 1, &(float){0});
    call_leave(&frame);
    free(xml);
    return accepted;
}

/* NOLINTEND(cert-err33-c) */

static bool write_test_raster(const char *name)
{
    GDALDriverH driver = gdal.GDALGetDriverByName("GTiff");
    GDALDatasetH dataset =
        driver ? gdal.GDALCreate(driver, name, TEST_SIDE, TEST_SIDE, 1, GDT_Int16, NULL) : NULL;
    if (!dataset)
        return false;
    int16_t pixels[TEST_SIDE * TEST_SIDE];
    for (int i = 0; i < TEST_SIDE * TEST_SIDE; i++)
        pixels[i] = (int16_t)(i % 7 ? i * i * 37 % 2001 - 1000 : 5);
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    gdal.GDALSetRasterNoDataValue(band, 5);
    const CPLErr error = gdal.GDALRasterIOEx(band, GF_Write, 0, 0, TEST_SIDE, TEST_SIDE, pixels,
                                             TEST_SIDE, TEST_SIDE, GDT_Int16, 0, 0, NULL);
    gdal.GDALClose(dataset);
    return error == CE_None;
}

static void test(int kind)
{
    const bool is_kernel = kind == BAND_KERNEL;
    const char *element = is_kernel ? "KernelFilteredSource" : "ComplexSource";
    const SelfTestName file = self_test_name("source.tif");
    const char *name = file.text;
    float pixels[TEST_SIDE * TEST_SIDE];
    char xml[1024];
    (void)snprintf(
        xml, sizeof xml,
        "<VRTDataset rasterXSize='%d' rasterYSize='%d'><VRTRasterBand dataType='Float32' %s"
        "<NoDataValue>-1</NoDataValue><%s><SourceFilename>%s</SourceFilename><NODATA>5</NODATA>%s"
        "</%s></VRTRasterBand></VRTDataset>",
        TEST_SIDE, TEST_SIDE,
        is_kernel ? ">"
                  : "subClass='VRTDerivedRasterBand'><PixelFunctionType>expression"
                    "</PixelFunctionType><PixelFunctionArguments propagateNoData='1' "
                    "expression='B1 > 0 ? (B1 + 0.1) / 3 : sqrt(-B1) * _pi'/>",
        element, name,
        is_kernel
            ? "<Kernel normalized='1'><Size>3</Size><Coefs>.1 2 0 3 1 .7 1 5 2</Coefs></Kernel>"
            : "",
        element);
    if (write_test_raster(name) && read_vrt(xml, TEST_SIDE, pixels))
        self_test_note_samples(pixels, PIXEL_F32, COUNT_OF(pixels));
    gdal.VSIUnlink(name);
}

bool stock_function_is_trusted(BandKind kind)
{
    static SelfTestVerdict verdicts[2];
    return self_test_passes(&verdicts[kind == BAND_KERNEL], test, (int)kind) ||
           path_turn_off(PATH_STOCK_PIXEL_FUNCTIONS, "%s " FAILED_SELF_TEST,
                         kind == BAND_KERNEL ? "KernelFilteredSource" : "expression");
}

/* GDAL may be too old for `expression`, or built without muparser. */
static bool stock_has_expression(void)
{
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    CallFrame frame;
    call_enter(&frame, CALL_STOCK, NULL, NULL);
    const bool has = read_vrt("<VRTDataset rasterXSize='1' rasterYSize='1'>"
                              "<VRTRasterBand subClass='VRTDerivedRasterBand'>"
                              "<PixelFunctionType>expression</PixelFunctionType>"
                              "<PixelFunctionArguments expression='1'/>"
                              "</VRTRasterBand></VRTDataset>",
                              1, &(float){0});
    call_leave(&frame);
    error_trap_end(&trap);
    return has;
}

void stock_functions_run_self_tests(void)
{
    stock_function_is_trusted(BAND_KERNEL);
    if (stock_has_expression())
        stock_function_is_trusted(BAND_EXPRESSION);
}
