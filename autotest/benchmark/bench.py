"""Runs jobs with stock GDAL and with the plugin."""

import json
import os
import shutil
import statistics
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import outputs
import process
from inputs import Inputs
from jobs import TILE, Job

Result = dict[str, Any]
BRIEF_SECONDS = 4.0  # a brief job is repeated for about this long, since one run is mostly noise


@dataclass
class Bench:
    folder: Path
    inputs: Inputs
    pool: Executor
    plugin_variables: dict[str, str]
    stock: str  # which baselines to time
    repeats: int
    check: bool
    memory: bool
    floors: bool
    _smallest_job_seconds: float = 0

    def baselines(self, job: Job) -> list[str]:
        fastest = ["tuned" if job.threads_help else "typed"]
        named = {"fastest": fastest, "both": ["typed", "tuned"], "none": []}
        return named.get(self.stock, [self.stock])

    def output(self, job: Job, way: str) -> Path:
        return self.folder / f"{job.name}.{way}{job.ending}"

    def prepare(self, job: Job, way: str) -> tuple[list[str], dict[str, str]]:
        """Clears the way for a run. A way's name starts with typed, tuned or plugin."""
        output = self.output(job, way)
        for stale in self.folder.glob(f"{output.name}*"):
            outputs.remove(stale)
        sources = self.inputs.paths(job.source)
        places = {"source": sources[0], "output": output, "folder": self.folder}
        command, variables = [word.format(**places) for word in job.command.split()], {}
        if way.startswith("tuned"):
            variables["GDAL_NUM_THREADS"] = "ALL_CPUS"
            if command[0] == "gdalwarp":
                command += ["-multi", "-wo", "NUM_THREADS=ALL_CPUS"]
        elif way.startswith("plugin"):
            variables = {**self.plugin_variables, "GDAL_CUDA_REPORT": f"{output}.jsonl"}
        if job.cores:
            cores = sorted(os.sched_getaffinity(0))[: job.cores]
            command = ["taskset", "-c", ",".join(map(str, cores)), *command]
        if "{output}" in job.command:
            return command, variables
        if job.levels:
            shutil.copyfile(sources[0], output)
            return [*command, str(output), *job.levels.split()], variables
        return [*command, *map(str, sources), str(output)], variables

    def run(self, job: Job, way: str) -> process.Finished:
        return process.run(*self.prepare(job, way))

    def run_side_by_side(self, runs: list[tuple[Job, str]]) -> list[process.Finished]:
        """A core each."""
        prepared = [self.prepare(job, way) for job, way in runs]
        with ThreadPoolExecutor(process.usable_cores()) as threads:
            return list(threads.map(lambda arguments: process.run(*arguments), prepared))

    def time_on_one_core(self, jobs: list[Job]) -> dict[str, Result]:
        """Stock's runs that use one core take minutes, so they share the machine."""
        runs: list[tuple[Job, str]] = [
            (job, way)
            for way in ("typed", "tuned")
            for job in jobs
            if way in self.baselines(job) and not job.brief
            if way == "typed" or not job.threads_help
        ]
        seconds: dict[str, Result] = {job.name: {} for job in jobs}
        for (job, way), run in zip(runs, self.run_side_by_side(runs), strict=True):
            seconds[job.name][way] = run.seconds
        return seconds

    def _time(self, job: Job) -> dict[str, list[process.Finished]]:
        alone = ("typed", "tuned") if job.brief else ("tuned",) if job.threads_help else ()
        ways = [way for way in self.baselines(job) if way in alone]
        runs = {way: [self.run(job, way)] for way in [*ways, "plugin"]}
        rounds = self.repeats
        if job.brief:
            rounds = max(rounds, int(BRIEF_SECONDS / runs["plugin"][0].seconds))
        for _ in range(rounds - 1):
            for way in runs if job.brief else ["plugin"]:
                runs[way].append(self.run(job, way))
        return runs

    def measure(self, job: Job, timed_before: Result | None = None) -> Result:
        runs = self._time(job)
        result: Result = {"command": f"{job.command} {job.source} {job.levels}".strip()}
        result |= {way: statistics.median(run.seconds for run in runs[way]) for way in runs}
        result |= timed_before or {}
        output = self.output(job, "plugin")
        result |= summarise_report(Path(f"{output}.jsonl"))
        result |= {
            "target": job.target,
            "plugin_runs": [run.seconds for run in runs["plugin"]],
            "cpu_seconds": runs["plugin"][-1].cpu_seconds,
            "resident_mib": max(run.resident_mib for run in runs["plugin"]),
            "file_bytes": outputs.size(output),
        }
        result |= self.compare_with_stock(job, output)
        if self.floors and result["ran"] != "stock" and job.ending == ".tif":
            storing = outputs.storing_seconds(output, bool(job.levels), self.pool)
            result["floor"] = self.smallest_job_seconds() + storing
        if self.memory:
            sampler = process.MemorySampler()
            process.run(*self.prepare(job, "plugin"), sampler)
            result |= {"heap_mib": sampler.heap_mib, "device_mib": sampler.device_mib}
        outputs.remove(output)
        return result

    def compare_with_stock(self, job: Job, output: Path) -> Result:
        """Uses stock's output from this run, or from an earlier one in the same folder."""
        for way in ("typed", "tuned"):
            reference = self.output(job, way)
            if self.check and reference.exists():
                comparison = asdict(outputs.compare(reference, output, self.pool))
                return {"comparison": comparison, "stock_file_bytes": outputs.size(reference)}
        return {}

    def resident_setting(self) -> tuple[Path, Path, str]:
        """The build's folder, libgdal, and the back end."""
        plugins = Path(self.plugin_variables["GDAL_DRIVER_PATH"].split(os.pathsep)[0])
        maps = Path("/proc/self/maps").read_text().split()
        libgdal = Path(next(word for word in maps if "/libgdal.so" in word))
        on_host = self.plugin_variables.get("GDAL_CUDA_MODE") == "host"
        return plugins.parent, libgdal, "host" if on_host else "gpu"

    def run_resident(self, name: str, size: int) -> Result:
        """Runs one of the programs that time a kernel on data already on the card."""
        build, libgdal, where = self.resident_setting()
        program = build / "autotest" / name
        if not program.exists():
            raise RuntimeError(f"{program} is missing: build with the tests")
        finished = process.run([str(program), str(libgdal), str(size), where], {})
        return dict(json.loads(finished.output))

    def smallest_job_seconds(self) -> float:
        """One tile forced onto the back end: what starting and stopping GDAL and CUDA cost."""
        if not self._smallest_job_seconds:
            self.inputs.make([TILE.source])
            command, variables = self.prepare(TILE, "plugin-forced")
            forced = {"GDAL_CUDA_MODE": "gpu", **variables}
            self._smallest_job_seconds = process.run(command, forced).seconds
        return self._smallest_job_seconds


def summarise_report(*paths: Path) -> Result:
    """Adds up the plugin's report lines."""
    text = "".join(path.read_text() for path in paths if path.exists())
    lines = [json.loads(line) for line in text.splitlines()]
    pixels = {"stock": sum(line["stock_pixels"] for line in lines)}
    stages: dict[str, float] = {}
    for line in lines:
        pixels[line["ran"]] = pixels.get(line["ran"], 0) + line["pixels"]
        for stage, seconds in line["seconds"].items():
            stages[stage] = stages.get(stage, 0) + seconds
    return {
        "ran": max(pixels, key=lambda where: pixels[where]),
        "pixels": pixels,
        "calls": len(lines),
        "reasons": sorted({line["reason"] for line in lines if line.get("reason")})[:3],
        "stages": stages,
    }
