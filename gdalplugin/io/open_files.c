#include "gdalplugin/io/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    dev_t device;
    ino_t inode;
    bool writable, is_deleted;
    char name[NAME_MAX + 1];
} OpenFile;

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool describe(DIR *folder, const char *link, OpenFile *file)
{
    static const char DELETED[] = " (deleted)";
    const int descriptor = (int)strtol(link, NULL, 10);
    char target[PATH_MAX];
    struct stat status;
    ssize_t length = readlinkat(dirfd(folder), link, target, sizeof target - 1);
    if (length < 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (status.st_nlink == 0 && length >= (ssize_t)sizeof DELETED)
        length -= (ssize_t)sizeof DELETED - 1;
    target[length] = '\0';
    *file =
        (OpenFile){status.st_dev, status.st_ino,
                   (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY, status.st_nlink == 0, ""};
    (void)snprintf(file->name, sizeof file->name, "%.*s", NAME_MAX, base_name(target));
    return true;
}

bool open_files_list(OpenFiles *files)
{
    if (files->is_listed)
        return true;
    files->entries.size = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return false;
    bool complete = true;
    for (const struct dirent *entry = NULL; complete && (entry = readdir(folder));) {
        OpenFile file;
        if (describe(folder, entry->d_name, &file))
            complete = bytes_append(&files->entries, &file, sizeof file);
    }
    closedir(folder);
    files->is_listed = complete;
    return complete;
}

void open_files_free(OpenFiles *files)
{
    free(files->entries.data);
}

FileUse open_files_use(const OpenFiles *files, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return FILE_IN_DOUBT;
    const OpenFile *list = (const OpenFile *)files->entries.data;
    FileUse use = FILE_NOT_OPEN;
    for (size_t i = 0; i < files->entries.size / sizeof *list; i++) {
        const bool same = list[i].device == status.st_dev && list[i].inode == status.st_ino;
        if (same ? list[i].writable : strcmp(list[i].name, base_name(path)) == 0)
            return FILE_IN_DOUBT;
        if (same)
            use = FILE_OPEN_TO_READ;
    }
    return use;
}

bool open_files_show_change(const OpenFiles *files, const char *path, const char *ending)
{
    const OpenFile *list = (const OpenFile *)files->entries.data;
    const char *name = base_name(path);
    for (size_t i = 0; i < files->entries.size / sizeof *list; i++)
        if ((list[i].writable || list[i].is_deleted) &&
            strncmp(list[i].name, name, strlen(name)) == 0 &&
            strcasecmp(list[i].name + strlen(name), ending) == 0)
            return true;
    return false;
}
