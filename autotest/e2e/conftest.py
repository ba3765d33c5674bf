"""Loads the plugin into the test process, and offers the `plugin` fixture.

GDAL_CUDA_PLUGIN_DIR names the plugin's folder (default: build/gdalplugins). A test that takes
`plugin` runs once on the host back end and once on the GPU, where there is one.
"""

import os

import pytest
from harness import PLUGIN_DIR, Plugin, gpu_present

os.environ["GDAL_DRIVER_PATH"] = str(PLUGIN_DIR)
os.environ["GDAL_CUDA_MODE"] = "off"

from osgeo import gdal  # noqa: E402

gdal.UseExceptions()
gdal.AllRegister()
assert gdal.GetDriverByName("CUDA"), f"no plugin in {PLUGIN_DIR}"

needs_gpu = pytest.mark.skipif(not gpu_present(), reason="no GPU")


@pytest.fixture(params=["host", pytest.param("gpu", marks=[pytest.mark.gpu, needs_gpu])])
def plugin(request, tmp_path):
    return Plugin(request.param, tmp_path)


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs kernels on a GPU")
