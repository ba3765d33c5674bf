#include "gdalplugin/gdal/host_library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "gdalplugin/support/system.h"

/* The main program has no name that dlopen knows, and NULL stands for it. */
static void *module_holding(const void *address)
{
    Dl_info info;
    void *handle = dladdr(address, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? handle : dlopen(NULL, RTLD_LAZY);
}

void *gdal_library_of(const void *caller)
{
    const void *function = dlsym(module_holding(caller), "GDALVersionInfo");
    return function ? module_holding(function) : NULL;
}

static void *load_copy(const char *path)
{
    const int original = open(path, O_RDONLY | O_CLOEXEC);
    const int copy = original < 0 ? -1 : memfd_create("gdal_CUDA.so", MFD_CLOEXEC);
    ssize_t sent = copy < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, original, NULL, 64 * MIB);
    char name[64];
    (void)snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
    void *handle = sent == 0 ? dlopen(name, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (original >= 0)
        close(original);
    /* The loader knows a module by its name, so a loaded copy keeps its descriptor. */
    if (!handle && copy >= 0)
        close(copy);
    return handle;
}

void *plugin_copy_for(void *library)
{
    static struct {
        void *library, *copy;
    } copies[8];
    Dl_info self;
    for (int i = 0; i < COUNT_OF(copies); i++) {
        if (!copies[i].library && dladdr((void *)plugin_copy_for, &self)) {
            copies[i].library = library;
            copies[i].copy = load_copy(self.dli_fname);
        }
        if (copies[i].library == library)
            return copies[i].copy;
    }
    return NULL;
}
