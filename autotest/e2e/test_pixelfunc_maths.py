"""Each of the plugin's pixel functions against numpy and scipy."""

import warnings

import numpy as np
import pytest
from harness import assert_same_pixels, gdal_version, make_raster, noise
from osgeo import gdal, gdal_array
from vrts import (
    apply,
    assert_close,
    correlate,
    derived_band,
    function_vrt,
    gaussian_kernel,
    read,
    source,
    windows,
    with_holes,
    write_vrt,
)

SHAPE = (53, 77)
TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
TYPES += ["float16", "float32", "float64"]
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
A, B = noise(1, (2, *SHAPE), "float64") / 400
ROWS, COLUMNS = np.indices(SHAPE).astype(float)

EXACT_FORMULAS = {
    "(B1 + 0.1) / 3 - B2 * 7": lambda: (A + 0.1) / 3 - B * 7,
    "-B1^2 - -B2 + 2^3^2 - 8/4/2": lambda: -(A**2) + B + 512 - 1,
    "B1 < 0 ? 1 : B2 >= 1 ? 2 : 3": lambda: np.where(A < 0, 1, np.where(B >= 1, 2, 3)),
    "B1 > 0 || B2 > 0 && B1 <= -1": lambda: (A > 0) | ((B > 0) & (A <= -1)),
    "not b1 > 0 AND !(B2 != B2) or B1 == 1": lambda: A <= 0,
    "min(BANDS, 0.5) + max(B1, B2)": lambda: np.minimum(np.minimum(A, B), 0.5) + np.maximum(A, B),
    "sum(BANDS) * avg(B1, B2, 1)": lambda: (A + B) * ((A + B + 1) / 3),
    "sqrt(abs(B1)) * sign(B2) + fmod(B1, .3)": lambda: (
        np.abs(A) ** 0.5 * np.sign(B) + np.fmod(A, 0.3)
    ),
    "floor(B1) + 9 * ceil(B2) + 99 * trunc(B1)": lambda: (
        np.floor(A) + 9 * np.ceil(B) + 99 * np.trunc(A)
    ),
    "round(-2.5) * 100 + rint(-2.5) * 10 + clamp(B1, -1, 1)": lambda: -320 + A.clip(-1, 1),
    "isinf(1 / (B1 > 0)) + _pi + _e": lambda: (A <= 0) + np.pi + np.e,
    "_COLUMN_ + 1e3 * _ROW_": lambda: COLUMNS + 1000 * ROWS,
    "_CENTER_X_": lambda: 300000.1 + (COLUMNS + 0.5) * 10.3 + (ROWS + 0.5) * 0.7,
    "_CENTER_Y_": lambda: 5300040 + (COLUMNS + 0.5) * 0.1 + (ROWS + 0.5) * -10.3,
    "+".join(["B1"] * 3000): lambda: np.cumsum([A] * 3000, 0)[-1],
    "".join(f"_COLUMN_ < {n} ? {n} : " for n in range(256)) + "0": lambda: COLUMNS + 1,
}
LIBRARY = {"ln": np.log, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
LIBRARY |= {"asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh}
LIBRARY |= {
    name: getattr(np, name)
    for name in ["exp", "log", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
}


def evaluate(plugin, formulas):
    make_raster(np.stack([A, B]), plugin.folder / "in.tif")
    sources = source("in.tif", 1) + source("in.tif", 2)
    bands = [derived_band("cuda_expression", sources, expression=each) for each in formulas]
    return read(plugin, write_vrt(plugin.folder / "f.vrt", SHAPE, *bands))


def test_formulas_round_as_written(plugin):
    for got, (formula, want) in zip(evaluate(plugin, EXACT_FORMULAS), EXACT_FORMULAS.items()):
        assert_same_pixels(want().astype(float), got, formula[:60])


def test_library_functions(plugin):
    with np.errstate(invalid="ignore"):
        wanted = {f"{name}(B1)": function(A) for name, function in LIBRARY.items()}
        wanted |= {"B1 ^ B2": A**B, "pow(B1, 3)": A**3, "2 ** B2": 2**B}
    wanted |= {"atan2(B1, B2)": np.arctan2(A, B), "hypot(B1, B2)": np.hypot(A, B)}
    for got, (formula, want) in zip(evaluate(plugin, wanted), wanted.items()):
        np.testing.assert_allclose(got, want, rtol=1e-14, err_msg=formula)


def test_many_sources(plugin):
    pixels = noise(2, (40, 9, 11), "int16")
    got = apply(plugin, "cuda_expression", pixels, expression="sum(BANDS) - B33")
    assert_same_pixels((pixels.sum(0) - pixels[32]).astype(float), got)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_real_type_is_read_and_written(plugin, dtype):
    if gdal_version() < {"int8": (3, 7), "float16": (3, 11)}.get(dtype, ()):
        pytest.skip(f"this GDAL has no {dtype}")
    is_half = dtype == "float16"
    code = (
        gdal.GDT_Float16 if is_half else gdal_array.NumericTypeCodeToGDALTypeCode(np.dtype(dtype))
    )
    pixels = noise(3, SHAPE, dtype)
    make_raster(
        pixels.astype("float32" if is_half else dtype), plugin.folder / "in.tif", gdal_type=code
    )
    arguments = {"data_type": gdal.GetDataTypeName(code), "scale": 1.5, "offset": -20}
    band = derived_band("cuda_linear", source("in.tif"), **arguments)
    with plugin.on():
        vrt = gdal.Open(str(write_vrt(plugin.folder / "f.vrt", SHAPE, band)))
        got = vrt.ReadAsArray(buf_type=gdal.GDT_Float64)
    plugin.assert_did("pixelfunc")
    want = pixels.astype(float) * 1.5 - 20
    if pixels.dtype.kind == "f":
        want = want.astype("float32" if is_half else dtype).astype(dtype).astype(float)
    else:
        limits = np.iinfo(dtype)
        want = np.trunc(want + np.copysign(0.5, want)).clip(float(limits.min), float(limits.max))
    assert_same_pixels(want, got)


@pytest.mark.parametrize(
    ("weights", "numbers"),
    [("", (0.299, 0.587, 0.114)), ("Rec709", (0.2126, 0.7152, 0.0722)), ("1 1/2 1", (1, 0.5, 1))],
)
def test_gray(plugin, weights, numbers):
    rgb = noise(4, (3, *SHAPE), "uint8")
    want = rgb[0] * float(numbers[0]) + rgb[1] * float(numbers[1]) + rgb[2] * float(numbers[2])
    assert_same_pixels(want, apply(plugin, "cuda_gray", rgb, weights=weights))
    got = apply(plugin, "cuda_gray", rgb, data_type="Byte", weights=weights)
    assert_same_pixels(np.floor(want + 0.5).clip(0, 255).astype("uint8"), got)


def test_norm_diff_of_a_zero_sum_is_nodata(plugin):
    pixels = noise(5, (2, *SHAPE), "int16") // 4000
    a, b = pixels.astype(float)
    want = np.divide(a - b, a + b, out=np.full(SHAPE, -99.0), where=a + b != 0)
    assert_same_pixels(want, apply(plugin, "cuda_norm_diff", pixels, nodata=-99))


def test_gamma(plugin):
    pixels = noise(6, SHAPE, "uint8")
    assert_close(apply(plugin, "cuda_gamma", pixels, gamma=2.2), 255 * (pixels / 255) ** (1 / 2.2))
    got = apply(plugin, "cuda_gamma", A, gamma=0.5, min=-1, max=2)
    assert_close(got, -1 + 3 * ((A + 1).clip(0) / 3) ** 2)


def test_threshold(plugin):
    pixels = noise(7, SHAPE, "uint8")
    assert_same_pixels(1.0 * (pixels > 100), apply(plugin, "cuda_threshold", pixels, threshold=100))
    got = apply(plugin, "cuda_threshold", A, threshold=-1, above=7, below=-7)
    assert_same_pixels(np.where(A > -1, 7.0, -7.0), got)


KERNEL = np.random.default_rng(8).integers(-2, 9, (5, 5))
KERNEL_TEXT = " ".join(map(str, KERNEL.flat))
FILTERS = [
    ("cuda_convolve", {"kernel": KERNEL_TEXT}, lambda v: correlate(v, KERNEL)),
    (
        "cuda_convolve",
        {"kernel": KERNEL_TEXT, "normalize": "yes"},
        lambda v: correlate(v, KERNEL / KERNEL.sum()),
    ),
    ("cuda_gaussian", {"sigma": 0.7}, lambda v: correlate(v, gaussian_kernel(0.7))),
    ("cuda_laplacian", {}, lambda v: correlate(v, [[0, 1, 0], [1, -4, 1], [0, 1, 0]])),
    ("cuda_sobel", {}, lambda v: np.hypot(correlate(v, SOBEL), correlate(v, SOBEL.T))),
    ("cuda_sobel", {"component": "x"}, lambda v: correlate(v, SOBEL)),
    ("cuda_sobel", {"component": "y"}, lambda v: correlate(v, SOBEL.T)),
]
STATISTICS = {"mean": np.mean, "sum": np.sum, "min": np.min, "max": np.max, "range": np.ptp}
STATISTICS |= {"median": np.median, "variance": np.var, "stddev": np.std}
FILTERS += [
    ("cuda_focal", {"stat": name, "size": size}, lambda v, f=f, n=size: f(windows(v, n), (2, 3)))
    for name, f in STATISTICS.items()
    for size in (3, 7)
]


@pytest.mark.parametrize(("function", "arguments", "reference"), FILTERS)
def test_filters_repeat_and_void_windows_with_nodata(plugin, function, arguments, reference):
    pixels = with_holes(A, np.nan, 0.001)
    stored = np.nan_to_num(pixels, nan=-9999)
    want = reference(pixels)
    assert_close(apply(plugin, function, stored, source_nodata=-9999, **arguments), want)
    got = apply(plugin, function, pixels, iterations=3, **arguments)
    assert_close(got, reference(reference(want)))


def test_filters_agree_with_scipy(plugin):
    ndimage = pytest.importorskip("scipy.ndimage")
    edge = {"mode": "nearest"}
    cases = [
        ("cuda_convolve", {"kernel": KERNEL_TEXT}, ndimage.correlate(A, KERNEL, **edge)),
        ("cuda_gaussian", {"sigma": 2.4}, ndimage.gaussian_filter(A, 2.4, **edge)),
        ("cuda_gaussian", {"sigma": 100}, ndimage.gaussian_filter(A, 100, **edge)),
        ("cuda_laplacian", {}, ndimage.laplace(A, **edge)),
        ("cuda_sobel", {}, np.hypot(ndimage.sobel(A, 0, **edge), ndimage.sobel(A, 1, **edge))),
        ("cuda_focal", {"size": 9}, ndimage.uniform_filter(A, 9, **edge)),
        ("cuda_focal", {"stat": "median", "size": 11}, ndimage.median_filter(A, 11, **edge)),
    ]
    for function, arguments, want in cases:
        assert_close(apply(plugin, function, A, **arguments), want)


@pytest.mark.parametrize("stat", ["mean", "sum", "min", "max", "median", "var", "std"])
def test_partial_windows_leave_nodata_out(plugin, stat):
    pixels = with_holes(np.round(A * 4), np.nan, 0.3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        want = getattr(np, f"nan{stat}")(windows(pixels, 7), (2, 3))
    name = {"var": "variance", "std": "stddev"}.get(stat, stat)
    got = apply(plugin, "cuda_focal", pixels, stat=name, size=7, partial="yes")
    assert_close(got, np.where(np.isnan(pixels), np.nan, want))


def test_partial_gaussian_renormalises(plugin):
    pixels = with_holes(A, np.nan, 0.2)
    kernel = gaussian_kernel(1.5)
    want = correlate(np.nan_to_num(pixels), kernel) / correlate(1.0 * ~np.isnan(pixels), kernel)
    got = apply(plugin, "cuda_gaussian", pixels, sigma=1.5, partial="yes")
    assert_close(got, np.where(np.isnan(pixels), np.nan, want))


def test_median_of_extreme_values(plugin):
    values = [-np.inf, -1e308, -1e-320, 0, 5e-324, 1, 1e308, np.inf]
    pixels = np.random.default_rng(9).choice(values, SHAPE)
    want = np.sort(windows(pixels, 3).reshape(*SHAPE, 9))[..., 4]
    assert_same_pixels(want, apply(plugin, "cuda_focal", pixels, stat="median"))


def test_mode_is_the_first_to_reach_the_highest_count(plugin):
    pixels = noise(10, SHAPE, "uint8") % 4
    cells = windows(pixels, 3).reshape(*SHAPE, 9)
    counts_so_far = np.tril(cells[..., :, None] == cells[..., None, :]).sum(-1)
    want = np.take_along_axis(cells, counts_so_far.argmax(-1)[..., None], -1)[..., 0]
    assert_same_pixels(want, apply(plugin, "cuda_focal", pixels, stat="mode"))


def test_variance_does_not_cancel_on_high_ground(plugin):
    pixels = 8e6 + A / 1000
    got = apply(plugin, "cuda_focal", pixels, stat="variance")
    assert_close(got, np.var(windows(pixels - 8e6, 3), (2, 3)))


def test_row_scan(plugin):
    pixels = with_holes(A, np.nan)
    assert_same_pixels(np.cumsum(pixels, 1), apply(plugin, "cuda_row_scan", pixels))
    want = np.where(np.isnan(pixels), np.nan, np.nancumsum(pixels, 1))
    assert_same_pixels(want, apply(plugin, "cuda_row_scan", pixels, partial="yes"))


@pytest.mark.parametrize("weight_rows", [0, 1, SHAPE[1]])
def test_row_weighted_sum(plugin, weight_rows):
    pixels = with_holes(A, np.nan, 0.002)
    weights, arguments = np.ones((1, SHAPE[1])), {}
    if weight_rows:
        weights, arguments = noise(11, (weight_rows, SHAPE[1]), "float32"), {"weights": "w.tif"}
        make_raster(weights, plugin.folder / "w.tif")
    got = apply(plugin, "cuda_row_weighted_sum", pixels, **arguments)
    assert_close(got, np.broadcast_to(pixels @ weights.T, SHAPE))
    got = apply(plugin, "cuda_row_weighted_sum", pixels, partial="yes", **arguments)
    assert_close(got, np.broadcast_to(np.nan_to_num(pixels) @ weights.T, SHAPE))


@pytest.mark.parametrize(
    ("source_nodata", "settings", "want"),
    [
        (1, {}, [np.nan, 4, 6, np.nan]),
        (1, {"nodata": 2}, [2, 4, 6, 2]),
        (None, {"nodata": 2}, [2, 2, 6, 2]),
        (3, {"data_type": "Byte"}, [2, 4, 0, 0]),
        (3, {"data_type": "Byte", "nodata": 255}, [2, 4, 255, 255]),
        (3, {"nodata": -5, "propagateNoData": "no"}, [2, 4, -10, -5]),
        (3, {"nodata": -5, "expression": "isnodata(B1) ? 9 : B1"}, [1, 2, 9, 9]),
        (3, {"nodata": -5, "expression": "B1 == NODATA"}, [0, 0, 1, 0]),
        (3, {"nodata": -5, "expression": "B1 > 1"}, [0, 1, -5, -5]),
        (None, {"nodata": -5, "expression": "sqrt(B1 - 2)"}, [-5, 0, 1, -5]),
    ],
)
def test_nodata_rule(plugin, source_nodata, settings, want):
    pixels = np.array([[1, 2, 3, np.nan]], "float32")
    settings = {"expression": "2 * B1", "source_nodata": source_nodata, **settings}
    np.testing.assert_array_equal(apply(plugin, "cuda_expression", pixels, **settings)[0], want)


def test_float32_nodata_matches_as_stored(plugin):
    pixels = np.array([[-9999.9, 1]], "float32")
    got = apply(plugin, "cuda_linear", pixels, nodata=-9999.9, offset=1)
    np.testing.assert_array_equal(got, [[-9999.9, 2]])


def test_source_transfer_type_rounds_the_sources(plugin):
    pixels = np.array([[1.4, 1.6, 300, -9999]], "float32")
    inside = "<SourceTransferType>Byte</SourceTransferType>"
    got = apply(plugin, "cuda_linear", pixels, source_nodata=-9999, inside=inside)
    np.testing.assert_array_equal(got, [[1, 2, 255, np.nan]])


def test_the_buffer_type_does_not_change_the_pixels(plugin):
    pixels = noise(12, SHAPE, "uint16")
    path = function_vrt(plugin.folder, "cuda_linear", pixels, data_type="Float32", scale=1 / 200)
    with plugin.on():
        vrt = gdal.Open(str(path))
        floats = vrt.ReadAsArray()
        for buffer_type in gdal.GDT_Byte, gdal.GDT_Float64, gdal.GDT_CFloat32:
            want = make_raster(floats).ReadAsArray(buf_type=buffer_type)
            assert_same_pixels(want, vrt.ReadAsArray(buf_type=buffer_type))
    plugin.assert_did("pixelfunc")
