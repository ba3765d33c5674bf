"""Overviews: each way through GDAL, and each way of going wrong."""

import shutil

import pytest
from harness import assert_same_dataset, config, gdal_version, make_raster, noise, shell
from osgeo import gdal
from resample_cases import (
    ALGORITHMS,
    Watcher,
    assert_truncation_fails_as_stock,
    failure_of,
    make_scene,
)

COPY = "cp ../in.tif out.tif"


def build(path, method="cubic", callback=None):
    gdal.Open(str(path), gdal.GA_Update).BuildOverviews(method, [2, 4, 8], callback=callback)


def build_both_ways(plugin, source, method="cubic", **settings):
    """Returns the plugin's jobs, after comparing its file with stock's."""
    ours = shutil.copy(source, plugin.folder / "plugin.tif")
    build(source, method)
    with plugin.on(**settings):
        build(ours, method)
    assert_same_dataset(source, ours)
    return plugin.report("overview")


def test_lossless_levels_cascade_on_the_back_end(plugin, tmp_path):
    source = make_scene(
        tmp_path / "in.tif", 4, nodata=0, options=["TILED=YES", "COMPRESS=LZW"], dtype="uint16"
    )
    (job,) = build_both_ways(plugin, source, GDAL_NUM_THREADS=4)
    assert (job["ran"], job["levels_from_device"]) == (plugin.mode, 2)
    assert job["bytes_up"] < 1.25 * 700 * 500 * 8


def test_levels_too_large_to_keep_are_read_back(plugin, tmp_path):
    source = make_scene(tmp_path / "in.tif", 3, (900, 700), dtype="float64")
    (job,) = build_both_ways(plugin, source, GDAL_CUDA_MEMORY="16MB")
    assert (job["ran"], job["levels_from_device"]) == (plugin.mode, 1)


@pytest.mark.parametrize("where", ["", "-ro"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--config COMPRESS_OVERVIEW DEFLATE --config INTERLEAVE_OVERVIEW PIXEL",
        "--config COMPRESS_OVERVIEW JPEG --config PHOTOMETRIC_OVERVIEW YCBCR",
        "--config COMPRESS_OVERVIEW JPEG --config INTERLEAVE_OVERVIEW BAND",
        "--config COMPRESS_OVERVIEW WEBP --config INTERLEAVE_OVERVIEW PIXEL",
    ],
)
def test_gdaladdo(plugin, tmp_path, where, options):
    make_scene(tmp_path / "in.tif")
    plugin.assert_command_matches(
        f"{COPY} && gdaladdo {where} {options} -r average out.tif 2 4 8 16", "overview"
    )


@pytest.mark.parametrize("name", ["HFA", "GPKG", "PNG"])
def test_other_formats(plugin, tmp_path, name):
    make_scene(tmp_path / "in.tif")
    command = f"gdal_translate -q -of {name} ../in.tif out.tif && gdaladdo -r cubic out.tif 2 4 8"
    plugin.assert_command_matches(command, "overview")


@pytest.mark.parametrize(
    "options", ["", "-b 2", "-r lanczos -outsize 480 350", "-scale 0 255 3 90.5 -ot Int16"]
)
def test_cog_from_a_virtual_source(plugin, tmp_path, options):
    make_scene(tmp_path / "in.tif", nodata=0)
    plugin.assert_command_matches(
        f"gdal_translate -of COG -co BLOCKSIZE=64 {options} ../in.tif out.tif", "overview"
    )


def test_a_warped_vrt_is_read_in_stocks_windows(plugin, tmp_path):
    make_scene(tmp_path / "in.tif", nodata=0)
    warp = "gdalwarp -q -of VRT -r bilinear -t_srs EPSG:4326 ../in.tif w.vrt"
    options = "-of COG -co BLOCKSIZE=128 -co OVERVIEWS=IGNORE_EXISTING"
    plugin.assert_command_matches(f"{warp} && gdal_translate {options} w.vrt out.tif", "overview")


@pytest.mark.skipif(gdal_version() < (3, 8), reason="no partial refresh")
def test_partial_refresh(plugin, tmp_path):
    build(make_scene(tmp_path / "in.tif"), "nearest")
    window = "300710 5296010 304480 5299090"
    plugin.assert_command_matches(
        f"{COPY} && gdaladdo -r cubic --partial-refresh-from-projwin {window} out.tif", "overview"
    )


def test_stocks_warnings_are_raised(plugin, tmp_path):
    make_scene(tmp_path / "in.tif", 4, nodata=0, options=["ALPHA=YES", "PHOTOMETRIC=RGB"])
    plugin.assert_command_matches(f"{COPY} && gdaladdo -r average out.tif 2 4", "overview")


def test_progress_and_cancelling(plugin, tmp_path):
    source = make_scene(tmp_path / "in.tif")
    message = failure_of(lambda: build(source, callback=Watcher(cancel_at=0.4)))
    with plugin.on(GDAL_NUM_THREADS=4):
        build(source, callback=(watcher := Watcher()))
        watcher.assert_complete()
        plugin.assert_did("overview")
        assert failure_of(lambda: build(source, callback=Watcher(cancel_at=0.4))) == message


def test_a_truncated_source_gives_stocks_errors(plugin):
    assert_truncation_fails_as_stock(
        plugin, "rm -f in.tif.ovr; gdaladdo -q -ro -r cubic in.tif 2 4", "overview"
    )


def test_a_failure_at_a_later_level_gives_stocks_pixels(plugin, tmp_path):
    """A pixel of the second level needs more of the first than the cap holds."""
    stock = make_scene(tmp_path / "stock.tif", 1, (3000, 2000), options=[])
    ours = shutil.copy(stock, tmp_path / "plugin.tif")
    watcher = Watcher()
    with config(GDAL_OVR_CHUNK_MAX_SIZE=100000000):
        gdal.Open(str(stock)).BuildOverviews("cubic", [2, 1000])
        with plugin.on(GDAL_CUDA_MEMORY="1MB"):
            gdal.Open(str(ours)).BuildOverviews("cubic", [2, 1000], callback=watcher)
    assert_same_dataset(stock, ours)
    watcher.assert_complete()
    (job,) = plugin.report("overview")
    assert job["bytes_down"] == 1500 * 1000
    assert job["ran"] == "stock"
    assert "memory" in job["reason"]


def test_verify_compares_every_value(plugin, tmp_path):
    (job,) = build_both_ways(plugin, make_scene(tmp_path / "in.tif"), GDAL_CUDA_VERIFY="YES")
    assert (job["ran"], job["verified"], job["different"]) == (plugin.mode, 3 * job["pixels"], 0)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
def test_every_method_passes_the_self_test(plugin, tmp_path, dtype):
    source = make_scene(tmp_path / "in.tif", 1, (90, 60), dtype=dtype)
    with plugin.on(GDAL_CUDA_SELF_TEST="YES"):
        for method in [*ALGORITHMS, "nearest"]:
            build(source, method)
    plugin.assert_did("overview")
    assert len(plugin.report()) == len(ALGORITHMS) + 1


@pytest.mark.parametrize(
    ("dtype", "method", "reason"),
    [
        ("complex64", "average", "complex values"),
        ("uint8", "average_bit2grayscale", "a method that the plugin lacks"),
    ],
)
def test_refusals(plugin, tmp_path, dtype, method, reason):
    jobs = build_both_ways(
        plugin, make_scene(tmp_path / "in.tif", 1, (90, 60), dtype=dtype), method
    )
    assert [(job["ran"], job["reason"]) for job in jobs] == [("stock", reason)]


def test_levels_with_64_bit_nodata_are_left_to_stock(plugin, tmp_path):
    source = make_raster(noise(1, (17, 257), "uint8"))
    options = (
        "-te 298000 5295000 303000 5305000 -ot Int64 -dstnodata 255 -of COG "
        "-co BLOCKSIZE=128 -co RESAMPLING=mode"
    )
    gdal.Warp(str(tmp_path / "want.tif"), source, options=options)
    with plugin.on():
        gdal.Warp(str(tmp_path / "got.tif"), source, options=options)
    assert_same_dataset(tmp_path / "want.tif", tmp_path / "got.tif")
    assert "a blank block reads back" in plugin.report("overview")[0]["reason"]


@pytest.mark.parametrize("side", [200, 700])
def test_a_level_that_gdal_encodes_is_read_back(plugin, side):
    """GDAL writes the first level, since the bands differ in nodata, and the plugin the next."""
    pixels = noise(1, (2, side, side), "uint16")
    pixels[0, :, 80:90] = 100
    source = make_raster(pixels, plugin.folder / "in.tif")

    def build_beside(name):
        path = str(plugin.folder / name)
        dataset = gdal.Translate(path, source, options="-colorinterp_1 alpha")
        dataset.GetRasterBand(1).SetNoDataValue(100)
        dataset.GetRasterBand(2).SetNoDataValue(7)
        with config(COMPRESS_OVERVIEW="LZW", INTERLEAVE_OVERVIEW="PIXEL"):
            gdal.PushErrorHandler("CPLQuietErrorHandler")
            dataset.BuildOverviews("none", [2, 4])
            gdal.PopErrorHandler()
        # One call for both levels would go to stock, for its blank blocks.
        for band in map(dataset.GetRasterBand, (1, 2)):
            gdal.RegenerateOverview(band, band.GetOverview(0), "cubic")
            gdal.RegenerateOverview(band.GetOverview(0), band.GetOverview(1), "cubic")
        return dataset

    want = build_beside("stock.vrt")
    with plugin.on():
        got = build_beside("plugin.vrt")
    assert_same_dataset(want, got)
    plugin.assert_did("overview")


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("predictor", [1, 3])
def test_a_big_endian_level_is_read_back(plugin, tmp_path, predictor, threads):
    """Some releases garble it, and make the next level from that. With threads, stock does all."""
    options = ["COMPRESS=LZW", "ENDIANNESS=BIG", f"PREDICTOR={predictor}"]
    make_raster(noise(1, (179, 181), "uint8").astype("float32"), tmp_path / "in.tif", None, options)
    with config(GDAL_NUM_THREADS=threads):
        (job,) = build_both_ways(plugin, tmp_path / "in.tif", "nearest")
    assert job["ran"] == (plugin.mode if threads == 1 else "stock")
    assert "levels_from_device" not in job


@pytest.mark.parametrize("op", ["overview", "warp"])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_big_endian_handle_with_threads_of_its_own_is_written_by_stock(plugin, op, threads):
    pixels = noise(1, (179, 181), "uint16")
    path = plugin.folder / "in.tif"
    make_raster(pixels, path, None, ["COMPRESS=LZW", "ENDIANNESS=BIG"])
    dataset = gdal.OpenEx(str(path), gdal.OF_UPDATE, open_options=[f"NUM_THREADS={threads}"])
    with plugin.on(GDAL_NUM_THREADS=1):
        if op == "warp":
            gdal.Warp(dataset, make_raster(pixels), options="-r cubic")
        else:
            dataset.BuildOverviews("average", [2])
    assert {job["ran"] for job in plugin.report(op)} == {plugin.mode if threads == 1 else "stock"}


@pytest.mark.parametrize("bands, colours", [(3, "CIELAB"), (4, "CMYK")])
def test_levels_that_gdal_converts_to_rgba_are_left_to_stock(plugin, bands, colours):
    path = plugin.folder / "in.tif"
    make_raster(noise(1, (bands, 600, 600), "uint8"), path, options=[f"PHOTOMETRIC={colours}"])
    command = "cp in.tif out.tif && gdaladdo -q -r average out.tif 2"
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)
    assert all("RGBA" in job["reason"] for job in plugin.report("overview"))
