"""A chain of GDAL's steps is one job, and so is a copy."""

import os
import sys

import numpy as np
import pytest
from harness import (
    Plugin,
    assert_same_dataset,
    assert_same_pixels,
    gdal_version,
    make_raster,
    noise,
    shell,
)
from osgeo import gdal
from vrts import TILED, derived_band, plain_band, source, write_vrt

SIDE = 200


def make_parts(folder, count=3, dtype="uint16", **settings):
    """A square of files, part_*.tif, and parts.vrt of them. Returns their bytes."""
    names = []
    for row, column in np.ndindex(count, count):
        names.append(str(folder / f"part_{row}_{column}.tif"))
        corner = (300000 + column * SIDE * 10, 10, 0, 5300040 - row * SIDE * 10, 0, -10)
        pixels = noise(len(names), (3, SIDE, SIDE), dtype)
        make_raster(pixels, names[-1], options=TILED, transform=corner, **settings)
    gdal.BuildVRT(str(folder / "parts.vrt"), names)
    return len(names) * pixels.nbytes


def last_job(plugin):
    lines = plugin.report()
    return [line for line in lines if line["job"] == lines[-1]["job"]]


def assert_one_job(plugin, operations, source_bytes):
    lines = plugin.report()
    assert lines == last_job(plugin)
    assert sorted(line["op"] for line in lines) == sorted(operations)
    # The rest is coordinates and tables.
    assert source_bytes <= sum(line["bytes_up"] for line in lines) < 1.4 * source_bytes


def test_a_mosaic_warped_scaled_and_written_as_a_cog(plugin):
    source_bytes = make_parts(plugin.folder, count=5)
    shell("gdalwarp -r cubic -t_srs EPSG:3857 parts.vrt warped.vrt", plugin.folder)
    plugin.assert_command_matches(
        "gdal_translate -of COG -scale 1500 45000 0 255 -ot Byte ../warped.vrt out.tif", None
    )
    assert_one_job(plugin, ["warp", "overview", "copy"], source_bytes)


@pytest.mark.skipif(gdal_version() < (3, 11, 0), reason="no gdal program")
def test_the_same_as_a_pipeline(plugin):
    source_bytes = make_parts(plugin.folder, count=5)
    plugin.assert_command_matches(
        "gdal raster pipeline read ../parts.vrt ! reproject -r cubic --dst-crs EPSG:3857"
        " ! scale --src-min 1500 --src-max 45000 --dst-min 0 --dst-max 255 --ot Byte"
        " ! write --of COG out.tif >/dev/null",
        None,
    )
    assert_one_job(plugin, ["warp", "overview", "copy"], source_bytes)


def test_a_formula_feeding_a_warp(plugin):
    pixels = noise(1, (2, 700, 800), "uint16")
    make_raster(pixels, plugin.folder / "in.tif", options=TILED)
    sources = source("in.tif", 1) + source("in.tif", 2)
    band = derived_band("cuda_expression", sources, "Float32", expression="(B2 - B1) / (B2 + B1)")
    vrt = str(write_vrt(plugin.folder / "ndvi.vrt", pixels.shape, band))
    options = "-of MEM -r cubic -s_srs EPSG:32633 -t_srs EPSG:3857"
    want = gdal.Warp("", vrt, options=options).ReadAsArray()
    with plugin.on():
        got = gdal.Warp("", vrt, options=options).ReadAsArray()
    plugin.assert_did(None)
    assert_same_pixels(want, got)
    assert_one_job(plugin, ["warp", "pixelfunc"], pixels.nbytes)
    assert sum(line["bytes_down"] for line in plugin.report()) < 1.1 * got.nbytes


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32", "float64"])
@pytest.mark.parametrize(
    "options",
    [
        "-co COMPRESS=DEFLATE -co PREDICTOR=2 -co TILED=YES",
        "-b 3 -b 1 -b 1 -co INTERLEAVE=BAND",
        "-ot Byte",
        "-srcwin -10 33 150 200",
        "-scale 10 900 0 255 -ot Byte",
        "-b 2 -scale 10 900 0 255 -exponent 0.7 -ot Byte",
        "-scale 0 1000 -1 1 -ot Float32 -a_nodata 7",
    ],
)
def test_a_copy(plugin, dtype, options):
    pixels = noise(1, (3, 270, 301), dtype)
    make_raster(pixels % 1000 if dtype == "uint32" else pixels, plugin.folder / "in.tif", 20)
    plugin.assert_command_matches(f"gdal_translate {options} ../in.tif out.tif", "copy")
    if dtype == "uint16":
        assert plugin.report()[0]["blocks_read"] > 0, "GDAL did the scaling"


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
@pytest.mark.parametrize("scale", ["37.59 84.23 0 1", "0.3 9001.7 0 255", "11 12345.6 -3 250"])
def test_a_scaled_integer_that_lies_just_below_a_half(plugin, dtype, scale):
    """GDAL computes in doubles, but rounds to a float on the way to a byte."""
    make_raster(np.arange(100 * 120, dtype=dtype).reshape(100, 120), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        f"gdal_translate -scale {scale} -ot Byte ../in.tif s.vrt; gdal_translate s.vrt out.tif",
        "copy",
    )


def test_powers_whose_last_bit_shows_are_the_c_librarys(plugin):
    """Twice the square of a half lies just between two integers."""
    make_raster(np.int32(noise(1, (270, 301), "uint8")), plugin.folder / "in.tif")
    plugin.assert_command_matches(
        "gdal_translate -scale 0 256 0 2 -exponent 2 ../in.tif out.tif", "copy"
    )
    (line,) = plugin.report()
    if "blocks_read" in line:  # or GDAL scales, as no variant of the formula is this release's
        assert ("powers_on_host" in line) == (plugin.mode == "gpu")


@pytest.mark.parametrize("driver", ["GTiff", "COG", "MEM"])
def test_create_copy(plugin, driver):
    dataset = make_raster(noise(1, (3, 270, 301), "uint8"), plugin.folder / "in.tif")
    with plugin.on():
        copy = gdal.GetDriverByName(driver).CreateCopy(str(plugin.folder / "out.tif"), dataset)
    plugin.assert_did("copy")
    assert_same_dataset(dataset, copy)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize(
    "inside",
    [
        "<NODATA>7</NODATA>",
        "<UseMaskBand>true</UseMaskBand>",
        "<ScaleOffset>0.5</ScaleOffset><ScaleRatio>1.7</ScaleRatio>",
        "<LUT>-5:9,0:0,100:250.5,200:3</LUT>",
        "<Exponent>2.2</Exponent><SrcMin>0</SrcMin><SrcMax>99</SrcMax>"
        "<DstMin>3</DstMin><DstMax>240</DstMax>",
    ],
    ids=["nodata", "mask", "linear", "table", "power"],
)
def test_a_complex_source_over_another(plugin, dtype, inside):
    make_raster(noise(1, (270, 301), "uint8"), plugin.folder / "under.tif")
    over = make_raster(noise(2, (200, 200), dtype) % 230, plugin.folder / "over.tif")
    over.CreateMaskBand(gdal.GMF_PER_DATASET)
    over.GetRasterBand(1).GetMaskBand().WriteArray(noise(3, (200, 200), "uint8") // 128 * 255)
    del over
    place = (
        '<SrcRect xOff="10" yOff="5" xSize="180" ySize="190"/>'
        '<DstRect xOff="150" yOff="40" xSize="180" ySize="190"/>'
    )
    sources = source("under.tif") + source("over.tif", 1, "ComplexSource", place + inside)
    write_vrt(plugin.folder / "in.vrt", (270, 301), plain_band(sources, "Int16"))
    plugin.assert_command_matches("gdal_translate ../in.vrt out.tif", "copy")
    assert plugin.report()[0]["blocks_read"]


def test_a_colour_table_is_expanded(plugin):
    dataset = make_raster(noise(1, (270, 301), "uint8"))
    colours = gdal.ColorTable()
    colours.CreateColorRamp(0, (255, 0, 9, 255), 255, (0, 200, 90, 255))
    dataset.GetRasterBand(1).SetColorTable(colours)
    gdal.Translate(str(plugin.folder / "in.tif"), dataset)
    plugin.assert_command_matches("gdal_translate -expand rgb ../in.tif out.tif", "copy")
    assert plugin.report()[0]["blocks_read"]


def test_what_only_gdal_can_compute_does_not_end_the_chain(plugin):
    make_raster(noise(1, (2, 270, 301), "uint8"), plugin.folder / "in.tif")
    band = derived_band("diff", source("in.tif", 1) + source("in.tif", 2), "Float32")
    write_vrt(plugin.folder / "diff.vrt", (270, 301), band)
    plugin.assert_command_matches(
        "gdal_translate -scale -200 200 0 255 -ot Byte ../diff.vrt out.tif", "copy"
    )
    (line,) = plugin.report("copy")
    assert line["bytes_up"] >= 4 * line["pixels"]


def test_the_report_has_the_estimates(plugin):
    make_raster(noise(1, (3, 900, 900), "uint16"), plugin.folder / "in.tif")
    estimates = {}
    for codec in "NONE", "DEFLATE":
        plugin.run(
            f"gdal_translate -co COMPRESS={codec} in.tif {codec}.tif", GDAL_CUDA_ENCODE="libtiff"
        )
        (line,) = plugin.report()
        estimates[codec] = line["estimate"]
    assert all(
        estimates["DEFLATE"][way] > estimates["NONE"][way] for way in ("stock", "cpu", "gpu")
    )


@pytest.mark.parametrize(("allowed", "ran"), [("YES", "host"), ("NO", "stock")])
def test_auto_recompresses_on_the_cpu_threads(tmp_path, allowed, ran):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core")
    plugin = Plugin("auto", tmp_path)
    make_raster(noise(1, (3, 1500, 1500), "uint16"), tmp_path / "in.tif")
    plugin.run("gdal_translate -co COMPRESS=DEFLATE in.tif out.tif", GDAL_CUDA_CPU=allowed)
    assert [line["ran"] for line in plugin.report()] == [ran]
    assert_same_dataset(tmp_path / "in.tif", tmp_path / "out.tif")


@pytest.mark.parametrize("outer", ["gdal_translate", "gdalwarp -r cubic -t_srs EPSG:3857"])
def test_a_method_reaches_into_a_nested_vrt(plugin, outer):
    make_parts(plugin.folder, count=1)
    shell(
        "gdal_translate -outsize 90 70 part_0_0.tif inner.vrt;"
        "gdalbuildvrt -r cubic outer.vrt inner.vrt",
        plugin.folder,
    )
    plugin.assert_command_matches(f"{outer} ../outer.vrt out.tif", None)


def test_masked_complex_pixels_are_not_left_unset(plugin):
    pixels = noise(1, (1, SIDE, SIDE), "complex64")
    masked = make_raster(pixels)
    masked.CreateMaskBand(gdal.GMF_PER_DATASET)
    masked.GetRasterBand(1).GetMaskBand().WriteArray(255 * np.tri(SIDE, dtype="uint8"))
    gdal.Translate(str(plugin.folder / "in.tif"), masked)
    command = "MALLOC_PERTURB_=7 gdal_translate -r cubic -outsize 70 90 in.tif"
    shell(f"{command} stock.tif", plugin.folder)
    plugin.run(f"{command} out.tif")
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")


ON_A_USED_HEAP = """
import ctypes, struct
from osgeo import gdal
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
dataset = gdal.Open("parts.vrt")
stale = struct.pack(*{stale}) * 256
blocks = [(libc.malloc(size), size) for size in range(200, 1000, 16) for _ in range(200)]
for address, size in blocks:
    ctypes.memmove(address, stale, size)
for address, _ in blocks:
    libc.free(address)
gdal.Translate("out.tif", dataset, width=70, resampleAlg="cubic")
"""


@pytest.mark.parametrize("count", [12, 13])
@pytest.mark.parametrize("form", ["count", "vector"])
def test_stale_bytes_are_not_taken_for_a_list_of_sources(plugin, form, count):
    """The list is looked for in a sample band, whose padding holds what the heap held before."""
    make_parts(plugin.folder)
    stale = ("i", count) if form == "count" else ("2Q", 1 << 20, (1 << 20) + 8 * count)
    (plugin.folder / "job.py").write_text(ON_A_USED_HEAP.format(stale=stale))
    shell(f"{sys.executable} job.py && mv out.tif stock.tif", plugin.folder)
    assert plugin.run(f"{sys.executable} job.py").returncode == 0
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")
    assert {line["ran"] for line in plugin.report()} == {plugin.mode}


@pytest.mark.parametrize("size", ["40 30", "600 500"])
def test_a_copy_of_a_warped_vrt_that_shrinks(plugin, size):
    make_raster(noise(1, (1, 900, 1000), "uint8"), plugin.folder / "in.tif")
    shell(
        f"gdalwarp -r cubic -te 301000 5292000 309000 5299000 -ts {size} in.tif in.vrt",
        plugin.folder,
    )
    plugin.assert_command_matches("gdal_translate ../in.vrt out.tif", None)


@pytest.mark.parametrize(
    "job",
    [
        lambda vrt: gdal.Warp("", vrt, format="MEM", multithread=True),
        lambda vrt: gdal.Warp("", vrt, format="MEM"),
        lambda vrt: gdal.Translate("", vrt, format="MEM"),
        lambda vrt: gdal.Translate("/vsimem/missing.tif", vrt, format="COG"),
    ],
)
def test_a_missing_source_is_named(plugin, job):
    make_parts(plugin.folder, count=2)
    (plugin.folder / "part_1_0.tif").unlink()
    messages = []
    gdal.PushErrorHandler(lambda level, number, text: messages.append(text))
    try:
        with plugin.on(), pytest.raises(RuntimeError) as failure:
            job(gdal.Open(str(plugin.folder / "parts.vrt")))
    finally:
        gdal.PopErrorHandler()
    assert "part_1_0.tif" in " ".join([*messages, str(failure.value)])


@pytest.mark.parametrize("side", [50, 600])
def test_overviews_on_the_handle_of_a_lossy_copy(plugin, side):
    def copy(name):
        options = ["COMPRESS=JPEG", "INTERLEAVE=PIXEL"]
        source = make_raster(noise(1, (3, side, side), "uint8"))
        gdal.Translate(str(name), source, creationOptions=options).BuildOverviews("AVERAGE", [2])
        return name

    with plugin.on():
        got = copy(plugin.folder / "got.tif")
    plugin.assert_did("overview")
    assert_same_dataset(copy(plugin.folder / "want.tif"), got)


@pytest.mark.parametrize(
    "options",
    [
        "-r cubicspline -outsize 50% 50% -unscale",
        "-co COMPRESS=LERC -co MAX_Z_ERROR=1.5 -co TILED=YES -a_nodata 100",
        "-co COMPRESS=LERC -co MAX_Z_ERROR=1.5 -co INTERLEAVE=BAND -a_nodata 100",
    ],
)
def test_states_that_gdal_does_not_show(plugin, options):
    source = make_raster(
        noise(1, (2, 173, 200), "uint8") // 64 * 64 * np.tri(173, 200, dtype="uint8"), nodata=0
    )
    source.CreateMaskBand(gdal.GMF_PER_DATASET)
    source.GetRasterBand(1).GetMaskBand().Fill(255)
    gdal.Translate(str(plugin.folder / "in.tif"), source)
    command = f"gdal_translate -q {options} in.tif {{0}} && gdaladdo -q -r cubic {{0}} 2 4"
    shell(command.format("stock.tif"), plugin.folder)
    plugin.run(command.format("out.tif"))
    assert any(line["reason"] for line in plugin.report()) or "unscale" in options
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")


@pytest.mark.parametrize("size", ["", "-r cubic -outsize 70% 70%"])
def test_gdal_translate_looks_for_nodata_in_floats(plugin, size):
    """Some releases give the fractions of a Byte VRT to whoever reads it as floats."""
    make_raster(
        49 + noise(1, (60, 80), "uint8").astype("float32") // 32 / 4, plugin.folder / "in.tif"
    )
    shell("gdal_translate -q -ot Byte -a_nodata 50 in.tif in.vrt", plugin.folder)
    command = f"gdal_translate -q -unscale -a_nodata 0 {size} in.vrt"
    shell(f"{command} stock.tif", plugin.folder)
    plugin.run(f"{command} out.tif")
    plugin.assert_did("copy")
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")


@pytest.mark.parametrize("how", ["option", "attribute"])
def test_sources_that_are_not_shared_do_not_use_up_the_pool(plugin, how):
    make_parts(plugin.folder, count=1)
    shell("gdalbuildvrt outer.vrt parts.vrt", plugin.folder)
    for vrt in plugin.folder.glob("*.vrt") if how == "attribute" else []:
        vrt.write_text(vrt.read_text().replace("<SourceFilename ", '<SourceFilename shared="0" '))
    script = (
        "from osgeo import gdal; gdal.UseExceptions(); vrt = gdal.Open('outer.vrt');"
        "[vrt.ReadRaster(buf_xsize=9, buf_ysize=9, resample_alg=gdal.GRIORA_Cubic) and"
        " gdal.Warp('', vrt, format='MEM') for _ in range(40)]"
    )
    settings = {"VRT_SHARED_SOURCE": 0} if how == "option" else {}
    result = plugin.run(
        f'{sys.executable} -c "{script}"', GDAL_MAX_DATASET_POOL_SIZE=12, **settings
    )
    assert (result.returncode, result.stderr) == (0, "")
    plugin.assert_did("warp")


def test_a_pool_that_nested_vrts_would_fill_leaves_the_job_to_stock(plugin):
    make_raster(noise(1, (4, 256, 257), "uint8"), plugin.folder / "in.tif")
    shell("gdalbuildvrt -srcnodata 100 -vrtnodata 7 inner.vrt in.tif", plugin.folder)
    shell("gdal_translate -b 4 -b 3 -b 2 -b 1 inner.vrt outer.vrt", plugin.folder)
    command = "timeout 30 gdal_translate -q -r bilinear -outsize 50% 50% outer.vrt out.tif"
    result = plugin.run(command, GDAL_MAX_DATASET_POOL_SIZE=2)
    assert (result.returncode, result.stderr) == (0, "")
    assert {line["reason"] for line in plugin.report()} == {"GDAL_MAX_DATASET_POOL_SIZE is under 5"}


def test_a_nested_vrt_is_not_inspected_again_for_each_band_above_it(plugin):
    """That would open the innermost millions of times."""
    make_raster(noise(1, (12, 700, 700), "uint8"), plugin.folder / "0.tif")
    shell("gdalbuildvrt 0.vrt 0.tif", plugin.folder)
    for depth in range(5):
        shell(f"gdalbuildvrt {depth + 1}.vrt {depth}.vrt", plugin.folder)
    shell("gdal_translate -r cubic -outsize 701 701 5.vrt top.vrt", plugin.folder)
    command = "timeout 60 gdalwarp -q -wm 4 -r cubic -ts 600 600 top.vrt out.tif"
    assert plugin.run(command, GDAL_NUM_THREADS=2).returncode == 0
    assert sum(line.get("parallel_reads", 0) for line in plugin.report()) > 0
