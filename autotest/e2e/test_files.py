"""Sources and outputs: the faster ways are taken, and give stock's pixels and no larger files."""

import contextlib
import gc
import os
import shutil
import zipfile

import numpy as np
import pytest
from harness import (
    assert_same_dataset,
    assert_valid_cog,
    gdal_version,
    make_raster,
    noise,
    require_driver,
    shell,
)
from osgeo import gdal

THREADS = {"GDAL_NUM_THREADS": 4}
STOCKS_BYTES = {"GDAL_CUDA_ENCODE": "libtiff"}
TILED = ["TILED=YES"]
WARP = "gdalwarp -q -r bilinear -t_srs EPSG:3857"


def picture(seed=1, shape=(3, 300, 340), dtype="uint8"):
    """Compressible, and blank on the left."""
    ramp = np.add.outer(np.arange(shape[1]), np.arange(shape[2])) // 8 % 200
    pixels = (ramp + noise(seed, shape, "uint8") % 32 + 1).astype(dtype)
    pixels[..., : shape[2] // 3] = 0
    return pixels


def large_picture(seed=1):
    """Just enough for a handle on each lane."""
    return picture(seed, (3, 800, 900), "uint16")


def total(plugin, key):
    return sum(job.get(key, 0) for job in plugin.report())


def assert_warp_matches(plugin, source, **options):
    """Warps an open dataset, with the plugin first so that GDAL has cached nothing."""
    gc.collect()  # an earlier test's open file of the same name would keep reads on one thread
    arguments = {"format": "MEM", "width": 90, "height": 80, "resampleAlg": "bilinear", **options}
    with plugin.on(**THREADS):
        got = gdal.Warp("", source, **arguments)
    plugin.assert_did("warp")
    assert_same_dataset(gdal.Warp("", source, **arguments), got)


def assert_no_larger(plugin):
    stock, ours = (plugin.folder / name / "out.tif" for name in ("stock", "plugin"))
    assert ours.stat().st_size <= stock.stat().st_size


@pytest.mark.parametrize("codec", ["NONE", "DEFLATE", "LZW", "ZSTD", "JPEG"])
def test_each_source_block_is_decoded_once(plugin, tmp_path, codec):
    options = [*TILED, "BLOCKXSIZE=64", "BLOCKYSIZE=64", f"COMPRESS={codec}"]
    assert_warp_matches(plugin, make_raster(picture(), tmp_path / "in.tif", options=options))
    assert total(plugin, "blocks_read") == 5 * 6


@pytest.mark.parametrize("option", ["NBITS=12", "ENDIANNESS=BIG", "COMPRESS=LERC"])
def test_unusual_geotiffs_get_a_handle_on_each_lane(plugin, tmp_path, option):
    source = make_raster(large_picture(), tmp_path / "in.tif", options=[*TILED, option])
    assert_warp_matches(plugin, source)
    assert total(plugin, "parallel_reads") > 0
    assert total(plugin, "blocks_read") == 0


def test_jpeg_2000_gets_a_handle_on_each_lane(plugin, tmp_path):
    require_driver("JP2OpenJPEG")
    name = str(tmp_path / "in.jp2")
    blocks = ["BLOCKXSIZE=256", "BLOCKYSIZE=256", "QUALITY=5"]
    gdal.Translate(name, make_raster(large_picture()), creationOptions=blocks)
    assert_warp_matches(plugin, gdal.Open(name), overviewLevel="NONE")
    assert total(plugin, "parallel_reads") > 0


def zipped(folder):
    with zipfile.ZipFile(folder / "in.zip", "w") as archive:
        archive.write(folder / "in.tif", "in.tif")
    return f"/vsizip/{folder}/in.zip/in.tif"


def nested(folder):
    gdal.Translate(str(folder / "inner.xml"), str(folder / "in.tif"), options="-of VRT -b 3 -b 2")
    gdal.BuildVRT(str(folder / "outer.vrt"), [str(folder / "inner.xml")]).FlushCache()
    return str(folder / "outer.vrt")


def indexed(folder):
    require_driver("GTI")
    name = str(folder / "in.gti.gpkg")
    gdal.TileIndex(name, [str(folder / "in.tif")])
    return name


def converted(driver):
    def convert(folder):
        require_driver(driver)
        name = str(folder / "converted")
        gdal.Translate(name, str(folder / "in.tif"), format=driver, bandList=[1])
        return name

    return convert


@pytest.mark.parametrize(
    "wrap, is_serial",
    [
        (zipped, False),
        (nested, False),
        (indexed, False),
        (converted("Zarr"), False),
        (converted("netCDF"), True),
    ],
)
def test_threads_read_by_what_a_source_is(plugin, tmp_path, wrap, is_serial):
    make_raster(picture(shape=(3, 1000, 1100), dtype="float32"), tmp_path / "in.tif", options=TILED)
    assert_warp_matches(plugin, gdal.Open(wrap(tmp_path)))
    assert (total(plugin, "parallel_reads") + total(plugin, "blocks_read") == 0) == is_serial
    assert any(line.get("serial_read") for line in plugin.report()) == is_serial


def test_a_handle_on_a_lane_keeps_the_overview_level(plugin, tmp_path):
    name = str(tmp_path / "in.tif")
    make_raster(picture(shape=(1, 1500, 1500), dtype="float64"), name, options=TILED)
    gdal.Open(name, gdal.GA_Update).BuildOverviews("NEAREST", [2])
    assert_warp_matches(plugin, gdal.Open(name))
    assert total(plugin, "parallel_reads") > 0


@pytest.mark.parametrize("option", ["COMPRESS=LZW", "NBITS=12"])
@pytest.mark.parametrize("event", ["replaced", "deleted", "renamed", "chdir"])
def test_the_name_of_an_open_file_may_change_its_meaning(
    plugin, tmp_path, monkeypatch, option, event
):
    monkeypatch.chdir(tmp_path)
    source = make_raster(large_picture(1), "in.tif", options=[*TILED, option])
    os.mkdir("other")
    impostor = make_raster(large_picture(2), "other/in.tif", options=[*TILED, option])
    if event == "chdir":
        monkeypatch.chdir("other")
    elif event == "replaced":
        os.replace("other/in.tif", "in.tif")
    elif event == "renamed":
        os.rename("in.tif", "old.tif")
        shutil.copy("other/in.tif", "in.tif")
    else:
        os.unlink("in.tif")
    assert_warp_matches(plugin, source)
    assert impostor.RasterCount == 3


@pytest.mark.parametrize("options", [["COMPRESS=DEFLATE"], ["COMPRESS=JPEG"], ["NBITS=7"]])
def test_a_source_open_for_update_includes_what_is_not_yet_written(plugin, tmp_path, options):
    def changed(name):
        make_raster(picture() // 2, tmp_path / name, options=[*TILED, *options])
        dataset = gdal.Open(str(tmp_path / name), gdal.GA_Update)
        dataset.GetRasterBand(2).WriteArray(noise(3, (100, 100), "uint8") // 2, 50, 60)
        return dataset

    arguments = {"format": "MEM", "width": 90, "height": 80, "resampleAlg": "bilinear"}
    source = changed("a.tif")
    # With GDAL's threads, a lossy source that is open for update goes to stock.
    with plugin.on(**({"GDAL_NUM_THREADS": 1} if "COMPRESS=JPEG" in options else THREADS)):
        got = gdal.Warp("", source, **arguments)
    plugin.assert_did("warp")
    assert_same_dataset(gdal.Warp("", changed("b.tif"), **arguments), got)
    assert total(plugin, "blocks_read") == 0


@pytest.fixture
def mosaic_vrt(tmp_path):
    names = [str(tmp_path / f"{i}.tif") for i in range(3)]
    for i, name in enumerate(names):
        origin = (300000 + 4000 * i, 10, 0, 5300040 - 1000 * i, 0, -10)
        pixels = picture(i, (3, 500, 500), "uint16")
        make_raster(pixels, name, nodata=0, options=["COMPRESS=DEFLATE"], transform=origin)
    gdal.BuildVRT(str(tmp_path / "mosaic.vrt"), names).FlushCache()
    return str(tmp_path / "mosaic.vrt")


def test_the_sources_of_a_vrt_mosaic_are_decoded_on_the_lanes(plugin, mosaic_vrt):
    assert_warp_matches(plugin, gdal.Open(mosaic_vrt))
    assert total(plugin, "blocks_read") > 0


def test_a_vrt_changed_in_memory_is_not_reopened(plugin, tmp_path, mosaic_vrt):
    source = gdal.Open(mosaic_vrt)
    patch = f"<SimpleSource><SourceFilename>{tmp_path}/2.tif</SourceFilename></SimpleSource>"
    source.GetRasterBand(1).SetMetadataItem("source_0", patch, "new_vrt_sources")
    assert_warp_matches(plugin, source)
    assert total(plugin, "parallel_reads") == 0


@pytest.mark.parametrize("option", ["COMPRESS=NONE", "COMPRESS=DEFLATE", "COMPRESS=JPEG"])
@pytest.mark.parametrize("command", [WARP, "gdal_translate -q -of COG -co BLOCKSIZE=128"])
def test_a_truncated_source_gets_stocks_messages(plugin, tmp_path, option, command):
    make_raster(picture(), tmp_path / "in.tif", options=[*TILED, option])
    os.truncate(tmp_path / "in.tif", (tmp_path / "in.tif").stat().st_size * 6 // 10)
    command = f"rm -f out.tif; {command} in.tif out.tif"
    stock, ours = shell(command, tmp_path), plugin.run(command)
    assert stock.returncode != 0
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "TILED=YES",
        "TILED=YES INTERLEAVE=BAND COMPRESS=LZW",
        "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64 SPARSE_OK=YES",
        "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64 COMPRESS=DEFLATE PREDICTOR=2 ZLEVEL=9",
        "COMPRESS=ZSTD BIGTIFF=YES NUM_THREADS=2",
        "TILED=YES COMPRESS=JPEG PHOTOMETRIC=YCBCR JPEG_QUALITY=90",
    ],
)
def test_lanes_encode_the_output(plugin, tmp_path, options):
    make_raster(picture(), tmp_path / "in.tif")
    flags = " ".join(f"-co {option}" for option in options.split())
    plugin.assert_command_matches(
        f"{WARP} {flags} ../in.tif out.tif", "warp", **THREADS, **STOCKS_BYTES
    )
    assert total(plugin, "blocks_written") > 0
    assert_no_larger(plugin)


@pytest.mark.parametrize(
    "option", ["DISCARD_LSB=2", "NBITS=12", "ENDIANNESS=BIG", "STREAMABLE_OUTPUT=YES"]
)
def test_gdal_writes_outputs_that_it_alters(plugin, tmp_path, option):
    make_raster(picture(dtype="uint16"), tmp_path / "in.tif")
    plugin.assert_command_matches(f"{WARP} -co {option} ../in.tif out.tif", "warp", **THREADS)
    assert total(plugin, "blocks_written") == 0


def test_a_working_type_wider_than_the_file(plugin, tmp_path):
    make_raster(picture(dtype="float32") * 1.7 - 20, tmp_path / "in.tif")
    command = f"{WARP} -ot Byte -dstalpha -co COMPRESS=LZW ../in.tif out.tif"
    plugin.assert_command_matches(command, "warp", **THREADS)
    assert total(plugin, "blocks_written") > 0


@pytest.mark.parametrize(
    "flags",
    ["", "-co TILED=YES", "-co TILED=YES -co BLOCKXSIZE=64 -co BLOCKYSIZE=64 -co COMPRESS=DEFLATE"],
)
def test_mosaics(plugin, tmp_path, flags):
    for i, east in enumerate([0, 2000, 30000]):
        origin = (300000 + east, 10, 0, 5300040 - 500 * i, 0, -10)
        make_raster(picture(i, (3, 120, 340)), tmp_path / f"{i}.tif", nodata=0, transform=origin)
    command = f"{WARP} -dstalpha {flags} ../[012].tif out.tif"
    plugin.assert_command_matches(command, "warp", **STOCKS_BYTES)
    assert_no_larger(plugin)
    (job,) = plugin.report("warp")
    assert job["blocks_written"] > 0


@pytest.mark.parametrize("flags", ["", "-ro"])
@pytest.mark.parametrize("codec", ["NONE", "DEFLATE", "JPEG"])
def test_overviews(plugin, tmp_path, flags, codec):
    make_raster(
        picture(shape=(3, 300, 600)), tmp_path / "in.tif", options=[*TILED, f"COMPRESS={codec}"]
    )
    flags += f" --config COMPRESS_OVERVIEW {codec}"
    command = f"cp ../in.tif out.tif && gdaladdo -q {flags} -r cubic out.tif 2 4 8"
    plugin.assert_command_matches(command, "overview", **THREADS, **STOCKS_BYTES)
    assert total(plugin, "blocks_written") > 0
    assert_no_larger(plugin)


@pytest.mark.parametrize(
    "flags", ["-co TILED=YES", "-co COMPRESS=LZW", "-of COG -co COMPRESS=NONE"]
)
def test_an_output_that_cannot_grow_fails_as_in_stock(plugin, tmp_path, flags):
    make_raster(noise(1, (3, 300, 340), "uint8"), tmp_path / "in.tif")
    limit = 450 if "COG" in flags else 150
    command = f"trap '' XFSZ; ulimit -f {limit}; {WARP} {flags} in.tif"
    stock, ours = shell(f"{command} a.tif", tmp_path), plugin.run(f"{command} b.tif", **THREADS)
    assert "File too large" in stock.stderr
    assert "File too large" in ours.stderr
    assert ours.returncode != 0
    assert (tmp_path / "b.tif").exists() == (tmp_path / "a.tif").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{WARP} -co COMPRESS=DEFLATE -co PREDICTOR=2 -co LEVEL=9",
        f"{WARP} -co COMPRESS=NONE -co BIGTIFF=YES -co OVERVIEWS=NONE in.tif",
        f"{WARP} -dstalpha -co COMPRESS=WEBP -co NUM_THREADS=2",
        f"{WARP} -dstnodata 0 -co COMPRESS=ZSTD -co SPARSE_OK=YES",
        "gdal_translate -q -co COMPRESS=JPEG -co QUALITY=60 -co OVERVIEW_QUALITY=40",
        "gdal_translate -q -co TILING_SCHEME=GoogleMapsCompatible -co COMPRESS=JPEG",
    ],
)
def test_a_cog_has_stocks_bytes(plugin, tmp_path, command):
    make_raster(picture(), tmp_path / "in.tif")
    command = command.replace(" -q ", " -q -of COG -co BLOCKSIZE=128 ") + " in.tif"
    assert shell(f"{command} a.tif", tmp_path).returncode == 0
    ours = plugin.run(f"{command} b.tif", CPL_DEBUG="CUDA", **THREADS, **STOCKS_BYTES)
    assert ours.returncode == 0
    assert "The blocks of b.tif were encoded in parallel" in ours.stderr
    assert {job["ran"] for job in plugin.report()} == {plugin.mode}
    assert total(plugin, "blocks_read") > 0
    assert (tmp_path / "a.tif").read_bytes() == (tmp_path / "b.tif").read_bytes()
    assert sorted(path.name for path in tmp_path.glob("*.tif*")) == ["a.tif", "b.tif", "in.tif"]


@pytest.mark.skipif(gdal_version() < (3, 11, 0), reason="no such option")
@pytest.mark.parametrize("order", ["BAND", "TILE"])
@pytest.mark.parametrize(
    "options", ["", "-mask 2 -co COMPRESS=ZSTD", "-a_nodata 7 -co SPARSE_OK=YES"]
)
def test_a_cog_of_planes_has_stocks_bytes(plugin, tmp_path, order, options):
    make_raster(picture(), tmp_path / "in.tif")
    command = f"gdal_translate -of COG -co BLOCKSIZE=128 -co INTERLEAVE={order} {options}"
    plugin.assert_command_matches(f"{command} ../in.tif out.tif", None, **STOCKS_BYTES)
    assert (tmp_path / "stock/out.tif").read_bytes() == (tmp_path / "plugin/out.tif").read_bytes()


def test_a_cog_passes_the_validator_and_comes_back_open(plugin, tmp_path):
    name = str(tmp_path / "out.tif")
    source = make_raster(picture(shape=(3, 600, 600)))
    options = {
        "format": "COG",
        "creationOptions": ["COMPRESS=JPEG", "TILING_SCHEME=GoogleMapsCompatible"],
    }
    shares = []
    with plugin.on(**THREADS):
        result = gdal.Translate(
            name, source, callback=lambda done, *_: shares.append(done) or 1, **options
        )
    assert_same_dataset(gdal.Translate(str(tmp_path / "stock.tif"), source, **options), result)
    assert shares[-1] == pytest.approx(1)
    del result
    assert_valid_cog(name)


def test_a_cog_cancelled_in_its_last_step_is_removed(plugin, tmp_path):
    source = make_raster(picture(shape=(3, 600, 600)))
    options = {
        "format": "COG",
        "creationOptions": ["BLOCKSIZE=128"],
        "callback": lambda done, *_: done < 0.9,
    }
    with plugin.on(**THREADS), contextlib.suppress(RuntimeError):
        assert gdal.Translate(str(tmp_path / "out.tif"), source, **options) is None
    plugin.assert_did("overview")
    assert not list(tmp_path.glob("out.tif*"))


@pytest.mark.parametrize("source", ["cut.jpg", "cut.vrt", "lacking.vrt"])
@pytest.mark.parametrize(
    "command",
    [
        "gdaladdo -q -ro -r average {} 2",
        "gdal_translate -q -r average -outsize 50% 50% {} out.png",
        "gdal_translate -q -r average -outsize 50% 50% {} out.tif",
        "gdalwarp -q -overwrite -r cubic -ts 200 200 {} out.tif",
    ],
)
def test_an_error_that_gdal_raises_only_once(plugin, tmp_path, source, command):
    make_raster(picture(), tmp_path / "in.tif")
    shell("gdal_translate in.tif cut.jpg && truncate -s -2000 cut.jpg", tmp_path)
    shell("gdalbuildvrt cut.vrt cut.jpg", tmp_path)
    shell("gdalbuildvrt lacking.vrt in.tif && rm in.tif", tmp_path)
    command = f"rm -f *.ovr; GDAL_ERROR_ON_LIBJPEG_WARNING=YES {command.format(source)}"
    stock, ours = shell(command, tmp_path), plugin.run(command)
    assert ours.returncode == stock.returncode != 0
    assert stock.stderr.splitlines()[0] in ours.stderr.splitlines()
