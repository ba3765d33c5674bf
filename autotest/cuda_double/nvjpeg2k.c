/* A libnvjpeg2k.so.0 for tests, which decodes with the process's GDAL into the double's memory.
 *
 * CUDA_DOUBLE_REFUSED_TILE=N has it refuse the Nth codestream.
 */
#include <dlfcn.h>
#include <gdal.h>
#include <stdbool.h>
#include <stdlib.h>

#include "autotest/cuda_double/faults.h"
#include "gdalplugin/backend/nvjpeg2k_api.h"

#define DECLARE(name, parameters) int nvjpeg2k##name parameters;
NVJPEG2K_FUNCTIONS(DECLARE)
#undef DECLARE
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream);

/* libgdal need not be among the global symbols. */
#define GDAL(name) ((__typeof__(&(name)))dlsym(libgdal, #name))

enum { SCRATCH_BYTES = 4096 };

typedef struct {
    const void *data;
    size_t size;
} Parsed;

static Nvjpeg2kAllocator device;
static void *libgdal;

int nvjpeg2kCreateV2(int backend, Nvjpeg2kAllocator *on_device, Nvjpeg2kAllocator *on_host,
                     void **handle)
{
    (void)backend, (void)on_host;
    device = *on_device;
    *handle = libgdal = dlopen(getenv("CUDA_DOUBLE_LIBGDAL"), RTLD_LAZY | RTLD_NOLOAD);
    return libgdal == NULL;
}

int nvjpeg2kSetDeviceMemoryPadding(size_t bytes, void *handle)
{
    return bytes == 0 || !handle;
}

int nvjpeg2kSetPinnedMemoryPadding(size_t bytes, void *handle)
{
    return bytes == 0 || !handle;
}

int nvjpeg2kDecodeStateCreate(void *handle, void **state)
{
    return !handle || device.allocate(device.context, state, SCRATCH_BYTES, NULL);
}

int nvjpeg2kDecodeStateDestroy(void *state)
{
    return device.release(device.context, state, SCRATCH_BYTES, NULL);
}

int nvjpeg2kStreamCreate(void **codestream)
{
    return (*codestream = calloc(1, sizeof(Parsed))) == NULL;
}

int nvjpeg2kStreamDestroy(void *codestream)
{
    free(codestream);
    return 0;
}

int nvjpeg2kStreamParse(void *handle, const void *data, size_t size, int saves_metadata, int copies,
                        void *codestream)
{
    (void)handle, (void)saves_metadata, (void)copies;
    static _Atomic int count;
    *(Parsed *)codestream = (Parsed){data, size};
    return ++count == setting("CUDA_DOUBLE_REFUSED_TILE", 0);
}

int nvjpeg2kDecodeParamsCreate(void **parameters)
{
    return (*parameters = calloc(1, sizeof(int))) == NULL;
}

int nvjpeg2kDecodeParamsDestroy(void *parameters)
{
    free(parameters);
    return 0;
}

int nvjpeg2kDecodeParamsSetOutputFormat(void *parameters, int format)
{
    *(int *)parameters = format;
    return 0;
}

/* GDAL's blocks are the tiles. */
static bool read_into(GDALDatasetH dataset, int tile, const Nvjpeg2kImage *image, void *stream)
{
    GDALRasterBandH band = GDAL(GDALGetRasterBand)(dataset, 1);
    int width = 0;
    int height = 0;
    GDAL(GDALGetBlockSize)(band, &width, &height);
    const int columns = (GDAL(GDALGetRasterXSize)(dataset) + width - 1) / width;
    const int x = tile % columns * width;
    const int y = tile / columns * height;
    if (GDAL(GDALGetActualBlockSize)(band, tile % columns, tile / columns, &width, &height))
        return false;
    const int bands = (int)image->components;
    const int sample = image->type == NVJPEG2K_U8 ? 1 : 2;
    const size_t bytes = *image->pitches * (size_t)height;
    void *pixels = malloc(bytes);
    const bool read =
        pixels &&
        GDAL(GDALDatasetRasterIO)(dataset, GF_Read, x, y, width, height, pixels, width, height,
                                  sample == 1 ? GDT_Byte : GDT_UInt16, bands, NULL, bands * sample,
                                  (int)*image->pitches, sample) == CE_None &&
        cuMemcpyHtoDAsync_v2(*image->planes, pixels, bytes, stream) == 0;
    free(pixels);
    return read;
}

int nvjpeg2kDecodeTile(void *handle, void *state, void *codestream, void *parameters, uint32_t tile,
                       uint32_t resolutions, Nvjpeg2kImage *image, void *stream)
{
    (void)handle, (void)state;
    const Parsed *parsed = codestream;
    char name[64];
    (void)snprintf(name, sizeof name, "/vsimem/%p.j2k", codestream);
    (void)!GDAL(VSIFCloseL)(
        GDAL(VSIFileFromMemBuffer)(name, (GByte *)parsed->data, parsed->size, FALSE));
    GDALDatasetH dataset = GDAL(GDALOpen)(name, GA_ReadOnly);
    const bool decoded = dataset && resolutions == 0 &&
                         *(int *)parameters == NVJPEG2K_INTERLEAVED &&
                         read_into(dataset, (int)tile, image, stream);
    if (dataset)
        GDAL(GDALClose)(dataset);
    GDAL(VSIUnlink)(name);
    return !decoded;
}
