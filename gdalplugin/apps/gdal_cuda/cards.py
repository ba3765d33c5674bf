"""What `gdal-cuda check` asks of NVIDIA's driver."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess

from gdal_cuda.finding import NO_GPU, WORKS, Finding

OLDEST_CUDA, OLDEST_CARD = 12, (7, 5)


def check_card(cuda: ctypes.CDLL, ordinal: int) -> Finding:
    device, memory, name = ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(128)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    major, minor = ctypes.c_int(), ctypes.c_int()
    cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
    detail = f"{name.value.decode()}, {memory.value >> 20} MiB"
    detail += f", compute capability {major.value}.{minor.value}"
    if (major.value, minor.value) < OLDEST_CARD:
        detail += "; builds have code for it only with CUDA 12 and -DGDAL_CUDA_ARCHITECTURES"
    return Finding(f"GPU {ordinal}", detail)


def check_driver() -> list[Finding]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        advice = "Install NVIDIA's driver. Start a container with --gpus all."
        return [Finding("driver", "there is no NVIDIA driver (libcuda.so.1)", NO_GPU, advice)]
    version, count = ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    detail = f"runs CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    if version.value // 1000 < OLDEST_CUDA:
        return [Finding("driver", detail, NO_GPU, "Install NVIDIA's driver 525 or later.")]
    result = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if result or not count.value:
        advice = "See that nvidia-smi lists a card, and that CUDA_VISIBLE_DEVICES does not hide it."
        return [Finding("driver", f"{detail}, but finds no GPU (error {result})", NO_GPU, advice)]
    return [Finding("driver", detail), *(check_card(cuda, n) for n in range(count.value))]


def check_persistence() -> list[Finding]:
    """A card that drives a display stays ready without it."""
    if not shutil.which("nvidia-smi"):
        return []
    query = "nvidia-smi --query-gpu=index,persistence_mode,display_active --format=csv,noheader"
    said = subprocess.run(query.split(), capture_output=True, text=True, errors="replace").stdout
    cards = re.findall(r"^(\d+), Disabled, (?!Enabled)", said, re.MULTILINE)
    detail = (
        f"persistence mode is off on GPU {', '.join(cards)}, so CUDA starts slowly in each process"
    )
    advice = "Run `sudo nvidia-smi -pm 1`, or enable the service nvidia-persistenced."
    return [Finding("persistence", detail, WORKS, advice)] if cards else []
