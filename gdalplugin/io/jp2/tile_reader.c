#include "gdalplugin/io/jp2/tile_reader.h"

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/jp2/codestream.h"
#include "gdalplugin/io/reopening.h"

/* Each tile is some launches and a wait. */
enum { FEWEST_TILE_PIXELS = 128 * 128 };

struct TileReader {
    char *name;
    Codestream codestream;
    _Atomic bool failed;
    int numbers[]; /* of the bands, from 0 */
};

/* A lane's, for all readers. */
typedef struct {
    Nvjpeg2kDecoder decoder;
    Bytes stored, pixels;
} TileDecoder;

/* Decoders round differently where bits were left out, and GDAL knows which files have them all. */
bool tile_reader_suits(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    if (!dataset || strcmp(driver_name(dataset), "JP2OpenJPEG") != 0 ||
        window_pixels(block_extent(band)) < FEWEST_TILE_PIXELS ||
        is_on_server(gdal.GDALGetDescription(dataset)) || !nvjpeg2k_is_installed())
        return false;
    const char *kind =
        gdal.GDALGetMetadataItem(dataset, "COMPRESSION_REVERSIBILITY", "IMAGE_STRUCTURE");
    return kind && strcmp(kind, "LOSSLESS") == 0;
}

static PixelType sample_type(const Codestream *codestream)
{
    return codestream->bits > 8 ? PIXEL_U16 : PIXEL_U8;
}

/* An overview level, or a large tile that GDAL reads in parts, has other sizes. */
static bool is_what_gdal_shows(const Codestream *codestream, GDALDatasetH dataset)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    return window_equal(codestream->tiles.area, band_extent(band)) &&
           window_equal(tiling_tile(&codestream->tiles, 0),
                        window_intersection(block_extent(band), band_extent(band))) &&
           codestream->components == gdal.GDALGetRasterCount(dataset) &&
           sample_type(codestream) == band_type(band);
}

TileReader *tile_reader_open(GDALDatasetH dataset, const GDALRasterBandH *bands, int count)
{
    TileReader *reader = tile_reader_suits(gdal.GDALGetRasterBand(dataset, 1))
                             ? calloc(1, sizeof *reader + (size_t)count * sizeof(int))
                             : NULL;
    if (!reader)
        return NULL;
    for (int i = 0; i < count; i++)
        reader->numbers[i] = gdal.GDALGetBandNumber(bands[i]) - 1;
    reader->name = strdup(gdal.GDALGetDescription(dataset));
    VSILFILE *file = reader->name ? gdal.VSIFOpenL(reader->name, "rb") : NULL;
    const bool is_usable = file && codestream_index(&reader->codestream, file) &&
                           is_what_gdal_shows(&reader->codestream, dataset);
    if (file)
        (void)!gdal.VSIFCloseL(file);
    if (is_usable)
        return reader;
    tile_reader_close(reader);
    return NULL;
}

static void close_decoder(void *state)
{
    TileDecoder *own = state;
    nvjpeg2k_close(&own->decoder);
    free(own->stored.data);
    free(own->pixels.data);
}

/* By way of the host, which costs little beside the decoding, and converts as RasterIO does. */
static bool read_tile(const TileReader *reader, Lane *lane, VSILFILE *file, int tile,
                      const HostBuffer *buffer)
{
    const Codestream *codestream = &reader->codestream;
    TileDecoder *own = lane_local(lane, sizeof *own, close_decoder);
    if (!own || !codestream_of_tile(codestream, file, tile, &own->stored))
        return false;
    const Jpeg2000Tile stored = {own->stored.data, own->stored.size, tile};
    const int mark = lane_mark(lane);
    const Raster raster = lane_alloc_raster(lane, tiling_tile(&codestream->tiles, tile),
                                            codestream->components, sample_type(codestream));
    const HostBuffer pixels = host_buffer_packed(bytes_reuse(&own->pixels, raster_bytes(&raster)),
                                                 raster.window, raster.bands, raster.type);
    const bool decoded = pixels.data &&
                         lane_decode_jpeg2000(lane, &own->decoder, &stored, &raster) &&
                         lane_download(lane, pixels.data, raster.samples, raster_bytes(&raster));
    lane_release(lane, mark);
    for (int i = 0; decoded && i < buffer->bands; i++) {
        const HostBuffer to = host_buffer_band(buffer, i);
        const HostBuffer from = host_buffer_band(&pixels, reader->numbers[i]);
        host_buffer_copy(&to, &from);
    }
    job_count(lane_job(lane), "tiles_decoded_on_gpu", decoded);
    return decoded;
}

bool tile_reader_read(TileReader *reader, Lane *lane, const HostBuffer *buffer)
{
    if (reader->failed || lane_job(lane)->backend != &cuda_backend)
        return false;
    const Tiling *tiles = &reader->codestream.tiles;
    const Tiling parts = tiling_part(tiles, buffer->area);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    VSILFILE *file = gdal.VSIFOpenL(reader->name, "rb");
    bool read = file != NULL;
    for (int i = 0; read && i < tiling_count(&parts); i++) {
        const Window part = tiling_tile(&parts, i);
        read = read_tile(reader, lane, file, tiling_index(tiles, part.x, part.y), buffer);
    }
    if (file)
        (void)!gdal.VSIFCloseL(file);
    error_trap_end(&trap);
    if (!read)
        reader->failed = true;
    return read;
}

void tile_reader_close(TileReader *reader)
{
    if (!reader)
        return;
    codestream_free(&reader->codestream);
    free(reader->name);
    free(reader);
}
