#include "gdalplugin/hooks/function_reads.h"

#include "gdalplugin/engine/look_ahead.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/functions/builder.h"
#include "gdalplugin/vrt/functions/function_bands.h"

/* Until stock has had this much to do, opening the sources again to judge it is a loss. */
#define PIXELS_WORTH_JUDGING 250e3

/* Beyond this many in the process, a chain closes its files after each job. */
enum { DATASETS_KEPT_OPEN = 64, SCANS_PER_BAND = 2 };

/* Whatever can change a band's pixels or chain while the band lives. Compared bit for bit. */
typedef struct {
    GDALRasterBandH band;
    uint64_t serial;
    double nodata;
    double geotransform[6];
    int has_nodata;
    Mode mode;
} BandState;

/* The reads of one list of bands as one type. It lasts in the note of the first band. */
typedef struct FunctionScan {
    struct FunctionScan *next;
    FunctionKind kind;
    int count;
    Chain *chain;
    double pixels_asked;
    LookAhead ahead;
    const FunctionRead *read; /* the one at hand */
    BandState states[];
} FunctionScan;

static void free_scans(void *first)
{
    for (FunctionScan *scan = first, *next = NULL; scan; scan = next) {
        next = scan->next;
        look_ahead_drop(&scan->ahead);
        chain_free(scan->chain);
        free(scan);
    }
}

static FunctionScan *new_scan(const FunctionRead *read, const FunctionKind *kind)
{
    const int count = read->buffer.bands;
    FunctionScan *scan = calloc(1, sizeof *scan + (size_t)count * sizeof(BandState));
    if (!scan)
        return NULL;
    GDALDatasetH dataset = gdal.GDALGetBandDataset(read->bands[0]);
    const int all = max_int(count, dataset ? gdal.GDALGetRasterCount(dataset) : 1);
    scan->kind = *kind;
    scan->count = count;
    scan->ahead =
        (LookAhead){band_extent(read->bands[0]), LOOK_AHEAD_BYTES / 2 / (size_t)all * (size_t)count,
                    .any_window = true};
    const Mode mode = options_read().mode;
    for (int i = 0; i < count; i++) {
        BandState *state = &scan->states[i];
        state->band = read->bands[i];
        state->serial = band_note(state->band)->serial;
        state->has_nodata = band_nodata(state->band, &state->nodata);
        state->mode = mode;
        band_geotransform(state->band, state->geotransform);
    }
    return scan;
}

static bool same_scan(const FunctionScan *a, const FunctionScan *b)
{
    return a->count == b->count && a->kind.type == b->kind.type &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): NaN must equal NaN */
           memcmp(a->states, b->states, (size_t)a->count * sizeof(BandState)) == 0;
}

/* The one from an earlier read, or a new one in place of the oldest. */
static FunctionScan *scan_for(const FunctionRead *read, const FunctionKind *kind)
{
    BandNote *note = band_note(read->bands[0]);
    FunctionScan *fresh = new_scan(read, kind);
    if (!fresh)
        return NULL;
    for (FunctionScan *known = note->cache; known; known = known->next) {
        if (same_scan(known, fresh)) {
            free_scans(fresh);
            return known;
        }
    }
    fresh->next = note->cache;
    note->cache = fresh;
    note->free_cache = free_scans;
    FunctionScan *last = fresh;
    for (int kept = 1; kept < SCANS_PER_BAND && last->next; kept++)
        last = last->next;
    free_scans(last->next);
    last->next = NULL;
    return fresh;
}

static bool describe(Offer *offer, Graph *graph)
{
    FunctionScan *scan = offer->call;
    const double judged = (double)offer->pixels * fmax(offer->repeats, 1);
    if (!scan->kind.is_own && graph->job->options.mode == MODE_AUTO) {
        const char *why = scan->pixels_asked + judged < PIXELS_WORTH_JUDGING
                              ? TOO_SMALL
                              : job_lacks_gpu(graph->job);
        if (why)
            return graph_refuse(graph, why);
    }
    const BandReads reads = {{scan->read->bands, scan->count, NULL, quickest_asking(scan->count)},
                             scan->kind.type,
                             .area = offer->buffer->area};
    Node *node = function_node(graph, &reads, &scan->kind, &scan->chain, node_of_bands);
    if (node && scan->chain->reads_memory) {
        scan->ahead.most_bytes = 0;
        if (offer->is_unasked)
            return graph_refuse(graph, "a source in memory may change before it is read");
    }
    return graph_add_output(graph, (Output){node, .destination = {.buffer = offer->buffer}});
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)progress, (void)arg;
    const FunctionRead *read = ((const FunctionScan *)offer->call)->read;
    return read->by_stock(read);
}

CPLErr function_read_serve(const FunctionRead *read)
{
    const HostBuffer *buffer = &read->buffer;
    FunctionKind kind;
    const bool is_offered = function_kind_of(read->bands, buffer->bands, buffer->type, &kind) &&
                            (kind.is_own || !call_is_active(CALL_STOCK));
    FunctionScan *scan = is_offered ? scan_for(read, &kind) : NULL;
    if (!scan)
        return read->by_stock(read);
    const char *name = band_dataset_name(read->bands[0]);
    const GDALRasterIOExtraArg *extra = read->extra;
    Offer offer = {
        OP_PIXELFUNC,
        *name != '<' ? name : NULL,
        kind.method,
        window_pixels(buffer->area),
        {.function = extra ? extra->pfnProgress : NULL, .arg = extra ? extra->pProgressData : NULL},
        scan,
        describe,
        by_stock,
        .cancelled = error_cancelled,
        .buffer = buffer,
        .only_plugin = kind.is_own};
    scan->read = read;
    const CPLErr result = look_ahead_serve(&scan->ahead, &offer);
    scan->pixels_asked += (double)offer.pixels;
    /* What is wrong with one of our functions may be mended, as by making a missing file. */
    if (scan->chain && (chain_open_datasets() > DATASETS_KEPT_OPEN ||
                        (kind.is_own && problem_found(&scan->chain->problem)))) {
        chain_free(scan->chain);
        scan->chain = NULL;
    }
    return result;
}
