/* Redirects the calls that libgdal, and the modules linked to it, make through their GOTs. */
#pragma once

#include <stdbool.h>

typedef void (*AnyFunction)(void);

typedef struct {
    const char *symbol;    /* the ELF name; a final '*' matches any rest */
    AnyFunction hook;      /* takes the calls */
    AnyFunction *original; /* receives GDAL's own function before any call is redirected */
    bool optional;         /* the feature works without it */
    int slots;             /* how many slots now lead to the hook */
} Hook;

#define HOOK(symbol, hook, original)                                                               \
    {                                                                                              \
        symbol, (AnyFunction)(hook), (AnyFunction *)&(original), false, 0                          \
    }
#define OPTIONAL_HOOK(symbol, hook, original)                                                      \
    {                                                                                              \
        symbol, (AnyFunction)(hook), (AnyFunction *)&(original), true, 0                           \
    }

/* Sets all of `hooks` or, if a required one has no slot, none. Returns NULL, or that one's symbol.
 * Repeating the call reaches modules loaded since. */
const char *rebind(Hook *hooks, int count);

/* What libgdal's own calls to `symbol`, a function of another library, reach. NULL if it makes
 * none, as when it holds a private copy of that library. */
void *gdal_import(const char *symbol);
