"""How a band with one of the plugin's functions finds its sources, and what counts as missing."""

import resource

import numpy as np
import pytest
from harness import assert_same_pixels, make_raster, noise
from isolation import plugin_here
from osgeo import gdal
from vrts import apply, derived_band, function_vrt, plain_band, read, source, write_vrt

SHAPE = (30, 40)
PIXELS = noise(1, SHAPE, "uint8")
CROPPED = "".join(f'<{side}Rect xOff="0" yOff="0" xSize="3" ySize="1"/>' for side in ("Src", "Dst"))
KERNEL = "<Kernel><Size>3</Size><Coefs>0 0 0 0 1 0 0 0 0</Coefs></Kernel>"


@pytest.mark.parametrize("nodata", [None, -1])
def test_a_mask_counts_whatever_the_bands_nodata(plugin, nodata):
    alpha = np.where(PIXELS > 100, 255, 0).astype("uint8")
    make_raster(np.stack([PIXELS, alpha]), plugin.folder / "in.tif", options=["ALPHA=YES"])
    masked = source("in.tif", 1, "ComplexSource", "<UseMaskBand>true</UseMaskBand>")
    vrt = write_vrt(
        plugin.folder / "f.vrt", SHAPE, derived_band("cuda_linear", masked, nodata=nodata)
    )
    assert_same_pixels(np.where(alpha, 1.0 * PIXELS, nodata or np.nan), read(plugin, vrt))


@pytest.mark.parametrize("element", ["SimpleSource", "ComplexSource"])
@pytest.mark.parametrize("inside", ["", CROPPED], ids=["fused", "cropped"])
def test_float_nodata_matches_as_in_gdals_masks(plugin, element, inside):
    pixels = np.array([[np.finfo("float32").min, -3e38, 1, 2]], "float32")
    make_raster(pixels, plugin.folder / "in.tif")
    band = derived_band(
        "cuda_linear", source("in.tif", 1, element, inside), nodata=-3.402823e38, scale=0
    )
    got = read(plugin, write_vrt(plugin.folder / "f.vrt", pixels.shape, band))
    assert got[0, [0, 2]].tolist() == [-3.402823e38, 0]
    assert element == "ComplexSource" or got[0, 1] == 0  # GDAL's own test overflows there


def test_wide_integers_match_nodata_exactly(plugin):
    pixels = np.array([[2**31 - 1, 2**31 - 2]], "int32")
    got = apply(plugin, "cuda_linear", pixels, source_nodata=2**31 - 1)
    assert_same_pixels(np.array([[np.nan, 2**31 - 2]]), got)


def test_64_bit_nodata_is_exact_or_refused(plugin):
    pixels = np.array([[0, 5]], "uint8")
    for nodata in -(2**63), 2**63 - 1, -(2**53):
        got = apply(
            plugin, "cuda_linear", pixels, source_nodata=0, data_type="Int64", nodata=nodata
        )
        assert got.tolist() == [[nodata, 5]]
    with pytest.raises(RuntimeError, match="cuda_linear: cannot write this 64-bit NoDataValue"):
        apply(plugin, "cuda_linear", pixels, data_type="Int64", nodata=2 - 2**63)


@pytest.mark.parametrize("nodata", [None, -1])
@pytest.mark.parametrize("formula", ["B1 == NODATA ? 7 : 2", "NODATA != B1 ? 2 : 7"])
def test_comparing_with_nodata(plugin, nodata, formula):
    pixels = np.array([[0, 5]], "uint8")
    got = apply(
        plugin, "cuda_expression", pixels, source_nodata=0, nodata=nodata, expression=formula
    )
    assert got.tolist() == [[7, 2]]


def test_an_ampersand_in_a_comment_is_no_cut_formula(plugin):
    comment = '<!-- expression="B1 && B1" -->'
    got = apply(plugin, "cuda_expression", PIXELS, inside=comment, expression="B1")
    assert_same_pixels(1.0 * PIXELS, got)


def test_a_relative_path_within_a_subdatasets_name(plugin):
    want = apply(plugin, "cuda_gamma", PIXELS, gamma=2)
    band = derived_band("cuda_gamma", source("GTIFF_DIR:1:in.tif"), gamma=2)
    assert_same_pixels(want, read(plugin, write_vrt(plugin.folder / "g.vrt", SHAPE, band)))


@pytest.mark.parametrize("relative_to_vrt", "01")
@pytest.mark.parametrize(
    "band",
    [
        derived_band("cuda_linear", source("in.tif")),
        derived_band(
            "cuda_linear", source("in.tif", 1, "ComplexSource", "<ScaleRatio>1</ScaleRatio>")
        ),
        plain_band(source("in.tif", 1, "KernelFilteredSource", KERNEL)),
    ],
    ids=["fused", "through GDAL", "stock's kernel"],
)
def test_sources_stay_when_the_working_directory_changes(
    plugin, monkeypatch, band, relative_to_vrt
):
    (plugin.folder / "other").mkdir()
    make_raster(PIXELS, plugin.folder / "in.tif")
    make_raster(~PIXELS, plugin.folder / "other/in.tif")
    write_vrt(plugin.folder / "f.vrt", SHAPE, band.replace('VRT="1"', f'VRT="{relative_to_vrt}"'))
    monkeypatch.chdir(plugin.folder)
    with plugin.on():
        vrt = gdal.Open("f.vrt")
        vrt.ReadAsArray()
        monkeypatch.chdir("other")
        vrt.FlushCache()
        assert_same_pixels(PIXELS, vrt.ReadAsArray().astype("uint8"))
    plugin.assert_did("pixelfunc")


def test_weights_may_be_computed_but_not_from_themselves(plugin):
    ones = np.ones((4, 4), "uint8")
    make_raster(ones, plugin.folder / "in.tif")
    write_vrt(
        plugin.folder / "w.vrt", (4, 4), derived_band("cuda_linear", source("in.tif"), scale=2)
    )
    assert (apply(plugin, "cuda_row_weighted_sum", ones, weights="w.vrt") == 8).all()
    with pytest.raises(RuntimeError, match="read themselves"):
        apply(plugin, "cuda_row_weighted_sum", ones, weights="f.vrt")


def test_names_survive_when_gdal_writes_the_vrt(plugin, monkeypatch):
    monkeypatch.chdir(plugin.folder)
    make_raster(PIXELS, plugin.folder / "in.tif")
    make_raster(np.ones((1, SHAPE[1]), "uint8"), plugin.folder / "w.tif")
    path = write_vrt(
        plugin.folder / "f.vrt",
        SHAPE,
        derived_band("cuda_expression", source("in.tif", name="red"), expression="red + 1"),
        derived_band("cuda_row_weighted_sum", source("in.tif"), weights="w.tif"),
    )
    want = read(plugin, path)
    (plugin.folder / "other").mkdir()
    done = plugin.run("gdalinfo -stats f.vrt && gdal_translate -of VRT f.vrt other/copy.vrt")
    assert (done.returncode, done.stderr) == (0, "")
    assert "STATISTICS_MEAN" in path.read_text() and 'weights="w.tif"' in path.read_text()
    for each in path, plugin.folder / "other/copy.vrt":
        assert_same_pixels(want, read(plugin, each))


@pytest.mark.parametrize("method", ["nearest", "average"])
def test_virtual_overviews(plugin, method):
    path = function_vrt(plugin.folder, "cuda_sobel", PIXELS, data_type="Float32")
    result = make_raster(read(plugin, path))
    done = plugin.run(f"gdaladdo -r {method} --config VRT_VIRTUAL_OVERVIEWS YES f.vrt 2 5")
    assert done.returncode == 0 and "OverviewList" in path.read_text()
    algorithm = gdal.GRIORA_Average if method == "average" else gdal.GRIORA_NearestNeighbour
    size = {"buf_xsize": 20, "buf_ysize": 15, "resample_alg": algorithm}
    with plugin.on():
        vrt = gdal.Open(str(path))
        assert_same_pixels(result.ReadAsArray(**size), vrt.ReadAsArray(**size))
        assert_same_pixels(
            result.ReadAsArray(**size), vrt.GetRasterBand(1).GetOverview(0).ReadAsArray()
        )
        assert vrt.ReadAsArray(buf_xsize=7, buf_ysize=5, resample_alg=algorithm).any()


def test_a_resampled_read_follows_edits(plugin):
    path = function_vrt(
        plugin.folder, "cuda_linear", np.zeros(SHAPE, "uint8"), source_nodata=0, nodata=9
    )
    other = plugin.folder / "other.tif"
    make_raster(np.full(SHAPE, 5, "uint8"), other)
    with plugin.on():
        vrt = gdal.Open(str(path))
        band = vrt.GetRasterBand(1)
        assert band.ReadAsArray(buf_xsize=1, buf_ysize=1) == 9
        band.SetNoDataValue(7)
        assert band.ReadAsArray(buf_xsize=1, buf_ysize=1) == 7
        band.SetMetadataItem("source_0", source(other), "vrt_sources")
        assert band.ReadAsArray(buf_xsize=1, buf_ysize=1) == 5


def sum_many_files(mode, count):
    plugin = plugin_here(mode)
    for number in range(count):
        make_raster(
            np.array([[number, 0]], "uint16"), f"{number}.tif", 0 if number == 400 else None
        )
    sources = "".join(source(f"{number}.tif") for number in range(count))
    band = derived_band("cuda_expression", sources, expression="sum(BANDS)")
    resource.setrlimit(resource.RLIMIT_NOFILE, (350, 350))
    got = read(plugin, write_vrt(plugin.folder / "f.vrt", (1, 2), band))
    assert_same_pixels(np.array([[sum(range(count)), np.nan]]), got)


def test_more_sources_than_files_may_be_open(plugin, child):
    child(sum_many_files, plugin.mode, 500)
