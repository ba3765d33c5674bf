/* What every unit test includes. */
#pragma once

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gdalplugin/gdal/api.h"

/* A group set-up that fills the `gdal` table and registers GDAL's drivers. No hook is set. */
static inline int load_gdal(void **state)
{
    (void)state;
    void *library = dlopen(GDAL_LIBRARY_PATH, RTLD_LAZY);
    if (!library || gdal_bind(library))
        return -1;
    gdal.CPLSetThreadLocalConfigOption("GDAL_DRIVER_PATH", "disable");
    ((void (*)(void))gdal_symbol("GDALAllRegister"))();
    return 0;
}
