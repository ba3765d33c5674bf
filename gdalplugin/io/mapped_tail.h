/* New bytes at the end of a file, which several threads can fill at once. write() cannot, since it
 * holds the file's lock.
 *
 * Only system calls may write to the mapping. They fail where a store would raise SIGBUS, as when
 * the disk is full or someone truncates the file.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int descriptor;
    uint64_t offset; /* where the file ended */
    size_t bytes;
    char *data;
} MappedTail;

/* False, with the file as it was, if it cannot grow, or the file system is not known to gain. */
bool mapped_tail_open(MappedTail *tail, int descriptor, size_t bytes);

/* Keeps a filled part from counting as the process's memory. */
void mapped_tail_release(const MappedTail *tail, size_t from, size_t to);

/* Unless it `is_filled`, the file ends where it did. */
void mapped_tail_close(const MappedTail *tail, bool is_filled);
