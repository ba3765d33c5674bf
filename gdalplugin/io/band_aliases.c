#include "gdalplugin/io/band_aliases.h"

static _Thread_local const BandAlias *known_aliases;
static _Thread_local int alias_count;

void band_aliases_set(const BandAlias *aliases, int count)
{
    known_aliases = aliases;
    alias_count = count;
}

GDALRasterBandH band_original(GDALRasterBandH band)
{
    for (int i = 0; i < alias_count; i++)
        if (known_aliases[i].band == band)
            return known_aliases[i].original;
    return band;
}

bool bands_are_stored_together(GDALRasterBandH a, GDALRasterBandH b)
{
    return a != b && band_original(a) != a && band_original(b) != b;
}
