#include "gdalplugin/io/tiff/libtiff.h"

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/slots.h"
#include "gdalplugin/io/tiff/local_symbols.h"
#include "gdalplugin/support/system.h"

#include <string.h>

Libtiff libtiff;

static const char *failure;

static void load(void)
{
#define NAME(result, name, parameters) "TIFF" #name,
    static const char *const names[] = {LIBTIFF_FUNCTIONS(NAME)};
#undef NAME
    void *addresses[COUNT_OF(names)] = {0};
    _Static_assert(sizeof addresses == sizeof libtiff, "the table holds only functions");

    void *imported = gdal_import("TIFFGetField");
    if (!imported)
        local_symbols_find((void *)gdal.GDALOpenEx, INTERNAL_TIFF_PREFIX, names, addresses,
                           COUNT_OF(names));
    /* If they differ, another libtiff in the process has taken GDAL's calls. */
    else if (imported == gdal_symbol("TIFFGetField"))
        for (int i = 0; i < COUNT_OF(names); i++)
            addresses[i] = gdal_symbol(names[i]);

    for (int i = 0; i < COUNT_OF(names); i++)
        if (!addresses[i])
            failure = imported ? "libtiff is older than 4.5, or another has taken GDAL's calls"
                               : "libtiff is hidden inside a stripped libgdal, or older than 4.5";
    if (!failure)
        memcpy(&libtiff, addresses, sizeof libtiff);
}

const char *libtiff_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure;
}
