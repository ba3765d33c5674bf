"""What test_rasterio.py runs in a Python that has rasterio. It imports no GDAL until told to."""

import importlib
from pathlib import Path

import numpy as np
from harness import assert_same_pixels
from isolation import plugin_here


def reproject(rasterio):
    from rasterio import warp

    with rasterio.open("source.tif") as source:
        transform, width, height = warp.calculate_default_transform(
            source.crs, "EPSG:3857", source.width, source.height, *source.bounds
        )
        pixels = np.zeros((source.count, height, width), source.dtypes[0])
        warp.reproject(
            source.read(),
            pixels,
            source.transform,
            src_crs=source.crs,
            src_nodata=0,
            dst_transform=transform,
            dst_crs="EPSG:3857",
            resampling=warp.Resampling.cubic,
        )
    return pixels


def warped_vrt(rasterio):
    from rasterio.vrt import WarpedVRT

    cubic = rasterio.enums.Resampling.cubic
    with (
        rasterio.open("source.tif") as source,
        WarpedVRT(source, crs="EPSG:3857", resampling=cubic) as warped,
    ):
        return warped.read()


def read(rasterio):
    with rasterio.open("source.tif") as source:
        return source.read(
            out_shape=(source.count, 140, 150), resampling=rasterio.enums.Resampling.lanczos
        )


def loaded_gdals():
    return {word for word in Path("/proc/self/maps").read_text().split() if "/libgdal" in word}


def compare(mode, modules, gdal_count):
    """Imports and uses `modules` in that order, then runs each call with the plugin off and on."""
    for name in modules:
        module = importlib.import_module(name)
        (module.Open if name == "osgeo.gdal" else module.open)("source.tif")
    import rasterio

    assert len(loaded_gdals()) == gdal_count, loaded_gdals()
    plugin = plugin_here(mode)
    for call, op in ((reproject, "warp"), (warped_vrt, "warp"), (read, "resample")):
        want = call(rasterio)
        assert want.any()
        plugin.report_path.unlink(missing_ok=True)
        with rasterio.Env(GDAL_CUDA_MODE=mode, GDAL_CUDA_REPORT=str(plugin.report_path)):
            assert_same_pixels(want, call(rasterio), call.__name__)
        plugin.assert_did(op)
    if "osgeo.gdal" in modules:
        from operations import Reference

        Reference("warp").assert_done_by(plugin)
