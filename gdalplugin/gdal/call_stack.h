/* The hooked calls in progress on this thread. A hook leaves in its frame what the hooks that GDAL
 * reaches from there need to know. Nothing else in the plugin is kept by thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each comment names the frame's state, or its subject. */
typedef enum {
    CALL_JOB,            /* Report: the calls inside it are one job */
    CALL_LANE,           /* the thread is a lane of another thread's job */
    CALL_STOCK,          /* GDAL's own code is to do all of the work, unreported */
    CALL_DRY_RUN,        /* DryRun */
    CALL_SELF_TEST,      /* the side that runs */
    CALL_SECOND_READ,    /* a read that failed is tried again */
    CALL_NEW_FILE,       /* FileCall */
    CALL_FILE_SIZE,      /* where to put the handle that libtiff seeks in */
    CALL_COG,            /* the COG driver's */
    CALL_COPY,           /* GDALCreateCopy's */
    CALL_WARP,           /* GDALWarp's */
    CALL_REPROJECTIONS,  /* Reprojections, if its sources may share them */
    CALL_CHUNK_LIST,     /* where to put the chunks of the subject, a warp operation */
    CALL_SOURCE_WINDOW,  /* a lane has GDAL find a chunk's source window */
    CALL_ALGORITHM,      /* that of `gdal raster tile` */
    CALL_CUBIC_ORDER,    /* the order of addition that a self-test tries */
    CALL_OVERVIEWS,      /* GDAL makes overviews that the plugin has declined */
    CALL_BLOCK_READ,     /* a read of the subject, a dataset, that GDAL serves block by block */
    CALL_RESAMPLED_READ, /* of the subject, a band with one of our functions */
    CALL_VRT_TEXT,       /* the plugin has GDAL write out a VRT */
    CALL_SOURCE_OPEN,    /* the plugin opens a source of a pixel function */
} CallKind;

typedef struct CallFrame {
    const struct CallFrame *outer;
    CallKind kind;
    const void *subject;
    void *state;
} CallFrame;

/* The frame must not move until call_leave(), and frames are left in reverse order. */
void call_enter(CallFrame *frame, CallKind kind, const void *subject, void *state);
void call_leave(const CallFrame *frame);

/* The innermost frame of that kind outside `inner`, or outside nothing for NULL. May be NULL. */
const CallFrame *call_find(CallKind kind, const CallFrame *inner);

/* The state of the innermost frame of that kind, or NULL. */
void *call_state(CallKind kind);

static inline bool call_is_active(CallKind kind)
{
    return call_find(kind, NULL) != NULL;
}
