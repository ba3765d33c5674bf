"""Writes VRTs with pixel functions, and computes with numpy what those should give."""

from xml.sax.saxutils import quoteattr

import numpy as np
from harness import make_raster
from osgeo import gdal

TILED = ("TILED=YES", "BLOCKXSIZE=32", "BLOCKYSIZE=32")


def source(path, band=1, element="SimpleSource", inside="", name=None):
    named = f' name="{name}"' if name else ""
    return (
        f'<{element}{named}><SourceFilename relativeToVRT="1">{path}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand>{inside}</{element}>"
    )


def plain_band(sources, data_type="Float32", nodata=None, attributes=""):
    nodata = "" if nodata is None else f"<NoDataValue>{nodata}</NoDataValue>"
    return f'<VRTRasterBand dataType="{data_type}"{attributes}>{nodata}{sources}</VRTRasterBand>'


def derived_band(function, sources, data_type="Float64", nodata=None, inside="", **arguments):
    listed = " ".join(f"{key}={quoteattr(str(value))}" for key, value in arguments.items())
    content = (
        f"<PixelFunctionType>{function}</PixelFunctionType>"
        f"<PixelFunctionArguments {listed}/>{inside}{sources}"
    )
    return plain_band(content, data_type, nodata, ' subClass="VRTDerivedRasterBand"')


def write_vrt(path, shape, *bands):
    path.write_text(
        f'<VRTDataset rasterXSize="{shape[-1]}" rasterYSize="{shape[-2]}">'
        "<GeoTransform>300000.1, 10.3, 0.7, 5300040, 0.1, -10.3</GeoTransform>"
        f"{''.join(bands)}</VRTDataset>",
        encoding="utf-8",
    )
    return path


def function_vrt(folder, function, pixels, source_nodata=None, **settings):
    """Writes the pixels to in.tif, and a VRT that applies the function to all of its bands."""
    bands = make_raster(pixels, folder / "in.tif", source_nodata, TILED).RasterCount
    sources = "".join(source("in.tif", band + 1) for band in range(bands))
    return write_vrt(folder / "f.vrt", pixels.shape, derived_band(function, sources, **settings))


def read(plugin, path, **options):
    """The whole VRT, which the back end must have computed."""
    with plugin.on(**options):
        pixels = gdal.Open(str(path)).ReadAsArray()
    plugin.assert_did("pixelfunc")
    return pixels


def apply(plugin, function, pixels, **settings):
    return read(plugin, function_vrt(plugin.folder, function, pixels, **settings))


def windows(pixels, size, beyond="edge"):
    """Each pixel's square of neighbours, on the last two axes. `beyond` is "edge" or "nan"."""
    padding = {"mode": "edge"} if beyond == "edge" else {"constant_values": np.nan}
    padded = np.pad(pixels.astype(float), size // 2, **padding)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size))


def correlate(pixels, kernel):
    kernel = np.asarray(kernel, float)
    total = (windows(pixels, len(kernel))[..., kernel != 0] * kernel[kernel != 0]).sum(-1)
    return np.where(np.isnan(pixels), np.nan, total)


def gaussian_kernel(sigma):
    radius = int(4 * sigma + 0.5)
    line = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def with_holes(pixels, value, share=0.01):
    holed = pixels.copy()
    holed[np.random.default_rng(99).random(pixels.shape) < share] = value
    return holed


def assert_close(got, want, tolerance=1e-12):
    """Within a share of the greatest value, and NaN in the same places."""
    assert np.isfinite(want).any()
    scale = np.abs(want[np.isfinite(want)]).max()
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)
