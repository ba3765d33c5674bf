"""The Dask example, on a cluster of worker processes that listen on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, Plugin, assert_same_dataset, make_raster, noise
from isolation import finish
from osgeo import gdal

pytestmark = pytest.mark.slow
SCENES = 8


def children_of(pid):
    found = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True)
    return [int(word) for word in found.stdout.split()]


def writer_among(pids):
    """The process that has an unfinished output open, or None."""
    for pid in pids:
        try:
            if any(
                os.readlink(file).endswith(".part") for file in Path(f"/proc/{pid}/fd").iterdir()
            ):
                return pid
        except FileNotFoundError:
            continue
    return None


def test_nothing_is_lost_when_a_worker_is_killed(cuda):
    pytest.importorskip("distributed")
    sources, targets = cuda.folder / "scenes", cuda.folder / "out"
    sources.mkdir()
    for scene in range(SCENES):
        make_raster(noise(scene, (2, 700, 800), "uint16"), sources / f"{scene}.tif", nodata=0)
    plugin = Plugin("gpu", cuda.folder)
    gpus = "2" if "cuda_double" in str(cuda.variables) else "1"
    process = subprocess.Popen(
        [
            sys.executable,
            ROOT / "docs/examples/reproject_folder.py",
            sources,
            targets,
            "--gpus",
            gpus,
        ],
        cwd=cuda.folder,
        env=cuda.environment(
            GDAL_CUDA_MODE="gpu", GDAL_CUDA_REPORT=plugin.report_path, CUDA_DOUBLE_DEVICES=2
        ),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.stdout.readline(), process.stderr.read()
    while not (victim := writer_among(children_of(process.pid))):
        assert process.poll() is None, "the run ended before a worker could be killed"
        time.sleep(0.001)
    os.kill(victim, signal.SIGKILL)
    finish(process)

    assert sorted(os.listdir(targets)) == sorted(os.listdir(sources))
    for source in sources.iterdir():
        want = gdal.Warp("", str(source), options="-of MEM -r cubic -t_srs EPSG:3857")
        assert_same_dataset(want, targets / source.name)
    plugin.assert_did("warp")
    assert len(plugin.report("warp")) >= SCENES
