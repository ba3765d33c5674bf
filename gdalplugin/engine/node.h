/* A raster that can be computed for any window, on any lane, from windows of other nodes. Its
 * pixels are those that stock would get, whatever the windows: a node holds stock's own as data. */
#pragma once

#include <stdlib.h>

#include "gdalplugin/io/sink.h"

typedef struct Node Node;

/* All but `fetch` are optional. */
typedef struct {
    /* The pixels of a window of the area, in memory from lane_alloc(). */
    Raster (*fetch)(Node *node, Lane *lane, Window window);

    /* The same into host memory, without the back end. */
    bool (*read)(Node *node, Lane *lane, const HostBuffer *buffer);

    /* While CUDA starts: the host's share of a later fetch. False when more would not help. */
    bool (*prepare)(Node *node, Lane *lane, Window window);

    /* On the calling thread, once the job has a back end and the node's inputs have started. On
     * false the job's reason says why, unless memory ran out. */
    bool (*start)(Node *node, Job *job);

    /* For a node that feeds the sink: lists the units, if whole blocks row by row will not do. */
    bool (*cut)(Node *node, Job *job, Sink *sink, WindowList *units);

    /* On the calling thread, once all of the output is in place. Raises stock's warnings. */
    void (*finish)(Node *node);

    /* Frees what the node holds, but not the node. */
    void (*close)(Node *node);
} NodeClass;

/* The first member of each kind of node. */
struct Node {
    const NodeClass *class;
    Window area; /* all that may be fetched */
    int bands;
    PixelType type;

    double bytes_per_pixel; /* the back-end memory that a fetch takes, roughly */
    int depth;              /* how many nodes of one fetch may each take a unit's memory */
    Window block;           /* the least that is read or computed at once; may be empty */
    Tiling tiles;           /* in which it is cached, or its files are */
    bool keeps_order;       /* after its start: it is read from the top down */
    bool is_started;

    /* For the report, if `method` is set. */
    Operation operation;
    const char *method, *source;
};

static inline Raster node_fetch(Node *node, Lane *lane, Window window)
{
    return node->class->fetch(node, lane, window);
}

static inline bool node_prepare(Node *node, Lane *lane, Window window)
{
    return !node->class->prepare ||
           node->class->prepare(node, lane, window_intersection(window, node->area));
}

static inline double node_pixel_bytes(const Node *node)
{
    return (double)node->bands * pixel_size(node->type);
}

/* Accepts NULL. */
static inline void node_free(Node *node)
{
    if (node && node->class->close)
        node->class->close(node);
    free(node);
}
