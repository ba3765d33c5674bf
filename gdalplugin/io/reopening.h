/* Opens a dataset a second time, where that is known to give the same pixels. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/io/open_files.h"

typedef struct {
    char *name, *driver;
    char **options;
    char *description; /* what the dataset looked like, as text */
} Reopening;

/* On the dataset's own thread. Returns NULL, or with nothing to free, why it must not be reopened.
 * `is_pooled`: GDAL itself may close the dataset and open it by name. */
const char *reopening_prepare(GDALDatasetH dataset, bool is_pooled, OpenFiles *files,
                              Reopening *reopening);

/* On any thread. NULL if the dataset cannot be opened, or is not what it was. */
GDALDatasetH reopening_open(const Reopening *reopening);

void reopening_free(Reopening *reopening);

/* For a dataset that is reached by name only, as a VRT's source is: a number that changes when its
 * file is replaced. 0 on a server, and for what is not a file. */
uint64_t file_identity(const char *name);

/* Whether each handle of the name asks a server, so that a second one sees what the first would. */
bool is_on_server(const char *name);
