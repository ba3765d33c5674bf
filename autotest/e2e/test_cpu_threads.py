"""Which warps and resamplings `auto` gives to the CPU threads, with any GPU hidden."""

import os

import numpy as np
import pytest
from harness import Plugin, assert_same_dataset, has_avx2, make_raster, noise, shell
from osgeo import gdal

pytestmark = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2 or not has_avx2(), reason="one core, or no AVX2"
)

WARP = "gdalwarp -q -r cubic -t_srs EPSG:3857 {} out.tif"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "in.tif"
    make_raster(np.tile(noise(1, (3, 300, 2400), "uint8"), (8, 1)), path, options=["TILED=YES"])
    return path


def run_in_auto(folder, command, **options):
    """Where each operation ran."""
    plugin = Plugin("auto", folder)
    finished = plugin.run(command, CUDA_VISIBLE_DEVICES="", **options)
    assert (finished.returncode, finished.stderr) == (0, "")
    return {line["op"]: line["ran"] for line in plugin.report()}


@pytest.mark.parametrize(
    ("op", "command"),
    [
        ("warp", WARP),
        ("warp", "gdalwarp -q -r cubic -t_srs EPSG:3857 -of COG -co COMPRESS=DEFLATE {} out.tif"),
        ("resample", "gdal_translate -q -r cubic -outsize 70% 70% {} out.tif"),
        ("overview", "cp {} out.tif && gdaladdo -q -r cubic out.tif 2 4"),
    ],
)
def test_common_jobs_are_taken(tmp_path, source, op, command):
    stock = tmp_path / "stock"
    stock.mkdir()
    assert shell(command.format(source), stock).returncode == 0
    assert run_in_auto(tmp_path, command.format(source))[op] == "host"
    assert_same_dataset(stock / "out.tif", tmp_path / "out.tif")


@pytest.mark.parametrize("option", ["GDAL_CUDA_CPU=NO", "GDAL_CUDA_AVX2=NO", "GDAL_NUM_THREADS=1"])
def test_an_option_leaves_them_to_stock(tmp_path, source, option):
    assert run_in_auto(tmp_path, f"{option} {WARP.format(source)}") == {"warp": "stock"}


@pytest.mark.parametrize(
    "command",
    [
        "gdalwarp -q -r cubic -ts 64 64 {} out.tif",
        "gdalwarp -q -r max -ts 1100 1100 {} out.tif",
        "gdalwarp -q -r bilinear -ot Float64 -wt Float64 -ts 1400 1400 {} out.tif",
        "gdal_translate -q -r cubic -outsize 256 256 {} out.tif",
        "cp {} out.tif && gdaladdo -q -r nearest out.tif 2",
    ],
)
def test_other_jobs_are_left_to_stock(tmp_path, source, command):
    assert set(run_in_auto(tmp_path, command.format(source)).values()) == {"stock"}


def test_one_of_many_interleaved_bands_is_left_to_gdals_cache(tmp_path):
    pixels = np.broadcast_to(noise(1, (2400, 2400), "uint8"), (6, 2400, 2400))
    command = "gdal_translate -q -b 2 -r cubic -outsize 150% 150% in.tif out.tif"
    for order, ran in [("PIXEL", "stock"), ("BAND", "host")]:
        make_raster(pixels, tmp_path / "in.tif", options=["COMPRESS=LZW", f"INTERLEAVE={order}"])
        assert run_in_auto(tmp_path, command)["resample"] == ran


def test_a_sliver_at_the_edge_does_not_keep_a_warp_off_them(tmp_path, source):
    command = (
        f"gdalwarp -q -of VRT -r cubic -t_srs EPSG:3857 -ts 2561 2433 {source} warped.vrt && "
        "gdal_translate -q -co TILED=YES warped.vrt out.tif"
    )
    assert run_in_auto(tmp_path, command)["warp"] == "host"


def test_a_source_that_stock_would_have_cached_is_not_decoded_again(tmp_path):
    pixels = np.tile(noise(1, (300, 3000), "uint16"), (10, 1))
    source = make_raster(pixels, tmp_path / "in.tif", options=["TILED=YES", "COMPRESS=LZW"])
    plugin = Plugin("auto", tmp_path)
    with plugin.on():
        for _ in range(3):
            gdal.Translate(str(tmp_path / "out.tif"), source)
    assert [line["ran"] == "stock" for line in plugin.report("copy")] == [False, True, True]
