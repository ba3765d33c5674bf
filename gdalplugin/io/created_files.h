/* The hooked calls in progress on this thread that make a file, and the datasets that GDAL has
 * created inside them. That, never a name, tells GDAL's own files from the user's. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/io/codec_cost.h"

enum { MAX_CREATED = 4 };

typedef struct {
    CallFrame frame;
    const char *destination; /* the name that the caller gave, or NULL */
    GDALDatasetH created[MAX_CREATED];
    bool is_temporary[MAX_CREATED];
    int created_count;
    EncoderSettings encoder; /* of the last one */
} FileCall;

void file_call_begin(FileCall *call, const char *destination);
void file_call_end(const FileCall *call);

/* Whether a file of this name, if created now, is one on the way to the destination. */
bool name_is_temporary(const char *name);

void note_created(GDALDatasetH dataset, const char *name, char **options);

/* Such a file held nothing before, and its handle has not been the user's yet. */
bool was_created_in_call(GDALDatasetH dataset);

bool is_temporary(GDALDatasetH dataset);

/* Of the dataset that the innermost call has created last, or else the defaults. */
EncoderSettings encoder_in_call(void);
bool encoder_in_call_has_threads(void);
