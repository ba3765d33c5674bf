"""Times a whole process, and measures its memory."""

import ctypes
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


@dataclass
class Finished:
    seconds: float
    cpu_seconds: float
    resident_mib: int  # the peak, which counts mapped files too
    output: str


class DeviceMemory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


class Cards:
    """The GPUs, as the driver's management library sees them. Without it there are none."""

    def __init__(self) -> None:
        self.handles: list[ctypes.c_void_p] = []
        try:
            self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            return
        count = ctypes.c_uint()
        if self.nvml.nvmlInit_v2() == 0:
            self.nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        for index in range(count.value):
            self.handles.append(ctypes.c_void_p())
            self.nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(self.handles[-1]))

    def close(self) -> None:
        """An open library keeps the driver awake, which would shorten CUDA's start."""
        if self.handles:
            self.nvml.nvmlShutdown()

    def names(self) -> list[str]:
        name = ctypes.create_string_buffer(96)
        return [
            name.value.decode()
            for handle in self.handles
            if self.nvml.nvmlDeviceGetName(handle, name, len(name)) == 0
        ]

    def used_bytes(self) -> int:
        memory = DeviceMemory()
        return sum(
            memory.used
            for handle in self.handles
            if self.nvml.nvmlDeviceGetMemoryInfo(handle, ctypes.byref(memory)) == 0
        )


class MemorySampler:
    """One process's peak heap, and its peak use of the cards with CUDA's own context included."""

    def __init__(self) -> None:
        self.heap_mib = 0
        self.device_mib = 0
        self.cards = Cards()
        self.idle_bytes = self.cards.used_bytes()

    def watch(self, pid: int) -> None:
        """Returns when the process has ended."""
        while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            device_bytes = self.cards.used_bytes() - self.idle_bytes
            self.device_mib = max(self.device_mib, device_bytes // MIB)
            for line in Path(f"/proc/{pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    self.heap_mib = max(self.heap_mib, int(line.split()[1]) // 1024)
            time.sleep(0.003)
        self.cards.close()


def run(
    command: list[str], variables: dict[str, str], sampler: MemorySampler | None = None
) -> Finished:
    """Raises RuntimeError, with what the command printed, if it fails."""
    with tempfile.TemporaryFile("w+") as log:
        environment = {**os.environ, **variables}
        began = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        if sampler:
            sampler.watch(child.pid)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        raise RuntimeError(f"{command[0]} ended with status {child.returncode}:\n{output[-2000:]}")
    return Finished(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, output)
