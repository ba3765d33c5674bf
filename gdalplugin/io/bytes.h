/* A growing run of bytes in host memory. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Starts as zero; free() its data. */
typedef struct {
    char *data;
    size_t size, capacity;
} Bytes;

/* Adds `count` unset bytes and returns the first, or NULL if out of memory. */
static inline void *bytes_extend(Bytes *bytes, size_t count)
{
    if (!bytes->data || count > bytes->capacity - bytes->size) {
        const size_t capacity = bytes->size + bytes->size / 2 + count + 1;
        char *data = realloc(bytes->data, capacity);
        if (!data)
            return NULL;
        bytes->data = data;
        bytes->capacity = capacity;
    }
    bytes->size += count;
    return bytes->data + bytes->size - count;
}

/* Drops the content and makes room for `count` bytes. */
static inline void *bytes_reuse(Bytes *bytes, size_t count)
{
    bytes->size = 0;
    return bytes_extend(bytes, count);
}

static inline bool bytes_append(Bytes *bytes, const void *data, size_t count)
{
    void *place = bytes_extend(bytes, count);
    return place && memcpy(place, data, count);
}
