"""Warped VRTs, read as viewers and tile servers read them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import assert_same_pixels, make_raster, noise
from osgeo import gdal

READS = {
    "whole": lambda vrt: vrt.ReadAsArray(),
    "window": lambda vrt: vrt.ReadAsArray(130, 70, 900, 500),
    "tile": lambda vrt: vrt.ReadAsArray(512, 256, 256, 256),
    "one band": lambda vrt: vrt.GetRasterBand(2).ReadAsArray(10, 100, 1100, 600),
    "last band": lambda vrt: vrt.GetRasterBand(vrt.RasterCount).ReadAsArray(),
    "zoomed out": lambda vrt: vrt.ReadAsArray(5, 5, 1100, 800, buf_xsize=300, buf_ysize=200),
}


def make_vrt(folder, arguments, name="warped.vrt", source=None):
    if not source:
        source = folder / "source.tif"
        make_raster(noise(1, (3, 500, 600), "uint8"), source, options=["TILED=YES"])
    gdal.Warp(str(folder / name), str(source), options=f"-of VRT {arguments}")
    return str(folder / name)


def assert_read_matches(plugin, path, read):
    want = read(gdal.Open(path))
    with plugin.on():
        got = read(gdal.Open(path))
    assert_same_pixels(want, got)
    plugin.assert_did("warp")


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("arguments", ["-r cubic", "-r bilinear -dstalpha"])
def test_reads_match_stock(plugin, read, arguments):
    path = make_vrt(plugin.folder, f"-t_srs EPSG:3035 -ts 1200 900 {arguments}")
    assert_read_matches(plugin, path, READS[read])


def test_the_blocks_of_one_read_are_one_job(plugin):
    path = make_vrt(plugin.folder, "-t_srs EPSG:3035 -ts 1200 900 -dstalpha")
    assert_read_matches(plugin, path, READS["whole"])
    assert [job["pixels"] for job in plugin.report("warp")] == [1200 * 900]


def test_blocks_beyond_the_source_stay_blank(plugin):
    path = make_vrt(plugin.folder, "-te 290000 5290000 308000 5303000 -tr 15 15 -dstalpha -r cubic")
    assert_read_matches(plugin, path, READS["whole"])


def test_nested(plugin):
    inner = make_vrt(plugin.folder, "-t_srs EPSG:4326 -r bilinear -dstalpha")
    outer = make_vrt(plugin.folder, "-t_srs EPSG:3857 -r lanczos", "outer.vrt", inner)
    assert_read_matches(plugin, outer, READS["whole"])


def test_several_threads_with_a_handle_each(plugin):
    path = make_vrt(plugin.folder, "-t_srs EPSG:3857 -ts 1024 1024 -r cubic")

    def read_tile(index):
        vrt = gdal.OpenEx(path)
        return vrt.ReadAsArray(index % 4 * 256, index // 4 * 256, 256, 256)

    want = [read_tile(index) for index in range(16)]
    with plugin.on(), ThreadPoolExecutor(6) as threads:
        got = list(threads.map(read_tile, range(16)))
    for index in range(16):
        assert_same_pixels(want[index], got[index], f"tile {index}")
    plugin.assert_did("warp")


@pytest.mark.parametrize("driver", ["GTiff", "PNG"])
def test_copies_match_stock(plugin, driver):
    path = make_vrt(plugin.folder, "-t_srs EPSG:3857 -r cubic -dstalpha")
    plugin.assert_command_matches(f"gdal_translate -q -of {driver} {path} out.tif", "warp")
