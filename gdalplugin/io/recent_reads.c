#include "gdalplugin/io/recent_reads.h"

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/window.h"

enum { REMEMBERED_BANDS = 16 };

/* A new dataset may have the address and name of a closed one. That only costs a gain. */
typedef struct {
    GDALRasterBandH band;
    unsigned long name_hash;
    uint64_t call;
    Window latest, earlier; /* in that call, and in the one before */
} RecentRead;

PROCESS_LOCK(lock)
static RecentRead recent[REMEMBERED_BANDS];
static unsigned added;

/* Returns what the call before read. */
static Window note_read(RecentRead read)
{
    pthread_mutex_lock(&lock);
    RecentRead *known = recent;
    while (known < recent + REMEMBERED_BANDS &&
           (known->band != read.band || known->name_hash != read.name_hash))
        known++;
    if (known == recent + REMEMBERED_BANDS)
        known = &recent[added++ % REMEMBERED_BANDS];
    else
        read.earlier = known->call == read.call ? known->earlier : known->latest;
    *known = read;
    pthread_mutex_unlock(&lock);
    return read.earlier;
}

double share_read_recently(const Job *job, GDALRasterBandH band, Window area)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    if (!dataset || object_is(dataset, "MEMDataset") || window_is_empty(area))
        return 0;
    const bool shares_blocks = interleaves_pixels(dataset);
    const double bytes = (double)window_pixels(area) * pixel_size(band_type(band)) *
                         (shares_blocks ? gdal.GDALGetRasterCount(dataset) : 1);
    if (bytes > (double)gdal.GDALGetCacheMax64())
        return 0;
    const Window earlier =
        note_read((RecentRead){shares_blocks ? gdal.GDALGetRasterBand(dataset, 1) : band,
                               gdal.CPLHashSetHashStr(gdal.GDALGetDescription(dataset)),
                               job->report.outermost->number, .latest = area});
    return (double)window_pixels(window_intersection(area, earlier)) / (double)window_pixels(area);
}
