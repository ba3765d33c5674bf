#include "gdalplugin/io/created_files.h"

static _Thread_local FileCall *innermost;

void file_call_begin(FileCall *call, const char *destination)
{
    *call = (FileCall){.outer = innermost, .destination = destination};
    innermost = call;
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
    innermost = call->outer;
    for (int i = 0; innermost && i < call->created_count; i++)
        add_created(innermost, call->created[i], call->is_temporary[i]);
}

bool name_is_temporary(const char *name)
{
    const FileCall *call = innermost;
    while (call && call->outer)
        call = call->outer;
    return call && call->destination && strcmp(name, call->destination) != 0;
}

void note_created(GDALDatasetH dataset, const char *name)
{
    if (innermost && innermost->destination && dataset)
        add_created(innermost, dataset, name_is_temporary(name));
}

static const bool *find_created(GDALDatasetH dataset)
{
    for (const FileCall *call = innermost; call; call = call->outer)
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
