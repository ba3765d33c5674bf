"""Tells whether gdal-cuda works here, and what to do if it does not.

Looks at GDAL, the plugin's hooks and fast paths, and the NVIDIA driver. Then it compares each
operation with stock GDAL, and times one warp. The GDAL is that of rasterio and of osgeo if pip
installed gdal-cuda, and otherwise the one on PATH.

exit status:
  0  GDAL runs on the GPU, with stock's pixels
  1  something must be fixed: GDAL does not load the plugin, a hook is missing, or pixels differ
  2  the arguments are wrong
  3  the plugin is sound, but there is no GPU that it can use
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import shlex
import shutil
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from gdal_cuda import gdals, plugin
from gdal_cuda.cards import check_driver, check_persistence
from gdal_cuda.finding import BROKEN, NO_GPU, WORKS, Finding
from gdal_cuda.gdals import CommandError

VERDICTS = {
    WORKS: "gdal-cuda works here.",
    BROKEN: "gdal-cuda does not work here yet.",
    NO_GPU: "There is no usable GPU here, so jobs run on the plugin's CPU threads where those"
    " win, and otherwise in stock GDAL.",
}
OLDEST_GDAL = (3, 6)
COMPARED_SIDE, TIMED_SIDE = 500, 2000
RUN_GIVES_IT = "GDAL's programs get the plugin from `gdal-cuda run -- COMMAND`"

# Each command runs in a folder that holds sample.tif, and leaves its result in out.tif.
OPERATIONS = {
    "warp": "gdalwarp -r cubic -t_srs EPSG:3857 sample.tif out.tif",
    "resample": "gdal_translate -r lanczos -outsize 61% 61% sample.tif out.tif",
    "overview": "gdaladdo -r cubic out.tif 2",
    "pixelfunc": "gdal_translate blur.vrt out.tif",
}
TIMED = "gdalwarp -r lanczos -t_srs EPSG:3857 sample.tif out.tif"
# GDAL may have been built with no driver of raw files but this one.
RAW_BAND = """<VRTRasterBand subClass="VRTRawRasterBand"><ImageOffset>{offset}</ImageOffset>
<SourceFilename relativeToVRT="1">sample.bin</SourceFilename></VRTRasterBand>"""
BLUR_VRT = f"""<VRTDataset rasterXSize="{COMPARED_SIDE}" rasterYSize="{COMPARED_SIDE}">
<VRTRasterBand dataType="Float32"><KernelFilteredSource>
<SourceFilename relativeToVRT="1">sample.tif</SourceFilename><SourceBand>1</SourceBand>
<Kernel normalized="1"><Size>3</Size><Coefs>1 2 1 2 4 2 1 2 1</Coefs></Kernel>
</KernelFilteredSource></VRTRasterBand></VRTDataset>"""


@dataclass
class Subject:
    """A GDAL, and the variables that give it the plugin."""

    gdal: gdals.Gdal
    variables: dict[str, str]

    def run(self, command: str, folder: Path | None = None, **variables: str) -> str:
        return self.gdal.run(command.split(), {**self.variables, **variables}, folder)

    def stock(self, command: str, folder: Path) -> None:
        self.run(command, folder, GDAL_DRIVER_PATH="disable")

    def reporting(self, mode: str, command: str, folder: Path) -> None:
        report = folder / "report.jsonl"
        report.write_text("")
        self.run(
            command,
            folder,
            GDAL_CUDA_MODE=mode,
            GDAL_CUDA_REPORT=str(report),
            GDAL_CUDA_VERIFY="NO",
        )


# ---- GDAL and the plugin ----


def check_gdal(subject: Subject) -> Finding:
    release = subject.run("gdalinfo --version").split(",")[0]
    detail = f"{release} {subject.gdal.place()}"
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_GDAL:
        return Finding("GDAL", detail, BROKEN, "Use GDAL 3.6 or later; conda-forge has it.")
    return Finding("GDAL", detail)


def driver_metadata(subject: Subject) -> dict[str, str]:
    """What `gdalinfo --format CUDA` shows. Raises CommandError if the plugin does not load."""
    shown = subject.run("gdalinfo --format CUDA", CPL_DEBUG="CUDA")
    return dict(re.findall(r"^\s*(\w+)=(.*)$", shown, re.M))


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


def how_to_load(subject: Subject, folder: Path) -> Finding:
    """For a GDAL that loads the plugin only when it is told where that is."""
    given = os.environ.get("GDAL_DRIVER_PATH", "")
    if plugin.FROM_WHEEL and not subject.gdal.package:
        return Finding("set-up", RUN_GIVES_IT)
    if plugin.FROM_WHEEL:
        advice = (
            "Unset GDAL_DRIVER_PATH=disable. Install gdal-cuda into this Python's own "
            "site-packages: Python reads no gdal_cuda.pth in a folder of PYTHONPATH."
        )
        return Finding("set-up", "Python does not load the plugin by itself", BROKEN, advice)
    folders = [str(folder)]
    if given and given.lower() != "disable":
        folders.append(given)
    elif not subject.gdal.package:
        folders += [str(each) for each in plugin.default_folders("gdalinfo").values()]
    advice = f"export GDAL_DRIVER_PATH={shlex.quote(':'.join(folders))}"
    return Finding("set-up", "GDAL does not look in the plugin's folder", BROKEN, advice)


def check_plugin(subject: Subject) -> tuple[list[Finding], dict[str, str]]:
    """If only GDAL_DRIVER_PATH is lacking, gives it to `subject` so that the checks can go on."""
    try:
        metadata = driver_metadata(subject)
    except CommandError as error:
        folder = plugin.own_folder()
        if not folder or subject.variables:
            advice = "Set GDAL_DRIVER_PATH to the folder that holds gdal_CUDA.so."
            if "CUDA" in os.environ.get("GDAL_SKIP", "").upper():
                advice = "Take CUDA out of GDAL_SKIP."
            return [Finding("plugin", f"GDAL does not load it: {error}", BROKEN, advice)], {}
        subject.variables["GDAL_DRIVER_PATH"] = str(folder)
        findings, metadata = check_plugin(subject)
        return [how_to_load(subject, folder), *findings] if metadata else findings, metadata

    findings = [Finding("plugin", f"gdal-cuda {metadata['GDAL_CUDA_VERSION']}")]
    findings += check_hooks(metadata) + check_paths(metadata)
    if decoder := metadata.get("NVJPEG2000"):
        detail = "is installed" if decoder == "YES" else "is not installed, so CPU threads decode"
        findings.append(Finding("JPEG 2000", f"the optional nvJPEG2000 {detail}"))
    if metadata["GPU_KERNELS"] != "YES":
        advice = "Put the nvcc of CUDA Toolkit 12 or 13 on PATH, and build again."
        findings.append(Finding("kernels", "the plugin was built without nvcc", NO_GPU, advice))
    if os.environ.get("GDAL_CUDA_MODE", "").strip().lower() == "off":
        findings.append(
            Finding("set-up", "the plugin is switched off", BROKEN, "unset GDAL_CUDA_MODE")
        )
    return findings, metadata


# ---- Jobs ----


def make_sample(subject: Subject, folder: Path, side: int) -> None:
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
    subject.stock(f"gdal_translate {place} -co TILED=YES sample.vrt sample.tif", folder)
    (folder / "blur.vrt").write_text(BLUR_VRT)


def pixels_of(subject: Subject, operation: str, mode: str | None, folder: Path) -> bytes:
    """Stock's, if there is no mode."""
    (folder / "out.tif").unlink(missing_ok=True)
    level = ""
    if operation == "overview":
        shutil.copyfile(folder / "sample.tif", folder / "out.tif")
        level = "-ovr 0"
    if mode:
        subject.reporting(mode, OPERATIONS[operation], folder)
    else:
        subject.stock(OPERATIONS[operation], folder)
    subject.stock(f"gdal_translate -co PROFILE=BASELINE {level} out.tif result.tif", folder)
    return (folder / "result.tif").read_bytes()


def why_not_on(mode: str, folder: Path) -> str:
    """From the last command's report: why some of its work ran elsewhere, or nothing."""
    jobs = [json.loads(line) for line in (folder / "report.jsonl").read_text().splitlines()]
    reasons = [job["reason"] for job in jobs if job["ran"] != mode or job["stock_pixels"]]
    return "; ".join(sorted(set(reasons))) if jobs else "the plugin did not see the job"


def check_gpu_starts(subject: Subject, folder: Path) -> Finding:
    try:
        subject.reporting("gpu", OPERATIONS["warp"], folder)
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


def check_operation(subject: Subject, operation: str, mode: str, folder: Path) -> Finding:
    advice = "Set GDAL_CUDA_MODE=off, and report this output to the project."
    try:
        stock = pixels_of(subject, operation, None, folder)
        ours = pixels_of(subject, operation, mode, folder)
    except CommandError as error:
        return Finding(operation, str(error), BROKEN, advice)
    if ours != stock:
        return Finding(operation, "pixels differ from stock's", BROKEN, advice)
    if why := why_not_on(mode, folder):
        advice = "Results are right, but no faster. A newer gdal-cuda may know this GDAL."
        return Finding(operation, f"left to stock: {why}", BROKEN, advice)
    where = "the GPU" if mode == "gpu" else "CPU threads"
    return Finding(operation, f"stock's pixels, on {where}")


def check_speed(subject: Subject, folder: Path) -> Finding:
    make_sample(subject, folder, TIMED_SIDE)
    began = time.perf_counter()
    subject.stock(TIMED, folder)
    stock = time.perf_counter() - began
    (folder / "out.tif").unlink()
    began = time.perf_counter()
    subject.reporting("gpu", TIMED, folder)
    detail = f"{stock:.2f} s in stock, {time.perf_counter() - began:.2f} s on the GPU"
    return Finding(
        "timing", f"a {TIMED_SIDE}x{TIMED_SIDE} lanczos warp takes {detail} with CUDA's start"
    )


def check_subject(subject: Subject, has_gpu: bool, gpu_only: bool, folder: Path) -> list[Finding]:
    findings = [check_gdal(subject)]
    if findings[0].status:
        return findings
    about_plugin, metadata = check_plugin(subject)
    findings += about_plugin
    if not metadata:
        return findings

    def gpu_usable() -> bool:
        return has_gpu and all(finding.status != NO_GPU for finding in findings)

    small = folder / "compared"
    make_sample(subject, small, COMPARED_SIDE)
    if gpu_usable():
        findings.append(check_gpu_starts(subject, small))
    if not gpu_only:
        mode = "gpu" if gpu_usable() else "host"
        findings += [check_operation(subject, each, mode, small) for each in OPERATIONS]
        if gpu_usable():
            findings.append(check_speed(subject, folder / "timed"))
    return findings


def check_all(named: Path | None, gpu_only: bool) -> list[Finding]:
    served = gdals.served()
    if not served:
        return [Finding("GDAL", gdals.NONE_FOUND, BROKEN, gdals.HOW_TO_GET_ONE)]
    findings = check_driver()
    has_gpu = not any(finding.status for finding in findings)
    if has_gpu:
        findings += check_persistence()
    for gdal in served:
        subject = Subject(gdal, {"GDAL_DRIVER_PATH": str(named.resolve())} if named else {})
        try:
            with tempfile.TemporaryDirectory(prefix="gdal-cuda-") as folder:
                findings += check_subject(subject, has_gpu, gpu_only, Path(folder))
        except (CommandError, OSError) as error:
            advice = "See that GDAL works without the plugin, and that TMPDIR has 50 MB free."
            findings.append(Finding("GDAL", str(error), BROKEN, advice))
    if served[0].package and gdals.programs():
        findings.append(Finding("programs", RUN_GIVES_IT))
    return findings


def show(findings: list[Finding], status: int) -> None:
    marks = {WORKS: "ok", BROKEN: "PROBLEM", NO_GPU: "NO GPU"}
    for finding in findings:
        mark = "warning" if finding.advice and not finding.status else marks[finding.status]
        print(f"{mark:<8}{finding.topic:<12}{finding.detail}")
        if finding.advice:
            print(" " * 20 + finding.advice)
    print(f"\n{VERDICTS[status]}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def main(arguments: argparse.Namespace) -> int:
    findings = check_all(arguments.plugin, arguments.gpu_only)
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
