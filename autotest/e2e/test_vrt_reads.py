"""GDAL reads a VRT differently by how it is asked, and so does the plugin."""

import time

import pytest
from harness import assert_same_dataset, gdal_version, make_raster, noise, shell
from osgeo import gdal
from vrts import plain_band, source, write_vrt

SHAPE = (200, 200)


def rectangle(kind, offset, size=""):
    return f'<{kind}Rect xOff="{offset}" yOff="{offset}" {size}/>'


def assert_ends_alike(plugin, command):
    """Either side may do the work, or fail. `command` lacks its output."""
    stock, ours = shell(f"{command} want.tif", plugin.folder), plugin.run(f"{command} got.tif")
    assert ours.returncode == stock.returncode, ours.stderr
    assert plugin.report()
    if stock.returncode == 0:
        assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")


@pytest.mark.parametrize("method", ["average", "cubic"])
def test_one_band_is_resampled_through_its_dataset(plugin, method):
    """In 3.6, only the dataset overlooks a hidden nodata value."""
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "a.tif")
    east = (300600, 10, 0, 5300340, 0, -10)
    make_raster(noise(2, SHAPE, "uint8"), plugin.folder / "b.tif", transform=east)
    shell("gdalbuildvrt -hidenodata -vrtnodata 7 in.vrt a.tif b.tif", plugin.folder)
    assert_ends_alike(plugin, f"gdal_translate -outsize 47% 47% -r {method} in.vrt")
    assert any(job["pixels"] for job in plugin.report())


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("options", ["-co TILED=YES", "-outsize 60% 60% -r cubic"])
def test_a_mosaic_in_memory_that_leaves_out_the_alpha_band(plugin, dtype, options):
    pixels = noise(1, (2, *SHAPE), dtype)
    pixels[0, :, :50] = pixels[1, :50] = 0
    make_raster(pixels, plugin.folder / "a.tif", options=["ALPHA=YES"])

    def copy(name):
        vrt = gdal.BuildVRT("", [str(plugin.folder / "a.tif")], bandList=[1], VRTNodata=9)
        gdal.Translate(str(plugin.folder / name), vrt, options=options)

    copy("want.tif")
    with plugin.on():
        copy("got.tif")
    assert_same_dataset(plugin.folder / "want.tif", plugin.folder / "got.tif")
    assert any(job["pixels"] for job in plugin.report())


def test_a_dataset_gives_one_band_in_the_type_of_its_last(plugin):
    make_raster(noise(1, (2, *SHAPE), "float32"), plugin.folder / "a.tif")
    bands = plain_band(source("a.tif")), plain_band(source("a.tif", 2), "Byte")
    write_vrt(plugin.folder / "in.vrt", SHAPE, *bands)
    assert_ends_alike(plugin, "gdal_translate -co INTERLEAVE=BAND in.vrt")


def test_a_dataset_gives_all_bands_from_the_source_of_its_last(plugin):
    make_raster(noise(1, (2, *SHAPE), "uint8"), plugin.folder / "a.tif")
    shell("gdaladdo a.tif 2", plugin.folder)
    halved = '<OpenOptions><OOI key="OVERVIEW_LEVEL">0</OOI></OpenOptions>'
    sources = source("a.tif", inside=halved), source("a.tif", 2)
    write_vrt(plugin.folder / "in.vrt", SHAPE, *(plain_band(each, "Byte") for each in sources))
    assert_ends_alike(plugin, "gdal_translate in.vrt")


@pytest.mark.parametrize(
    "command",
    [
        "gdalwarp -t_srs EPSG:4326",
        "gdal_translate -co TILED=YES",
        "gdal_translate -r cubic -tr 13 13",
    ],
)
def test_a_pansharpened_source_depends_on_the_spacing_of_planes(plugin, command):
    make_raster(noise(1, (523, 601), "uint16"), plugin.folder / "pan.tif")
    coarse = (300000, 6010 / 150, 0, 5300040, 0, -5230 / 131)
    make_raster(noise(2, (2, 131, 150), "uint16"), plugin.folder / "ms.tif", transform=coarse)
    band = "<SourceFilename>../{}.tif</SourceFilename><SourceBand>{}</SourceBand>".format
    spectral = (f'<SpectralBand dstBand="{n}">{band("ms", n)}</SpectralBand>' for n in (1, 2))
    (plugin.folder / "in.vrt").write_text(
        '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
        f"<Resampling>Average</Resampling><PanchroBand>{band('pan', 1)}</PanchroBand>"
        f"{''.join(spectral)}</PansharpeningOptions></VRTDataset>"
    )
    plugin.assert_command_matches(f"{command} ../in.vrt out.tif", None)


@pytest.mark.skipif(gdal_version() < (3, 12), reason="no blend step")
@pytest.mark.parametrize("output", ["--co COMPRESS=DEFLATE", "--of COG"])
def test_a_source_that_computes_planes_and_pixels_differently(plugin, output):
    make_raster(noise(1, (3, 700, 700), "uint8"), plugin.folder / "a.tif")
    make_raster(noise(2, (700, 700), "uint8"), plugin.folder / "b.tif")
    blend = "gdal raster blend -q --operator hsv-value --overlay ../b.tif ../a.tif"
    plugin.assert_command_matches(f"{blend} out.tif {output}", "copy")


def test_windows_that_have_no_size(plugin):
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "a.tif")
    shifted = source("a.tif", inside=rectangle("Src", 10) + rectangle("Dst", 30))
    write_vrt(plugin.folder / "in.vrt", SHAPE, plain_band(shifted, "Byte"))
    assert_ends_alike(plugin, "gdal_translate in.vrt")


def test_two_bands_warped_into_one(plugin):
    make_raster(noise(1, (3, *SHAPE), "uint8"), plugin.folder / "a.tif")
    shell("gdalwarp -ts 150 150 a.tif in.vrt", plugin.folder)
    vrt = plugin.folder / "in.vrt"
    vrt.write_text(vrt.read_text().replace('src="3" dst="3"', 'src="3" dst="1"'))
    assert_ends_alike(plugin, "gdal_translate -b 1 -b 2 in.vrt")


def test_a_vrt_that_reads_itself(plugin):
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "a.tif")
    size = 'xSize="200" ySize="200"'
    itself = source("in.vrt", inside=rectangle("Src", 0, size) + rectangle("Dst", 30, size))
    write_vrt(plugin.folder / "in.vrt", SHAPE, plain_band(source("a.tif") + itself, "Byte"))
    assert_ends_alike(plugin, "gdal_translate in.vrt")


@pytest.mark.parametrize("depth", [20, 40])
def test_vrts_that_are_nested_deeply(plugin, depth):
    make_raster(noise(1, SHAPE, "uint8"), plugin.folder / "a.tif")
    for level in range(depth):
        inner = source(f"{level - 1}.vrt" if level else "a.tif")
        write_vrt(plugin.folder / f"{level}.vrt", SHAPE, plain_band(inner, "Byte"))
    assert_ends_alike(plugin, f"gdal_translate {depth - 1}.vrt")


def test_a_palette_of_16_bits_is_not_probed_for_a_small_copy(plugin):
    palette = gdal.ColorTable()
    palette.CreateColorRamp(0, (0, 0, 0), 65535, (255, 9, 99))
    pixels = make_raster(noise(1, (1000, 1000), "uint16"))
    pixels.GetRasterBand(1).SetColorTable(palette)
    paletted = gdal.Translate(str(plugin.folder / "in.tif"), pixels)

    def seconds():
        began = time.process_time()
        gdal.Translate(str(plugin.folder / "out.tif"), paletted, options="-expand rgb -ot Byte")
        return time.process_time() - began

    stock = seconds()
    with plugin.on(GDAL_CUDA_MODE="auto"):
        assert seconds() < stock + 0.3


def test_levels_of_a_vrt_whose_second_read_differs_from_its_first(plugin):
    make_raster(noise(1, (411, 364), "int32") // 2**20, plugin.folder / "a.tif")
    shell("gdaladdo -ro -r average a.tif 2 4", plugin.folder)
    shell("gdalbuildvrt -tr 13.667 13.667 -r bilinear all.vrt a.tif", plugin.folder)
    command = "gdal_translate -outsize 50% 50% all.vrt {0} && gdaladdo -ro -r nearest {0} 4 2"
    assert shell(command.format("want.vrt"), plugin.folder).returncode == 0
    assert plugin.run(command.format("got.vrt")).returncode == 0
    assert_same_dataset(plugin.folder / "want.vrt.ovr", plugin.folder / "got.vrt.ovr")
    assert "read a VRT again" in plugin.report("overview")[0]["reason"]
