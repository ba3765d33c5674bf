"""A user's files and handles come to no harm that stock would spare them."""

import contextlib
import os
import resource
import shutil
import signal

import numpy as np
import pytest
from harness import assert_same_dataset, config, gdal_version, make_raster, noise, shell
from isolation import plugin_here
from osgeo import gdal

PATCH = (301503, 10, 0, 5298537, 0, -10)


@contextlib.contextmanager
def collected_messages():
    """In place of exceptions."""
    messages = []
    gdal.DontUseExceptions()
    gdal.PushErrorHandler(lambda level, number, text: messages.append(level))
    try:
        yield messages
    finally:
        gdal.PopErrorHandler()
        gdal.UseExceptions()


def update_until_killed(mode, share):
    def stop(done, *_):
        if done >= share:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1

    with plugin_here(mode).on():
        target = gdal.Open("mosaic.tif", gdal.GA_Update)
        gdal.Warp(target, "patch.tif", resampleAlg="cubic", callback=stop)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("layout", ["TILED=YES COMPRESS=DEFLATE", "COMPRESS=LZW", "TILED=YES"])
def test_a_killed_update_leaves_the_file_whole(child, layout, share):
    folder = child.folder
    make_raster(noise(1, (700, 700), "uint8") % 4, folder / "patch.tif", transform=PATCH)
    make_raster(noise(2, (1024, 1024), "uint8"), folder / "before.tif", options=layout.split())
    shutil.copy(folder / "before.tif", folder / "mosaic.tif")
    child(update_until_killed, "host", share, status=-signal.SIGKILL)
    assert_same_dataset(folder / "before.tif", folder / "mosaic.tif")


def test_a_failed_flush_reaches_the_caller(plugin):
    options = ["TILED=YES", "COMPRESS=DEFLATE", "SPARSE_OK=YES"]
    name = f"/vsimem/{plugin.mode}.tif||maxlength=20000"
    target = gdal.GetDriverByName("GTiff").Create(name, 500, 500, options=options)
    target.SetGeoTransform((300000, 11, 0, 5300040, 0, -11))
    target.FlushCache()
    source = make_raster(noise(1, (600, 600), "uint8"))
    with collected_messages(), plugin.on():
        status = gdal.ReprojectImage(source, target, options=["WRITE_FLUSH=YES"])
        del target
    assert status == gdal.CE_Failure
    assert plugin.report("warp")[0]["ran"] == plugin.mode


def preview_warp_and_build_overviews(path):
    make_raster(noise(1, (3, 300, 300), "uint8"), path)
    mosaic = gdal.Open(str(path), gdal.GA_Update)
    mosaic.ReadRaster(buf_xsize=20, buf_ysize=20, resample_alg=gdal.GRIORA_Cubic)
    patch = make_raster(noise(2, (3, 100, 100), "uint8"), f"{path}.patch", transform=PATCH)
    gdal.Warp(mosaic, patch, resampleAlg="bilinear")
    assert mosaic.BuildOverviews("average", [2]) == 0


def test_overviews_can_follow_a_warp(plugin):
    preview_warp_and_build_overviews(plugin.folder / "want.tif")
    with plugin.on():
        preview_warp_and_build_overviews(plugin.folder / "got.tif")
    plugin.assert_did("warp")
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


def use_a_new_cog(path):
    source = make_raster(noise(1, (600, 700), "int16") % 3)
    table = gdal.ColorTable()
    table.SetColorEntry(2, (9, 8, 7, 255))
    source.GetRasterBand(1).SetColorTable(table)
    with collected_messages() as messages:
        result = gdal.GetDriverByName("COG").CreateCopy(str(path), source)
        band = result.GetRasterBand(1)
        seen = [band.GetColorTable() is None, band.Checksum(), band.GetOverview(0).Checksum()]
        result.SetMetadataItem("NOTE", "added afterwards")
        del band, result
        return seen, gdal.Open(str(path)).GetMetadata("IMAGE_STRUCTURE"), messages


def test_the_cog_driver_returns_stocks_handle(plugin):
    want = use_a_new_cog(plugin.folder / "want.tif")
    with plugin.on():
        assert use_a_new_cog(plugin.folder / "got.tif") == want
    assert any(job["pixels"] for job in plugin.report())


NAMES_LIKE_GDALS = ["out.tmp.tif", "out.tif.tmp", f"scene_{os.getpid()}_7.tif"]


@pytest.mark.parametrize("which", range(len(NAMES_LIKE_GDALS)))
def test_a_name_does_not_make_a_file_temporary(plugin, which):
    path = str(plugin.folder / NAMES_LIKE_GDALS[which])
    options = ["TILED=YES", "SPARSE_OK=YES", "COMPRESS=LZW", "BIGTIFF=YES"]
    pixels = np.zeros((512, 512), "uint8")
    pixels[:256] = 9
    with plugin.on():
        gdal.Warp(path, make_raster(pixels), format="GTiff", creationOptions=options)
    plugin.assert_did("warp")
    assert gdal.Open(path).GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") == "LZW"

    def write_read_and_set_nodata():
        dataset = gdal.GetDriverByName("GTiff").Create(path, 512, 512, options=options)
        dataset.FlushCache()
        dataset.WriteArray(pixels[:100])
        dataset.WriteArray(pixels[100:], 0, 100)
        dataset.ReadAsArray(buf_xsize=100, buf_ysize=100, resample_alg=gdal.GRIORA_Cubic)
        dataset.GetRasterBand(1).SetNoDataValue(255)
        del dataset
        return (gdal.Open(path).ReadAsArray() == 255).sum()

    want = write_read_and_set_nodata()
    with plugin.on():
        assert write_read_and_set_nodata() == want


def test_a_cache_too_small_for_a_block_leaves_the_job_to_stock(plugin):
    make_raster(noise(1, (3, 16, 64), "uint16"), plugin.folder / "in.tif")
    options = "-te 298000 5296000 303000 5301000 -dstnodata 100 -co TILED=YES"
    command = f"gdalwarp -q {options} --config GDAL_CACHEMAX 100000 in.tif out.tif"
    assert plugin.run(command).returncode == 0
    assert "GDAL's cache" in plugin.report("warp")[0]["reason"]


def peak_mib_at_zstd_22():
    options = "-ts 1024 1024 -co TILED=YES -co COMPRESS=ZSTD -co ZSTD_LEVEL=22"
    plugin = plugin_here("host")
    with plugin.on(GDAL_NUM_THREADS=8):
        gdal.Warp("out.tif", make_raster(np.full((100, 100), 7, "uint8")), options=options)
    plugin.assert_did("warp")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer multiplies the memory")
def test_encoders_share_a_budget(child):
    """Each takes 650 MiB."""
    assert int(child(peak_mib_at_zstd_22)) < 1500


def warp_into_a_threaded_file_with_a_full_cache():
    gdal.SetCacheMax(100000)
    source = make_raster(noise(1, (7, 5, 289), "uint16"), nodata=100)
    options = ["COMPRESS=DEFLATE", "INTERLEAVE=BAND", "NUM_THREADS=3"]
    plugin = plugin_here("host")
    signal.alarm(120)
    for _ in range(10):
        with config(GDAL_NUM_THREADS=32), plugin.on(GDAL_CUDA_MEMORY=4):
            target = gdal.GetDriverByName("GTiff").Create(
                "out.tif", 408, 112, 7, gdal.GDT_UInt16, options
            )
            target.SetGeoTransform((300300, 10, 0, 5300040, 0, -10))
            target.GetRasterBand(1).WriteArray(noise(2, (112, 408), "uint16"))
            for _ in range(3):
                gdal.ReprojectImage(source, target, eResampleAlg=gdal.GRA_Bilinear)
            del target
        plugin.assert_did("warp")


def test_a_full_cache_does_not_deadlock(child):
    child(warp_into_a_threaded_file_with_a_full_cache)


def test_a_threaded_mosaic_reads_the_blocks_that_it_has_just_evicted(plugin):
    shapes = [(249, 115, 0, 0), (404, 75, 102, -40), (257, 169, -20, 18), (267, 122, 40, -78)]
    for seed, (height, width, x, y) in enumerate(shapes):
        transform = (300000 + 10 * x, 10, 0, 5300040 - 10 * y, 0, -10)
        pixels = noise(seed, (3, height, width), "float32")
        make_raster(pixels, plugin.folder / f"in{seed}.tif", transform=transform)
    layout = "-co COMPRESS=DEFLATE -co TILED=YES -co BLOCKXSIZE=128 -co BLOCKYSIZE=128"
    settings = "GDAL_CACHEMAX=100000 GDAL_NUM_THREADS=32"
    plugin.assert_command_matches(f"{settings} gdalwarp -q {layout} ../in?.tif out.tif", "warp")


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_update_that_fails_changes_no_more_than_stocks(plugin, is_cancelled):
    patch = plugin.folder / "patch.tif"
    layout = ["TILED=YES", "COMPRESS=PACKBITS"]
    make_raster(noise(1, (800, 800), "uint8"), patch, options=layout, transform=PATCH)
    if not is_cancelled:
        os.truncate(patch, patch.stat().st_size * 9 // 10)

    def update(name):
        make_raster(noise(2, (1024, 1024), "uint8"), plugin.folder / name)
        target = gdal.Open(str(plugin.folder / name), gdal.GA_Update)
        with pytest.raises(RuntimeError):
            gdal.Warp(
                target,
                str(patch),
                resampleAlg="bilinear",
                callback=lambda done, *_: done < 0.5 or not is_cancelled,
            )

    update("want.tif")
    with plugin.on():
        update("got.tif")
    assert plugin.report("warp")[0]["threads"] > 0
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


@pytest.mark.parametrize("layout", ["", "TILED=YES COMPRESS=DEFLATE"])
@pytest.mark.parametrize("bands", [1, 2])
def test_a_new_file_takes_a_palette_or_an_alpha_band_after_a_warp(plugin, layout, bands):
    source = make_raster(noise(1, (bands, 600, 600), "uint8"))
    palette = gdal.ColorTable()
    palette.CreateColorRamp(0, (0, 0, 0), 255, (255, 0, 0))

    def make(name):
        path = str(plugin.folder / name)
        target = gdal.GetDriverByName("GTiff").Create(path, 500, 500, bands, options=layout.split())
        target.SetGeoTransform((300000, 11, 0, 5300040, 0, -11))
        gdal.ReprojectImage(source, target)
        if bands == 1:
            target.GetRasterBand(1).SetColorTable(palette)
        else:
            target.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)
        del target
        return gdal.Open(path)

    want = make("want.tif")
    with plugin.on():
        got = make("got.tif")
    assert plugin.report("warp")[0]["blocks_written"] > 0
    assert_same_dataset(want, got)
    assert gdal.Info(got).replace("got.tif", "want.tif") == gdal.Info(want)


@pytest.mark.skipif(gdal_version() >= (3, 7), reason="stock stores a copy's blocks at once")
def test_a_copy_takes_an_alpha_band(plugin):
    source = make_raster(noise(1, (2, 600, 600), "uint8"))
    with plugin.on():
        copy = gdal.GetDriverByName("GTiff").CreateCopy(str(plugin.folder / "out.tif"), source)
    plugin.assert_did("copy")
    copy.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)
    del copy
    written = gdal.Open(str(plugin.folder / "out.tif"))
    assert written.GetRasterBand(1).GetMaskFlags() & gdal.GMF_ALPHA


@pytest.mark.parametrize(
    "shape, layout",
    [
        ((3, 300, 300), "PHOTOMETRIC=CIELAB"),
        ((4, 300, 300), "PHOTOMETRIC=CMYK"),
        ((3, 2100, 200), "COMPRESS=LZW BLOCKYSIZE=2100"),
        ((4, 2100, 200), "COMPRESS=LZW BLOCKYSIZE=2100 INTERLEAVE=BAND"),
    ],
)
def test_a_warp_into_bands_that_gdal_calls_read_only(plugin, shape, layout):
    make_raster(noise(1, (3, *shape[1:]), "uint8"), plugin.folder / "in.tif")
    for name in "want.tif", "got.tif":
        make_raster(noise(2, shape, "uint8"), plugin.folder / name, options=layout.split())
    command = "gdalwarp -q -wo INIT_DEST=0 in.tif"
    stock, ours = shell(f"{command} want.tif", plugin.folder), plugin.run(f"{command} got.tif")
    assert ours.returncode == stock.returncode
    assert plugin.report("warp")[0]["ran"] == plugin.mode
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")
