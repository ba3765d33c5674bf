"""One job of each kind that the plugin takes, for tests that apply to them all.

Each takes a source (a name or a dataset) and a name to write to, and returns the pixels.
"""

import re

from harness import assert_same_pixels, make_raster, noise
from osgeo import gdal

gdal.UseExceptions()
SMALL_TILES = ["TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64", "INTERLEAVE=PIXEL"]


def make_source(path="source.tif", shape=(2, 230, 270), options=SMALL_TILES):
    pixels = noise(1, shape, "uint8")
    pixels[:, 20:60, 30:90] = 0
    return make_raster(pixels, path, nodata=0, options=options if path else ())


def opened(source):
    return source if isinstance(source, gdal.Dataset) else gdal.Open(str(source))


def pixels_in(path, level=None):
    options = [] if level is None else [f"OVERVIEW_LEVEL={level}"]
    return gdal.OpenEx(str(path), open_options=options).ReadAsArray()


def without_position(message):
    """libtiff's read errors name the row and column of the last tile read, not of the bad one."""
    return re.sub(r"at row \d+, col \d+", "", message)


def warp(source, out, **options):
    """A small warp memory makes several chunks."""
    command = "-overwrite -r cubic -t_srs EPSG:3857 -wm 150000 -co " + " -co ".join(SMALL_TILES)
    gdal.Warp(out, opened(source), options=command, **options)
    return pixels_in(out)


def blend(source, out, **options):
    """Half-transparent pixels over an existing file: one that is written twice comes out wrong."""
    source = opened(source)
    shape = (2, source.RasterYSize, source.RasterXSize)
    make_raster(
        noise(2, shape, "uint8"),
        out,
        options=[*SMALL_TILES, "ALPHA=YES"],
        transform=(300033, 10, 0, 5300011, 0, -10),
    )
    target = gdal.Open(out, gdal.GA_Update)
    gdal.Warp(
        target,
        source,
        options="-r bilinear -srcalpha -dstalpha -srcnodata None -wm 300000",
        **options,
    )
    del target
    return pixels_in(out)


def warped_vrt(source, out, **options):
    source = opened(source)
    warped = gdal.Warp("", source, options="-of VRT -r bilinear -t_srs EPSG:3857")
    return warped.ReadAsArray(**options)


def translate(source, out, **options):
    command = "-r lanczos -outsize 70% 70% -co COMPRESS=DEFLATE -co " + " -co ".join(SMALL_TILES)
    gdal.Translate(out, opened(source), options=command, **options)
    return pixels_in(out)


def read(source, out, **options):
    source = opened(source)
    size = {"buf_xsize": source.RasterXSize * 2 // 3, "buf_ysize": source.RasterYSize * 2 // 3}
    return source.ReadAsArray(resample_alg=gdal.GRIORA_Cubic, **size, **options)


def overviews(source, out, **options):
    copy = gdal.Translate(out, opened(source), creationOptions=SMALL_TILES)
    copy.BuildOverviews("CUBIC", [2, 4], **options)
    del copy
    return pixels_in(out, level=1)


def cog(source, out, **options):
    command = "-overwrite -of COG -r cubic -t_srs EPSG:3857 -co BLOCKSIZE=128 -co COMPRESS=DEFLATE"
    gdal.Warp(out, opened(source), options=command, **options)
    return pixels_in(out, level=0)


def derived_vrt(source, function="cuda_gaussian", arguments='sigma="1.5"'):
    source = opened(source)
    return f"""<VRTDataset rasterXSize="{source.RasterXSize}" rasterYSize="{source.RasterYSize}">
      <VRTRasterBand dataType="Float32" subClass="VRTDerivedRasterBand">
        <PixelFunctionType>{function}</PixelFunctionType><PixelFunctionArguments {arguments}/>
        <SimpleSource><SourceFilename>{source.GetDescription()}</SourceFilename></SimpleSource>
      </VRTRasterBand></VRTDataset>"""


def pixel_function(source, out, **options):
    gdal.Translate(out, gdal.Open(derived_vrt(source)), creationOptions=SMALL_TILES, **options)
    return pixels_in(out)


# Each with the report's name for it.
REPORTED_AS = {
    warp: "warp",
    blend: "warp",
    warped_vrt: "warp",
    cog: "warp",
    translate: "resample",
    read: "resample",
    overviews: "overview",
    pixel_function: "pixelfunc",
}
OPERATIONS = {operation.__name__: operation for operation in REPORTED_AS}
ONE_OF_EACH = ("warp", "translate", "overviews", "pixel_function")


class Reference:
    """An operation, and the pixels that it gives with the plugin off."""

    def __init__(self, name, source="source.tif"):
        self.operation = OPERATIONS[name]
        self.op = REPORTED_AS[self.operation]
        self.source = source
        self.pixels = self.operation(source, f"{name}-stock.tif")

    def assert_repeats(self, out="out.tif"):
        assert_same_pixels(self.pixels, self.operation(self.source, out), self.operation.__name__)

    def assert_done_by(self, plugin, **options):
        with plugin.on(**options):
            self.assert_repeats()
        plugin.assert_did(self.op)


def references(names=ONE_OF_EACH):
    make_source()
    return [Reference(name) for name in names]
