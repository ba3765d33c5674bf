#include "gdalplugin/vrt/functions/names.h"

#include <stdlib.h>
#include <unistd.h>

/* `text` with `folder` put in at `at`, for free(). NULL if out of memory. */
static char *with_folder(const char *text, size_t at, const char *folder)
{
    char *joined = NULL;
    return asprintf(&joined, "%.*s%s/%s", (int)at, text, folder, text + at) < 0 ? NULL : joined;
}

char *absolute_folder(const char *folder)
{
    folder = folder && strcmp(folder, ".") != 0 ? folder : "";
    char *directory = *folder == '/' || strstr(folder, "://") ? NULL : getcwd(NULL, 0);
    if (!directory || !*folder)
        return directory ? directory : strdup(folder);
    char *absolute = with_folder(folder, 0, directory);
    free(directory);
    return absolute;
}

static bool is_in_folder(const char *name, size_t length, const char *folder)
{
    char *path = NULL;
    if (length == 0 || *name == '/' || asprintf(&path, "%s/%.*s", folder, (int)length, name) < 0)
        return false;
    VSIStatBufL status;
    const bool exists = gdal.VSIStatExL(path, &status, VSI_STAT_EXISTS_FLAG) == 0;
    free(path);
    return exists;
}

/* Where a relative path begins in `name`, or NULL. Each driver places it in its own way, so this
 * looks for a part that `folder` holds. */
static const char *find_relative_path(const char *name, const char *folder)
{
    if (!*name || *name == '/' || strstr(name, "<VRT") || strstr(name, "://"))
        return NULL;
    if (!strchr(name, ':') || is_in_folder(name, strlen(name), folder))
        return name;
    const char *ends = strchr(name, '"') ? "\"" : ":";
    for (const char *part = name; (part = strchr(part, *ends));) {
        part++;
        if (is_in_folder(part, strcspn(part, ends), folder))
            return part;
    }
    return NULL;
}

void pin_file_names(const BandNote *note, const char *directory)
{
    for (const CPLXMLNode *source = NULL; (source = next_source(note->xml, source));) {
        const char *name = gdal.CPLGetXMLValue(source, "SourceFilename", "");
        const char *flag = gdal.CPLGetXMLValue(source, "SourceFilename.relativeToVRT", "0");
        const char *folder = strtol(flag, NULL, 10) ? note->folder : directory;
        const char *path = *folder ? find_relative_path(name, folder) : NULL;
        char *pinned = path ? with_folder(name, (size_t)(path - name), folder) : NULL;
        if (pinned)
            gdal.CPLSetXMLValue((CPLXMLNode *)source, "SourceFilename", pinned);
        free(pinned);
    }
}

/* Before 3.11 GDAL knows nothing of a source's name, which formulas use. */
static void keep_source_names(const BandNote *note, CPLXMLNode *saved)
{
    const CPLXMLNode *written = NULL;
    for (const CPLXMLNode *source = NULL; (source = next_source(note->xml, source));) {
        const char *name = gdal.CPLGetXMLValue(source, "name", NULL);
        written = next_source(saved, written);
        if (name)
            gdal.CPLSetXMLValue((CPLXMLNode *)written, "#name", name);
    }
}

/* GDAL does not know that this argument names a file. */
static void keep_weights(const BandNote *note, CPLXMLNode *saved, const char *folder)
{
    const char *name = gdal.CPLGetXMLValue(saved, "PixelFunctionArguments.weights", "");
    char *destination = absolute_folder(folder);
    const bool moves = destination && strcmp(destination, note->folder) != 0 &&
                       is_in_folder(name, strlen(name), note->folder);
    char *pinned = moves ? with_folder(name, 0, note->folder) : NULL;
    if (pinned)
        gdal.CPLSetXMLValue(saved, "PixelFunctionArguments.#weights", pinned);
    free(pinned);
    free(destination);
}

void keep_names_in_saved(const BandNote *note, CPLXMLNode *saved, const char *folder)
{
    if (count_sources(saved) == count_sources(note->xml))
        keep_source_names(note, saved);
    if (note->function->add == add_row_weighted_sum)
        keep_weights(note, saved, folder);
}
