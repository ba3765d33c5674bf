#include "gdalplugin/support/optional_library.h"

#include <dlfcn.h>

static LibraryOpener originals_opener;

void optional_libraries_open_by(LibraryOpener original)
{
    originals_opener = original;
}

void *optional_library_open(const char *name)
{
    if (originals_opener)
        return originals_opener(name);
    /* dlopen takes the RUNPATH of the module that it returns to, so this must be no tail call. */
    void *volatile library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return library;
}
