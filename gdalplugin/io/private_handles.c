#include "gdalplugin/io/private_handles.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/reopening.h"
#include "gdalplugin/support/system.h"

/* Emptying a VRT's cache visits every source, so it is not done after each read. */
#define BYTES_BETWEEN_FLUSHES (8 * MIB)

typedef struct {
    GDALDatasetH dataset;
    GDALRasterBandH *bands;
    size_t cached_bytes;
} Handle;

struct PrivateHandles {
    Reopening reopening;
    bool of_mask;
    _Atomic bool failed;
    Handle lanes[MAX_LANES];
    int count;
    int numbers[];
};

PrivateHandles *private_handles_open(const BandSet *set)
{
    const GDALRasterBandH *bands = set->masked ? &set->masked : set->bands;
    GDALDatasetH dataset = dataset_of_bands(bands, set->count);
    PrivateHandles *handles =
        dataset ? calloc(1, sizeof *handles + (size_t)set->count * sizeof(int)) : NULL;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool possible = handles && reopening_prepare(dataset, &handles->reopening);
    error_trap_end(&trap);
    if (!possible) {
        free(handles);
        return NULL;
    }
    handles->of_mask = set->masked != NULL;
    handles->count = set->count;
    for (int i = 0; i < set->count; i++)
        handles->numbers[i] = gdal.GDALGetBandNumber(bands[i]);
    return handles;
}

static bool open_handle(const PrivateHandles *handles, Handle *handle)
{
    handle->bands = calloc((size_t)handles->count, sizeof *handle->bands);
    handle->dataset = handle->bands ? reopening_open(&handles->reopening) : NULL;
    for (int i = 0; handle->dataset && i < handles->count; i++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(handle->dataset, handles->numbers[i]);
        handle->bands[i] = handles->of_mask ? gdal.GDALGetMaskBand(band) : band;
    }
    return handle->dataset != NULL;
}

static bool read_handle(const PrivateHandles *handles, Handle *handle, const HostBuffer *buffer)
{
    if (!handle->dataset && !open_handle(handles, handle))
        return false;
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    const bool read =
        band_io(GF_Read, handle->bands, buffer) && gdal.CPLGetErrorCounter() == errors;
    handle->cached_bytes += host_buffer_bytes(buffer);
    if (handle->cached_bytes >= BYTES_BETWEEN_FLUSHES) {
        if (handles->of_mask)
            gdal.GDALFlushRasterCache(handle->bands[0]);
        gdal.GDALFlushCache(handle->dataset);
        handle->cached_bytes = 0;
    }
    return read;
}

bool private_handles_read(PrivateHandles *handles, int lane, const HostBuffer *buffer)
{
    if (handles->failed)
        return false;
    /* The lanes are the codec's threads. */
    char **configuration = gdal.CPLGetThreadLocalConfigOptions();
    gdal.CPLSetThreadLocalConfigOption("GDAL_NUM_THREADS", "1");
    gdal.CPLSetThreadLocalConfigOption("VRT_NUM_THREADS", "1");
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool read = read_handle(handles, &handles->lanes[lane], buffer);
    error_trap_end(&trap);
    gdal.CPLSetThreadLocalConfigOptions((const char *const *)configuration);
    gdal.CSLDestroy(configuration);
    if (!read)
        handles->failed = true;
    return read;
}

void private_handles_close(PrivateHandles *handles)
{
    if (!handles)
        return;
    for (int i = 0; i < MAX_LANES; i++) {
        if (handles->lanes[i].dataset)
            gdal.GDALClose(handles->lanes[i].dataset);
        free(handles->lanes[i].bands);
    }
    reopening_free(&handles->reopening);
    free(handles);
}
