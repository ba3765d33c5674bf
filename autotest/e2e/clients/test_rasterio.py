"""rasterio from conda-forge, which shares osgeo's GDAL, and from PyPI, which brings its own."""

import os

import pytest
import rasterio_calls
from harness import ROOT
from operations import make_source

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "modules",
    [["rasterio"], ["rasterio", "osgeo.gdal"], ["osgeo.gdal", "rasterio"]],
    ids="-then-".join,
)
@pytest.mark.parametrize("environment", ["rasterio-wheel", "conda"])
def test_reproject_warped_vrt_and_read(plugin, child, environment, modules):
    prefix = ROOT / ".deps" / environment
    if not prefix.exists() and not os.environ.get("CI"):
        pytest.skip(f"there is no {prefix}: see docs/testing.md")
    make_source(child.folder / "source.tif")
    variables = {"PROJ_DATA": prefix / "share/proj"} if environment == "conda" else {}
    gdal_count = 1 if environment == "conda" else len(modules)
    python = prefix / "bin/python3"
    child(rasterio_calls.compare, plugin.mode, modules, gdal_count, python=python, **variables)
