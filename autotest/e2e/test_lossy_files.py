"""A lossy file's pixels depend on its codec's settings and on how often each block is encoded."""

import numpy as np
import pytest
from harness import assert_same_dataset, config, make_raster, noise, shell
from osgeo import gdal

YCBCR = "-co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR -co TILED=YES"
CODECS = [
    YCBCR,
    f"{YCBCR} -co BIGTIFF=YES",
    "-co COMPRESS=JPEG -co JPEG_QUALITY=30",
    "-co COMPRESS=WEBP -co WEBP_LEVEL=40 -co TILED=YES",
    "-co COMPRESS=LERC -co MAX_Z_ERROR=3",
]


@pytest.fixture(autouse=True)
def sources(tmp_path):
    """a.tif is blank at the top, and has metadata, which makes GDAL rewrite a directory."""
    pixels = noise(1, (3, 1104, 600), "uint8") // 4 + np.arange(600, dtype="uint8") // 2
    pixels[:, :560] = 0
    make_raster(pixels, tmp_path / "a.tif")
    turned = (300900, 10, 2, 5296000, 2, -10)
    make_raster(noise(2, (3, 400, 300), "uint8"), tmp_path / "b.tif", transform=turned)
    gdal.Open(str(tmp_path / "b.tif"), gdal.GA_Update).SetMetadataItem("WHO", "b")


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("options", ["", "-wo INIT_DEST=0"])
def test_warping_into_an_existing_file(plugin, codec, options):
    command = f"gdal_translate -q {codec} ../a.tif out.tif && gdalwarp {options} ../b.tif out.tif"
    plugin.assert_command_matches(command, "warp")


@pytest.mark.parametrize("codec", CODECS)
def test_a_mosaic(plugin, codec):
    plugin.assert_command_matches(f"gdalwarp {codec} ../a.tif ../b.tif out.tif", "warp")


@pytest.mark.parametrize("codec", CODECS[:3])
@pytest.mark.parametrize(
    "setting", ["JPEG_QUALITY_OVERVIEW 20", "GDAL_TIFF_OVR_BLOCKSIZE 64", "COMPRESS_OVERVIEW LZW"]
)
def test_overviews_made_twice(plugin, codec, setting):
    options = f"--config {setting}" + " --config PHOTOMETRIC_OVERVIEW RGB" * ("LZW" in setting)
    overviews = [f"gdaladdo {options} -r {method} out.tif 2 4" for method in ("average", "rms")]
    command = " && ".join([f"gdal_translate -q {codec} ../a.tif out.tif", *overviews])
    plugin.assert_command_matches(command, "overview")


def test_an_output_that_the_cache_cannot_hold_goes_to_stock(plugin):
    command = "gdalwarp -t_srs EPSG:4326 -co COMPRESS=JPEG --config GDAL_CACHEMAX 1 -wm 1 a.tif"
    assert shell(f"{command} stock.tif", plugin.folder).returncode == 0
    assert plugin.run(f"{command} plugin.tif").returncode == 0
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "plugin.tif")
    assert all("cache" in job["reason"] for job in plugin.report()) and plugin.report()


@pytest.mark.parametrize("order", ["LITTLE", "BIG"])
def test_one_band_of_a_single_block_overview_is_made_again(plugin, order):
    source = make_raster(noise(3, (4, 64, 64), "uint8"))

    def build(name):
        options = ["COMPRESS=JPEG", f"ENDIANNESS={order}"]
        path = str(plugin.folder / name)
        dataset = gdal.GetDriverByName("GTiff").Create(path, 64, 64, 4, options=options)
        dataset.SetGeoTransform(source.GetGeoTransform())
        gdal.ReprojectImage(source, dataset)
        dataset.BuildOverviews("gauss", [3])
        band = dataset.GetRasterBand(1)
        gdal.RegenerateOverview(band, band.GetOverview(0), "bilinear")

    build("stock.tif")
    with plugin.on():
        build("out.tif")
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")
    plugin.assert_did("overview")


@pytest.mark.parametrize("layout", ["BLOCKYSIZE=100", "BLOCKYSIZE=8 -co PHOTOMETRIC=YCBCR"])
def test_jpeg_strips_of_an_illegal_height_fail(plugin, layout):
    command = f"gdal_translate -q -co COMPRESS=JPEG -co {layout} a.tif out.tif"
    stock, ours = shell(command, plugin.folder), plugin.run(command)
    assert stock.returncode != 0
    assert ours.returncode == stock.returncode and "must be multiple of" in ours.stderr


JOBS_THAT_READ = {
    "resample": lambda dataset: dataset.GetRasterBand(1).ReadRaster(
        buf_xsize=151, buf_ysize=419, resample_alg=gdal.GRIORA_Bilinear
    ),
    "warp": lambda dataset: gdal.Warp("", dataset, options="-of MEM -ts 90 80 -r cubic"),
    "overview": lambda dataset: dataset.BuildOverviews("average", [2]),
}


@pytest.mark.parametrize("threads", ["created", "opened", "configured"])
@pytest.mark.parametrize("job", JOBS_THAT_READ)
def test_reading_a_threaded_handle_does_not_change_its_later_writes(plugin, job, threads):
    source = make_raster(noise(4, (2, 329, 148), "uint8"))

    def build(name):
        path = str(plugin.folder / name)
        options = ["COMPRESS=JPEG"] + ["NUM_THREADS=3"] * (threads == "created")
        with config(GDAL_NUM_THREADS=3 if threads == "configured" else 1):
            dataset = gdal.GetDriverByName("GTiff").Create(path, 257, 153, 2, options=options)
            dataset.SetGeoTransform(source.GetGeoTransform())
            dataset.SetProjection(source.GetProjection())
            if threads == "opened":
                dataset = None
                dataset = gdal.OpenEx(path, gdal.OF_UPDATE, open_options=["NUM_THREADS=3"])
            JOBS_THAT_READ[job](dataset)
            gdal.ReprojectImage(source, dataset)
            dataset.WriteRaster(118, 38, 41, 22, bytes(41 * 22 * 2))

    build("stock.tif")
    with plugin.on():
        build("out.tif")
    assert_same_dataset(plugin.folder / "stock.tif", plugin.folder / "out.tif")
    assert any("lossy source" in line["reason"] for line in plugin.report(job))
