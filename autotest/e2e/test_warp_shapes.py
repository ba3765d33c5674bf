"""Warps whose output pixels each have very many taps, or several of equal value."""

import numpy as np
import pytest
from harness import assert_same_dataset, make_raster, noise
from osgeo import gdal
from vrts import with_holes


@pytest.mark.parametrize("masking", ["", "-srcnodata 7", "-srcalpha -dstalpha"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("method", ["bilinear", "cubic", "cubicspline"])
def test_thumbnails_spread_their_rows_over_threads(plugin, method, dtype, masking):
    source = make_raster(with_holes(noise(1, (3, 700, 900), dtype), 7, 0.05))
    options = f"-of MEM -t_srs EPSG:3857 -r {method} -ts 13 9 {masking}"
    want = gdal.Warp("", source, options=options)
    with plugin.on():
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    plugin.assert_did("warp")
    assert plugin.report("warp")[0]["pieces_by_rows"] > 0


@pytest.mark.parametrize(
    "bits",
    [(0x3F800000, 0, 0x80000000, 0x80000000), (0x3F800000, 0x7FC00000, 0xFFC00000, 0xFFC00001)],
    ids=["zeros", "nans"],
)
def test_mode_keeps_the_bits_of_the_first_equal_value(plugin, bits):
    source = make_raster(np.array([bits], "uint32").view("float32"))
    options = "-of MEM -r mode -ts 1 1"
    want = gdal.Warp("", source, options=options).ReadRaster()
    with plugin.on():
        assert gdal.Warp("", source, options=options).ReadRaster() == want
    plugin.assert_did("warp")


def test_alpha_that_is_not_a_number(plugin):
    source = make_raster(with_holes(noise(1, (2, 50, 60), "float32") % 256, np.nan, 0.2))
    options = "-of MEM -srcalpha -dstalpha"
    want = gdal.Warp("", source, options=options)
    with plugin.on():
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    plugin.assert_did("warp")


def test_a_band_that_is_both_data_and_alpha_is_left_to_stock(plugin):
    source = make_raster(noise(1, (50, 60), "uint8"))
    with plugin.on():
        gdal.Warp("", source, options="-of MEM -r cubic -ts 70 70 -srcalpha -dstalpha")
    assert "also one of its data bands" in plugin.report("warp")[0]["reason"]


@pytest.mark.parametrize("distinct", [20, 25, 200, 5000])
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_the_mode_of_many_distinct_values(plugin, dtype, distinct):
    source = make_raster((noise(1, (2, 400, 500), "uint16") % distinct).astype(dtype))
    options = "-of MEM -t_srs EPSG:3857 -r mode -ts 8 7"
    want = gdal.Warp("", source, options=options)
    with plugin.on(GDAL_CUDA_MEMORY=16):
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    plugin.assert_did("warp")


@pytest.mark.parametrize("size", ["90 70", "20 20"])
@pytest.mark.parametrize("method", ["near", "bilinear", "cubic", "cubicspline", "lanczos", "rms"])
@pytest.mark.parametrize("opacity", [np.nan, np.inf, -np.inf, -30])
def test_alpha_that_is_no_opacity(plugin, opacity, method, size):
    pixels = noise(1, (2, 50, 60), "float32")
    pixels[1] = with_holes(noise(2, (50, 60), "uint8").astype("float32"), opacity, 0.03)
    source = make_raster(pixels)
    options = f"-of MEM -r {method} -ts {size} -srcalpha"
    want = gdal.Warp("", source, options=options)
    with plugin.on():
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    if np.isnan(opacity) and method not in ("near", "rms"):
        assert "alpha is NaN" in plugin.report("warp")[0]["reason"]
    else:
        plugin.assert_did("warp")


def test_a_late_nan_in_alpha_is_found(plugin):
    """The search for translucent pixels alone would end in the first rows."""
    pixels = np.full((2, 1500, 1500), 100, "float32")
    pixels[1, -9, -9] = np.nan
    source = make_raster(pixels)
    options = "-of MEM -r cubicspline -ts 700 700 -srcalpha"
    want = gdal.Warp("", source, options=options)
    with plugin.on(GDAL_CUDA_MEMORY=16):
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    assert "alpha is NaN" in plugin.report("warp")[0]["reason"]


@pytest.mark.parametrize("seed", range(4))
def test_a_sampled_scale_has_stocks_last_bit(plugin, seed):
    """On an affine warp most samples tie, and doubles show the order in which they were added."""
    random = np.random.default_rng(seed)
    source = make_raster(noise(1, (1, 60, 70), "float64"), transform=(0, 1, 0, 0, 0, -1))
    for _ in range(20):
        x, y, step = *random.uniform(-5, 5, 2), random.uniform(1.1, 4)
        options = f"-of MEM -r cubicspline -tr {step} {step} -te {x} {y - 50} {x + 60} {y}"
        want = gdal.Warp("", source, options=options)
        with plugin.on():
            assert_same_dataset(want, gdal.Warp("", source, options=options))
    plugin.assert_did("warp")
