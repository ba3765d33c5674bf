"""The pixels do not depend on how a VRT is read, or on whether its steps are fused."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Plugin, assert_same_pixels, config, make_raster, noise, require_driver
from osgeo import gdal
from vrts import (
    TILED,
    correlate,
    derived_band,
    function_vrt,
    plain_band,
    read,
    source,
    with_holes,
    write_vrt,
)

SHAPE = (290, 410)
BOX = {"kernel": "1 1 1 1 1 1 1 1 1"}
FUNCTIONS = [
    ("cuda_expression", {"expression": "B1 + _COLUMN_ * _CENTER_Y_"}),
    ("cuda_gaussian", {"sigma": 1.3, "iterations": 3}),
    ("cuda_focal", {"stat": "median", "size": 3, "partial": "yes"}),
    ("cuda_texture", {"feature": "entropy", "size": 5, "direction": 45}),
    ("cuda_row_scan", {}),
    ("cuda_row_weighted_sum", {"weights": "w.tif"}),
]
CHAIN = [
    ("cuda_gray", "Byte", {}),
    ("cuda_gaussian", "Float32", {"sigma": 1}),
    ("cuda_sobel", "UInt16", {}),
    ("cuda_linear", "Float32", {"scale": 0.3, "offset": 2}),
    ("cuda_threshold", "Byte", {"threshold": 15}),
]


def in_pieces(band, width, height, shuffled=False):
    pixels = np.zeros((band.YSize, band.XSize))
    corners = [(x, y) for y in range(0, band.YSize, height) for x in range(0, band.XSize, width)]
    for x, y in np.random.default_rng(0).permutation(corners).tolist() if shuffled else corners:
        piece = pixels[y : y + height, x : x + width]
        piece[...] = band.ReadAsArray(x, y, piece.shape[1], piece.shape[0])
    return pixels


@pytest.mark.parametrize(("function", "arguments"), FUNCTIONS)
def test_no_seams(plugin, function, arguments):
    make_raster(noise(1, (SHAPE[1], SHAPE[1]), "float32"), plugin.folder / "w.tif")
    pixels = with_holes(noise(2, SHAPE, "uint8") | 1, 0, 0.0003)
    path = function_vrt(plugin.folder, function, pixels, source_nodata=0, **arguments)
    want = read(plugin, path, GDAL_NUM_THREADS=1)
    assert_same_pixels(want, read(plugin, path, GDAL_NUM_THREADS=7))
    assert_same_pixels(want, read(plugin, path, GDAL_CUDA_MEMORY="32MB", GDAL_NUM_THREADS=7))
    with plugin.on():
        vrt = gdal.Open(str(path))
        for piece in (SHAPE[1], 1, False), (37, 23, False), (100, 90, True):
            assert_same_pixels(want, in_pieces(vrt.GetRasterBand(1), *piece), f"pieces {piece}")
        for options in "-co TILED=YES", "-co COMPRESS=LZW", "-of COG -co BLOCKSIZE=128":
            copy = gdal.Translate(str(plugin.folder / "out.tif"), vrt, options=options)
            assert_same_pixels(want, copy.ReadAsArray(), options)
            del copy
        cut = gdal.Translate("", vrt, options="-of MEM -srcwin 131 7 200 250")
        assert_same_pixels(want[7:257, 131:331], cut.ReadAsArray())
    plugin.assert_did("pixelfunc")


def test_a_small_memory_cap_makes_smaller_units(plugin):
    pixels = noise(3, (700, 900), "uint8")
    path = function_vrt(plugin.folder, "cuda_gaussian", pixels, sigma=12)
    assert_same_pixels(read(plugin, path), read(plugin, path, GDAL_CUDA_MEMORY="8MB"))


def test_rows_read_in_order_are_computed_together(plugin):
    require_driver("PNG")
    path = function_vrt(plugin.folder, "cuda_sobel", noise(4, SHAPE, "uint8"), data_type="Byte")
    assert plugin.run("gdal_translate -of PNG f.vrt out.png").returncode == 0
    jobs = plugin.report("pixelfunc")
    assert len(jobs) < 8
    assert sum(job["pixels"] for job in jobs) == np.prod(SHAPE)
    assert_same_pixels(read(plugin, path), gdal.Open(str(plugin.folder / "out.png")).ReadAsArray())


@pytest.mark.parametrize("method", [gdal.GRIORA_NearestNeighbour, gdal.GRIORA_Cubic])
def test_resampled_reads_resample_the_result(plugin, method):
    pixels = noise(5, SHAPE, "uint8")
    path = function_vrt(plugin.folder, "cuda_convolve", pixels, data_type="Float32", **BOX)
    gdal.Open(str(plugin.folder / "in.tif")).BuildOverviews("AVERAGE", [2])
    result = make_raster(read(plugin, path), plugin.folder / "result.tif")
    size = {"buf_xsize": 101, "buf_ysize": 77, "resample_alg": method}
    with plugin.on():
        vrt = gdal.Open(str(path))
        assert vrt.GetRasterBand(1).GetOverviewCount() == 0
        got = vrt.ReadAsArray(**size)
    assert_same_pixels(result.ReadAsArray(**size), got)


def test_threads_read_at_once(plugin):
    path = function_vrt(plugin.folder, "cuda_sobel", noise(6, SHAPE, "uint16"))
    want = read(plugin, path)

    def read_own_handle(side):
        vrt = gdal.Open(str(path))
        return in_pieces(vrt.GetRasterBand(1), side, side)

    with plugin.on(), ThreadPoolExecutor(4) as pool:
        for got in pool.map(read_own_handle, range(50, 130, 10)):
            assert_same_pixels(want, got)


def write_chain(plugin, fused):
    name = "in.tif"
    for step, (function, data_type, arguments) in enumerate(CHAIN):
        sources = "".join(source(name, band + 1) for band in range(1 if step else 3))
        band = derived_band(function, sources, data_type, **arguments)
        name = f"step{step}.vrt"
        write_vrt(plugin.folder / name, SHAPE, band)
        if not fused:
            make_raster(read(plugin, plugin.folder / name), plugin.folder / f"step{step}.tif")
            name = f"step{step}.tif"
    return plugin.folder / name


def test_a_chain_is_one_upload_and_one_download(plugin):
    rgb = noise(7, (3, *SHAPE), "uint8")
    make_raster(rgb, plugin.folder / "in.tif", options=TILED)
    want = gdal.Open(str(write_chain(plugin, fused=False))).ReadAsArray()
    assert 0.2 < want.mean() < 0.8
    name = write_chain(plugin, fused=True).name
    done = plugin.run(f"gdal_translate -co TILED=YES {name} out.tif")
    assert (done.returncode, done.stderr) == (0, "")
    assert "100 - done" in done.stdout
    plugin.assert_did("pixelfunc")
    (job,) = plugin.report()
    assert job["steps"] == len(CHAIN)
    assert 0 <= job["bytes_up"] - rgb.size < 2000  # the kernels' tables
    assert job["bytes_down"] == want.size
    assert_same_pixels(want, gdal.Open(str(plugin.folder / "out.tif")).ReadAsArray())


def test_branches_fuse_through_plain_vrts_and_folders(plugin):
    pixels = noise(8, SHAPE, "uint8")
    (plugin.folder / "sub").mkdir()
    function_vrt(plugin.folder / "sub", "cuda_convolve", pixels, **BOX)
    write_vrt(plugin.folder / "plain.vrt", SHAPE, plain_band(source("sub/f.vrt"), "Float64"))
    sources = source("sub/in.tif", name="sharp") + source("plain.vrt", name="soft")
    band = derived_band("cuda_expression", sources, expression="9 * sharp - soft")
    got = read(plugin, write_vrt(plugin.folder / "top.vrt", SHAPE, band))
    assert_same_pixels(9.0 * pixels - correlate(pixels, np.ones((3, 3))), got)
    (job,) = plugin.report()
    assert job["bytes_up"] < 1.01 * pixels.size


def rectangles(source_rectangle, destination):
    return "".join(
        '<{} xOff="{}" yOff="{}" xSize="{}" ySize="{}"/>'.format(name, *numbers)
        for name, numbers in [("SrcRect", source_rectangle), ("DstRect", destination)]
    )


@pytest.mark.parametrize(
    ("element", "inside"),
    [
        ("SimpleSource", rectangles((3, 5, 30, 20), (10, 8, 30, 20))),
        ("SimpleSource", rectangles((0, 0, 25, 20), (0, 0, 50, 40))),
        ("ComplexSource", "<NODATA>0</NODATA><ScaleRatio>0.123456789012</ScaleRatio>"),
        ("ComplexSource", "<NODATA>0</NODATA><LUT>0:1,255:1000</LUT>"),
        ("ComplexSource", "<UseMaskBand>true</UseMaskBand>"),
        ("KernelFilteredSource", "<Kernel><Size>3</Size><Coefs>1 2 1</Coefs></Kernel>"),
    ],
)
def test_any_kind_of_source(plugin, element, inside):
    shape = (40, 50)
    make_raster(with_holes(noise(9, shape, "uint8"), 0), plugin.folder / "in.tif", 0)
    xml = source("in.tif", 1, element, inside)
    plain = write_vrt(plugin.folder / "plain.vrt", shape, plain_band(xml, "Float64"))
    values = gdal.Open(str(plain)).ReadAsArray()
    want = correlate(np.where(values == 0, np.nan, values), np.ones((3, 3)))
    vrt = write_vrt(plugin.folder / "f.vrt", shape, derived_band("cuda_convolve", xml, **BOX))
    np.testing.assert_allclose(read(plugin, vrt), want, rtol=1e-14)


def test_a_band_built_and_edited_through_the_api(plugin):
    first, second = (str(plugin.folder / name) for name in ("a.tif", "b.tif"))
    make_raster(np.array([[1, 2, 3]], "uint8"), first)
    make_raster(np.array([[5, 5, 5]], "uint8"), second)
    with plugin.on():
        vrt = gdal.GetDriverByName("VRT").Create("", 3, 1, 0)
        vrt.AddBand(
            gdal.GDT_Int16, ["subClass=VRTDerivedRasterBand", "PixelFunctionType=cuda_row_scan"]
        )
        band = vrt.GetRasterBand(1)
        band.SetMetadataItem("source_0", source(first), "new_vrt_sources")
        assert band.ReadAsArray().tolist() == [[1, 3, 6]]
        band.SetNoDataValue(3)
        assert band.ReadAsArray().tolist() == [[1, 3, 3]]
        band.SetMetadataItem("source_0", source(second), "vrt_sources")
        assert band.ReadAsArray().tolist() == [[5, 10, 15]]


@pytest.mark.parametrize("mode", ["off", "auto"])
def test_the_host_computes_where_the_mode_says_stock(tmp_path, mode):
    pixels = noise(10, (30, 30), "uint8")
    function_vrt(tmp_path, "cuda_convolve", pixels, **BOX)
    plugin = Plugin(mode, tmp_path)
    assert plugin.run("gdal_translate f.vrt out.tif").returncode == 0
    assert [job["ran"] for job in plugin.report()] == ["host"]
    got = gdal.Open(str(tmp_path / "out.tif")).ReadAsArray()
    assert_same_pixels(correlate(pixels, np.ones((3, 3))), got)


def test_a_copy_can_be_cancelled(plugin):
    path = function_vrt(plugin.folder, "cuda_sobel", noise(11, SHAPE, "uint8"))
    with plugin.on(), pytest.raises(RuntimeError, match="User terminated"):
        gdal.Translate(
            str(plugin.folder / "out.tif"), str(path), callback=lambda done, *_: done < 0.01
        )


def test_damage_fails_only_the_reads_that_need_it(plugin):
    pixels = noise(12, (1024, 1024), "uint32")
    path = function_vrt(plugin.folder, "cuda_linear", pixels)
    file = plugin.folder / "in.tif"
    file.write_bytes(file.read_bytes()[: pixels.nbytes * 3 // 4])
    with plugin.on(), config(GDAL_NUM_THREADS=2):
        vrt = gdal.Open(str(path))
        for y in range(0, 512, 32):
            assert_same_pixels(1.0 * pixels[y : y + 32], vrt.ReadAsArray(0, y, 1024, 32))
        with pytest.raises(RuntimeError, match=r"cuda_linear: a read failed.*f\.vrt"):
            vrt.ReadAsArray()
