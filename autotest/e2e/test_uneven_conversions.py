"""GDAL converts some floats in one way in its vector loop, and in another outside it: to Int16
before 3.13, and to Float16 since. The plugin's buffers are not laid out as stock's are."""

import numpy as np
import pytest
from harness import gdal_version, make_raster, noise
from osgeo import gdal
from vrts import with_holes

BELOW_A_HALF = np.nextafter(np.float32(0.5), np.float32(0))
OUTPUTS = ["-of MEM", "-co TILED=YES -co COMPRESS=DEFLATE", "-co INTERLEAVE=BAND", "-of COG"]


def floats_with(value, bands=3):
    pixels = noise(1, (bands, 61, 83), "int16").astype("float32") / 4
    return with_holes(pixels, value, 0.05)


def assert_left_only_uneven_floats(plugin):
    """Where GDAL writes each chunk, even those are warped by the plugin."""
    for line in plugin.report("warp"):
        assert not line["stock_pixels"] or "place in memory" in line["reason"]
    assert plugin.report("warp")


@pytest.mark.parametrize("value", [np.nan, BELOW_A_HALF, -BELOW_A_HALF, 1e9])
@pytest.mark.parametrize("working_type", ["Int16", "Float32"])
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("bands", [1, 3])
def test_a_warp_of_floats_to_int16(plugin, tmp_path, value, working_type, output, bands):
    source = gdal.Translate(str(tmp_path / "in.tif"), make_raster(floats_with(value, bands)))
    source.FlushCache()
    options = f"-r near -t_srs EPSG:3857 -wt {working_type} -ot Int16 {output}"
    want = gdal.Warp(str(tmp_path / "stock.tif"), source, options=options).ReadRaster()
    with plugin.on():
        got = gdal.Warp(str(tmp_path / "plugin.tif"), source, options=options)
    assert got.ReadRaster() == want
    is_uneven = (np.isnan(value) or value == BELOW_A_HALF) and gdal_version() < (3, 13)
    if is_uneven and (working_type == "Int16" or (bands == 1 and "COG" not in output)):
        assert "place in memory" in plugin.report("warp")[0]["reason"]
    elif is_uneven and bands == 1:
        assert_left_only_uneven_floats(plugin)
    else:
        plugin.assert_did("warp")


@pytest.mark.parametrize("threads", ["", "-multi"])
@pytest.mark.parametrize("output", [*OUTPUTS, "-co TILED=YES -co COMPRESS=LERC -co MAX_Z_ERROR=2"])
@pytest.mark.parametrize("count, bands", [(1, 1), (1, 2), (2, 1)])
def test_uneven_floats_that_come_late(plugin, tmp_path, threads, output, count, bands):
    """The last of the sources has them in its last rows, so much is written by then."""
    sources = []
    for index in range(count):
        pixels = with_holes(noise(index, (bands, 900, 700), "int16").astype("float32") / 4, 7, 0.1)
        if index == count - 1:
            pixels[:, -30:] = with_holes(pixels[:, -30:], np.nan, 0.2)
        sources.append(make_raster(pixels, nodata=7))
    options = f"-r bilinear -t_srs EPSG:3857 -wt Float32 -ot Int16 -wm 1 {threads} {output}"
    want = gdal.Warp(str(tmp_path / "stock.tif"), sources, options=options)
    with plugin.on():
        got = gdal.Warp(str(tmp_path / "plugin.tif"), sources, options=options)
    for dataset in want, got:
        dataset.FlushCache()
    assert got.ReadRaster() == want.ReadRaster()
    if gdal_version() < (3, 13) and bands == 1 and "LERC" not in output:
        assert_left_only_uneven_floats(plugin)
        lines = plugin.report("warp")
        assert any(line["bytes_down"] for line in lines)
        assert "COG" in output or any(line["stock_pixels"] for line in lines)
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
