#include "gdalplugin/copy/copy.h"

#include <stdatomic.h>

#include "gdalplugin/hooks/hooks.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"

enum { MAX_FUNCTIONS = 8 };

typedef void (*AnyFunction)(void);

/* Filled from the front, and ended by NULL. */
typedef _Atomic(AnyFunction) FunctionList[MAX_FUNCTIONS + 1];

static FunctionList wrappers, takers;

static void add_once(FunctionList list, AnyFunction function)
{
    for (int i = 0; i < MAX_FUNCTIONS; i++) {
        AnyFunction found = NULL;
        if (atomic_compare_exchange_strong(&list[i], &found, function) || found == function)
            return;
    }
}

void copy_add_wrapper(CreateCopyWrapper wrapper)
{
    add_once(wrappers, (AnyFunction)wrapper);
}

void copy_add_taker(WholeCopyTaker taker)
{
    add_once(takers, (AnyFunction)taker);
}

GDALDatasetH create_copy_proceed(const CreateCopy *call)
{
    const CreateCopyWrapper wrapper = (CreateCopyWrapper)wrappers[call->next_wrapper];
    if (!wrapper)
        return stock_create_copy(call->driver, call->name, call->source, call->strict,
                                 call->options, call->progress, call->progress_arg);
    CreateCopy inner = *call;
    inner.next_wrapper++;
    return wrapper(&inner);
}

GDALDatasetH on_create_copy(GDALDriverH driver, const char *name, GDALDatasetH source, int strict,
                            char **options, GDALProgressFunc progress, void *arg)
{
    if (!driver || !name || !source)
        return stock_create_copy(driver, name, source, strict, options, progress, arg);
    return create_copy_proceed(
        &(CreateCopy){driver, name, source, strict, options, progress, arg, 0});
}

CPLErr whole_copy_by_stock(const WholeCopy *copy)
{
    return stock_copy_whole_raster(copy->source, copy->destination, copy->options, copy->progress,
                                   copy->progress_arg);
}

CPLErr whole_copy_interrupted(void)
{
    gdal.CPLError(CE_Failure, CPLE_UserInterrupt, "User terminated CreateCopy()");
    return CE_Failure;
}

static bool shapes_agree(GDALDatasetH a, GDALDatasetH b)
{
    return a && b && gdal.GDALGetRasterCount(a) > 0 &&
           gdal.GDALGetRasterCount(a) == gdal.GDALGetRasterCount(b) &&
           window_equal(dataset_extent(a), dataset_extent(b));
}

CPLErr on_copy_whole_raster(GDALDatasetH source, GDALDatasetH destination, char **options,
                            GDALProgressFunc progress, void *arg)
{
    const WholeCopy copy = {source, destination, options, progress, arg};
    CPLErr result = CE_None;
    if (shapes_agree(source, destination))
        for (int i = 0; takers[i]; i++)
            if (((WholeCopyTaker)takers[i])(&copy, &result))
                return result;
    return whole_copy_by_stock(&copy);
}

/* The swath depends on block sizes, compression, the cache and the release. Rather than repeat
 * those rules, start stock's copy and fail its first read. */
typedef struct {
    GDALDatasetH source;
    int width, height, bands;
    bool warned;
} Probe;

static _Thread_local Probe *probe;

CPLErr on_dataset_raster_io(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                            int height, void *data, int data_width, int data_height,
                            GDALDataType type, int bands, const int *band_map, GSpacing pixel_space,
                            GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra)
{
    if (!probe || probe->source != dataset)
        return stock_dataset_raster_io(dataset, direction, x, y, width, height, data, data_width,
                                       data_height, type, bands, band_map, pixel_space, line_space,
                                       band_space, extra);
    probe->width = width;
    probe->height = height;
    probe->bands = bands;
    return CE_Failure;
}

static void CPL_STDCALL note_warning(CPLErr level, CPLErrorNum number, const char *message)
{
    (void)number;
    (void)message;
    probe->warned |= level >= CE_Warning;
}

bool whole_copy_swaths(const WholeCopy *copy, Swaths *swaths)
{
    char **options = gdal.CSLSetNameValue(gdal.CSLDuplicate(copy->options), "SKIP_HOLES", NULL);
    Probe found = {.source = copy->source};
    probe = &found;
    gdal.CPLPushErrorHandler(note_warning);
    stock_copy_whole_raster(copy->source, copy->destination, options, NULL, NULL);
    gdal.CPLPopErrorHandler();
    probe = NULL;
    gdal.CSLDestroy(options);
    if (found.bands == 0 || found.warned)
        return false;

    const Window area = dataset_extent(copy->source);
    swaths->tiling = tiling_make(area, found.width, found.height);
    swaths->interleaved = found.bands == gdal.GDALGetRasterCount(copy->source);
    return true;
}
