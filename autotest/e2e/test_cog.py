"""A COG is made in one pass, without temporary rasters."""

import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from harness import (
    assert_same_dataset,
    assert_same_pixels,
    assert_valid_cog,
    gdal_version,
    make_raster,
    noise,
    shell,
)
from osgeo import gdal

WARP = "gdalwarp -q -r cubic -t_srs EPSG:3857 -of COG -co BLOCKSIZE=128"
COPY = "gdal_translate -q -of COG -co BLOCKSIZE=128"
WEB = "gdal_translate -q -of COG -co TILING_SCHEME=GoogleMapsCompatible"


def make_source(folder, shape=(3, 700, 900), dtype="uint8", **settings):
    pixels = noise(1, shape, dtype)
    make_raster(pixels, folder / "in.tif", options=["TILED=YES"], **settings)
    return pixels.nbytes


def read_pixels(path):
    return gdal.Open(str(path)).ReadAsArray()


@pytest.mark.parametrize(
    "command, source",
    [
        (f"{COPY} -co COMPRESS=DEFLATE", {}),
        (f"{COPY} -co RESAMPLING=AVERAGE -co SPARSE_OK=YES", {"nodata": 3}),
        (f"{COPY} -co COMPRESS=JPEG -mask 2", {}),
        (f"{COPY} -co COMPRESS=ZSTD -co OVERVIEW_COMPRESS=JPEG -mask 2", {}),
        (f"{WARP} -dstalpha", {}),
        (f"{WARP} -dstalpha", {"dtype": "uint16"}),
        (f"{WARP} -co COMPRESS=DEFLATE -co PREDICTOR=YES", {"dtype": "float32", "nodata": -9}),
        (f"{WEB} -co COMPRESS=JPEG", {}),
    ],
)
def test_each_source_block_is_read_once(plugin, command, source):
    source_bytes = make_source(plugin.folder, **source)
    plugin.assert_command_matches(f"{command} ../in.tif out.tif", None)
    lines = plugin.report()
    assert {"overview", "copy"} <= {line["op"] for line in lines}
    assert sum(line.get("blocks_read", 0) for line in lines) == 3 * 4
    assert sum(line["bytes_up"] for line in lines) < 2 * source_bytes
    assert os.listdir(plugin.folder / "plugin") == ["out.tif"]
    assert_valid_cog(plugin.folder / "plugin/out.tif")


@pytest.mark.parametrize("gdal_type", ["Int8", "Int16", "Float32"])
def test_a_scaled_alpha_band_masks_as_gdal_reads_it(plugin, gdal_type):
    """Read as bytes, a VRT's Int8 band has values past 127."""
    if not gdal.GetDataTypeByName(gdal_type):
        pytest.skip(f"no {gdal_type}")
    make_source(plugin.folder, (4, 100, 300))
    scaled = f"-ot {gdal_type} -scale 0 255 -20 300 -colorinterp_4 alpha -a_nodata 0"
    plugin.assert_command_matches(f"{COPY} {scaled} ../in.tif out.tif", None)
    plugin.assert_did("overview")


@pytest.mark.parametrize("method", ["AVERAGE", "CUBIC", "MODE"])
def test_every_value_of_a_16_bit_alpha_band(plugin, method):
    pixels = noise(1, (2, 512, 512), "uint16")
    pixels[1] = np.arange(512 * 512).reshape(512, 512) % 65536
    pixels[1, 300:] = pixels[0, 300:] % 300 * (pixels[0, 300:] % 3 == 0)
    make_raster(pixels, plugin.folder / "in.tif", options=["ALPHA=YES"])
    plugin.assert_command_matches(f"{COPY} -co RESAMPLING={method} ../in.tif out.tif", None)
    assert len({line["job"] for line in plugin.report()}) == 1
    assert sum(line["runs"] > 0 for line in plugin.report() if "runs" in line) == 1


def bytes_written():
    return int(Path("/proc/self/io").read_text().split()[3])


def test_little_but_the_file_is_written(plugin):
    make_source(plugin.folder)
    name = plugin.folder / "out.tif"
    before = bytes_written()
    with plugin.on():
        gdal.Translate(str(name), str(plugin.folder / "in.tif"), options=WEB.split()[1:])
    assert bytes_written() - before < 1.2 * name.stat().st_size


def test_tifffile_reads_it(plugin):
    tifffile = pytest.importorskip("tifffile")
    make_source(plugin.folder, dtype="uint16")
    plugin.run(f"{COPY} -co COMPRESS=DEFLATE -co PREDICTOR=YES in.tif out.tif")
    assert plugin.report("copy")[0]["blocks_by_kernels"] > 0
    want = gdal.Open(str(plugin.folder / "in.tif")).ReadAsArray()
    assert (np.moveaxis(tifffile.imread(plugin.folder / "out.tif"), -1, 0) == want).all()


SMALL_BUDGET = {"GDAL_CUDA_MEMORY": "24MB", "GDAL_NUM_THREADS": 2}


def test_the_cpu_threads_leave_room_for_their_rasters(plugin):
    make_source(plugin.folder, (3, 2048, 2048))
    command = f"{COPY} -co COMPRESS=NONE ../in.tif out.tif"  # 16 of the spool's 24 MiB
    plugin.assert_command_matches(command, None, GDAL_CUDA_MEMORY="32MB", GDAL_NUM_THREADS=2)
    assert ("bytes_spooled" in plugin.report("copy")[0]) == (plugin.mode == "host")


def test_past_the_budget_blocks_and_levels_wait_in_a_file(plugin):
    make_source(plugin.folder, (2, 2400, 2400), "float32")
    command = f"{COPY} -co RESAMPLING=AVERAGE ../in.tif out.tif"
    plugin.assert_command_matches(command, None, **SMALL_BUDGET)
    assert plugin.report("copy")[0]["bytes_spooled"] > 0
    assert os.listdir(plugin.folder / "plugin") == ["out.tif"]
    assert_valid_cog(plugin.folder / "plugin/out.tif")


def test_a_spool_that_cannot_grow_ends_as_stock_does(plugin):
    make_source(plugin.folder, (2, 2400, 2400), "float32")
    command = f"trap '' XFSZ; ulimit -f 2000; {COPY} -co RESAMPLING=AVERAGE in.tif"
    stock = shell(f"{command} a.tif", plugin.folder)
    ours = plugin.run(f"{command} b.tif", **SMALL_BUDGET)
    assert "File too large" in ours.stderr
    assert ours.returncode == stock.returncode != 0
    assert "a temporary file" in plugin.report("copy")[0]["reason"]
    assert not list(plugin.folder.glob("b.tif*"))


@pytest.fixture
def in_memory():
    """A folder whose files several threads may write. That takes a level of 16 MiB."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize(
    "options",
    [
        "-co COMPRESS=NONE",
        "-co COMPRESS=NONE -co BIGTIFF=YES -mask 1 --config GDAL_CUDA_MEMORY 56MB",
        "-co COMPRESS=DEFLATE -co SPARSE_OK=YES -srcwin 0 0 2700 3300",
        "-co COMPRESS=JPEG -co QUALITY=100 -outsize 3400 3400 -mask 2",
        "-co COMPRESS=NONE -co INTERLEAVE=BAND -mask 1",
    ],
)
def test_several_threads_write_the_file_that_one_does(plugin, in_memory, options):
    make_source(plugin.folder, (3, 2500, 2500))
    out, files = in_memory / "out.tif", []
    for threads in 2, 4:
        ours = plugin.run(f"{COPY} {options} in.tif {out}", GDAL_NUM_THREADS=threads)
        assert ours.returncode == 0, ours.stderr
        assert_valid_cog(out)
        files.append(out.read_bytes())
        out.unlink()
    job = plugin.report("copy")[-1]
    assert job["blocks_mapped"] > 0
    assert plugin.mode != "host" or ("bytes_spooled" in job) == ("MEMORY" in options)
    assert files[0] == files[1]


def test_a_file_that_cannot_grow_for_several_threads_ends_as_stock_does(plugin, in_memory):
    make_source(plugin.folder, (3, 2500, 2500))
    command = f"trap '' XFSZ; ulimit -f 15000; {COPY} -co COMPRESS=NONE in.tif {in_memory}/out.tif"
    stock = shell(command, plugin.folder)
    left = os.listdir(in_memory)
    ours = plugin.run(command, GDAL_NUM_THREADS=4)
    assert "File too large" in ours.stderr
    assert (ours.returncode, os.listdir(in_memory)) == (stock.returncode, left) == (1, [])
    assert plugin.report("copy")[0]["blocks_written"] > 0


def test_a_cancel_while_several_threads_write_leaves_nothing(plugin, in_memory):
    make_source(plugin.folder, (3, 2500, 2500))
    with plugin.on(GDAL_NUM_THREADS=4), contextlib.suppress(RuntimeError):
        gdal.Translate(
            str(in_memory / "out.tif"),
            str(plugin.folder / "in.tif"),
            options=[*COPY.split()[2:], "-co", "COMPRESS=NONE"],
            callback=lambda done, *_: done < 0.9,
        )
    assert plugin.report("copy")[0]["blocks_written"] > 0
    assert not os.listdir(in_memory)


@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.95])
def test_a_cancel_leaves_nothing(plugin, share):
    make_source(plugin.folder)
    shares = []
    result = None
    with plugin.on(), contextlib.suppress(RuntimeError):
        result = gdal.Translate(
            str(plugin.folder / "out.tif"),
            str(plugin.folder / "in.tif"),
            options=WEB.split()[1:],
            callback=lambda done, *_: shares.append(done) or done < share,
        )
    assert result is None
    assert shares == sorted(shares)
    assert not list(plugin.folder.glob("out.tif*"))


@pytest.mark.parametrize(
    "command, since",
    [
        (f"{WARP} -co COMPRESS=LERC", 0),
        (f"{WARP} -co STATISTICS=YES", 8),
        (f"{WEB} -co STATISTICS=YES", 8),
        (f"{WEB} -co RESAMPLING=GAUSS -co WARP_RESAMPLING=CUBIC -co NBITS=7", 7),
    ],
)
def test_what_cannot_be_put_off_runs_in_steps(plugin, command, since):
    if gdal_version() < (3, since, 0):
        pytest.skip("no such option")
    make_source(plugin.folder)
    stock = shell(f"{command} in.tif stock.tif", plugin.folder)
    ours = plugin.run(f"{command} in.tif out.tif")
    assert (ours.returncode, ours.stderr) == (0, stock.stderr.replace("stock.tif", "out.tif"))
    plugin.assert_did("warp")
    assert all(line["reason"] for line in plugin.report() if line["ran"] == "stock")
    want, got = (gdal.Open(str(plugin.folder / name)) for name in ("stock.tif", "out.tif"))
    assert_same_dataset(want, got)
    assert want.GetRasterBand(1).GetMetadata() == got.GetRasterBand(1).GetMetadata()


@pytest.mark.skipif(gdal_version() < (3, 8, 0), reason="no STATISTICS option")
@pytest.mark.parametrize("dtype, is_taken", [("int64", False), ("uint64", False), ("uint16", True)])
def test_statistics_are_computed_once(plugin, dtype, is_taken):
    """A second run of the driver would copy those that the first left on the source."""
    pixels = (noise(1, (1, 300, 400), "uint8") // 32).astype(dtype)
    statistics = []
    for name, run in (("stock", lambda line: shell(line, plugin.folder)), ("ours", plugin.run)):
        make_raster(pixels, plugin.folder / f"{name}_in.tif", nodata=3)
        assert run(f"{COPY} -co STATISTICS=YES {name}_in.tif {name}.tif").returncode == 0
        made = gdal.Open(str(plugin.folder / f"{name}.tif"))
        statistics.append(made.GetRasterBand(1).GetMetadata())
    assert "STATISTICS_MEAN" in statistics[0]
    assert statistics[0] == statistics[1]
    assert {line["ran"] for line in plugin.report()} == {plugin.mode if is_taken else "stock"}


def test_gdals_debug_messages_keep_their_category(plugin):
    make_raster(noise(1, (300, 300), "uint8"), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        "CPL_DEBUG=COG gdal_translate -q -of COG -co BLOCKSIZE=128 ../in.tif out.tif 2> said", None
    )
    said = [(plugin.folder / side / "said").read_text() for side in ("stock", "plugin")]
    assert "COG: " in said[0] and said[1] == said[0]


def make_source_that_is_handed_back(folder):
    """Only the dry run shows that GDAL stores blocks of a nodata value that the type lacks."""
    make_source(folder, (1, 300, 400), "uint16", nodata=-9999)
    return gdal.Open(str(folder / "in.tif"))


def copy_to_cog(name, source, *options):
    return gdal.GetDriverByName("COG").CreateCopy(str(name), source, options=options)


def test_a_hand_back_writes_into_the_file_that_the_caller_holds(plugin):
    source = make_source_that_is_handed_back(plugin.folder)
    with tempfile.NamedTemporaryFile(suffix=".tif", dir=plugin.folder) as held:
        with plugin.on():
            copy_to_cog(held.name, source, "BLOCKSIZE=128")
        (plugin.folder / "seen.tif").write_bytes(held.read())
    assert "cannot fill" in plugin.report("copy")[0]["reason"]
    assert_same_pixels(source.ReadAsArray(), read_pixels(plugin.folder / "seen.tif"))


def test_a_hand_back_writes_into_the_callers_file_in_memory(plugin):
    source = make_source_that_is_handed_back(plugin.folder)
    name = f"/vsimem/held_{plugin.mode}.tif"
    held = gdal.VSIFOpenL(name, "w+")
    with plugin.on():
        copy_to_cog(name, source, "BLOCKSIZE=128")
    (plugin.folder / "seen.tif").write_bytes(gdal.VSIFReadL(1, 1 << 22, held))
    gdal.VSIFCloseL(held)
    gdal.Unlink(name)
    assert_same_pixels(source.ReadAsArray(), read_pixels(plugin.folder / "seen.tif"))


def test_a_hand_back_writes_through_a_link(plugin):
    source = make_source_that_is_handed_back(plugin.folder)
    (plugin.folder / "link.tif").symlink_to("real.tif")
    with plugin.on():
        copy_to_cog(plugin.folder / "link.tif", source, "BLOCKSIZE=128")
    assert (plugin.folder / "link.tif").is_symlink()
    assert_same_pixels(source.ReadAsArray(), read_pixels(plugin.folder / "real.tif"))


@pytest.mark.parametrize("command", [COPY, WARP, WEB])
def test_a_missing_source_is_named(plugin, command):
    make_source(plugin.folder)
    shell("cp in.tif gone.tif; gdalbuildvrt all.vrt in.tif gone.tif; rm gone.tif", plugin.folder)
    ours = plugin.run(f"{command} all.vrt out.tif")
    assert ours.returncode != 0 and "gone.tif: No such file" in ours.stderr
    assert not (plugin.folder / "out.tif").exists()


def test_a_copy_that_gdal_refuses_gives_only_its_error(plugin):
    make_source(plugin.folder, (1, 300, 400))
    palette = gdal.ColorTable()
    palette.CreateColorRamp(0, (0, 90, 255, 255), 255, (255, 30, 0, 255))
    source = gdal.Open(str(plugin.folder / "in.tif"), gdal.GA_Update)
    source.GetRasterBand(1).SetColorTable(palette)
    del source
    command = f"rm -f out.tif; {COPY} -co COMPRESS=JPEG in.tif out.tif"
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert stock.returncode != 0
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)


def test_errors_that_gdal_has_cleared_raise_no_exception(plugin):
    """PROJ complains of the latitudes past the poles."""
    beyond = (-180.2, 360.4 / 300, 0, 90.2, 0, -180.4 / 300)
    make_source(plugin.folder, (1, 300, 300), epsg=4326, transform=beyond)
    source = gdal.Open(str(plugin.folder / "in.tif"))
    want = copy_to_cog(plugin.folder / "want.tif", source, "TARGET_SRS=EPSG:3857")
    with plugin.on():
        got = copy_to_cog(plugin.folder / "got.tif", source, "TARGET_SRS=EPSG:3857")
    plugin.assert_did("copy")
    assert_same_dataset(want, got)
