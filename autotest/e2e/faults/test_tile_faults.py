"""Tile jobs that fail half way leave stock's tiles, or stock's error."""

import os

import pytest
from harness import Plugin, gdal_version, require_driver, shell
from tiles import assert_same_tiles, files_in, make_picture, run_both, tiles_in

PYRAMID = "gdal raster tile --tile-size 64 --min-zoom 13 --max-zoom 15 --skip-blank ../in.tif out"
TABLE = "gdal_translate -co BLOCKSIZE=64 -co TILE_FORMAT=JPEG ../in.tif out.mbtiles"
needs_command = pytest.mark.skipif(gdal_version() < (3, 11), reason="no `gdal raster tile`")
COMMANDS = [
    pytest.param(PYRAMID, marks=needs_command, id="pyramid"),
    pytest.param(TABLE, id="table"),
]


@pytest.fixture(autouse=True)
def drivers():
    require_driver("MBTiles")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("call", ["cuLaunchKernel:1", "cuMemcpyDtoHAsync_v2:6"])
def test_the_gpu_is_lost(double, command, call):
    make_picture(double.folder / "in.tif", 4, holes="alpha")
    plugin = Plugin("gpu", double.folder)
    faults = {"GDAL_CUDA_MODE": "gpu", "CUDA_DOUBLE_FAIL": f"{call}:700", "CUDA_DOUBLE_STICKY": 1}
    folders = run_both(plugin, command, **double.variables | faults)
    outputs = [folder / command.split()[-1] for folder in folders]
    assert_same_tiles(*map(files_in if command == PYRAMID else tiles_in, outputs))
    (job,) = plugin.report("tiles")
    assert job["ran"] == "stock" and "ILLEGAL_ADDRESS" in job["reason"]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_source_is_cut_short(plugin, command):
    source = plugin.folder / "in.tif"
    make_picture(plugin.folder / "picture.tif")
    assert shell("gdal_translate -co TILED=YES picture.tif in.tif", plugin.folder).returncode == 0
    os.truncate(source, source.stat().st_size // 2)
    run_both(plugin, command, fails=True)
    (job,) = plugin.report("tiles")
    assert job["ran"] == "stock" and "read" in job["reason"]
