"""What the tests of clients and packages share."""

import os

import pytest
from harness import PLUGIN_DIR, ROOT, shell

CLIENTS = ROOT / ".deps/rasterio-clients"
CONDA = ROOT / ".deps/conda"
GDAL_CUDA = PLUGIN_DIR.parent / "gdal-cuda"


def installed(path):
    if not path.exists() and not os.environ.get("CI"):
        pytest.skip(f"there is no {path}: see docs/testing.md")
    return path


def succeed(command, folder, **variables):
    result = shell(command, folder, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
