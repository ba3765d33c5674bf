"""gdal-cuda run and gdal-cuda report."""

import json
import os
import re
import runpy
import signal
import subprocess
import sys

import pytest
from environments import CONDA, GDAL_CUDA, installed, succeed
from harness import ROOT, Plugin, assert_same_dataset, shell
from operations import make_source

COMMAND = f"{sys.executable} {GDAL_CUDA}"
WARP = "gdalwarp -r cubic -t_srs EPSG:3857 source.tif"


def line(**changes):
    stages = dict.fromkeys(["start", "read", "coordinates", "kernel", "write"], 0)
    seconds = {"total": 0, **stages, **changes.pop("seconds", {})}
    plain = {"op": "warp", "ran": "gpu", "reason": "", "method": "cubic", "pixels": 2_000_000}
    return json.dumps({**plain, "stock_pixels": 0, "seconds": seconds, **changes}) + "\n"


def table_of(folder, *lines):
    (folder / "report.jsonl").write_text("".join(lines))
    return re.sub(" +", " ", succeed(f"{COMMAND} report report.jsonl", folder))


def test_run_gives_the_plugin_and_keeps_the_commands_output(tmp_path):
    plugin, folder = Plugin("host", tmp_path), tmp_path
    make_source(folder / "source.tif")
    stock = succeed(f"{WARP} out.tif && mv out.tif stock.tif", folder)
    plugin.report_path.write_text(line(op="copy"))
    variables = {"GDAL_CUDA_MODE": "host", "GDAL_CUDA_REPORT": plugin.report_path.name}
    ours = shell(f"{COMMAND} run -- sh -c '{WARP} out.tif; exit 7'", folder, **variables)
    assert (ours.returncode, ours.stdout) == (7, stock)
    assert re.search(r"saw 1 job.*warp cubic +CPU threads +1 .*by stage", ours.stderr, re.DOTALL)
    assert_same_dataset(folder / "stock.tif", folder / "out.tif")
    assert [job["op"] for job in plugin.report()] == ["copy", "warp"]


def test_run_says_why_stock_did_it(tmp_path):
    make_source(tmp_path / "source.tif")
    said = succeed(f"{COMMAND} run {WARP} out.tif 2>&1", tmp_path, GDAL_CUDA_MODE="off")
    assert "1 x warp: GDAL_CUDA_MODE=off\n    -> Unset GDAL_CUDA_MODE." in said


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("-- true", 0, "saw 0 jobs"),
        ("-- sh -c 'kill -9 $$'", 137, "saw 0 jobs"),
        ("-- no-such-program", 127, "no-such-program: No such file"),
        ("-- /dev/null", 126, "Permission denied"),
        ("--", 2, "name a command"),
    ],
)
def test_run_ends_as_a_shell_would(tmp_path, command, status, words):
    result = shell(f"{COMMAND} run {command}", tmp_path, TMPDIR=tmp_path)
    assert result.returncode == status and words in result.stderr, result
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_still_has_its_table(number):
    command = [*COMMAND.split(), "run", "sh", "-c", "sleep 0.2; echo ready; exec sleep 60"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(
        ["env", "--default-signal", *command], start_new_session=True, **pipes
    )
    process.stdout.readline()
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert "saw 0 jobs" in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number


@pytest.mark.slow
@pytest.mark.parametrize("activated", [False, True])
def test_run_keeps_the_other_drivers(tmp_path, activated):
    variables = {"GDAL_DRIVER_PATH": CONDA / "lib/gdalplugins"} if activated else {}

    def drivers(prefix):
        listed = succeed(
            f"{prefix} {installed(CONDA)}/bin/gdalinfo --formats", tmp_path, **variables
        )
        return set(re.findall(r"^  (\S+)", listed, re.MULTILINE))

    assert "HDF5" in drivers("")
    assert drivers(f"{COMMAND} run --") == drivers("") | {"CUDA"}


@pytest.mark.slow
def test_run_gives_no_gdal_the_drivers_of_another(tmp_path):
    path = f"{installed(CONDA)}/bin:{os.environ['PATH']}"
    said = succeed(
        f"{COMMAND} run -- env /usr/bin/gdalinfo --version 2>&1; "
        f"{COMMAND} run -- env /usr/bin/gdalinfo --formats 2>&1",
        tmp_path,
        PATH=path,
        CPL_DEBUG="ON",
    )
    assert set(re.findall(r"Auto register \S*/(\w+)\.so", said)) == {"gdal_CUDA"}


def test_the_table_adds_up(tmp_path):
    timed = {"seconds": {"total": 1, "read": 2, "kernel": 0.5}, "estimate": {"stock": 11}}
    small = {"ran": "stock", "pixels": 0, "stock_pixels": 10_000, "reason": "too small"}
    table = table_of(
        tmp_path,
        line(job=1, **timed, tiles_decoded_on_gpu=121),
        line(job=1, op="overview", method="CUBIC"),
        line(job=2, **timed, stock_pixels=2_000_000, reason="out of host memory"),
        line(job=3, op="tiles", ran="host", **timed, serial_read="the dataset is open for update"),
        line(job=4, **timed, verified=5, different=1),
        line(job=5, op="pixelfunc", method="cuda_sobel", **timed),
        line(job=6, **timed, **small),
        line(job=7, **timed, **small),
        line()[:30],
    )
    for words in [
        "saw 7 jobs",
        "warp cubic GPU 3 8.00 3.00",
        "overview cubic GPU 1 2.00 in warp",
        "tiles cubic CPU threads 1 2.00 1.00",
        "warp cubic stock GDAL 2 0.02 2.00",
        "read 10.00, kernels 2.50",
        "saved: about 25.0 s",
        "decoded on the GPU: 121",
        "DIFFERED FROM STOCK'S: 1",
        "2 x warp cubic: too small\n -> Nothing to fix",
        "1 x warp cubic: out of host memory\n -> Free some memory",
        "open for update\n -> Close it",
        "1 damaged line, first line 9",
    ]:
        assert words in table, table


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"II*\0\xff\xfe", "line 1 is no line"), (b"[1]\n{}", "line 1"), (None, "No such file")],
)
def test_a_file_that_is_no_report(tmp_path, content, words):
    if content:
        (tmp_path / "report.jsonl").write_bytes(content)
    result = shell(f"{COMMAND} report report.jsonl", tmp_path)
    assert result.returncode == 1 and words in result.stderr and "Traceback" not in result.stderr


def test_each_advice_answers_a_sentence_of_the_plugin():
    sources = "".join(path.read_text() for path in (ROOT / "gdalplugin").rglob("*.[ch]"))
    sentences = "\n".join(re.findall(r'"(.*)"', sources))
    advice = runpy.run_path(str(ROOT / "gdalplugin/apps/gdal_cuda/advice.py"))["ADVICE"]
    assert [words for words in advice if words not in sentences] == []
