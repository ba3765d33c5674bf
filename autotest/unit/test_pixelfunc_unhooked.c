/* In a libgdal whose calls cannot be rebound, a filter must fail rather than leave seams. */
#include "autotest/unit/unit.h"

#include <string.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/hooks/function_bands.h"

static const char VRT[] = "<VRTDataset rasterXSize='4' rasterYSize='4'>"
                          "<VRTRasterBand subClass='VRTDerivedRasterBand'>"
                          "<PixelFunctionType>cuda_sobel</PixelFunctionType>"
                          "</VRTRasterBand></VRTDataset>";

static void a_read_fails_and_says_why(void **state)
{
    (void)state;
    pixelfunc_register();
    GDALDatasetH dataset = gdal.GDALOpenEx(VRT, GDAL_OF_RASTER, NULL, NULL, NULL);
    assert_non_null(dataset);
    unsigned char pixel = 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    assert_int_equal(gdal.GDALRasterIOEx(gdal.GDALGetRasterBand(dataset, 1), GF_Read, 0, 0, 1, 1,
                                         &pixel, 1, 1, GDT_Byte, 0, 0, NULL),
                     CE_Failure);
    assert_non_null(strstr(gdal.CPLGetLastErrorMsg(), "cuda_sobel: the plugin's hook"));
    error_trap_end(&trap);
    gdal.GDALClose(dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_read_fails_and_says_why)};
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
