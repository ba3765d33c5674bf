#include "unit.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/job/job.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

/* Reads the options with one of them set. Returns how many distinct messages that raised. */
static int read_with(const char *name, const char *value, Options *options)
{
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    gdal.CPLSetThreadLocalConfigOption(name, value);
    error_trap_begin(&trap, &log);
    *options = options_read();
    error_trap_end(&trap);
    gdal.CPLSetThreadLocalConfigOption(name, NULL);
    const int messages = log.count;
    error_log_replay(&log, CE_None);
    return messages;
}

static void memory_is_spelt_like_gdal_cachemax(void **state)
{
    (void)state;
    const struct {
        const char *text;
        size_t bytes;
    } cases[] = {{"512", 512 * MIB},   {"512MB", 512 * MIB}, {" 2 gb ", 2048 * MIB},
                 {"1.5G", 1536 * MIB}, {"4096KiB", 4 * MIB}, {"200000000", 200000000},
                 {"100001", MIB}};
    Options options;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_with("GDAL_CUDA_MEMORY", cases[i].text, &options), 0);
        assert_int_equal(options.memory, cases[i].bytes);
    }
}

static void a_wrong_value_warns_once_and_gives_the_default(void **state)
{
    (void)state;
    const char *const cases[][2] = {{"GDAL_CUDA_MODE", "fast"},   {"GDAL_CUDA_MEMORY", "-1"},
                                    {"GDAL_CUDA_MEMORY", "lots"}, {"GDAL_CUDA_MEMORY", "nan"},
                                    {"GDAL_CUDA_DEVICE", "1st"},  {"GDAL_CUDA_VERIFY", "maybe"}};
    const Options defaults = options_read();
    Options options;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_with(cases[i][0], cases[i][1], &options), 1);
        assert_int_equal(read_with(cases[i][0], cases[i][1], &options), 0);
        assert_true(options.mode == defaults.mode && options.memory == defaults.memory &&
                    options.device == defaults.device && options.verify == defaults.verify);
    }
    assert_int_equal(read_with("gdal_cuda_mode", "HoSt", &options), 0);
    assert_int_equal(options.mode, MODE_HOST);
}

/* All but the report's, for which any text is a name, and that of the hooks, which is read once. */
static void every_listed_option_warns_of_a_wrong_value(void **state)
{
    (void)state;
    int checked = 0;
    for (const char *at = OPTIONS_XML; (at = strstr(at + 1, "GDAL_CUDA_"));) {
        char name[OPTION_TEXT_BYTES];
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(at, "'"), at);
        if (strcmp(name, "GDAL_CUDA_REPORT") == 0 || strcmp(name, "GDAL_CUDA_HOOKS") == 0)
            continue;
        assert_int_equal(read_with(name, "banana", &(Options){0}), 1);
        checked++;
    }
    assert_true(checked >= 10);
    gdal.CPLSetThreadLocalConfigOption("GDAL_CUDA_SELF_TEST", "banana");
    assert_false(option_flag("GDAL_CUDA_SELF_TEST", false));
    gdal.CPLSetThreadLocalConfigOption("GDAL_CUDA_SELF_TEST", NULL);
}

static void any_bytes_make_a_json_string(void **state)
{
    (void)state;
    char text[128] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    write_json_string(out, "a\"\\\n\xc3\xa9\xff\xc0\x80\xed\xa0\x80\xe2\x82");
    assert_int_equal(fclose(out), 0);
    assert_string_equal(text, "\"a\\u0022\\u005c\\u000a\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd"
                              "\\ufffd\\ufffd\\ufffd\"");
}

enum { AGREES, DIFFERS, NOTES_NOTHING, LEAVES_IT_TO_STOCK, DOES_OTHER_WORK };

static void test(int kind)
{
    Job job;
    job_begin(&job, OP_WARP);
    const bool by_plugin = job.options.mode == MODE_HOST;
    assert_true(!job.options.verify && (by_plugin || job.options.mode == MODE_OFF));
    if (kind == DOES_OTHER_WORK)
        self_test_require("blocks_read");
    job.line.pixels = by_plugin && kind != LEAVES_IT_TO_STOCK ? 2 : 0;
    const float samples[] = {by_plugin ? NAN : -NAN, by_plugin && kind == DIFFERS ? 2 : 1};
    if (kind != NOTES_NOTHING)
        self_test_note_samples(samples, PIXEL_F32, 2);
    job_end(&job);
}

static void a_self_test_passes_only_if_it_compared_and_agreed(void **state)
{
    (void)state;
    SelfTestVerdict verdicts[DOES_OTHER_WORK + 1] = {0};
    assert_true(self_test_passes(&verdicts[DIFFERS], test, DIFFERS));
    gdal.CPLSetThreadLocalConfigOption("GDAL_CUDA_SELF_TEST", "YES");
    for (int kind = 0; kind < COUNT_OF(verdicts); kind++)
        assert_int_equal(self_test_passes(&verdicts[kind], test, kind), kind == AGREES);
    assert_false(self_test_passes(&verdicts[DIFFERS], test, AGREES));
    gdal.CPLSetThreadLocalConfigOption("GDAL_CUDA_SELF_TEST", NULL);
}

static void small_jobs_pay_only_once_many_have_come(void **state)
{
    (void)state;
    assert_true(gpu_pays(5, 1));
    assert_true(gpu_pays(0.1, 50));
    assert_false(gpu_pays(-1, 1000));
    int declined = 0;
    while (declined < 1000 && !gpu_pays(0.1, 1))
        declined++;
    assert_in_range(declined, 95, 105);
    assert_false(gpu_pays(0, 1));
}

static void the_margin_of_a_start_is_owed_only_to_stock(void **state)
{
    (void)state;
    assert_true(gpu_pays_over_cpu(0.44, 6, 1));
    assert_true(gpu_pays_over_cpu(0.044, 0.6, 10));
    assert_false(gpu_pays_over_cpu(0.3, 6, 1));
    assert_false(gpu_pays_over_cpu(0.44, 0.48, 1));
}

static void cpu_threads_must_be_quicker_and_not_much_dearer(void **state)
{
    (void)state;
    const Estimate even = {.stock_seconds = 1, .host_seconds = 1};
    assert_true(cpu_pays(&even, 2, 1));
    assert_false(cpu_pays(&even, 1, 1));
    assert_true(cpu_pays(&(Estimate){1, .host_seconds = 1.4}, 16, 1));
    assert_false(cpu_pays(&(Estimate){1, .host_seconds = 1.6}, 16, 1));
    assert_false(cpu_pays(&(Estimate){1, .host_seconds = 1, .needs_gpu = true}, 16, 1));
    assert_false(cpu_pays(&(Estimate){0.02, .host_seconds = 0.02}, 16, 1));

    Estimate threaded = even;
    estimate_share_stock(&threaded, 4);
    assert_true(cpu_pays(&threaded, 16, 1));
    assert_false(cpu_pays(&threaded, 4, 1));

    Estimate cached = {1, .lane_seconds = 1, .reread_seconds = 1};
    assert_true(cpu_pays(&cached, 16, 1));
    cached.resamples = true;
    assert_false(cpu_pays(&cached, 16, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_spelt_like_gdal_cachemax),
        cmocka_unit_test(a_wrong_value_warns_once_and_gives_the_default),
        cmocka_unit_test(every_listed_option_warns_of_a_wrong_value),
        cmocka_unit_test(any_bytes_make_a_json_string),
        cmocka_unit_test(a_self_test_passes_only_if_it_compared_and_agreed),
        cmocka_unit_test(the_margin_of_a_start_is_owed_only_to_stock),
        cmocka_unit_test(cpu_threads_must_be_quicker_and_not_much_dearer),
        cmocka_unit_test(small_jobs_pay_only_once_many_have_come),
    };
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
