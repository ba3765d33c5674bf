#include "gdalplugin/ops/warp/sources.h"

#include <stdlib.h>

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/ops/warp/rereading.h"
#include "gdalplugin/ops/warp/units.h"

/* How far reading chunks may run ahead of computing them. */
#define MOST_CHUNK_BYTES host_allowance(256 * MIB)

/* Reading each tile more often than this, on average, loses against stock's cache. */
#define MOST_PASSES 2.5

static GDALRasterBandH source_band(const WarpSetup *setup, int index)
{
    return gdal.GDALGetRasterBand(setup->options->hSrcDS, setup->options->panSrcBands[index]);
}

/* With room for one more, for free(). */
static GDALRasterBandH *list_bands(const WarpSetup *setup)
{
    GDALRasterBandH *bands = malloc((size_t)(setup->args.bands + 1) * sizeof *bands);
    for (int i = 0; bands && i < setup->args.bands; i++)
        bands[i] = source_band(setup, i);
    return bands;
}

/* As GDALWarpSrcAlphaMasker. */
static PixelType alpha_type(GDALRasterBandH alpha)
{
    const PixelType type = band_type(alpha);
    return type == PIXEL_U8 || type == PIXEL_U16 ? type : PIXEL_F32;
}

static void close_sources(WarpSources *sources)
{
    source_close(sources->data);
    source_close(sources->alpha);
    source_close(sources->mask);
    *sources = (WarpSources){0};
}

/* ---- Tiles for all chunks ---- */

static bool may_share_tiles(const WarpSetup *setup, Window area, ReadRule *rule)
{
    GDALRasterBandH alpha = setup->source_alpha.band;
    /* The rule is one for a dataset's bands, but for whether they are read as their own type. */
    GDALRasterBandH band = source_band(setup, 0);
    for (int i = 1; i < setup->args.bands && band_type(band) == setup->type; i++)
        band = source_band(setup, i);
    *rule = read_rule_for(band, setup->type, area);
    if (rule->freedom != READ_FREELY || !alpha)
        return rule->freedom == READ_FREELY;
    const PixelType other_type = alpha_type(alpha) != band_type(alpha) ? PIXEL_F32 : setup->type;
    return other_type == band_type(alpha) || read_rule(alpha, other_type).freedom == READ_FREELY;
}

static bool open_shared(WarpRun *run, Window area, ReadRule rule)
{
    const WarpSetup *setup = run->setup;
    const WarpAlpha *alpha = &setup->source_alpha;
    WarpSources *shared = &run->shared_sources;
    GDALRasterBandH *bands = list_bands(setup);
    if (!bands)
        return false;
    bands[setup->args.bands] = alpha->band;
    const bool alpha_apart = alpha->band && !alpha->fits_working_type;
    shared->data = source_open(run->job, bands, setup->args.bands + alpha->fits_working_type,
                               setup->type, area, rule);
    if (alpha_apart)
        shared->alpha = source_open(run->job, &alpha->band, 1, PIXEL_F32, area, rule);
    if (setup->has_mask_band)
        shared->mask = source_open_mask(run->job, bands[0], area, rule);
    free((void *)bands);
    return shared->data && (!alpha_apart || shared->alpha) &&
           (!setup->has_mask_band || shared->mask);
}

/* Whole blocks of the output are best, but a strip of a polar map crosses all of the source. Then
 * chunks are compact, and failing that, GDAL's cache serves them as it serves stock. */
bool warp_sources_plan(WarpRun *run)
{
    Window area = {0, 0, 0, 0};
    for (int i = 0; i < run->chunk_count; i++)
        area = window_union(area, run->chunks[i].source);
    if (window_is_empty(area))
        return plan_units(run, UNITS_OF_BLOCKS);
    ReadRule rule;
    if (may_share_tiles(run->setup, area, &rule)) {
        if (!open_shared(run, area, rule))
            return false;
        for (UnitOrder order = UNITS_OF_BLOCKS; order <= UNITS_BY_CHUNK; order++) {
            if (!plan_units(run, order))
                return false;
            if (!rereads_more_than(run, MOST_PASSES))
                return true;
        }
        close_sources(&run->shared_sources);
    }
    run->reads_chunks = true;
    return plan_units(run, UNITS_BY_CHUNK);
}

/* ---- Chunk by chunk ---- */

typedef struct {
    const WarpSetup *setup;
    Job *job;
    HostBuffer buffers[CHUNK_BUFFERS];
} ChunkRead;

/* As GDALWarpOperation::WarpRegionToBuffer. */
static bool read_chunk(void *argument)
{
    const ChunkRead *read = argument;
    const WarpSetup *setup = read->setup;
    const double began = seconds_now();
    GDALRasterBandH *bands = list_bands(setup);
    GDALRasterBandH mask =
        setup->has_mask_band ? gdal.GDALGetMaskBand(source_band(setup, 0)) : NULL;
    const bool succeeded = bands && band_io(GF_Read, bands, &read->buffers[0]) &&
                           (!setup->source_alpha.band ||
                            band_io(GF_Read, &setup->source_alpha.band, &read->buffers[1])) &&
                           (!mask || band_io(GF_Read, &mask, &read->buffers[2]));
    free((void *)bands);
    job_add_time(read->job, STAGE_READ, began);
    return succeeded;
}

static ChunkRead describe_read(const WarpRun *run, int chunk)
{
    const WarpSetup *setup = run->setup;
    const Window window = run->chunks[chunk].source;
    GDALRasterBandH alpha = setup->source_alpha.band;
    return (ChunkRead){
        setup,
        run->job,
        {host_buffer_planar(NULL, window, setup->args.bands, setup->type),
         host_buffer_planar(NULL, window, alpha != NULL, alpha ? alpha_type(alpha) : PIXEL_U8),
         host_buffer_planar(NULL, window, setup->has_mask_band, PIXEL_U8)}};
}

static size_t chunk_bytes(const WarpRun *run, int chunk)
{
    const ChunkRead read = describe_read(run, chunk);
    return host_buffer_planar_bytes(&read.buffers[0]) + host_buffer_planar_bytes(&read.buffers[1]) +
           host_buffer_planar_bytes(&read.buffers[2]);
}

static bool load_chunk(WarpRun *run, Lane *lane, int chunk)
{
    if (window_is_empty(run->chunks[chunk].source))
        return true;
    ChunkState *state = &run->states[chunk];
    ChunkRead read = describe_read(run, chunk);
    Source **sources[] = {&state->sources.data, &state->sources.alpha, &state->sources.mask};
    const PixelType types[] = {run->setup->type, PIXEL_F32, PIXEL_U8};
    for (int i = 0; i < CHUNK_BUFFERS; i++) {
        if (read.buffers[i].bands == 0)
            continue;
        state->buffers[i] = read.buffers[i].data =
            bytes_unset(host_buffer_planar_bytes(&read.buffers[i]));
        *sources[i] =
            state->buffers[i] ? source_open_buffer(run->job, &read.buffers[i], types[i]) : NULL;
        if (!*sources[i])
            return lane_fail(lane, OUT_OF_HOST_MEMORY);
    }
    job_count(run->job, "chunks_read", 1);
    return lane_on_caller(lane, read_chunk, &read);
}

/* Whichever lane comes first reads the next chunk, so the reads keep stock's order. */
bool warp_sources_await(WarpRun *run, Lane *lane, int chunk)
{
    while (run->reads_chunks && run->chunks_read <= chunk && lane_ok(lane)) {
        const bool is_reader = !atomic_exchange(&run->is_reading, true);
        const int next = run->chunks_read;
        const size_t bytes = is_reader && next <= chunk ? chunk_bytes(run, next) : 0;
        const bool reads = is_reader && next <= chunk &&
                           (run->held_bytes == 0 || run->held_bytes + bytes <= MOST_CHUNK_BYTES);
        if (reads) {
            run->held_bytes += bytes;
            if (!load_chunk(run, lane, next))
                return false; /* and no other lane may try */
            run->chunks_read++;
        }
        if (is_reader)
            run->is_reading = false;
        if (!reads && run->chunks_read <= chunk)
            lane_pause(lane);
    }
    return lane_ok(lane);
}

const WarpSources *warp_sources_of(const WarpRun *run, int chunk)
{
    return run->reads_chunks ? &run->states[chunk].sources : &run->shared_sources;
}

void warp_sources_release(WarpRun *run, int chunk)
{
    ChunkState *state = &run->states[chunk];
    if (!state->buffers[0])
        return;
    close_sources(&state->sources);
    for (int i = 0; i < CHUNK_BUFFERS; i++) {
        free(state->buffers[i]);
        state->buffers[i] = NULL;
    }
    run->held_bytes -= chunk_bytes(run, chunk);
}

void warp_sources_close(WarpRun *run)
{
    close_sources(&run->shared_sources);
    for (int chunk = 0; run->states && chunk < run->chunk_count; chunk++)
        warp_sources_release(run, chunk);
}
