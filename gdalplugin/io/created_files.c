#include "gdalplugin/io/created_files.h"

void file_call_begin(FileCall *call, const char *destination)
{
    *call = (FileCall){.destination = destination};
    call_enter(&call->frame, CALL_NEW_FILE, NULL, call);
}

/* The innermost for NULL. */
static FileCall *call_around(const FileCall *inner)
{
    const CallFrame *frame = call_find(CALL_NEW_FILE, inner ? &inner->frame : NULL);
    return frame ? frame->state : NULL;
}

static void add_created(FileCall *call, GDALDatasetH dataset, bool temporary)
{
    /* A closed dataset's address may come again. */
    int at = 0;
    while (at < call->created_count && call->created[at] != dataset)
        at++;
    if (at == MAX_CREATED)
        return;
    call->created[at] = dataset;
    call->is_temporary[at] = temporary;
    call->created_count += at == call->created_count;
}

void file_call_end(const FileCall *call)
{
    call_leave(&call->frame);
    FileCall *outer = call_around(NULL);
    for (int i = 0; outer && i < call->created_count; i++)
        add_created(outer, call->created[i], call->is_temporary[i]);
}

bool name_is_temporary(const char *name)
{
    const FileCall *call = call_around(NULL);
    while (call && call_around(call))
        call = call_around(call);
    return call && call->destination && strcmp(name, call->destination) != 0;
}

void note_created(GDALDatasetH dataset, const char *name, char **options)
{
    FileCall *call = call_around(NULL);
    if (!call || !call->destination || !dataset)
        return;
    add_created(call, dataset, name_is_temporary(name));
    call->encoder = encoder_settings(options);
}

static const bool *find_created(GDALDatasetH dataset)
{
    for (const FileCall *call = call_around(NULL); call; call = call_around(call))
        for (int i = 0; i < call->created_count; i++)
            if (call->created[i] == dataset)
                return &call->is_temporary[i];
    return NULL;
}

bool was_created_in_call(GDALDatasetH dataset)
{
    return find_created(dataset) != NULL;
}

bool is_temporary(GDALDatasetH dataset)
{
    const bool *temporary = find_created(dataset);
    return temporary && *temporary;
}

EncoderSettings encoder_in_call(void)
{
    const FileCall *call = call_around(NULL);
    return call ? call->encoder : encoder_settings(NULL);
}

bool encoder_in_call_has_threads(void)
{
    return encoder_threads(encoder_in_call()) > 1;
}
