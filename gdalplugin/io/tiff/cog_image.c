#include "gdalplugin/io/tiff/cog_image.h"

#include "gdalplugin/io/inspect.h"

bool cog_image_flush(const CogImage *image)
{
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    gdal.GDALFlushCache(image->image.dataset);
    return !failure_raised_since(errors);
}

bool cog_image_store(const CogImage *image, int block, Bytes *buffer)
{
    const Spooled *waiting = &image->waiting[block];
    const char *data = spool_get(image->spool, waiting, buffer);
    if (!data)
        gdal.CPLError(CE_Failure, CPLE_FileIO, "Cannot read a block back from a temporary file");
    return data && tiff_image_store(&image->image, (uint32_t)block, (void *)data, waiting->size,
                                    FRAME_BYTES);
}
