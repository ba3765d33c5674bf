"""Pixels that depend on what GDAL's cache holds when a block is stored."""

import pytest
from harness import assert_same_dataset, config, make_raster, noise, shell
from osgeo import gdal

BEYOND = "-te 299000 5296000 303000 5301000"


def assert_warps_alike(plugin, sources, options):
    gdal.Warp(str(plugin.folder / "want.tif"), sources, options=options)
    with plugin.on():
        gdal.Warp(str(plugin.folder / "got.tif"), sources, options=options)
    assert any(job["pixels"] for job in plugin.report("warp"))
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


def test_alpha_under_chunks_without_a_source(plugin):
    source = make_raster(noise(1, (4, 76, 257), "uint8"), plugin.folder / "in.tif")
    assert_warps_alike(plugin, source, f"{BEYOND} -dstnodata 100 -wo SKIP_NOSOURCE=NO")


def test_a_mosaic_whose_last_source_has_fewer_data_bands(plugin):
    first = make_raster(noise(1, (4, 234, 257), "int16"), nodata=100)
    last = make_raster(noise(2, (4, 257, 256), "int16"), transform=(300840, 10, 0, 5300240, 0, -10))
    last.GetRasterBand(4).SetColorInterpretation(gdal.GCI_AlphaBand)
    assert_warps_alike(plugin, [first, last], "")


def test_half_a_lossy_block_is_not_flushed(plugin):
    make_raster(noise(1, (313, 229), "uint8"), plugin.folder / "in.tif")
    source = gdal.Translate("", str(plugin.folder / "in.tif"), options="-of VRT -outsize 90% 90%")
    layout = "-co COMPRESS=JPEG -co TILED=YES -co BLOCKXSIZE=256 -co BLOCKYSIZE=16"
    assert_warps_alike(plugin, source, f"{BEYOND} {layout}")


@pytest.mark.parametrize("count", [1, 5])
def test_repeated_bands_of_a_file_that_gdal_reads_in_threads(plugin, count):
    path = plugin.folder / "in.tif"
    make_raster(
        noise(1, (count, 374, 328), "float64"), path, options=["COMPRESS=LERC", "INTERLEAVE=BAND"]
    )
    options = "-of MEM -r lanczos -outsize 33% 0 -b 1 -b 1 -b 1"
    want = gdal.Translate("", str(path), options=options)
    with config(GDAL_NUM_THREADS=32), plugin.on():
        assert_same_dataset(want, gdal.Translate("", str(path), options=options))
    plugin.assert_did("resample")


def test_a_band_that_no_source_of_a_mosaic_writes(plugin):
    first = make_raster(noise(1, (4, 64, 257), "uint8"), plugin.folder / "a.tif")
    east = (300870, 10, 0, 5300660, 0, -10)
    second = make_raster(noise(2, (4, 420, 125), "uint8"), plugin.folder / "b.tif", transform=east)
    assert_warps_alike(plugin, [first, second], "-dstnodata 255 -dstalpha -co COMPRESS=DEFLATE")


def test_a_mosaic_with_a_64_bit_nodata_value(plugin):
    first = make_raster(noise(1, (7, 292), "int16"))
    second = make_raster(noise(2, (146, 257), "int16"), transform=(299840, 10, 0, 5300680, 0, -10))
    assert_warps_alike(plugin, [first, second], "-ot Int64 -dstnodata 100")


@pytest.mark.parametrize("profile", ["GeoTIFF", "BASELINE"])
def test_zeros_in_a_sparse_copy_whose_nodata_value_is_not_in_the_file(plugin, profile):
    pixels = noise(1, (300, 200), "int16")
    pixels[100:] = 0
    source = make_raster(pixels, nodata=100)
    options = f"-co SPARSE_OK=YES -co PROFILE={profile}"
    gdal.Translate(str(plugin.folder / "want.tif"), source, options=options)
    with plugin.on():
        gdal.Translate(str(plugin.folder / "got.tif"), source, options=options)
    plugin.assert_did("copy")
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


@pytest.mark.parametrize(
    "command",
    [
        "gdal_translate -q -co TILED=YES",
        "gdal_translate -q -of COG -co BLOCKSIZE=128 -co TARGET_SRS=EPSG:3857",
        "gdalwarp -q -t_srs EPSG:3857 -co TILED=YES",
    ],
)
def test_a_nodata_value_with_a_fraction_in_a_band_of_integers(plugin, command):
    """GDAL leaves out blocks of 100, and reads them back as 101."""
    pixels = noise(1, (600, 600), "uint8")
    pixels[:540, :540] = 100
    make_raster(pixels, plugin.folder / "in.tif", nodata=100.5)
    assert shell(f"{command} in.tif want.tif", plugin.folder).returncode == 0
    assert plugin.run(f"{command} in.tif got.tif").returncode == 0
    assert any(job["pixels"] for job in plugin.report())
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


def test_sparse_overviews_of_bands_that_differ_in_nodata(plugin):
    for nodata in 50, 51:
        pixels = noise(1, (600, 600), "uint8")
        pixels[:540, :540] = nodata
        make_raster(pixels, plugin.folder / f"{nodata}.tif", nodata=nodata)
    command = (
        "gdalbuildvrt -q -separate {0} 50.tif 51.tif 50.tif && SPARSE_OK_OVERVIEW=YES"
        " INTERLEAVE_OVERVIEW=BAND GDAL_TIFF_OVR_BLOCKSIZE=64 gdaladdo -q -r average {0} 2 4 8"
    )
    assert shell(command.format("want.vrt"), plugin.folder).returncode == 0
    assert plugin.run(command.format("got.vrt")).returncode == 0
    assert any("blank block" in job["reason"] for job in plugin.report("overview"))
    assert_same_dataset(plugin.folder / "want.vrt", plugin.folder / "got.vrt")


@pytest.mark.parametrize("gdal_type, nodata", [("Int64", 2**63 - 1), ("UInt64", 2**64 - 1)])
def test_a_nodata_value_that_no_double_holds_brings_no_warning(plugin, gdal_type, nodata):
    make_raster(noise(1, (200, 200), gdal_type.lower()), plugin.folder / "in.tif", nodata=nodata)
    plugin.assert_command_matches("gdal_translate -co COMPRESS=DEFLATE ../in.tif out.tif", "copy")


def test_a_sparse_copy_of_bands_that_differ_in_nodata(plugin):
    pixels = noise(1, (3, 600, 600), "uint8")
    pixels[:, :300] = 0
    source = make_raster(pixels, nodata=0)
    source.GetRasterBand(2).SetNoDataValue(5)
    options = "-co SPARSE_OK=YES -co TILED=YES"
    gdal.Translate(str(plugin.folder / "want.tif"), source, options=options)
    with plugin.on():
        gdal.Translate(str(plugin.folder / "got.tif"), source, options=options)
    assert "blank block" in plugin.report("copy")[0]["reason"]
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


SIDECAR = """<PAMDataset>
  <PAMRasterBand band="3"><NoDataValue>33</NoDataValue></PAMRasterBand>
</PAMDataset>"""
# The type, the tag's value and a .aux.xml: GDAL's threads fill a missing block with another value.
ODD_NODATA = {
    "64 bits": (gdal.GDT_Int64, 100, None),
    "a fraction": (gdal.GDT_Int16, 100.6, None),
    "out of range": (gdal.GDT_UInt16, -9999, None),
    "only in a sidecar": (gdal.GDT_Int16, None, SIDECAR),
    "another in a sidecar": (gdal.GDT_Float32, 100, SIDECAR),
}


@pytest.mark.parametrize("odd", ODD_NODATA)
@pytest.mark.parametrize(("threads", "sparse"), [(1, "YES"), (3, "NO"), (3, "YES")])
def test_missing_blocks_with_odd_nodata_are_read_as_by_stock(plugin, odd, threads, sparse):
    kind, nodata, sidecar = ODD_NODATA[odd]
    path, swapped = str(plugin.folder / "sparse.tif"), str(plugin.folder / "swapped.vrt")
    options = ["COMPRESS=DEFLATE", f"SPARSE_OK={sparse}", "BLOCKYSIZE=16"]
    dataset = gdal.GetDriverByName("GTiff").Create(path, 3, 247, 3, kind, options)
    dataset.SetGeoTransform((0, 1, 0, 0, 0, -1))
    for number in (1, 2, 3) if nodata else ():
        dataset.GetRasterBand(number).SetNoDataValue(nodata)
    del dataset
    if sidecar:
        (plugin.folder / "sparse.tif.aux.xml").write_text(sidecar)
    gdal.Translate(swapped, path, options="-b 3 -b 2 -b 1")
    for source, own in ((path, "-ot Float64 -srcnodata None"), (swapped, "")):
        warp = f"-of MEM -tr 2 2 -dstnodata 55 {own}"
        with config(GDAL_NUM_THREADS=threads):
            want = gdal.Warp("", source, options=warp)
        with plugin.on(GDAL_NUM_THREADS=threads):
            got = gdal.Warp("", source, options=warp)
        assert_same_dataset(want, got)
        if threads > 1 and sparse == "YES":
            assert any("GDAL's threads" in line["reason"] for line in plugin.report("warp"))
        else:
            plugin.assert_did("warp")
