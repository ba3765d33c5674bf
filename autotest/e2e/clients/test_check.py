"""gdal-cuda check, under its other name."""

import json
import os
import shutil
import sys

import pytest
from harness import ROOT, shell

CHECK = f"{sys.executable} {ROOT}/gdalplugin/apps/gdal_cuda_check.py"


def check(child, options="", **variables):
    settings = {**child.variables, "GDAL_CUDA_MODE": "auto", **variables}
    result = shell(f"{CHECK} --json {options}", child.folder, **settings)
    record = json.loads(result.stdout)
    assert record["status"] == result.returncode
    assert all(finding["advice"] for finding in record["findings"] if finding["status"])
    return result.returncode, {
        finding["topic"]: finding["detail"] for finding in record["findings"]
    }


@pytest.mark.slow
def test_all_is_well(cuda):
    status, details = check(cuda)
    assert status == 0, details
    for operation in ("warp", "resample", "overview", "pixelfunc"):
        assert details[operation] == "stock's pixels, on the GPU"
    assert "compute capability" in details["GPU 0"] and "on the GPU" in details["timing"]


def test_without_a_gpu_it_compares_on_the_host(double):
    status, details = check(double, CUDA_DOUBLE_DEVICES=0)
    assert status == 3, details
    assert "finds no GPU" in details["driver"] and "timing" not in details
    assert details["warp"] == "stock's pixels, on CPU threads"


@pytest.mark.parametrize(
    ("variables", "want", "topic", "words"),
    [
        ({"CUDA_DOUBLE_VERSION": 11080}, 3, "driver", "CUDA 11.8"),
        ({"CUDA_DOUBLE_FAIL": "cuModuleLoadData:1:209"}, 3, "CUDA", "no code for the card"),
        ({"GDAL_CUDA_MODE": "OFF"}, 1, "set-up", "switched off"),
        ({"GDAL_DRIVER_PATH": "/nowhere"}, 1, "plugin", "does not load"),
    ],
)
def test_problems_are_named(double, variables, want, topic, words):
    status, details = check(double, "--gpu-only", **variables)
    assert status == want and words in details[topic], details


@pytest.mark.parametrize(
    ("cards", "warned_of"),
    [
        ("0, Enabled, Disabled\n1, Disabled, Disabled", "off on GPU 1,"),
        ("0, Disabled, Enabled\n1, [N/A], [N/A]", None),
    ],
)
def test_persistence_mode(double, cards, warned_of):
    mock = double.folder / "nvidia-smi"
    mock.write_text(f"#!/bin/sh\necho '{cards}'\n")
    mock.chmod(0o755)
    status, details = check(double, "--gpu-only", PATH=f"{double.folder}:{os.environ['PATH']}")
    assert status == 0, details
    assert warned_of in details["persistence"] if warned_of else "persistence" not in details


def test_without_programs_it_takes_pythons_gdal(double):
    (double.folder / "bash").symlink_to(shutil.which("bash"))
    status, details = check(double, "--gpu-only", PATH=double.folder)
    assert status == 0, details
    assert "of Python's osgeo" in details["GDAL"] and "block_writer" in details["paths"]


def test_no_gdal(child):
    without_packages = CHECK.replace(" ", " -E -S ", 1)
    result = shell(f"PATH=/nowhere {without_packages}", child.folder)
    assert result.returncode == 1 and "not found on PATH" in result.stdout
