/* Seeded random rasters, and copies of them from a node to a sink.
 * GDAL_CUDA_SEED=N gives other rasters than the usual ones. */
#pragma once

#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/sink.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/bands.h"

enum { MAX_BANDS = 5 };

static char folder[] = "/tmp/gdal-cuda-io-XXXXXX";
static uint64_t seed = 1;

static inline int below(int limit)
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

static inline File file_of(GDALDatasetH dataset)
{
    assert_non_null(dataset);
    File file = {dataset, {0}, gdal.GDALGetRasterCount(dataset)};
    for (int i = 0; i < file.count; i++)
        file.bands[i] = gdal.GDALGetRasterBand(dataset, i + 1);
    return file;
}

static inline File create(const char *name, const Shape *shape)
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

static inline File reopen(File file, const char *name, unsigned flags)
{
    gdal.GDALClose(file.dataset);
    return file_of(gdal.GDALOpenEx(name, GDAL_OF_RASTER | flags, NULL, NULL, NULL));
}

static inline HostBuffer new_buffer(Window area, int bands, PixelType type)
{
    HostBuffer buffer = host_buffer_packed(NULL, area, bands, type);
    buffer.data = calloc(1, host_buffer_bytes(&buffer));
    assert_non_null(buffer.data);
    return buffer;
}

static inline HostBuffer read_all(const File *file, Window area, PixelType type)
{
    const HostBuffer buffer = new_buffer(area, file->count, type);
    assert_true(band_io(GF_Read, file->bands, &buffer));
    return buffer;
}

/* Noise, with the top third left blank. */
static inline void paint(const File *file, const Shape *shape)
{
    const int top = shape->height / 3;
    const HostBuffer noise =
        new_buffer((Window){0, top, shape->width, shape->height - top}, file->count, PIXEL_U8);
    for (size_t i = 0; i < host_buffer_bytes(&noise); i++)
        ((unsigned char *)noise.data)[i] = (unsigned char)(i / 64 + (size_t)below(16));
    assert_true(band_io(GF_Write, file->bands, &noise));
    free(noise.data);
}

static inline void assert_same(HostBuffer want, HostBuffer got, const char *label)
{
    const uint64_t different = host_buffer_differences(&want, &got);
    free(want.data);
    free(got.data);
    if (different)
        fail_msg("%d samples differ: %s", (int)different, label);
}

static inline uint64_t counter(const Job *job, const char *key)
{
    for (int i = 0; i < MAX_COUNTERS && job->line.counters[i].key; i++)
        if (strcmp(job->line.counters[i].key, key) == 0)
            return job->line.counters[i].value;
    return 0;
}

typedef struct {
    Graph *graph;
    Node *source;
    Sink *sink;
    Tiling units;
    bool keeps_first_row; /* of each unit, as the sink held it */
    int failing_unit;
} Copy;

static inline bool copy_unit(void *context, Lane *lane, int unit)
{
    const Copy *copy = context;
    const Window window = tiling_tile(&copy->units, unit);
    const Raster pixels = node_fetch(copy->source, lane, window);
    if (copy->keeps_first_row) {
        Raster old = sink_read(copy->sink, lane, window);
        old.window.height = 1;
        lane_copy(lane, &pixels, &old);
    }
    return unit != copy->failing_unit && sink_write(copy->sink, lane, &pixels);
}

static inline void begin_job(Job *job, size_t cache_bytes)
{
    job_begin(job, OP_WARP);
    job_take(job, &host_backend);
    job->lanes = 4;
    job->options.encodes_by_kernels = false; /* sizes are compared with GDAL's */
    if (cache_bytes)
        job->cache_bytes = cache_bytes;
}

static inline void close_copy(Job *job, const Copy *copy)
{
    sink_close(copy->sink);
    tile_cache_empty(&copy->graph->tiles);
    assert_int_equal(copy->graph->tiles.bytes, 0);
    graph_free(copy->graph);
    job_end(job);
}

static inline RunResult run_copy(Job *job, Copy *copy, bool *done)
{
    const Plan plan = {tiling_count(&copy->units), copy, copy_unit, .done = done};
    const RunResult result = pipeline_run(job, &plan);
    close_copy(job, copy);
    return result;
}

static inline Copy open_copy_to(Job *job, const File *from, PixelType type, Destination to)
{
    Copy copy = {graph_new(job), .failing_unit = -1};
    assert_non_null(copy.graph);
    const BandSet set = {from->bands, from->count, NULL, false};
    copy.source = node_of_bands(copy.graph, &(BandReads){set, type, to.area, .goes_down = true});
    assert_non_null(copy.source);
    tile_cache_use(&copy.graph->tiles, job);
    assert_true(graph_start(copy.graph, job, copy.source));
    copy.sink = sink_open(job, &to, from->count, type);
    assert_non_null(copy.sink);
    copy.units = sink_tiling(copy.sink, 1, (Window){0});
    return copy;
}

static inline Copy open_copy(Job *job, const File *from, const File *to, PixelType type,
                             Window area)
{
    return open_copy_to(job, from, type,
                        (Destination){area, to->bands, to->count, .afterwards = THEN_NEXT_STEP});
}

static inline Copy open_read(Job *job, const File *from, const HostBuffer *to)
{
    return open_copy_to(job, from, to->type, (Destination){to->area, .buffer = to});
}

static inline Shape any_shape(void)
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

static inline void choose_layout(Shape *shape, bool may_lose)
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

static inline Window any_area(const Shape *shape)
{
    const int x = below(shape->width / 4);
    const int y = below(shape->height / 4);
    return below(2) ? (Window){0, 0, shape->width, shape->height}
                    : (Window){x, y, 1 + below(shape->width - x), 1 + below(shape->height - y)};
}

static inline int set_up(void **state)
{
    const char *other_seed = getenv("GDAL_CUDA_SEED");
    if (other_seed)
        seed = strtoull(other_seed, NULL, 10);
    if (load_gdal(state))
        return -1;
    hooks_install();
    return hooks_inactive(HOOKS_FILES) || !mkdtemp(folder) || chdir(folder);
}

static inline int tear_down(void **state)
{
    (void)state;
    static const char *const names[] = {"in.tif", "want.tif", "got.tif", "large.tif"};
    for (int i = 0; i < COUNT_OF(names); i++)
        unlink(names[i]);
    return rmdir(folder);
}
