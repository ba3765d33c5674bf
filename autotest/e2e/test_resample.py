"""Resampled reads and resized copies: each way through GDAL, and each way of going wrong."""

import contextlib
import filecmp
import itertools

import numpy as np
import pytest
from harness import (
    assert_same_dataset,
    assert_same_pixels,
    gdal_version,
    make_raster,
    noise,
    require_driver,
)
from osgeo import gdal
from resample_cases import ALGORITHMS, Watcher, assert_truncation_fails_as_stock, make_scene

RESIZE = "-r cubic -outsize 611 437"


def translate_both_ways(plugin, source, options, name="out.tif", **settings):
    """Returns the plugin's jobs, after comparing its file with stock's."""
    stock, ours = (plugin.folder / f"{side}-{name}" for side in ("stock", "plugin"))
    gdal.Translate(str(stock), str(source), options=options)
    with plugin.on(**settings):
        gdal.Translate(str(ours), str(source), options=options)
    assert_same_dataset(stock, ours)
    return plugin.report("resample")


def read_small(path, method="cubic", **more):
    algorithm = ALGORITHMS[method]
    return gdal.Open(str(path)).ReadAsArray(
        buf_xsize=301, buf_ysize=333, resample_alg=algorithm, **more
    )


@pytest.mark.parametrize(
    "layout", ["", "-co TILED=YES -co COMPRESS=DEFLATE", "-co INTERLEAVE=BAND"]
)
@pytest.mark.parametrize("kind", ["plain", "nodata", "alpha"])
def test_a_copy_to_geotiff_is_one_run(plugin, tmp_path, kind, layout):
    options = ["TILED=YES", "INTERLEAVE=BAND"] + ["ALPHA=YES", "PHOTOMETRIC=RGB"] * (
        kind == "alpha"
    )
    source = make_scene(
        tmp_path / "in.tif", 4, nodata=0 if kind == "nodata" else None, options=options
    )
    (job,) = translate_both_ways(
        plugin, source, f"-r lanczos -outsize 1001 1203 {layout}", GDAL_NUM_THREADS=4
    )
    assert (job["ran"], job["runs"], job["pixels"]) == (plugin.mode, 1, 1001 * 1203)


@pytest.mark.parametrize("name", ["out.png", "out.jpg"])
@pytest.mark.parametrize("nodata", [None, 0])
def test_rows_are_computed_ahead(plugin, tmp_path, name, nodata):
    source = make_scene(tmp_path / "in.tif", nodata=nodata)
    (job,) = translate_both_ways(plugin, source, f"{RESIZE} -srcwin 10.3 20.7 601.5 390.25", name)
    plugin.assert_did("resample")
    assert job["runs"] <= 4
    assert filecmp.cmp(tmp_path / f"stock-{name}", tmp_path / f"plugin-{name}", shallow=False)


@pytest.mark.parametrize(
    "options",
    [
        "-of COG -co BLOCKSIZE=64 -co OVERVIEWS=NONE",
        "-scale 0 255 0 1 -ot Float32",
        "-b 3 -b 2 -b 1",
    ],
)
def test_tiles_are_computed_ahead(plugin, tmp_path, options):
    (job,) = translate_both_ways(plugin, make_scene(tmp_path / "in.tif"), f"{RESIZE} {options}")
    plugin.assert_did("resample")
    assert job["runs"] <= 4


def test_rows_of_a_source_with_overviews_are_computed_ahead(plugin, tmp_path):
    require_driver("PNG")
    source = make_scene(tmp_path / "in.tif")
    gdal.Open(str(source), gdal.GA_Update).BuildOverviews("average", [2, 4])
    (job,) = translate_both_ways(plugin, source, "-r cubic -outsize 233 171", "out.png")
    plugin.assert_did("resample")
    assert job["runs"] <= 4


@pytest.mark.parametrize(
    "options",
    [
        "-srcwin -50 -60 500 400",
        "-b 1 -b mask",
        "-co NBITS=12 -ot UInt16",
        "-co SPARSE_OK=YES -co TILED=YES",
        "-co STREAMABLE_OUTPUT=YES -co TILED=YES",
        "-of COG -co BLOCKSIZE=128",
        "-of HFA",
    ],
)
def test_other_copies(plugin, tmp_path, options):
    # A process of its own, since the plugin avoids writing blocks once a file has been streamed.
    make_scene(tmp_path / "in.tif", nodata=0)
    plugin.assert_command_matches(
        f"gdal_translate -q {RESIZE} {options} ../in.tif out.tif", "resample"
    )


@pytest.mark.skipif(gdal_version() < (3, 11), reason="no `gdal raster resize`")
def test_raster_resize_is_one_run(plugin, tmp_path):
    make_scene(tmp_path / "in.tif")
    command = "gdal raster resize -r cubic --size 1500,1400 --co TILED=YES ../in.tif out.tif"
    plugin.assert_command_matches(command, "resample")
    assert [job["runs"] for job in plugin.report("resample")] == [1]


@pytest.mark.parametrize(
    ("inner", "name"),
    [
        ("warped", "out.png"),
        *itertools.product(["mosaic", "resized", "scaled"], ["out.tif", "out.png"]),
    ],
)
def test_virtual_sources(plugin, tmp_path, inner, name):
    scene, vrt = str(make_scene(tmp_path / "in.tif", nodata=0)), str(tmp_path / "in.vrt")
    if inner == "mosaic":
        halves = [str(tmp_path / "a.tif"), str(tmp_path / "b.tif")]
        gdal.Translate(halves[0], scene, srcWin=[0, 0, 400, 500])
        gdal.Translate(halves[1], scene, srcWin=[350, 40, 350, 400])
        gdal.BuildVRT(vrt, halves)
    elif inner == "warped":
        gdal.Warp(vrt, scene, format="VRT", dstSRS="EPSG:4326", resampleAlg="bilinear")
    else:
        options = "-r lanczos -outsize 480 350" if inner == "resized" else "-scale 0 255 3 90.5"
        gdal.Translate(vrt, scene, options=f"-of VRT -a_nodata 5 {options}")
    translate_both_ways(plugin, vrt, "-r cubic -outsize 211 97", name)
    plugin.assert_did("resample")


@pytest.mark.parametrize("method", ALGORITHMS)
def test_uniform_masks_take_stocks_shortcuts(plugin, tmp_path, method):
    """Of the read's chunks, some are all nodata, some have none, and some have both."""
    pixels = noise(2, (1, 1500, 3000), "uint8") | 1
    pixels[0, :900, :1700] = 0
    make_raster(pixels, tmp_path / "in.tif", 0, ["TILED=YES"])
    want = read_small(tmp_path / "in.tif", method)
    with plugin.on(GDAL_CUDA_MEMORY="16MB"):
        assert_same_pixels(want, read_small(tmp_path / "in.tif", method))
    plugin.assert_did("resample")
    assert plugin.report()[0]["pieces"] < 200


def test_lanczos_loses_the_taps_that_stocks_chunks_lack(plugin, tmp_path):
    source = make_scene(tmp_path / "in.tif", 1, (1303, 1201), dtype="float32")
    translate_both_ways(plugin, source, "-r lanczos -outsize 880 811 -co TILED=YES")
    plugin.assert_did("resample")


def test_a_strided_buffer_keeps_its_gaps(plugin, tmp_path):
    source = make_scene(tmp_path / "in.tif")
    buffers = np.full((2, 120, 200, 4), 77, "uint16")
    views = [buffer[::-1, ::2, :3].transpose(2, 0, 1) for buffer in buffers]
    gdal.Open(str(source)).ReadAsArray(buf_obj=views[0], resample_alg=gdal.GRIORA_Cubic)
    with plugin.on():
        gdal.Open(str(source)).ReadAsArray(buf_obj=views[1], resample_alg=gdal.GRIORA_Cubic)
    assert_same_pixels(*buffers)
    plugin.assert_did("resample")


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
def test_progress_and_cancelling(plugin, tmp_path, name):
    source = make_scene(tmp_path / "in.tif")

    def copy(watcher):
        """Stock raises an error for a cancelled copy or not, according to where it was."""
        with contextlib.suppress(RuntimeError):
            options = "-r cubic -outsize 900 900"
            return gdal.Translate(
                str(tmp_path / name), str(source), options=options, callback=watcher
            )

    watcher, canceller = Watcher(), Watcher(cancel_at=0.4)
    with plugin.on(GDAL_NUM_THREADS=4):
        assert copy(watcher)
        watcher.assert_complete()
        plugin.assert_did("resample")
        assert not copy(canceller)
    assert canceller.shares[-1] < 0.9


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
def test_a_truncated_source_gives_stocks_errors(plugin, name):
    assert_truncation_fails_as_stock(
        plugin, f"gdal_translate -q {RESIZE} in.tif {name}", "resample"
    )


def test_many_bands_get_fewer_lanes(plugin, tmp_path):
    """With a mask, each lane holds a whole chunk of every band."""
    source = make_scene(tmp_path / "in.tif", 12, (1000, 1000), nodata=0)
    settings = {"GDAL_CUDA_MEMORY": "64MB", "GDAL_NUM_THREADS": 8}
    translate_both_ways(
        plugin, source, "-r average -outsize 450 450 -co TILED=YES -co BLOCKYSIZE=512", **settings
    )
    plugin.assert_did("resample")


def test_running_out_of_memory_gives_stocks_pixels(plugin, tmp_path):
    """Each output pixel needs more of the source than the cap holds."""
    source = make_scene(tmp_path / "in.tif", 3, (1500, 1000), dtype="float64")
    (job,) = translate_both_ways(plugin, source, "-r lanczos -outsize 2 2", GDAL_CUDA_MEMORY="16MB")
    assert (job["ran"], job["stock_pixels"]) == ("stock", 4)
    assert "memory" in job["reason"]


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
def test_verify_compares_every_value(plugin, tmp_path, name):
    source = make_scene(tmp_path / "in.tif")
    (job,) = translate_both_ways(plugin, source, RESIZE, name, GDAL_CUDA_VERIFY="YES")
    assert (job["ran"], job["verified"], job["different"]) == (plugin.mode, 611 * 437 * 3, 0)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
def test_every_method_passes_the_self_test(plugin, tmp_path, dtype):
    source = make_scene(tmp_path / "in.tif", 1, (90, 60), dtype=dtype)
    with plugin.on(GDAL_CUDA_SELF_TEST="YES"):
        for method in ALGORITHMS:
            read_small(source, method)
    plugin.assert_did("resample")
    assert len(plugin.report()) == len(ALGORITHMS)


def test_small_and_complex_reads_go_to_stock(plugin, tmp_path):
    with plugin.on(GDAL_CUDA_MODE="auto"):
        gdal.Open(str(make_scene(tmp_path / "in.tif"))).ReadRaster(
            0, 0, 64, 64, 20, 20, resample_alg=gdal.GRIORA_Cubic
        )
    assert [job["reason"] for job in plugin.report("resample")] == [
        "too small to gain from the GPU"
    ]
    source = make_scene(tmp_path / "complex.tif", 1, (90, 60), dtype="complex64")
    want = read_small(source)
    with plugin.on():
        assert_same_pixels(want, read_small(source))
    assert [job["reason"] for job in plugin.report("resample")] == ["complex values"]


@pytest.mark.parametrize("method", ["average", "rms", "gauss"])
def test_floats_with_a_palette_go_to_stock(plugin, method):
    """GDAL casts each value to an index, NaN too."""
    pixels = noise(1, (60, 90), "uint8").astype("float32")
    pixels[10:30, 20:50] = np.nan
    source = make_raster(pixels)
    palette = gdal.ColorTable()
    palette.CreateColorRamp(0, (255, 255, 255), 255, (0, 40, 0))
    source.GetRasterBand(1).SetColorTable(palette)

    def read():
        return source.ReadAsArray(buf_xsize=31, buf_ysize=23, resample_alg=ALGORITHMS[method])

    want = read()
    with plugin.on():
        assert_same_pixels(want, read())
    assert "palette" in plugin.report("resample")[0]["reason"]
