/* Compresses blocks with the kernels alone, for the tests and the benchmark.
 *
 *     resident_encode LIBGDAL gpu|host < requests > answers
 *
 * A request is a Request and then the blocks. Its answer is the seconds of one launch as a double,
 * and for each block its doubt as a double, its size as a size_t, and its stream.
 */
#include "autotest/benchmark/resident.h"
#include "gdalplugin/io/coded_blocks.h"
#include "gdalplugin/pipeline/lane_state.h"

typedef struct {
    int format, count, size, row_bytes, pixel_bytes, run_distance, timed_launches;
} Request;

static void say(const void *data, size_t size)
{
    check(fwrite(data, 1, size, stdout) == size ? NULL : "cannot write");
}

static void upload_blocks(Lane *lane, const ByteBlocks *blocks)
{
    for (int i = 0; lane_ok(lane) && i < blocks->count; i++) {
        const size_t size = (size_t)blocks->size;
        void *bytes = lane_staging(lane, size);
        check(bytes && fread(bytes, 1, size, stdin) == size ? NULL : "cannot read");
        lane_upload(lane, blocks->bytes + (size_t)i * blocks->stride, bytes, size);
    }
}

/* The first is not timed. */
static double seconds_each(const CodedBlocks *coded, Lane *lane, int launches)
{
    coded_blocks_launch(coded, lane);
    lane_wait(lane);
    const double began = seconds_now();
    for (int i = 0; i < launches; i++) {
        lane_fill(lane, coded->args.heap_used, 0, sizeof(unsigned));
        coded_blocks_launch(coded, lane);
    }
    lane_wait(lane);
    return (seconds_now() - began) / max_int(launches, 1);
}

static void answer(const Request *request, Lane *lane)
{
    CodedBlocks coded = {
        (StreamFormat)request->format,
        .args = {{.count = request->count, .size = request->size, .first_short = request->count},
                 request->row_bytes,
                 request->pixel_bytes,
                 .run_distance = request->run_distance},
        .tries_triples = request->format == STREAM_ZSTD && request->pixel_bytes % 2 == 0};
    coded_blocks_open(&coded, lane);
    upload_blocks(lane, &coded.args.from);
    const double seconds = seconds_each(&coded, lane, request->timed_launches);
    check(coded_blocks_download(&coded, lane) ? NULL : lane_failure(lane));
    say(&seconds, sizeof seconds);
    Bytes stream = {0};
    for (int i = 0; i < request->count; i++, stream.size = 0) {
        const double doubt = coded_block_doubt(&coded, i);
        check(coded_block_append(&coded, i, &stream) ? NULL : "a block has no stream");
        say(&doubt, sizeof doubt);
        say(&stream.size, sizeof stream.size);
        say(stream.data, stream.size);
    }
    free(stream.data);
    coded_blocks_close(&coded);
    lane_release(lane, 0);
}

int main(int count, char **arguments)
{
    check(count == 3 ? NULL : "usage: resident_encode LIBGDAL gpu|host < requests > answers");
    start(arguments[1], strcmp(arguments[2], "gpu") == 0);
    Job job = {.options.memory = SIZE_MAX, .backend = (Backend *)backend};
    Lane lane;
    lane_open(&lane, &job, 0);
    for (Request request; fread(&request, sizeof request, 1, stdin) == 1;)
        answer(&request, &lane);
    lane_close(&lane);
    return EXIT_SUCCESS;
}
