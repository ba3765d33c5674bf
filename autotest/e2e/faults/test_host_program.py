"""The plugin as a guest: forks, threads, other users of CUDA, cancelling and exits."""

import ctypes
import importlib.util
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import driver
import pytest
from harness import Plugin, gpu_present, make_raster, noise
from isolation import finish, forked, plugin_here
from operations import OPERATIONS, derived_vrt, make_source, references
from osgeo import gdal


def repeat_in_worker(reference, mode):
    folder = Path(f"worker-{os.getpid()}").resolve()
    folder.mkdir(exist_ok=True)
    plugin = Plugin(mode, folder)
    with plugin.on():
        reference.assert_repeats(str(folder / "out.tif"))
    return {job["ran"] for job in plugin.report(reference.op)}


def in_forked_workers(jobs, mode):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return set().union(*pool.starmap(repeat_in_worker, [(job, mode) for job in jobs]))


def fork_before_and_after():
    jobs = references()
    assert in_forked_workers(jobs, "gpu") == {"gpu"}
    for reference in jobs:
        reference.assert_done_by(plugin_here("gpu"))
    assert "gpu" not in in_forked_workers(jobs, "auto")
    assert in_forked_workers(jobs, "host") == {"host"}
    for reference in jobs:
        reference.assert_done_by(plugin_here("gpu"))


def test_fork_before_and_after_first_use(cuda):
    cuda(fork_before_and_after)


def fork_with_a_live_dataset():
    """The child inherits, uses and closes datasets whose caches lie in the parent's CUDA."""
    make_source()
    datasets = [
        gdal.Open(derived_vrt("source.tif")),
        gdal.Warp("", "source.tif", options="-of VRT -r cubic -t_srs EPSG:3857"),
    ]
    want = [dataset.ReadRaster() for dataset in datasets]
    plugin = plugin_here("gpu")
    with plugin.on():
        for dataset in datasets:
            dataset.FlushCache()
            dataset.ReadRaster(0, 0, 100, 100)
    del dataset
    plugin.assert_did(None)

    def go_on():
        with plugin_here("auto").on():
            assert [dataset.ReadRaster() for dataset in datasets] == want
            datasets.clear()

    forked(go_on)


def test_fork_with_open_datasets(cuda):
    cuda(fork_with_a_live_dataset)


def call_from_threads(mode):
    jobs = references(OPERATIONS) * 2
    plugin = plugin_here(mode)
    with plugin.on(GDAL_NUM_THREADS=3), ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: jobs[n].assert_repeats(f"{n}.tif"), range(len(jobs))))
    plugin.assert_did(None)
    assert len(plugin.report()) >= len(jobs)


def test_many_threads(cuda):
    cuda(call_from_threads, "gpu")


def test_many_threads_on_the_host(child):
    child(call_from_threads, "host")


def share_with_torch(torch_first):
    import torch

    jobs = references()
    if not torch_first:
        jobs[0].assert_done_by(plugin_here("gpu"))
    values = torch.arange(1 << 20, device="cuda")
    for reference in jobs:
        values += 1
        reference.assert_done_by(plugin_here("gpu"))
    assert torch.equal(values.cpu(), torch.arange(1 << 20) + len(jobs))


@pytest.mark.gpu
@pytest.mark.skipif(
    not gpu_present() or not importlib.util.find_spec("torch"), reason="no GPU, or no PyTorch"
)
@pytest.mark.parametrize("torch_first", [True, False])
def test_pytorch_in_the_same_process(child, torch_first):
    child(share_with_torch, torch_first)


def register_again():
    jobs = references()
    libgdal = ctypes.CDLL(gdal._gdal.__file__)
    for _ in range(3):
        for reference in jobs:
            reference.assert_done_by(plugin_here("gpu"))
        libgdal.GDALDestroyDriverManager()
        gdal.AllRegister()
        gdal.AllRegister()
        assert gdal.GetDriverByName("CUDA")


def test_registering_after_the_driver_manager_was_destroyed(cuda):
    cuda(register_again)


def outcome_of_cancelling(operation, at):
    threads, shares = set(), []

    def progress(share, _message, _data):
        threads.add(threading.get_ident())
        shares.append(share)
        return share < at

    try:
        failed = operation("source.tif", "cancelled.tif", callback=progress) is None
    except RuntimeError:
        failed = True
    assert threads == {threading.get_ident()}
    return failed


def cancel_each():
    plugin = plugin_here("gpu")
    for reference in references(["warp", "cog", "translate", "overviews", "pixel_function"]):
        for at in (0, 0.3):
            want = outcome_of_cancelling(reference.operation, at)
            with plugin.on(GDAL_NUM_THREADS=3):
                assert outcome_of_cancelling(reference.operation, at) == want, reference.operation
        reference.assert_done_by(plugin)


def test_cancelling_fails_as_in_stock_and_the_next_job_runs(cuda):
    cuda(cancel_each)


def keep_warping(progress=None):
    """Never ends by itself. Says when the first job is done."""
    (reference,) = references(["warp"])
    reference.assert_done_by(plugin_here("gpu"))
    with plugin_here("gpu").on(GDAL_NUM_THREADS=3):
        print("running", flush=True)
        while True:
            reference.operation("source.tif", "out.tif", callback=progress)


def exit_in_mid_job():
    """The main thread leaves while another is inside a job, with lanes at work."""
    inside = threading.Event()

    def progress(share, _message, _data):
        if share > 0.2:
            inside.set()
            time.sleep(60)
        return True

    threading.Thread(target=keep_warping, args=[progress], daemon=True).start()
    assert inside.wait(60)
    sys.exit(7)


def test_exit_while_a_job_runs(cuda):
    cuda(exit_in_mid_job, status=7)


def exit_during_start():
    make_source()
    with plugin_here("auto").on():
        options = {"options": "-of MEM -r lanczos -ts 4000 4000"}
        job = threading.Thread(
            target=gdal.Warp, args=["", "source.tif"], kwargs=options, daemon=True
        )
        job.start()
        while "libcuda" not in Path("/proc/self/maps").read_text():
            assert job.is_alive()
            time.sleep(0.002)
        time.sleep(0.02)
        sys.exit(7)


def test_exit_while_cuda_starts(cuda):
    cuda(exit_during_start, status=7, CUDA_DOUBLE_START_MS=300)


def warp_until_interrupted():
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    keep_warping()


def test_ctrl_c(cuda):
    process = cuda.start(warp_until_interrupted)
    assert process.stdout.readline() == "running\n", process.stderr.read()
    process.send_signal(signal.SIGINT)
    finish(process, status=-signal.SIGINT)


def held_resources():
    status = dict(
        line.split(":") for line in Path("/proc/self/status").read_text().splitlines()[1:]
    )
    return {
        "host KiB": int(status["RssAnon"].split()[0]),
        "device bytes": driver.used_bytes(),
        "files": len(os.listdir("/proc/self/fd")),
        "threads": int(status["Threads"]),
    }


def run_many_jobs(count):
    source = make_source("/vsimem/source.tif", (1, 70, 100))
    vrt = derived_vrt(source)
    copy = gdal.Translate("", source, format="MEM")
    warped = gdal.Translate("", source, options="-of MEM -outsize 80 60")

    def run(jobs):
        for _ in range(jobs // 4):
            gdal.ReprojectImage(source, warped, None, None, gdal.GRA_Cubic)
            source.ReadRaster(buf_xsize=40, buf_ysize=30, resample_alg=gdal.GRIORA_Cubic)
            copy.BuildOverviews("AVERAGE", [2])
            gdal.Open(vrt).ReadRaster()
        return held_resources()

    plugin = plugin_here("gpu")
    with plugin.on(GDAL_CUDA_DEVICE=0, GDAL_CUDA_MEMORY="4MB"):
        before = run(count // 10)
        after = run(count)
    plugin.assert_did(None)
    assert len(plugin.report()) >= count
    # 10,000 jobs that each lost 100 bytes would show.
    assert after.pop("host KiB") - before.pop("host KiB") < 900, (before, after)
    assert after == before, (before, after)


@pytest.mark.skipif(
    "san" in os.environ.get("LD_PRELOAD", ""), reason="sanitizers keep freed memory"
)
@pytest.mark.whole_card
def test_memory_stays_flat_over_ten_thousand_jobs(cuda):
    cuda(run_many_jobs, 10000)


def warp_with_little_address_space(mebibytes):
    source = make_raster(noise(1, (1500, 1500), "uint8"), "in.tif", options=["TILED=YES"])
    options = "-of MEM -r bilinear -t_srs EPSG:4326 -wo NUM_THREADS=1"
    want = gdal.Warp("", source, options=options).ReadRaster()
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), resource.RLIM_INFINITY))
    plugin = plugin_here("host")
    with plugin.on(GDAL_NUM_THREADS=16):
        assert gdal.Warp("", source, options=options).ReadRaster() == want
    print(plugin.report("warp")[0]["threads"])


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer needs terabytes of addresses")
@pytest.mark.parametrize("mebibytes, lanes", [(100, 0), (400, 0), (2100, 3)])
def test_a_limit_on_address_space_limits_the_lanes(child, mebibytes, lanes):
    assert int(child(warp_with_little_address_space, mebibytes)) == lanes
