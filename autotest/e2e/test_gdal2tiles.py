"""gdal2tiles: one job where it calls `gdal raster tile`, and a tile at a time where it does not."""

import sys

import pytest
from harness import Plugin, gdal_version, require_driver, shell
from tiles import assert_same_tiles, files_in, make_picture

pytest.importorskip("osgeo_utils")
CALLS_GDAL = gdal_version() >= (3, 13)


def compare(plugin, options, **settings):
    require_driver("PNG")
    make_picture(plugin.folder / "in.tif", 4, holes="alpha")
    command = f"{sys.executable} -m osgeo_utils.gdal2tiles -q -z 12-13 {options} ../in.tif tiles"
    folders = [plugin.folder / "stock", plugin.folder / "plugin"]
    for folder in folders:
        folder.mkdir()
    stock, ours = shell(command, folders[0]), plugin.run(command, folders[1], **settings)
    assert stock.returncode == 0, stock.stderr
    assert (ours.returncode, ours.stdout, ours.stderr) == (0, stock.stdout, stock.stderr)
    assert_same_tiles(*map(files_in, folders))


@pytest.mark.skipif(not CALLS_GDAL, reason="gdal2tiles does its own tiling")
@pytest.mark.parametrize("options", ["", "--xyz -x -r bilinear --processes 2"])
def test_as_one_job(plugin, options):
    compare(plugin, options)
    plugin.assert_did("tiles")
    assert len({job["job"] for job in plugin.report()}) == 1


@pytest.mark.parametrize("options", ["", "-r bilinear"])
def test_a_tile_at_a_time(plugin, options):
    compare(plugin, "--legacy " * CALLS_GDAL + options)
    plugin.assert_did("warp")


def test_a_short_run_does_not_start_cuda(double):
    plugin = Plugin("auto", double.folder)
    compare(plugin, "--legacy" * CALLS_GDAL, **{**double.variables, "GDAL_CUDA_MODE": "auto"})
    assert {job["reason"] for job in plugin.report()} == {"too small to gain from the GPU"}
