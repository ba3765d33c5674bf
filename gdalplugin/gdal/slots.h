/* Redirects calls by rewriting the words that they go through: GOT slots and virtual tables. */
#pragma once

#include "gdalplugin/gdal/elf_module.h"
#include "gdalplugin/gdal/redirect.h"

/* Counts the library's slots for each function, and notes those that lead to someone else. */
void slots_check(const ElfModule *library, Redirect *list, int count);

void slots_redirect(const ElfModule *library, Redirect *list, int count);

/* The same in each loaded module that links the library. */
void slots_redirect_in_dependents(const ElfModule *library, Redirect *list, int count);

/* For tables that the linker filled in. A compiler inlines a likely virtual call behind a test of
 * the table's word, so a changed entry alone would miss such calls. */
void virtual_tables_redirect(const ElfModule *library, Redirect *list, int count);

/* What libgdal's own calls to `symbol`, a function of another library, reach. NULL if it makes
 * none, as when it holds a private copy of that library. */
void *gdal_import(const char *symbol);
