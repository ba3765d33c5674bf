#include "gdalplugin/backend/nvjpeg2k.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "gdalplugin/backend/caches.h"
#include "gdalplugin/backend/cuda_context.h"
#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/backend/device_pool.h"
#include "gdalplugin/backend/nvjpeg2k_api.h"
#include "gdalplugin/support/optional_library.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* With so much to spare, the library need not allocate again for each larger tile. */
#define PADDING_BYTES MIB

static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MEMBER(name, parameters) int(*name) parameters;
    NVJPEG2K_FUNCTIONS(MEMBER)
#undef MEMBER
} library;

static bool is_installed;
static void *handle;
static _Atomic size_t memory_cap;

static void load(void)
{
    void *module = optional_library_open("libnvjpeg2k.so.0");
    is_installed = module != NULL;
#define RESOLVE(name, parameters)                                                                  \
    is_installed = is_installed && (*(void **)&library.name = dlsym(module, "nvjpeg2k" #name));
    NVJPEG2K_FUNCTIONS(RESOLVE)
#undef RESOLVE
}

bool nvjpeg2k_is_installed(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_installed;
}

/* From the pool, so that it counts against GDAL_CUDA_MEMORY. */
static int allocate_on_device(void *context, void **memory, size_t bytes, void *stream)
{
    (void)context, (void)stream;
    while (!device_pool_allocate(bytes + !bytes, memory_cap, memory))
        if (*memory || !caches_give_way(&cuda_backend))
            break;
    return *memory == NULL;
}

static int release_on_device(void *context, void *memory, size_t bytes, void *stream)
{
    (void)context, (void)bytes;
    if (stream)
        (void)cuda.cuStreamSynchronize(stream);
    if (memory)
        device_pool_release(memory);
    return 0;
}

/* A tile's few bytes do not repay pinning. */
static int allocate_on_host(void *context, void **memory, size_t bytes, void *stream)
{
    (void)context, (void)stream;
    return (*memory = malloc(bytes + !bytes)) == NULL;
}

static int release_on_host(void *context, void *memory, size_t bytes, void *stream)
{
    (void)context, (void)bytes, (void)stream;
    free(memory);
    return 0;
}

static void create_handle(void)
{
    static Nvjpeg2kAllocator device = {allocate_on_device, release_on_device, NULL};
    static Nvjpeg2kAllocator host = {allocate_on_host, release_on_host, NULL};
    if (library.CreateV2(0, &device, &host, &handle) != 0 ||
        library.SetDeviceMemoryPadding(PADDING_BYTES, handle) != 0 ||
        library.SetPinnedMemoryPadding(PADDING_BYTES, handle) != 0)
        handle = NULL;
}

static bool open_decoder(Nvjpeg2kDecoder *decoder)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_handle);
    return handle && (decoder->state || library.DecodeStateCreate(handle, &decoder->state) == 0) &&
           (decoder->codestream || library.StreamCreate(&decoder->codestream) == 0) &&
           (decoder->parameters || library.DecodeParamsCreate(&decoder->parameters) == 0) &&
           library.DecodeParamsSetOutputFormat(decoder->parameters, NVJPEG2K_INTERLEAVED) == 0;
}

bool nvjpeg2k_decode(Nvjpeg2kDecoder *decoder, void *stream, size_t cap, const Jpeg2000Tile *tile,
                     const Raster *to)
{
    void *samples = to->samples;
    size_t pitch = raster_bytes(to) / (size_t)to->window.height;
    Nvjpeg2kImage image = {&samples, &pitch, to->type == PIXEL_U8 ? NVJPEG2K_U8 : NVJPEG2K_U16,
                           (uint32_t)to->bands};
    memory_cap = cap;
    return open_decoder(decoder) &&
           library.StreamParse(handle, tile->codestream, tile->size, 0, 0, decoder->codestream) ==
               0 &&
           library.DecodeTile(handle, decoder->state, decoder->codestream, decoder->parameters,
                              (uint32_t)tile->number, 0, &image, stream) == 0;
}

void nvjpeg2k_close(Nvjpeg2kDecoder *decoder)
{
    if (decoder->codestream)
        library.StreamDestroy(decoder->codestream);
    if (decoder->parameters)
        library.DecodeParamsDestroy(decoder->parameters);
    if (decoder->state && !cuda_enter()) {
        library.DecodeStateDestroy(decoder->state);
        cuda_leave();
    }
}
