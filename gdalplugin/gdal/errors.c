#include "gdalplugin/gdal/errors.h"

#include <stdlib.h>
#include <string.h>

static void add_message(ErrorLog *log, CPLErr level, CPLErrorNum number, const char *text)
{
    pthread_mutex_lock(&log->lock);
    /* Debug lines must leave room for warnings. */
    bool wanted = log->count < (level == CE_Debug ? MAX_LOGGED_MESSAGES / 2 : MAX_LOGGED_MESSAGES);
    for (int i = 0; wanted && i < log->count; i++)
        wanted = strcmp(log->messages[i].text, text) != 0;
    char *copy = wanted ? strdup(text) : NULL;
    if (copy) {
        log->messages[log->count].level = level;
        log->messages[log->count].number = number;
        log->messages[log->count++].text = copy;
    }
    pthread_mutex_unlock(&log->lock);
}

static void CPL_STDCALL log_message(CPLErr level, CPLErrorNum number, const char *text)
{
    ErrorLog *log = gdal.CPLGetErrorHandlerUserData();
    if (log)
        add_message(log, level, number, text);
}

void error_log_keep_failures(ErrorLog *log)
{
    int kept = 0;
    for (int i = 0; i < log->count; i++) {
        if (log->messages[i].level == CE_Failure)
            log->messages[kept++] = log->messages[i];
        else
            free(log->messages[i].text);
    }
    log->count = kept;
}

void error_log_copy_failures(const ErrorLog *from, ErrorLog *to)
{
    for (int i = 0; i < from->count; i++)
        if (from->messages[i].level == CE_Failure)
            add_message(to, CE_Failure, from->messages[i].number, from->messages[i].text);
}

/* Under the category that CPLDebug put before it, since CPL_DEBUG may name just that. */
static void repeat_debug(char *text)
{
    char *colon = strstr(text, ": ");
    if (colon)
        *colon = '\0';
    gdal.CPLDebug(colon ? text : "CUDA", "%s", colon ? colon + 2 : text);
}

void error_log_replay(ErrorLog *log, CPLErr worst)
{
    for (int i = 0; i < log->count; i++) {
        const CPLErr level = log->messages[i].level;
        if (level == CE_Debug)
            repeat_debug(log->messages[i].text);
        else if (level <= worst)
            gdal.CPLError(level, log->messages[i].number, "%s", log->messages[i].text);
        free(log->messages[i].text);
    }
    log->count = 0;
}

static ErrorTrap last_error(void)
{
    const CPLErr level = gdal.CPLGetLastErrorType();
    return (ErrorTrap){level, gdal.CPLGetLastErrorNo(),
                       level == CE_None ? NULL : strdup(gdal.CPLGetLastErrorMsg())};
}

static void restore_last_error(ErrorTrap last)
{
    gdal.CPLErrorSetState(last.level, last.number, last.text ? last.text : "");
    free(last.text);
}

void error_log_replay_late(ErrorLog *log)
{
    const ErrorTrap last = last_error();
    error_log_replay(log, CE_Failure);
    restore_last_error(last);
}

void error_trap_begin(ErrorTrap *trap, ErrorLog *log)
{
    *trap = last_error();
    gdal.CPLPushErrorHandlerEx(log_message, log);
}

void error_trap_end(ErrorTrap *trap)
{
    gdal.CPLPopErrorHandler();
    restore_last_error(*trap);
}

void error_trap_release(ErrorTrap *trap, ErrorLog *log, bool succeeded)
{
    const ErrorTrap left = last_error();
    error_trap_end(trap);
    error_log_replay(log, CE_Failure);
    if (!succeeded) {
        free(left.text);
        return;
    }
    restore_last_error(left);
    if (left.level >= CE_Failure)
        gdal.CPLErrorSetState(CE_None, CPLE_None, "");
}

CPLErr error_cancelled(void)
{
    gdal.CPLError(CE_Failure, CPLE_UserInterrupt, "User terminated");
    return CE_Failure;
}
