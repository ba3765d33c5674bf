"""Whatever CUDA does, the job ends with stock's pixels."""

import itertools
import os

import driver
import numpy as np
import pytest
from harness import (
    Plugin,
    assert_same_dataset,
    library_path_with,
    loaded_library,
    make_raster,
    noise,
    shell,
)
from isolation import forked, plugin_here
from operations import OPERATIONS, make_source, references

START_CALLS = (
    "cuInit",
    "cuDeviceGetCount",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuCtxGetId",
)
CALLS_TO_START = len(START_CALLS) + 5  # six attributes are asked for
# The plugin loses nothing if these fail, so it need not hand anything back.
DISPENSABLE = ("cuMemHostRegister_v2", "cuCtxPopCurrent_v2", "cuMemFree_v2")
ILLEGAL_ADDRESS, OUT_OF_MEMORY = 700, 2


def fail_one_call(reference, number, sticky, options):
    """Returns whether the job made that many calls."""
    os.environ["CUDA_DOUBLE_FAIL"] = f"*:{number}:{ILLEGAL_ADDRESS}"
    os.environ["CUDA_DOUBLE_STICKY"] = str(int(sticky))
    plugin = plugin_here("gpu")
    with plugin.on(**options):
        reference.assert_repeats()
    failed = driver.failed_call()
    if not failed:
        plugin.assert_did(reference.op)
    elif failed not in DISPENSABLE and not sticky:
        assert any(failed in job["reason"] for job in plugin.report()), (failed, plugin.report())
    return bool(failed)


def fail_each_call(name, sticky, options, step):
    (reference,) = references([name])
    for number in itertools.count(CALLS_TO_START + 1, step):
        if not forked(fail_one_call, reference, number, sticky, options):
            break
    assert number > CALLS_TO_START + 8, "the job hardly used CUDA"


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_call_fails_in_turn(double, name):
    double(fail_each_call, name, False, {"GDAL_NUM_THREADS": 1}, 1)


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_card_is_lost_under_several_lanes(double, name):
    double(fail_each_call, name, True, {"GDAL_NUM_THREADS": 4}, 7)


def run_without_memory():
    plugin = plugin_here("gpu")
    jobs = references()
    with driver.no_memory_left():
        for reference in jobs:
            with plugin.on(GDAL_CUDA_DEVICE=0):
                reference.assert_repeats()
            for job in plugin.report(reference.op):
                assert job["ran"] != "gpu" and "memory" in job["reason"].lower(), job
    for reference in jobs:
        reference.assert_done_by(plugin)


@pytest.mark.whole_card
def test_a_full_card_gives_stock_and_is_used_again_later(cuda):
    cuda(run_without_memory, CUDA_DOUBLE_MEMORY=64 << 20)


def run_on_a_small_card():
    for reference in references():
        reference.assert_done_by(plugin_here("gpu"))


def test_a_card_with_less_memory_than_the_cap(double):
    double(run_on_a_small_card, CUDA_DOUBLE_MEMORY=48 << 20)


# ---- The real program in the default mode, on a job that is worth starting CUDA for ----

WORTHWHILE = "gdalwarp -r lanczos -t_srs EPSG:3857 -ts 2500 2500 {} out.tif"


@pytest.fixture(scope="module")
def worthwhile(tmp_path_factory):
    """Runs the job, requires stock's outcome, and returns the report's line."""
    folder = tmp_path_factory.mktemp("stock")
    # Mostly nodata, which stock skips: the job looks costly, and is not.
    pixels = np.pad(noise(1, (2, 30, 30), "uint8"), ((0, 0), (100, 100), (100, 100)))
    make_raster(pixels, folder / "source.tif", nodata=0)
    command = WORTHWHILE.format(folder / "source.tif")
    stock = shell(command, folder)

    def run(double, **variables):
        plugin = Plugin("auto", double.folder)
        settings = {
            **double.variables,
            "GDAL_CUDA_MODE": "auto",
            "GDAL_CUDA_REPORT": plugin.report_path,
        }
        ours = shell(command, double.folder, **{**settings, **variables})
        assert (ours.returncode, ours.stdout, ours.stderr) == (0, stock.stdout, stock.stderr)
        assert_same_dataset(folder / "out.tif", double.folder / "out.tif")
        (job,) = plugin.report()
        return job

    return run


def test_a_slow_start_is_waited_for(double, worthwhile):
    job = worthwhile(double, CUDA_DOUBLE_START_MS=300)
    assert (job["ran"], job["stock_pixels"]) == ("gpu", 0)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        *(({"CUDA_DOUBLE_FAIL": f"{call}:1:{OUT_OF_MEMORY}"}, call) for call in START_CALLS),
        ({"CUDA_DOUBLE_DEVICES": 0}, "no GPU is visible"),
        ({"GDAL_CUDA_DEVICE": 3}, "visible devices are 0 to 0"),
        ({"CUDA_DOUBLE_FAIL": "cuInit:1:803"}, "driver may be too old"),
        ({"CUDA_DOUBLE_FAIL": "cuModuleLoadData:1:222", "CUDA_DOUBLE_STICKY": 1}, "too old"),
        (
            {"CUDA_DOUBLE_FAIL": "cuModuleLoadData:1:209", "CUDA_DOUBLE_STICKY": 1},
            "no code for the card",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_cuda_does_not_start(double, worthwhile, variables, reason):
    job = worthwhile(double, GDAL_NUM_THREADS=1, **variables)
    assert job["ran"] == "stock"
    assert reason in job["reason"]


def test_a_driver_that_lacks_our_functions(double, worthwhile):
    (double.folder / "libcuda.so.1").symlink_to(loaded_library("libm"))
    job = worthwhile(double, LD_LIBRARY_PATH=library_path_with(double.folder))
    assert job["ran"] == "stock"
    assert "too old" in job["reason"]


def test_gpu_mode_without_a_gpu_is_an_error(double):
    make_source(double.folder / "source.tif")
    variables = {**double.variables, "GDAL_CUDA_MODE": "gpu", "CUDA_DOUBLE_DEVICES": 0}
    result = shell(WORTHWHILE.format("source.tif"), double.folder, **variables)
    assert result.returncode == 1
    assert "GDAL_CUDA_MODE=gpu, but there is no usable GPU" in result.stderr
