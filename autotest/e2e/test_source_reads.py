"""Every operation reads what stock reads, and no more often than the format allows."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import (
    assert_same_pixels,
    config,
    gdal_version,
    make_raster,
    noise,
    require_driver,
    shell,
)
from osgeo import gdal
from vrts import plain_band, source, with_holes, write_vrt


def half_a_pixel_off(name):
    transform = (300000 + 6005, 10, 0, 5300040 - 15, 0, -10)
    make_raster(noise(2, (2, 700, 300), "int16") % 256, "east.tif", transform=transform)
    return gdal.BuildVRT(name, ["in.tif", "east.tif"], options="-r bilinear")


def nested(name):
    gdal.BuildVRT("inner.vrt", ["in.tif"], options="-tr 13 13 -r bilinear")
    return gdal.Translate(name, "inner.vrt", options="-scale 0 255 10 200")


VRTS = {
    "nearest": lambda name: gdal.BuildVRT(name, ["in.tif"], options="-tr 7 7"),
    "average": lambda name: gdal.BuildVRT(name, ["in.tif"], options="-tr 7 7 -r average"),
    "warped": lambda name: gdal.Warp(name, "in.tif", options="-t_srs EPSG:4326"),
    "off the grid": half_a_pixel_off,
    "scaled alpha": lambda name: gdal.Translate(
        name, "in.tif", options="-scale 0 255 10 200 -colorinterp_2 alpha"
    ),
    "nested": nested,
}


def warp(name):
    options = "-of MEM -r bilinear -t_srs EPSG:3857 -ts 500 400 -wm 1"
    return gdal.Warp("", name, options=options).ReadAsArray()


def overviews(name):
    Path(f"{name}.ovr").unlink(missing_ok=True)
    gdal.Open(name).BuildOverviews("mode", [2, 4])
    dataset = gdal.Open(name)
    return dataset.GetRasterBand(1).GetOverview(0).ReadAsArray()


def resize(name):
    return gdal.Translate("", name, options="-of MEM -r cubic -outsize 40% 40%").ReadAsArray()


@pytest.mark.parametrize("operation", [warp, overviews, resize])
@pytest.mark.parametrize("kind", VRTS)
def test_a_vrt_whose_pixels_depend_on_the_request(plugin, monkeypatch, kind, operation):
    monkeypatch.chdir(plugin.folder)
    make_raster(noise(1, (2, 760, 700), "int16") % 256, "in.tif")
    VRTS[kind]("in.vrt")
    want = operation("in.vrt")
    with plugin.on(GDAL_CUDA_MEMORY=8):
        got = operation("in.vrt")
    assert_same_pixels(want, got)
    assert any(job["pixels"] for job in plugin.report()) or operation is resize
    assert plugin.report()


@pytest.mark.parametrize("kind", ["Int16", "Int32"])
@pytest.mark.parametrize("odd", [np.nan, -np.inf, 3e38, 5])
def test_floats_that_pass_through_a_vrt_of_integers(plugin, monkeypatch, kind, odd):
    monkeypatch.chdir(plugin.folder)
    make_raster(with_holes(noise(1, (90, 100), "float64"), odd, 0.1), "in.tif")
    gdal.BuildVRT("inner.vrt", ["in.tif"], options="-tr 13 13")
    gdal.Translate("in.vrt", "inner.vrt", options=f"-scale 0 100 5 90 -ot {kind}")

    def run():
        band = (dataset := gdal.Open("in.vrt")).GetRasterBand(1)
        levels = gdal.Translate("", dataset, options="-of MEM -outsize 50% 50%")
        gdal.RegenerateOverview(band, levels.GetRasterBand(1), "cubic")
        return levels.ReadAsArray()

    want = run()
    with plugin.on():
        assert_same_pixels(want, run())
    if np.isfinite(odd) or gdal_version() >= (3, 8):  # later VRTs convert to their own type
        plugin.assert_did("overview")
    else:
        assert "turns NaN into integers" in plugin.report("overview")[0]["reason"]


@pytest.mark.parametrize("method", ["cubic", "average"])
def test_a_warped_vrt_with_overviews(plugin, method):
    make_raster(noise(1, (300, 300), "uint8"), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        "gdalwarp -q -t_srs EPSG:4326 -ts 600 600 ../in.tif w.vrt && gdaladdo -q w.vrt 2 4 && "
        f"gdal_translate -q -r {method} -outsize 40% 40% w.vrt out.tif",
        "warp",
    )


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


SOUTH_UP = "-a_ullr 300000 5290000 310000 5300000"
WORLD = "-a_srs EPSG:4326 -a_ullr -180 90 180 60"
POLAR = "-t_srs EPSG:3413 -te -2.3e6 -2.3e6 2.3e6 2.3e6"


@pytest.mark.parametrize(
    ("driver", "shape", "making", "warping"),
    [
        ("JPEG", (3, 1800, 1800), "", "-t_srs EPSG:3035"),
        ("PNG", (1, 3000, 3000), SOUTH_UP, ""),
        ("GTiff", (1, 3000, 3000), f"{SOUTH_UP} -co COMPRESS=LZW -co BLOCKYSIZE=3000", ""),
        ("GTiff", (1, 500, 2400), f"{WORLD} -ot Float64", POLAR),
        ("GRIB", (12, 360, 720), f"{WORLD} -ot Float32", "-r cubic"),
    ],
    ids=["jpeg", "png", "one strip", "polar strips", "grib"],
)
def test_a_source_is_decoded_about_as_often_as_stock_does(plugin, driver, shape, making, warping):
    require_driver(driver)
    path = str(plugin.folder / "in")
    gdal.Translate(path, make_raster(noise(1, shape, "uint8")), options=f"-of {driver} {making}")

    def run():
        before = bytes_read()
        with config(GRIB_CACHEMAX=5):
            options = f"-ts 900 900 -ovr NONE -overwrite {warping}"
            pixels = gdal.Warp(f"{path}.tif", path, options=options).ReadAsArray()
        return pixels, (bytes_read() - before) / os.path.getsize(path)

    want, stock_passes = run()
    for _ in range(2):  # the first also reads PROJ's files
        with plugin.on(GDAL_CUDA_MEMORY=14):
            got, passes = run()
    plugin.assert_did("warp")
    assert_same_pixels(want, got)
    assert passes < 2.5 * stock_passes


def test_unflushed_edits_to_an_external_mask_count(plugin):
    dataset = make_raster(
        np.full((2100, 2100), 7, "uint8"), plugin.folder / "in.tif", options=["TILED=YES"]
    )
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    mask = dataset.GetRasterBand(1).GetMaskBand()
    mask.Fill(255)
    mask.GetDataset().FlushCache()
    mask.WriteArray(np.zeros((630, 840), "uint8"))
    with plugin.on(GDAL_NUM_THREADS=2):
        warped = gdal.Warp("", dataset, options="-of MEM -ts 100 100").ReadAsArray()
    plugin.assert_did("warp")
    assert (warped == 0).sum() == 30 * 40


def test_a_filter_keeps_the_source_that_is_open(plugin):
    for name, value in ("in.tif", 10), ("new.tif", 200):
        make_raster(np.full((64, 64), value, "uint8"), plugin.folder / name)
    kernel = f'<Kernel normalized="1"><Size>3</Size><Coefs>{" 1" * 9}</Coefs></Kernel>'
    band = plain_band(source("in.tif", 1, "KernelFilteredSource", kernel), "Byte")
    vrt = gdal.Open(str(write_vrt(plugin.folder / "f.vrt", (64, 64), band)))
    vrt.ReadAsArray(0, 0, 4, 4)
    os.replace(plugin.folder / "new.tif", plugin.folder / "in.tif")
    with plugin.on():
        assert (vrt.ReadAsArray() == 10).all()
    assert plugin.report("pixelfunc")


def test_a_mapped_file_under_reordered_bands(plugin, monkeypatch):
    monkeypatch.chdir(plugin.folder)
    make_raster(noise(1, (4, 112, 175), "uint8"), "in.tif")
    gdal.Translate("in.vrt", "in.tif", options="-b 4 -b 3 -b 2 -b 1")

    def build():
        Path("in.vrt.ovr").unlink(missing_ok=True)
        gdal.Open("in.vrt").BuildOverviews("bilinear", [2])
        return gdal.Open("in.vrt.ovr").ReadAsArray()

    want = build()
    with plugin.on(GTIFF_VIRTUAL_MEM_IO="YES"):
        assert_same_pixels(want, build())
    plugin.assert_did("overview")


def results_after_changing_nodata(path, before, after):
    make_raster(noise(1, (200, 200), "uint8") // 20, path, nodata=before)
    dataset = gdal.Open(str(path))
    band = dataset.GetRasterBand(1)
    results = []
    for nodata in after, before:
        band.GetMaskFlags()
        band.DeleteNoDataValue() if nodata is None else band.SetNoDataValue(nodata)
        if not results:
            pixels = band.ReadAsArray(buf_xsize=120, buf_ysize=120, resample_alg=gdal.GRIORA_Cubic)
        else:
            dataset.BuildOverviews("average", [2])
            pixels = band.GetOverview(0).ReadAsArray()
        results.append(pixels.tobytes())
    return results


@pytest.mark.parametrize("before, after", [(None, 0), (0, None), (0, 1)])
def test_nodata_that_changes_after_gdal_made_the_mask(plugin, before, after):
    want = results_after_changing_nodata(plugin.folder / "want.tif", before, after)
    with plugin.on():
        assert results_after_changing_nodata(plugin.folder / "got.tif", before, after) == want
    assert {"resample", "overview"} <= {job["op"] for job in plugin.report()}


def test_nodata_values_that_were_changed_on_the_handle(plugin):
    path = str(plugin.folder / "in.tif")
    pixels = make_raster(noise(1, (2, 2100, 2100), "uint8") // 128)
    gdal.Translate(path, pixels, options=["-mo", "NODATA_VALUES=0 0"])

    def warp():
        with config(GDAL_PAM_ENABLED="NO"):
            source = gdal.Open(path)
            source.SetMetadataItem("NODATA_VALUES", "1 1")
            return gdal.Warp("", source, options="-of MEM -dstalpha -ts 700 700").ReadAsArray()

    want = warp()
    with plugin.on():
        assert_same_pixels(want, warp())
    plugin.assert_did("warp")


def test_a_tile_that_is_too_short_fails_though_the_wanted_pixels_are_there(plugin):
    path = plugin.folder / "in.tif"
    make_raster(noise(1, (200, 200), "uint8"), path, options=["TILED=YES"])
    whole, short = (struct.pack("<HHII", 325, 4, 1, size) for size in (256 * 256, 199 * 256 + 200))
    path.write_bytes(path.read_bytes().replace(whole, short))
    command = "gdal_translate -q -r cubic -outsize 50 50 in.tif out.tif"
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert stock.returncode != 0
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)


def assert_warp_reads_the_old_file(plugin, open_and_replace):
    def warp(folder):
        folder.mkdir()
        source = open_and_replace(folder)
        return gdal.Warp("", source, options="-of MEM -dstalpha -ts 700 700").ReadAsArray()

    want = warp(plugin.folder / "stock")
    with plugin.on():
        assert_same_pixels(want, warp(plugin.folder / "plugin"))
    assert "may have changed" in plugin.report("warp")[0]["serial_read"]


def test_a_mask_file_that_was_replaced_while_open(plugin):
    def open_and_replace(folder):
        for seed, name in enumerate(["a.tif", "b.tif"]):
            pixels = make_raster(noise(seed, (2, 2100, 2100), "uint8") // 128 * 255)
            with config(GDAL_TIFF_INTERNAL_MASK="NO"):
                gdal.Translate(str(folder / name), pixels, options="-b 1 -mask 2")
        source = gdal.Open(str(folder / "a.tif"))
        source.GetRasterBand(1).GetMaskFlags()
        os.replace(folder / "b.tif.msk", folder / "a.tif.msk")
        return source

    assert_warp_reads_the_old_file(plugin, open_and_replace)


def test_a_tile_index_that_was_replaced_while_open(plugin):
    require_driver("GTI")

    def open_and_replace(folder):
        for seed, name in enumerate("ab"):
            make_raster(noise(seed, (2100, 2100), "uint8"), folder / f"{name}.tif")
            gdal.TileIndex(str(folder / f"{name}.gti.gpkg"), [str(folder / f"{name}.tif")])
        source = gdal.Open(str(folder / "a.gti.gpkg"))
        os.replace(folder / "b.gti.gpkg", folder / "a.gti.gpkg")
        return source

    assert_warp_reads_the_old_file(plugin, open_and_replace)
