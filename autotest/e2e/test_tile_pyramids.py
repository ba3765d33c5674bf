"""`gdal raster tile`: every file and pixel is stock's."""

import os
import shutil
import subprocess
import time

import pytest
from harness import PLUGIN_DIR, config, gdal_version, require_driver, shell
from osgeo import gdal
from tiles import assert_same_tiles, decoded, files_in, make_classes, make_picture, run_both

pytestmark = pytest.mark.skipif(gdal_version() < (3, 11), reason="no `gdal raster tile`")

ZOOMS = "--min-zoom 11 --max-zoom 14"
SMALL = "--tile-size 64 --min-zoom 13 --max-zoom 16"
SOURCES = {
    "rgb": make_picture,
    "rgba": lambda path: make_picture(path, 4, holes="alpha"),
    "nodata": lambda path: make_picture(path, holes=0),
    "strip": lambda path: make_picture(path, 4, size=(100, 700), holes="alpha"),
    "gray": lambda path: make_picture(path, 1, holes=7),
    "wide": lambda path: make_picture(path, 1, "uint16"),
    "wide_alpha": lambda path: make_picture(path, 2, "uint16", holes="alpha"),
    "classes": make_classes,
    "world": lambda path: make_picture(
        path, size=(360, 720), epsg=4326, transform=(-180, 0.5, 0, 90, 0, -0.5)
    ),
}


def make_tiles(source, folder, options, progress=None):
    algorithm = gdal.GetGlobalAlgorithmRegistry()["raster"]["tile"]
    algorithm.ParseCommandLineArguments([*options.split(), str(source), str(folder)])
    return algorithm.Run(progress) and algorithm.Finalize()


def compare(plugin, source, options, **settings):
    """Returns the plugin's job."""
    path = plugin.folder / "in.tif"
    if not path.exists():
        SOURCES[source](path)
    folders = [plugin.folder / side / "tiles" for side in ("stock", "plugin")]
    for folder in folders:
        folder.parent.mkdir(exist_ok=True)
    make_tiles(path, folders[0], options)
    with plugin.on(**settings):
        make_tiles(path, folders[1], options)
    assert_same_tiles(*map(files_in, folders))
    (job,) = plugin.report("tiles")
    return job


def assert_did_all(plugin):
    assert all(job["ran"] == plugin.mode and not job["stock_pixels"] for job in plugin.report())
    assert len({job["job"] for job in plugin.report()}) == 1, plugin.report()


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("rgb", ZOOMS),
        ("rgb", f"{SMALL} -r average --convention tms --kml"),
        ("rgb", f"{ZOOMS} -r lanczos --overview-resampling bilinear --add-alpha"),
        ("rgb", f"{SMALL} -r nearest --no-alpha"),
        ("rgb", f"{SMALL} -r max --overview-resampling mode --skip-blank"),
        ("rgb", "--tile-size 600 --min-zoom 11 --max-zoom 13 -r cubicspline"),
        ("rgb", "--tiling-scheme raster --tile-size 100 --min-zoom 0"),
        ("rgb", "--tiling-scheme WorldCRS84Quad --min-zoom 11 --max-zoom 13"),
        ("rgb", "--tiling-scheme WorldMercatorWGS84Quad --min-zoom 12 --max-zoom 13"),
        ("rgb", f"{SMALL} --min-x 35015 --max-x 35021 --max-y 22837"),
        ("rgb", f"{ZOOMS} --co ZLEVEL=9"),
        ("rgb", f"{SMALL} --of JPEG --co QUALITY=60"),
        ("rgba", f"{SMALL} --of WEBP --skip-blank"),
        ("rgba", f"{SMALL} --skip-blank"),
        ("strip", f"{SMALL} --skip-blank"),
        ("rgba", f"{SMALL} --overview-resampling nearest"),
        ("nodata", f"{SMALL} -r bilinear"),
        ("nodata", f"{ZOOMS} --dst-nodata 9"),
        ("gray", SMALL),
        ("gray", f"{SMALL} -r nearest --dst-nodata 200"),
        ("wide", f"{ZOOMS} --no-alpha"),
        ("wide", f"{ZOOMS} -r nearest"),
        ("wide", SMALL),
        ("wide_alpha", f"{SMALL} -r average --skip-blank"),
        ("classes", f"{ZOOMS} -r nearest"),
        ("classes", f"{SMALL} -r mode"),
        ("world", "--min-zoom 0 --max-zoom 2"),
    ],
)
def test_options(plugin, source, options):
    require_driver("WEBP" if "WEBP" in options else "PNG")
    compare(plugin, source, options)
    assert_did_all(plugin)


@pytest.mark.parametrize(("bands", "driver"), [(3, "JPEG"), (4, "PNG")])
def test_a_source_that_is_decoded_from_the_top(plugin, bands, driver):
    make_picture(plugin.folder / "picture.tif", bands, holes="alpha" if bands == 4 else None)
    gdal.Translate(plugin.folder / "in.tif", plugin.folder / "picture.tif", format=driver)
    compare(plugin, None, SMALL)
    assert_did_all(plugin)


def test_such_a_source_upside_down_must_fit_the_cache(plugin):
    make_picture(plugin.folder / "picture.tif", transform=(300000, 10, 0, 5300040, 0, 10))
    gdal.Translate(plugin.folder / "in.tif", plugin.folder / "picture.tif", format="PNG")
    job = compare(plugin, None, "--tile-size 64 --max-zoom 15", GDAL_CUDA_MEMORY=4)
    assert job["ran"] == "stock" and "stock's order" in job["reason"]


def test_lower_zooms_stay_on_the_back_end(plugin):
    job = compare(plugin, "rgb", "--tile-size 128 --min-zoom 12 --max-zoom 15")
    assert job["levels_from_device"] == 3 and "tiles_decoded" not in job
    assert job["tiles_by_kernels"] > 20


def test_zooms_that_do_not_fit_are_read_back(plugin):
    job = compare(plugin, "rgb", "--tile-size 64 --min-zoom 15 --max-zoom 17", GDAL_CUDA_MEMORY=4)
    assert_did_all(plugin)
    assert job["tiles_decoded"] > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-r average --excluded-values 9,9,9", "EXCLUDED_VALUES"),
        ("-r rms", "warps each tile of the lower zooms"),
        ("--of GTiff", "not PNG, JPEG or WEBP"),
        ("--aux-xml", "metadata"),
    ],
)
def test_what_goes_to_stock(plugin, options, words):
    job = compare(plugin, "rgb", f"--min-zoom 12 --max-zoom 13 {options}")
    assert job["ran"] == "stock" and words in job["reason"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("GDAL_RASTER_TILE_PNG_FILTER", "AVERAGE"), ("GDAL_THRESHOLD_MIN_THREADS_FOR_SPAWN", 8)],
)
def test_a_setting_of_gdals_own_machinery_goes_to_stock(plugin, option, value):
    job = compare(plugin, "rgb", SMALL, **{option: value})
    assert job["ran"] == "stock" and option in job["reason"]


def test_nearest_that_a_setting_replaces_goes_to_stock(plugin):
    with config(GDAL_RASTERIO_RESAMPLING="CUBIC"):
        job = compare(plugin, "rgb", "--min-zoom 12 --max-zoom 13 -r nearest")
    assert "GDAL_RASTERIO_RESAMPLING" in job["reason"]


@pytest.mark.parametrize("options", ["--resume", "--skip-blank", ""])
def test_old_tiles_count_as_they_do_for_stock(plugin, options):
    make_picture(plugin.folder / "old.tif", 3)
    old = plugin.folder / "old" / "tiles"
    old.parent.mkdir()
    make_tiles(plugin.folder / "old.tif", old, SMALL)
    for path in sorted(old.rglob("*.png"))[::3]:
        path.unlink()
    for side in "stock", "plugin":
        shutil.copytree(old, plugin.folder / side / "tiles")
    compare(plugin, "rgba", f"{SMALL} {options}")
    assert_did_all(plugin)


def test_old_blank_tiles_stay_or_go_as_they_do_for_stock(plugin):
    compare(plugin, "rgba", SMALL)
    compare(plugin, "rgba", f"{SMALL} --skip-blank")
    assert_did_all(plugin)


def test_a_threshold_for_nodata_on_the_tiles_own_grid(plugin):
    """The highest zoom is then a plain copy, which ignores the threshold."""
    options = "--tiling-scheme raster --min-zoom 0 -r average --nodata-values-pct-threshold 50"
    assert "threshold" in compare(plugin, "nodata", options)["reason"].lower()


def test_on_an_unknown_release(plugin):
    compare(plugin, "rgb", "--min-zoom 12 --max-zoom 13", GDAL_CUDA_SELF_TEST="YES")
    assert_did_all(plugin)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_users_threads(plugin, threads):
    assert compare(plugin, "rgb", f"{SMALL} -j {threads}")["threads"] == threads


def test_progress_rises_and_cancels(plugin):
    make_picture(plugin.folder / "in.tif")
    seen = []
    with plugin.on():
        make_tiles(
            plugin.folder / "in.tif",
            plugin.folder / "all",
            SMALL,
            lambda share, *_: seen.append(share) or True,
        )
        with pytest.raises(RuntimeError, match="interrupted by user"):
            make_tiles(
                plugin.folder / "in.tif",
                plugin.folder / "part",
                SMALL,
                lambda share, *_: share < 0.2,
            )
        with pytest.raises(RuntimeError, match="interrupted by user"):
            make_tiles(plugin.folder / "in.tif", plugin.folder / "first", SMALL, lambda *_: False)
    assert list((plugin.folder / "first").rglob("*.png"))
    assert seen == sorted(seen) and seen[-1] == 1
    assert not (plugin.folder / "part" / "13").exists()


def test_a_tile_that_cannot_be_written_gives_stocks_error(plugin):
    make_picture(plugin.folder / "in.tif")
    (plugin.folder / "tiles").mkdir()
    (plugin.folder / "tiles" / "13").touch()
    command = f"gdal raster tile {ZOOMS} in.tif tiles"
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert stock.returncode != 0
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr)


def test_a_killed_run_resumes(plugin):
    make_picture(plugin.folder / "in.tif")
    command = "gdal raster tile --min-zoom 13 --max-zoom 15 --webviewer none in.tif"
    variables = {"GDAL_DRIVER_PATH": str(PLUGIN_DIR), "GDAL_CUDA_MODE": plugin.mode}
    with subprocess.Popen(
        [*command.split(), "ours"], cwd=plugin.folder, env=os.environ | variables
    ) as process:
        while process.poll() is None and not any(plugin.folder.glob("ours/15/*/*[0-9].png")):
            time.sleep(0.001)
        process.kill()
    for name, image in files_in(plugin.folder / "ours").items():
        assert ".tmp" in name or "." not in name or decoded(image)[0].shape[1:] == (256, 256)
    assert plugin.run(f"{command} ours --resume").returncode == 0
    assert shell(f"{command} stock", plugin.folder).returncode == 0
    assert_same_tiles(files_in(plugin.folder / "stock"), files_in(plugin.folder / "ours"))


@pytest.mark.skipif(gdal_version() < (3, 12), reason="GDAL starts no workers")
@pytest.mark.parametrize("options", ["", "--of GTiff"])
def test_workers_take_no_jobs(plugin, options):
    make_picture(plugin.folder / "in.tif")
    command = f"gdal raster tile {SMALL} --parallel-method spawn -j 2 {options} ../in.tif tiles"
    assert_same_tiles(*map(files_in, run_both(plugin, command)))
    assert [job["op"] for job in plugin.report()].count("tiles") == 1
    assert ("warp" in {job["op"] for job in plugin.report()}) == (not options)
