/* Nodes that read files, against GDAL's own reading. */
#include "copies.h"

static void test_any_file_reads_as_gdal_reads_it(void **state)
{
    (void)state;

    for (int round = 0; round < 120; round++) {
        Shape shape = any_shape();
        choose_layout(&shape, true);
        const char *name = below(4) ? "in.tif" : "/vsimem/in.tif";
        File file = create(name, &shape);
        paint(&file, &shape);
        const bool is_closed = below(4);
        if (is_closed)
            file = reopen(file, name, 0);
        if (below(3) == 0) {
            file.bands[0] = file.bands[file.count - 1];
            file.count = 1 + below(file.count);
        }
        const Window area = any_area(&shape);
        const PixelType type = below(3) ? shape.type : PIXEL_F64;
        const HostBuffer want = read_all(&file, area, type);
        const HostBuffer got = new_buffer(area, file.count, type);
        Job job;
        const size_t cache_bytes = below(2) ? 0 : (size_t)below(400000) + 1;
        const bool is_plain =
            is_closed && !cache_bytes && area.height == shape.height && area.width == shape.width;
        begin_job(&job, cache_bytes);
        Copy copy = open_read(&job, &file, &got);
        copy.units = tiling_make(area, 40 + below(300), 40 + below(100));
        assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
        assert_same(want, got, shape.options);
        if (is_plain && counter(&job, "blocks_read") == 0)
            fail_msg("GDAL read the blocks of %s", shape.options);
        gdal.GDALClose(file.dataset);
    }
}

static bool is_starting_for_ever(void)
{
    return true;
}

static bool read_unit_ahead(void *context, Lane *lane, int unit)
{
    const Copy *copy = context;
    return node_prepare(copy->source, lane, tiling_tile(&copy->units, unit));
}

/* Also where the output's pages are allocated ahead, if /dev/shm is there. */
static void test_what_is_read_ahead_is_decoded_once(void **state)
{
    (void)state;
    Shape shape = {3000, 3000, 2, PIXEL_U8, NAN, "TILED=YES COMPRESS=DEFLATE ZLEVEL=1"};
    File from = create("in.tif", &shape);
    paint(&from, &shape);
    from = reopen(from, "in.tif", 0);
    char name[64];
    (void)snprintf(name, sizeof name, "%sgdal-cuda-%d.tif",
                   access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : "", (int)getpid());
    strcpy(shape.options,
           "TILED=YES SPARSE_OK=YES"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    File to = create(name, &shape);

    Backend starting = host_backend;
    starting.is_starting = is_starting_for_ever;
    Job job;
    begin_job(&job, 0);
    job.backend = &starting;
    const Window all = band_extent(from.bands[0]);
    Copy copy = open_copy(&job, &from, &to, PIXEL_U8, all);
    const Plan plan = {tiling_count(&copy.units), &copy, copy_unit, .prepare = read_unit_ahead};
    assert_int_equal(pipeline_run(&job, &plan), RUN_DONE);
    close_copy(&job, &copy);
    assert_int_equal(counter(&job, "blocks_read"), 12 * 12);

    to = reopen(to, name, 0);
    struct stat status;
    assert_int_equal(stat(name, &status), 0);
    unlink(name);
    assert_true(status.st_blocks * 512 < status.st_size + (off_t)(2 * MIB));
    assert_same(read_all(&from, all, PIXEL_U8), read_all(&to, all, PIXEL_U8), "read ahead");
    gdal.GDALClose(from.dataset);
    gdal.GDALClose(to.dataset);
}

static bool take_most_of_the_memory(void *context, Lane *lane, int unit)
{
    (void)context, (void)unit;
    return lane_alloc(lane, lane_job(lane)->options.memory / 8 * 7) != NULL;
}

static bool fetch_unit(void *context, Lane *lane, int unit)
{
    const Copy *copy = context;
    return node_fetch(copy->source, lane, tiling_tile(&copy->units, unit)).samples != NULL;
}

static void test_cached_tiles_give_way_to_any_job(void **state)
{
    (void)state;
    const Shape shape = {2000, 2000, 1, PIXEL_U8, NAN, ""};
    const File from = create("", &shape);
    paint(&from, &shape);
    const Window all = band_extent(from.bands[0]);
    Job jobs[2];
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        begin_job(&jobs[i], 6 * MIB);
        jobs[i].options.memory = 16 * MIB;
    }
    const HostBuffer got = new_buffer(all, 1, PIXEL_U8);
    Copy copy = open_read(&jobs[0], &from, &got);
    copy.units = tiling_make(all, 500, 500);
    const Plan fetches = {tiling_count(&copy.units), &copy, .compute = fetch_unit};
    const Plan large_unit = {1, .compute = take_most_of_the_memory};
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        assert_int_equal(pipeline_run(&jobs[0], &fetches), RUN_DONE);
        assert_int_equal(copy.graph->tiles.bytes, window_pixels(all));
        assert_int_equal(pipeline_run(&jobs[i], &large_unit), RUN_DONE);
        assert_in_range(copy.graph->tiles.bytes, 1, 2 * MIB);
    }
    job_end(&jobs[1]);
    assert_int_equal(run_copy(&jobs[0], &copy, NULL), RUN_DONE);
    assert_same(read_all(&from, all, PIXEL_U8), got, "after evictions");
    gdal.GDALClose(from.dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_file_reads_as_gdal_reads_it),
        cmocka_unit_test(test_what_is_read_ahead_is_decoded_once),
        cmocka_unit_test(test_cached_tiles_give_way_to_any_job),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
