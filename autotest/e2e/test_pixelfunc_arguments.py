"""Arguments as people type them, and the errors for those that cannot be meant."""

import time

import numpy as np
import pytest
from harness import assert_same_pixels, make_raster, noise
from osgeo import gdal
from vrts import apply, derived_band, function_vrt, read, source, write_vrt

PIXELS = noise(1, (12, 14), "uint8")
KERNEL = {"kernel": "1 -2 0.5 0 1 0 1 1 1"}


@pytest.mark.parametrize(
    ("function", "plain", "typed"),
    [
        ("cuda_convolve", KERNEL, {"KERNEL": "1,-2,.5,0,1,0,1,1,1"}),
        ("cuda_convolve", KERNEL, {"kernel": "\n 1, -2, 1/2;\r\n\t0, 1, 0;\n 1, 1, +1.,\n"}),
        ("cuda_convolve", KERNEL, {"kernel": "[[1, \u22122, 5E-1], [0,1,0],\u00a0[1, 1, 1]]"}),
        ("cuda_convolve", KERNEL, {"kernel": "1,-2,0.5 0,1,0 1,1,1", "normalize": " False "}),
        ("cuda_focal", {"stat": "max", "size": 5}, {"Stat": "\ufeffMAX ", "size": " 5 x 5"}),
        ("cuda_focal", {"size": 5}, {"size": "5.0", "stat": "", "partial": "OFF"}),
        ("cuda_expression", {"expression": "B1*-2"}, {"Expression": "\ufeff b1\n\u00d7 \u20132 "}),
        (
            "cuda_expression",
            {"expression": "sqrt(B1)"},
            {"expression": "SQRT (B1)", "dialect": "muparser"},
        ),
    ],
)
def test_spellings(plugin, function, plain, typed):
    want = apply(plugin, function, PIXELS, **plain)
    assert_same_pixels(want, apply(plugin, f"\n {function.upper()} \n", PIXELS, **typed))


def error_of(plugin, path):
    with plugin.on(), pytest.raises(RuntimeError) as error:
        gdal.Open(str(path)).ReadAsArray()
    return str(error.value)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("B1 + B2", "has no source or constant named 'B2' at character 6"),
        ("B1 + sqr(B1)", "has no function named 'sqr' at character 6"),
        ("B1 +", "needs a number, a name or '(' before its end at character 5"),
        ("(B1 + 1", "needs an operator or ')' before its end at character 8"),
        ("B1 + 1)", "has no '(' for ')' at character 7"),
        ("2 B1", "needs an operator before 'B1' at character 3"),
        ("\ufeffB1 \u00b2", "needs an operator before '\u00b2' at character 5"),
        ("B1 * 0,5", "must be one formula, with decimal points, but has ',' at character 7"),
        ("B1 = 1", "needs '==' to compare, not '=' at character 4"),
        ("B1 ? 1", "needs ':' before its end at character 7"),
        ("atan2(B1)", "needs two arguments for 'atan2' at character 1"),
        ("(" * 600 + "B1" + ")" * 600, "is nested more than 500 deep before '(' at character 502"),
        ("B1+" * 100000 + "1", "is longer than 20000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_give_the_place_in_the_expression(plugin, formula, message):
    path = function_vrt(plugin.folder, "cuda_expression", PIXELS, expression=formula)
    want = f"cuda_expression: argument 'expression' {message} (in band 1 of {path})"
    assert error_of(plugin, path) == want


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("cuda_gray", {}, "takes 3 sources, but the band has 1"),
        ("cuda_linear", {"data_type": "CFloat32"}, "the band's dataType must not be complex"),
        ("cuda_linear", {"gain": 2}, "'gain' is unknown; the arguments are scale, offset"),
        ("cuda_linear", {"scale": 2, "Scale": 3}, "'Scale' is given twice"),
        ("cuda_linear", {"scale": "1,5"}, "'scale' is '1,5', but must be one number, with a deci"),
        ("cuda_linear", {"scale": "1e999"}, "'scale' is '1e999', but must be a finite number"),
        ("cuda_gamma", {}, "'gamma' is missing"),
        ("cuda_gamma", {"gamma": 0}, "'gamma' must be above 0"),
        ("cuda_threshold", {}, "'threshold' is missing"),
        ("cuda_convolve", {"kernel": "1 2 3 4"}, "'kernel' has 4 numbers, but needs an odd square"),
        ("cuda_convolve", {"kernel": "1 2 x"}, "'kernel' has 'x' as item 3"),
        ("cuda_convolve", {"kernel": "0,5 1 0,5 1 0,5 1"}, "'kernel' seems to have decimal commas"),
        ("cuda_convolve", {"kernel": "1 " * 257**2}, "'kernel' has more than 65025 numbers"),
        ("cuda_convolve", {"kernel": "0", "normalize": 1}, "'normalize' cannot be used"),
        ("cuda_gaussian", {"sigma": 1e9}, "'sigma' must be above 0 and at most 100"),
        ("cuda_gaussian", {"sigma": 50, "partial": 1}, "'sigma' must be at most 31 with partial"),
        ("cuda_gaussian", {"iterations": 251}, "'iterations' times the window's radius of 4"),
        ("cuda_sobel", {"iterations": 10**10}, "must be a whole number from 1 to 1000"),
        ("cuda_focal", {"size": 4}, "'size' is '4', but must be one odd number from 1 to 255"),
        ("cuda_focal", {"size": "3x5"}, "'size' is '3x5'"),
        ("cuda_focal", {"size": 103, "stat": "median"}, "from 1 to 101"),
        ("cuda_focal", {"stat": "avg"}, "'stat' is 'avg', but must be one of mean, sum, min,"),
        ("cuda_texture", {}, "'feature' is missing; give asm, entropy,"),
        ("cuda_texture", {"feature": "asm", "levels": 257}, "'levels' is '257'"),
        ("cuda_texture", {"feature": "asm", "distance": 7}, "from 1 to 6"),
        ("cuda_texture", {"feature": "asm", "min": 300}, "'max' must be above min"),
        ("cuda_row_weighted_sum", {"weights": "no.tif"}, "'weights' must name a raster: no.tif"),
        ("cuda_row_weighted_sum", {"weights": "in.tif"}, "14 x 12 pixels, but must be 14 x 1 or"),
    ],
)
def test_errors_name_the_function_and_the_argument(plugin, function, arguments, message):
    error = error_of(plugin, function_vrt(plugin.folder, function, PIXELS, **arguments))
    assert error.startswith(f"{function}: ")
    assert message in error


@pytest.mark.parametrize(
    ("dtype", "message"), [("uint16", "'min' is missing"), ("complex64", "complex numbers")]
)
def test_sources_that_texture_cannot_take(plugin, dtype, message):
    path = function_vrt(plugin.folder, "cuda_texture", PIXELS.astype(dtype), feature="idm")
    assert message in error_of(plugin, path)


def test_a_bare_ampersand_does_not_cut_the_formula_silently(plugin):
    path = function_vrt(plugin.folder, "cuda_expression", PIXELS, expression="B1 > 9 && B1 < 99")
    assert_same_pixels(1.0 * ((PIXELS > 9) & (PIXELS < 99)), read(plugin, path))
    path.write_text(path.read_text().replace("&amp;", "&"))
    assert "write 'and' or '&amp;&amp;'" in error_of(plugin, path)


def test_a_missing_source_is_named(plugin):
    band = derived_band("cuda_sobel", source("gone.tif"))
    assert "gone.tif" in error_of(plugin, write_vrt(plugin.folder / "f.vrt", (9, 9), band))


@pytest.mark.parametrize("inside", ["", "<ScaleRatio>2</ScaleRatio>"])
def test_a_vrt_that_reads_itself_fails_quickly(plugin, inside):
    band = derived_band("cuda_norm_diff", 2 * source("f.vrt", 1, "ComplexSource", inside))
    began = time.monotonic()
    error = error_of(plugin, write_vrt(plugin.folder / "f.vrt", (9, 9), band))
    assert "read themselves" in error or "a read failed" in error
    assert time.monotonic() - began < 5


def test_a_band_that_many_paths_reach_is_computed_once(plugin):
    make_raster(PIXELS, plugin.folder / "0")
    for level in range(1, 26):
        band = derived_band("cuda_expression", 2 * source(level - 1), expression="B1 + B2")
        path = write_vrt(plugin.folder / str(level), PIXELS.shape, band)
    np.testing.assert_array_equal(read(plugin, path), PIXELS * 2.0**25)
    assert [job["steps"] for job in plugin.report()] == [25]
