#include "gdalplugin/io/codec_cost.h"

#include "gdalplugin/io/jp2/tile_reader.h"
#include "gdalplugin/io/tiff/kernel_coding.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* All in nanoseconds for a byte of pixels on one core. The codecs' are for noisy pixels. */
#define CACHED_NS 0.4 /* the way through GDAL's block cache */
#define COPIED_NS 0.2
#define STORED_NS 0.4
#define KERNEL_CODED_NS 8 /* on the host back end */
#define GPU_DECODED_NS 2  /* JPEG 2000, on the whole card */

/* Against the library, on the host back end. */
#define MOST_KERNEL_SLOWNESS 1.4

/* On one core. For less, nvJPEG2000 is not loaded to ask about the file. */
#define LEAST_GPU_DECODING_SECONDS 0.05

typedef struct {
    const char *name;
    double decoding_ns, encoding_ns;
    bool has_kernel;
} CodecCost;

static const CodecCost CODECS[] = {
    {"DEFLATE", 1.5, 14, true}, {"LZW", 4, 9, true},         {"ZSTD", 0.8, 18, true},
    {"LZMA", 15, 100, false},   {"PACKBITS", 0.3, 1, false}, {"JPEG", 2, 3, false},
    {"WEBP", 5, 30, false},     {"LERC", 3, 6, false},       {"JXL", 15, 60, false},
    {"PNG", 4, 0, false},       {"JP2", 40, 0, false},
};

/* Names such as "YCbCr JPEG", "LERC_ZSTD" and "JP2OpenJPEG" go by their last entry above. */
static CodecCost cost_of(const char *name)
{
    for (int i = COUNT_OF(CODECS) - 1; name && i >= 0; i--)
        if (strcasestr(name, CODECS[i].name))
            return CODECS[i];
    return (CodecCost){name, 0, 0, false};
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
    Estimate estimate = {.stock_seconds = 1e-9 * bytes * CACHED_NS + decoding, .bytes = bytes};
    estimate_share_stock(&estimate, threads);
    if (decoding > LEAST_GPU_DECODING_SECONDS && tile_reader_suits(band)) {
        estimate.host_seconds = decoding;
        estimate.launch_seconds = 1e-9 * bytes * GPU_DECODED_NS;
        estimate.needs_overlap = true;
    } else if (freedom == READ_FREELY)
        estimate.lane_seconds = 1e-9 * bytes * COPIED_NS + decoding;
    else
        estimate.caller_seconds = estimate.stock_seconds;
    return estimate;
}

EncoderSettings encoder_settings(char **options)
{
    const char *threads = gdal.CSLFetchNameValue(options, "NUM_THREADS");
    return (EncoderSettings){threads ? requested_threads(threads) : 0,
                             list_number(options, "ZLEVEL", 0) > DEFAULT_DEFLATE_LEVEL ||
                                 list_number(options, "ZSTD_LEVEL", 0) > DEFAULT_ZSTD_LEVEL};
}

int encoder_threads(EncoderSettings settings)
{
    return settings.stock_threads ? settings.stock_threads : requested_threads(NULL);
}

Estimate writing_estimate(Encoding encoding, const Options *options, double bytes, double density)
{
    const CodecCost codec = cost_of(encoding.codec);
    const double work = 1e-9 * bytes * codec.encoding_ns * density;
    const double storing =
        encoding.codec ? 1e-9 * bytes * STORED_NS * (work > 0 ? density / 2 : 1) : 0;
    Estimate estimate = {.stock_seconds = work, .bytes = bytes};
    estimate_share_stock(&estimate, stock_threads(encoder_threads(encoding.settings)));
    estimate.stock_seconds += 1e-9 * bytes * CACHED_NS + storing;
    estimate.caller_seconds = encoding.is_on_lanes ? storing : estimate.stock_seconds;
    if (!encoding.is_on_lanes)
        return estimate;
    /* Pixels that compress well are rich in matches, and go to the library. */
    const bool by_kernels = codec.has_kernel && options->encodes_by_kernels &&
                            !encoding.settings.has_high_level && density >= USUAL_DENSITY;
    estimate.lane_seconds = 1e-9 * bytes * COPIED_NS + (by_kernels ? 0 : work);
    if (by_kernels) {
        estimate.host_seconds = fmin(1e-9 * bytes * KERNEL_CODED_NS, MOST_KERNEL_SLOWNESS * work);
        estimate.library_seconds = work - estimate.host_seconds;
    }
    estimate.needs_overlap = by_kernels && strcmp(codec.name, "DEFLATE") != 0;
    return estimate;
}
