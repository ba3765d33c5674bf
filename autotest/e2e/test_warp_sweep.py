"""Seeded random warps, compared with stock bit for bit.

GDAL_CUDA_SWEEP=first:end runs other seeds than the usual ones.
"""

import os

import numpy as np
import pytest
from harness import assert_same_pixels, gdal_version, make_raster, noise
from isolation import plugin_here
from osgeo import gdal

POINT_METHODS = ["near", "bilinear", "cubic", "cubicspline", "lanczos"]
AREA_METHODS = ["average", "rms", "mode", "min", "max", "med", "q1", "q3"]
COMMON_TYPES = ["uint8", "uint16", "int16", "float32"]
OTHER_TYPES = ["int32", "uint32", "int64", "uint64", "float64", "complex64", "complex128"]
if gdal_version() >= (3, 7, 0):
    OTHER_TYPES.append("int8")
SEEDS = range(*map(int, os.environ.get("GDAL_CUDA_SWEEP", "0:300").split(":")))
SEEDS_PER_TEST = 25


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_pixels(rng, dtype, bands, height, width):
    """Noise, or a few classes, which give ties and results that land on nodata."""
    if rng.random() < 0.35:
        lowest = 0 if np.dtype(dtype).kind == "u" else -2
        return rng.integers(lowest, lowest + 6, (bands, height, width)).astype(dtype)
    return noise(rng.integers(1 << 30), (bands, height, width), dtype)


def holes(rng, shape):
    """Specks and one rectangle; the rest of the image stays clean, so chunks differ."""
    mask = rng.random(shape) < pick(rng, [0, 0.002, 0.3])
    top, left = rng.integers(shape[-2]), rng.integers(shape[-1])
    mask[..., top : top + 15, left : left + 20] = True
    return mask


def random_source(rng, method, dtype):
    """Returns the dataset, and the gdalwarp arguments that its masks ask for."""
    height, width = (int(pick(rng, [1, 2, 5, 40, 90, 130, 130, 210])) for _ in range(2))
    mask = pick(rng, ["none", "none", "nodata", "nodata", "alpha", "band", "both"])
    has_alpha = mask in ("alpha", "both") and np.dtype(dtype).kind != "c"
    bands = int(pick(rng, [1, 1, 2, 3, 4]))
    pixels = random_pixels(rng, dtype, bands + has_alpha, height, width)
    is_float = np.dtype(dtype).kind == "f"
    nodata = pick(rng, [0, 3, np.nan if is_float else 1]) if mask in ("nodata", "both") else None
    if nodata is not None:
        pixels[:bands][holes(rng, pixels[:bands].shape)] = nodata
    elif is_float and method not in ("med", "q1", "q3") and rng.random() < 0.3:
        pixels[0][rng.random((height, width)) < 0.01] = pick(rng, [np.nan, np.inf])
    arguments = []
    if has_alpha:
        faded = holes(rng, (height, width))
        pixels[-1] = np.where(faded, rng.integers(0, 3, faded.shape) * 33, 100)
        arguments += ["-srcalpha", "-wo", "SRC_ALPHA_MAX=100"]
    turn = pick(rng, [0, 0, 0, 1.5, 8])
    dataset = make_raster(pixels, nodata=nodata, transform=(3e5, 10, turn, 5300040, turn, -10))
    if mask == "band" or (mask == "nodata" and rng.random() < 0.15):
        dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
        valid = ~holes(rng, (height, width))
        dataset.GetRasterBand(1).GetMaskBand().WriteArray(valid.astype("uint8") * 255)
    if nodata is not None and rng.random() < 0.5:
        arguments += ["-wo", f"UNIFIED_SRC_NODATA={pick(rng, ['YES', 'NO', 'PARTIAL'])}"]
    return dataset, arguments


def random_grid(rng, source):
    if rng.random() < 0.6:
        factor = pick(rng, [0.13, 0.3, 0.48, 0.7, 0.96, 1.4])
        sides = (source.RasterXSize, source.RasterYSize)
        size = [str(max(1, int(side * factor * rng.uniform(0.8, 1.25)))) for side in sides]
        return ["-t_srs", pick(rng, ["EPSG:4326", "EPSG:3857", "EPSG:3035"]), "-ts", *size]
    # Aligned grids put positions on exact ties.
    step = pick(rng, [5, 10, 15, 20, 30, 50, 170])
    left, top = 3e5 + pick(rng, [0, -30, 5, 12]), 5300040 + pick(rng, [0, 20, 5])
    extent = (
        left,
        top - 10 * source.RasterYSize - step,
        left + 10 * source.RasterXSize + step,
        top,
    )
    return ["-tr", str(step), str(step), "-te", *map(str, extent)]


def random_cutline(rng, source):
    corners = [(-0.1, 0.05), (0.9, -0.2), (1.3, 1.2), (0.5, 0.7), (0.05, 0.95), (-0.1, 0.05)]
    ring = ",".join(f"{x * source.RasterXSize} {y * source.RasterYSize}" for x, y in corners)
    arguments = ["-wo", f"CUTLINE=POLYGON(({ring}))"]
    return arguments + pick(rng, [[], [], ["-wo", "CUTLINE_BLEND_DIST=2.5"]])


def random_job(seed, method=None, dtype=None):
    rng = np.random.default_rng(seed)
    method = method or pick(rng, POINT_METHODS if rng.random() < 0.65 else AREA_METHODS)
    dtype = dtype or pick(rng, COMMON_TYPES if rng.random() < 0.7 else OTHER_TYPES)
    if method in AREA_METHODS[2:] and dtype.startswith("complex"):
        dtype = "float64"
    source, arguments = random_source(rng, method, dtype)
    # Stock's own threads would raise their warnings past this thread's handler.
    arguments += ["-r", method, *random_grid(rng, source), "-wo", "NUM_THREADS=1"]
    extras = [
        (0.25, ["-dstalpha"] if dtype != "int8" else []),
        (0.2, ["-dstnodata", pick(rng, ["2", "0", "None"])]),
        (0.35, ["-wm", "100001"]),
        (0.2, ["-et", pick(rng, ["0", "0.001", "2"])]),
        (0.1, random_cutline(rng, source)),
        (0.05, ["-wo", "SRC_COORD_PRECISION=0.25"]),
        (0.05, ["-wo", "XSCALE=0.4", "-wo", "YSCALE=0.07"]),
        (0.05, ["-wo", "USE_GENERAL_CASE=YES"] if method in POINT_METHODS else []),
        (0.05, ["-wo", f"MODE_TIES={pick(rng, ['MIN', 'MAX'])}"] * (gdal_version() >= (3, 11, 0))),
        (0.05, ["-wo", "INIT_DEST=7,1"]),
    ]
    for chance, extra in extras:
        arguments += extra if rng.random() < chance else []
    settings = {"GDAL_CUDA_MEMORY": pick(rng, ["1MB", "64MB", "1GB"])}
    settings["GDAL_CUDA_AVX2"] = ["YES", "NO"][seed % 2]  # without it, the host runs the GPU's code
    return source, arguments, rng.random() < 0.3, settings


def warp(source, arguments, twice):
    """The pixels and the distinct messages. The second warp blends onto the first."""
    messages = set()
    gdal.PushErrorHandler(lambda level, number, text: messages.add(text))
    try:
        output = gdal.Warp("", source, options=["-of", "MEM", *arguments])
        if twice:
            shifted = gdal.GetDriverByName("MEM").CreateCopy("", source)
            transform = list(source.GetGeoTransform())
            transform[0] += 33
            shifted.SetGeoTransform(transform)
            gdal.Warp(output, shifted, options=without_grid(arguments))
    finally:
        gdal.PopErrorHandler()
    return output.ReadAsArray(), messages


def without_grid(arguments):
    lengths = {"-ts": 3, "-tr": 3, "-te": 5, "-t_srs": 2}
    kept, at = [], 0
    while at < len(arguments):
        kept += [] if arguments[at] in lengths else [arguments[at]]
        at += lengths.get(arguments[at], 1)
    return kept


@pytest.mark.parametrize("first", SEEDS[::SEEDS_PER_TEST])
def test_random_warps_match_stock(plugin, first):
    for seed in range(first, min(first + SEEDS_PER_TEST, SEEDS.stop)):
        source, arguments, twice, settings = random_job(seed)
        label = f"seed {seed}: {' '.join(arguments)}"
        want, stock_messages = warp(source, arguments, twice)
        with plugin.on(**settings):
            got, messages = warp(source, arguments, twice)
        assert_same_pixels(want, got, label)
        assert messages == stock_messages, label
        jobs = plugin.report("warp")
        assert all((job["ran"], job["stock_pixels"]) == (plugin.mode, 0) for job in jobs), (
            label,
            jobs,
        )
        assert jobs or not want.any() or np.all(want == want.flat[0]) or np.isnan(want).all(), label


@pytest.mark.parametrize("first", SEEDS[: len(SEEDS) // 5 : SEEDS_PER_TEST])
def test_random_sums_differ_only_by_the_order_of_addition(plugin, first):
    for seed in range(first, first + SEEDS_PER_TEST):
        source, arguments, twice, settings = random_job(seed, "sum", "float64")
        want, _ = warp(source, arguments, twice)
        with plugin.on(**settings):
            got, _ = warp(source, arguments, twice)
        label = f"seed {seed}: {' '.join(arguments)}"
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-9, err_msg=label)
        jobs = plugin.report("warp")
        assert all(job["ran"] == plugin.mode for job in jobs), (label, jobs)


def sum_on_a_tiny_card():
    plugin = plugin_here("gpu")
    source, arguments, twice, _ = random_job(13, "sum", "float64")
    with plugin.on(GDAL_CUDA_MEMORY="1MB"):
        warp(source, arguments, twice)
    plugin.assert_did("warp")


def test_idle_slabs_are_given_up_when_the_card_is_full(double):
    """The strips of this job have many sizes, so each leaves a slab that the next cannot use."""
    double(sum_on_a_tiny_card, CUDA_DOUBLE_MEMORY=1_000_000)
