#!/usr/bin/env python3
"""Tells whether gdal-cuda works here, and what to do if it does not.

Looks at the GDAL on PATH, the plugin's hooks and fast paths, and the NVIDIA driver. Then it
compares each operation with stock GDAL, and times one warp.

exit status:
  0  GDAL runs on the GPU, with stock's pixels
  1  something must be fixed: GDAL does not load the plugin, a hook is missing, or pixels differ
  2  the arguments are wrong
  3  the plugin is sound, but there is no GPU that it can use
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

WORKS, BROKEN, NO_GPU = 0, 1, 3
VERDICTS = {
    WORKS: "gdal-cuda works here.",
    BROKEN: "gdal-cuda does not work here yet.",
    NO_GPU: "There is no usable GPU here, so GDAL runs as it does without the plugin.",
}
PROGRAMS = ("gdalinfo", "gdalwarp", "gdal_translate", "gdaladdo")
OLDEST_GDAL, OLDEST_CUDA, OLDEST_CARD = (3, 6), 12, (7, 5)
COMPARED_SIDE, TIMED_SIDE = 500, 2000

# Each command runs in a folder that holds sample.tif, and leaves its result in out.tif.
OPERATIONS = {
    "warp": "gdalwarp -r cubic -t_srs EPSG:3857 sample.tif out.tif",
    "resample": "gdal_translate -r lanczos -outsize 61% 61% sample.tif out.tif",
    "overview": "gdaladdo -r cubic out.tif 2",
    "pixelfunc": "gdal_translate blur.vrt out.tif",
}
TIMED = "gdalwarp -r lanczos -t_srs EPSG:3857 -overwrite sample.tif out.tif"
# GDAL may have been built with no driver of raw files but this one.
RAW_BAND = """<VRTRasterBand subClass="VRTRawRasterBand"><ImageOffset>{offset}</ImageOffset>
<SourceFilename relativeToVRT="1">sample.bin</SourceFilename></VRTRasterBand>"""
BLUR_VRT = f"""<VRTDataset rasterXSize="{COMPARED_SIDE}" rasterYSize="{COMPARED_SIDE}">
<VRTRasterBand dataType="Float32"><KernelFilteredSource>
<SourceFilename relativeToVRT="1">sample.tif</SourceFilename><SourceBand>1</SourceBand>
<Kernel normalized="1"><Size>3</Size><Coefs>1 2 1 2 4 2 1 2 1</Coefs></Kernel>
</KernelFilteredSource></VRTRasterBand></VRTDataset>"""


@dataclass
class Finding:
    topic: str
    detail: str
    status: int = WORKS
    advice: str = ""


class CommandError(Exception):
    pass


def run(command: str, variables: dict[str, str], folder: Path | None = None) -> str:
    environment = {**os.environ, **variables}
    done = subprocess.run(
        command.split(),
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise CommandError(
            f"`{command}` ended with status {done.returncode}: {done.stderr.strip()}"
        )
    return done.stdout


# ---- GDAL and the plugin ----


def check_gdal() -> Finding:
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing:
        advice = "Install GDAL's programs (Debian: gdal-bin), or activate their conda environment."
        return Finding("GDAL", f"{', '.join(missing)} not found on PATH", BROKEN, advice)
    release = run("gdalinfo --version", {}).split(",")[0]
    detail = f"{release} in {Path(shutil.which('gdalinfo') or '').parent}"
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_GDAL:
        return Finding("GDAL", detail, BROKEN, "Use GDAL 3.6 or later; conda-forge has it.")
    return Finding("GDAL", detail)


def driver_metadata(variables: dict[str, str]) -> dict[str, str]:
    """What `gdalinfo --format CUDA` shows. Raises CommandError if the plugin does not load."""
    return dict(re.findall(r"^\s*(\w+)=(.*)$", run("gdalinfo --format CUDA", variables), re.M))


def nearby_plugin() -> Path | None:
    """The plugin that was built or installed with this program."""
    here = Path(__file__).resolve().parent
    patterns = ("gdalplugins", "../lib*/gdalplugins", "../lib/*/gdalplugins")
    found = (path for pattern in patterns for path in here.glob(f"{pattern}/gdal_CUDA.so"))
    return next((path.parent.resolve() for path in found), None)


def states(metadata: dict[str, str], prefix: str) -> tuple[list[str], list[str]]:
    """The names of the active hooks or paths, and a sentence for each of the others."""
    found = {
        key[len(prefix) :].lower(): state
        for key, state in metadata.items()
        if key.startswith(prefix)
    }
    active = [name for name, state in found.items() if state == "active"]
    return active, [f"{name}: {state}" for name, state in found.items() if name not in active]


def check_hooks(metadata: dict[str, str]) -> list[Finding]:
    active, inactive = states(metadata, "HOOKS_")
    advice = (
        "Run without LD_PRELOAD, GDAL_CUDA_HOOKS and any policy against writable code, or use the "
        "GDAL of Debian or conda-forge. A newer gdal-cuda may know this one."
    )
    return [Finding("hooks", detail, BROKEN, advice) for detail in inactive] or [
        Finding("hooks", f"active, by {metadata.get('HOOKED_BY', 'slots')}: {', '.join(active)}")
    ]


def check_paths(metadata: dict[str, str]) -> list[Finding]:
    """A path that is off costs time only, so it leaves the status as it is."""
    active, inactive = states(metadata, "PATH_")
    advice = "Results are right, but slower. Another build of GDAL, or a newer gdal-cuda, may help."
    findings = [Finding("paths", f"active: {', '.join(active)}")] if active else []
    return findings + [Finding("slower", detail, WORKS, advice) for detail in inactive]


def check_plugin(variables: dict[str, str]) -> tuple[list[Finding], dict[str, str]]:
    """If only GDAL_DRIVER_PATH is wrong, mends it in `variables` so that the checks can go on."""
    try:
        metadata = driver_metadata(variables)
    except CommandError as error:
        folder = nearby_plugin()
        if not folder or variables:
            advice = "Set GDAL_DRIVER_PATH to the folder that holds gdal_CUDA.so."
            return [Finding("plugin", f"GDAL does not load it: {error}", BROKEN, advice)], {}
        others = os.environ.get("GDAL_DRIVER_PATH", "disable")
        variables["GDAL_DRIVER_PATH"] = f"{folder}" if others == "disable" else f"{folder}:{others}"
        advice = f"export GDAL_DRIVER_PATH={variables['GDAL_DRIVER_PATH']}"
        findings, metadata = check_plugin(variables)
        return [
            Finding("set-up", "GDAL does not look in the plugin's folder", BROKEN, advice),
            *findings,
        ], metadata

    findings = [Finding("plugin", f"gdal-cuda {metadata['GDAL_CUDA_VERSION']}")]
    findings += check_hooks(metadata) + check_paths(metadata)
    if metadata["GPU_KERNELS"] != "YES":
        advice = "Put the nvcc of CUDA Toolkit 12 or 13 on PATH, and build again."
        findings.append(Finding("kernels", "the plugin was built without nvcc", NO_GPU, advice))
    if os.environ.get("GDAL_CUDA_MODE", "").strip().lower() == "off":
        findings.append(
            Finding("set-up", "the plugin is switched off", BROKEN, "unset GDAL_CUDA_MODE")
        )
    return findings, metadata


# ---- The driver and the cards ----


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


# ---- Jobs ----

STOCK = {"GDAL_DRIVER_PATH": "disable"}


def make_sample(folder: Path, side: int) -> None:
    """Three bands of seeded noise in UTM, with nodata."""
    folder.mkdir()
    pixels = 3 * side * side
    noise = random.Random(1).getrandbits(8 * 65537).to_bytes(65537, "little")
    (folder / "sample.bin").write_bytes((noise * (pixels // len(noise) + 1))[:pixels])
    bands = "".join(RAW_BAND.format(offset=band * side * side) for band in range(3))
    (folder / "sample.vrt").write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{bands}</VRTDataset>'
    )
    place = "-a_srs EPSG:32633 -a_ullr 300000 5300000 340000 5260000 -a_nodata 0"
    run(f"gdal_translate {place} -co TILED=YES sample.vrt sample.tif", STOCK, folder)
    (folder / "blur.vrt").write_text(BLUR_VRT)


def pixels_of(operation: str, variables: dict[str, str], folder: Path) -> bytes:
    (folder / "out.tif").unlink(missing_ok=True)
    level = ""
    if operation == "overview":
        shutil.copyfile(folder / "sample.tif", folder / "out.tif")
        level = "-oo OVERVIEW_LEVEL=0"
    run(OPERATIONS[operation], variables, folder)
    run(f"gdal_translate -co PROFILE=BASELINE {level} out.tif result.tif", STOCK, folder)
    return (folder / "result.tif").read_bytes()


def reporting(variables: dict[str, str], mode: str, folder: Path) -> dict[str, str]:
    report = folder / "report.jsonl"
    report.write_text("")
    return {
        **variables,
        "GDAL_CUDA_MODE": mode,
        "GDAL_CUDA_REPORT": str(report),
        "GDAL_CUDA_VERIFY": "NO",
    }


def why_not_on(mode: str, folder: Path) -> str:
    """From the last command's report: why some of its work ran elsewhere, or nothing."""
    jobs = [json.loads(line) for line in (folder / "report.jsonl").read_text().splitlines()]
    reasons = [job["reason"] for job in jobs if job["ran"] != mode or job["stock_pixels"]]
    return "; ".join(sorted(set(reasons))) if jobs else "the plugin did not see the job"


def check_gpu_starts(variables: dict[str, str], folder: Path) -> Finding:
    try:
        run(OPERATIONS["warp"], reporting(variables, "gpu", folder), folder)
        why = why_not_on("gpu", folder)
    except CommandError as error:
        why = str(error)
    advice = (
        "If the card is full, free it. If the driver is too old or the build has no code for the "
        "card, update the driver or build again with a CUDA Toolkit that suits both."
    )
    return (
        Finding("CUDA", why, NO_GPU, advice)
        if why
        else Finding("CUDA", "runs the plugin's kernels")
    )


def check_operation(operation: str, mode: str, variables: dict[str, str], folder: Path) -> Finding:
    advice = "Set GDAL_CUDA_MODE=off, and report this output to the project."
    try:
        stock = pixels_of(operation, STOCK, folder)
        ours = pixels_of(operation, reporting(variables, mode, folder), folder)
    except CommandError as error:
        return Finding(operation, str(error), BROKEN, advice)
    if ours != stock:
        return Finding(operation, "pixels differ from stock's", BROKEN, advice)
    if why := why_not_on(mode, folder):
        advice = "Results are right, but no faster. A newer gdal-cuda may know this GDAL."
        return Finding(operation, f"left to stock: {why}", BROKEN, advice)
    where = "the GPU" if mode == "gpu" else "the host back end"
    return Finding(operation, f"stock's pixels, on {where}")


def check_speed(variables: dict[str, str], folder: Path) -> Finding:
    make_sample(folder, TIMED_SIDE)
    seconds = []
    for each in (STOCK, reporting(variables, "gpu", folder)):
        began = time.perf_counter()
        run(TIMED, each, folder)
        seconds.append(time.perf_counter() - began)
    detail = f"{seconds[0]:.2f} s in stock, {seconds[1]:.2f} s on the GPU with CUDA's start"
    return Finding("timing", f"a {TIMED_SIDE}x{TIMED_SIDE} lanczos warp takes {detail}")


def check_all(plugin: Path | None, gpu_only: bool, folder: Path) -> list[Finding]:
    findings = [check_gdal()]
    if findings[0].status:
        return findings
    variables = {"GDAL_DRIVER_PATH": str(plugin.resolve())} if plugin else {}
    about_plugin, metadata = check_plugin(variables)
    findings += about_plugin + check_driver()
    if not metadata:
        return findings

    def gpu_usable() -> bool:
        return all(finding.status != NO_GPU for finding in findings)

    small = folder / "compared"
    make_sample(small, COMPARED_SIDE)
    if gpu_usable():
        findings.append(check_gpu_starts(variables, small))
    if not gpu_only:
        mode = "gpu" if gpu_usable() else "host"
        findings += [check_operation(each, mode, variables, small) for each in OPERATIONS]
        if gpu_usable():
            findings.append(check_speed(variables, folder / "timed"))
    return findings


def show(findings: list[Finding], status: int) -> None:
    marks = {WORKS: "ok", BROKEN: "PROBLEM", NO_GPU: "NO GPU"}
    for finding in findings:
        mark = "note" if finding.advice and not finding.status else marks[finding.status]
        print(f"{mark:<8}{finding.topic:<11}{finding.detail}")
        if finding.advice:
            print(" " * 19 + finding.advice)
    print(f"\n{VERDICTS[status]}")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="gdal-cuda-check",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument(
        "--plugin",
        type=Path,
        metavar="FOLDER",
        help="check this plugin, not the one that GDAL loads",
    )
    parser.add_argument(
        "--gpu-only", action="store_true", help="leave out the comparisons and the timing"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            findings = check_all(arguments.plugin, arguments.gpu_only, Path(folder))
        except (CommandError, OSError) as error:
            advice = "See that GDAL works without the plugin, and that TMPDIR has 50 MB free."
            findings = [Finding("GDAL", str(error), BROKEN, advice)]
    status = min((finding.status for finding in findings if finding.status), default=WORKS)
    if arguments.json:
        record = {
            "status": status,
            "verdict": VERDICTS[status],
            "findings": list(map(asdict, findings)),
        }
        print(json.dumps(record, indent=2))
    else:
        show(findings, status)
    return status


if __name__ == "__main__":
    sys.exit(main())
