/* The resampled reads of one copy make one job; a read outside a copy makes its own. */
#pragma once

#include "gdalplugin/ops/resample/ahead.h"

typedef struct Session Session;

/* Takes a session's requests in place of the usual handling. */
typedef CPLErr (*Interceptor)(void *context, const Request *request);

struct Session {
    GDALDatasetH copied; /* NULL for a single read */
    Session *outer;
    Interceptor interceptor;
    void *interceptor_context;

    bool begun, decided;
    bool busy; /* with a request, so that a read that arises meanwhile is not the session's */
    Choice choice;
    Job job;
    char name[256];
    Ahead *ahead;
};

/* Makes the session the thread's current one, until session_end(). */
void session_begin(Session *session, GDALDatasetH copied);
void session_end(Session *session);

/* The thread's session, if it can take a request now. */
Session *session_current(void);

/* Whether these reads are to be computed by the plugin. The first that can be decide for the whole
 * copy. */
Choice session_choose(Session *session, const Reads *reads);

/* What the hooks do with a request. */
CPLErr session_handle(const Request *request);
