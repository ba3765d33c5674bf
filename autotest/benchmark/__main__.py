"""Times GDAL with and without the plugin, and checks that the outputs agree.

    python3 autotest/benchmark scene dem --repeats 3
    python3 autotest/benchmark jobs --stock both --memory --floors --json results.json
    python3 autotest/benchmark scene --scale 0.05 --env GDAL_CUDA_MODE=host

Uses the GDAL on PATH, and a Python with osgeo and numpy. The status is 1 if a command failed,
outputs differ, or the plugin never saw a job; a missed target is only shown.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import process
from bench import Bench, Result
from inputs import Inputs
from jobs import JOBS
from osgeo import gdal
from scenarios import SCENARIOS
from summary import describe

BUILT_PLUGIN = Path(__file__).resolve().parents[2] / "build/gdalplugins"
NAMES = ["jobs", *(job.name for job in JOBS), *SCENARIOS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmark",
        description=__doc__,
        epilog="jobs:\n"
        + "".join(f"  {job.name:<15}{job.command} {job.source}\n" for job in JOBS)
        + "\nother measurements:\n"
        + "".join(f"  {name:<15}{each.measure.__doc__}\n" for name, each in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="+", choices=NAMES, metavar="NAME", help="see below; `jobs` is every job")
    add(
        "--plugin",
        type=Path,
        default=os.environ.get("GDAL_CUDA_PLUGIN_DIR", BUILT_PLUGIN),
        help="the plugin's folder (default: $GDAL_CUDA_PLUGIN_DIR, or build/gdalplugins)",
    )
    add(
        "--stock",
        choices=["fastest", "typed", "tuned", "both", "none"],
        default="fastest",
        help="stock as typed, tuned for all cores, or (default) the one known to be faster",
    )
    add("--repeats", type=int, default=1, help="runs with the plugin; the median is shown")
    add("--scale", type=float, default=1, help="multiplies the inputs' sides")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="for the plugin's runs")
    add("--work", type=Path, help="keeps inputs and stock's outputs here, for later runs to use")
    add("--no-check", action="store_true", help="does not compare the outputs")
    add("--require-work", action="store_true", help="fails if any of a job is left to stock")
    add("--memory", action="store_true", help="samples heap and device memory in one more run")
    add("--floors", action="store_true", help="times start-up plus storing the output")
    add("--json", type=Path, help="writes the results here, for chart.py")
    arguments = parser.parse_args()
    if not (arguments.plugin / "gdal_CUDA.so").exists():
        parser.error(f"there is no gdal_CUDA.so in {arguments.plugin}")
    if any("=" not in setting for setting in arguments.env):
        parser.error("--env takes NAME=VALUE")
    return arguments


def hide_plugin() -> None:
    """Leaves the folders of GDAL's other plugins on its path."""
    folders = os.environ.pop("GDAL_DRIVER_PATH", "").split(os.pathsep)
    if others := [each for each in folders if each and not Path(each, "gdal_CUDA.so").exists()]:
        os.environ["GDAL_DRIVER_PATH"] = os.pathsep.join(others)


def set_up_gdal() -> None:
    gdal.UseExceptions()
    gdal.SetCacheMax(64 * process.MIB)


def make_bench(arguments: argparse.Namespace, folder: Path, pool: Executor) -> Bench:
    folders = [str(arguments.plugin.resolve()), os.environ.get("GDAL_DRIVER_PATH")]
    variables = {"GDAL_DRIVER_PATH": os.pathsep.join(filter(None, folders))}
    if "GDAL_CUDA_MODE" in os.environ:
        variables["GDAL_CUDA_MODE"] = os.environ["GDAL_CUDA_MODE"]
    variables |= dict(setting.split("=", 1) for setting in arguments.env)
    return Bench(
        folder,
        Inputs(folder, arguments.scale, pool),
        pool,
        variables,
        arguments.stock,
        arguments.repeats,
        not arguments.no_check,
        arguments.memory,
        arguments.floors,
    )


def measure_all(bench: Bench, names: list[str]) -> Iterator[tuple[str, Result]]:
    """A failure becomes a row, so that the rest is still measured."""
    jobs = [job for job in JOBS if job.name in names or "jobs" in names]
    for job in [job for job in jobs if not job.is_available()]:
        print(f"{job.name} needs a newer GDAL, or its {job.driver} driver")
        jobs.remove(job)
    scenarios = {name: each for name, each in SCENARIOS.items() if name in names}

    began = time.perf_counter()
    sources = [source for scenario in scenarios.values() for source in scenario.sources]
    bench.inputs.make([*(job.source for job in jobs), *sources])
    print(f"inputs made in {time.perf_counter() - began:.1f} s", flush=True)

    on_one_core = bench.time_on_one_core(jobs)
    for job in jobs:
        try:
            yield job.name, bench.measure(job, on_one_core[job.name])
        except RuntimeError as error:
            yield job.name, {"error": str(error)}
    for name, scenario in scenarios.items():
        try:
            yield from scenario.measure(bench)
        except RuntimeError as error:
            yield name, {"error": str(error)}


def idleness(result: Result, require_work: bool) -> str | None:
    """Why the times say nothing about the plugin."""
    if result.get("calls") == 0:
        return "the plugin never saw the job: gdal-cuda check says why"
    if require_work and "ran" in result and (result["ran"] == "stock" or result["pixels"]["stock"]):
        return f"the plugin did not do the work: {'; '.join(result['reasons'])}"
    return None


def describe_machine() -> Result:
    with contextlib.closing(process.Cards()) as cards:
        names = cards.names()
    return {
        "gdal": gdal.VersionInfo("RELEASE_NAME"),
        "cores": process.usable_cores(),
        "cards": names,
    }


def main() -> int:
    arguments = parse_arguments()
    hide_plugin()
    set_up_gdal()
    results: dict[str, Result] = {}
    machine = describe_machine()
    record = {"machine": machine, "arguments": sys.argv[1:], "results": results}
    cards = ", ".join(machine["cards"]) or "no GPU"
    print(f"GDAL {machine['gdal']}, {machine['cores']} cores, {cards}")
    in_memory = "/dev/shm" if arguments.scale >= 1 else None
    context = multiprocessing.get_context("fork")
    with (
        tempfile.TemporaryDirectory(dir=in_memory) as scratch,
        ProcessPoolExecutor(process.usable_cores(), context) as pool,
    ):
        folder = (arguments.work or Path(scratch)).resolve() / f"scale-{arguments.scale:g}"
        for name, result in measure_all(make_bench(arguments, folder, pool), arguments.names):
            if why := idleness(result, arguments.require_work):
                result = {"error": why}
            if arguments.scale != 1:
                result.pop("target", None)  # the targets are for the full sizes
            print(
                f"{name}: {result['error']}" if "error" in result else describe(name, result),
                flush=True,
            )
            results[name] = result
            if arguments.json:
                arguments.json.write_text(json.dumps(record, indent=1) + "\n")
    return any("error" in r or r.get("comparison", {}).get("different") for r in results.values())


if __name__ == "__main__":
    sys.exit(main())
