/* Times the cubic warp of a four-band UInt16 scene with nodata that is already on the card: the
 * mask, the initial canvas and the resampling. Prints JSON.
 *
 *     resident_cubic LIBGDAL SIDE gpu|host
 */
#include "autotest/benchmark/resident.h"
#include "cuda/warp/kernels.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/window.h"

enum { BANDS = 4, SPANS_A_ROW = 32, CHECKED_ROWS = 8 };

/* About that of UTM to Web Mercator in the `scene` job. */
#define TURN 0.025

static void *new_memory(size_t bytes)
{
    void *memory = array_zeroed(bytes, 1);
    check(memory ? NULL : "out of memory");
    return memory;
}

static void *sent(const void *from, size_t bytes)
{
    void *memory = allocate(bytes);
    check(backend->upload(queue, memory, from, bytes));
    return memory;
}

/* Noise, with nodata in one corner and in one sample of a thousand. */
static Raster make_source(int side)
{
    Raster source = {NULL, {0, 0, side, side}, BANDS, PIXEL_U16};
    uint16_t *sample = source.samples = new_memory(raster_bytes(&source));
    uint32_t state = 1;
    for (int y = 0; y < side; y++) {
        for (int i = 0; i < side * BANDS; i++) {
            state = state * 1664525 + 1013904223;
            const bool missing = (state >> 8) % 1000 == 0 || i / BANDS + y < side / 5;
            *sample++ = missing ? 0 : (uint16_t)(2000 + (state >> 21));
        }
    }
    return source;
}

static Coordinates make_coordinates(Window output, int source_side)
{
    int *row_starts = new_memory(((size_t)output.height + 1) * sizeof(int));
    Span *spans = new_memory((size_t)output.height * SPANS_A_ROW * sizeof(Span));
    for (int y = 0; y < output.height; y++) {
        row_starts[y + 1] = (y + 1) * SPANS_A_ROW;
        for (int i = 0; i < SPANS_A_ROW; i++)
            spans[y * SPANS_A_ROW + i] = (Span){.column = output.width * i / SPANS_A_ROW,
                                                .kind = SPAN_LINE,
                                                .start = {TURN * (y - source_side), y + 0.5, 0},
                                                .step = {1, -TURN, 0}};
    }
    return (Coordinates){output, row_starts, spans, NULL};
}

static void warp(const Backend *on, const WarpArgs *args)
{
    const Raster *source = &args->source.raster;
    const PlanesArgs planes = {.raster = *source,
                               .bands = BANDS,
                               .nodata = args->nodata,
                               .valid = (uint8_t *)args->source.valid};
    const Raster *canvas = &args->destination.raster;
    check(on->launch(queue, &warp_planes, &planes,
                     (Window){0, 0, source->window.width, source->window.height}));
    check(on->fill(queue, canvas->samples, 0, raster_bytes(canvas)));
    check(on->launch(queue, cubic_kernel(args), args,
                     (Window){0, 0, args->piece.width, args->piece.height}));
}

static WarpArgs on_back_end(WarpArgs args, Window output)
{
    const size_t rows = (size_t)output.height;
    args.piece = args.destination.raster.window = output;
    args.nodata = sent(args.nodata, sizeof(BandNodata[BANDS]));
    args.source.raster.samples =
        sent(args.source.raster.samples, raster_bytes(&args.source.raster));
    args.source.valid = allocate(window_pixels(args.source.window));
    args.destination.raster.samples = allocate(raster_bytes(&args.destination.raster));
    args.coordinates.row_starts = sent(args.coordinates.row_starts, (rows + 1) * sizeof(int));
    args.coordinates.spans = sent(args.coordinates.spans, rows * SPANS_A_ROW * sizeof(Span));
    return args;
}

int main(int count, char **arguments)
{
    check(count == 4 ? NULL : "usage: resident_cubic LIBGDAL SIDE gpu|host");
    start(arguments[1], strcmp(arguments[3], "gpu") == 0);
    const int side = (int)strtol(arguments[2], NULL, 10);
    check(side >= 64 && side <= 20000 ? NULL : "the side must be from 64 to 20000");
    static const BandNodata nodata[BANDS];
    const int output_side = (int)(side * (1 + TURN));
    const Window output = {0, 0, output_side, output_side};
    const Window checked = {0, side / 10, output_side, CHECKED_ROWS};
    const size_t checked_bytes = window_pixels(checked) * sizeof(uint16_t[BANDS]);
    const Raster source = make_source(side);
    static WarpArgs reference;
    reference = (WarpArgs){
        .piece = checked,
        .bands = BANDS,
        .method = WARP_CUBIC,
        .rules = {.avoids_everywhere = true},
        .nodata = nodata,
        .source = {source.window, source, new_memory(window_pixels(source.window)),
                   .taps_check_nodata = true, .masked = true},
        .destination = {{new_memory(2 * checked_bytes), checked, BANDS, PIXEL_U16}, NULL, true},
        .coordinates = make_coordinates(output, side),
    };
    warp(&host_backend, &reference);

    const WarpArgs args = on_back_end(reference, output);
    warp(backend, &args);
    check(backend->wait(queue));
    const double began = seconds_now();
    for (int repeat = 0; repeat < REPEATS; repeat++)
        warp(backend, &args);
    check(backend->wait(queue));
    const double seconds = (seconds_now() - began) / REPEATS;

    char *want = reference.destination.raster.samples;
    const Raster *result = &args.destination.raster;
    check(backend->download(queue, want + checked_bytes,
                            (uint16_t *)result->samples + raster_index(result, 0, checked.y),
                            checked_bytes));
    check(backend->wait(queue));
    check(memcmp(want, want + checked_bytes, checked_bytes) == 0 ? NULL : "the back ends disagree");
    printf("{\"kernel\": %g}\n", seconds);
    return EXIT_SUCCESS;
}
