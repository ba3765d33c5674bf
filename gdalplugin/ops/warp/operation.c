#include "gdalplugin/ops/warp/operation.h"

#include <pthread.h>

#include "cuda/warp/args.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/layout_checks.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/report.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/window.h"

PROCESS_LOCK(bypass_lock)
static Bypass *bypasses;

bool operations_are_known(void)
{
    return operation_layout_holds() || path_turn_off(PATH_WARPS, UNKNOWN_OPERATION);
}

GDALWarpOptions *operation_options(void *operation)
{
    return internals.warp_options(operation);
}

bool chunk_list_add(ChunkList *list, const Chunk *chunk)
{
    Chunk *chunks = array_with_room(list->chunks, sizeof *chunks, &list->capacity, list->count + 1);
    if (!chunks)
        return false;
    list->chunks = chunks;
    chunks[list->count++] = *chunk;
    return true;
}

bool operation_find_source(void *operation, Chunk *chunk)
{
    const Window to = chunk->destination;
    Window *from = &chunk->source;
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    const bool found =
        internals.compute_source_window(operation, to.x, to.y, to.width, to.height, &from->x,
                                        &from->y, &from->width, &from->height, &chunk->extra_x,
                                        &chunk->extra_y, NULL) == CE_None;
    error_trap_end(&trap);
    error_log_replay(&log, found ? CE_Failure : CE_None);
    return found;
}

int operation_initial_pixel(void *operation, void *pixel, size_t bytes)
{
    int initialised = 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    void *buffer = internals.create_destination_buffer(operation, 1, 1, &initialised);
    const bool objected = !buffer;
    error_trap_end(&trap);
    if (!objected && initialised)
        memcpy(pixel, buffer, bytes);
    gdal.VSIFree(buffer);
    return objected ? -1 : initialised != 0;
}

void operation_repeat_complaints(void *operation)
{
    gdal.VSIFree(internals.create_destination_buffer(operation, 1, 1, NULL));
}

void bypass_begin(Bypass *bypass, const void *operation)
{
    pthread_mutex_lock(&bypass_lock);
    *bypass = (Bypass){bypasses, operation};
    bypasses = bypass;
    pthread_mutex_unlock(&bypass_lock);
}

void bypass_end(Bypass *bypass)
{
    pthread_mutex_lock(&bypass_lock);
    Bypass **link = &bypasses;
    while (*link != bypass)
        link = &(*link)->next;
    *link = bypass->next;
    pthread_mutex_unlock(&bypass_lock);
}

static bool is_bypassed(const void *operation)
{
    pthread_mutex_lock(&bypass_lock);
    const Bypass *bypass = bypasses;
    while (bypass && bypass->operation != operation)
        bypass = bypass->next;
    pthread_mutex_unlock(&bypass_lock);
    return bypass != NULL;
}

bool operation_may_be_offered(void *operation, Window area)
{
    if (!operations_are_known()) {
        report_refusal(OP_WARP, UNKNOWN_OPERATION);
        return false;
    }
    return operation_options(operation) && !window_is_empty(area) && area.x >= 0 && area.y >= 0 &&
           !is_bypassed(operation);
}

CPLErr stock_warp_chunk(void *operation, const Chunk *chunk, ProgressRange progress)
{
    const Window to = chunk->destination;
    const Window from = chunk->source;
    Bypass bypass;
    bypass_begin(&bypass, operation);
    const CPLErr result = stock_warp_region(operation, to.x, to.y, to.width, to.height, from.x,
                                            from.y, from.width, from.height, chunk->extra_x,
                                            chunk->extra_y, progress.base, progress.scale);
    bypass_end(&bypass);
    return result;
}

CPLErr stock_warp_to_buffer(void *operation, const Chunk *chunk, void *buffer,
                            ProgressRange progress)
{
    const Window to = chunk->destination;
    const Window from = chunk->source;
    return stock_warp_region_to_buffer(operation, to.x, to.y, to.width, to.height, buffer,
                                       operation_options(operation)->eWorkingDataType, from.x,
                                       from.y, from.width, from.height, chunk->extra_x,
                                       chunk->extra_y, progress.base, progress.scale);
}

const char *warp_method_name(int method)
{
    static const char *const names[WARP_METHOD_COUNT] = {
        "near", "bilinear", "cubic", "cubicspline", "lanczos", "average", "mode", NULL,
        "max",  "min",      "med",   "q1",          "q3",      "sum",     "rms"};
    return method >= 0 && method < WARP_METHOD_COUNT ? names[method] : NULL;
}
