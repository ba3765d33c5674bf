/* Functions that a loaded library does not export, but lists in its file's symbol table. */
#pragma once

/* Sets each addresses[i] to the function `prefix` + names[i] of the library that holds `member`.
 * Leaves it alone if the file is stripped, or is no longer the one that was loaded. */
void local_symbols_find(const void *member, const char *prefix, const char *const *names,
                        void **addresses, int count);
