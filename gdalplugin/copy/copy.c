#include "gdalplugin/copy/copy.h"

#include <stdatomic.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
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

static _Thread_local DryRun *dry_run;

DryRun *dry_run_set(DryRun *run)
{
    DryRun *before = dry_run;
    dry_run = run;
    return before;
}

DryRun *dry_run_current(void)
{
    return dry_run;
}

CPLErr on_dataset_raster_io(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                            int height, void *data, int data_width, int data_height,
                            GDALDataType type, int bands, const int *band_map, GSpacing pixel_space,
                            GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra)
{
    CPLErr result = CE_None;
    if (dry_run && direction == GF_Read &&
        dry_run->answer(dry_run, dataset,
                        &(HostBuffer){data,
                                      {x, y, data_width, data_height},
                                      bands,
                                      (PixelType)type,
                                      pixel_space,
                                      line_space,
                                      band_space},
                        &result))
        return result;
    return stock_dataset_raster_io(dataset, direction, x, y, width, height, data, data_width,
                                   data_height, type, bands, band_map, pixel_space, line_space,
                                   band_space, extra);
}

/* The swath depends on block sizes, compression, the cache and the release. Rather than repeat
 * those rules, start stock's copy and fail its first read. */
typedef struct {
    DryRun run;
    GDALDatasetH source;
    HostBuffer asked;
} Probe;

static bool note_swath(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer, CPLErr *result)
{
    Probe *probe = (Probe *)run;
    if (dataset != probe->source)
        return false;
    probe->asked = *buffer;
    *result = CE_Failure;
    return true;
}

bool whole_copy_swaths(const WholeCopy *copy, Swaths *swaths)
{
    char **options = gdal.CSLSetNameValue(gdal.CSLDuplicate(copy->options), "SKIP_HOLES", NULL);
    Probe probe = {{note_swath}, copy->source, {0}};
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    DryRun *const outer = dry_run_set(&probe.run);
    stock_copy_whole_raster(copy->source, copy->destination, options, NULL, NULL);
    dry_run_set(outer);
    const bool warned = gdal.CPLGetLastErrorType() >= CE_Warning;
    error_trap_end(&trap);
    gdal.CSLDestroy(options);
    if (probe.asked.bands == 0 || warned)
        return false;

    const Window area = dataset_extent(copy->source);
    swaths->tiling = tiling_make(area, probe.asked.area.width, probe.asked.area.height);
    swaths->interleaved = probe.asked.bands == gdal.GDALGetRasterCount(copy->source);
    return true;
}
