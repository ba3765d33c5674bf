"""The kernels compress GeoTIFFs: stock's pixels, hardly larger files, and always the same bytes."""

import numpy as np
import pytest
from harness import Plugin, make_raster, noise, shell

TILES = "-co TILED=YES -co BLOCKXSIZE=128 -co BLOCKYSIZE=96"
WARP = "gdalwarp -q -r cubic -t_srs EPSG:3857 -wm 0.5"
CODECS = ["DEFLATE", "LZW", "ZSTD"]


def terrain(dtype, bands=3, side=500):
    """Smooth with noise on top, and blank in a corner."""
    rng = np.random.default_rng(1)
    slope = 40 * np.sin(np.add.outer(np.arange(side) / 31, np.arange(side + 13) / 47))
    pixels = 128 + slope + rng.normal(0, 14, (bands, *slope.shape))
    pixels[:, : side // 2, : side // 3] = 0
    return (pixels * (1 if dtype == "uint8" else 99)).astype(dtype)


def by_kernels(plugin):
    return sum(line.get("blocks_by_kernels", 0) for line in plugin.report())


def growth(plugin):
    stock, ours = (plugin.folder / name / "out.tif" for name in ("stock", "plugin"))
    return ours.stat().st_size / stock.stat().st_size


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("layout", [TILES, f"{TILES} -co INTERLEAVE=BAND", "-co BLOCKYSIZE=37"])
@pytest.mark.parametrize(
    "dtype, predictor",
    [("uint8", 1), ("uint8", 2), ("int16", 2), ("float32", 2), ("float32", 3), ("float64", 3)],
)
def test_imagery(plugin, codec, layout, dtype, predictor):
    make_raster(terrain(dtype), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        f"gdal_translate {layout} -co COMPRESS={codec} -co PREDICTOR={predictor} ../in.tif out.tif",
        "copy",
    )
    # ZSTD makes much of the matches among a float's exponents.
    assert by_kernels(plugin) > 0 or (codec, dtype, predictor) == ("ZSTD", "float32", 3)
    assert growth(plugin) < 1.03


@pytest.mark.parametrize("layout", [TILES, f"{TILES} -co INTERLEAVE=BAND -dstalpha", ""])
@pytest.mark.parametrize(
    "dtype, output", [("float32", "UInt16"), ("float64", "Float32"), ("int32", "Int16")]
)
def test_a_warp_into_a_narrower_type(plugin, layout, dtype, output):
    make_raster(terrain(dtype), plugin.folder / "in.tif", nodata=0)
    options = f"-ot {output} {layout} -co COMPRESS=DEFLATE -co PREDICTOR=2"
    plugin.assert_command_matches(f"{WARP} {options} ../in.tif out.tif", "warp")
    assert len(plugin.report()) == 1
    assert by_kernels(plugin) > 0
    assert growth(plugin) < 1.03


def test_elevations_become_int16_in_one_job(plugin):
    make_raster(terrain("float32", 1), plugin.folder / "in.tif", nodata=0)
    options = f"-wm 0.2 -ot Int16 {TILES} -co COMPRESS=DEFLATE"
    plugin.assert_command_matches(f"gdalwarp -t_srs EPSG:3857 {options} ../in.tif out.tif", "warp")
    assert [line["runs"] for line in plugin.report()] == [1]
    assert by_kernels(plugin) > 0


@pytest.mark.parametrize("predictor", ["YES", "NO"])
@pytest.mark.parametrize(("deviation", "side"), [(120, 512), (300, 512), (50, 400), (120, 470)])
def test_16_bit_noise_in_zstd(plugin, deviation, side, predictor):
    """Huffman codes alone would be 5 to 15 % larger. A side under 512 pads the tile."""
    steps = np.random.default_rng(1).normal(0, deviation, (2, side, side))
    make_raster((30000 + steps.cumsum(2)).astype("uint16"), plugin.folder / "in.tif")
    options = f"-of COG -co COMPRESS=ZSTD -co PREDICTOR={predictor}"
    plugin.assert_command_matches(f"gdal_translate {options} ../in.tif out.tif", "copy")
    assert by_kernels(plugin) > 0 or side < 512
    assert growth(plugin) < 1.03


def classes():
    return (terrain("uint8", 1, 60) // 40).repeat(9, 1).repeat(9, 2)


def enlarged():
    return terrain("uint8", 3, 300).repeat(2, 1).repeat(2, 2)


def few_bits():
    """Whose matches are short and far apart."""
    return np.random.default_rng(1).normal(0, 60, (4, 512, 512)).cumsum(2).astype("int16")


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("make", [classes, enlarged, few_bits])
def test_pixels_that_are_rich_in_matches(plugin, codec, make):
    make_raster(make(), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        f"gdal_translate -of COG -co COMPRESS={codec} -co PREDICTOR=YES ../in.tif out.tif", "copy"
    )
    assert growth(plugin) < 1.03


@pytest.mark.parametrize(
    "options, settings",
    [
        ("-co COMPRESS=DEFLATE -co ZLEVEL=9", {}),
        ("-co COMPRESS=ZSTD -co ZSTD_LEVEL=15", {}),
        ("-co COMPRESS=LZW", {"GDAL_CUDA_ENCODE": "libtiff"}),
    ],
)
def test_the_library_encodes_on_request(plugin, options, settings):
    make_raster(terrain("uint16"), plugin.folder / "in.tif")
    command = f"gdal_translate {TILES} {options} ../in.tif out.tif"
    plugin.assert_command_matches(command, "copy", **settings)
    assert (by_kernels(plugin), growth(plugin)) == (0, 1)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "command",
    [
        f"gdal_translate {TILES}",
        f"{WARP} {TILES}",
        f"{WARP} {TILES} -ot Int16",
        f"{WARP} -of COG -co BLOCKSIZE=128",
    ],
)
def test_threads_and_back_end_do_not_change_the_file(plugin, codec, command):
    pixels = terrain("uint16", side=1300)[..., 450:]
    make_raster(pixels, plugin.folder / "in.tif", options=["TILED=YES"])
    files = set()
    for side, threads in (Plugin("host", plugin.folder), 1), (plugin, 3), (plugin, 16):
        shell("rm -f out.tif", plugin.folder)
        side.run(f"{command} -co COMPRESS={codec} in.tif out.tif", GDAL_NUM_THREADS=threads)
        assert by_kernels(side) > 0
        files.add((plugin.folder / "out.tif").read_bytes())
    assert len(files) == 1


def test_noise_that_does_not_compress(plugin):
    make_raster(noise(1, (3, 300, 300), "uint16"), plugin.folder / "in.tif")
    plugin.assert_command_matches("gdal_translate -of COG ../in.tif out.tif", "copy")
    assert by_kernels(plugin) > 0
