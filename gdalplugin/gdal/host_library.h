/* Which libgdal is calling. A process may hold two: Python wheels bring their own. */
#pragma once

/* A handle of the libgdal that the code at `caller` belongs to or is linked to, or NULL. */
void *gdal_library_of(const void *caller);

/* A handle of a private copy of this plugin, the same one for each `library`, or NULL.
 * The plugin's state describes one libgdal, so each further one needs a copy. */
void *plugin_copy_for(void *library);
