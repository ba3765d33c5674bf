"""A short, seeded run of the differential test."""

import json
import sys

import pytest
from harness import PLUGIN_DIR, ROOT, require_driver, shell

CASES = 40


def run_program(plugin, options):
    program = f"{sys.executable} {ROOT}/autotest/e2e/differential"
    return shell(f"{program} --plugin {PLUGIN_DIR} --mode {plugin.mode} {options}", plugin.folder)


def run_differential(plugin, options):
    """Returns how many cases passed."""
    run = run_program(plugin, options)
    assert run.returncode == 0, run.stdout + run.stderr
    return int(run.stdout.splitlines()[-1].split()[0])


def plain_source(kind, bands, size, **others):
    source = {"type": kind, "bands": bands, "size": size, "shift": [0, 0], "seed": 1}
    return source | {"options": [], "traits": [], "wrappers": []} | others


def overviews_with(method, factor, setting):
    step = {"do": "overviews", "target": "source0.tif", "external": False}
    return step | {"method": method, "factors": [factor], "config": [setting]}


def warp_with(*options):
    return {"do": "warp", "target": "out.tif", "options": options}


@pytest.mark.parametrize(
    "family",
    [
        "warp",
        "translate",
        "overviews",
        "calls",
        "update",
        "levels",
        "mosaic",
        "copy",
        "chain",
        "cog",
        "tiles",
    ],
)
def test_random_cases_match_stock(plugin, family):
    if family == "tiles":
        require_driver("GPKG")
    assert run_differential(plugin, f"--family {family} --cases {CASES}") >= CASES // 3


def test_a_mosaic_into_a_geopackage(plugin):
    require_driver("GPKG")
    sources = [
        plain_source("Byte", 4, [257, 262], seed=174),
        plain_source("Byte", 4, [256, 257], shift=[-94, 2], seed=88),
        plain_source("Byte", 4, [343, 56], shift=[131, -25], seed=223),
        plain_source("Byte", 4, [5, 4], shift=[-64, 120], seed=370, traits=["alpha"]),
    ]
    step = {"do": "warp", "target": "out.gpkg", "options": ["-wo SKIP_NOSOURCE=NO"]}
    case = json.dumps({"sources": sources, "steps": [step], "config": []})
    assert run_differential(plugin, f"--no-shrink --replay '{case}'") == 1


@pytest.mark.parametrize("memory", [4, 1000])
def test_a_warp_into_lossy_tiles_in_a_small_cache(plugin, memory):
    """Reading the source evicts tiles that are half done, and stock encodes them twice."""
    require_driver("MBTiles")
    source = plain_source("Byte", 4, [312, 420], shift=[95, 73], seed=348)
    step = {"do": "translate", "target": "out.mbtiles", "options": ["-co TILE_FORMAT=JPEG"]}
    config = ["GDAL_CACHEMAX=100000", f"GDAL_CUDA_MEMORY={memory}"]
    case = json.dumps({"sources": [source], "steps": [step], "config": config})
    run = run_program(plugin, f"--no-shrink --replay '{case}'")
    assert run.stdout.endswith(": 1 left to stock\n0 passed, 0 failed\n"), run.stdout + run.stderr


def test_little_memory_does_not_split_a_lossy_block(plugin):
    """Its first part would leave the small cache before the rest came, and be encoded twice."""
    wrappers = ["translate -b 1 -b 1 -scale 88 18261 255 0 -ot Float32"]
    source = plain_source("Byte", 1, [117, 11], seed=77, wrappers=wrappers)
    tiles = "-co TILED=YES -co BLOCKXSIZE=128 -co BLOCKYSIZE=128"
    step = warp_with("-ts 600 500 -et 0 -co COMPRESS=LERC -co MAX_Z_ERROR=1.5", tiles)
    config = ["GDAL_CACHEMAX=400000", "GDAL_CUDA_MEMORY=1"]
    case = json.dumps({"sources": [source], "steps": [step], "config": config})
    assert run_differential(plugin, f"--no-shrink --replay '{case}'") == 1


def test_an_empty_swath_of_several_bands(plugin):
    source = plain_source("Int16", 1, [239, 64], seed=232, wrappers=["translate -a_nodata 50"])
    options = ["-srcwin 3 5 100 90 -b 1 -b mask -co COMPRESS=DEFLATE"]
    step = {"do": "translate", "target": "out.tif", "options": options}
    case = json.dumps({"sources": [source], "steps": [step], "config": []})
    run = run_program(plugin, f"--no-shrink --replay '{case}'")
    assert run.stdout.endswith(" 0 failed\n"), run.stdout + run.stderr


FLOATS_WITH_ALPHA = plain_source(
    "Int16",
    2,
    [395, 64],
    seed=126,
    traits=["alpha"],
    wrappers=["translate -scale 205.34 5278.41 -40000 70000 -exponent 0.7 -ot Float32"],
)
STOCKS_OWN_FAULTS = {
    "threads that read a lossy mosaic back": (
        [plain_source("Byte", 4, [side, side + 31]) for side in (256, 308, 268)],
        warp_with("-co COMPRESS=JPEG", "-co INTERLEAVE=BAND"),
        ["GDAL_NUM_THREADS=8"],
    ),
    "threads that write a big-endian file": (
        [FLOATS_WITH_ALPHA],
        warp_with("-co COMPRESS=LZW", "-co ENDIANNESS=BIG"),
        ["GDAL_CACHEMAX=100000", "GDAL_NUM_THREADS=8"],
    ),
    "the same with threads as a creation option": (
        [FLOATS_WITH_ALPHA],
        warp_with("-co COMPRESS=LZW", "-co ENDIANNESS=BIG", "-co NUM_THREADS=8"),
        ["GDAL_CACHEMAX=100000"],
    ),
    "a flush that warns": (
        [plain_source("Byte", 4, [314, 400], seed=684)],
        warp_with("-wm 0.15", "-wo WRITE_FLUSH=YES", "-co NBITS=1"),
        [],
    ),
    "a flush that warns of the directory": (
        [plain_source("Byte", 1, [216, 257])],
        warp_with("-wo WRITE_FLUSH=YES", "-co PHOTOMETRIC=CMYK"),
        [],
    ),
    "big-endian overviews that threads write": (
        [plain_source("UInt32", 3, [257, 64], options=["COMPRESS=DEFLATE", "ENDIANNESS=BIG"])],
        overviews_with("gauss", 3, "GDAL_TIFF_OVR_BLOCKSIZE=256"),
        ["GDAL_CACHEMAX=400000", "GDAL_NUM_THREADS=32"],
    ),
    "overviews in planes of YCbCr": (
        [plain_source("Byte", 3, [76, 64], options=["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR"])],
        overviews_with("cubic", 2, "INTERLEAVE_OVERVIEW=BAND"),
        [],
    ),
    "-multi past a chunk that fails": (
        [
            plain_source(
                "Byte", 4, [64, 256], seed=440, options=["SPARSE_OK=YES", "PHOTOMETRIC=CMYK"]
            )
        ],
        warp_with("-wt Float64", "-wm 0.5", "-multi"),
        [],
    ),
    "a read after the overviews are removed": (
        [
            plain_source("Float32", 2, [310, 64], seed=390),
            plain_source("Float32", 2, [171, 344], shift=[-80, 16], options=["COMPRESS=LZW"]),
        ],
        {
            "do": "calls",
            "target": "source1.tif",
            "new": True,
            "calls": [
                ["reproject_into", "Cubic"],
                ["warp_into", "q1"],
                ["overviews", "cubicspline", [2, 4]],
                ["overviews", "bilinear", []],
                ["peek", [0.01, 0.41, 0.22, 0.3], 0],
            ],
        },
        [],
    ),
    "a block that is being encoded while they are removed": (
        [
            plain_source("Int32", 1, [276, 16], seed=143),
            plain_source(
                "Int32",
                1,
                [6, 329],
                seed=548,
                options=["COMPRESS=LERC", "TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=256"],
                traits=["overviews internal"],
            ),
        ],
        {
            "do": "calls",
            "target": "source1.tif",
            "calls": [
                ["mask"],
                ["write", [0.2, 0.46, 0.4, 0.35], 0, 0],
                ["write", [0.2, 0.47, 0.5, 0.23], 1, 100],
                ["cog"],
                ["overviews", "gauss", []],
            ],
        },
        ["GDAL_CACHEMAX=100000", "GDAL_NUM_THREADS=8"],
    ),
    "overviews with a 64-bit nodata value": (
        [
            plain_source("Int64", 3, [9, 211]),
            plain_source(
                "Int64", 3, [329, 420], options=["COMPRESS=PACKBITS"], traits=["nodata 0"]
            ),
        ],
        {
            "do": "calls",
            "target": "source1.tif",
            "calls": [["overviews", "bilinear", [2, 4]], ["warp_into", "lanczos"]],
        },
        [],
    ),
}


@pytest.mark.parametrize("name", STOCKS_OWN_FAULTS)
def test_where_stock_is_at_fault_the_result_is_still_its_own(plugin, name):
    sources, step, config = STOCKS_OWN_FAULTS[name]
    case = json.dumps({"sources": sources, "steps": [step], "config": config})
    run = run_program(plugin, f"--no-shrink --replay '{case}'")
    assert run.stdout.endswith(" 0 failed\n"), run.stdout + run.stderr
