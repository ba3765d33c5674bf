/* Holding back GDAL's messages, to drop them or to raise them later on the caller's thread. */
#pragma once

#include <pthread.h>

#include "gdalplugin/gdal/api.h"

enum { MAX_LOGGED_MESSAGES = 64 };

/* Each distinct message once. Any thread may add to it. */
typedef struct {
    pthread_mutex_t lock;
    int count;
    struct {
        CPLErr level;
        CPLErrorNum number;
        char *text;
    } messages[MAX_LOGGED_MESSAGES];
} ErrorLog;

#define ERROR_LOG_INITIALIZER                                                                      \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Raises the messages up to level `worst` on this thread, and empties the log. */
void error_log_replay(ErrorLog *log, CPLErr worst);

/* The same for all, but CPLGetLastError*() answer as before: stock raised them at an earlier step.
 */
void error_log_replay_late(ErrorLog *log);

/* Drops all other messages. */
void error_log_keep_failures(ErrorLog *log);

/* Adds the failures of one log to another. */
void error_log_copy_failures(const ErrorLog *from, ErrorLog *to);

typedef struct {
    CPLErr level;
    CPLErrorNum number;
    char *text;
} ErrorTrap;

/* Until error_trap_end(), this thread's messages go to `log`, or nowhere if that is NULL.
 * Afterwards CPLGetLastError*() answer as they did before. */
void error_trap_begin(ErrorTrap *trap, ErrorLog *log);
void error_trap_end(ErrorTrap *trap);

/* Ends the trap and raises its log. If the call succeeded, CPLGetLastError*() answer as the call
 * left them, but never with a failure: Python's bindings would take that for the call's own. */
void error_trap_release(ErrorTrap *trap, ErrorLog *log, bool succeeded);

/* Raises the error of a job that its progress function cancelled. Returns CE_Failure. */
CPLErr error_cancelled(void);
