"""QGIS without a display: drawing layers, and Processing's Warp."""

import os
import sys

import numpy as np
import pytest
from harness import assert_same_dataset, assert_same_pixels, make_raster
from isolation import plugin_here
from operations import derived_vrt, pixels_in
from osgeo import gdal

pytestmark = pytest.mark.slow


@pytest.fixture
def qgis(child):
    """Runs a function beside a colourful source.tif, with QGIS's settings in the test's folder."""
    pytest.importorskip("qgis")
    y, x = np.mgrid[:400, :500]
    rings = 128 + 120 * np.sin(np.hypot(x - 250, y - 200) / 9)
    make_raster(
        np.stack([rings, 1 + x / 2, 1 + y * 0.6]).astype("uint8"),
        child.folder / "source.tif",
        nodata=0,
    )
    child.variables |= {
        "QT_QPA_PLATFORM": "offscreen",
        "HOME": child.folder,
        "XDG_RUNTIME_DIR": child.folder,
    }
    return child


def start_qgis():
    from qgis.core import QgsApplication

    application = QgsApplication([], False)
    application.initQgis()
    return application


def draw(path, picture, resample_in_gdal):
    from qgis import core
    from qgis.PyQt.QtCore import QSize

    layer = core.QgsRasterLayer(path, "layer")
    assert layer.isValid()
    if layer.bandCount() == 1:
        # Fixed, since QGIS saves the statistics of the first drawing and reads them back rounded.
        stretch = layer.renderer().contrastEnhancement()
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(120)
    if resample_in_gdal:
        provider = layer.dataProvider()
        layer.setResamplingStage(core.QgsRasterPipe.ResamplingStage.Provider)
        provider.setZoomedInResamplingMethod(provider.ResamplingMethod.Cubic)
        provider.setZoomedOutResamplingMethod(provider.ResamplingMethod.Cubic)
    settings = core.QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(640, 480))
    job = core.QgsMapRendererParallelJob(settings)
    job.start()
    job.waitForFinished()
    assert not job.errors()
    assert job.renderedImage().save(picture)
    return pixels_in(picture)


def draw_both_ways(mode, path, op):
    application = start_qgis()
    want = draw(path, "stock.png", op == "resample")
    plugin = plugin_here(mode)
    with plugin.on():
        got = draw(path, "plugin.png", op == "resample")
    assert len(np.unique(want[0])) > 50, "the picture is blank"
    assert_same_pixels(want, got)
    plugin.assert_did(op)
    application.exitQgis()


def test_a_warped_vrt(plugin, qgis):
    gdal.Warp(
        str(qgis.folder / "layer.vrt"),
        str(qgis.folder / "source.tif"),
        options="-r cubic -t_srs EPSG:3035",
    )
    qgis(draw_both_ways, plugin.mode, "layer.vrt", "warp")


def test_a_pixel_function_vrt(plugin, qgis):
    vrt = derived_vrt(qgis.folder / "source.tif", "cuda_sobel", "")
    place = "<SRS>EPSG:32633</SRS><GeoTransform>300000, 10, 0, 5300040, 0, -10</GeoTransform>"
    (qgis.folder / "layer.vrt").write_text(vrt.replace("<VRTRasterBand", place + "<VRTRasterBand"))
    qgis(draw_both_ways, plugin.mode, "layer.vrt", "pixelfunc")


def test_early_resampling(plugin, qgis):
    qgis(draw_both_ways, plugin.mode, "source.tif", "resample")


def warp_in_processing(mode):
    """Processing starts gdalwarp, which takes its settings from QGIS's environment."""
    application = start_qgis()
    sys.path.append(os.path.join(application.pkgDataPath(), "python/plugins"))
    import processing
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin = plugin_here(mode)
    for out, each_mode in (("stock.tif", "off"), ("plugin.tif", mode)):
        plugin.report_path.unlink(missing_ok=True)
        os.environ.update(GDAL_CUDA_MODE=each_mode, GDAL_CUDA_REPORT=str(plugin.report_path))
        parameters = {"INPUT": "source.tif", "TARGET_CRS": "EPSG:3857", "RESAMPLING": 2}
        processing.run("gdal:warpreproject", {**parameters, "OUTPUT": os.path.abspath(out)})
    assert_same_dataset("stock.tif", "plugin.tif")
    plugin.assert_did("warp")
    application.exitQgis()


def test_processing_warp(plugin, qgis):
    qgis(warp_in_processing, plugin.mode)
