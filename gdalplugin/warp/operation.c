#include "gdalplugin/warp/operation.h"

#include <pthread.h>

#include "gdalplugin/gdal/errors.h"

/* Byte offsets of two fields that have no accessor. */
enum { OPERATION_SHIFT_FLAG = 96, OPTIONS_TIE_STRATEGY = 264 };

StockWarper stock_warper;

static GDALWarpOptions *(*get_options)(void *operation);
static void *(*create_destination_buffer)(void *operation, int width, int height, int *initialised);
static CPLErr (*compute_source_window)(void *operation, int x, int y, int width, int height,
                                       int *source_x, int *source_y, int *source_width,
                                       int *source_height, double *extra_x, double *extra_y,
                                       double *fill_ratio);

static pthread_once_t methods_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t bypass_lock = PTHREAD_MUTEX_INITIALIZER;
static Bypass *bypasses;

static void forget_bypass_lock(void)
{
    pthread_mutex_init(&bypass_lock, NULL);
}

static void find_methods(void)
{
    *(void **)&get_options = gdal_symbol("_ZN17GDALWarpOperation10GetOptionsEv");
    *(void **)&create_destination_buffer =
        gdal_symbol("_ZN17GDALWarpOperation23CreateDestinationBufferEiiPi");
    *(void **)&compute_source_window =
        gdal_symbol("_ZN17GDALWarpOperation19ComputeSourceWindowEiiiiPiS0_S0_S0_PdS1_S1_");
    pthread_atfork(NULL, NULL, forget_bypass_lock);
}

bool operation_methods_found(void)
{
    pthread_once(&methods_once, find_methods);
    return get_options && create_destination_buffer && compute_source_window;
}

GDALWarpOptions *operation_options(void *operation)
{
    return get_options(operation);
}

bool operation_is_whole_pixel_shift(const void *operation)
{
    return ((const unsigned char *)operation)[OPERATION_SHIFT_FLAG] == 1;
}

int operation_tie_strategy(void *operation)
{
    int strategy = 0;
    memcpy(&strategy, (const char *)get_options(operation) + OPTIONS_TIE_STRATEGY, sizeof strategy);
    return strategy;
}

CPLErr operation_find_source(void *operation, Chunk *chunk)
{
    const Window to = chunk->destination;
    Window *from = &chunk->source;
    return compute_source_window(operation, to.x, to.y, to.width, to.height, &from->x, &from->y,
                                 &from->width, &from->height, &chunk->extra_x, &chunk->extra_y,
                                 NULL);
}

int operation_initial_pixel(void *operation, void *pixel, size_t bytes)
{
    int initialised = 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    void *buffer = create_destination_buffer(operation, 1, 1, &initialised);
    const bool objected = !buffer;
    error_trap_end(&trap);
    if (!objected && initialised)
        memcpy(pixel, buffer, bytes);
    gdal.VSIFree(buffer);
    return objected ? -1 : initialised != 0;
}

void operation_repeat_complaints(void *operation)
{
    gdal.VSIFree(create_destination_buffer(operation, 1, 1, NULL));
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

bool is_bypassed(const void *operation)
{
    pthread_mutex_lock(&bypass_lock);
    const Bypass *bypass = bypasses;
    while (bypass && bypass->operation != operation)
        bypass = bypass->next;
    pthread_mutex_unlock(&bypass_lock);
    return bypass != NULL;
}

CPLErr stock_warp_chunk(void *operation, const Chunk *chunk, ProgressRange progress)
{
    const Window to = chunk->destination;
    const Window from = chunk->source;
    Bypass bypass;
    bypass_begin(&bypass, operation);
    const CPLErr result = stock_warper.warp_region(
        operation, to.x, to.y, to.width, to.height, from.x, from.y, from.width, from.height,
        chunk->extra_x, chunk->extra_y, progress.base, progress.scale);
    bypass_end(&bypass);
    return result;
}

CPLErr stock_warp_to_buffer(void *operation, const Chunk *chunk, void *buffer,
                            ProgressRange progress)
{
    const Window to = chunk->destination;
    const Window from = chunk->source;
    return stock_warper.warp_region_to_buffer(operation, to.x, to.y, to.width, to.height, buffer,
                                              get_options(operation)->eWorkingDataType, from.x,
                                              from.y, from.width, from.height, chunk->extra_x,
                                              chunk->extra_y, progress.base, progress.scale);
}
