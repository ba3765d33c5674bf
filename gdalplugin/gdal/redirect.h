/* One function of libgdal whose calls are to go elsewhere. */
#pragma once

typedef struct {
    const char *symbol;
    void *function; /* NULL makes the functions that take a list skip this one */
    void *replacement;
    void **original;     /* is kept callable as the function was */
    int slots;           /* how many of libgdal's own slots lead to the function */
    const char *problem; /* why it cannot be done; otherwise NULL */
} Redirect;

#define FOREIGN_HOOK "another library or a debugger has hooked it"
