#include "gdalplugin/io/codec_cost.h"

#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* All in nanoseconds for a byte of pixels on one core. The codecs' are for noisy pixels. */
#define CACHED_NS 0.4 /* the way through GDAL's block cache */
#define COPIED_NS 0.2
#define STORED_NS 0.4

typedef struct {
    const char *name;
    double decoding_ns, encoding_ns;
} CodecCost;

static const CodecCost CODECS[] = {
    {"DEFLATE", 1.5, 14}, {"LZW", 4, 9},  {"ZSTD", 0.8, 18}, {"LZMA", 15, 100},
    {"PACKBITS", 0.3, 1}, {"JPEG", 2, 3}, {"WEBP", 5, 30},   {"LERC", 3, 6},
    {"JXL", 15, 60},      {"PNG", 4, 0},  {"JP2", 40, 0},
};

/* Names such as "YCbCr JPEG", "LERC_ZSTD" and "JP2OpenJPEG" go by their last entry above. */
static CodecCost cost_of(const char *name)
{
    for (int i = COUNT_OF(CODECS) - 1; name && i >= 0; i--)
        if (strcasestr(name, CODECS[i].name))
            return CODECS[i];
    return (CodecCost){name, 0, 0};
}

/* Lossless codecs take noisy imagery to a half or more. */
static double density_of(GDALRasterBandH band, GDALDatasetH dataset)
{
    VSIStatBufL status;
    const char *name = gdal.GDALGetDescription(dataset);
    if (STARTS_WITH(name, "/vsi") || gdal.VSIStatExL(name, &status, VSI_STAT_SIZE_FLAG) != 0)
        return USUAL_DENSITY;
    const double bytes = (double)window_pixels(band_extent(band)) *
                         gdal.GDALGetRasterCount(dataset) * pixel_size(band_type(band));
    return fmin(1, 0.1 + 2 * (double)status.st_size / bytes);
}

static double stock_threads(int requested)
{
    return clamp_int(requested, 1, usable_cores());
}

Estimate reading_estimate(GDALRasterBandH band, ReadFreedom freedom, double bytes, double *density)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    const char *driver = dataset ? driver_name(dataset) : "";
    const bool is_tiff =
        dataset && (object_is(dataset, "GTiffDataset") || strcmp(driver, "GTiff") == 0);
    const CodecCost codec = cost_of(
        is_tiff ? gdal.GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE") : driver);
    /* A small read is not worth a look at the file. */
    const double own_density =
        codec.decoding_ns > 0 && bytes > (double)MIB ? density_of(band, dataset) : USUAL_DENSITY;
    if (codec.decoding_ns > 0)
        *density = own_density;
    const double decoding = 1e-9 * bytes * codec.decoding_ns * own_density;
    /* The JPEG 2000 drivers use every core unasked. */
    const int requested = requested_threads(NULL);
    const double threads =
        STARTS_WITH(driver, "JP2") && !requested
            ? usable_cores()
            : stock_threads(is_tiff || STARTS_WITH(driver, "JP2") ? requested : 1);
    Estimate estimate = {.stock_seconds = (1e-9 * bytes * CACHED_NS + decoding) / threads,
                         .bytes = bytes};
    if (freedom == READ_FREELY)
        estimate.lane_seconds = 1e-9 * bytes * COPIED_NS + decoding;
    else
        estimate.caller_seconds = estimate.stock_seconds;
    return estimate;
}

Estimate writing_estimate(Encoding encoding, double bytes, double density)
{
    const double work = 1e-9 * bytes * cost_of(encoding.codec).encoding_ns * density;
    const double storing =
        encoding.codec ? 1e-9 * bytes * STORED_NS * (work > 0 ? density / 2 : 1) : 0;
    Estimate estimate = {.stock_seconds = 1e-9 * bytes * CACHED_NS +
                                          work / stock_threads(encoding.stock_threads) + storing,
                         .bytes = bytes};
    estimate.caller_seconds = encoding.is_on_lanes ? storing : estimate.stock_seconds;
    estimate.lane_seconds = encoding.is_on_lanes ? 1e-9 * bytes * COPIED_NS + work : 0;
    return estimate;
}
