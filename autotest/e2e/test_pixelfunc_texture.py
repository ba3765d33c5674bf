"""cuda_texture against a worked example, co-occurrence matrices in numpy, and GRASS."""

import shutil

import numpy as np
import pytest
from harness import make_raster, noise, shell
from osgeo import gdal
from vrts import assert_close, derived_band, read, source, windows, with_holes, write_vrt

FEATURES = ["asm", "entropy", "idm", "contrast", "dissimilarity", "correlation"]
STEPS = {0: (1, 0), 45: (1, -1), 90: (0, -1), 135: (-1, -1)}


def texture(plugin, pixels, features=FEATURES, nodata=None, **arguments):
    make_raster(pixels, plugin.folder / "in.tif", nodata)
    bands = [
        derived_band("cuda_texture", source("in.tif"), feature=feature, **arguments)
        for feature in features
    ]
    return read(plugin, write_vrt(plugin.folder / "f.vrt", pixels.shape, *bands))


def features_of(window, dx, dy):
    """From the symmetric matrix's cells that are not zero."""
    size = len(window)
    first = window[-dy:, max(0, -dx) : size - max(0, dx)]
    second = window[: size + dy, max(0, dx) : size - max(0, -dx)]
    pairs = (first + 1j * second)[~np.isnan(first + second)]
    if not pairs.size:
        return [np.nan] * len(FEATURES)
    cells, counts = np.unique([*pairs, *(pairs.imag + 1j * pairs.real)], return_counts=True)
    i, j, p = cells.real, cells.imag, counts / counts.sum()
    mean = p @ i
    variance = p @ (i - mean) ** 2
    correlation = p @ ((i - mean) * (j - mean)) / variance if len(cells) > 1 else 0
    gaps = abs(i - j)
    return [p @ p, -p @ np.log2(p), p @ (1 / (1 + gaps**2)), p @ gaps**2, p @ gaps, correlation]


def reference(levels, size, distance=1, direction="all", partial=False):
    steps = STEPS.values() if direction == "all" else [STEPS[direction]]
    result = np.full((len(FEATURES), *levels.shape), np.nan)
    squares = windows(levels, size, "nan")
    for y, x in np.argwhere(~np.isnan(levels if partial else squares.sum((2, 3)))):
        each = [features_of(squares[y, x], dx * distance, dy * distance) for dx, dy in steps]
        result[:, y, x] = np.mean(each, 0)
    return result


@pytest.mark.parametrize(
    ("direction", "want"),
    [
        (0, [5 / 36, 2.918296, 37 / 60]),
        (45, [3 / 16, 2.5, 27 / 40]),
        (90, [5 / 36, 2.918296, 31 / 60]),
        (135, [7 / 32, 2.25, 21 / 40]),
        ("all", [0.171007, 2.646648, 0.583333]),
    ],
)
def test_worked_example(plugin, direction, want):
    pixels = np.array([[0, 0, 1], [0, 1, 3], [2, 1, 1]], "uint8")
    features = ["asm", "entropy", "idm", "alv", "stddev"]
    got = texture(plugin, pixels, features, size=3, levels=4, max=4, direction=direction)
    np.testing.assert_allclose(got[:, 1, 1], [*want, 8 / 9, 0.942809], atol=1e-6)
    assert np.isnan(got).sum() == 8 * len(features)


def test_flat_window(plugin):
    got = texture(plugin, np.full((7, 7), 90, "uint8"), [*FEATURES, "alv"])
    assert list(got[:, 3, 3]) == [1, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("levels", "arguments"),
    [
        (32, {"size": 7}),
        (256, {"size": 5, "distance": 2}),
        (3, {"size": 9, "distance": 8, "direction": 135}),
        (64, {"size": 3, "partial": True}),
        (2, {"size": 5, "distance": 3, "partial": True}),
    ],
)
def test_against_matrices(plugin, levels, arguments):
    share = 0.25 if "partial" in arguments else 0.003
    pixels = with_holes(noise(1, (70, 13), "int16") // 30, -9999, share)
    quantised = np.floor((pixels + 1000.0) * levels / 1900).clip(0, levels - 1)
    want = reference(np.where(pixels == -9999, np.nan, quantised), **arguments)
    got = texture(plugin, pixels, nodata=-9999, levels=levels, min=-1000, max=900, **arguments)
    for band in range(len(FEATURES)):
        assert_close(got[band], want[band], 1e-11)


def test_largest_window_does_not_overflow(plugin):
    pixels = np.full((101, 101), 255, "uint8")
    pixels[::9, ::7] = 0
    got = texture(plugin, pixels, size=101, levels=256)
    np.testing.assert_allclose(got[:, 50, 50], reference(1.0 * pixels, 101)[:, 50, 50], rtol=1e-10)


def test_bands_with_one_window_share_a_pass(plugin):
    texture(plugin, noise(2, (20, 20), "uint8"), FEATURES[:3])
    # One pass, and one step for each band to store its feature.
    assert [job["steps"] for job in plugin.report()] == [4]


def test_gdalinfo_gives_the_average_local_variance(plugin):
    pixels = with_holes(noise(3, (150, 300), "float32"), np.nan)
    want = np.var(windows(pixels, 3, "nan"), (2, 3))
    assert_close(texture(plugin, pixels, ["alv"]), want)
    info = plugin.run("gdalinfo -stats f.vrt").stdout
    plugin.assert_did("pixelfunc")
    assert float(info.split("STATISTICS_MEAN=")[1].split()[0]) == pytest.approx(np.nanmean(want))


@pytest.mark.skipif(not shutil.which("grass"), reason="GRASS (Debian: grass-core) is missing")
@pytest.mark.parametrize("levels", [4, 32])
def test_against_grass(plugin, levels):
    pixels = with_holes(noise(4, (40, 45), "uint8") % levels, 255, 0.004)
    make_raster(pixels, plugin.folder / "levels.tif", 255)
    names = {"asm": "ASM", "entropy": "Entr", "idm": "IDM", "contrast": "Contr"}
    names["correlation"] = "Corr"
    cases = [(3, 1), (5, 2), (7, 1)]
    script = ["r.in.gdal input=levels.tif output=levels"]
    for size, distance in cases:
        script += [
            f"r.texture input=levels output=t{size} size={size} distance={distance} "
            "method=asm,entr,idm,contrast,corr",
            f"i.group group=g{size} input={','.join(f't{size}_{n}' for n in names.values())}",
            f"r.out.gdal -c input=g{size} output=grass{size}.tif",
        ]
    (plugin.folder / "grass.sh").write_text("\n".join(script))
    command = "PATH=/usr/bin:$PATH grass --tmp-location levels.tif --exec bash -e grass.sh"
    done = shell(command, plugin.folder, HOME=plugin.folder)
    assert done.returncode == 0, done.stderr
    for size, distance in cases:
        want = gdal.Open(str(plugin.folder / f"grass{size}.tif")).ReadAsArray()
        got = texture(plugin, pixels, names, 255, size=size, distance=distance, max=32)
        if levels == 32:
            # GRASS takes the squared mean from a sum of products in float32, so with high levels
            # its own correlation is up to 1e-4 off the definition.
            np.testing.assert_allclose(got[4], want[4], rtol=0, atol=1e-4)
            want[4] = reference(np.where(pixels == 255, np.nan, pixels), size, distance)[5]
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
