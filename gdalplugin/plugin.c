/* The entry point: finds the GDAL that loaded us, sets the hooks and registers the driver. */
#include <dlfcn.h>
#include <stdio.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/feature.h"
#include "gdalplugin/gdal/host_library.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/support/system.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void GDALRegister_CUDA(void);
EXPORTED void gdal_cuda_register_in(void *library);

#define FEATURE(name) extern const Feature name;
#include "gdalplugin/features.def"
#undef FEATURE

static const Feature *const FEATURES[] = {
#define FEATURE(name) &(name),
#include "gdalplugin/features.def"
#undef FEATURE
    NULL,
};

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

static void install_feature(GDALDriverH driver, const Feature *feature, const char *unusable)
{
    char key[64];
    char state[256] = "active";
    const char *missing = unusable ? NULL : rebind(feature->hooks, feature->hook_count);
    if (unusable)
        (void)snprintf(state, sizeof state, "inactive: %s", unusable);
    else if (missing)
        (void)snprintf(state, sizeof state,
                       "inactive: this libgdal has no rebindable call to %s (static or "
                       "-Bsymbolic build, or interposed by another library)",
                       missing);
    (void)snprintf(key, sizeof key, "HOOKS_%s", feature->name);
    for (char *at = key; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at == ' ' ? '_' : *at);
    const char *before = gdal.GDALGetMetadataItem(driver, key, NULL);
    if (!before || strcmp(before, state) != 0)
        gdal.GDALSetMetadataItem(driver, key, state, NULL);
    if (feature->registered && !unusable)
        feature->registered(!missing);
}

static void register_in_own_library(const char *missing_function)
{
    char unusable[128] = "";
    if (gdal_is_too_old())
        (void)snprintf(unusable, sizeof unusable, "GDAL 3.6 or later is needed");
    else if (missing_function)
        (void)snprintf(unusable, sizeof unusable, "this libgdal lacks %s", missing_function);

    GDALDriverH driver = gdal.GDALGetDriverByName("CUDA");
    if (!driver) {
        driver = create_driver();
        gdal.GDALRegisterDriver(driver);
    }
    for (const Feature *const *feature = FEATURES; *feature; feature++)
        install_feature(driver, *feature, unusable[0] ? unusable : NULL);
}

void gdal_cuda_register_in(void *library)
{
    /* Recursive, because registering a feature may make GDAL load its plugins again. */
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static const char *missing_function;
    pthread_mutex_lock(&lock);
    if (!gdal_library()) {
        missing_function = gdal_bind(library);
        if (runs_in_gdal_utility()) /* any other program's environment is not ours to change */
            cuda_prefer_quick_start();
    }
    if (library != gdal_library()) {
        void *twin = plugin_copy_for(library);
        void *entry = twin ? dlsym(twin, "gdal_cuda_register_in") : NULL;
        if (entry)
            ((void (*)(void *))entry)(library);
    } else if (gdal.GDALCreateDriver) {
        register_in_own_library(missing_function);
    }
    pthread_mutex_unlock(&lock);
}

void GDALRegister_CUDA(void)
{
    void *library = gdal_library_of(__builtin_return_address(0));
    if (library)
        gdal_cuda_register_in(library);
}
