"""Measurements that are more than one command's time. Each gives rows like a job's."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import encoders
import numpy as np
import nvcomp
import outputs
import pixel_functions
import process
import shapes
from bench import Bench, Result, summarise_report
from jobs import SCENE, SWEEP, TENFOLD, TENFOLD_TILES, Job
from osgeo import gdal

Rows = Iterator[tuple[str, Result]]
WORKLOADS = Path(__file__).with_name("workloads.py")


def within_allowance(result: Result) -> Result:
    """Sets the target of a job that need not gain: at most 5 % or 20 ms slower than stock."""
    if "typed" in result:
        result["target"] = result["typed"] / max(result["typed"] * 1.05, result["typed"] + 0.02)
    return result


def load(bench: Bench) -> Rows:
    """What loading the plugin adds to gdalinfo: under 10 ms is the aim."""
    command = ["gdalinfo", str(bench.inputs.paths("scene_256.tif")[0])]
    pairs = [
        (process.run(command, {}).seconds, process.run(command, bench.plugin_variables).seconds)
        for _ in range(41)
    ]
    typed, plugin = map(statistics.median, zip(*pairs, strict=True))
    note = f"adds {(plugin - typed) * 1000:.1f} ms"
    yield "load", {"typed": typed, "plugin": plugin, "target": typed / (typed + 0.01), "note": note}


def in_process(
    bench: Bench,
    workload: list[str],
    total: Callable[[list[float]], float],
    copies: int = 1,
) -> Result:
    """Runs a workload (its name, source and arguments) in children with and without the plugin.

    Several copies of each run at the same time, so that both meet the same noise. The report
    costs a write for each call, so it comes from one more run, which is not timed.
    """
    name, source, *rest = workload
    command = [sys.executable, str(WORKLOADS), name, str(bench.inputs.paths(source)[0]), *rest]
    report = bench.folder / "workload.jsonl"
    report.unlink(missing_ok=True)
    process.run(command, {**bench.plugin_variables, "GDAL_CUDA_REPORT": str(report)})
    ways = {"plugin": bench.plugin_variables}
    if bench.stock != "none":
        ways["typed"] = {}

    def run(way: str) -> Result:
        return dict(json.loads(process.run(command, ways[way]).output.splitlines()[-1]))

    order = [*ways] * copies
    with ThreadPoolExecutor(len(order) if copies > 1 else 1) as threads:
        finished = list(zip(order, threads.map(run, order), strict=True))
    runs = dict(finished)
    result: Result = {
        way: statistics.median(total(each["seconds"]) for its, each in finished if its == way)
        for way in ways
    }
    if "typed" in runs:
        pairs = zip(runs["typed"]["checksums"], runs["plugin"]["checksums"], strict=False)
        equal = [stock == ours for stock, ours in pairs]
        result["comparison"] = {"checksums": len(equal), "different": equal.count(False)}
    return result | summarise_report(report)


def typical_repeat(seconds: list[float]) -> float:
    return statistics.median(seconds[1:])


def small(bench: Bench) -> Rows:
    """1000 resampled reads, and 1000 tiles of a warped VRT, each of 256² pixels."""
    for workload in ("reads", "tiles"):
        copies = max(1, process.usable_cores() // 3)
        result = in_process(bench, [workload, "ortho.tif"], sum, copies)
        yield f"1000-{workload}", result | {"target": 1 / 1.05}


def view(bench: Bench) -> Rows:
    """A 3840×2160 cubic view in EPSG:3857, drawn again in a running program."""
    yield "view", in_process(bench, ["views", "ortho.tif"], typical_repeat) | {"target": 10}
    yield "view-zoomed", in_process(bench, ["zoomed-views", "ortho.tif"], typical_repeat)


def resident_cubic(bench: Bench) -> Rows:
    """The kernels of `scene`, nodata included, on data already on the card: at most 10 ms."""
    seconds = bench.run_resident("resident_cubic", bench.inputs.side(10980))["kernel"]
    yield "resident-cubic", {"plugin": seconds, "note": f"{seconds * 1000:.2f} ms"}


def resident_encode(bench: Bench) -> Rows:
    """The encoder kernels on tiles of the scene after predictor 2, and nvCOMP if it is there."""
    scene = gdal.Open(str(bench.inputs.paths(SCENE.source)[0]))
    side, across = 512, min(scene.RasterXSize // 512, 16)
    tiles = []
    for row, column in np.ndindex(across, across):
        planes = scene.ReadAsArray(column * side, row * side, side, side)
        differences = np.diff(planes, prepend=np.uint16(0))
        tiles.append(np.moveaxis(differences, 0, -1).tobytes())
    pixel, total = len(tiles[0]) // side**2, sum(map(len, tiles))

    def row_of(seconds: float, size: int) -> Result:
        note = f"{total / seconds / 1e9:.3g} GB/s, to {size / total:.4f} of {total:,} bytes"
        return {"plugin": seconds, "note": note}

    for codec in encoders.FORMATS:
        request = encoders.Request(codec, tiles, side * pixel, pixel, timed_launches=3)
        (answer,) = encoders.encode(*bench.resident_setting(), [request])
        yield f"encode-{codec.lower()}", row_of(answer.seconds, sum(map(len, answer.streams)))
    with contextlib.suppress(ImportError, OSError):
        for name, algorithm in ("huffman", 0), ("default", 1):
            yield f"nvcomp-{name}", row_of(*nvcomp.deflate(b"".join(tiles), 1 << 16, algorithm))


def cold(bench: Bench) -> Rows:
    """Small to middling jobs, each in a new process."""
    # Stock and the plugin take turns, often enough for a median; the sizes share the machine.
    patient = replace(bench, repeats=max(bench.repeats, 9))
    with ThreadPoolExecutor(max(1, process.usable_cores() // 4)) as threads:
        for job, result in zip(SWEEP, threads.map(patient.measure, SWEEP), strict=True):
            yield f"cold-{job.name}", within_allowance(result)


def warm(bench: Bench) -> Rows:
    """The same jobs in a process where CUDA runs already."""
    for job in SWEEP:
        result = in_process(bench, ["repeated", job.source, job.command], typical_repeat)
        yield f"warm-{job.name}", within_allowance(result)


def batch(bench: Bench) -> Rows:
    """One `scene` job on each core at once, as xargs -P runs them."""
    copies = range(process.usable_cores())
    result: Result = {"target": 10, "note": f"{len(copies)} at once"}
    for way in ("plugin",) if bench.stock == "none" else ("typed", "plugin"):
        began = time.perf_counter()
        finished = bench.run_side_by_side([(SCENE, f"{way}-{copy}") for copy in copies])
        result[way] = time.perf_counter() - began
        result["resident_mib"] = max(run.resident_mib for run in finished)
        files = [bench.output(SCENE, f"{way}-{copy}") for copy in copies]
        if way == "typed":
            files.pop().replace(bench.output(SCENE, "typed"))
        else:
            result |= bench.compare_with_stock(SCENE, files[-1])
            result |= summarise_report(*(Path(f"{file}.jsonl") for file in files))
        for file in files:
            file.unlink()
    yield "batch", result


def enlarged(bench: Bench, jobs: list[tuple[Job, str]]) -> Rows:
    for job, larger in jobs:
        if not job.is_available():
            continue
        once = bench.run(job, "plugin")
        large = replace(job, name=f"{job.name}-x10", source=larger)
        sampler = process.MemorySampler()
        seconds = process.run(*bench.prepare(large, "plugin"), sampler).seconds
        output = bench.output(large, "plugin")
        ratio = f"{seconds / once.seconds:.1f} times {once.seconds:.2f} s"
        result: Result = {"plugin": seconds, "note": f"{ratio}, {outputs.size(output):,} bytes"}
        result |= {"heap_mib": sampler.heap_mib, "device_mib": sampler.device_mib}
        outputs.remove(output)
        yield large.name, result | summarise_report(Path(f"{output}.jsonl"))


def tenfold(bench: Bench) -> Rows:
    """Ten times the pixels or files, with the plugin only: at most eleven times the time."""
    return enlarged(bench, TENFOLD)


def tenfold_tiles(bench: Bench) -> Rows:
    """The same for `tiles` and `mbtiles`."""
    return enlarged(bench, TENFOLD_TILES)


@dataclass(frozen=True)
class Scenario:
    measure: Callable[[Bench], Rows]
    sources: tuple[str, ...]


SWEEP_SOURCES = tuple(job.source for job in SWEEP)
SCENARIOS = {
    "load": Scenario(load, ("scene_256.tif",)),
    "small": Scenario(small, ("ortho.tif",)),
    "view": Scenario(view, ("ortho.tif",)),
    "resident-cubic": Scenario(resident_cubic, ()),
    "resident-encode": Scenario(resident_encode, (SCENE.source,)),
    "cold": Scenario(cold, SWEEP_SOURCES),
    "warm": Scenario(warm, SWEEP_SOURCES),
    "shapes": Scenario(shapes.shapes, ()),
    "batch": Scenario(batch, (SCENE.source,)),
    "tenfold": Scenario(
        tenfold, tuple(name for job, larger in TENFOLD for name in (job.source, larger))
    ),
    "tenfold-tiles": Scenario(tenfold_tiles, ("photo.tif", "photo_x10.tif")),
    "chain": Scenario(pixel_functions.chain, ("ortho.tif",)),
    "texture": Scenario(pixel_functions.texture, ("scene.tif",)),
    "texture-sizes": Scenario(pixel_functions.texture_sizes, pixel_functions.TEXTURE_SOURCES),
    "huge": Scenario(pixel_functions.huge, ("huge.tif",)),
    "resident": Scenario(pixel_functions.resident, ()),
}
