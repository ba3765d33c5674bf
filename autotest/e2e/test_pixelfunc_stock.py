"""GDAL's own `expression` and KernelFilteredSource give the same pixels with the plugin."""

import random

import numpy as np
import pytest
from harness import Plugin, assert_same_pixels, gdal_version, make_raster, noise
from osgeo import gdal
from vrts import TILED, derived_band, plain_band, read, source, with_holes, write_vrt

SHAPE = (37, 45)
TYPES = {"Byte": "uint8", "UInt16": "uint16", "Int16": "int16", "UInt32": "uint32"}
TYPES |= {"Int32": "int32", "Float32": "float32", "Float64": "float64"}
HAS_3_12 = gdal_version() >= (3, 12)

needs_expression = pytest.mark.skipif(
    gdal_version() < (3, 11), reason="no `expression` before 3.11"
)


def write_input(plugin, rng, nodata):
    pixels = noise(rng.randrange(99), (2, *SHAPE), TYPES[rng.choice(list(TYPES))])
    if rng.random() < 0.5:
        pixels = (pixels % 9).astype(pixels.dtype)
    pixels = with_holes(pixels, 7, 0.1)
    if pixels.dtype.kind == "f":
        pixels[:, 5::9, 3::11] = [np.nan, np.inf, -0.0, 7.0000005]
    make_raster(pixels, plugin.folder / "in.tif", nodata, TILED)


def matches_stock(plugin, band, buffer_type=None):
    """Returns whether the plugin computed the pixels."""
    path = str(write_vrt(plugin.folder / "f.vrt", SHAPE, band))
    settings = {"buf_type": gdal.GetDataTypeByName(buffer_type)} if buffer_type else {}
    want = gdal.Open(path).ReadAsArray(**settings)
    with plugin.on():
        got = gdal.Open(path).ReadAsArray(**settings)
    assert_same_pixels(want, got, f"{band} read as {buffer_type}")
    return {job["ran"] for job in plugin.report("pixelfunc")} == {plugin.mode}


def random_formula(rng, depth, names, functions):
    def part():
        return random_formula(rng, depth - rng.choice([1, 1, 2]), names, functions)

    if depth <= 0:
        return rng.choice([*names, *names, "0", "1", "2", "3", ".7", "0.1", "1e-3", "_pi", "_e"])
    operator = rng.choice([*"+-*/" * 5, "<", ">", "<=", ">=", "==", "!=", "&&", "||"])
    return rng.choice(
        [
            *[lambda: f"{part()} {operator} {part()}"] * 4,
            *[lambda: f"({part()} {operator} {part()})"] * 4,
            lambda: f"({rng.choice('-+')}({part()}))",
            lambda: f"(-{rng.choice(names)}^{rng.randrange(5)})",
            lambda: f"({part()} ? {part()} : {part()})",
            lambda: f"{rng.choice(functions)}({part()})",
            lambda: f"{rng.choice(['min', 'max', 'sum', 'avg'])}({part()}, BANDS)",
        ]
    )()


@needs_expression
def test_random_expressions(plugin):
    """In Float64, where muparser's rearranging of the arithmetic shows."""
    rng = random.Random(1)
    names = ["B1", "B1", "B2", *(["NODATA", "_CENTER_X_", "_CENTER_Y_"] if HAS_3_12 else [])]
    functions = ["sqrt", "abs", "sign", "rint", "min", "sum"]
    functions += ["isnan", "isnodata"] if HAS_3_12 else []
    make_raster(with_holes(noise(1, (2, *SHAPE), "float64") / 300, 7), plugin.folder / "in.tif")
    sources = source("in.tif", 1) + source("in.tif", 2)
    for _ in range(150):
        formula = random_formula(rng, 4, names, functions)
        band = derived_band("expression", sources, nodata=7, expression=formula)
        assert matches_stock(plugin, band), (formula, plugin.report())


@needs_expression
def test_random_types_and_sources(plugin):
    rng = random.Random(2)
    window = '<SrcRect xOff="2" yOff="1" xSize="30" ySize="30"/>'
    window += '<DstRect xOff="5" yOff="3" xSize="30" ySize="30"/>'
    kinds = [("SimpleSource", "")] * 3 + [("ComplexSource", "<NODATA>7</NODATA>")] * 3
    kinds += [("SimpleSource", window), ("ComplexSource", "<ScaleRatio>0.123456789</ScaleRatio>")]
    kinds += [("ComplexSource", "<UseMaskBand>true</UseMaskBand>"), ("ComplexSource", "")]
    taken = 0
    for _ in range(120):
        write_input(plugin, rng, rng.choice([None, 7]))
        transfer = f"<SourceTransferType>{rng.choice(list(TYPES))}</SourceTransferType>"
        band = derived_band(
            "expression",
            "".join(source("in.tif", band, *rng.choice(kinds)) for band in (1, 2)),
            rng.choice(list(TYPES)),
            rng.choice([None, 7, 0, 100]),
            rng.choice(["", "", transfer]),
            expression=rng.choice(["(B1 - B2) / 2", "B1 / B2", "B1 * B2 * 1e30", "sqrt(B1 - 4)"]),
            propagateNoData=rng.choice(["true", "false"]),
        )
        taken += matches_stock(plugin, band, rng.choice([None, *TYPES]))
    assert taken >= 105


@needs_expression
def test_the_edge_of_float32(plugin):
    make_raster(noise(1, SHAPE, "int16"), plugin.folder / "in.tif")
    formula = "B1 < 0 ? -3.4028235e38 : B1 * 1e35"
    band = derived_band("expression", source("in.tif"), "Float32", expression=formula)
    assert matches_stock(plugin, band)
    make_raster(with_holes(noise(1, SHAPE, "float64") * 1e36, np.inf), plugin.folder / "in.tif")
    narrowed = "<SourceTransferType>Float32</SourceTransferType>"
    band = derived_band("expression", source("in.tif"), inside=narrowed, expression="B1")
    assert matches_stock(plugin, band)


@needs_expression
@pytest.mark.parametrize("formula", ["log2(B1) + sin(B2)", "B1^0.3 + atan2(B1, B2)", "(B1 / 7)^2"])
def test_library_functions_stay_off_the_gpu(plugin, formula):
    make_raster(noise(2, (2, *SHAPE), "uint16"), plugin.folder / "in.tif")
    band = derived_band("expression", source("in.tif", 1) + source("in.tif", 2), expression=formula)
    assert matches_stock(plugin, band) == (plugin.mode == "host")


@needs_expression
def test_squares_of_whole_numbers_run_anywhere(plugin):
    make_raster(noise(3, (2, *SHAPE), "uint16"), plugin.folder / "in.tif")
    sources = source("in.tif", 1) + source("in.tif", 2)
    formula = "sqrt((2 * B1 + 1)^2 + (B1 - B2)^2)"
    assert matches_stock(plugin, derived_band("expression", sources, expression=formula))


@needs_expression
@pytest.mark.parametrize("formula", ["floor(B1)", "b1", "B1 ** 2", "--B1", "NODATA", "B1 +", ""])
def test_what_stock_rejects_is_rejected_alike(plugin, formula):
    make_raster(noise(4, SHAPE, "uint8"), plugin.folder / "in.tif")
    band = derived_band("expression", source("in.tif"), expression=formula)
    path = str(write_vrt(plugin.folder / "f.vrt", SHAPE, band))
    with pytest.raises(RuntimeError) as stock:
        gdal.Open(path).ReadAsArray()
    with plugin.on(), pytest.raises(RuntimeError) as ours:
        gdal.Open(path).ReadAsArray()
    assert str(ours.value) == str(stock.value)


@needs_expression
@pytest.mark.parametrize(
    "options", ["", "--ot Float32", "--ot Int16 --nodata -1 --propagate-nodata"]
)
def test_gdal_raster_calc(plugin, options):
    if "nodata" in options and not HAS_3_12:
        pytest.skip("no nodata options before 3.12")
    make_raster(with_holes(noise(5, (3, 300, 300), "uint16"), 0), plugin.folder / "a.tif", 0)
    command = f"gdal raster calc -i A=../a.tif --calc '(A - A[1]) / 3' {options} -o out.tif"
    plugin.assert_command_matches(command, "pixelfunc")


def kernel_source(rng, path="in.tif", processing=""):
    size = rng.choice([1, 3, 3, 5, 9])
    weights = [0, 1, 1, -1, 2, 0.1234567890123]
    coefficients = " ".join(str(rng.choice(weights)) for _ in range(rng.choice([size, size**2])))
    inside = (
        f'{processing}<Kernel normalized="{rng.randrange(2)}"><Size>{size}</Size>'
        f"<Coefs>{coefficients}</Coefs></Kernel>"
    )
    return source(path, 1, "KernelFilteredSource", inside)


def test_random_kernels(plugin):
    rng = random.Random(3)
    functions = ["min", "max", "stddev", "median", "mode"]
    taken = 0
    for _ in range(150):
        write_input(plugin, rng, rng.choice([None, 7, 7]))
        processing = rng.choice(["", "", "<NODATA>7</NODATA>", "<ScaleRatio>1.1</ScaleRatio>"])
        processing += rng.choice(["", f"<Function>{rng.choice(functions)}</Function>"])
        data_type = rng.choice(["Float32"] * 12 + list(TYPES))
        band = plain_band(
            kernel_source(rng, "in.tif", processing), data_type, rng.choice([None, 7])
        )
        taken += matches_stock(plugin, band, rng.choice([None, *TYPES]))
    assert taken >= 90


@pytest.mark.parametrize("options", ["-co TILED=YES", "-ot Int16 -srcwin 9 9 250 270", "-of COG"])
def test_gdal_translate_of_a_kernel(plugin, options):
    make_raster(with_holes(noise(6, (300, 300), "uint8"), 0), plugin.folder / "in.tif", 0)
    write_vrt(plugin.folder / "f.vrt", (300, 300), plain_band(kernel_source(random.Random(0))))
    plugin.assert_command_matches(f"gdal_translate {options} ../f.vrt out.tif", "pixelfunc")


@needs_expression
def test_stock_and_own_functions_fuse(plugin):
    make_raster(noise(7, SHAPE, "uint16"), plugin.folder / "in.tif")
    bands = [
        derived_band("expression", source("in.tif"), "Byte", expression="B1 / 100.3"),
        plain_band(kernel_source(random.Random(0), "0.vrt")),
        derived_band("cuda_sobel", source("1.vrt"), "Int32"),
        derived_band("expression", source("2.vrt") + source("0.vrt"), expression="B1 + B2 / 3"),
    ]
    for level, band in enumerate(bands):
        path = write_vrt(plugin.folder / f"{level}.vrt", SHAPE, band)
    assert_same_pixels(gdal.Open(str(path)).ReadAsArray(), read(plugin, path))
    assert len(plugin.report()) == 1


def test_a_warped_source(plugin):
    """One of several bands is warped in blocks, whatever the request."""
    raster = make_raster(noise(9, (2, 99, 99), "uint8"), plugin.folder / "in.tif")
    size = {"width": SHAPE[1], "height": SHAPE[0]}
    gdal.Warp(str(plugin.folder / "w.vrt"), raster, dstSRS="EPSG:4326", **size)
    assert matches_stock(plugin, plain_band(kernel_source(random.Random(0), "w.vrt")))


@pytest.fixture
def blur(tmp_path):
    make_raster(noise(8, SHAPE, "uint8"), tmp_path / "in.tif")
    return write_vrt(tmp_path / "f.vrt", SHAPE, plain_band(kernel_source(random.Random(0))))


def test_verify_compares_with_stock(plugin, blur):
    assert_same_pixels(
        gdal.Open(str(blur)).ReadAsArray(), read(plugin, blur, GDAL_CUDA_VERIFY="YES")
    )
    assert [(job["verified"], job["different"]) for job in plugin.report()] == [(np.prod(SHAPE), 0)]


def test_the_self_test_passes(plugin, blur):
    names = [blur.name]
    if gdal_version() >= (3, 11):
        band = derived_band("expression", source("in.tif"), expression="B1 / 3")
        names.append(write_vrt(plugin.folder / "e.vrt", SHAPE, band).name)
    for name in names:
        done = plugin.run(f"gdal_translate {name} out.tif", GDAL_CUDA_SELF_TEST="YES")
        assert (done.returncode, done.stderr) == (0, "")
        plugin.assert_did("pixelfunc")


def test_auto_leaves_small_reads_to_stock(tmp_path, blur):
    plugin = Plugin("auto", tmp_path)
    assert plugin.run(f"gdal_translate {blur} out.tif").returncode == 0
    assert {(job["ran"], job["reason"]) for job in plugin.report()} == {
        ("stock", "too small to gain from the GPU")
    }


def test_a_truncated_source_gets_stocks_error(plugin, blur):
    file = plugin.folder / "in.tif"
    file.write_bytes(file.read_bytes()[:-500])
    command = f"gdal_translate -q {blur} out.tif"
    stock = Plugin("off", plugin.folder).run(command)
    ours = plugin.run(command)
    assert stock.returncode == 1
    assert (ours.returncode, ours.stderr) == (1, stock.stderr)


@needs_expression
@pytest.mark.parametrize("name", ["bands", "Bands"])
def test_a_source_named_like_the_keyword(plugin, name):
    make_raster(noise(1, (2, *SHAPE), "uint8"), plugin.folder / "in.tif")
    sources = source("in.tif", 1, name=name) + source("in.tif", 2, name="other")
    formula = f"max({name}, 1) + other"
    assert matches_stock(plugin, derived_band("expression", sources, expression=formula))


@needs_expression
@pytest.mark.parametrize("name", ["nan", "NaN", "NODATA", "_CENTER_X_"])
def test_a_source_named_like_a_variable_of_gdals_is_left_to_stock(plugin, name):
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "in.tif")
    band = derived_band("expression", source("in.tif", name=name), nodata=5, expression=f"{name}+1")
    assert not matches_stock(plugin, band)


@needs_expression
def test_an_argument_that_replaces_the_nodata_value_is_left_to_stock(plugin):
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "in.tif")
    settings = {"expression": "B1 + 1", "NoData": 1, "propagateNoData": "true"}
    assert not matches_stock(plugin, derived_band("expression", source("in.tif"), **settings))
