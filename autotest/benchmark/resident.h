/* For programs that time a kernel on data that is already on the back end. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/gdal/api.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/support/system.h"

enum { REPEATS = 20 };

static const Backend *backend;
static Queue *queue;

static inline void check(const char *failure)
{
    if (!failure)
        return;
    (void)fprintf(stderr, "%s\n", failure);
    exit(EXIT_FAILURE);
}

static inline void *allocate(size_t bytes)
{
    void *memory = NULL;
    check(backend->allocate(queue, bytes, SIZE_MAX, &memory));
    check(memory ? NULL : "out of memory");
    return memory;
}

static inline void start(const char *libgdal, bool on_gpu)
{
    void *library = dlopen(libgdal, RTLD_LAZY);
    check(library ? gdal_bind(library) : "cannot load libgdal");
    backend = on_gpu ? &cuda_backend : &host_backend;
    if (on_gpu) {
        check(cuda_unavailable());
        cuda_start(ANY_DEVICE);
    }
    check(backend->await_start());
    queue = backend->open_queue();
    check(queue ? NULL : "cannot open a queue");
}
