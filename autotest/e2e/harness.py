"""Runs GDAL with and without the plugin, and compares the results."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PLUGIN_DIR = Path(os.environ.get("GDAL_CUDA_PLUGIN_DIR", ROOT / "build/gdalplugins")).resolve()
# With the double's own plugin under test, the double stands in for the GPU.
DOUBLE_IS_THE_GPU = (PLUGIN_DIR.parent / "libcuda.so.1").exists()
DOUBLE_DIR = PLUGIN_DIR.parent / ("." if DOUBLE_IS_THE_GPU else "autotest/cuda_double")


def gpu_present():
    return DOUBLE_IS_THE_GPU or Path("/dev/nvidiactl").exists()


def has_avx2():
    return "avx2" in Path("/proc/cpuinfo").read_text().split()


def library_path_with(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))


def loaded_library(name):
    words = Path("/proc/self/maps").read_text().split()
    return Path(next(word for word in words if f"/{name}.so" in word))


def libgdal_path():
    return loaded_library("libgdal")


def require_driver(name):
    """Skips the test on a GDAL that was built without the driver."""
    import pytest
    from osgeo import gdal

    if not gdal.GetDriverByName(name):
        pytest.skip(f"this GDAL has no {name} driver")


def gdal_version():
    from osgeo import gdal

    number = int(gdal.VersionInfo())
    return number // 1000000, number // 10000 % 100, number // 100 % 100


@contextlib.contextmanager
def config(**options):
    """Sets GDAL configuration options for the length of a block."""
    from osgeo import gdal

    for key, value in options.items():
        gdal.SetConfigOption(key, str(value))
    try:
        yield
    finally:
        for key in options:
            gdal.SetConfigOption(key, None)


class Plugin:
    """One back end. Outside `on()` the plugin is off, so GDAL calls give stock's results."""

    def __init__(self, mode, folder):
        self.mode = mode
        self.folder = folder
        self.report_path = folder / "report.jsonl"

    def _settings(self, options):
        self.report_path.unlink(missing_ok=True)
        settings = {"GDAL_CUDA_MODE": self.mode, "GDAL_CUDA_REPORT": self.report_path, **options}
        return {key: str(value) for key, value in settings.items()}

    def on(self, **options):
        """Switches the plugin on in this process, with an empty report."""
        return config(**self._settings(options))

    def run(self, command, cwd=None, **options):
        """Runs a shell command with the plugin, with an empty report."""
        settings = self._settings({"GDAL_DRIVER_PATH": PLUGIN_DIR, **options})
        return shell(command, cwd or self.folder, **settings)

    def report(self, op=None):
        text = self.report_path.read_text() if self.report_path.exists() else ""
        return [line for line in map(json.loads, text.splitlines()) if op in (None, line["op"])]

    def assert_did(self, op):
        """The back end computed every pixel of every `op` job, and there was one."""
        jobs = self.report(op)
        assert jobs, f"no {op} job in the report"
        for job in jobs:
            assert (job["ran"], job["stock_pixels"]) == (self.mode, 0), job

    def assert_command_matches(self, command, op, **options):
        """Runs a command that writes out.tif, in two folders below this one, and compares."""
        folders = [self.folder / "stock", self.folder / "plugin"]
        for folder in folders:
            folder.mkdir()
        stock = shell(command, folders[0])
        ours = self.run(command, folders[1], **options)
        assert stock.returncode == 0, stock.stderr
        # On a busy machine, GDAL's progress ends with the time taken.
        printed = [re.sub(r"done in [\d:]+", "done", each.stdout) for each in (ours, stock)]
        assert (ours.returncode, printed[0], ours.stderr) == (0, printed[1], stock.stderr), ours
        assert_same_dataset(folders[0] / "out.tif", folders[1] / "out.tif")
        self.assert_did(op)


def shell(command, cwd, **variables):
    """Runs a shell command. The plugin is not loaded unless `variables` say so."""
    inherited = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("GDAL_DRIVER_PATH", "GDAL_CUDA_MODE"))
    }
    env = {**inherited, **{key: str(value) for key, value in variables.items()}}
    return subprocess.run(
        ["bash", "-c", command], cwd=cwd, env=env, text=True, capture_output=True, timeout=300
    )


def noise(seed, shape, dtype):
    """Seeded values over an integer type's whole range, or about ±1000 for floats."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values = rng.uniform(-1000, 1000, shape)
    return (values + 1j * rng.uniform(-1000, 1000, shape) if dtype.kind == "c" else values).astype(
        dtype
    )


def make_raster(
    pixels,
    path="",
    nodata=None,
    options=(),
    epsg=32633,
    transform=(300000, 10, 0, 5300040, 0, -10),
    gdal_type=None,
):
    """A georeferenced dataset of (bands, rows, columns) pixels: a GeoTIFF at `path`, else MEM."""
    from osgeo import gdal, gdal_array, osr

    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    bands, height, width = pixels.shape
    gdal_type = gdal_type or gdal_array.NumericTypeCodeToGDALTypeCode(pixels.dtype.type)
    driver = gdal.GetDriverByName("GTiff" if path else "MEM")
    dataset = driver.Create(str(path), width, height, bands, gdal_type, list(options))
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(epsg)
    dataset.SetProjection(crs.ExportToWkt())
    dataset.SetGeoTransform(transform)
    for number, plane in enumerate(pixels, 1):
        if nodata is not None:
            dataset.GetRasterBand(number).SetNoDataValue(nodata)
        dataset.GetRasterBand(number).WriteArray(plane)
    if not path:
        return dataset
    del dataset
    return gdal.Open(str(path))


def assert_same_pixels(want, got, label="pixels"):
    """Exact equality, with NaN equal to NaN. Names the first pixel that differs."""
    assert (want.shape, want.dtype) == (got.shape, got.dtype), label
    unequal = (want != got) & ~((want != want) & (got != got))
    if unequal.any():
        at = tuple(int(i) for i in np.argwhere(unequal)[0])
        first = f"at {at} stock {want[at]!r}, plugin {got[at]!r}"
        raise AssertionError(f"{label}: {unequal.sum()} of {want.size} differ; {first}")


def assert_same_dataset(want, got):
    """Compares every band, mask and overview of two datasets or files."""
    from osgeo import gdal

    want, got = (d if isinstance(d, gdal.Dataset) else gdal.Open(str(d)) for d in (want, got))
    assert want.RasterCount == got.RasterCount
    for number in range(1, want.RasterCount + 1):
        bases = want.GetRasterBand(number), got.GetRasterBand(number)
        assert bases[0].GetOverviewCount() == bases[1].GetOverviewCount()
        for level in range(-1, bases[0].GetOverviewCount()):
            a, b = (base if level < 0 else base.GetOverview(level) for base in bases)
            label = f"band {number} level {level + 1}"
            assert_same_pixels(a.ReadAsArray(), b.ReadAsArray(), label)
            assert_same_pixels(
                a.GetMaskBand().ReadAsArray(), b.GetMaskBand().ReadAsArray(), f"mask of {label}"
            )


def assert_valid_cog(path):
    import pytest

    validator = pytest.importorskip("osgeo_utils.samples.validate_cloud_optimized_geotiff")
    assert validator.validate(str(path), full_check=True)[:2] == ([], [])
