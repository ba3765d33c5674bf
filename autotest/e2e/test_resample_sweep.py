"""Seeded random reads, copies and overviews, each compared with stock."""

import shutil

import numpy as np
import pytest
from harness import assert_same_dataset, assert_same_pixels, config
from osgeo import gdal
from resample_cases import ALGORITHMS, TYPES, assert_did_or_refused, pick, random_raster, seeds

CASES_PER_TEST = 10
RATIOS = [0.13, 0.5, 0.77, 1.01, 1.45, 1.5, 2, 2, 2, 2.5, 3, 4.3, 11]


def generators(batch):
    return (np.random.default_rng(batch * CASES_PER_TEST + case) for case in range(CASES_PER_TEST))


def random_size(rng, largest):
    """Now and then so large that GDAL cuts a read into chunks."""
    if rng.random() < 0.04:
        return pick(rng, [(1300, 900), (9000, 130), (140, 8000)])
    return tuple(int(side) for side in rng.integers(1, largest, 2))


def random_resizing(rng, size):
    """A window (x, y, width, height), whole or fractional, and an output size."""
    ratio = pick(rng, RATIOS if size[0] * size[1] < 1e6 else RATIOS[3:])
    ratios = [ratio, ratio if rng.random() < 0.7 else pick(rng, RATIOS[3:])]
    style = pick(rng, ["all", "all", "whole", "fractional"])
    offsets = [0 if style == "all" else rng.uniform(0, side / 3) for side in size]
    extents = [
        side if style == "all" else (side - at) * rng.uniform(0.7, 1)
        for side, at in zip(size, offsets)
    ]
    if style == "whole" or min(extents) < 2:
        offsets, extents = [int(at) for at in offsets], [max(1, int(extent)) for extent in extents]
    output = [max(1, int(extent / ratio)) for extent, ratio in zip(extents, ratios)]
    output[0] += abs(output[0] - extents[0]) < 1.5 and 3
    return [*offsets, *extents], output


def random_settings(rng):
    return {
        "GDAL_NUM_THREADS": pick(rng, [1, 3]),
        "GDAL_CUDA_MEMORY": pick(rng, ["64MB", "512MB"]),
        "GDAL_CUDA_AVX2": pick(rng, ["YES", "NO"]),  # without it, the host runs the GPU's code
    }


def read(path, window, output, method, type_name):
    dataset = gdal.Open(str(path))
    buffer_type = (
        gdal.GetDataTypeByName(type_name or "Unknown") or dataset.GetRasterBand(1).DataType
    )
    data = dataset.ReadRaster(*window, *output, buffer_type, resample_alg=ALGORITHMS[method])
    name = gdal.GetDataTypeName(buffer_type).lower()
    return np.frombuffer(data, "uint8" if name == "byte" else name).reshape(
        -1, output[1], output[0]
    )


@pytest.mark.parametrize("batch", seeds(20))
def test_reads(plugin, tmp_path, batch):
    taken = 0
    for case, rng in enumerate(generators(batch)):
        path, method, size = (
            tmp_path / f"{case}.tif",
            pick(rng, list(ALGORITHMS)),
            random_size(rng, 150),
        )
        described = random_raster(rng, path, method, size)
        arguments = (
            *random_resizing(rng, size),
            method,
            pick(rng, TYPES) if rng.random() < 0.3 else None,
        )
        want = read(path, *arguments)
        with plugin.on(**random_settings(rng)):
            got = read(path, *arguments)
        assert_same_pixels(want, got, f"case {case}: {described} {arguments}")
        taken += assert_did_or_refused(plugin, "resample")
    assert taken >= CASES_PER_TEST / 4


def random_translation(rng, path, method):
    source = gdal.Open(str(path))
    window, output = random_resizing(rng, (source.RasterXSize, source.RasterYSize))
    small = gdal.GetDataTypeName(source.GetRasterBand(1).DataType) in ("Byte", "UInt16")
    formats = [
        "",
        "-co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16",
        "-co COMPRESS=LZW",
        "-co INTERLEAVE=BAND",
    ]
    formats += ["-of COG -co BLOCKSIZE=64 -co OVERVIEWS=NONE", "-of ENVI"] + ["-of PNG"] * 2 * small
    output_format = pick(rng, formats)
    lacks_driver = "-of" in output_format and not gdal.GetDriverByName(output_format.split()[1])
    if lacks_driver or ("ENVI" in output_format and not small):
        output_format = ""
    extras = ["", "", "", "-b 1"] + ["-ot Float32", "-ot Byte", "-scale 0 900 0 255"] * (
        "PNG" not in output_format
    )
    if source.GetRasterBand(1).GetColorTable() or source.GetRasterBand(1).GetMetadataItem(
        "NBITS", "IMAGE_STRUCTURE"
    ):
        extras = [""]
    numbers = " ".join(map(str, [*window, "-outsize", *output]))
    driver = "" if "-of" in output_format else "-of GTiff"
    return f"-r {method} -srcwin {numbers} {driver} {output_format} {pick(rng, extras)}"


def gdal_may_write_the_cog(described, options):
    """The types and nodata values for which docs/files.md says so."""
    nodata_may_not_fit = " nodata " in described and ("Int64" in described or "-ot Byte" in options)
    return "-of COG" in options and (nodata_may_not_fit or "Float16" in described)


@pytest.mark.parametrize("batch", seeds(8))
def test_copies(plugin, tmp_path, batch):
    taken = 0
    for case, rng in enumerate(generators(batch)):
        path, method = tmp_path / f"{case}.tif", pick(rng, list(ALGORITHMS))
        described = random_raster(rng, path, method, random_size(rng, 400))
        options = random_translation(rng, path, method)
        print(case, described, options)
        settings = random_settings(rng)
        # With threads stock reads a COG's source in other windows, which can change its pixels.
        with config(GDAL_SWATH_SIZE=1000000, GDAL_NUM_THREADS=settings["GDAL_NUM_THREADS"]):
            gdal.Translate(str(tmp_path / f"stock{case}.out"), str(path), options=options)
            with plugin.on(**settings):
                gdal.Translate(str(tmp_path / f"plugin{case}.out"), str(path), options=options)
        assert_same_dataset(tmp_path / f"stock{case}.out", tmp_path / f"plugin{case}.out")
        further = ("GDAL lays this COG out",) if gdal_may_write_the_cog(described, options) else ()
        taken += assert_did_or_refused(plugin, "resample", further)
    assert taken >= CASES_PER_TEST / 4


def build_overviews(folder, access, method, factors):
    gdal.Open(str(folder / "in.tif"), access).BuildOverviews(method, factors)


@pytest.mark.parametrize("batch", seeds(12))
def test_overviews(plugin, tmp_path, batch):
    taken = 0
    for case, rng in enumerate(generators(batch)):
        stock, ours = tmp_path / f"stock{case}", tmp_path / f"plugin{case}"
        stock.mkdir()
        method, size = pick(rng, [*ALGORITHMS, "nearest"]), random_size(rng, 300)
        described = random_raster(
            rng, stock / "in.tif", method, size, pick(rng, [[], ["COMPRESS=DEFLATE"]])
        )
        shutil.copytree(stock, ours)
        factors = pick(rng, [[2], [2, 4, 8], [2, 4, 8], [3, 9], [8, 2], [2, 3, 5], [2, 70]])
        access = pick(rng, [gdal.GA_Update, gdal.GA_ReadOnly])
        if "Float16" in described:  # its external overviews have another type
            access = gdal.GA_Update
        if "Int64" in described and " nodata " in described:  # stock corrupts the file
            access = gdal.GA_ReadOnly
        if " alpha " in described and min(size) < 4 * max(factors):
            access = gdal.GA_Update  # GTIFFBuildOverviews may not find so small a level, and crash
        arguments = access, method, factors
        settings = pick(
            rng, [{}, {}, {"GDAL_OVR_CHUNK_MAX_SIZE": 200000}, {"GDAL_OVR_CHUNKYSIZE": 17}]
        )
        settings |= pick(
            rng, [{}, {"GDAL_TIFF_OVR_BLOCKSIZE": 64}, {"GDAL_OVR_PROPAGATE_NODATA": "YES"}]
        )
        print(case, described, arguments, settings)
        with config(**settings):
            build_overviews(stock, *arguments)
            with plugin.on(**random_settings(rng)):
                build_overviews(ours, *arguments)
        assert_same_dataset(stock / "in.tif", ours / "in.tif")
        taken += assert_did_or_refused(plugin, "overview")
    assert taken >= CASES_PER_TEST / 4
