/* libgdal's slots by name. It has tens of thousands, so they are gone through only once. */
#pragma once

#include "gdalplugin/gdal/elf_module.h"

/* A final '*' in the pattern matches any rest. */
bool symbol_matches(const char *pattern, const char *symbol);

/* NULL if libgdal's tables cannot be read. */
const ElfModule *gdal_module(void);

/* Visits those of libgdal's slots whose symbols match. */
void visit_gdal_slots(const char *pattern, SlotVisitor visit, void *context);
