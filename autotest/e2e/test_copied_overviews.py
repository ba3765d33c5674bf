"""COPY_SRC_OVERVIEWS in the GeoTIFF driver is a COG's last step, which rio-cogeo asks for."""

import os

import pytest
from harness import assert_same_dataset, assert_valid_cog, config, make_raster, noise
from osgeo import gdal

COPY = "gdal_translate -q -co TILED=YES -co COPY_SRC_OVERVIEWS=YES"
OPTIONS = ["TILED=YES", "COPY_SRC_OVERVIEWS=YES", "COMPRESS=DEFLATE"]


def open_source(folder, has_mask=False, options=(), nodata=None):
    """For update, with overviews."""
    pixels = noise(1, (3, 700, 900), "uint8")
    pixels[:, :300] = 3
    make_raster(pixels, folder / "in.tif", nodata, ["TILED=YES", *options])
    source = gdal.Open(str(folder / "in.tif"), gdal.GA_Update)
    if has_mask:
        with config(GDAL_TIFF_INTERNAL_MASK="YES"):
            source.CreateMaskBand(gdal.GMF_PER_DATASET)
        source.GetRasterBand(1).GetMaskBand().WriteArray((pixels[0] > 99) * 255)
    source.BuildOverviews("average", [2, 4])
    return source


@pytest.mark.parametrize(
    "options, source",
    [
        ("-co COMPRESS=DEFLATE -co PREDICTOR=2", {}),
        ("-co COMPRESS=LZW -co SPARSE_OK=YES", {"nodata": 3}),
        ("-co COMPRESS=ZSTD -co BLOCKXSIZE=96 -co BLOCKYSIZE=48", {}),
        ("-co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR -co JPEG_QUALITY=40", {"has_mask": True}),
        ("-co COMPRESS=JPEG --config GDAL_TIFF_OVR_BLOCKSIZE 64", {}),
        ("-b 3 -b 1 -scale 0 255 9 200 -co COMPRESS=DEFLATE", {}),
        ("", {"has_mask": True}),
    ],
)
def test_every_level_is_written_by_one_job(plugin, options, source):
    open_source(plugin.folder, **source)
    masks = "--config GDAL_TIFF_INTERNAL_MASK YES"
    plugin.assert_command_matches(f"{COPY} {masks} {options} ../in.tif out.tif", "copy")
    (line,) = plugin.report()
    assert line["blocks_written"] > 0
    assert gdal.Open(str(plugin.folder / "plugin/out.tif")).GetRasterBand(1).GetOverviewCount() == 2
    assert_valid_cog(plugin.folder / "plugin/out.tif")


def copy_both_ways(plugin, source, options):
    names = []
    for side in "stock", "plugin":
        (plugin.folder / side).mkdir()
        names.append(str(plugin.folder / side / "out.tif"))
    driver = gdal.GetDriverByName("GTiff")
    want = driver.CreateCopy(names[0], source, options=options)
    with plugin.on():
        got = driver.CreateCopy(names[1], source, options=options)
    return want, got


def test_a_source_with_unflushed_pixels_and_a_handle_that_goes_on(plugin):
    source = open_source(plugin.folder)
    source.GetRasterBand(2).WriteArray(noise(2, (400, 400), "uint8"), 10, 10)
    want, got = copy_both_ways(plugin, source, OPTIONS)
    plugin.assert_did("copy")
    assert_same_dataset(want, got)
    for dataset in want, got:
        dataset.GetRasterBand(1).Fill(0)
        dataset.FlushCache()
    assert_same_dataset(want, got)


@pytest.mark.parametrize(
    "options, source, reason",
    [
        ([*OPTIONS, "PROFILE=BASELINE"], {"nodata": 3}, "an option that a COG cannot have"),
        (OPTIONS, {"has_mask": True}, "a file of its own"),
    ],
)
def test_what_a_cog_cannot_have_goes_to_stock(plugin, options, source, reason):
    dataset = open_source(plugin.folder, **source)
    with config(GDAL_TIFF_INTERNAL_MASK="NO"):
        copies = copy_both_ways(plugin, dataset, options)
    assert_same_dataset(*copies)
    assert reason in plugin.report("copy")[0]["reason"]
    del copies
    assert sorted(os.listdir(plugin.folder / "plugin")) == sorted(
        os.listdir(plugin.folder / "stock")
    )


def test_a_file_that_is_appended_to_is_left_to_stock(plugin):
    open_source(plugin.folder)
    first = "GDAL_CUDA_MODE=off gdal_translate -q -b 2 ../in.tif out.tif"
    command = f"{first} && {COPY} -co APPEND_SUBDATASET=YES ../in.tif out.tif"
    stock, ours = (plugin.folder / side for side in ("stock", "plugin"))
    for folder, mode in (stock, "off"), (ours, plugin.mode):
        folder.mkdir()
        plugin.run(command, folder, GDAL_CUDA_MODE=mode)
    assert (ours / "out.tif").read_bytes() == (stock / "out.tif").read_bytes()
    assert "an option that a COG cannot have" in plugin.report("copy")[-1]["reason"]


@pytest.mark.parametrize("options", [[], ["INTERLEAVE=BAND", "COMPRESS=LZW"]])
def test_planes_that_are_inherited_or_asked_for(plugin, options):
    open_source(plugin.folder, options=["INTERLEAVE=BAND"])
    source = gdal.Open(str(plugin.folder / "in.tif"))
    want, got = copy_both_ways(plugin, source, OPTIONS[:2] + options)
    assert got.GetMetadata("IMAGE_STRUCTURE") == want.GetMetadata("IMAGE_STRUCTURE")
    assert_same_dataset(want, got)
    if options:
        plugin.assert_did("copy")
