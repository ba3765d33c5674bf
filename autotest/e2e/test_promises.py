"""What release 0.1.0 offered, and what users stored with it, keeps working.

format_1 holds a VRT with every pixel function and argument of that release, and the pixels that
the release gave for it. Never regenerate them.
"""

import os
import re
import sys

import pytest
from harness import ROOT, assert_same_pixels, make_raster, noise, shell
from osgeo import gdal

STORED = ROOT / "autotest/e2e/format_1"
OPTIONS = "MODE REPORT VERIFY DEVICE MEMORY FIT_COORDINATES SELF_TEST"
HOOKS = "COPIES FILES OVERVIEWS PIXEL_FUNCTIONS RESAMPLED_READS WARP WARP_REQUESTS"
REPORT_KEYS = """op ran reason method source pixels stock_pixels bytes_up bytes_down threads seconds
    blocks_read blocks_written runs"""
STAGES = "total start read coordinates kernel write"
CMAKE_OPTIONS = "ARCHITECTURES WITH_NVCC WERROR SANITIZE"


def test_stored_vrts_keep_their_pixels(plugin):
    with plugin.on():
        got = gdal.Open(str(STORED / "functions.vrt")).ReadAsArray()
    plugin.assert_did("pixelfunc")
    assert_same_pixels(gdal.Open(str(STORED / "pixels.tif")).ReadAsArray(), got)


def test_driver_metadata():
    metadata = gdal.GetDriverByName("CUDA").GetMetadata()
    assert {"GDAL_CUDA_VERSION", "GDAL_RELEASE", "GPU_KERNELS"} <= metadata.keys()
    assert {metadata[f"HOOKS_{group}"] for group in HOOKS.split()} == {"active"}
    listed = re.findall(r"name='GDAL_CUDA_(\w+)'", metadata["CONFIGURATION_OPTIONS"])
    assert set(OPTIONS.split()) <= set(listed)


def test_report_keys(plugin):
    source = make_raster(noise(1, (300, 300), "uint8"), plugin.folder / "in.tif")
    for verifies, keys in ("NO", REPORT_KEYS), ("YES", "verified"):
        with plugin.on(GDAL_CUDA_VERIFY=verifies):
            gdal.Warp(str(plugin.folder / f"{verifies}.tif"), source, options="-ts 200 200")
        (job,) = plugin.report("warp")
        assert set(keys.split()) <= job.keys()
        assert set(STAGES.split()) <= job["seconds"].keys()


@pytest.mark.parametrize("name", CMAKE_OPTIONS.split())
def test_cmake_options(name):
    files = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*.cmake"), *ROOT.glob("*/CMakeLists.txt")]
    assert any(re.search(rf"(option|set)\(GDAL_CUDA_{name}\b", file.read_text()) for file in files)


def test_commands(tmp_path):
    for command in "autotest/run", "autotest/demo", ".ci/run", ".ci/lint":
        assert os.access(ROOT / command, os.X_OK)
    usage = shell(
        f"{sys.executable} {ROOT}/gdalplugin/apps/gdal_cuda_check.py --help", tmp_path
    ).stdout
    assert all(option in usage for option in ("--json", "--plugin", "--gpu-only"))
