"""gdalwarp and its library forms, against stock."""

import json
import os
import shutil

import numpy as np
import pytest
from harness import (
    assert_same_dataset,
    assert_same_pixels,
    config,
    gdal_version,
    make_raster,
    noise,
)
from osgeo import gdal, osr

WORLD = {"epsg": 4326, "transform": (-180, 1.5, 0, 90, 0, -1.5)}
ORTHOGRAPHIC = "+proj=ortho +lat_0=30 +lon_0=10 +datum=WGS84"


def smooth(shape, dtype="float32"):
    rows, columns = np.indices(shape)
    return (1000 + 300 * np.sin(rows / 23) * np.cos(columns / 31)).astype(dtype)


def assert_warp_matches(plugin, source, arguments, **settings):
    want = gdal.Warp("", source, options=f"-of MEM {arguments}")
    with plugin.on(**settings):
        got = gdal.Warp("", source, options=f"-of MEM {arguments}")
    assert_same_dataset(want, got)
    plugin.assert_did("warp")
    return got


@pytest.fixture
def rgb(tmp_path):
    make_raster(noise(1, (3, 300, 400), "uint8"), tmp_path / "rgb.tif", 0, ["TILED=YES"])
    return "../rgb.tif"


@pytest.mark.parametrize(
    "arguments",
    [
        "-r cubic -t_srs EPSG:3857",
        "-r lanczos -t_srs EPSG:3035 -tr 33 33 -dstalpha -co TILED=YES -co COMPRESS=DEFLATE",
        "-q -r bilinear -t_srs EPSG:4326 -wm 100001 -multi -wo NUM_THREADS=2 -srcnodata None",
        "-r cubicspline -t_srs EPSG:3857 -ot Float64 -wt Float32 -te 1.36e6 6.07e6 1.39e6 6.09e6"
        " -tr 40 40 -wm 100001",
        "-r cubic -te 299000 5297000 303000 5301000",
    ],
)
def test_gdalwarp_prints_and_writes_what_stock_does(plugin, rgb, arguments):
    plugin.assert_command_matches(f"gdalwarp {arguments} {rgb} out.tif", "warp")


def test_mosaic_onto_an_existing_file(plugin, rgb):
    plugin.assert_command_matches(
        f"gdal_translate -q -a_ullr 301503 5299040 305503 5296040 {rgb} b.tif"
        f" && gdalwarp -q -r cubic -dstalpha -t_srs EPSG:3857 -co COMPRESS=LZW {rgb} b.tif out.tif"
        f" && gdalwarp -q -r lanczos {rgb} out.tif",
        "warp",
    )


@pytest.mark.skipif(not shutil.which("gdal"), reason="this GDAL has no `gdal` program")
def test_gdal_raster_reproject(plugin, rgb):
    command = f"gdal raster reproject -r cubic --dst-crs EPSG:3857 {rgb} out.tif >/dev/null"
    plugin.assert_command_matches(command, "warp")


def test_reproject_image(plugin):
    source = make_raster(noise(2, (2, 90, 110), "int16"))
    outputs = [gdal.Warp("", source, options="-of MEM -t_srs EPSG:3857") for _ in range(2)]
    gdal.ReprojectImage(source, outputs[0], eResampleAlg=gdal.GRA_Cubic)
    with plugin.on():
        gdal.ReprojectImage(source, outputs[1], eResampleAlg=gdal.GRA_Cubic)
    assert_same_dataset(*outputs)
    plugin.assert_did("warp")


@pytest.mark.parametrize("options", [[], ["INIT_DEST=3"]])
@pytest.mark.parametrize("place", [(20, -30), (20, 90), (-40, 20), (110, 20), (500, 500)])
def test_alpha_beside_the_source(plugin, place, options):
    """Stock clamps or clears it if the source window has columns, even without rows."""
    source = make_raster(noise(2, (1, 90, 110), "int32"))
    beside = (300000 + 10 * place[0], 10, 0, 5300040 - 10 * place[1], 0, -10)

    def reproject():
        output = make_raster(noise(3, (2, 30, 40), "int32"), transform=beside)
        output.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)
        gdal.ReprojectImage(source, output, options=options)
        return output

    want = reproject()
    with plugin.on():
        assert_same_dataset(want, reproject())
    plugin.assert_did("warp")


@pytest.mark.parametrize("name", ["CInt16", "CInt32", "Float16", "CFloat16"])
@pytest.mark.parametrize("method", ["near", "cubic", "lanczos", "average"])
def test_types_that_numpy_lacks(plugin, name, method):
    if gdal.GetDataTypeByName(name) == gdal.GDT_Unknown:
        pytest.skip(f"this GDAL has no {name}")
    source = make_raster(noise(3, (60, 70), "complex64"), gdal_type=gdal.GetDataTypeByName(name))
    arguments = f"-of MEM -r {method} -t_srs EPSG:3857 -ts 50 41"
    want = gdal.Warp("", source, options=arguments)
    with plugin.on():
        got = gdal.Warp("", source, options=arguments)
    assert want.ReadRaster() == got.ReadRaster()
    plugin.assert_did("warp")


def with_gcps(pixels):
    dataset = gdal.GetDriverByName("MEM").Create(
        "", pixels.shape[1], pixels.shape[0], 1, gdal.GDT_Float32
    )
    dataset.GetRasterBand(1).WriteArray(pixels)
    rng = np.random.default_rng(4)
    spots = rng.uniform(0, 1, (14, 2)) * pixels.shape[::-1]
    gcps = [gdal.GCP(3e5 + 10 * x + rng.normal(0, 9), 53e5 - 10 * y, 0, x, y) for x, y in spots]
    dataset.SetGCPs(gcps, make_raster(pixels).GetProjection())
    return dataset


def with_rpcs(pixels):
    dataset = gdal.GetDriverByName("MEM").Create(
        "", pixels.shape[1], pixels.shape[0], 1, gdal.GDT_Float32
    )
    dataset.GetRasterBand(1).WriteArray(pixels)

    def terms(*first):
        return " ".join(map(str, [*first, *[0] * (20 - len(first))]))

    half_height, half_width = pixels.shape[0] / 2, pixels.shape[1] / 2
    offsets = {"LINE": half_height, "SAMP": half_width, "LAT": 47, "LONG": 13, "HEIGHT": 0}
    scales = {"LINE": half_height, "SAMP": half_width, "LAT": 0.1, "LONG": 0.1, "HEIGHT": 500}
    model = {f"{key}_OFF": str(value) for key, value in offsets.items()}
    model |= {f"{key}_SCALE": str(value) for key, value in scales.items()}
    model |= {
        "LINE_NUM_COEFF": terms(0, 0.1, -1, 0.01, 0.02),
        "SAMP_NUM_COEFF": terms(0, 1, 0.1, 0.02, -0.01),
        "LINE_DEN_COEFF": terms(1, 0.01),
        "SAMP_DEN_COEFF": terms(1, 0, 0.01),
    }
    dataset.SetMetadata(model, "RPC")
    return dataset


@pytest.mark.parametrize("arguments", ["-order 1", "-order 3", "-tps", "-tps -et 0"])
def test_ground_control_points(plugin, arguments):
    source = with_gcps(noise(5, (300, 330), "float32"))
    assert_warp_matches(plugin, source, f"-r cubic -t_srs EPSG:3857 -wm 200000 {arguments}")


def test_rpc_with_and_without_heights(plugin, tmp_path):
    source = with_rpcs(noise(6, (200, 240), "float32"))
    grid = (12.5, 0.01, 0, 47.5, 0, -0.01)
    make_raster(smooth((100, 100)), tmp_path / "dem.tif", epsg=4326, transform=grid)
    for extra in ["", f"-to RPC_DEM={tmp_path}/dem.tif"]:
        assert_warp_matches(plugin, source, f"-rpc -r bilinear -ts 300 280 {extra}")


def assert_matches_on_several_lanes(plugin, source, options):
    """Several lanes each want a copy of the transformer."""
    gdal.Translate(str(plugin.folder / "in.tif"), source)
    command = f"gdalwarp -q -r bilinear -ts 900 900 {options} ../in.tif out.tif"
    plugin.assert_command_matches(command, "warp", GDAL_NUM_THREADS=4)


@pytest.mark.parametrize("at_first, later", [("YES", None), ("NO", "YES")])
def test_a_copy_of_a_transformer_keeps_the_settings_of_its_making(plugin, at_first, later):
    source = make_raster(noise(1, (250, 500), "uint8"), plugin.folder / "in.tif")
    corners = [(x, y) for x in (50, 450) for y in (50, 200)]
    points = " ".join(f"-gcp {x} {y} {-180 + 0.72 * x} {90 - 0.72 * y}" for x, y in corners)
    placed = gdal.Translate(str(plugin.folder / "at.tif"), source, options=f"{points} -a_srs WGS84")
    options = "-of VRT -t_srs ESRI:54008 -te -2e7 -4e6 2e7 4e6 -ts 2000 1000"

    def read():
        with config(CHECK_WITH_INVERT_PROJ=at_first):
            warped = gdal.Warp("", placed, options=options)
        with config(**{"CHECK_WITH_INVERT_PROJ": later} if later else {}):
            return warped.ReadAsArray()

    want = read()
    with plugin.on():
        assert_same_pixels(want, read())
    assert any(job["pixels"] for job in plugin.report("warp"))


def test_the_footprint_of_rpcs(plugin):
    footprint = "'RPC_FOOTPRINT=POLYGON((12 46,14 46,14 47.085,12 47.085,12 46))'"
    options = f"-rpc -wo NUM_THREADS=1 -te 12.91 46.91 13.09 47.09 -to {footprint}"
    assert_matches_on_several_lanes(plugin, with_rpcs(smooth((200, 240))), options)


def test_geolocation_arrays_keep_their_options(plugin):
    rows, columns = np.indices((200, 200))
    bow_tie = (rows % 10 - 4.5) * ((columns - 100) / 100) ** 4 * 0.02
    arrays = np.stack([10 + columns * 0.02, 50 - rows * 0.02 - bow_tie])
    make_raster(arrays, plugin.folder / "lonlat.tif", epsg=4326)
    options = "-to GEOLOC_ARRAY=../lonlat.tif -to GEOLOC_BACKMAP_OVERSAMPLE_FACTOR=2"
    source = make_raster(noise(7, (200, 200), "uint16"), epsg=4326)
    assert_matches_on_several_lanes(plugin, source, f"{options} -wo NUM_THREADS=1 -et 0")


def test_geolocation_arrays(plugin, tmp_path):
    rows, columns = np.indices((80, 90))
    arrays = np.stack([10 + columns * 0.02 + rows * 0.004, 50 - rows * 0.02 + columns**2 * 4e-5])
    make_raster(arrays, tmp_path / "lonlat.tif", epsg=4326)
    source = make_raster(noise(7, (80, 90), "uint16"))
    arguments = f"-to GEOLOC_ARRAY={tmp_path}/lonlat.tif -s_srs EPSG:4326 -t_srs EPSG:4326"
    assert_warp_matches(plugin, source, f"-r cubic {arguments} -tr 0.005 0.005")


@pytest.mark.parametrize("in_files", ["NO", "YES"])
def test_lanes_share_geolocation_arrays_that_are_in_memory(plugin, in_files):
    """Otherwise the calling thread searches them, which the estimate must show."""
    rows, columns = np.indices((200, 200))
    arrays = np.stack([10 + columns * 0.02 + rows * 0.004, 50 - rows * 0.02 + columns * 0.003])
    make_raster(arrays, plugin.folder / "lonlat.tif", epsg=4326)
    source = make_raster(noise(7, (200, 200), "uint16"), epsg=4326)
    options = f"-to GEOLOC_ARRAY=../lonlat.tif -to GEOLOC_USE_TEMP_DATASETS={in_files}"
    assert_matches_on_several_lanes(plugin, source, f"{options} -wo NUM_THREADS=1")
    (job,) = plugin.report("warp")
    assert (job["estimate"]["cpu"] < job["estimate"]["stock"] * 0.75) == (in_files == "NO")


@pytest.mark.parametrize("method", ["near", "cubic", "lanczos", "average", "mode", "max"])
@pytest.mark.parametrize(
    "grid",
    [
        f"-t_srs '{ORTHOGRAPHIC}' -te -7e6 -7e6 7e6 7e6 -ts 90 90",
        "-t_srs EPSG:3031 -te -4e6 -4e6 4e6 4e6 -ts 41 41",
        "-t_srs EPSG:3832 -te 0 -6e6 7e6 1e6 -ts 30 30",
    ],
)
def test_edges_poles_and_seams_of_the_globe(plugin, method, grid):
    source = make_raster(noise(8, (120, 240), "uint8") // 40, **WORLD)
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    assert_warp_matches(plugin, source, f"-r {method} {grid.replace(chr(39), chr(34))}")
    gdal.PopErrorHandler()


@pytest.mark.parametrize("method", ["near", "bilinear"])
@pytest.mark.parametrize("mask", ["nodata", "alpha"])
def test_masked_pixels_on_the_rim_of_a_disc(plugin, method, mask):
    rows, columns = np.indices((70, 70))
    on_disc = np.hypot(rows - 34.5, columns - 34.5) < 31.6
    pixels = np.stack([noise(9, (70, 70), "uint8") | 1, np.full((70, 70), 255, "uint8")]) * on_disc
    source = make_raster(
        pixels, nodata=0 if mask == "nodata" else None, transform=(-7e6, 2e5, 0, 7e6, 0, -2e5)
    )
    crs = osr.SpatialReference()
    crs.ImportFromProj4(ORTHOGRAPHIC)
    source.SetSpatialRef(crs)
    arguments = f"-r {method} -t_srs EPSG:4326 -te -100 -70 120 90 -ts 330 240 -et 0"
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    assert_warp_matches(plugin, source, arguments + " -srcalpha -dstalpha" * (mask == "alpha"))
    gdal.PopErrorHandler()


@pytest.mark.parametrize("dtype", ["float32", "int16", "float64"])
@pytest.mark.parametrize("method", ["near", "bilinear", "cubic", "lanczos", "average", "mode"])
def test_vertical_shift_by_a_grid(plugin, tmp_path, dtype, method):
    geoid = tmp_path / "geoid.tif"
    make_raster(smooth((40, 40)) / 30, geoid, epsg=4326, transform=(12, 0.05, 0, 48, 0, -0.05))
    pixels = smooth((70, 80), dtype)
    source = make_raster(pixels, epsg=4326, transform=(12.5, 0.01, 0, 47.5, 0, -0.01))
    compound = f"+proj=longlat +datum=WGS84 +geoidgrids={geoid} +vunits=m"
    arguments = f'-r {method} -s_srs "{compound}" -t_srs EPSG:4979 -ts 61 50'
    shifted = assert_warp_matches(plugin, source, arguments)
    assert 20 < shifted.ReadAsArray().mean() - pixels.mean() < 45


@pytest.mark.parametrize("method", ["mode", "med", "q1", "average", "lanczos", "cubic"])
def test_large_shrink_factors(plugin, method):
    source = make_raster(noise(10, (500, 600), "uint16") // 16)
    assert_warp_matches(plugin, source, f"-r {method} -ts 4 3")


@pytest.mark.parametrize(
    "arguments",
    [
        "-tr 30 30",
        "-tr 7 7 -te 300011 5299000 301000 5300100",
        "-t_srs EPSG:3035 -tr 43 43",
        "-t_srs EPSG:4326 -ts 150 140 -wm 100001",
        "-t_srs EPSG:3857 -tr 60 60 -et 0 -dstalpha",
    ],
)
@pytest.mark.parametrize("nodata", [None, 5])
def test_sum_differs_only_by_the_order_of_addition(plugin, arguments, nodata):
    source = make_raster((noise(11, (2, 130, 150), "uint8") // 8).astype("float64"), nodata=nodata)
    arguments = f"-of MEM -r sum {arguments}" + " -dstnodata -1" * (nodata is not None)
    want = gdal.Warp("", source, options=arguments).ReadAsArray()
    with plugin.on():
        got = gdal.Warp("", source, options=arguments).ReadAsArray()
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-12)
    plugin.assert_did("warp")


@pytest.mark.parametrize("kind", ["crs", "gcps", "rpc"])
def test_large_exact_warps_fit_their_coordinates(plugin, kind):
    """Bilinear interpolation of a ramp gives back the coordinate itself."""
    ramp = np.indices((700, 800))[1].astype("float32")
    source = {"crs": make_raster, "gcps": with_gcps, "rpc": with_rpcs}[kind](ramp)
    arguments = "-of MEM -et 0 -t_srs EPSG:3857 -ts 1100 1000"
    for method, tolerance in [("near", 0), ("bilinear -ot Float64", 1e-7)]:
        want = gdal.Warp("", source, options=f"{arguments} -r {method}").ReadAsArray()
        with plugin.on():
            got = gdal.Warp("", source, options=f"{arguments} -r {method}").ReadAsArray()
        assert np.abs(want - got).max() <= tolerance
        plugin.assert_did("warp")
        assert plugin.report("warp")[0]["fitted_pieces"] > 0


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ("-t_srs EPSG:3035", {"GDAL_CUDA_FIT_COORDINATES": "no"}),
        ("-t_srs +proj=igh", {}),
        ("", {}),
    ],
)
def test_coordinates_stay_exact_where_a_fit_could_mislead(plugin, arguments, settings):
    source = make_raster(noise(12, (500, 500), "float32"))
    assert_warp_matches(plugin, source, f"-r bilinear -et 0 -ts 1000 1000 {arguments}", **settings)
    assert "fitted_pieces" not in plugin.report("warp")[0]


def test_thin_plate_splines_stay_exact(plugin):
    source = with_gcps(noise(12, (500, 500), "float32"))
    assert_warp_matches(plugin, source, "-r bilinear -tps -et 0 -ts 1000 1000")


def test_progress_rises_to_one_and_can_cancel(plugin):
    source = make_raster(noise(13, (900, 900), "uint8"))
    arguments = {"format": "MEM", "dstSRS": "EPSG:3857", "resampleAlg": "cubic"}
    seen = []
    with plugin.on(GDAL_CUDA_MEMORY="4MB"):
        gdal.Warp("", source, callback=lambda done, *_: seen.append(done) or 1, **arguments)
        assert len(seen) > 3
        assert seen == sorted(seen)
        assert seen[0] == 0
        assert seen[-1] == pytest.approx(1, abs=1e-4)
        with pytest.raises(RuntimeError, match="User terminated"):
            gdal.Warp("", source, callback=lambda done, *_: int(done < 0.3), **arguments)


def test_a_refused_chunk_goes_to_stock_without_blending_twice(plugin):
    """NaN in a median is refused only when a kernel meets it, after other pieces are written."""
    pixels = np.stack([noise(14, (600, 600), "float32"), np.full((600, 600), 120, "float32")])
    pixels[0, -1, -1] = np.nan
    source = make_raster(pixels)
    canvas = np.stack([noise(15, (300, 300), "float32"), np.full((300, 300), 60, "float32")])
    outputs = [make_raster(canvas, transform=(3e5, 20, 0, 5300040, 0, -20)) for _ in range(2)]
    gdal.Warp(outputs[0], source, options="-r med -srcalpha -dstalpha")
    with plugin.on(GDAL_CUDA_MEMORY="2MB"):
        gdal.Warp(outputs[1], source, options="-r med -srcalpha -dstalpha")
    assert_same_dataset(*outputs)
    (job,) = plugin.report("warp")
    assert job["stock_pixels"] > 0
    assert "NaN" in job["reason"]


@pytest.mark.skipif(gdal_version() < (3, 9, 0), reason="EXCLUDED_VALUES came with GDAL 3.9")
def test_an_unsupported_option_is_left_to_stock(plugin):
    source = make_raster(noise(16, (60, 60), "uint8") // 64)
    arguments = "-of MEM -r average -tr 30 30 -wo EXCLUDED_VALUES=2"
    want = gdal.Warp("", source, options=arguments)
    with plugin.on():
        assert_same_dataset(want, gdal.Warp("", source, options=arguments))
    (job,) = plugin.report("warp")
    assert (job["ran"], job["pixels"], job["stock_pixels"]) == ("stock", 0, 400)
    assert "EXCLUDED_VALUES" in job["reason"]


def test_verify_compares_every_value(plugin):
    source = make_raster(noise(17, (3, 200, 200), "uint8"))
    arguments = "-r cubic -t_srs EPSG:3857 -dstalpha -wm 100001"
    got = assert_warp_matches(plugin, source, arguments, GDAL_CUDA_VERIFY="yes")
    jobs = plugin.report("warp")
    assert sum(job["verified"] for job in jobs) == got.ReadAsArray().size
    assert sum(job["different"] for job in jobs) == 0


@pytest.mark.parametrize("method", ["near", "cubic", "lanczos", "average", "mode", "q3", "sum"])
def test_the_self_test_for_unknown_releases_passes(plugin, method):
    source = make_raster(noise(18, (40, 40), "uint8"))
    assert_warp_matches(plugin, source, f"-r {method} -tr 20 20", GDAL_CUDA_SELF_TEST="yes")
    assert len(plugin.report()) == 1


def test_the_report_has_its_keys(plugin):
    source = make_raster(noise(19, (100, 100), "uint16"))
    got = assert_warp_matches(plugin, source, "-r bilinear -tr 20 20")
    (job,) = map(json.loads, plugin.report_path.read_text().splitlines())
    assert (job["op"], job["method"], job["reason"]) == ("warp", "bilinear", "")
    assert job["pixels"] == got.RasterXSize * got.RasterYSize
    assert job["bytes_up"] >= 100 * 100 * 2
    assert job["bytes_down"] >= 50 * 50 * 2
    assert set(job["seconds"]) == {"total", "start", "read", "coordinates", "kernel", "write"}


@pytest.mark.skipif(
    any(name.startswith("NV_SANITIZER") for name in os.environ),
    reason="compute-sanitizer loads CUDA",
)
def test_auto_leaves_a_small_job_to_stock_without_loading_cuda(plugin, rgb):
    command = "LD_DEBUG=libs gdalwarp -q -r cubic -t_srs EPSG:3857 rgb.tif out.tif"
    finished = plugin.run(command, GDAL_CUDA_MODE="auto")
    assert finished.returncode == 0
    assert "gdal_CUDA.so" in finished.stderr
    assert "libcuda" not in finished.stderr
    (job,) = plugin.report("warp")
    assert (job["ran"], job["reason"]) == ("stock", "too small to gain from the GPU")
