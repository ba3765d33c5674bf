#include "gdalplugin/hooks/transformers.h"

#include <stdatomic.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/job/job.h"
#include "gdalplugin/support/system.h"

/* A new thread must first open PROJ's database. */
#define LEAST_SECONDS_A_THREAD 0.03

typedef struct {
    TransformersAhead *ahead;
    _Atomic int next;
} TransformerBatch;

static void *make_transformers(void *argument)
{
    TransformerBatch *batch = argument;
    TransformersAhead *ahead = batch->ahead;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLSetThreadLocalConfigOptions((const char *const *)ahead->settings);
    for (int i = batch->next++; i < ahead->end; i = batch->next++) {
        gdal.CPLErrorReset();
        void *made = stock_create_transformer(ahead->sources[i], NULL, ahead->options);
        /* The calling thread makes it again, and raises the message. */
        if (made && gdal.CPLGetLastErrorType() != CE_None)
            gdal.GDALDestroyGenImgProjTransformer(made);
        else
            ahead->made[i - ahead->first] = made;
    }
    error_trap_end(&trap);
    return NULL;
}

/* Whether another thread may look at a source that follows those of the batch. What the driver
 * loads on demand is loaded here. */
static bool can_join(const TransformersAhead *ahead, GDALDatasetH source)
{
    for (int i = ahead->first; i < ahead->end; i++)
        if (ahead->sources[i] == source)
            return false;
    double transform[6];
    return object_is(source, "GTiffDataset") && gdal.GDALGetSpatialRef(source) &&
           gdal.GDALGetGeoTransform(source, transform) == CE_None;
}

void transformers_ahead_close(TransformersAhead *ahead)
{
    for (int i = 0; i < ahead->end - ahead->first; i++)
        if (ahead->made[i])
            gdal.GDALDestroyGenImgProjTransformer(ahead->made[i]);
    gdal.CSLDestroy(ahead->options);
    gdal.CSLDestroy(ahead->settings);
    *ahead =
        (TransformersAhead){ahead->sources, ahead->count, ahead->next, .seconds = ahead->seconds};
}

static int threads_worth_starting(const TransformersAhead *ahead, int sources)
{
    const int allowed = requested_threads(NULL) ? requested_threads(NULL) : usable_cores();
    return (int)fmin(min_int(allowed, MAX_LANES),
                     ahead->seconds * sources / LEAST_SECONDS_A_THREAD);
}

static void make_batch(TransformersAhead *ahead, char **options)
{
    const int most = min_int(ahead->count - ahead->next, TRANSFORMERS_AT_ONCE);
    transformers_ahead_close(ahead);
    if (threads_worth_starting(ahead, most) < 2)
        return;
    ahead->first = ahead->end = ahead->next;
    while (ahead->end - ahead->first < most && can_join(ahead, ahead->sources[ahead->end]))
        ahead->end++;
    ahead->options = gdal.CSLDuplicate(options);
    ahead->settings = gdal.CPLGetThreadLocalConfigOptions();
    const int wanted = threads_worth_starting(ahead, ahead->end - ahead->first);
    TransformerBatch batch = {ahead, ahead->first};
    pthread_t threads[MAX_LANES];
    int started = 0;
    while (wanted > 1 && started < wanted &&
           start_thread(&threads[started], make_transformers, &batch))
        started++;
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

static bool lists_equal(char **a, char **b)
{
    const int count = gdal.CSLCount(a);
    bool equal = count == gdal.CSLCount(b);
    for (int i = 0; equal && i < count; i++)
        equal = strcmp(a[i], b[i]) == 0;
    return equal;
}

/* gdalwarp may set CHECK_WITH_INVERT_PROJ on its way. */
static void *take_made(TransformersAhead *ahead, char **options)
{
    char **settings = gdal.CPLGetThreadLocalConfigOptions();
    const bool holds = ahead->next < ahead->end && lists_equal(options, ahead->options) &&
                       lists_equal(settings, ahead->settings);
    gdal.CSLDestroy(settings);
    if (!holds)
        return NULL;
    void *made = ahead->made[ahead->next - ahead->first];
    ahead->made[ahead->next - ahead->first] = NULL;
    return made;
}

void *on_create_transformer(GDALDatasetH source, GDALDatasetH destination, char **options)
{
    TransformersAhead *ahead = call_state(CALL_TRANSFORMERS);
    if (!ahead || destination || ahead->next >= ahead->count ||
        source != ahead->sources[ahead->next])
        return stock_create_transformer(source, destination, options);
    /* The first one's time is mostly PROJ's start. */
    if (ahead->next >= max_int(ahead->end, 2))
        make_batch(ahead, options);
    void *made = take_made(ahead, options);
    ahead->next++;
    if (made)
        return made;
    const double began = seconds_now();
    made = stock_create_transformer(source, destination, options);
    ahead->seconds = seconds_now() - began;
    return made;
}
