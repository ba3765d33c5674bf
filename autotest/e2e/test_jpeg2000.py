"""Lossless JPEG 2000 is decoded on the GPU, and any other or damaged file by GDAL."""

import ctypes

import numpy as np
import pytest
from harness import (
    DOUBLE_DIR,
    Plugin,
    assert_same_dataset,
    libgdal_path,
    make_raster,
    shell,
)

LOSSLESS = "-co REVERSIBLE=YES -co QUALITY=100"
WARP = "gdalwarp -q -r near -t_srs EPSG:3857 -ts 500 400 -ovr NONE -co TILED=YES"
WIDTH, HEIGHT = 1700, 1300
OWN_DRIVERS = libgdal_path().with_name("gdalplugins")  # conda's JPEG 2000 driver is a plugin
STOCK = {"GDAL_DRIVER_PATH": OWN_DRIVERS}


@pytest.fixture
def run(cuda, tmp_path):
    """Runs a command with stock and with the plugin. Returns how many tiles the GPU decoded."""
    if "JP2OpenJPEG" not in shell("gdalinfo --formats", tmp_path, **STOCK).stdout:
        pytest.skip("this GDAL has no JP2OpenJPEG driver")
    variables = {**cuda.variables, "GDAL_CUDA_MODE": "gpu", "GDAL_NUM_THREADS": 2}
    if "LD_LIBRARY_PATH" in variables:
        variables["LD_LIBRARY_PATH"] += f":{DOUBLE_DIR}/nvjpeg2k"
        variables["CUDA_DOUBLE_LIBGDAL"] = libgdal_path()
    else:
        try:
            ctypes.CDLL("libnvjpeg2k.so.0")
        except OSError:
            pytest.skip("nvJPEG2000 is not installed")
    variables["GDAL_DRIVER_PATH"] = f"{variables['GDAL_DRIVER_PATH']}:{OWN_DRIVERS}"
    plugin = Plugin("gpu", tmp_path)

    def compare(command, **more):
        stock = shell(f"{command} stock.tif", tmp_path, **STOCK)
        ours = plugin.run(f"{command} ours.tif", **variables, **more)
        assert ours.returncode == stock.returncode, ours
        # The driver's own threads may say more, as they meet the damage in another order.
        assert set(stock.stderr.splitlines()) <= set(ours.stderr.splitlines()), ours
        assert bool(ours.stderr) == bool(stock.stderr)
        if stock.returncode == 0:
            assert_same_dataset(tmp_path / "stock.tif", tmp_path / "ours.tif")
            plugin.assert_did(None)
        return sum(job.get("tiles_decoded_on_gpu", 0) for job in plugin.report())

    return compare


def make_file(path, options, dtype="uint16", bands=1, tile=512):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    grain = np.random.default_rng(1).integers(0, 9, (bands, HEIGHT, WIDTH))
    pixels = ((rows * 7 + columns * 11) % min(np.iinfo(dtype).max - 9, 30000) + grain).astype(dtype)
    blocks = f"-co BLOCKXSIZE={tile} -co BLOCKYSIZE={tile}"
    make_raster(pixels, path.with_suffix(".tif"))
    command = f"gdal_translate -of JP2OpenJPEG {blocks} {options} {path.stem}.tif {path.name}"
    assert shell(command, path.parent, **STOCK).returncode == 0
    return -(-WIDTH // tile) * -(-HEIGHT // tile)


@pytest.mark.parametrize(
    ("options", "dtype", "bands", "tile"),
    [
        ("-co NBITS=15", "uint16", 1, 1024),
        ("-co NBITS=15 -co PLT=YES -co PRECINCTS='{256,256}'", "uint16", 1, 640),
        ("-co TILEPARTS=RESOLUTIONS -co PROGRESSION=RPCL -co TLM=YES", "uint16", 2, 300),
        ("-co YCC=YES -co CODEC=J2K", "uint8", 3, 512),
    ],
)
def test_each_tile_is_decoded_once(run, tmp_path, options, dtype, bands, tile):
    tiles = make_file(tmp_path / "in.jp2", f"{LOSSLESS} {options}", dtype, bands, tile)
    assert run(f"{WARP} in.jp2") == tiles


def test_bands_of_several_files(run, tmp_path):
    tiles = make_file(tmp_path / "a.jp2", LOSSLESS) + make_file(tmp_path / "b.jp2", LOSSLESS)
    command = "gdalbuildvrt -separate -srcnodata 0 in.vrt a.jp2 b.jp2"
    shell(command, tmp_path, **STOCK)
    assert run(f"{WARP} in.vrt") == tiles


def test_some_bands_in_another_type(run, tmp_path):
    tiles = make_file(tmp_path / "in.jp2", LOSSLESS, "uint8", 3)
    assert run("gdal_translate -q -b 3 -b 1 -ot Float32 -co TILED=YES in.jp2") >= tiles


@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ("-co QUALITY=20", "uint16"),
        ("-co REVERSIBLE=YES -co QUALITY=10", "uint16"),
        (LOSSLESS, "int16"),
        (f"{LOSSLESS} -co CODEBLOCK_STYLE=BYPASS", "uint16"),
        (f"{LOSSLESS} -co SOP=YES -co EPH=YES", "uint16"),
    ],
)
def test_other_files_are_decoded_by_gdal(run, tmp_path, options, dtype):
    make_file(tmp_path / "in.jp2", options, dtype)
    assert run(f"{WARP} in.jp2") == 0


def test_reduced_resolutions_are_decoded_by_gdal(run, tmp_path):
    make_file(tmp_path / "in.jp2", LOSSLESS)
    assert run(f"{WARP.replace('NONE', '0')} in.jp2") == 0


def test_a_refused_tile_is_decoded_by_gdal(run, tmp_path, cuda):
    if "LD_LIBRARY_PATH" not in cuda.variables:
        pytest.skip("only the double refuses on request")
    tiles = make_file(tmp_path / "in.jp2", LOSSLESS)
    assert 0 < run(f"{WARP} in.jp2", CUDA_DOUBLE_REFUSED_TILE=3) < tiles


DAMAGE = {
    "cut short": lambda data, at: data[:at],
    "zeros": lambda data, at: data[:at] + bytes(3000) + data[at + 3000 :],
    "a marker": lambda data, at: data[:at] + b"\xff\xa0" + data[at + 2 :],
    "a flipped bit": lambda data, at: data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :],
}


@pytest.mark.parametrize("place", [14, 16, 5000])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_ends_as_with_stock(run, tmp_path, damage, place):
    """The places count from the start of a tile: two in a packet's header, and one in its data."""
    path = tmp_path / "in.jp2"
    make_file(path, LOSSLESS)
    data = path.read_bytes()
    path.write_bytes(DAMAGE[damage](data, data.index(b"\xff\x90\x00\x0a\x00\x05") + place))
    run(f"{WARP} in.jp2")
