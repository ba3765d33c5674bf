"""MBTiles and GeoPackage: every row and pixel is stock's."""

import numpy as np
import pytest
from harness import assert_same_dataset, gdal_version, make_raster, noise, require_driver
from osgeo import gdal
from tiles import assert_same_tiles, make_classes, make_picture, run_both, tiles_in


def make_jpeg(path):
    make_picture(path.with_name("picture.tif"))
    gdal.Translate(str(path), str(path.with_name("picture.tif")), format="JPEG")


def make_grain(path):
    y, x = np.indices((90, 90))
    waves = 120 + 60 * np.sin(x / 19) * np.cos(y / 23)
    make_raster((waves + noise(1, (90, 90), "uint8") // 2).astype("uint8"), path)


SOURCES = {
    "rgb": make_picture,
    "rgba": lambda path: make_picture(path, 4, holes="alpha"),
    "black": lambda path: make_picture(path, holes=0),
    "gray": lambda path: make_picture(path, 1),
    "gray_alpha": lambda path: make_picture(path, 2, holes="alpha"),
    "web": lambda path: make_picture(path, epsg=3857),
    "web_gray": lambda path: make_picture(path, 1, epsg=3857),
    "classes": make_classes,
    "jpeg": make_jpeg,
    "grain": make_grain,  # its tiles grow by a search for matches
    "wide": lambda path: make_picture(path, 1, "uint16"),
}
WEB = "-co TILING_SCHEME=GoogleMapsCompatible"


@pytest.fixture(autouse=True)
def drivers():
    for name in "GPKG", "MBTiles", "PNG", "JPEG", "WEBP":
        require_driver(name)


def compare(plugin, source, command, output, overviews="", **settings):
    """Returns the plugin's jobs."""
    SOURCES[source](plugin.folder / "in.tif")
    command = f"{command} ../in.tif {output}" + f" && gdaladdo {overviews}" * bool(overviews)
    folders = run_both(plugin, command, **settings)
    assert_same_tiles(*(tiles_in(folder / output) for folder in folders))
    want, got = (gdal.Open(str(folder / output)) for folder in folders)
    assert (want.GetMetadata(), want.GetGeoTransform()) == (
        got.GetMetadata(),
        got.GetGeoTransform(),
    )
    assert_same_dataset(want, got)
    return plugin.report("tiles")


@pytest.mark.parametrize(
    ("source", "command", "output", "method"),
    [
        ("rgb", "gdal_translate -co TILE_FORMAT=JPEG", "out.mbtiles", "average"),
        ("rgb", "gdal_translate -co RESAMPLING=CUBIC -co BLOCKSIZE=100", "out.mbtiles", "cubic"),
        ("rgba", "gdal_translate -co TILE_FORMAT=WEBP -co QUALITY=40", "out.mbtiles", ""),
        ("gray", "gdal_translate -co TILE_FORMAT=JPEG", "out.mbtiles", "nearest"),
        ("web", "gdal_translate -co ZLEVEL=9", "out.mbtiles", "bilinear"),
        ("jpeg", "gdal_translate", "out.mbtiles", ""),
        ("grain", "gdal_translate", "out.mbtiles", ""),
        ("web_gray", "gdal_translate", "out.mbtiles", ""),
        ("web_gray", f"gdal_translate {WEB} -co TILE_FORMAT=WEBP", "out.gpkg", ""),
        ("rgba", f"gdal_translate {WEB}", "out.gpkg", "average"),
        ("rgb", "gdal_translate", "out.gpkg", "lanczos"),
        (
            "rgb",
            "gdal_translate -co TILE_FORMAT=JPEG -r cubic -outsize 80% 80%",
            "out.gpkg",
            "gauss",
        ),
        ("black", "gdal_translate -co BLOCKSIZE=128", "out.gpkg", "average"),
        ("gray_alpha", "gdal_translate -co BLOCKSIZE=64", "out.gpkg", "mode"),
        ("gray", "gdal_translate -co TILE_FORMAT=PNG", "out.gpkg", "rms"),
        ("rgb", "gdalwarp -t_srs EPSG:4326 -r cubic -dstalpha", "out.gpkg", "average"),
        ("rgb", "gdalwarp -t_srs EPSG:3857 -wm 1 -co TILE_FORMAT=JPEG", "out.gpkg", ""),
    ],
)
def test_tiles_and_overviews(plugin, source, command, output, method):
    jobs = compare(plugin, source, command, output, method and f"-r {method} {output} 2 4")
    plugin.assert_did("tiles")
    assert len(jobs) == 1 + bool(method)


@pytest.mark.parametrize(
    ("source", "command", "output", "words"),
    [
        ("classes", "gdal_translate -co RESAMPLING=NEAREST", "out.mbtiles", "palette"),
        ("rgb", "gdal_translate -co TILE_FORMAT=PNG8", "out.mbtiles", "palette"),
        ("wide", "gdalwarp -t_srs EPSG:3857", "out.gpkg", "elevations"),
    ],
)
def test_what_gdal_stores(plugin, source, command, output, words):
    (job,) = compare(plugin, source, command, output)
    assert job["ran"] == "stock" and words in job["reason"]


def test_on_an_unknown_release(plugin):
    overviews = "-r average out.gpkg 2"
    jobs = compare(
        plugin, "rgb", "gdal_translate", "out.gpkg", overviews, GDAL_CUDA_SELF_TEST="YES"
    )
    plugin.assert_did("tiles")
    assert len(jobs) == 2


def test_overviews_in_a_cache_that_parts_the_bands_are_stocks(plugin):
    overviews = "--config GDAL_CACHEMAX 100000 -r cubic out.gpkg 2 4"
    compare(plugin, "rgba", "gdal_translate", "out.gpkg", overviews)
    (job,) = plugin.report("overview")
    assert job["ran"] == "stock" and "cache" in job["reason"]


def test_overviews_made_again_are_stored_by_gdal(plugin):
    twice = "-r average out.mbtiles 2 && gdaladdo -r cubic out.mbtiles 2"
    jobs = compare(plugin, "rgb", "gdal_translate -co TILE_FORMAT=JPEG", "out.mbtiles", twice)
    assert len(jobs) == 2
    assert "has tiles already" in plugin.report("overview")[-1]["reason"]


def test_rows_are_in_order_over_several_transactions(plugin):
    command = "gdal_translate -co BLOCKSIZE=16 -co TILE_FORMAT=JPEG"
    compare(plugin, "rgb", command, "out.gpkg", GDAL_NUM_THREADS=4)
    plugin.assert_did("tiles")
    rows = list(tiles_in(plugin.folder / "plugin" / "out.gpkg"))
    assert len(rows) > 1000 and rows == sorted(rows)


@pytest.mark.parametrize("name", ["out.gpkg", "out.mbtiles"])
def test_overviews_of_pixels_that_are_not_flushed_yet(plugin, name):
    if name == "out.mbtiles" and gdal_version() < (3, 11):
        pytest.skip("stock raises errors here")

    def write(folder):
        folder.mkdir()
        driver = gdal.GetDriverByName("GPKG" if name == "out.gpkg" else "MBTiles")
        dataset = driver.Create(str(folder / name), 700, 560, 4, options=["TILE_FORMAT=JPEG"])
        dataset.SetProjection("EPSG:3857")
        pixel = 2 * 20037508.342789244 / 2**20
        dataset.SetGeoTransform((40 * pixel, pixel, 0, 70 * pixel, 0, -pixel))
        dataset.WriteArray(pixels)
        dataset.BuildOverviews("cubic", [2, 4])
        return dataset

    make_picture(plugin.folder / "in.tif", 4, holes="alpha")
    pixels = gdal.Open(str(plugin.folder / "in.tif")).ReadAsArray()
    want = write(plugin.folder / "stock")
    with plugin.on():
        got = write(plugin.folder / "plugin")
    assert_same_dataset(want, got)
    plugin.assert_did("tiles")


def open_new_table(folder, name):
    """Without alpha, since GDAL's check of a mask happens to flush."""
    if not (folder / "in.tif").exists():
        make_picture(folder / "in.tif", epsg=3857)
    gdal.Translate(str(folder / name), str(folder / "in.tif"), options="-co TILE_FORMAT=PNG")
    return gdal.OpenEx(str(folder / name), gdal.OF_UPDATE, open_options=["BAND_COUNT=3"])


@pytest.mark.parametrize("ending", ["gpkg", "mbtiles"])
def test_overviews_are_committed_when_the_call_returns(plugin, ending):
    want, got = (open_new_table(plugin.folder, f"{name}.{ending}") for name in ("want", "got"))
    want.BuildOverviews("AVERAGE", [2, 4])
    with plugin.on():
        got.BuildOverviews("AVERAGE", [2, 4])
    plugin.assert_did("tiles")
    assert_same_tiles(*(tiles_in(plugin.folder / f"{name}.{ending}") for name in ("want", "got")))


@pytest.mark.parametrize("ending", ["gpkg", "mbtiles"])
@pytest.mark.parametrize("is_written", [False, True])
def test_cached_blocks_of_an_overview_do_not_outlive_it(plugin, ending, is_written):
    want, got = (open_new_table(plugin.folder, f"{name}.{ending}") for name in ("want", "got"))
    for dataset in want, got:
        dataset.BuildOverviews("NONE", [2])
        level = dataset.GetRasterBand(1).GetOverview(0)
        level.Fill(9) if is_written else level.ReadAsArray()
    want.BuildOverviews("AVERAGE", [2])
    with plugin.on():
        got.BuildOverviews("AVERAGE", [2])
    plugin.assert_did("overview" if is_written else "tiles")
    for dataset in (want, got) * is_written:
        dataset.FlushCache()
    assert_same_dataset(want, got)


@pytest.mark.parametrize("driver", ["PNG", "JPEG", "WEBP"])
def test_tiles_whose_driver_is_missing_fail_as_in_stock(plugin, driver):
    make_picture(plugin.folder / "in.tif")
    command = f"GDAL_SKIP={driver} gdal_translate -q -co TILE_FORMAT={driver} ../in.tif out.gpkg"
    run_both(plugin, command, fails=True)
