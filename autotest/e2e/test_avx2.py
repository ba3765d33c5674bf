"""The host's AVX2 forms against stock, on rasters whose clean parts are large enough for them."""

from functools import partial

import numpy as np
import pytest
from harness import Plugin, assert_same_dataset, has_avx2, make_raster, noise
from osgeo import gdal

pytestmark = pytest.mark.skipif(not has_avx2(), reason="no AVX2")

SHAPE = (101, 131)
MASKS = ["none", "nodata", "alpha"]
TYPES_AND_BANDS = [("uint8", 3), ("uint16", 1), ("int16", 5), ("float32", 1), ("float32", 2)]


def make_source(dtype, bands, mask):
    """Noise, with a flat patch next to the nodata value, and a few pixels that need the kernel."""
    pixels = noise(bands, (bands + (mask == "alpha"), *SHAPE), dtype)
    pixels[:, 60:80, 10:50] = np.indices((20, 40)).sum(axis=0) % 2 * 2 + 6
    if dtype == "float32":
        pixels[0, 30, 20:110:15] = [np.nan, np.inf, -np.inf, 3e38, -0.0, 1e-42]
        pixels[0, 31, 35:37] = np.inf
    if mask == "nodata":
        pixels[:, 10:22, 70:100] = pixels[0, 45, ::9] = 7
    if mask == "alpha":
        pixels[-1] = 255
        pixels[-1, 10:22, 70:100], pixels[-1, 45, ::9] = 0, 100
    turned = (3e5, 10, 1.3, 5300040, 0.7, -10)
    dataset = make_raster(pixels, nodata=7 if mask == "nodata" else None, transform=turned)
    if mask == "alpha":
        dataset.GetRasterBand(bands + 1).SetColorInterpretation(gdal.GCI_AlphaBand)
    return dataset


def assert_forms_match(folder, op, job):
    plugin = Plugin("host", folder)
    want = job()
    for avx2 in ["YES", "NO"]:
        with plugin.on(GDAL_CUDA_AVX2=avx2):
            got = job()
        assert_same_dataset(want, got)
        plugin.assert_did(op)
        launches = sum(line.get("avx2_launches", 0) for line in plugin.report())
        assert (launches > 0) == (avx2 == "YES")


def with_overviews(source, method):
    copy = gdal.GetDriverByName("MEM").CreateCopy("", source)
    copy.BuildOverviews(method, [2, 6])
    return copy


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("dtype", "bands"), TYPES_AND_BANDS)
def test_warps(tmp_path, dtype, bands, mask):
    source = make_source(dtype, bands, mask)
    for method in ["near", "bilinear", "cubic", "cubicspline"]:
        for grid in ["-ts 170 150", "-ts 59 43", "-ts 170 150 -dstalpha -et 0"]:
            options = f"-of MEM -r {method} {grid} -wo SRC_ALPHA_MAX=255"
            assert_forms_match(tmp_path, "warp", partial(gdal.Warp, "", source, options=options))


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("dtype", "bands"), [*TYPES_AND_BANDS, ("uint8", 1), ("uint8", 4)])
def test_overviews_and_resizes(tmp_path, dtype, bands, mask):
    source = make_source(dtype, bands, mask)
    even = gdal.Translate("", source, options="-of MEM -srcwin 0 0 124 100")
    for method in ["average", "bilinear", "cubic", "lanczos"]:
        for base in [source, even]:
            assert_forms_match(tmp_path, "overview", partial(with_overviews, base, method))
        for size in ["50 37", "190 170"]:
            options = f"-of MEM -r {method} -outsize {size}"
            resize = partial(gdal.Translate, "", source, options=options)
            assert_forms_match(tmp_path, "resample", resize)
