"""Packages that build on rasterio, called as users call them, in a Python that has them."""

import json
import os
from pathlib import Path

from harness import assert_same_pixels
from isolation import plugin_here


def with_rioxarray():
    import rioxarray
    from rasterio.enums import Resampling

    with rioxarray.open_rasterio("source.tif") as scene:
        warped = scene.rio.reproject("EPSG:3857", resampling=Resampling.cubic)
        back = warped.rio.reproject_match(scene, resampling=Resampling.average)
    return [warped.values, back.values]


def with_odc_geo():
    import odc.geo.xr  # noqa: F401
    import rioxarray

    with rioxarray.open_rasterio("source.tif") as scene:
        arrays = scene, scene.chunk({"x": 400, "y": 400})
        return [each.odc.reproject("EPSG:3857", resampling="cubic").values for each in arrays]


def with_rio_cogeo():
    import rasterio
    from rio_cogeo import cog_profiles, cog_translate, cog_validate

    levels = []
    for way in ({}, {"web_optimized": True}, {"use_cog_driver": True}):
        profile = {**cog_profiles.get("deflate"), "blockxsize": 256, "blockysize": 256}
        methods = {"resampling": "cubic", "overview_resampling": "average", "overview_level": 2}
        cog_translate("source.tif", "cog.tif", profile, quiet=True, **way, **methods)
        if report := os.environ["GDAL_CUDA_REPORT"]:
            lines = map(json.loads, Path(report).read_text().splitlines())
            assert [line for line in lines if line["op"] == "copy"][-1]["blocks_written"] > 0
        assert cog_validate("cog.tif", strict=True)[0]
        for level in (None, 0, 1):
            with rasterio.open("cog.tif", overview_level=level) as cog:
                levels += [cog.read(), cog.read_masks()]
    return levels


def with_rio_tiler():
    from rio_tiler.io import Reader

    with Reader("source.tif") as reader:
        west, south, east, north = reader.get_geographic_bounds("EPSG:4326")
        tile = reader.tms.tile((west + east) / 2, (south + north) / 2, reader.maxzoom)
        images = [
            reader.tile(tile.x, tile.y, tile.z, reproject_method="cubic"),
            reader.preview(max_size=200, resampling_method="lanczos"),
        ]
    return [part for image in images for part in (image.data, image.mask)]


# Each with the operations that the plugin must do.
CALLS = {
    "rioxarray": (with_rioxarray, ["warp"]),
    "odc-geo": (with_odc_geo, ["warp"]),
    "rio-cogeo": (with_rio_cogeo, ["warp", "overview", "copy"]),
    "rio-tiler": (with_rio_tiler, ["warp", "resample"]),
}


def compare(mode, clients):
    plugin = plugin_here(mode)
    for client in clients:
        call, operations = CALLS[client]
        os.environ.update(GDAL_CUDA_MODE="off", GDAL_CUDA_REPORT="")
        wanted = call()
        plugin.report_path.unlink(missing_ok=True)
        os.environ.update(GDAL_CUDA_MODE=mode, GDAL_CUDA_REPORT=str(plugin.report_path))
        for want, got in zip(wanted, call(), strict=True):
            assert want.any()
            assert_same_pixels(want, got, client)
        for operation in operations:
            plugin.assert_did(operation)
