/* Comparisons of names. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* In any letter case. NULL is not. */
static inline bool is_among(const char *name, const char *const *names, int count)
{
    for (int i = 0; name && i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static inline bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}
