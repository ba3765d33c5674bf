#include "gdalplugin/io/private_handles.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/reopening.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* Emptying a VRT's cache visits every source, so it is not done after each read. */
#define BYTES_BETWEEN_FLUSHES (8 * MIB)

enum { HANDLES_PER_LANE = 6 };

struct PrivateHandles {
    Reopening reopening;
    bool of_mask;
    Asking asking;
    _Atomic bool failed;
    int count;
    int numbers[];
};

typedef struct {
    const PrivateHandles *owner;
    GDALDatasetH dataset;
    GDALRasterBandH *bands;
    size_t cached_bytes;
} Handle;

/* The one that was used last comes first. */
typedef struct {
    Handle each[HANDLES_PER_LANE];
} LaneHandles;

PrivateHandles *private_handles_open(const BandSet *set, GDALDatasetH dataset, OpenFiles *files,
                                     const char **why_not)
{
    const GDALRasterBandH *bands = set->masked ? &set->masked : set->bands;
    PrivateHandles *handles = calloc(1, sizeof *handles + (size_t)set->count * sizeof(int));
    *why_not = handles ? reopening_prepare(dataset, dataset != gdal.GDALGetBandDataset(bands[0]),
                                           files, &handles->reopening)
                       : OUT_OF_HOST_MEMORY;
    if (*why_not) {
        free(handles);
        return NULL;
    }
    handles->of_mask = set->masked != NULL;
    handles->asking = set->asking;
    handles->count = set->count;
    for (int i = 0; i < set->count; i++)
        handles->numbers[i] = gdal.GDALGetBandNumber(bands[i]);
    return handles;
}

static void close_handle(const Handle *handle)
{
    if (handle->dataset)
        gdal.GDALClose(handle->dataset);
    free((void *)handle->bands);
}

static void close_lane_handles(void *state)
{
    for (int i = 0; i < HANDLES_PER_LANE; i++)
        close_handle(&((LaneHandles *)state)->each[i]);
}

static Handle open_handle(const PrivateHandles *handles)
{
    Handle handle = {.owner = handles,
                     .bands = calloc((size_t)handles->count, sizeof *handle.bands)};
    handle.dataset = handle.bands ? reopening_open(&handles->reopening) : NULL;
    for (int i = 0; handle.dataset && i < handles->count; i++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(handle.dataset, handles->numbers[i]);
        handle.bands[i] = handles->of_mask ? gdal.GDALGetMaskBand(band) : band;
    }
    return handle;
}

static Handle *handle_of(const PrivateHandles *handles, LaneHandles *kept)
{
    int at = 0;
    while (at < HANDLES_PER_LANE - 1 && kept->each[at].owner != handles)
        at++;
    Handle handle = kept->each[at];
    if (handle.owner != handles) {
        close_handle(&handle);
        handle = open_handle(handles);
    }
    memmove(kept->each + 1, kept->each, (size_t)at * sizeof handle);
    kept->each[0] = handle;
    return kept->each;
}

static bool read_handle(const PrivateHandles *handles, Lane *lane, const HostBuffer *buffer)
{
    LaneHandles *kept = lane_local(lane, sizeof *kept, close_lane_handles);
    Handle *handle = kept ? handle_of(handles, kept) : NULL;
    if (!handle || !handle->dataset)
        return false;
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    const BandSet set = {handle->bands, handles->count, NULL, handles->asking};
    const bool read = band_set_read(&set, buffer) && gdal.CPLGetErrorCounter() == errors;
    handle->cached_bytes +=
        window_pixels(buffer->area) * (size_t)buffer->bands * (size_t)pixel_size(buffer->type);
    if (handle->cached_bytes >= BYTES_BETWEEN_FLUSHES) {
        if (handles->of_mask)
            gdal.GDALFlushRasterCache(handle->bands[0]);
        gdal.GDALFlushCache(handle->dataset);
        handle->cached_bytes = 0;
    }
    return read;
}

bool private_handles_read(PrivateHandles *handles, Lane *lane, const HostBuffer *buffer)
{
    if (handles->failed)
        return false;
    /* The lanes are the codec's threads. */
    char **configuration = gdal.CPLGetThreadLocalConfigOptions();
    gdal.CPLSetThreadLocalConfigOption("GDAL_NUM_THREADS", "1");
    gdal.CPLSetThreadLocalConfigOption("VRT_NUM_THREADS", "1");
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool read = read_handle(handles, lane, buffer);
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
    reopening_free(&handles->reopening);
    free(handles);
}
