"""Measurements of the plugin's own pixel functions, for which stock has no counterpart."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import Bench, Result
from jobs import TILED, Job
from osgeo import gdal

Rows = Iterator[tuple[str, Result]]

CHAIN = [
    ("cuda_gray", "Byte", ""),
    ("cuda_gaussian", "Float32", 'sigma="1.5"'),
    ("cuda_sobel", "Float32", ""),
    ("cuda_linear", "Float32", 'scale="0.5" offset="10"'),
    ("cuda_threshold", "Byte", 'threshold="25"'),
]
LEVELS = 'size="7" levels="32" min="600" max="5400"'
TEXTURE_SOURCES = tuple(f"scene_{size}.tif" for size in (512, 1024, 2048, 4096))
THIRTY_OPERATIONS = (
    "B1 > 128 ? sqrt(B1 * 1.5 + 7) * 9 + abs(B1 - 200) / 3 - min(B1, 150) * 0.2 : "
    "(B1 * B1 + 3 * B1 + 11) / (B1 + 40) + max(B1 - 90, 0) * 0.7 "
    "+ (B1 > 60 ? 5 : 1) * (B1 - 100) / 64"
)
HUGE = {
    "expression": ("cuda_expression", f'expression="{THIRTY_OPERATIONS}"'),
    "filter": ("cuda_convolve", f'normalize="yes" kernel="{" 1 2 3 2 1" * 5}"'),
}


def write_vrt(
    bench: Bench, name: str, source: str, bands: list[tuple[str, str, str]], inputs: int = 1
) -> Job:
    """Each band is a function, a type and arguments, applied to the source's first bands."""
    dataset = gdal.Open(str(bench.folder / source))
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename>'
        f"<SourceBand>{band + 1}</SourceBand></SimpleSource>"
        for band in range(inputs)
    )
    content = "".join(
        f'<VRTRasterBand dataType="{data_type}" subClass="VRTDerivedRasterBand">'
        f"<PixelFunctionType>{function}</PixelFunctionType>"
        f"<PixelFunctionArguments {arguments}/>{sources}</VRTRasterBand>"
        for function, data_type, arguments in bands
    )
    (bench.folder / f"{name}.vrt").write_text(
        f'<VRTDataset rasterXSize="{dataset.RasterXSize}" rasterYSize="{dataset.RasterYSize}">'
        f"{content}</VRTDataset>"
    )
    return Job(name, f"gdal_translate {TILED}", f"{name}.vrt", threads_help=False)


def with_settings(bench: Bench, **defaults: str) -> Bench:
    """Runs the plugin alone. The command line's --env overrides `defaults`."""
    return replace(bench, stock="none", plugin_variables=defaults | bench.plugin_variables)


def chain(bench: Bench) -> Rows:
    """Grey, Gaussian, Sobel, linear and threshold: at most 1.3 times the time of grey alone."""
    jobs: list[Job] = []
    for step, band in enumerate(CHAIN, 1):
        source, inputs = (jobs[-1].source, 1) if jobs else ("ortho.tif", 3)
        jobs.append(write_vrt(bench, f"chain-{step}", source, [band], inputs))
    for mode in ("gpu", "auto"):
        runner = with_settings(bench, GDAL_CUDA_MODE=mode)
        first, whole = runner.measure(jobs[0]), runner.measure(jobs[-1])
        report = Path(f"{bench.output(jobs[-1], 'plugin')}.jsonl").read_text().splitlines()
        line = json.loads(report[0])
        whole["note"] = (
            f"{whole['plugin'] / first['plugin']:.2f} times the first step; {len(report)} job, "
            f"{line['bytes_up'] / line['pixels']:.3f} bytes a pixel up and "
            f"{line['bytes_down'] / line['pixels']:.3f} down"
        )
        yield f"grey-{mode}", first
        yield f"chain-{mode}", whole


def texture_bands(*features: str) -> list[tuple[str, str, str]]:
    return [("cuda_texture", "Float32", f'feature="{name}" {LEVELS}') for name in features]


def texture(bench: Bench) -> Rows:
    """ASM, entropy and IDM of one band of the scene, 7×7 with 32 levels: at most 3 s."""
    job = write_vrt(bench, "texture", "scene.tif", texture_bands("asm", "entropy", "idm"))
    yield job.name, with_settings(bench).measure(job)


def texture_sizes(bench: Bench) -> Rows:
    """Four texture features at four sizes: one CPU thread (as `typed`) against the GPU."""
    jobs = [
        write_vrt(bench, f"{feature}-{source[6:-4]}", source, texture_bands(feature))
        for feature in ("alv", "asm", "entropy", "idm")
        for source in TEXTURE_SOURCES
    ]
    one_thread = {**bench.plugin_variables, "GDAL_CUDA_MODE": "host", "GDAL_NUM_THREADS": "1"}
    alone = replace(bench, plugin_variables=one_thread)
    finished = alone.run_side_by_side([(job, "plugin-thread") for job in jobs])
    for job, run in zip(jobs, finished, strict=True):
        bench.output(job, "plugin-thread").replace(bench.output(job, "typed"))
        result = with_settings(bench, GDAL_CUDA_MODE="gpu").measure(job, {"typed": run.seconds})
        bench.output(job, "typed").unlink()
        yield job.name, result


def huge(bench: Bench) -> Rows:
    """50,000² bytes through a formula and a 5×5 filter in 512 MB: at most 1.5 times a copy."""
    copy = Job("huge-copy", f"gdal_translate {TILED}", "huge.tif")
    seconds = bench.run(copy, "typed").seconds
    bench.output(copy, "typed").unlink()
    runner = with_settings(bench, GDAL_CUDA_MEMORY="512MB")
    for name, (function, arguments) in HUGE.items():
        job = write_vrt(bench, f"huge-{name}", copy.source, [(function, "Byte", arguments)])
        result = runner.measure(replace(job, target=1 / 1.5), {"typed": seconds})
        yield job.name, result | {"note": "`typed` is a plain copy"}


def resident(bench: Bench) -> Rows:
    """RGB to grey on the card: over 109 times a C loop, and 70 % of the copy bandwidth."""
    pixels = bench.inputs.side(20000) ** 2
    seconds = bench.run_resident("resident_gray", pixels)
    kernel_rate, copy_rate = 4 * pixels / seconds["kernel"], 6 * pixels / seconds["copy"]
    note = (
        f"`typed` is the loop; {kernel_rate / 1e9:.0f} GB/s, "
        f"{kernel_rate / copy_rate:.0%} of a copy's {copy_rate / 1e9:.0f} GB/s"
    )
    yield (
        "resident",
        {"typed": seconds["loop"], "plugin": seconds["kernel"], "target": 109, "note": note},
    )
