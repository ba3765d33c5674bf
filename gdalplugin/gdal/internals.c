#include "gdalplugin/gdal/internals.h"

GdalInternals internals;

void internals_bind(void)
{
#define BIND(result, name, parameters, symbol) *(void **)&internals.name = gdal_symbol(symbol);
    GDAL_INTERNALS(BIND)
#undef BIND
}
