#include "gdalplugin/io/tiff/libtiff.h"

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/slots.h"
#include "gdalplugin/io/tiff/hidden_libtiff.h"
#include "gdalplugin/io/tiff/local_symbols.h"
#include "gdalplugin/support/system.h"

#include <dlfcn.h>
#include <string.h>

Libtiff libtiff, codec_libtiff;

#define NAME(result, name, parameters) "TIFF" #name,
static const char *const NAMES[] = {LIBTIFF_FUNCTIONS(NAME)};
#undef NAME

static const char *failure;
static void *other_library; /* the codec's, if GDAL's is hidden */

/* Adds from `library`, which may be NULL, what the addresses lack. False if some are missing. */
static bool fill(Libtiff *table, void **addresses, void *library)
{
    _Static_assert(COUNT_OF(NAMES) * sizeof(void *) == sizeof *table, "it holds only functions");
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (!addresses[i] && !(library && (addresses[i] = dlsym(library, NAMES[i]))))
            return false;
    memcpy(table, addresses, sizeof *table);
    return true;
}

/* Where GDAL has a copy of its own, PROJ still needs the system's. */
static bool load_for_hidden(void)
{
    void *addresses[COUNT_OF(NAMES)] = {0};
    other_library = dlopen("libtiff.so.6", RTLD_LAZY | RTLD_LOCAL);
    return fill(&codec_libtiff, addresses, other_library) && hidden_libtiff_fill(&libtiff);
}

static void load(void)
{
    void *addresses[COUNT_OF(NAMES)] = {0};
    void *imported = gdal_import("TIFFGetField");
    if (!imported)
        local_symbols_find((void *)gdal.GDALOpenEx, INTERNAL_TIFF_PREFIX, NAMES, addresses,
                           COUNT_OF(NAMES));
    /* If they differ, another libtiff in the process has taken GDAL's calls. */
    const bool is_shared = imported && imported == gdal_symbol("TIFFGetField");
    if (fill(&libtiff, addresses, is_shared ? gdal_library() : NULL))
        codec_libtiff = libtiff;
    else if (imported)
        failure = "libtiff is older than 4.5, or another has taken GDAL's calls";
    else if (!load_for_hidden())
        failure = "libtiff is hidden inside a stripped libgdal, and there is no libtiff.so.6";
}

const char *libtiff_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure;
}

bool libtiff_is_hidden(void)
{
    return !libtiff_load() && other_library;
}

bool libtiff_codes_as_gdal(uint16_t compression)
{
    const char *encoder = compression == TIFF_JPEG   ? "jpeg_start_compress"
                          : compression == TIFF_WEBP ? "WebPEncode"
                                                     : NULL;
    return !other_library || !encoder ||
           (gdal_import(encoder) && gdal_import(encoder) == dlsym(other_library, encoder));
}
