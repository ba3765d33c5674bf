"""Jobs of unusual shapes. None needs to gain, and none may lose more than a tenth and 0.1 s."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import process
from bench import Bench, Result
from inputs import CONVERSIONS
from jobs import Job
from osgeo import gdal

METHODS = [
    "near",
    "bilinear",
    "cubic",
    "cubicspline",
    "lanczos",
    "average",
    "rms",
    "mode",
    "min",
    "med",
    "q3",
    "sum",
]
READ_METHODS = ["bilinear", "cubic", "lanczos", "average", "mode"]
SIDES = (1, 10, 100, 1000)
WEB = "-t_srs EPSG:3857"
POLAR = "-t_srs EPSG:3413 -te -4e6 -4e6 4e6 4e6"
FORMATS = ("strips.tif", "one_strip.tif", "photo.jpg", "photo.png")
WORLDS = ("world.tif", "world.grb2", "world.nc")
STACKS = [name for name in CONVERSIONS if name.startswith("stack_")]
RETRIALS = 2


def large_source(method: str) -> str:
    """Stock takes minutes for the sum of a scene, or the mode of thousands of values."""
    return {"sum": "scene_2048.tif", "mode": "few_values.tif"}.get(method, "band.tif")


COMMANDS = [
    *(
        (
            f"warp-{method}-{side}",
            f"gdalwarp -r {method} {WEB} -ts {side} {side}",
            large_source(method),
        )
        for method in METHODS
        for side in SIDES
    ),
    *(
        (
            f"read-{method}-{side}",
            f"gdal_translate -r {method} -outsize {side} {side}",
            large_source(method),
        )
        for method in READ_METHODS
        for side in SIDES
    ),
    *(
        (f"{name}-{source}", command, source)
        for source in (*STACKS, *FORMATS, *WORLDS)
        for name, command in [
            ("near", "gdalwarp -t_srs EPSG:3035" if source not in WORLDS else "gdalwarp"),
            (
                "cubic",
                f"gdalwarp -r cubic {WEB}"
                if source not in WORLDS
                else "gdalwarp -r cubic -tr .07 .07",
            ),
            ("shrink", "gdal_translate -r cubic -outsize 30% 30%"),
        ]
    ),
    *(
        (f"polar-{method}-{source}", f"gdalwarp -r {method} {POLAR} -ts 2000 2000", source)
        for source in WORLDS
        for method in ("near", "bilinear")
    ),
]
SHAPES = [Job(name, command, source, threads_help=False) for name, command, source in COMMANDS]


def is_available(job: Job) -> bool:
    conversion = CONVERSIONS.get(job.source)
    return not conversion or bool(gdal.GetDriverByName(conversion.driver))


def allowed_seconds(typed: float) -> float:
    return max(typed * 1.1, typed + 0.1)


def shapes(bench: Bench) -> Iterator[tuple[str, Result]]:
    """Thumbnails, stacks of up to 1000 bands, slow formats and polar maps."""
    bench = replace(bench, repeats=1, stock="typed")
    jobs = [job for job in SHAPES if is_available(job)]
    for source in sorted({job.source for job in SHAPES if job not in jobs}):
        print(f"this GDAL has no driver for {source}")
    bench.inputs.make(job.source for job in jobs)

    def measure(job: Job) -> Result:
        typed = bench.run(job, "typed").seconds
        result = bench.measure(job, {"typed": typed})
        bench.output(job, "typed").unlink()
        return result | {"target": typed / allowed_seconds(typed)}

    def loses(result: Result) -> bool:
        return bool(result["plugin"] > allowed_seconds(result["typed"]))

    # The jobs share the machine, so one that loses is timed again by itself.
    losers = []
    with ThreadPoolExecutor(max(1, process.usable_cores() // 2)) as threads:
        for job, result in zip(jobs, threads.map(measure, jobs), strict=True):
            if loses(result):
                losers.append(job)
            else:
                yield job.name, result
    for job in losers:
        trials = [measure(job) for _ in range(RETRIALS)]
        typed = min(trial["typed"] for trial in trials)
        best = min(trials, key=lambda trial: trial["plugin"])
        yield job.name, best | {"typed": typed, "target": typed / allowed_seconds(typed)}
