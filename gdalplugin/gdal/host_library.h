/* Which libgdal is calling. A process may hold two: Python wheels bring their own. */
#pragma once

/* A handle of the libgdal that the code at `caller` belongs to or is linked to, or NULL. */
void *gdal_library_of(const void *caller);

/* A handle of a private copy of this plugin, the same one for each `library`, or NULL.
 * The plugin's state describes one libgdal, so each further one needs a copy. */
void *plugin_copy_for(void *library);

/* Opens a library that the plugin can do without, also where the plugin's RUNPATH leads: the wheel
 * finds NVIDIA's wheels in that way. NULL if it is not installed. */
void *optional_library_open(const char *name);

/* A private copy has no folder for its RUNPATH to start from, so it asks the original. */
typedef void *(*LibraryOpener)(const char *name);
void optional_libraries_open_by(LibraryOpener original);
