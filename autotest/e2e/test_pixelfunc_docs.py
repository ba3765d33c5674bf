"""The manual's examples run, and give the pictures beside them."""

import re
import runpy

import numpy as np
import pytest
from harness import ROOT, require_driver
from osgeo import gdal

PICTURES = ROOT / "docs/pixel-functions"
DRAW = runpy.run_path(str(PICTURES / "draw.py"))
PAGE = DRAW["PAGE"].read_text()
NAMES = [name for name, _ in DRAW["EXAMPLE"].findall(PAGE)]


@pytest.mark.parametrize("name", NAMES)
def test_example_gives_its_picture(plugin, name):
    require_driver("PNG")
    DRAW["write_examples"](plugin.folder)
    with plugin.on():
        got = DRAW["picture"](plugin.folder / f"{name}.vrt")
    plugin.assert_did("pixelfunc")
    assert len(plugin.report()) == 1
    want = gdal.Open(str(PICTURES / f"{name}.png")).ReadAsArray()
    np.testing.assert_allclose(1.0 * got, want, atol=1)


def test_every_function_has_an_example():
    catalogue = (ROOT / "gdalplugin/ops/pixelfunc/functions/catalogue.c").read_text()
    shown = set(re.findall(r"<PixelFunctionType>(\w+)", PAGE))
    assert shown == set(re.findall(r'"(cuda_\w+)"', catalogue))
    assert len(NAMES) == PAGE.count("```xml")
