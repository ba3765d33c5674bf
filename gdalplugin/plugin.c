/* The entry point: finds the GDAL that loaded us, sets the hooks and registers the driver. */
#include <dlfcn.h>
#include <stdio.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/host_library.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/hooks/function_bands.h"
#include "gdalplugin/status.h"
#include "gdalplugin/support/optional_library.h"
#include "gdalplugin/support/system.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void GDALRegister_CUDA(void);
EXPORTED void gdal_cuda_register_in(void *library, LibraryOpener opener);
/* For the Python package. The first takes any address in a libgdal. */
EXPORTED void gdal_cuda_register_for(const void *address);
EXPORTED void gdal_cuda_publish_paths(void);

static GDALDriverH create_driver(void)
{
    GDALDriverH driver = gdal.GDALCreateDriver();
    gdal.GDALSetDescription(driver, "CUDA");
    const char *const items[][2] = {
        {GDAL_DMD_LONGNAME, "Resampling and pixel functions on the GPU (gdal-cuda)"},
        {GDAL_DCAP_RASTER, "YES"},
        {"GDAL_CUDA_VERSION", GDAL_CUDA_VERSION},
        {"GDAL_RELEASE", gdal.GDALVersionInfo("RELEASE_NAME")},
        {"GPU_KERNELS", HAS_GPU_KERNELS ? "YES" : "NO (built without nvcc)"},
        {"CONFIGURATION_OPTIONS", OPTIONS_XML},
    };
    for (int i = 0; i < COUNT_OF(items); i++)
        gdal.GDALSetMetadataItem(driver, items[i][0], items[i][1], NULL);
    return driver;
}

static void set_hooks(const char *missing_function)
{
    char lack[128];
    if (gdal_is_too_old()) {
        hooks_refuse("GDAL 3.6 or later is needed");
    } else if (missing_function) {
        (void)snprintf(lack, sizeof lack, "this libgdal lacks %s", missing_function);
        hooks_refuse(lack);
    } else {
        hooks_install();
        pixelfunc_register();
    }
}

static void register_in_own_library(const char *missing_function)
{
    static bool registered;
    GDALDriverH driver = gdal.GDALGetDriverByName("CUDA");
    /* Another copy of the plugin came first, and the hooks are that one's. */
    if (driver && !registered)
        return;
    set_hooks(missing_function);
    if (!registered && !missing_function)
        status_report_missing_hooks();
    registered = true;
    const bool is_new = !driver;
    if (is_new)
        driver = create_driver();
    status_publish_hooks(driver);
    if (is_new)
        gdal.GDALRegisterDriver(driver);
}

void gdal_cuda_register_in(void *library, LibraryOpener opener)
{
    /* Recursive, because registering a feature may make GDAL load its plugins again. */
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static const char *missing_function;
    pthread_mutex_lock(&lock);
    if (!gdal_library()) {
        optional_libraries_open_by(opener);
        missing_function = gdal_bind(library);
        if (runs_in_gdal_utility()) /* any other program's environment is not ours to change */
            cuda_prefer_quick_start();
    }
    if (library != gdal_library()) {
        void *twin = plugin_copy_for(library);
        void *entry = twin ? dlsym(twin, "gdal_cuda_register_in") : NULL;
        if (entry)
            ((void (*)(void *, LibraryOpener))entry)(library, optional_library_open);
    } else if (gdal.GDALCreateDriver) {
        register_in_own_library(missing_function);
    }
    pthread_mutex_unlock(&lock);
}

void gdal_cuda_register_for(const void *address)
{
    void *library = gdal_library_of(address);
    if (library)
        gdal_cuda_register_in(library, NULL);
}

void GDALRegister_CUDA(void)
{
    gdal_cuda_register_for(__builtin_return_address(0));
}

void gdal_cuda_publish_paths(void)
{
    if (gdal_library() && !hooks_inactive(HOOKS_STATUS))
        status_publish_paths();
}
