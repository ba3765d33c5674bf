/* Copies rasters through a Source and a Sink, and compares with GDAL's own reading and writing. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/gdal/feature.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/cached_blocks.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/sink.h"
#include "gdalplugin/io/source.h"
#include "gdalplugin/support/system.h"

extern const Feature files_feature;

enum { MAX_BANDS = 5 };

static char folder[] = "/tmp/gdal-cuda-io-XXXXXX";
static uint64_t seed = 1;

static int below(int limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((seed >> 33) % (uint64_t)limit);
}

#define ANY_OF(array) (array)[below(COUNT_OF(array))]

typedef struct {
    int width, height, bands;
    PixelType type;
    double nodata; /* NaN for none */
    char options[256];
} Shape;

typedef struct {
    GDALDatasetH dataset;
    GDALRasterBandH bands[MAX_BANDS];
    int count;
} File;

static File file_of(GDALDatasetH dataset)
{
    assert_non_null(dataset);
    File file = {dataset, {0}, gdal.GDALGetRasterCount(dataset)};
    for (int i = 0; i < file.count; i++)
        file.bands[i] = gdal.GDALGetRasterBand(dataset, i + 1);
    return file;
}

static File create(const char *name, const Shape *shape)
{
    char **options = gdal.CSLTokenizeString2(name[0] ? shape->options : "", " ", 0);
    const File file = file_of(gdal.GDALCreate(gdal.GDALGetDriverByName(name[0] ? "GTiff" : "MEM"),
                                              name, shape->width, shape->height, shape->bands,
                                              (GDALDataType)shape->type, options));
    gdal.CSLDestroy(options);
    for (int i = 0; !isnan(shape->nodata) && i < file.count; i++)
        gdal.GDALSetRasterNoDataValue(file.bands[i], shape->nodata);
    return file;
}

static File reopen(File file, const char *name, unsigned flags)
{
    gdal.GDALClose(file.dataset);
    return file_of(gdal.GDALOpenEx(name, GDAL_OF_RASTER | flags, NULL, NULL, NULL));
}

static HostBuffer new_buffer(Window area, int bands, PixelType type)
{
    HostBuffer buffer = host_buffer_packed(NULL, area, bands, type);
    buffer.data = calloc(1, host_buffer_bytes(&buffer));
    assert_non_null(buffer.data);
    return buffer;
}

static HostBuffer read_all(const File *file, Window area, PixelType type)
{
    const HostBuffer buffer = new_buffer(area, file->count, type);
    assert_true(band_io(GF_Read, file->bands, &buffer));
    return buffer;
}

/* Noise, with the top third left blank. */
static void paint(const File *file, const Shape *shape)
{
    const int top = shape->height / 3;
    const HostBuffer noise =
        new_buffer((Window){0, top, shape->width, shape->height - top}, file->count, PIXEL_U8);
    for (size_t i = 0; i < host_buffer_bytes(&noise); i++)
        ((unsigned char *)noise.data)[i] = (unsigned char)(i / 64 + (size_t)below(16));
    assert_true(band_io(GF_Write, file->bands, &noise));
    free(noise.data);
}

static void assert_same(HostBuffer want, HostBuffer got, const char *label)
{
    const uint64_t different = host_buffer_differences(&want, &got);
    free(want.data);
    free(got.data);
    if (different)
        fail_msg("%d samples differ: %s", (int)different, label);
}

static uint64_t counter(const Job *job, const char *key)
{
    for (int i = 0; i < MAX_JOB_COUNTERS; i++)
        if (job->counters[i].key && strcmp(job->counters[i].key, key) == 0)
            return job->counters[i].value;
    return 0;
}

typedef struct {
    Source *source;
    Sink *sink;
    Tiling units;
    bool keeps_first_row; /* of each unit, as the sink held it */
    int failing_unit;
} Copy;

static bool copy_unit(void *context, Lane *lane, int unit)
{
    const Copy *copy = context;
    const Window window = tiling_tile(&copy->units, unit);
    const Raster pixels = source_fetch(copy->source, lane, window);
    if (copy->keeps_first_row) {
        Raster old = sink_read(copy->sink, lane, window);
        old.window.height = 1;
        lane_copy(lane, &pixels, &old);
    }
    return unit != copy->failing_unit && sink_write(copy->sink, lane, &pixels);
}

static void begin_job(Job *job, size_t cache_bytes)
{
    job_begin(job, OP_WARP);
    job_use_host(job);
    job->lanes = 4;
    if (cache_bytes)
        job->cache_bytes = cache_bytes;
}

static RunResult run_copy(Job *job, Copy *copy, bool *done)
{
    const Plan plan = {tiling_count(&copy->units), copy, copy_unit, .done = done};
    const RunResult result = pipeline_run(job, &plan);
    source_close(copy->source);
    assert_true(sink_close(copy->sink));
    assert_int_equal(job->cached_bytes, 0);
    job_end(job);
    return result;
}

static Copy open_copy(Job *job, const File *from, const File *to, PixelType type, Window area)
{
    Copy copy = {source_open(job, from->bands, from->count, type, area),
                 sink_open(job, to->bands, to->count, type, area), .failing_unit = -1};
    assert_non_null(copy.source);
    assert_non_null(copy.sink);
    copy.units = sink_tiling(copy.sink, 1);
    return copy;
}

static Shape any_shape(void)
{
    static const PixelType types[] = {PIXEL_U8,  PIXEL_U8,  PIXEL_U16, PIXEL_I16,
                                      PIXEL_F32, PIXEL_F64, PIXEL_CI16};
    static const double nodatas[] = {NAN, 0, 7};
    const bool wide = below(5) == 0;
    return (Shape){wide ? 3000 + below(500) : 100 + below(300),
                   wide ? 20 + below(30) : 100 + below(300),
                   1 + below(MAX_BANDS),
                   ANY_OF(types),
                   ANY_OF(nodatas),
                   ""};
}

static void choose_layout(Shape *shape, bool may_lose)
{
    static const char *const layouts[] = {"", "BLOCKYSIZE=16",
                                          "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=48",
                                          "TILED=YES BLOCKXSIZE=128 BLOCKYSIZE=128 BIGTIFF=YES"};
    static const char *const codecs[] = {
        "NONE", "NONE", "DEFLATE", "DEFLATE ZLEVEL=1", "LZW", "ZSTD ZSTD_LEVEL=2", "PACKBITS"};
    static const char *const colour_codecs[] = {"JPEG", "JPEG PHOTOMETRIC=YCBCR JPEG_QUALITY=60",
                                                "WEBP WEBP_LEVEL=50"};
    const char *codec = ANY_OF(codecs);
    const bool predicts = strchr("DLZ", codec[0]) && !pixel_is_complex(shape->type) && below(2);
    const char *predictor = pixel_is_float(shape->type) ? "PREDICTOR=3" : "PREDICTOR=2";
    const bool lossy = may_lose && shape->type == PIXEL_U8 && shape->bands <= 3 && below(2);
    if (lossy)
        codec = shape->bands == 3 ? ANY_OF(colour_codecs) : "JPEG";
    (void)snprintf(shape->options, sizeof shape->options, "%s COMPRESS=%s %s %s %s",
                   ANY_OF(layouts), codec, predicts && !lossy ? predictor : "",
                   (lossy && strcmp(codec, "JPEG") != 0) || below(3) ? "" : "INTERLEAVE=BAND",
                   below(3) ? "" : "SPARSE_OK=YES");
}

static Window any_area(const Shape *shape)
{
    const int x = below(shape->width / 4);
    const int y = below(shape->height / 4);
    return below(2) ? (Window){0, 0, shape->width, shape->height}
                    : (Window){x, y, 1 + below(shape->width - x), 1 + below(shape->height - y)};
}

static uint64_t size_of(const char *name)
{
    struct stat status;
    assert_int_equal(stat(name, &status), 0);
    return (uint64_t)status.st_size;
}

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
        Copy copy = {source_open(&job, file.bands, file.count, type, area),
                     sink_open_buffer(&job, &got, type),
                     tiling_make(area, 40 + below(300), 40 + below(100)), false, -1};
        assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
        assert_same(want, got, shape.options);
        if (is_plain && counter(&job, "blocks_read") == 0)
            fail_msg("GDAL read the blocks of %s", shape.options);
        gdal.GDALClose(file.dataset);
    }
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
            Copy copy = {source_open(&job, from.bands, from.count, shape.type, area),
                         sink_open_unfinished(&job, got.bands, got.count, shape.type, area),
                         tiling_make(area, INT32_MAX, INT32_MAX), false, -1};
            assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
        }
        assert_true(cached_blocks_write(got.dataset));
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
    /* Closing extends the file over all its blocks without writing them. */
    const Shape large = {70000,    70000, 1,
                         PIXEL_U8, NAN,   "TILED=YES BLOCKXSIZE=1024 BLOCKYSIZE=1024"};
    const Window corner = {67000, 68000, 3000, 2000};
    const File from = create("/vsimem/sparse.tif",
                             &(Shape){70000, 70000, 1, PIXEL_U8, 9,
                                      "TILED=YES SPARSE_OK=YES BLOCKXSIZE=1024 BLOCKYSIZE=1024"});
    File file = reopen(create("large.tif", &large), "large.tif", GDAL_OF_UPDATE);
    Job job;
    begin_job(&job, 0);
    Copy copy = open_copy(&job, &from, &file, PIXEL_U8, corner);
    assert_int_equal(run_copy(&job, &copy, NULL), RUN_DONE);
    assert_int_equal(counter(&job, "blocks_written"), 4 * 3);
    file = reopen(file, "large.tif", 0);

    const HostBuffer got = new_buffer(corner, 1, PIXEL_U8);
    begin_job(&job, 0);
    copy = (Copy){source_open(&job, file.bands, 1, PIXEL_U8, corner),
                  sink_open_buffer(&job, &got, PIXEL_U8), copy.units, false, -1};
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

static bool is_starting_for_ever(void)
{
    return true;
}

static bool read_unit_ahead(void *context, Lane *lane, int unit)
{
    const Copy *copy = context;
    return source_read_ahead(copy->source, lane, tiling_tile(&copy->units, unit));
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
    source_close(copy.source);
    assert_true(sink_close(copy.sink));
    job_end(&job);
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

static int set_up(void **state)
{
    return load_gdal(state) || rebind(files_feature.hooks, files_feature.hook_count) ||
           !mkdtemp(folder) || chdir(folder);
}

static int tear_down(void **state)
{
    (void)state;
    static const char *const names[] = {"in.tif", "want.tif", "got.tif", "large.tif"};
    for (int i = 0; i < COUNT_OF(names); i++)
        unlink(names[i]);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_file_reads_as_gdal_reads_it),
        cmocka_unit_test(test_new_files_hold_what_gdal_would_write),
        cmocka_unit_test(test_updates_change_exactly_the_units_done),
        cmocka_unit_test(test_mosaics_are_encoded_once),
        cmocka_unit_test(test_blocks_past_four_gibibytes),
        cmocka_unit_test(test_a_classic_tiff_does_not_pass_four_gibibytes),
        cmocka_unit_test(test_what_is_read_ahead_is_decoded_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
