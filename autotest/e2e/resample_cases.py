"""Random rasters for the tests of resampled reads and overviews."""

import os
import threading

import numpy as np
import pytest
from harness import gdal_version, make_raster, noise, shell
from operations import without_position
from osgeo import gdal

ALGORITHMS = {
    "bilinear": gdal.GRIORA_Bilinear,
    "cubic": gdal.GRIORA_Cubic,
    "cubicspline": gdal.GRIORA_CubicSpline,
    "lanczos": gdal.GRIORA_Lanczos,
    "average": gdal.GRIORA_Average,
    "rms": gdal.GRIORA_RMS,
    "mode": gdal.GRIORA_Mode,
    "gauss": gdal.GRIORA_Gauss,
}
TYPES = [
    "Byte",
    "Byte",
    "UInt16",
    "UInt16",
    "Float32",
    "Float32",
    "Int16",
    "UInt32",
    "Int32",
    "Float64",
    "Int64",
    "UInt64",
]
TYPES += ["Int8"] * (gdal_version() >= (3, 7)) + ["Float16"] * (gdal_version() >= (3, 11))

# The reasons for which a random case may rightly go to stock.
KNOWN_REFUSALS = (
    "this release",
    "64-bit integers or Float16",
    "GDAL makes so large a chunk",
    "with this nodata value, a blank block",
)


def seeds(count):
    """GDAL_CUDA_SWEEP=n runs n times as many cases."""
    return range(count * int(os.environ.get("GDAL_CUDA_SWEEP", "1")))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_pixels(rng, shape, type_name):
    """Noise, a few classes or small values, so that ties and collisions with nodata happen."""
    dtype = np.dtype({"Byte": "uint8", "Float16": "float32"}.get(type_name, type_name.lower()))
    pixels = noise(rng.integers(1 << 30), shape, dtype)
    style = pick(rng, ["noise", "noise", "classes", "small", "extreme"])
    if style == "classes":
        pixels = rng.choice(pixels.ravel()[:4], shape)
    elif style == "small":
        pixels = rng.integers(0, 4, shape).astype(dtype)
    elif style == "extreme" and dtype.kind == "f":
        limits = np.finfo("float16" if type_name == "Float16" else dtype)
        odd = np.array([np.nan, np.inf, -np.inf, limits.max, limits.min, limits.tiny, -0.0], dtype)
        pixels = np.where(rng.random(shape) < 0.02, rng.choice(odd, shape), pixels)
        pixels[..., :9, :9] = pick(rng, odd)
    return pixels


def random_holes(rng, shape):
    """True for scattered pixels, and for a block that may be nothing or everything."""
    height, width = shape[-2:]
    holes = rng.random(shape) < pick(rng, [0, 0.02, 0.4])
    holes[..., : int(height * pick(rng, [0, 0.3, 0.7, 1])), : int(width * pick(rng, [0.5, 1]))] = (
        True
    )
    return holes


def random_nodata(rng, dtype):
    if dtype.kind == "f":
        return pick(rng, [0, 1, -999, np.nan, np.nan, -np.inf])
    limits = np.iinfo(dtype if dtype.itemsize < 8 else f"{dtype.kind}4")
    return pick(rng, [0, 1, 2, int(limits.max), int(limits.min)])


def random_palette(rng):
    table = gdal.ColorTable()
    for index in range(256):
        table.SetColorEntry(index, (*map(int, rng.integers(0, 256, 3)), 255))
    return table


def random_raster(rng, path, method, size, options=()):
    """A GeoTIFF of random type, bands, blocks and mask, and words that describe it."""
    type_name = pick(rng, TYPES)
    masking = pick(rng, ["none", "none", "nodata", "nodata", "mask", "alpha", "nbits", "palette"])
    bands = pick(rng, [1, 1, 2, 3])
    options = [
        *options,
        *pick(rng, [[], ["TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=32"], ["INTERLEAVE=BAND"]]),
    ]
    if masking == "palette" and method not in ("average", "rms", "gauss", "mode", "nearest"):
        masking = "none"
    if masking in ("alpha", "nbits", "palette"):
        type_name = "Byte" if masking == "palette" else pick(rng, ["Byte", "UInt16"])
        bands = {"alpha": pick(rng, [2, 4]), "nbits": bands, "palette": 1}[masking]

    pixels = random_pixels(rng, (bands, size[1], size[0]), type_name)
    nodata = None
    if masking == "nodata" or (masking == "palette" and rng.random() < 0.5):
        nodata = random_nodata(rng, pixels.dtype)
        pixels[random_holes(rng, pixels.shape)] = nodata
    if masking == "alpha":
        options += ["ALPHA=YES", f"PHOTOMETRIC={'RGB' if bands == 4 else 'MINISBLACK'}"]
        pixels[-1][random_holes(rng, pixels.shape[1:])] = pick(rng, [0, 0, 200])
    if masking == "nbits":
        bits = pixels.itemsize * 8 - 3
        options.append(f"NBITS={bits}")
        pixels = np.minimum(pixels, 2**bits - 1)
    if masking == "palette":
        options.append("PHOTOMETRIC=PALETTE")

    make_raster(pixels, path, nodata, options, gdal_type=gdal.GetDataTypeByName(type_name))
    dataset = gdal.Open(str(path), gdal.GA_Update)
    if masking == "mask":
        dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
        valid = ~random_holes(rng, pixels.shape[1:])
        dataset.GetRasterBand(1).GetMaskBand().WriteArray(valid.astype("uint8") * 255)
    if masking == "palette":
        dataset.GetRasterBand(1).SetColorTable(random_palette(rng))
    return f"{method} {type_name} {bands}x{size} {masking} nodata={nodata} {options}"


def assert_did_or_refused(plugin, op, further_refusals=()):
    """Returns whether the plugin did all the work."""
    jobs = plugin.report(op)
    refusals = [job for job in jobs if job["reason"].startswith(KNOWN_REFUSALS + further_refusals)]
    if not refusals:
        plugin.assert_did(op)
    return not refusals


def make_scene(path, bands=3, size=(700, 500), nodata=None, options=("TILED=YES",), dtype="uint8"):
    """Noise, with a corner of nodata if there is such a value."""
    pixels = noise(1, (bands, size[1], size[0]), dtype)
    if nodata is not None:
        pixels[:, :150, :200] = nodata
    make_raster(pixels, path, nodata, options)
    return path


class Watcher:
    """A progress function that cancels once the job is past `cancel_at`."""

    def __init__(self, cancel_at=2):
        self.cancel_at = cancel_at
        self.shares = []
        self.threads = set()

    def __call__(self, share, message, data):
        self.shares.append(share)
        self.threads.add(threading.get_ident())
        return int(share < self.cancel_at)

    def assert_complete(self):
        assert self.shares == sorted(self.shares)
        assert len(set(self.shares)) > 2
        assert self.shares[-1] == pytest.approx(1)
        assert self.threads == {threading.get_ident()}


def failure_of(action):
    """The message with which a GDAL call fails."""
    with pytest.raises(RuntimeError) as raised:
        action()
    return str(raised.value)


def assert_truncation_fails_as_stock(plugin, command, op):
    """Runs a command on an in.tif that lacks its end."""
    source = make_scene(plugin.folder / "in.tif", options=["TILED=YES", "COMPRESS=DEFLATE"])
    source.write_bytes(source.read_bytes()[:-200000])
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert ours.returncode == stock.returncode != 0
    assert without_position(ours.stderr) == without_position(stock.stderr)
    assert "read" in plugin.report(op)[0]["reason"]
