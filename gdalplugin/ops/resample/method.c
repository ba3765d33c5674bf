#include "gdalplugin/ops/resample/method.h"

static const struct {
    const char *name;
    GDALRIOResampleAlg algorithm;
    int radius;
} METHODS[RESAMPLE_METHOD_COUNT] = {
    [RESAMPLE_NEAREST] = {"nearest", GRIORA_NearestNeighbour, 0},
    [RESAMPLE_BILINEAR] = {"bilinear", GRIORA_Bilinear, 1},
    [RESAMPLE_CUBIC] = {"cubic", GRIORA_Cubic, 2},
    [RESAMPLE_CUBICSPLINE] = {"cubicspline", GRIORA_CubicSpline, 2},
    [RESAMPLE_LANCZOS] = {"lanczos", GRIORA_Lanczos, 3},
    [RESAMPLE_AVERAGE] = {"average", GRIORA_Average, 0},
    [RESAMPLE_RMS] = {"rms", GRIORA_RMS, 0},
    [RESAMPLE_MODE] = {"mode", GRIORA_Mode, 0},
    [RESAMPLE_GAUSS] = {"gauss", GRIORA_Gauss, 1},
};

ResampleMethod method_of_algorithm(GDALRIOResampleAlg algorithm)
{
    int method = 0;
    while (method < RESAMPLE_METHOD_COUNT && METHODS[method].algorithm != algorithm)
        method++;
    return (ResampleMethod)method;
}

ResampleMethod method_of_name(const char *name)
{
    if (STARTS_WITH_CI(name, "near"))
        return RESAMPLE_NEAREST;
    int method = 0;
    while (method < RESAMPLE_METHOD_COUNT && !EQUAL(METHODS[method].name, name))
        method++;
    return (ResampleMethod)method;
}

GDALRIOResampleAlg algorithm_of_method(ResampleMethod method)
{
    return METHODS[method].algorithm;
}

const char *method_name(ResampleMethod method)
{
    return method < RESAMPLE_METHOD_COUNT ? METHODS[method].name : "unknown";
}

int method_radius(ResampleMethod method)
{
    return METHODS[method].radius;
}
