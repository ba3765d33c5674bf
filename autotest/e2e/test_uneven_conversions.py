"""GDAL converts some floats in one way in its vector loop, and in another outside it: to Int16
before 3.13, and to Float16 since. The plugin's buffers are not laid out as stock's are."""

import numpy as np
import pytest
from harness import gdal_version, make_raster, noise
from osgeo import gdal
from vrts import with_holes

BELOW_A_HALF = np.nextafter(np.float32(0.5), np.float32(0))
OUTPUTS = ["-of MEM", "-co TILED=YES -co COMPRESS=DEFLATE", "-co INTERLEAVE=BAND", "-of COG"]


def floats_with(value):
    pixels = noise(1, (3, 61, 83), "int16").astype("float32") / 4
    return with_holes(pixels, value, 0.05)


@pytest.mark.parametrize("value", [np.nan, BELOW_A_HALF, -BELOW_A_HALF, 1e9])
@pytest.mark.parametrize("working_type", ["Int16", "Float32"])
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_warp_of_floats_to_int16(plugin, tmp_path, value, working_type, output):
    source = gdal.Translate(str(tmp_path / "in.tif"), make_raster(floats_with(value)))
    source.FlushCache()
    options = f"-r near -t_srs EPSG:3857 -wt {working_type} -ot Int16 {output}"
    want = gdal.Warp(str(tmp_path / "stock.tif"), source, options=options).ReadRaster()
    with plugin.on():
        got = gdal.Warp(str(tmp_path / "plugin.tif"), source, options=options)
    assert got.ReadRaster() == want
    is_uneven = (np.isnan(value) or value == BELOW_A_HALF) and gdal_version() < (3, 13)
    if is_uneven and working_type == "Int16":
        assert "place in memory" in plugin.report("warp")[0]["reason"]
    else:
        plugin.assert_did("warp")


def test_old_pixels_that_are_read_as_int16(plugin):
    source = make_raster(with_holes(noise(2, (3, 61, 83), "int16"), 7, 0.5))
    want, got = make_raster(floats_with(np.nan)), make_raster(floats_with(np.nan))
    options = "-r bilinear -wt Int16 -srcnodata 7"
    gdal.Warp(want, source, options=options)
    with plugin.on():
        gdal.Warp(got, source, options=options)
    assert got.ReadRaster() == want.ReadRaster()
    plugin.assert_did("warp")


@pytest.mark.parametrize("options", ["-ot Float16", "-wt Float16 -ot Float32"])
def test_doubles_are_narrowed_to_halves_as_by_stock(plugin, options):
    if gdal_version() < (3, 13):
        pytest.skip("this GDAL has no vector loop for Float16")
    # By way of a float this is a tie, and rounds down.
    source = make_raster(np.full((7, 21, 19), 6418 + 2.0**-20))
    options = f"-of MEM -r bilinear -ts 23 17 {options}"
    want = gdal.Warp("", source, options=options).ReadRaster()
    with plugin.on():
        assert gdal.Warp("", source, options=options).ReadRaster() == want
    if "-wt Float16" in options:
        assert "place in memory" in plugin.report("warp")[0]["reason"]
    else:
        plugin.assert_did("warp")
