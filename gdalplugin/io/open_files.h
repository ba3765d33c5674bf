/* The files that this process has open, as evidence of what a name meant when it was opened. */
#pragma once

#include <stdbool.h>

#include "gdalplugin/io/bytes.h"

/* Starts as zero. */
typedef struct {
    Bytes entries;
    bool is_listed;
} OpenFiles;

typedef enum {
    FILE_NOT_OPEN,
    FILE_OPEN_TO_READ,
    /* It is open for writing, or another file is open that has or had its base name: the name may
     * have been deleted, replaced, or resolved in another working directory. */
    FILE_IN_DOUBT,
} FileUse;

/* Lists them, unless that has been done. False if the system does not tell. */
bool open_files_list(OpenFiles *files);
void open_files_free(OpenFiles *files);

FileUse open_files_use(const OpenFiles *files, const char *path);

/* Whether a file whose base name is that of `path` plus `ending` is open for writing, or is open
 * and has been deleted or replaced. */
bool open_files_show_change(const OpenFiles *files, const char *path, const char *ending);
