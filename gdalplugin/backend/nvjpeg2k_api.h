/* The part of nvJPEG2000's interface that the plugin uses, so that building needs none of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NVJPEG2K_U8, NVJPEG2K_U16, NVJPEG2K_INTERLEAVED = 1 };

typedef struct {
    int (*allocate)(void *context, void **memory, size_t bytes, void *stream);
    int (*release)(void *context, void *memory, size_t bytes, void *stream);
    void *context;
} Nvjpeg2kAllocator;

typedef struct {
    void **planes;
    size_t *pitches;
    int type;
    uint32_t components;
} Nvjpeg2kImage;

/* Each returns 0 for success. */
#define NVJPEG2K_FUNCTIONS(X)                                                                      \
    X(CreateV2,                                                                                    \
      (int backend, Nvjpeg2kAllocator *on_device, Nvjpeg2kAllocator *on_host, void **handle))      \
    X(SetDeviceMemoryPadding, (size_t bytes, void *handle))                                        \
    X(SetPinnedMemoryPadding, (size_t bytes, void *handle))                                        \
    X(DecodeStateCreate, (void *handle, void **state))                                             \
    X(DecodeStateDestroy, (void *state))                                                           \
    X(StreamCreate, (void **codestream))                                                           \
    X(StreamDestroy, (void *codestream))                                                           \
    X(StreamParse, (void *handle, const void *data, size_t size, int saves_metadata, int copies,   \
                    void *codestream))                                                             \
    X(DecodeParamsCreate, (void **parameters))                                                     \
    X(DecodeParamsDestroy, (void *parameters))                                                     \
    X(DecodeParamsSetOutputFormat, (void *parameters, int format))                                 \
    X(DecodeTile, (void *handle, void *state, void *codestream, void *parameters, uint32_t tile,   \
                   uint32_t resolutions, Nvjpeg2kImage *image, void *stream))
