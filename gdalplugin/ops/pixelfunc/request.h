/* Serves reads of VRT bands at their own resolution. */
#pragma once

#include "gdalplugin/io/sink.h"

typedef struct Request {
    GDALRasterBandH *bands;
    HostBuffer buffer;
    GDALProgressFunc progress;
    void *progress_arg;

    /* Has GDAL fill the buffer. */
    CPLErr (*by_stock)(const struct Request *request);
    void *call;
} Request;

CPLErr request_serve(const Request *request);
