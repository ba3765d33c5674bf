"""Many sources make one job, which encodes each block once and keeps few files open."""

from pathlib import Path

import numpy as np
import pytest
from harness import assert_same_dataset, gdal_version, make_raster, noise, shell
from isolation import plugin_here
from osgeo import gdal

OUTPUT = "-co TILED=YES -co BLOCKXSIZE=64 -co BLOCKYSIZE=64 -co COMPRESS=DEFLATE"


def make_parts(folder, columns, rows, side, **settings):
    """They overlap by a tenth."""
    names = []
    for row, column in np.ndindex(rows, columns):
        names.append(str(folder / f"part_{row:02}_{column:02}.tif"))
        corner = (300000 + column * side * 9, 10, 0, 5300040 - row * side * 9, 0, -10)
        pixels = noise(len(names), (2, side, side), "uint8")
        make_raster(pixels, names[-1], transform=corner, **settings)
    return names


@pytest.mark.parametrize("options", ["", "-dstalpha", "-srcalpha -dstalpha", "-dstnodata 9"])
def test_each_block_is_encoded_once_whatever_the_cache(plugin, options):
    make_parts(plugin.folder, 3, 3, 200, nodata=None if "srcalpha" in options else 5)
    plugin.assert_command_matches(
        f"gdalwarp -r cubic -t_srs EPSG:3857 {options} {OUTPUT} ../part_*.tif out.tif",
        "warp",
        GDAL_CACHEMAX=200000,
    )
    (line,) = plugin.report()
    assert line["runs"] == 1
    shell(f"gdal_translate {OUTPUT} plugin/out.tif compact.tif", plugin.folder)
    sizes = [(plugin.folder / name).stat().st_size for name in ("plugin/out.tif", "compact.tif")]
    assert sizes[0] < 1.01 * sizes[1]


@pytest.mark.skipif(gdal_version() < (3, 13, 0), reason="LAYOUT does not show the directory")
@pytest.mark.parametrize(
    ("conflict", "options", "moves"),
    [
        ("", "", False),
        ("-mo SENSOR=other", "", True),
        ("-mo SENSOR=other", "-dstalpha", False),
        ("-mo SENSOR=other", "-dstalpha -co INTERLEAVE=BAND", True),
    ],
)
def test_the_directory_moves_where_stock_moves_it(plugin, conflict, options, moves):
    first, second = make_parts(plugin.folder, 2, 1, 100)
    gdal.Translate(str(plugin.folder / "second.tif"), second, options=conflict)
    command = f"gdalwarp -co TILED=YES {options} {first} ../second.tif out.tif"
    plugin.assert_command_matches(command, "warp")
    for side in ("stock", "plugin"):
        made = gdal.Open(str(plugin.folder / side / "out.tif"))
        directory, block = (
            int(made.GetRasterBand(1).GetMetadataItem(key, "TIFF"))
            for key in ("IFD_OFFSET", "BLOCK_OFFSET_0_0")
        )
        assert (directory > block) == moves, side


@pytest.mark.parametrize("command", ["gdal_translate", "gdalwarp -r bilinear -t_srs EPSG:3857"])
def test_a_thousand_sources_need_few_files(plugin, command):
    names = make_parts(plugin.folder, 40, 25, 20, options=["COMPRESS=LZW"])
    gdal.BuildVRT(str(plugin.folder / "parts.vrt"), names)
    limits = "ulimit -n 100; GDAL_MAX_DATASET_POOL_SIZE=20"
    plugin.assert_command_matches(f"{limits} {command} ../parts.vrt out.tif", None)
    (line,) = plugin.report()
    assert line["blocks_read"] >= len(names)


@pytest.mark.parametrize(
    ("systems", "target", "shared"),
    [
        ([32633], 3857, 1),
        ([32633, 32634], 4326, 2),
        ([26714], 4267, 1),
        ([26714], 4326, 0),  # NAD27 has other shifts in Mexico, the United States and Canada
        ([26714, 32614], 4326, 1),
    ],
)
def test_sources_share_a_reprojection_only_on_one_datum(plugin, systems, target, shared):
    for row in range(10):
        corner = (300000, 4000, 0, 6400000 - row * 450000, 0, -4000)
        name, system = str(plugin.folder / f"part_{row}.tif"), systems[row % len(systems)]
        make_raster(noise(row, (1, 60, 60), "float64"), name, epsg=system, transform=corner)
    command = f"gdalwarp -r bilinear -t_srs EPSG:{target} ../part_*.tif"
    plugin.assert_command_matches(f"{command} out.tif", "warp")
    debug = plugin.run(f"{command} again.tif", plugin.folder / "plugin", CPL_DEBUG="CUDA").stderr
    assert debug.count("share the reprojection") == shared


def test_a_vrt_of_many_sources_keeps_its_area_of_interest(plugin):
    names = make_parts(plugin.folder, 3, 3, 20)

    def describe():
        return gdal.Warp("", names, options="-of VRT -t_srs EPSG:3857").GetMetadata("xml:VRT")

    want = describe()
    with plugin.on():
        assert describe() == want
    assert "AREA_OF_INTEREST" in want[0]


def warp_all(names, out, **options):
    gdal.Warp(str(out), names, options="-r bilinear -srcalpha -dstalpha " + OUTPUT, **options)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_a_cancel_is_an_error(plugin, share):
    names = make_parts(plugin.folder, 3, 2, 200)
    with plugin.on(), pytest.raises(RuntimeError, match="terminated"):
        warp_all(names, plugin.folder / "out.tif", callback=lambda done, *_: done < share)


def cancel_midway():
    gdal.DontUseExceptions()
    messages = []
    gdal.PushErrorHandler(lambda _level, _number, text: messages.append(text))
    with plugin_here("host").on():
        warp_all(make_parts(Path.cwd(), 3, 2, 50), "out.tif", callback=lambda done, *_: done < 0.4)
    assert set(messages) == {"User terminated"}


def test_a_cancel_leaves_gdalwarp_its_transformer(child):
    """With MALLOC_PERTURB_, GDAL would not recognise one that was freed."""
    child(cancel_midway, MALLOC_PERTURB_=165, GLIBC_TUNABLES="glibc.malloc.tcache_count=0")


@pytest.mark.parametrize("damaged", [0, 3, 5])
def test_a_damaged_source_ends_as_in_stock(plugin, damaged):
    names = make_parts(plugin.folder, 3, 2, 200, options=["COMPRESS=DEFLATE"])
    with open(names[damaged], "r+b") as file:
        file.truncate(50000)
    command = f"gdalwarp -q -r bilinear -srcalpha -dstalpha {OUTPUT} part_*.tif"
    stock = shell(f"{command} stock.tif", plugin.folder)
    ours = plugin.run(f"{command} out.tif")
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)
    assert stock.returncode == 1
    assert "warp" in [line["op"] for line in plugin.report()]
    assert (plugin.folder / "out.tif").exists() == (plugin.folder / "stock.tif").exists()
    if (plugin.folder / "stock.tif").exists():
        assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")


def test_a_source_may_come_twice(plugin):
    parts = [gdal.Open(name) for name in make_parts(plugin.folder, 2, 2, 200)]
    warp_all([*parts, *parts[::-1]], plugin.folder / "stock.tif")
    with plugin.on():
        warp_all([*parts, *parts[::-1]], plugin.folder / "out.tif")
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")
    plugin.assert_did("warp")


@pytest.mark.parametrize("last", ["", "part_00_00.tif"])
@pytest.mark.parametrize("driver", ["GTiff", "COG"])
def test_a_source_that_much_of_the_output_cannot_reach(plugin, last, driver):
    """PROJ complains while the chunks are found. If gdalwarp leaves out the last source, which is
    beyond the map, that is within its last flush, where an error would count."""
    make_parts(plugin.folder, 2, 1, 200)
    pixels = noise(7, (2, 90, 90), "uint8")
    for name, epsg, corner in [
        ("laea.tif", 3035, (2e6, 5e4, 0, 5e6, 0, -5e4)),
        ("far.tif", 32733, (3e5, 10, 0, 5e6, 0, -10)),
    ]:
        make_raster(pixels, plugin.folder / name, epsg=epsg, transform=corner)
    command = (
        f"gdalwarp -q -of {driver} -r bilinear -t_srs EPSG:4326 -te -180 0 180 100 -tr .5 .5"
        f" part_*.tif laea.tif far.tif {last}"
    )
    stock = shell(f"{command} stock.tif", plugin.folder)
    ours = plugin.run(f"{command} out.tif")
    assert (stock.returncode, ours.returncode) == (0, 0), ours.stderr
    assert "Invalid latitude" in stock.stderr and "Invalid latitude" in ours.stderr
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")
    plugin.assert_did("warp")


def test_a_streamed_output_is_written_source_by_source(plugin):
    for name, east in ("a.tif", 300000), ("b.tif", 300600):
        corner = (east, 10, 0, 5300040 + (east - 300000) / 2, 0, -10)
        make_raster(noise(1, (3, 200, 200), "uint8"), plugin.folder / name, 5, transform=corner)
    command = "gdalwarp -q -co STREAMABLE_OUTPUT=YES a.tif b.tif"
    stock, ours = shell(f"{command} want.tif", plugin.folder), plugin.run(f"{command} got.tif")
    assert ours.returncode == stock.returncode
    assert any(job["pixels"] for job in plugin.report("warp"))
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")
