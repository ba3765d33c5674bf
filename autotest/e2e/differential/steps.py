"""Runs a case's steps, and looks at what they leave."""

import hashlib
import json
import os
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array
from sources import create, source_name, wrap

ROOMY_CACHE = "GDAL_CACHEMAX=100000000"


def configure(settings, on=True):
    for key, value in (setting.split("=") for setting in settings):
        if key == "GDAL_CACHEMAX":
            gdal.SetCacheMax(int(value))
        else:
            gdal.SetConfigOption(key, value if on else None)


def pixels_of(thing, *window, **options):
    kind = (thing if isinstance(thing, gdal.Band) else thing.GetRasterBand(1)).DataType
    data = thing.ReadRaster(*window, **options)
    if data is None:
        return None
    return np.frombuffer(
        bytes(data),
        gdal_array.GDALTypeCodeToNumericTypeCode(kind) if kind != gdal.GDT_CInt16 else "i2",
    )


def run_call(dataset, call, other):
    """Returns pixels or a status."""
    name, *arguments = call
    if name in ("write", "read", "peek"):
        sides = [dataset.RasterXSize, dataset.RasterYSize] * 2
        window = [
            max(int(share * side), i // 2)
            for i, (share, side) in enumerate(zip(arguments[0], sides, strict=True))
        ]
        thing = dataset.GetRasterBand(arguments[1]) if arguments[1] else dataset
        if name == "write":
            data = bytes([arguments[2]]) * (window[2] * window[3] * dataset.RasterCount)
            return thing.WriteRaster(*window, data, buf_type=gdal.GDT_Byte)
        if name == "peek":
            return pixels_of(thing, *window)
        method = {
            key[7:].lower(): value for key, value in vars(gdal).items() if key.startswith("GRIORA_")
        }
        return pixels_of(thing, *window, *arguments[3:], resample_alg=method[arguments[2]])
    if name == "warp_into":
        return bool(gdal.Warp(dataset, other, options=["-r", arguments[0]]))
    if name == "reproject_into":
        return gdal.ReprojectImage(
            gdal.Open(other), dataset, None, None, getattr(gdal, "GRA_" + arguments[0])
        )
    if name == "warp_from":
        warped = gdal.Warp("", dataset, options=f"-of MEM -ts 90 80 -r {arguments[0]}")
        return warped and pixels_of(warped)
    if name == "overviews":
        return dataset.BuildOverviews(*arguments)
    if name == "regenerate":
        band = dataset.GetRasterBand(arguments[1])
        return band.GetOverviewCount() and gdal.RegenerateOverview(
            band, band.GetOverview(0), arguments[0]
        )
    if name == "mask":
        return dataset.CreateMaskBand(gdal.GMF_PER_DATASET) or dataset.GetRasterBand(
            1
        ).GetMaskBand().Fill(255)
    if name == "cog":
        return bool(gdal.Translate("cog.tif", dataset, options="-of COG -co BLOCKSIZE=64"))
    if name == "levels":
        options = ["TILED=YES", "COPY_SRC_OVERVIEWS=YES", "COMPRESS=DEFLATE"]
        return bool(gdal.GetDriverByName("GTiff").CreateCopy("cog.tif", dataset, options=options))
    return (
        dataset.SetMetadataItem("NOTE", "x" * 300) if name == "describe" else dataset.FlushCache()
    )


def run_chain(step, names, options):
    in_memory = step.get("in_memory") and step["do"] != "pipeline"
    datasets = [
        gdal.BuildVRT("" if in_memory else "joined.vrt", names, options=" ".join(step["joins"]))
    ]
    if not in_memory:
        datasets.clear()
    if step["do"] == "pipeline":
        pipeline = gdal.GetGlobalAlgorithmRegistry()["raster"]["pipeline"]
        words = f"read joined.vrt {' '.join(step['stages'])} ! write --overwrite {step['target']}"
        return pipeline.ParseRunAndFinalize(words.split() + options)
    datasets = datasets or [gdal.Open("joined.vrt")]
    for wrapper in step["wrappers"]:
        datasets.append(wrap("", datasets[-1], wrapper))
    options = ["-wo" if word == "-oo" else word for word in options]  # it is open already
    tool = gdal.Warp if step["do"] == "warp" else gdal.Translate
    succeeded = all(datasets) and bool(tool(step["target"], datasets[-1], options=options))
    while datasets:  # each needs the one before it
        datasets.pop()
    return succeeded


def run_pyramid(step, words):
    if "removes" in step:
        for path in sorted(Path(step["target"]).glob("*/*/*"))[:: step["removes"]]:
            path.unlink()
    return gdal.GetGlobalAlgorithmRegistry()["raster"]["tile"].ParseRunAndFinalize(words)


def run_step(case, step):
    names = [source_name(*entry) for entry in enumerate(case["sources"])]
    options = shlex.split(" ".join(step.get("options", [])))
    target = step["target"]
    if "joins" in step:
        return [run_chain(step, names, options)]
    if step["do"] == "tile":
        return [run_pyramid(step, [*options, names[0], target])]
    if step["do"] == "warp":
        opening = [options[i + 1] for i, word in enumerate(options) if word == "-oo"]
        options = [word for word in options if word != "-oo" and word not in opening]
        sources = [gdal.OpenEx(name, open_options=opening) for name in names]
        return [all(sources) and bool(gdal.Warp(target, sources, options=options))]
    if step["do"] == "translate":
        return [bool(gdal.Translate(target, names[0], options=options))]
    if step.get("new"):
        dataset = create(target, case["sources"][1], case["sources"][1]["options"])
    else:
        dataset = gdal.Open(target, int(step["do"] != "read" and not step.get("external")))
    if step["do"] == "update":
        return [bool(gdal.Warp(dataset, names[0], options=options))]
    if step["do"] == "overviews":
        return [dataset.BuildOverviews(step["method"], step["factors"])]
    return [run_call(dataset, call, names[0]) for call in step["calls"]]


def describe(name, seen):
    """Adds a raster's metadata, and the pixels of all its bands, overviews and masks."""
    dataset = gdal.Open(name)
    if dataset is None:
        return
    seen["metadata"][name] = gdal.Info(dataset)
    for number in range(1, dataset.RasterCount + 1):
        band = dataset.GetRasterBand(number)
        for level, image in enumerate(
            [band, *map(band.GetOverview, range(band.GetOverviewCount()))]
        ):
            if image:
                seen["pixels"][f"{name} band {number} level {level}"] = pixels_of(image)
                seen["pixels"][f"{name} mask {number} level {level}"] = pixels_of(
                    image.GetMaskBand()
                )
    for part, _ in dataset.GetSubDatasets() if ":" not in name else []:
        describe(part, seen)


def describe_tile(name, image, seen):
    """Adds the pixels of an image, or else the text of a viewer."""
    gdal.FileFromMemBuffer("/vsimem/tile", image)
    dataset = gdal.OpenEx("/vsimem/tile", allowed_drivers=["PNG", "JPEG", "WEBP", "GTiff"])
    if dataset:
        seen["pixels"][name] = pixels_of(dataset)
        seen["metadata"][name] = gdal.Info(dataset, options="-nomd")
    else:
        seen["metadata"][name] = image.decode(errors="replace")


def describe_rows(name, seen):
    """A row that is missing reads like one that is blank."""
    with closing(sqlite3.connect(name)) as connection:
        table = "tiles" if name.endswith(".mbtiles") else "out"
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            columns = "zoom_level, tile_column, tile_row, tile_data"
            for *place, image in connection.execute(f"SELECT {columns} FROM {table}"):
                seen["bytes"][f"{name} {place}"] = hashlib.sha1(image).hexdigest()
                describe_tile(f"{name} {place}", image, seen)


def digests():
    """Without the temporary files, which failed jobs leave."""
    paths = [path for path in Path().rglob("*") if path.is_file() and ".tmp" not in path.name]
    return {str(path): hashlib.sha1(path.read_bytes()).hexdigest() for path in paths}


def run_case(case, folder, mode):
    """What the calls returned and said."""
    os.chdir(folder)
    seen = {"status": {}, "pixels": {}, "metadata": {}, "messages": []}

    def note(level, _, text):
        seen["messages"].append(
            ("ERROR " if level >= gdal.CE_Failure else "") + re.sub(r"0x\w+|_\d+_\d+", "", text)
        )

    gdal.PushErrorHandler(note)
    configure([*case["config"], f"GDAL_CUDA_MODE={mode}", f"GDAL_CUDA_REPORT={folder}.report"])
    for index, step in enumerate(case["steps"]):
        configure(step.get("config", []))
        try:
            results = run_step(case, step)
        except (
            AttributeError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:  # a dataset did not open
            results = [type(error).__name__]
        configure(step.get("config", []), on=False)
        for number, result in enumerate(results):
            seen["pixels" if isinstance(result, np.ndarray) else "status"][
                f"step {index} call {number}"
            ] = result
    gdal.PopErrorHandler()
    configure(case["config"], on=False)
    configure([ROOMY_CACHE])
    report = Path(f"{folder}.report")
    lines = report.read_text().splitlines() if report.exists() else []
    seen["worked"] = any(json.loads(line).get("pixels") for line in lines)
    return seen


def add_files(seen, folder, inputs):
    """Adds what is in the files that differ from the inputs."""
    os.chdir(inputs)
    before = digests()
    os.chdir(folder)
    seen["bytes"] = digests()
    changed = {name for name, digest in seen["bytes"].items() if before.get(name) != digest}
    seen["bytes"] |= {f"{path}/": "" for path in Path().rglob("*") if path.is_dir()}
    seen["size"] = {name: os.path.getsize(name) for name in changed}
    for name in sorted(
        {re.sub(r"(\.ovr|\.msk|\.aux\.xml)+$", "", name) for name in changed} | changed
    ):
        if "/" not in name:
            describe(name, seen)
        elif name in changed:
            describe_tile(name, Path(name).read_bytes(), seen)
        if name in changed and name.endswith((".gpkg", ".mbtiles")):
            describe_rows(name, seen)
    return seen
