#include "gdalplugin/job/paths.h"

#include <stdarg.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/support/fork.h"

PROCESS_LOCK(lock)
static char reasons[PATH_COUNT][PATH_REASON_BYTES];

bool path_turn_off(Path path, const char *format, ...)
{
    char reason[PATH_REASON_BYTES - 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    char *all = reasons[path];
    const size_t length = strlen(all);
    const bool is_new = !strstr(all, reason) && length + 2 + strlen(reason) < PATH_REASON_BYTES;
    if (is_new)
        (void)snprintf(all + length, PATH_REASON_BYTES - length, "%s%s", length ? "; " : "",
                       reason);
    pthread_mutex_unlock(&lock);
    if (is_new)
        gdal.CPLDebug("CUDA", "%s is off: %s", path_key(path), reason);
    return false;
}

bool path_is_off(Path path, char reason[PATH_REASON_BYTES])
{
    pthread_mutex_lock(&lock);
    memcpy(reason, reasons[path], PATH_REASON_BYTES);
    pthread_mutex_unlock(&lock);
    return reason[0] != '\0';
}

const char *path_key(Path path)
{
#define KEY(name) "PATH_" #name,
    static const char *const keys[] = {PATHS(KEY)};
#undef KEY
    return keys[path];
}
