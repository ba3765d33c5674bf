/* Sinks, against GDAL's own writing. */
#include "copies.h"

static uint64_t size_of(const char *name)
{
    struct stat status;
    assert_int_equal(stat(name, &status), 0);
    return (uint64_t)status.st_size;
}

static bool have_same_bytes(const char *first, const char *second)
{
    GByte *bytes[2] = {NULL, NULL};
    vsi_l_offset sizes[2] = {0, 0};
    assert_true(gdal.VSIIngestFile(NULL, first, &bytes[0], &sizes[0], -1));
    assert_true(gdal.VSIIngestFile(NULL, second, &bytes[1], &sizes[1], -1));
    const bool same = sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0;
    gdal.VSIFree(bytes[0]);
    gdal.VSIFree(bytes[1]);
    return same;
}

static void test_new_files_hold_what_gdal_would_write(void **state)
{
    (void)state;
    for (int round = 0; round < 120; round++) {
        Shape shape = any_shape();
        const File from = create("", &shape);
        paint(&from, &shape);
        choose_layout(&shape, true);
        const Window area = any_area(&shape);
        const PixelType type = below(3) || pixel_is_complex(shape.type) ? shape.type : PIXEL_F64;

        File want = create("want.tif", &shape);
        const HostBuffer pixels = read_all(&from, area, type);
        assert_true(band_io(GF_Write, want.bands, &pixels));
        free(pixels.data);
        File got = create("got.tif", &shape);
        Job job;
        begin_job(&job, 0);
        Copy copy = open_copy(&job, &from, &got, type, area);
        assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);

        want = reopen(want, "want.tif", 0);
        got = reopen(got, "got.tif", 0);
        const Window all = band_extent(want.bands[0]);
        /* GDAL cannot read some of its own files: it makes an unwritten last WEBP strip too high.
         */
        if (!have_same_bytes("want.tif", "got.tif"))
            assert_same(read_all(&want, all, type), read_all(&got, all, type), shape.options);
        const bool may_be_left = (shape.nodata > 0 || shape.height <= 128) &&
                                 (strstr(shape.options, "JPEG") || strstr(shape.options, "WEBP"));
        if (window_equal(area, all) && !counter(&job, "blocks_written") && !may_be_left)
            fail_msg("GDAL wrote the blocks of %s", shape.options);
        if (window_equal(area, all) && size_of("got.tif") > size_of("want.tif"))
            fail_msg("%s: %d bytes, and GDAL's file has %d", shape.options, (int)size_of("got.tif"),
                     (int)size_of("want.tif"));
        gdal.GDALClose(from.dataset);
        gdal.GDALClose(want.dataset);
        gdal.GDALClose(got.dataset);
    }
}

/* What copy_unit() makes of the units that are done. */
static void expect_units(const Copy *copy, const bool *done, const File *from,
                         const HostBuffer *want)
{
    for (int unit = 0; unit < tiling_count(&copy->units); unit++) {
        Window window = tiling_tile(&copy->units, unit);
        window.y++;
        window.height--;
        if (!done[unit] || window_is_empty(window))
            continue;
        const HostBuffer pixels = read_all(from, window, want->type);
        host_buffer_copy(want, &pixels);
        free(pixels.data);
    }
}

/* With any windows, several jobs on one handle, and runs that stop half way. */
static void test_updates_change_exactly_the_units_done(void **state)
{
    (void)state;
    for (int round = 0; round < 80; round++) {
        Shape shape = any_shape();
        const File from = create("", &shape);
        paint(&from, &shape);
        const char *name = below(6) == 0 ? "" : below(4) ? "got.tif" : "/vsimem/got.tif";
        if (name[0])
            choose_layout(&shape, false);
        File file = create(name, &shape);
        paint(&file, &shape);
        if (name[0] && below(2))
            file = reopen(file, name, GDAL_OF_UPDATE);
        const HostBuffer want = read_all(&file, band_extent(file.bands[0]), shape.type);

        for (int pass = 0; pass < 3; pass++) {
            Job job;
            begin_job(&job, 0);
            const Window area = any_area(&shape);
            Copy copy = open_copy(&job, &from, &file, shape.type, area);
            if (below(2))
                copy.units = tiling_make(area, below(2) ? 64 : 50 + below(200), 48);
            copy.keeps_first_row = true;
            copy.failing_unit = below(3) ? -1 : below(tiling_count(&copy.units));
            bool *done = calloc((size_t)tiling_count(&copy.units), sizeof *done);
            assert_int_equal(run_copy(&job, &copy, done),
                             copy.failing_unit < 0 ? RUN_DONE : RUN_ABANDONED);
            expect_units(&copy, done, &from, &want);
            free(done);
        }
        if (name[0] && below(2))
            file = reopen(file, name, 0);
        assert_same(want, read_all(&file, want.area, shape.type), shape.options);
        gdal.GDALClose(from.dataset);
        gdal.GDALClose(file.dataset);
    }
}

/* A small cache makes GDAL write some of the blocks early. */
static void test_mosaics_are_encoded_once(void **state)
{
    (void)state;
    for (int round = 0; round < 40; round++) {
        Shape shape = any_shape();
        const File from = create("", &shape);
        paint(&from, &shape);
        const bool is_cramped = below(3) == 0;
        choose_layout(&shape, !is_cramped);
        /* A band that GDAL evicts alone leaves zeros in the others, where there should be nodata.
         */
        shape.nodata = is_cramped ? 0 : shape.nodata;
        File want = create("want.tif", &shape);
        File got = create("got.tif", &shape);
        ((void (*)(GIntBig))gdal_symbol("GDALSetCacheMax64"))(is_cramped ? 200000 : 100000000);
        for (int piece = 0; piece < 4; piece++) {
            Window area = any_area(&shape);
            area = (Window){area.x + 1, area.y + 1, area.width - 1, area.height - 1};
            if (window_is_empty(area))
                continue;
            const HostBuffer pixels = read_all(&from, area, shape.type);
            assert_true(band_io(GF_Write, want.bands, &pixels));
            free(pixels.data);
            Job job;
            begin_job(&job, 0);
            Copy copy = open_copy_to(
                &job, &from, shape.type,
                (Destination){area, got.bands, got.count, .afterwards = THEN_MORE_SOURCES});
            copy.units = tiling_make(area, INT32_MAX, INT32_MAX);
            assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
        }
        want = reopen(want, "want.tif", 0);
        got = reopen(got, "got.tif", 0);
        const Window all = band_extent(want.bands[0]);
        assert_same(read_all(&want, all, shape.type), read_all(&got, all, shape.type),
                    shape.options);
        assert_true(is_cramped || size_of("got.tif") < size_of("want.tif") / 100 * 101 + 100);
        gdal.GDALClose(from.dataset);
        gdal.GDALClose(want.dataset);
        gdal.GDALClose(got.dataset);
    }
}

static void test_blocks_past_four_gibibytes(void **state)
{
    (void)state;
    const Shape large = {
        70000,    70000, 1,
        PIXEL_U8, NAN,   "TILED=YES SPARSE_OK=YES BIGTIFF=YES BLOCKXSIZE=1024 BLOCKYSIZE=1024"};
    const Window corner = {67000, 68000, 3000, 2000};
    const File from = create("/vsimem/sparse.tif",
                             &(Shape){70000, 70000, 1, PIXEL_U8, 9,
                                      "TILED=YES SPARSE_OK=YES BLOCKXSIZE=1024 BLOCKYSIZE=1024"});
    gdal.GDALClose(create("large.tif", &large).dataset);
    assert_int_equal(truncate("large.tif", (off_t)(4500 * MIB)), 0);
    File file = file_of(gdal.GDALOpenEx("large.tif", GDAL_OF_UPDATE, NULL, NULL, NULL));
    Job job;
    begin_job(&job, 0);
    Copy copy = open_copy(&job, &from, &file, PIXEL_U8, corner);
    assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
    assert_int_equal(counter(&job, "blocks_written"), 4 * 3);
    file = reopen(file, "large.tif", 0);

    const HostBuffer got = new_buffer(corner, 1, PIXEL_U8);
    begin_job(&job, 0);
    const Tiling units = copy.units;
    copy = open_read(&job, &file, &got);
    copy.units = units;
    assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
    assert_int_equal(counter(&job, "blocks_read"), 4 * 3);
    assert_true(host_buffer_is_all(&got, corner, "\11"));
    assert_same(read_all(&file, corner, PIXEL_U8), got, "the last corner");
    gdal.GDALClose(from.dataset);
    gdal.GDALClose(file.dataset);
}

static void test_a_classic_tiff_does_not_pass_four_gibibytes(void **state)
{
    (void)state;
    const Shape shape = {1000, 1000, 1, PIXEL_U16, NAN, "TILED=YES SPARSE_OK=YES BIGTIFF=NO"};
    const File from = create("", &shape);
    paint(&from, &shape);
    gdal.GDALClose(create("large.tif", &shape).dataset);
    assert_int_equal(truncate("large.tif", (off_t)(4095 * MIB)), 0);
    const File file = file_of(gdal.GDALOpenEx("large.tif", GDAL_OF_UPDATE, NULL, NULL, NULL));
    Job job;
    begin_job(&job, 0);
    Copy copy = open_copy(&job, &from, &file, shape.type, band_extent(from.bands[0]));
    gdal.CPLPushErrorHandler(gdal.CPLQuietErrorHandler);
    assert_int_equal(run_copy(&job, &copy, NULL), RUN_WRITE_FAILED);
    assert_non_null(strstr(gdal.CPLGetLastErrorMsg(), "Maximum TIFF file size exceeded"));
    gdal.GDALClose(file.dataset);
    gdal.CPLPopErrorHandler();
    gdal.GDALClose(from.dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_new_files_hold_what_gdal_would_write),
        cmocka_unit_test(test_updates_change_exactly_the_units_done),
        cmocka_unit_test(test_mosaics_are_encoded_once),
        cmocka_unit_test(test_blocks_past_four_gibibytes),
        cmocka_unit_test(test_a_classic_tiff_does_not_pass_four_gibibytes),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
