/* On a later series, each way of reading and writing files is on only if its self-test passes. */
#include "unit.h"

#include <sys/wait.h>
#include <unistd.h>

#include "gdalplugin/ops/coordinates/transformer.h"
#include "gdalplugin/gdal/layout_checks.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/libtiff.h"
#include "gdalplugin/job/paths.h"

static Libtiff sound;

static int decode_wrongly(TIFF *tiff, uint32_t block, void *from, ssize_t size, void *to,
                          ssize_t bytes)
{
    const int result = sound.ReadFromUserBuffer(tiff, block, from, size, to, bytes);
    *(char *)to ^= 1;
    return result;
}

static ssize_t encode_wrongly(TIFF *tiff, uint32_t block, void *pixels, ssize_t size)
{
    *(char *)pixels ^= 1;
    return sound.WriteEncodedStrip(tiff, block, pixels, size);
}

static void *make_other_approximator(GDALTransformerFunc function, void *argument, double error)
{
    (void)function, (void)argument;
    void *(*create)(GDALTransformerFunc, void *, double) =
        gdal_symbol("GDALCreateApproxTransformer");
    return create(NULL, NULL, error);
}

static void change_nothing(void)
{
}

static void break_decoding(void)
{
    codec_libtiff.ReadFromUserBuffer = decode_wrongly;
}

static void break_encoding(void)
{
    codec_libtiff.WriteEncodedStrip = encode_wrongly;
}

static void move_fields(void)
{
    gdal.GDALCreateApproxTransformer = make_other_approximator;
}

enum { READER = 1, WRITER = 2, COG = 4, TRANSFORMERS = 8 };

/* Verdicts last as long as the process, so each case has its own. */
static int paths_off_after(void (*change)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        change();
        block_reader_is_available();
        block_writer_is_available();
        cog_last_step_is_available();
        transformers_are_known();
        char reason[PATH_REASON_BYTES];
        _exit(READER * path_is_off(PATH_BLOCK_READER, reason) +
              WRITER * path_is_off(PATH_BLOCK_WRITER, reason) +
              COG * path_is_off(PATH_COG_LAST_STEP, reason) +
              TRANSFORMERS * path_is_off(PATH_PARALLEL_COORDINATES, reason));
    }
    int status = 0;
    assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void only_what_differs_is_off(void **state)
{
    (void)state;
    hooks_install();
    assert_null(libtiff_load());
    sound = codec_libtiff;
    assert_int_equal(paths_off_after(break_decoding), 0);
    gdal.CPLSetThreadLocalConfigOption("GDAL_CUDA_SELF_TEST", "YES");
    assert_int_equal(paths_off_after(change_nothing), 0);
    assert_int_equal(paths_off_after(break_decoding) & ~COG, READER);
    assert_int_equal(paths_off_after(break_encoding) & ~READER, WRITER | COG);
    assert_int_equal(paths_off_after(move_fields), TRANSFORMERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_what_differs_is_off)};
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
