#include "gdalplugin/ops/resample/piece.h"

#include <stdlib.h>

#include "gdalplugin/ops/resample/taps.h"
#include "gdalplugin/support/system.h"

/* A hash table for bytes is at most half full at this size. */
enum { TALLIES_FOR_BYTES = 512 };

/* On the host, filtered lines should still be in the core's cache when the next pass reads them.
 * But a piece with few pixels would filter mostly its margins. */
#define CACHED_BYTES MIB
enum { FEWEST_PIXELS_TO_HALVE = 128 * 128 };

typedef struct {
    const ResamplePiece *piece;
    const BandRules *rules; /* for what the channels have in common */
    Stretch x, y;
    StretchSize across, down;
    bool masked, inspects;
    Window source;
    size_t tally_count;
} Measures;

/* Where each table lies in the one block that carries them to the back end. */
typedef struct {
    size_t columns, rows, column_weights, row_weights, lines, across, down, end;
} Offsets;

static size_t count_tallies(const Measures *measures)
{
    const size_t cell = (size_t)measures->across.most_taps * (size_t)measures->down.most_taps;
    const bool bytes = pixel_size(measures->piece->input->pixels->type) == 1;
    size_t count = 2;
    while (count < 2 * cell && !(bytes && count == TALLIES_FOR_BYTES))
        count *= 2;
    return count;
}

static Measures measure(const ResamplePiece *piece)
{
    const Input *input = piece->input;
    const Window window = piece->window;
    const Grid *grid = piece->grid;
    const BandRules *rules = &input->feeds[0].rules;
    Measures m = {
        .piece = piece,
        .rules = rules,
        .x = {&grid->x, {window.x, window.width}, rules->method, grid->gauss_size, false},
        .y = {&grid->y, {window.y, window.height}, rules->method, grid->gauss_size, true},
    };
    m.across = stretch_size(&m.x);
    m.down = stretch_size(&m.y);
    for (int i = 0; i < input->task->count; i++)
        m.masked |=
            input->task->channels[i].layout == piece->layout && input->task->channels[i].mask;
    m.inspects = m.masked && input->task->inspects_masks;
    m.source = m.inspects || input->by_chunks ? window_of(m.across.chunks, m.down.chunks)
                                              : window_of(m.across.reach, m.down.reach);
    m.tally_count = rules->method == RESAMPLE_MODE ? count_tallies(&m) : 0;
    return m;
}

static size_t place(size_t *end, size_t count, size_t size)
{
    const size_t offset = *end;
    *end += (count * size + 15) / 16 * 16;
    return offset;
}

static Offsets offsets_of(const Measures *m)
{
    const size_t width = (size_t)m->x.output.count;
    const size_t height = (size_t)m->y.output.count;
    const size_t convolves = is_convolution(m->rules->method);
    Offsets at = {0};
    at.columns = place(&at.end, width, sizeof(Taps));
    at.rows = place(&at.end, height, sizeof(Taps));
    at.column_weights = place(&at.end, convolves * width * m->across.most_taps, sizeof(double));
    at.row_weights = place(&at.end, convolves * height * m->down.most_taps, sizeof(double));
    at.lines = place(&at.end, convolves * m->down.lines, sizeof(Line));
    at.across = place(&at.end, (size_t)m->across.span_count, sizeof(Extent));
    at.down = place(&at.end, (size_t)m->down.span_count, sizeof(Extent));
    return at;
}

static size_t filtered_count(const Measures *m)
{
    return is_convolution(m->rules->method) ? m->down.lines * (size_t)m->x.output.count : 0;
}

static double source_bytes(const Measures *m)
{
    const Input *input = m->piece->input;
    const int pixel = (int)node_pixel_bytes(input->pixels);
    return (double)window_pixels(m->source) * (pixel + m->masked);
}

static double scratch_bytes(const Measures *m)
{
    return (double)offsets_of(m).end + (double)filtered_count(m) * (sizeof(double) + 1) +
           (double)window_pixels(m->piece->window) * (double)m->tally_count * sizeof(ValueCount);
}

Window piece_source(const ResamplePiece *piece)
{
    return measure(piece).source;
}

double piece_bytes(const ResamplePiece *piece)
{
    const Measures measures = measure(piece);
    return source_bytes(&measures) + scratch_bytes(&measures);
}

static void list_chunks(const Stretch *stretch, const StretchSize *size, Extent *chunks)
{
    for (int i = 0; i < size->span_count; i++)
        chunks[i] = stretch->axis->spans[size->first_span + i].source;
}

static bool fill_tables(const Measures *m, const Offsets *at, char *block)
{
    const bool halved = m->rules->guards_overflow;
    Taps *rows = (Taps *)(block + at->rows);
    if (!stretch_fill(&m->x, &m->across, halved, (Taps *)(block + at->columns),
                      (double *)(block + at->column_weights)) ||
        !stretch_fill(&m->y, &m->down, halved, rows, (double *)(block + at->row_weights)))
        return false;
    if (is_convolution(m->rules->method))
        stretch_list_lines(&m->y, &m->down, rows, (Line *)(block + at->lines));
    list_chunks(&m->x, &m->across, (Extent *)(block + at->across));
    list_chunks(&m->y, &m->down, (Extent *)(block + at->down));
    return true;
}

/* The launches of one piece. Its channels take turns with the tables and the scratch memory. */
typedef struct {
    const Measures *measures;
    Lane *lane;
    Raster pixels;
    ResampleArgs args;
    InspectArgs inspection;
    Raster nodata_mask;
    GDALRasterBandH mask_in_use;
} Launcher;

static bool send_tables(Launcher *launcher)
{
    const Measures *m = launcher->measures;
    Lane *lane = launcher->lane;
    const Offsets at = offsets_of(m);
    const double began = seconds_now();
    char *block = lane_staging(lane, at.end);
    if (!block)
        return false;
    if (!fill_tables(m, &at, block))
        return lane_fail(lane, "a pixel's sources lie outside the window that stock reads");
    job_add_time(lane_job(lane), STAGE_COORDINATES, began);
    block = lane_send(lane, block, at.end);
    if (!block)
        return false;

    ResampleArgs *args = &launcher->args;
    args->columns = (const Taps *)(block + at.columns);
    args->rows = (const Taps *)(block + at.rows);
    args->column_weights = (const double *)(block + at.column_weights);
    args->row_weights = (const double *)(block + at.row_weights);
    args->lines = (const Line *)(block + at.lines);
    launcher->inspection = (InspectArgs){
        .across = (const Extent *)(block + at.across),
        .down = (const Extent *)(block + at.down),
        .chunks_across = m->across.span_count,
        .widest = m->across.longest_chunk,
        .strips = (m->down.longest_chunk + INSPECTED_ROWS - 1) / INSPECTED_ROWS,
    };
    return true;
}

static size_t tally_bytes(const Measures *m)
{
    return window_pixels(m->piece->window) * m->tally_count * sizeof(ValueCount);
}

static size_t chunk_mask_bytes(const Measures *m)
{
    return (size_t)m->across.span_count * (size_t)m->down.span_count * sizeof(unsigned);
}

static void allocate_scratch(Launcher *launcher)
{
    const Measures *m = launcher->measures;
    Lane *lane = launcher->lane;
    ResampleArgs *args = &launcher->args;
    if (filtered_count(m))
        args->filtered = lane_alloc(lane, filtered_count(m) * sizeof(double));
    if (filtered_count(m) && m->masked)
        args->filtered_valid = lane_alloc(lane, filtered_count(m));
    if (m->tally_count)
        args->tallies = lane_alloc(lane, tally_bytes(m));
    if (filtered_count(m) && m->rules->guards_overflow) {
        args->undecided = lane_alloc(lane, sizeof(unsigned));
        lane_fill(lane, args->undecided, 0, sizeof(unsigned));
    }
    if (m->inspects)
        launcher->inspection.chunk_masks = lane_alloc(lane, chunk_mask_bytes(m));
}

static Raster band_of(const Raster *raster, int band)
{
    Raster one = *raster;
    one.samples = (char *)raster->samples + (size_t)band * (size_t)pixel_size(raster->type);
    return one;
}

static Raster make_mask(Launcher *launcher, int channel)
{
    const Input *input = launcher->measures->piece->input;
    const Window window = launcher->measures->source;
    const Feed *feed = &input->feeds[channel];
    switch (feed->mask_kind) {
    case MASK_NONE: return (Raster){0};
    case MASK_CHANNEL: return band_of(&launcher->pixels, feed->mask_channel);
    case MASK_READ: return input_mask(input, launcher->lane, channel, window);
    case MASK_NODATA: break;
    }
    if (!launcher->nodata_mask.samples)
        launcher->nodata_mask = lane_alloc_raster(launcher->lane, window, 1, PIXEL_U8);
    const NodataMaskArgs args = {band_of(&launcher->pixels, channel), launcher->nodata_mask,
                                 feed->nodata};
    lane_launch(launcher->lane, &resample_nodata_mask, &args, window.width, window.height);
    return launcher->nodata_mask;
}

static void use_mask(Launcher *launcher, int channel)
{
    const Measures *m = launcher->measures;
    GDALRasterBandH mask = m->piece->input->task->channels[channel].mask;
    if (mask == launcher->mask_in_use)
        return;
    launcher->mask_in_use = mask;
    launcher->args.mask = make_mask(launcher, channel);
    launcher->args.chunk_masks = NULL;
    if (!mask || !m->inspects)
        return;
    InspectArgs *inspection = &launcher->inspection;
    inspection->mask = launcher->args.mask;
    lane_fill(launcher->lane, inspection->chunk_masks, 0, chunk_mask_bytes(m));
    lane_launch(launcher->lane, &resample_inspect_mask, inspection,
                m->across.span_count * inspection->widest, m->down.span_count * inspection->strips);
    launcher->args.chunk_masks = inspection->chunk_masks;
}

double cell_steps(ResampleMethod method, double pixels)
{
    if (method == RESAMPLE_NEAREST || method == RESAMPLE_GAUSS)
        return method == RESAMPLE_NEAREST ? 1 : 49;
    return pixels * (method == RESAMPLE_MODE ? 12 : 2);
}

static void launch_channel(Launcher *launcher, int channel, const Raster *output)
{
    const Measures *m = launcher->measures;
    const Feed *feed = &m->piece->input->feeds[channel];
    const Window window = m->piece->window;
    Lane *lane = launcher->lane;
    ResampleArgs *args = &launcher->args;
    use_mask(launcher, channel);
    args->rules = feed->rules;
    args->source = band_of(&launcher->pixels, channel);
    args->output = band_of(output, channel);
    args->palette_size = feed->palette_size;
    args->palette = feed->palette ? lane_send(lane, feed->palette,
                                              (size_t)feed->palette_size * sizeof(PaletteEntry))
                                  : NULL;
    if (m->tally_count)
        lane_fill(lane, args->tallies, 0, tally_bytes(m));
    if (is_convolution(feed->rules.method)) {
        lane_launch_steps(lane, &resample_filter_lines, args, window.width, (int)m->down.lines,
                          m->across.most_taps);
        lane_launch_steps(lane, &resample_filter_columns, args, window.width, window.height,
                          m->down.most_taps);
    } else {
        const double cell = (double)m->across.most_taps * m->down.most_taps;
        lane_launch_steps(lane, &resample_cells, args, window.width, window.height,
                          cell_steps(feed->rules.method, cell));
    }
}

static bool compute_at_once(const Measures *m, const Raster *pixels, Lane *lane,
                            const Raster *output)
{
    const ResamplePiece *piece = m->piece;
    const ResampleTask *task = piece->input->task;
    const int mark = lane_mark(lane);
    job_count(lane_job(lane), "pieces", 1);
    Launcher launcher = {.measures = m,
                         .lane = lane,
                         .pixels =
                             pixels ? *pixels : node_fetch(piece->input->pixels, lane, m->source),
                         .args = {.piece = piece->window,
                                  .chunks_across = m->across.span_count,
                                  .gauss_size = piece->grid->gauss_size,
                                  .tally_count = (unsigned)m->tally_count}};
    if (send_tables(&launcher))
        allocate_scratch(&launcher);
    for (int i = 0; i < task->count && lane_ok(lane); i++)
        if (task->channels[i].layout == piece->layout)
            launch_channel(&launcher, i, output);
    unsigned undecided = 0;
    if (launcher.args.undecided &&
        lane_download(lane, &undecided, launcher.args.undecided, sizeof undecided) && undecided)
        lane_fail(lane, "this release lets distant pixels decide what becomes of an infinity");
    lane_release(lane, mark);
    return lane_ok(lane);
}

/* Where to cut a stretch in two: between chunks if it has several, since those are read whole. */
static int cut_of(const Stretch *stretch, const StretchSize *size)
{
    if (size->span_count == 1)
        return stretch->output.count / 2;
    return stretch->axis->spans[size->first_span + size->span_count / 2].output.first -
           stretch->output.first;
}

/* Cuts across the side that reaches over more of the source, unless only the other has chunks to
 * part and the source is what has to shrink. */
static void halve(const Measures *m, bool source_settled, ResamplePiece halves[2])
{
    const Window window = m->piece->window;
    bool side_by_side =
        window.width > 1 && (window.height == 1 || m->across.reach.count > m->down.reach.count);
    if (!source_settled && m->inspects && (m->across.span_count > 1) != (m->down.span_count > 1))
        side_by_side = m->across.span_count > 1;
    halves[0] = halves[1] = *m->piece;
    if (side_by_side) {
        halves[0].window.width = cut_of(&m->x, &m->across);
        halves[1].window.x += halves[0].window.width;
        halves[1].window.width -= halves[0].window.width;
    } else {
        halves[0].window.height = cut_of(&m->y, &m->down);
        halves[1].window.y += halves[0].window.height;
        halves[1].window.height -= halves[0].window.height;
    }
}

static bool outgrows_cache(const Measures *m, const Lane *lane)
{
    return lane_is_on_host(lane) && !m->inspects &&
           filtered_count(m) * sizeof(double) > CACHED_BYTES &&
           window_pixels(m->piece->window) >= FEWEST_PIXELS_TO_HALVE;
}

/* `pixels` is NULL until the source has been fetched, which happens as soon as it fits or cannot
 * be made smaller. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the piece */
static bool compute(const ResamplePiece *piece, const Raster *pixels, Lane *lane,
                    const Raster *output)
{
    const Measures m = measure(piece);
    const double room = (double)lane_job(lane)->unit_bytes;
    const bool whole_chunk = piece->input->by_chunks ||
                             (m.inspects && m.across.span_count == 1 && m.down.span_count == 1);
    const bool source_settled = pixels || whole_chunk || source_bytes(&m) <= room / 2;
    const bool fits = source_settled && scratch_bytes(&m) <= room / 2 && !outgrows_cache(&m, lane);
    if (fits || window_pixels(piece->window) == 1)
        return compute_at_once(&m, pixels, lane, output);

    const int mark = lane_mark(lane);
    Raster fetched;
    if (source_settled && !pixels) {
        fetched = node_fetch(piece->input->pixels, lane, m.source);
        pixels = &fetched;
    }
    ResamplePiece halves[2];
    halve(&m, source_settled, halves);
    const bool computed = lane_ok(lane) && compute(&halves[0], pixels, lane, output) &&
                          compute(&halves[1], pixels, lane, output);
    lane_release(lane, mark);
    return computed;
}

bool piece_compute(const ResamplePiece *piece, Lane *lane, const Raster *output)
{
    return compute(piece, NULL, lane, output);
}
