/* Serves reads of VRT bands that compute their pixels, at their own resolution. */
#pragma once

#include "gdalplugin/io/host_buffer.h"

typedef struct FunctionRead {
    GDALRasterBandH *bands;
    HostBuffer buffer;
    GDALRasterIOExtraArg *extra; /* may be NULL */
    /* Has GDAL fill the buffer. */
    CPLErr (*by_stock)(const struct FunctionRead *read);
    const void *call;
} FunctionRead;

CPLErr function_read_serve(const FunctionRead *read);
