/* Redirects calls by writing a jump at the function's entry, which serves however they are made.
 * Other threads may be running the functions meanwhile. */
#pragma once

#include "gdalplugin/gdal/elf_module.h"
#include "gdalplugin/gdal/redirect.h"

/* Notes the functions that cannot be given a jump. Changes nothing. */
void entries_check(Redirect *list, int count);

/* Gives all a jump, or notes a problem for each. Call it once. */
void entries_redirect(const ElfModule *library, Redirect *list, int count);
