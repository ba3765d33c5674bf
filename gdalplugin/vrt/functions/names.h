/* Keeps the names in a band's XML meaning what they meant when the VRT was opened. */
#pragma once

#include "gdalplugin/vrt/functions/band_note.h"

/* A folder as a path that does not depend on the working directory, for free(). NULL and "" stand
 * for that directory itself. NULL if out of memory. */
char *absolute_folder(const char *folder);

/* Makes the file name of each source absolute, also within a name such as NETCDF:"file":variable.
 * `directory` is the working directory at the opening. */
void pin_file_names(const BandNote *note, const char *directory);

/* Mends `saved`, GDAL's description of the band for a VRT in `folder`. */
void keep_names_in_saved(const BandNote *note, CPLXMLNode *saved, const char *folder);
