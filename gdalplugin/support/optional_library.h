/* Libraries that the plugin can do without. */
#pragma once

/* Looks also where the plugin's RUNPATH leads, which for the wheel is into NVIDIA's wheels. NULL if
 * the library is not installed. */
void *optional_library_open(const char *name);

/* A private copy of the plugin has no folder for its RUNPATH to start from, so it asks the
 * original.
 */
typedef void *(*LibraryOpener)(const char *name);
void optional_libraries_open_by(LibraryOpener original);
