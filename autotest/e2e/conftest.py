"""Loads the plugin into the test process, and offers the `plugin` fixture.

GDAL_CUDA_PLUGIN_DIR names the plugin's folder (default: build/gdalplugins). A test that takes
`plugin` runs once on the host back end and once on the GPU, where there is one.
"""

import ctypes
import os

import pytest
from harness import (
    DOUBLE_DIR,
    DOUBLE_IS_THE_GPU,
    PLUGIN_DIR,
    Plugin,
    gpu_present,
    library_path_with,
    require_driver,
)
from isolation import Child

os.environ["GDAL_DRIVER_PATH"] = str(PLUGIN_DIR)
os.environ["GDAL_CUDA_MODE"] = "off"
if DOUBLE_IS_THE_GPU:
    ctypes.CDLL(str(DOUBLE_DIR / "libcuda.so.1"))
    os.environ["LD_LIBRARY_PATH"] = library_path_with(DOUBLE_DIR)

from osgeo import gdal

gdal.UseExceptions()
gdal.AllRegister()
assert gdal.GetDriverByName("CUDA"), f"no plugin in {PLUGIN_DIR}"

needs_gpu = pytest.mark.skipif(not gpu_present(), reason="no GPU")
needs_real_gpu = pytest.mark.skipif(DOUBLE_IS_THE_GPU or not gpu_present(), reason="no GPU")


@pytest.fixture(params=["host", pytest.param("gpu", marks=[pytest.mark.gpu, needs_gpu])])
def plugin(request, tmp_path):
    return Plugin(request.param, tmp_path)


@pytest.fixture
def child(tmp_path):
    """Runs functions in new processes, which have the plugin and the machine's own driver."""
    return Child(tmp_path, GDAL_DRIVER_PATH=PLUGIN_DIR)


@pytest.fixture
def double(tmp_path):
    """The same with the CUDA double as the driver."""
    if not (DOUBLE_DIR / "libcuda.so.1").exists():
        pytest.skip("the CUDA double was not built")
    libraries = library_path_with(DOUBLE_DIR)
    return Child(tmp_path, GDAL_DRIVER_PATH=DOUBLE_DIR / "gdalplugins", LD_LIBRARY_PATH=libraries)


@pytest.fixture(params=["double", pytest.param("gpu", marks=[pytest.mark.gpu, needs_real_gpu])])
def cuda(request):
    """Once `double`, and once `child` where there is a GPU."""
    return request.getfixturevalue("double" if request.param == "double" else "child")


# Values of a test's parameters that call for a driver which a small GDAL lacks.
OPTIONAL_DRIVERS = {
    "out.png": "PNG",
    "out.jpg": "JPEG",
    "cut.jpg": "JPEG",
    "PNG": "PNG",
    "GPKG": "GPKG",
    "vsicurl": "HTTP",
}


def pytest_runtest_setup(item):
    for value in item.callspec.params.values() if hasattr(item, "callspec") else ():
        if isinstance(value, str) and value in OPTIONAL_DRIVERS:
            require_driver(OPTIONAL_DRIVERS[value])
    needs_the_card = item.get_closest_marker("gpu") and item.get_closest_marker("whole_card")
    if needs_the_card and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("needs the card to itself: autotest/run runs it after the others")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs kernels on a GPU")
    config.addinivalue_line("markers", "slow: the level that tests real clients and packages")
    config.addinivalue_line("markers", "whole_card: fills the card, or measures its memory")
