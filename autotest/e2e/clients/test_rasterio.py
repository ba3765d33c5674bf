"""rasterio from conda-forge, which shares osgeo's GDAL, and from PyPI, which brings its own."""

import pytest
import rasterio_calls
import rasterio_clients
from environments import CLIENTS, installed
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
    prefix = installed(ROOT / ".deps" / environment)
    make_source(child.folder / "source.tif")
    variables = {"PROJ_DATA": prefix / "share/proj"} if environment == "conda" else {}
    gdal_count = 1 if environment == "conda" else len(modules)
    python = prefix / "bin/python3"
    child(rasterio_calls.compare, plugin.mode, modules, gdal_count, python=python, **variables)


@pytest.mark.parametrize("client", rasterio_clients.CALLS)
def test_packages_that_build_on_rasterio(plugin, child, client):
    make_source(child.folder / "source.tif", (3, 600, 700))
    python = installed(CLIENTS) / "bin/python3"
    child(rasterio_clients.compare, plugin.mode, [client], python=python)
