#include "gdalplugin/ops/warp/scope.h"

#include <stdlib.h>

#include "gdalplugin/copy/copy.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/inspect.h"

/* A read that skips more rows than this may skip whole blocks. */
enum { SPARSEST_READ = 32 };

typedef struct {
    int sources, sources_left;
    bool is_mixed;
} Mosaic;

static _Thread_local Mosaic mosaic;
static _Thread_local double copied_pixels;
static _Thread_local ReadScope *innermost;

int mosaic_sources_left(void)
{
    return max_int(mosaic.sources_left, 1);
}

void mosaic_source_done(void)
{
    mosaic.sources_left -= mosaic.sources_left > 0;
}

int mosaic_sources(void)
{
    return mosaic.sources;
}

bool mosaic_is_mixed(void)
{
    return mosaic.is_mixed;
}

double pixels_being_copied(void)
{
    return copied_pixels;
}

ReadScope *read_scope_of(GDALDatasetH dataset, Window block)
{
    ReadScope *found = NULL;
    for (ReadScope *scope = innermost; scope; scope = scope->outer)
        if (scope->dataset == dataset &&
            !window_is_empty(window_intersection(scope->window, block)))
            found = scope;
    return found;
}

static int count_data_bands(GDALDatasetH dataset)
{
    const int count = dataset ? gdal.GDALGetRasterCount(dataset) : 0;
    return count - (count > 0 && gdal.GDALGetRasterColorInterpretation(
                                     gdal.GDALGetRasterBand(dataset, count)) == GCI_AlphaBand);
}

GDALDatasetH on_warp(const char *name, GDALDatasetH destination, int count, GDALDatasetH *sources,
                     const void *options, int *usage_error)
{
    const Mosaic outer = mosaic;
    mosaic = (Mosaic){count, count, false};
    for (int i = 1; sources && i < count; i++)
        mosaic.is_mixed |= count_data_bands(sources[i]) != count_data_bands(sources[0]);
    FileCall call;
    file_call_begin(&call, destination ? NULL : name);
    GDALDatasetH result = stock_warp(name, destination, count, sources, options, usage_error);
    file_call_end(&call);
    mosaic = outer;
    return result;
}

static GDALDatasetH note_copy(const CreateCopy *call)
{
    const double outer = copied_pixels;
    if (call->source)
        copied_pixels = (double)window_pixels(dataset_extent(call->source));
    GDALDatasetH result = create_copy_proceed(call);
    copied_pixels = outer;
    return result;
}

static void enter_read(ReadScope *scope, GDALDatasetH dataset, GDALRWFlag direction, Window window,
                       int buffer_width, int buffer_height)
{
    const bool dense = direction == GF_Read && window.width / SPARSEST_READ <= buffer_width &&
                       window.height / SPARSEST_READ <= buffer_height;
    *scope = (ReadScope){.outer = innermost, .dataset = dense ? dataset : NULL, .window = window};
    innermost = scope;
}

static void leave_read(ReadScope *scope)
{
    innermost = scope->outer;
    free(scope->ahead.pixels.data);
}

CPLErr on_generic_dataset_io(void *dataset, GDALRWFlag direction, int x, int y, int width,
                             int height, void *data, int buffer_width, int buffer_height,
                             GDALDataType type, int bands, const int *band_map,
                             GSpacing pixel_space, GSpacing line_space, GSpacing band_space,
                             GDALRasterIOExtraArg *extra)
{
    ReadScope scope;
    enter_read(&scope, dataset, direction, (Window){x, y, width, height}, buffer_width,
               buffer_height);
    const CPLErr result = stock_generic_dataset_io(
        dataset, direction, x, y, width, height, data, buffer_width, buffer_height, type, bands,
        band_map, pixel_space, line_space, band_space, extra);
    leave_read(&scope);
    return result;
}

CPLErr on_generic_band_io(void *band, GDALRWFlag direction, int x, int y, int width, int height,
                          void *data, int buffer_width, int buffer_height, GDALDataType type,
                          GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)
{
    ReadScope scope;
    enter_read(&scope, gdal.GDALGetBandDataset(band), direction, (Window){x, y, width, height},
               buffer_width, buffer_height);
    const CPLErr result =
        stock_generic_band_io(band, direction, x, y, width, height, data, buffer_width,
                              buffer_height, type, pixel_space, line_space, extra);
    leave_read(&scope);
    return result;
}

void warp_scope_register(void)
{
    copy_add_wrapper(note_copy);
}
