/* The methods, by the names and numbers that GDAL gives them. */
#pragma once

#include "cuda/resample/resample.h"
#include "gdalplugin/gdal/api.h"

/* Both give RESAMPLE_METHOD_COUNT for a method that the plugin lacks. */
ResampleMethod method_of_algorithm(GDALRIOResampleAlg algorithm);
ResampleMethod method_of_name(const char *name);

GDALRIOResampleAlg algorithm_of_method(ResampleMethod method);
const char *method_name(ResampleMethod method);

/* How far a method reaches beyond an output pixel, in output pixels. */
int method_radius(ResampleMethod method);
