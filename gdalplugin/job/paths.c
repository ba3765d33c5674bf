#include "gdalplugin/job/paths.h"

#include <pthread.h>
#include <stdarg.h>

#include "gdalplugin/gdal/api.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char reasons[PATH_COUNT][PATH_REASON_BYTES];

static void forget_parents_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_lock);
}

static void take_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    pthread_mutex_lock(&lock);
}

bool path_turn_off(Path path, const char *format, ...)
{
    char reason[PATH_REASON_BYTES - 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    take_lock();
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
    take_lock();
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
