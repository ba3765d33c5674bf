"""Compares the CPU time of stock and of the plugin's CPU threads. It needs no GPU.

    python3 autotest/benchmark/per_core.py                 # the host back end, on one core
    python3 autotest/benchmark/per_core.py --shapes --mode auto --cores 2

Each run is a forked child, so that it starts with empty caches but without GDAL's start.
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import inputs
from osgeo import gdal

TILED = "-co TILED=YES"
DEFLATE = "-co COMPRESS=DEFLATE"
WEB = "-t_srs EPSG:3857"
CUTLINE = "CUTLINE=POLYGON((50 50,2900 900,1500 2900,50 50))"
TYPES = {
    "rgb": inputs.ORTHO,
    "uint16": replace(inputs.SCENE, bands=1, nodata=None),
    "float32": replace(inputs.SCENE, bands=1, dtype="float32", nodata=None),
}

Work = Callable[[str, str], object]  # of the source's name and the output's


def warp(options: str) -> Work:
    return lambda source, output: gdal.Warp(output, source, options=options)


def translate(options: str) -> Work:
    return lambda source, output: gdal.Translate(output, source, options=options)


def overviews(method: str, *factors: int) -> Work:
    """They go into a file beside the source, which is then removed."""
    return lambda source, _: gdal.Open(source).BuildOverviews(method, factors or [2, 4, 8, 16])


def through_vrt(options: str) -> Work:
    return lambda source, output: gdal.Translate(
        output, gdal.Warp("", source, options=f"-of VRT {options}"), options=TILED
    )


def in_windows(side: int, ratio: int, warp_options: str = "") -> Work:
    """As a tile server reads: window after window, each shrunk by `ratio`."""

    def work(source: str, _: str) -> None:
        dataset = gdal.Open(source)
        if warp_options:
            dataset = gdal.Warp("", dataset, options=f"-of VRT {warp_options}")
        step = side * ratio
        for y in range(0, min(dataset.RasterYSize - step, 20 * step) + 1, step):
            for x in range(0, min(dataset.RasterXSize - step, 20 * step) + 1, step):
                dataset.ReadRaster(x, y, step, step, side, side, resample_alg=gdal.GRIORA_Cubic)

    return work


def band_by_band(source: str, _: str) -> None:
    """Each band's read is repeated, as when a map is drawn again."""
    dataset = gdal.Open(source)
    width, height = dataset.RasterXSize // 2, dataset.RasterYSize // 2
    for number in 3 * list(range(1, dataset.RasterCount + 1)):
        band = dataset.GetRasterBand(number)
        band.ReadRaster(buf_xsize=width, buf_ysize=height, resample_alg=gdal.GRIORA_Bilinear)


def warp_twice(source: str, output: str) -> None:
    """The second time onto the pixels of the first."""
    gdal.Warp(gdal.Warp(output, source, options=f"{WEB} {TILED}"), source, options="-r bilinear")


def tile_warps(side: int) -> Work:
    """A warp into memory for each tile."""

    def work(source: str, _: str) -> None:
        dataset = gdal.Open(source)
        west, pixel, _x, north, *_rest = dataset.GetGeoTransform()
        step = side * pixel
        for y in range(min(dataset.RasterYSize // side, 8)):
            for x in range(min(dataset.RasterXSize // side, 8)):
                left, top = west + (x + 0.001) * step, north - (y + 0.001) * step
                bounds = f"-te {left} {top - step} {left + step} {top}"
                gdal.Warp("", dataset, options=f"-of MEM -r cubic -ts {side} {side} {bounds}")

    return work


COMMON = {
    "warp nearest": warp(f"{WEB} {TILED}"),
    "warp bilinear": warp(f"-r bilinear {WEB} {TILED}"),
    "warp cubic": warp(f"-r cubic {WEB} {TILED}"),
    "resize cubic": translate(f"-r cubic -outsize 40% 40% {TILED}"),
    "overviews average": overviews("AVERAGE"),
    "overviews cubic": overviews("CUBIC"),
}

SHAPES = {
    "warp to COG": warp(f"-r cubic {WEB} -of COG {DEFLATE}"),
    "warp to strips": warp(f"-r bilinear {WEB} -co COMPRESS=LZW"),
    "warp to memory": warp(f"-r bilinear {WEB} -of MEM"),
    "warp with alpha": warp(f"-r cubic {WEB} -dstalpha {TILED}"),
    "warp nearest with alpha": warp(f"{WEB} -dstalpha {TILED}"),
    "warp exact": warp(f"-et 0 {WEB} {TILED}"),
    "warp turned": warp(f"-t_srs EPSG:3413 {TILED}"),
    "warp spline": warp(f"-r cubicspline {WEB} {TILED}"),
    "warp lanczos": warp(f"-r lanczos {WEB} -ts 1000 0 {TILED}"),
    "warp average": warp(f"-r average {WEB} -ts 1000 0 {TILED}"),
    "warp nearest shrink": warp(f"{WEB} -ts 500 0 {TILED}"),
    "warp cubic shrink": warp(f"-r cubic {WEB} -ts 1000 0 {TILED}"),
    "warp bilinear shrink": warp(f"-r bilinear {WEB} -ts 300 0 {TILED}"),
    "warp thumbnail": warp(f"-r cubic {WEB} -ts 32 0"),
    "warp threads": warp(f"-r cubic {WEB} -multi -wo NUM_THREADS=ALL_CPUS {TILED}"),
    "warp cutline": warp(f'-r bilinear {WEB} {TILED} -wo "{CUTLINE}"'),
    "warp twice": warp_twice,
    "warp small chunks": warp(f"-wm 1 {WEB} {TILED}"),
    "warp to PNG": warp(f"{WEB} -ot Byte -of PNG -co ZLEVEL=1"),
    "warped VRT": through_vrt(f"-r bilinear {WEB}"),
    "warped windows": in_windows(256, 1, f"-r bilinear {WEB}"),
    "warp each tile": tile_warps(256),
    "warp each large tile": tile_warps(1024),
    "read tiny windows": in_windows(16, 2),
    "read tiles": in_windows(256, 2),
    "read large windows": in_windows(1000, 2),
    "read band by band": band_by_band,
    "resize bilinear": translate("-r bilinear -outsize 70% 70%"),
    "resize lanczos": translate(f"-r lanczos -outsize 30% 30% {TILED}"),
    "resize average": translate(f"-r average -outsize 30% 30% {TILED}"),
    "resize enlarge": translate(f"-r cubic -outsize 150% 150% {TILED}"),
    "resize thumbnail": translate("-r cubic -outsize 32 32"),
    "resize average thumbnail": translate("-r average -outsize 32 32"),
    "overviews nearest": overviews("NEAREST"),
    "overviews of thirds": overviews("AVERAGE", 3, 9),
    "overviews far": overviews("AVERAGE", 64),
    "COG": translate(f"-of COG {DEFLATE}"),
    "COG as it comes": translate("-of COG"),
}

# Other sources than TYPES, as gdal_translate makes them of one of those.
VARIANTS = {
    "nodata": ("uint16", f"-a_nodata 0 {TILED}"),
    "holes": ("float32", f"-a_nodata -9999 -srcwin -1500 0 3001 3001 {TILED}"),
    "speckled": ("rgb", f"-b 1 -scale 0 255 0 12 -a_nodata 6 {TILED}"),
    "rgba": (
        "rgb",
        f"-b 1 -b 2 -b 3 -b mask -colorinterp_4 alpha -srcwin -300 0 3001 3001 {TILED}",
    ),
    "strips": ("rgb", "-co COMPRESS=LZW"),
    "planes": ("rgb", f"-co INTERLEAVE=BAND {DEFLATE} {TILED}"),
    "narrow": ("uint16", "-outsize 100 100000 -a_ullr 499950 5300000 500050 5200000"),
    "40_bands": ("uint16", "-b 1 " * 40 + f"-srcwin 0 0 1100 1100 {TILED}"),
    "1000_bands": ("uint16", "-b 1 " * 1000 + "-srcwin 0 0 160 160"),
}


@dataclass
class Timing:
    cpu: float
    wall: float
    told: str  # by the report


def make_source(folder: Path, name: str, size: int) -> str:
    path = folder / f"{name}_{size}.tif"
    if not path.exists() and name in TYPES:
        inputs.write_raster(path, replace(TYPES[name], size=size))
    elif not path.exists():
        base, options = VARIANTS[name]
        gdal.Translate(str(path), make_source(folder, base, size), options=options)
    return str(path)


def time_job(job: str, source: str, mode: str) -> Timing:
    gdal.SetConfigOption("GDAL_CUDA_MODE", "off")
    gdal.Warp("", source, options=f"-of VRT {WEB}")  # opens PROJ's database
    with tempfile.TemporaryDirectory(dir=Path(source).parent) as folder:
        report = Path(folder, "report.jsonl")
        report.touch()
        link = Path(folder, "source.tif")
        link.symlink_to(source)
        gdal.SetConfigOption("GDAL_CUDA_MODE", mode)
        gdal.SetConfigOption("GDAL_CUDA_REPORT", None if mode == "off" else str(report))
        cpu, wall = time.process_time(), time.perf_counter()
        (COMMON | SHAPES)[job](str(link), f"{folder}/output.tif")
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        lines = [json.loads(line) for line in report.read_text().splitlines()]
    ran = sorted({line["op"] for line in lines if line["ran"] != "stock"})
    stock, own = (
        sum(line.get("estimate", {}).get(key, 0) for line in lines) for key in ("stock", "cpu")
    )
    return Timing(cpu, wall, f"{stock:6.3f} {own:6.3f}  {'+'.join(ran) or 'nothing'}")


def time_child(job: str, source: str, mode: str) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(time_job, job, source, mode).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="of the `source job` names to run")
    parser.add_argument("--shapes", action="store_true", help="also other jobs and sources")
    parser.add_argument("--mode", default="host", choices=["host", "auto"])
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--size", type=int, default=5000, help="of the sources' sides")
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    parser.add_argument("--folder", type=Path, default=Path("/dev/shm/gdal-cuda-per-core"))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    gdal.UseExceptions()
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    if not gdal.GetDriverByName("CUDA"):
        sys.exit("the plugin is not loaded: set GDAL_DRIVER_PATH")
    arguments.folder.mkdir(exist_ok=True)

    print(f"GDAL {gdal.__version__}. Seconds of CPU time, and stock's over the plugin's.")
    print(
        f"{'':38} {'stock':>6} {'plugin':>6} {'gain':>5} {'wall':>5}      estimates  the plugin ran"
    )
    for name in [*TYPES, *VARIANTS] if arguments.shapes else TYPES:
        for job in COMMON | SHAPES if arguments.shapes else COMMON:
            if not re.search(arguments.pattern, f"{name} {job}"):
                continue
            source = make_source(arguments.folder, name, arguments.size)
            runs = [
                [time_child(job, source, mode) for mode in ("off", arguments.mode)]
                for _ in range(arguments.repeats)
            ]
            stock, plugin = (min(pair[side].cpu for pair in runs) for side in (0, 1))
            walls = [min(pair[side].wall for pair in runs) for side in (0, 1)]
            print(
                f"{name:11}{job:27} {stock:6.3f} {plugin:6.3f} {stock / plugin:5.2f} "
                f"{walls[0] / walls[1]:5.2f}   {runs[0][1].told}",
                flush=True,
            )


if __name__ == "__main__":
    main()
