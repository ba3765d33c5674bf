"""Awkward, damaged and huge files give what they give in stock."""

import contextlib
import functools
import http.server
import json
import os
import threading
import zipfile
from pathlib import Path

import pytest
from harness import assert_same_dataset, assert_same_pixels, noise, shell
from operations import SMALL_TILES, Reference, make_source, without_position
from osgeo import gdal

COMMANDS = {
    "warp": "gdalwarp -r cubic -t_srs EPSG:3857 {} {}",
    "resample": "gdal_translate -r cubic -outsize 90% 90% {} {}",
}


@pytest.fixture(autouse=True)
def work_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_same_failure(plugin, command, undo="rm -f out.tif"):
    stock = shell(command, plugin.folder)
    shell(undo, plugin.folder)
    ours = plugin.run(command)
    assert "ERROR" in stock.stderr
    assert ours.returncode == stock.returncode
    assert first_error(ours) == first_error(stock), ours.stderr
    assert plugin.report()


def first_error(result):
    lines = without_position(result.stderr).splitlines()
    return next((line for line in lines if line.startswith("ERROR")), None)


@pytest.mark.parametrize("op", [*COMMANDS, "overview"])
@pytest.mark.parametrize("codec", ["NONE", "DEFLATE", "LZW"])
@pytest.mark.parametrize("damage", ["truncated", "corrupt"])
def test_damaged_source(plugin, op, codec, damage):
    if (codec, damage) == ("NONE", "corrupt"):
        codec = "ZSTD"
    source = make_source("", (2, 300, 400))
    gdal.Translate("source.tif", source, creationOptions=[*SMALL_TILES, f"COMPRESS={codec}"])
    data = Path("source.tif").read_bytes()
    half = len(data) // 2
    rest = b"\xff" * (len(data) - half) if damage == "corrupt" else b""
    Path("source.tif").write_bytes(data[:half] + rest)
    command = COMMANDS.get(op, "gdaladdo -ro -r cubic {} 2 4").format("source.tif", "out.tif")
    assert_same_failure(plugin, command, "rm -f out.tif source.tif.ovr")


@pytest.mark.parametrize("op", COMMANDS)
def test_a_source_that_lacks_only_its_last_tiles_padding(plugin, op):
    gdal.Translate("source.tif", make_source(""), creationOptions=SMALL_TILES)
    os.truncate("source.tif", os.path.getsize("source.tif") - 100)
    assert_same_failure(plugin, COMMANDS[op].format("source.tif", "out.tif"))


@pytest.mark.parametrize("op", [*COMMANDS, "overview"])
@pytest.mark.parametrize("codec", ["NONE", "DEFLATE"])
def test_full_disk(plugin, op, codec):
    """A limit on file size makes writes fail as a full disk does."""
    make_source(shape=(2, 600, 700))
    if op == "overview":
        command = f"gdaladdo -ro -r cubic --config COMPRESS_OVERVIEW {codec} source.tif 2 4"
    else:
        command = COMMANDS[op].format(f"-co TILED=YES -co COMPRESS={codec} source.tif", "out.tif")
    limited = f"trap '' XFSZ; ulimit -f 100; {command}"
    stock = shell(limited, plugin.folder)
    shell("rm -f out.tif source.tif.ovr", plugin.folder)
    ours = plugin.run(limited)
    assert "ERROR" in stock.stderr and "ERROR" in ours.stderr
    # Stock's status is 0 when the failure comes only as the file is closed; ours may notice sooner.
    assert ours.returncode in (stock.returncode, 1)
    assert plugin.report(op)


class RangeHandler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if not path.is_file() or "Range" not in self.headers:
            return super().do_GET()
        data = path.read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = data[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(RangeHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("op", COMMANDS)
@pytest.mark.parametrize("where", ["vsizip", "vsicurl"])
def test_virtual_file_systems(plugin, op, where):
    options = [*SMALL_TILES, "COMPRESS=DEFLATE"]
    gdal.Translate("source.tif", make_source("", (2, 500, 600)), creationOptions=options)
    with zipfile.ZipFile("source.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("source.tif")
    with serving(plugin.folder) as address:
        source = {
            "vsizip": "/vsizip/../source.zip/source.tif",
            "vsicurl": f"/vsicurl/{address}/source.tif",
        }[where]
        command = "no_proxy=127.0.0.1 " + COMMANDS[op].format(source, "out.tif")
        plugin.assert_command_matches(command, op)


@pytest.mark.parametrize(
    "command",
    [
        "gdalwarp -r cubic -t_srs EPSG:3857",
        "gdal_translate -r cubic -outsize 90% 90%",
    ],
)
@pytest.mark.parametrize("pipe", ["/vsistdin/", "/dev/stdin"])
def test_a_source_that_comes_through_a_pipe(plugin, command, pipe):
    make_source("in.tif", (2, 1100, 1200))
    # In another process, since the plugin remembers that option.
    shell("gdal_translate -co STREAMABLE_OUTPUT=YES in.tif source.tif", plugin.folder)
    stock = shell(f"cat source.tif | {command} {pipe} stock.tif", plugin.folder)
    ours = plugin.run(f"cat source.tif | {command} {pipe} out.tif")
    assert (ours.returncode, stock.returncode, ours.stderr) == (0, 0, stock.stderr)
    assert_same_dataset("stock.tif", "out.tif")
    assert "through a pipe" in plugin.report()[0]["reason"]


@pytest.mark.parametrize("where", ["vsicurl"])
def test_a_url_with_a_query_is_read_in_parallel(plugin, where):
    gdal.Translate("source.tif", make_source("", (3, 1300, 1400)), creationOptions=["TILED=YES"])
    with serving(plugin.folder) as address:
        plugin.assert_command_matches(
            f"no_proxy=127.0.0.1 gdalwarp -ts 90 80 '/{where}/{address}/source.tif?a=b' out.tif",
            "warp",
            GDAL_NUM_THREADS=4,
        )
    assert plugin.report()[0]["parallel_reads"] > 0


@pytest.mark.parametrize("name", ["warp", "warped_vrt", "translate", "read"])
@pytest.mark.parametrize("where", ["vsimem", "MEM", "update", "deleted", "replaced"])
def test_sources_that_a_name_does_not_reach(plugin, name, where):
    path = {"vsimem": f"/vsimem/{name}.tif", "MEM": ""}.get(where, "source.tif")
    source = make_source(path)
    reference = Reference(name, source)
    if where == "update":
        reference = Reference(name, with_unsaved_edit("source.tif"))
        make_source("twin.tif")
        reference.source = with_unsaved_edit("twin.tif")
    elif where == "deleted":
        os.unlink(path)
    elif where == "replaced":
        gdal.Translate(
            "other.tif", source, options="-scale 0 255 255 0", creationOptions=SMALL_TILES
        )
        os.replace("other.tif", path)
    source.FlushCache()
    reference.assert_done_by(plugin, GDAL_NUM_THREADS=3)


def with_unsaved_edit(path):
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).WriteArray(noise(3, (50, 90), "uint8"), 70, 100)
    return dataset


@pytest.mark.parametrize("name", ["warp", "translate"])
def test_offsets_past_two_to_the_31_pixels_and_4_gib(plugin, name):
    """The source is a sparse file of 4.9 GB; the output is written at the end of another."""
    side, corner = 70000, 69400
    patch = noise(4, (side - corner, side - corner), "uint8")

    def huge(path):
        dataset = gdal.GetDriverByName("GTiff").Create(
            path, side, side, options=["TILED=YES", "BIGTIFF=YES"]
        )
        dataset.SetGeoTransform((0, 1, 0, side, 0, -1))

    huge("source.tif")
    source = gdal.Open("source.tif", gdal.GA_Update)
    source.GetRasterBand(1).WriteArray(patch, corner, corner)
    del source
    assert os.path.getsize("source.tif") > 1 << 32

    def run(out):
        window = [corner, corner, side - corner, side - corner]
        if name == "translate":
            return gdal.Translate(
                out, "source.tif", srcWin=window, width=400, height=400, resampleAlg="cubic"
            ).ReadAsArray()
        huge(out)
        piece = gdal.Translate(
            "",
            "source.tif",
            format="VRT",
            srcWin=window,
            outputBounds=[corner + 0.3, 599.6, side - 9, 7],
        )
        target = gdal.Open(out, gdal.GA_Update)
        gdal.Warp(target, piece, resampleAlg="cubic")
        del target
        return gdal.Open(out).ReadAsArray(*window)

    want = run("stock.tif")
    with plugin.on():
        got = run("out.tif")
    assert want.any()
    assert_same_pixels(want, got)
    plugin.assert_did(None)
    for path in Path().glob("*.tif"):
        path.unlink()


def lines_about_the_plugin(result):
    return [line for line in result.stderr.splitlines() if "GDAL_CUDA" in line]


@pytest.mark.parametrize("report", ["no/such/folder/report", "/dev/full", ".", "fifo"])
def test_an_unwritable_report_gets_one_warning(plugin, report):
    make_source()
    os.mkfifo("fifo")
    command = COMMANDS["warp"].format("source.tif source.tif", "{}")
    shell(command.format("stock.tif"), plugin.folder)
    result = plugin.run(command.format("out.tif"), GDAL_CUDA_REPORT=report)
    assert result.returncode == 0
    (warning,) = lines_about_the_plugin(result)
    assert warning.startswith("Warning") and f"GDAL_CUDA_REPORT={report}" in warning
    assert_same_dataset("stock.tif", "out.tif")


@pytest.mark.parametrize(
    "name",
    [
        b'quote" back\\slash',
        b"line\nbreak\ttab\x01\x7f",
        "Zürich 東京 🌍".encode(),
        b"\xff\xc3(\xed\xa0\x80",
        b"%s%n",
    ],
    ids=["quotes", "controls", "unicode", "not-utf-8", "format"],
)
def test_file_names_stay_valid_json(plugin, name):
    make_source()
    os.rename("source.tif", name + b".tif")
    assert plugin.run(COMMANDS["warp"].format("*.tif", "out.tiff -q")).returncode == 0
    job = json.loads(plugin.report_path.read_bytes().decode("utf-8"))
    assert job["source"].replace("\ufffd", "") == name.decode(errors="ignore") + ".tif"


@pytest.mark.parametrize(
    ("option", "value", "valid"),
    [
        ("GDAL_CUDA_MODE", "fast", "auto, off, gpu or host"),
        ("GDAL_CUDA_VERIFY", "perhaps", "YES or NO"),
        ("GDAL_CUDA_SELF_TEST", "banana", "YES or NO"),
        ("GDAL_CUDA_HOOKS", "banana", "auto, slots or entries"),
        ("GDAL_CUDA_DEVICE", "-1", "device number"),
        ("GDAL_CUDA_MEMORY", "plenty", "512MB"),
        ("GDAL_CUDA_MEMORY", "1e400", "512MB"),
    ],
)
def test_a_wrong_option_gets_one_warning(plugin, option, value, valid):
    make_source()
    result = plugin.run(
        COMMANDS["warp"].format("source.tif source.tif", "out.tif"), **{option: value}
    )
    assert result.returncode == 0
    (warning,) = lines_about_the_plugin(result)
    assert f"{option}={value}" in warning and valid in warning
