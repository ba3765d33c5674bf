"""A job must leave an open GeoTIFF as stock leaves it: later calls show any difference."""

import pytest
from harness import assert_same_dataset, make_raster, noise
from osgeo import gdal

PIXELS = noise(1, (270, 301), "uint8")


def create(name, *options, pixels=PIXELS):
    dataset = gdal.GetDriverByName("GTiff").Create(name, 301, 270, options=list(options))
    dataset.SetGeoTransform((300000, 10, 0, 5300040, 0, -10))
    dataset.SetProjection("EPSG:32633")
    if pixels is not None:
        dataset.WriteArray(pixels)
    return dataset


def reopened(name, *options):
    create(name, *options)
    return gdal.Open(name, gdal.GA_Update)


def shrink(dataset):
    dataset.ReadAsArray(buf_xsize=100, buf_ysize=75, resample_alg=gdal.GRIORA_Bilinear)


def warp_into(dataset):
    gdal.ReprojectImage(make_raster(~PIXELS[:90, :80]), dataset, eResampleAlg=gdal.GRA_Cubic)


def overviews_after_a_write_and_a_read(name):
    dataset = reopened(name, "TILED=YES")
    dataset.WriteArray(PIXELS[:20, :20], 10, 10)
    shrink(dataset)
    dataset.BuildOverviews("AVERAGE", [2])


def writes_around_the_removal_of_overviews(name):
    dataset = create(name, "COMPRESS=LZW", pixels=None)
    dataset.BuildOverviews("AVERAGE", [2])
    dataset.WriteArray(PIXELS | 254)  # so few bytes that they stay in GDAL's buffer
    dataset.BuildOverviews("AVERAGE", [])
    dataset.WriteArray(PIXELS[:20, :20], 10, 100)


def overviews_after_a_warp(name):
    dataset = reopened(name)
    dataset.GetRasterBand(1).GetOverviewCount()
    warp_into(dataset)
    dataset.BuildOverviews("AVERAGE", [2])


def more_overviews_by_another_method(name):
    dataset = create(name, "TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64")
    dataset.BuildOverviews("AVERAGE", [4])
    dataset.BuildOverviews("CUBIC", [2, 4])
    dataset.GetRasterBand(1).SetNoDataValue(7)


def nodata_after_a_warp(name):
    dataset = create(name, pixels=None)
    warp_into(dataset)
    dataset.GetRasterBand(1).SetNoDataValue(255)


def nodata_after_a_warp_and_a_cog(name):
    dataset = create(name, pixels=None)
    warp_into(dataset)
    gdal.GetDriverByName("COG").CreateCopy(f"{name}.cog", dataset, options=["BLOCKSIZE=128"])
    dataset.GetRasterBand(1).SetNoDataValue(7)


def nodata_after_overviews(name):
    dataset = create(name, pixels=PIXELS[:100])
    dataset.WriteArray(0 * PIXELS[100:], 0, 100)
    dataset.BuildOverviews("AVERAGE", [2, 4])
    dataset.GetRasterBand(1).SetNoDataValue(255)


def lossy_writes_after_a_read(name):
    options = ["COMPRESS=JPEG", "TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64"]
    pixels = noise(2, (3, 256, 256), "uint8")
    make_raster(pixels, name, options=options)
    dataset = gdal.Open(name, gdal.GA_Update)
    shrink(dataset)
    dataset.WriteRaster(0, 0, 256, 256, (~pixels).tobytes())
    dataset.WriteArray(pixels[:, :100, :100], 30, 30)


def a_warp_after_overviews_were_replaced(name):
    make_raster(noise(2, (3, 374, 64), "uint8"), name, options=["COMPRESS=LZW", "TILED=YES"])
    gdal.Open(name, gdal.GA_Update).BuildOverviews("AVERAGE", [2])
    dataset = gdal.OpenEx(name, gdal.OF_UPDATE, open_options=["NUM_THREADS=4"])
    dataset.BuildOverviews("AVERAGE", [])
    dataset.BuildOverviews("CUBIC", [3])
    gdal.Warp(dataset, make_raster(noise(3, (3, 40, 30), "uint8")))


@pytest.mark.parametrize(
    "steps",
    [
        overviews_after_a_write_and_a_read,
        writes_around_the_removal_of_overviews,
        overviews_after_a_warp,
        more_overviews_by_another_method,
        nodata_after_a_warp,
        nodata_after_a_warp_and_a_cog,
        nodata_after_overviews,
        lossy_writes_after_a_read,
        a_warp_after_overviews_were_replaced,
    ],
)
def test_the_file_ends_as_stocks_does(plugin, tmp_path, steps):
    steps(str(tmp_path / "stock.tif"))
    with plugin.on():
        steps(str(tmp_path / "plugin.tif"))
    plugin.assert_did(None)
    assert_same_dataset(tmp_path / "stock.tif", tmp_path / "plugin.tif")


def test_a_last_strip_that_gdal_filled_in(plugin, tmp_path):
    """It is too high, so the decoder stops early; MALLOC_PERTURB_ shows what that leaves unset."""
    create(str(tmp_path / "in.tif"), "COMPRESS=DEFLATE", "BLOCKYSIZE=16", pixels=PIXELS[:100])
    plugin.assert_command_matches("MALLOC_PERTURB_=85 gdalwarp ../in.tif out.tif", "warp")


def test_a_single_strip_that_libtiff_has_cut_up(plugin, tmp_path):
    """Stock reads only the first piece, so its pixels are no reference. Its file still opens."""
    name = str(tmp_path / "out.tif")
    dataset = gdal.GetDriverByName("GTiff").CreateCopy(
        name, make_raster(PIXELS), options=["BLOCKYSIZE=512"]
    )
    with plugin.on():
        dataset.BuildOverviews("AVERAGE", [2, 4])
        dataset.SetMetadataItem("NOTE", "long " * 60)
        options = "-r cubic -wo INIT_DEST=0"
        gdal.Warp(dataset, make_raster(~PIXELS[:90, :80]), options=options)
    del dataset
    plugin.assert_did("warp")
    assert (gdal.Open(name).ReadAsArray(0, 0, 80, 20) == ~PIXELS[:20, :80]).all()
