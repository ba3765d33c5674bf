#include "gdalplugin/io/tiff/hidden_options.h"

#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/inspect.h"

enum { REMEMBERED_NAMES = 256 };

static _Atomic bool writes_may_be_altered;
/* Hashes of the last names that were created with threads. */
static _Atomic unsigned long threaded_names[REMEMBERED_NAMES];
static _Atomic unsigned threaded_count;

void tiff_on_creation(const char *name, char **options)
{
    if (gdal.CSLFetchNameValue(options, "DISCARD_LSB") ||
        gdal.CSLFetchNameValue(options, "STREAMABLE_OUTPUT"))
        writes_may_be_altered = true;
    if (encoder_threads(encoder_settings(options)) > 1)
        threaded_names[threaded_count++ % REMEMBERED_NAMES] = gdal.CPLHashSetHashStr(name);
}

bool tiff_writes_may_be_altered(void)
{
    return writes_may_be_altered;
}

bool tiff_may_have_threads(GDALDatasetH dataset)
{
    char **options = dataset_open_options(dataset);
    bool has_threads = encoder_threads(encoder_settings(options)) > 1;
    gdal.CSLDestroy(options);
    const unsigned long name = gdal.CPLHashSetHashStr(gdal.GDALGetDescription(dataset));
    for (int i = 0; !has_threads && i < REMEMBERED_NAMES; i++)
        has_threads = threaded_names[i] == name;
    return has_threads;
}

bool tiff_may_write_in_threads(GDALDatasetH dataset)
{
    return encoder_in_call_has_threads() || (dataset && tiff_may_have_threads(dataset));
}
