"""gdal-cuda vrt, and the manual's other one-line commands for pixel functions."""

import os
import re
import runpy
import sys

import numpy as np
import pytest
from environments import GDAL_CUDA, succeed
from harness import PLUGIN_DIR, ROOT, Plugin, assert_same_pixels, gdal_version, make_raster, shell
from operations import pixels_in
from osgeo import gdal

VRT = f"{sys.executable} {GDAL_CUDA} vrt"
DRAW = runpy.run_path(str(ROOT / "docs/pixel-functions/draw.py"))
RGB = "-b 1 -b 2 -b 3"


@pytest.fixture
def folder(tmp_path):
    """The manual's examples, over a scene that has a place on the map."""
    DRAW["write_examples"](tmp_path)
    make_raster(DRAW["landscape"](), tmp_path / "scene.tif", options=["PHOTOMETRIC=MINISBLACK"])
    return tmp_path


@pytest.mark.parametrize(
    ("example", "words"),
    [
        ("norm-diff", "CUDA_Norm_Diff -b 4 -b 1"),
        ("convolve", f"'gray ! convolve(kernel=0 -1 0, -1 5 -1, 0 -1 0, type=byte)' {RGB}"),
        ("gamma", f"'gray | gamma(gamma=\"2.2\")' {RGB}"),
        ("row-weighted-sum", f"'gray | row_weighted_sum(weights=weights.tif)' {RGB}"),
        (
            "expression",
            "'expression(B3 < 40 && !(B1 == -1) || 0 ? 0 : "
            "2.5 * (B3 - B1) / max(B3 + 6 * B1 - 2 * B2 + 255, -1e9))' -b 1 -b 3 -b 4",
        ),
    ],
)
def test_a_line_gives_the_pixels_of_the_manuals_xml(folder, example, words):
    succeed(f"{VRT} {words} scene.tif out.vrt", folder)
    assert_same_pixels(pixels_in(folder / f"{example}.vrt"), pixels_in(folder / "out.vrt"))


def test_a_chain_is_one_georeferenced_job_that_gdal_can_copy(folder, tmp_path_factory):
    folder = folder.rename(tmp_path_factory.mktemp("else & where") / "é")
    chain = "gray | gaussian(sigma=1.5) | sobel | threshold(threshold=45, above=255, type=Byte)"
    succeed(f"{VRT} '{chain}' {RGB} scene.tif out.vrt", folder)
    plugin = Plugin("host", folder)
    scene, result = (gdal.Open(str(folder / name)) for name in ("scene.tif", "out.vrt"))
    with plugin.on():
        got = result.ReadAsArray()
    assert [job["steps"] for job in plugin.report()] == [4]
    assert_same_pixels(pixels_in(folder / "threshold.vrt"), got)
    assert result.GetGeoTransform() == scene.GetGeoTransform()
    assert result.GetSpatialRef().IsSame(scene.GetSpatialRef())
    gdal.Translate(str(folder.parent / "copy.vrt"), result).FlushCache()
    assert_same_pixels(got, pixels_in(folder.parent / "copy.vrt"))


def test_the_vrt_of_one_function_moves_with_its_source(folder, tmp_path_factory):
    succeed(f"{VRT} gray {RGB} {folder}/scene.tif out.vrt", folder)
    moved = folder.rename(tmp_path_factory.mktemp("moved") / "here")
    assert_same_pixels(pixels_in(moved / "gray.vrt"), pixels_in(moved / "out.vrt"))


def test_each_band_of_each_input_is_filtered_and_a_vrt_may_be_one(folder):
    make_raster(DRAW["landscape"]()[0].astype("int32"), folder / "red.tif")
    (folder / "below").mkdir()
    succeed(f"{VRT} 'linear(scale=2)' scene.tif twice.vrt", folder)
    succeed(f"{VRT} 'linear(offset=1) | linear' twice.vrt red.tif below/out.vrt", folder)
    result, scene = gdal.Open(str(folder / "below/out.vrt")), 1.0 * DRAW["landscape"]()
    got = [result.GetRasterBand(number).ReadAsArray() for number in range(1, 6)]
    assert [band.dtype for band in got] == ["float32"] * 4 + ["float64"]
    assert_same_pixels(np.concatenate([2 * scene, scene[:1]]) + 1, np.stack(got))


@pytest.mark.parametrize("gaps", ["nodata", "alpha"])
@pytest.mark.parametrize(
    "chain", ["gray", "gray | linear", "gray | linear(type=Int16) | gamma(gamma=1)"]
)
def test_missing_pixels_stay_missing(tmp_path, gaps, chain):
    pixels = np.full((4, 20, 30), 255, "uint8")
    pixels[:, 5:9, 7:11] = 0
    if gaps == "alpha":
        make_raster(pixels, tmp_path / "in.tif", options=["PHOTOMETRIC=RGB", "ALPHA=YES"])
    else:
        make_raster(pixels[:3], tmp_path / "in.tif", nodata=0)
    succeed(f"{VRT} '{chain}' in.tif out.vrt", tmp_path)
    result = gdal.Open(str(tmp_path / "out.vrt"))
    assert_same_pixels(pixels[0], result.GetRasterBand(1).GetMaskBand().ReadAsArray())


def test_the_results_nodata_is_not_the_sources(tmp_path):
    make_raster(np.array([[0, 200, 255]], "uint8"), tmp_path / "in.tif")
    succeed(f"{VRT} 'threshold(threshold=9, type=Byte, nodata=255)' in.tif out.vrt", tmp_path)
    assert pixels_in(tmp_path / "out.vrt").tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("gausian scene.tif", "'gausian' is no pixel function; did you mean gaussian?"),
        ("'gaussian(sigm=2) | sobel' scene.tif", "gaussian: argument 'sigm' is unknown; the"),
        ("'sobel | gaussian(sigma=1,5)' scene.tif", "'sigma' is '1,5', but must be one number"),
        ("'gaussian(2)' scene.tif", "argument '2' must be written name=value"),
        ("'gaussian(sigma=)' scene.tif", "argument 'sigma' has no value"),
        ("'gaussian(sigma=2' scene.tif", "the brackets do not match"),
        ("'expression(B1 + B5)' scene.tif", "no source or constant named 'B5'"),
        ("'sobel(type=Char)' scene.tif", "'type' is 'Char', but must be one of Byte"),
        ("'sobel(type=Byte, nodata=-1)' scene.tif", "'nodata' is -1, which is no Byte"),
        ("gray scene.tif", "gray takes 3 bands, but gets 4"),
        ("sobel -b 5 scene.tif", "there is no band 5"),
        ("norm_diff scene.tif weights.tif", "weights.tif and scene.tif differ in size"),
        ("sobel nothing.tif", "nothing.tif: No such file"),
        ("sobel scene.tif gray.vrt #", "gray.vrt exists"),
        ("sobel gray.vrt scene.tif --overwrite #", "ends in .vrt"),
        ("sobel gray.vrt gray.vrt --overwrite #", "gray.vrt is an input too"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(folder, words, said):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = shell(f"{VRT} {words} out.vrt", folder)
    assert result.returncode == 1 and said in result.stderr, result.stderr
    assert result.stderr.count("\n") == 1 and "VRTDataset" not in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_longest_chain_opens(folder):
    chain = " | ".join(["linear(offset=1)"] * 25)
    succeed(f"{VRT} '{chain}' gray.vrt out.vrt", folder)
    assert (pixels_in(folder / "out.vrt") - pixels_in(folder / "gray.vrt") == 25).all()
    assert "at most 25" in shell(f"{VRT} '{chain} | sobel' gray.vrt longer.vrt", folder).stderr


def test_it_knows_each_function_of_the_plugin():
    catalogue = (ROOT / "gdalplugin/ops/pixelfunc/functions/catalogue.c").read_text()
    rows = re.findall(r'"cuda_(\w+)", "[^"]*", \d+, (\w+)', catalogue)
    known = runpy.run_path(str(ROOT / "gdalplugin/apps/gdal_cuda/steps.py"))["FUNCTIONS"]
    assert known == {name: int(most) if most.isdigit() else None for name, most in rows}


def test_the_manuals_first_commands(folder):
    for band, name in enumerate(("before", "after", "dem")):
        make_raster(DRAW["landscape"]()[band].astype("float32"), folder / f"{name}.tif")
    make_raster(DRAW["landscape"]()[:3], folder / "photo.tif")
    ours, gdals = re.findall(r"```sh\n(.*?)```", DRAW["PAGE"].read_text(), re.DOTALL)[:2]
    path = f"{GDAL_CUDA.parent}:{os.environ['PATH']}"
    succeed("set -e\n" + ours, folder, PATH=path)
    assert pixels_in(folder / "edges.tif").any()
    if gdal_version() >= (3, 12):
        succeed("set -e\n" + gdals, folder, GDAL_DRIVER_PATH=PLUGIN_DIR)
        for theirs in ("smooth.tif", "blurred.vrt"):
            want, got = pixels_in(folder / "smooth.vrt"), pixels_in(folder / theirs)
            assert_same_pixels(want, got.astype("float32"), theirs)
