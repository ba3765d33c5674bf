#include "gdalplugin/gdal/api.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/support/system.h"

GdalApi gdal;
static void *bound_library;

const char *gdal_bind(void *library)
{
    static const struct {
        const char *name;
        void **slot;
    } functions[] = {
#define GDAL_FUNCTION(name) {#name, (void **)&gdal.name},
#include "gdalplugin/gdal/functions.def"
#undef GDAL_FUNCTION
    };
    const char *missing = NULL;
    for (int i = 0; i < COUNT_OF(functions); i++) {
        *functions[i].slot = dlsym(library, functions[i].name);
        if (!*functions[i].slot)
            missing = functions[i].name;
    }
    bound_library = library;
    internals_bind();
    return missing;
}

void *gdal_library(void)
{
    return bound_library;
}

void *gdal_symbol(const char *name)
{
    return dlsym(bound_library, name);
}

void gdal_replace_function(const void *function, void *replacement)
{
    for (void **slot = (void **)&gdal; slot < (void **)(&gdal + 1); slot++)
        if (*slot == function)
            *slot = replacement;
}

bool gdal_function_is(const void *address, const void *function, const char *symbol)
{
    Dl_info module;
    const ElfW(Sym) *entry = NULL;
    return address == function || (address && address == dlsym(RTLD_DEFAULT, symbol) &&
                                   dladdr1(address, &module, (void **)&entry, RTLD_DL_SYMENT) &&
                                   entry && entry->st_shndx == SHN_UNDEF);
}

bool list_flag(char **list, const char *key, bool fallback)
{
    return gdal.CSLFetchBoolean(list, key, fallback) != 0;
}

double list_number(char **list, const char *key, double fallback)
{
    const char *value = gdal.CSLFetchNameValue(list, key);
    return value ? gdal.CPLAtof(value) : fallback;
}

int requested_threads(const char *value)
{
    if (!value)
        value = gdal.CPLGetConfigOption("GDAL_NUM_THREADS", NULL);
    if (!value)
        return 0;
    const long count = EQUAL(value, "ALL_CPUS") ? usable_cores() : strtol(value, NULL, 10);
    return count < 1 ? 1 : count > 1024 ? 1024 : (int)count;
}
