/* What a hooked call comes to: nodes, the sinks that they feed, and what all of that costs. */
#pragma once

#include "gdalplugin/engine/tile_cache.h"
#include "gdalplugin/io/codec_cost.h"
#include "gdalplugin/io/open_files.h"

/* A node and where its pixels go. A graph's outputs run in their order. */
typedef struct {
    Node *node;
    Destination destination;
    const WindowList *parts; /* optional: the only parts of the area that are written */
    char **creation_options; /* optional: of the file, for the cost of encoding */
    GDALDatasetH own_level;  /* optional: see Job */
    Node *kept;              /* optional: a kept_node() that gets the pixels too */
    bool joins_previous;     /* runs with it, place by place, since they share what they fetch */
    /* Optional: called after the run. False if that fails. */
    bool (*flush)(const Destination *destination);
    /* Optional: called if the job is abandoned, to take back what stock would build on. */
    void (*undo)(const Destination *destination);

    /* After the run. */
    WindowList units;
    bool *done;
} Output;

enum { DEEPEST_NESTING = 16 };

/* What the nodes add up to. */
typedef struct {
    Estimate estimate;
    double density;     /* see writing_estimate() */
    bool computes;      /* some node has kernels to run */
    bool reads_virtual; /* GDAL computes some of the pixels, and may offer that work in turn */
    bool keeps_order;   /* some source is read in stock's pieces */
    int held_datasets;  /* of GDAL's pool */
    int owned_count, output_count;
} GraphTotals;

typedef struct {
    Job *job; /* the one that describes it */
    GraphTotals totals;
    const char *why;                     /* the latest refusal */
    int depth;                           /* of the VRTs that are being described */
    const char *nested[DEEPEST_NESTING]; /* their names */
    bool may_recurse; /* they were nested more deeply than that, or one came twice */
    /* Why only stock may read a source, even if that part was undone: GDAL would then read it. */
    const char *why_only_stock_reads;
    struct StandIn *stand_ins;
    TileCache tiles;
    OpenFiles files;
    Output **outputs;
    int output_count, output_capacity;
    struct Owned *owned;
    int owned_capacity, started_count;
    struct Memo *memos;
    int memo_count;
} Graph;

/* NULL if out of memory. */
Graph *graph_new(Job *job);

/* Accepts NULL. */
void graph_free(Graph *graph);

/* Notes why something cannot be described, and returns NULL. So do the functions below if they run
 * out of memory. */
void *graph_refuse(Graph *graph, const char *why);

/* Has the graph call `release` when it is freed. On failure that is done at once. */
void *graph_own(Graph *graph, void *object, void (*release)(void *object));

/* Zeroed memory that lasts as long as the graph. */
void *graph_alloc(Graph *graph, size_t count, size_t item_size);
void *graph_copy(Graph *graph, const void *items, size_t count, size_t item_size);

/* Takes a node from malloc(), or NULL. Its inputs must have been added. */
void *graph_add_node(Graph *graph, void *node);

/* Adds a node of `bytes` zeroed bytes that begins with `node`, and needs no memory but its pixels.
 */
void *graph_new_node(Graph *graph, Node node, size_t bytes);

/* Frees all that was added since the totals were `before`. */
void graph_undo(Graph *graph, const GraphTotals *before);

/* What one part of the description has worked out for others. `value` is for free(). */
void *graph_remember(Graph *graph, const char *key, void *value);
void *graph_recall(const Graph *graph, const char *key);

/* Adds the cost of writing, too, except for a COG or tiles, whose outputs are known too late. The
 * area is the node's unless the destination has one. */
Output *graph_add_output(Graph *graph, Output output);

/* Whether `auto` would leave the job to stock even if `rough`, the cost of all of its kernels, were
 * far off. Describing it further is then a loss. `is_last_word`: no other hook will judge it. */
bool graph_is_hopeless(Graph *graph, const Estimate *rough, double repeats, bool is_last_word);

/* Starts the nodes that were added up to `last`. False, with the job's reason, if one cannot. */
bool graph_start(Graph *graph, Job *job, const Node *last);

/* The first node from *place on, or NULL; moves *place past it. */
Node *graph_next_node(const Graph *graph, int *place);
