#include "gdalplugin/ops/warp/source_windows.h"

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"

enum { CHUNKS_PER_UNIT = 16 };

/* Further from the source than this, GDALWarpOperation::ComputeSourceWindow rebuilds its
 * transformer. */
#define FARTHEST_POINT 1e6

typedef struct {
    WarpSetup *setup;
    Chunk *chunks;
    const WorkerRaster *const *workers;
    int count;
    bool *is_found;
} WindowSearch;

/* The state of a CALL_SOURCE_WINDOW. */
typedef struct {
    const WindowSearch *search;
    int first;
    Mapping mapping;
    bool is_regular;
} LaneSearch;

/* Stands in for the transformer beneath the approximator. GDAL is shown no point that would make it
 * change the operation; such a chunk is done again, alone. */
static int transform_on_lane(void *shared, int to_source, int count, double *x, double *y,
                             double *z, int *succeeded)
{
    (void)shared;
    LaneSearch *lane = call_state(CALL_SOURCE_WINDOW);
    const Window source = dataset_extent(lane->search->setup->options->hSrcDS);
    lane->is_regular &= to_source && map_points(&lane->mapping, count, x, y, z, succeeded);
    for (int i = 0; i < count; i++)
        lane->is_regular &= succeeded[i] && x[i] >= -FARTHEST_POINT && y[i] >= -FARTHEST_POINT &&
                            x[i] <= source.width + FARTHEST_POINT &&
                            y[i] <= source.height + FARTHEST_POINT;
    for (int i = 0; i < count && !lane->is_regular; i++) {
        x[i] = y[i] = 0;
        succeeded[i] = TRUE;
    }
    return TRUE;
}

static void find_with_mapping(const Mapping *mapping, void *context)
{
    LaneSearch *lane = context;
    const WindowSearch *search = lane->search;
    CallFrame frame;
    call_enter(&frame, CALL_SOURCE_WINDOW, NULL, lane);
    lane->mapping = *mapping;
    for (int i = lane->first; i < min_int(lane->first + CHUNKS_PER_UNIT, search->count); i++) {
        lane->is_regular = true;
        lane->mapping.worker = search->workers[i];
        search->is_found[i] =
            operation_find_source(search->setup->operation, &search->chunks[i]) && lane->is_regular;
    }
    call_leave(&frame);
}

static bool find_unit(void *context, Lane *lane, int unit)
{
    const WindowSearch *search = context;
    return with_mapping(&search->setup->transformer, lane, TO_SOURCE, NULL, find_with_mapping,
                        &(LaneSearch){search, .first = unit * CHUNKS_PER_UNIT});
}

static void find_on_lanes(Job *job, WindowSearch *search)
{
    WarpSetup *setup = search->setup;
    ApproximatorLayout *approximator = setup->options->pTransformerArg;
    transformer_allow_copies(&setup->transformer, dataset_extent(setup->options->hDstDS));
    approximator->base_function = transform_on_lane;
    pipeline_run(job,
                 &(Plan){(search->count - 1) / CHUNKS_PER_UNIT + 1, search, .compute = find_unit});
    approximator->base_function = setup->transformer.function;
}

bool find_source_windows(Job *job, WarpSetup *setup, Chunk *chunks,
                         const WorkerRaster *const *workers, int count)
{
    WindowSearch search = {setup, chunks, workers, count,
                           array_zeroed((size_t)count, sizeof(bool))};
    if (search.is_found && setup->transformer.approximated && setup->transformer.pointwise)
        find_on_lanes(job, &search);
    bool are_found = true;
    for (int i = 0; are_found && i < count; i++)
        are_found = (search.is_found && search.is_found[i]) ||
                    operation_find_source(setup->operation, &chunks[i]);
    free(search.is_found);
    return are_found;
}
