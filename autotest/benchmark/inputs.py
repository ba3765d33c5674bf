"""The benchmark's rasters: tiled GeoTIFFs of seeded fractal noise, and VRTs on top of them."""

import functools
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, osr

PERIOD = 2048  # the noise repeats, so it is computed only once
BLOCK = 512
MOSAIC_SIDE = 10
DEFLATE = ("COMPRESS=DEFLATE", "PREDICTOR=2")


@dataclass(frozen=True)
class Raster:
    size: int
    bands: int
    dtype: str
    mean: float
    deviation: float
    pixel: float
    limits: tuple[float, float]
    nodata: float | None = None
    epsg: int = 32633
    origin: tuple[float, float] = (300000, 5300040)
    options: tuple[str, ...] = ()
    offset: tuple[int, int] = (0, 0)  # of this file in a larger raster


SCENE = Raster(10980, 4, "uint16", 3000, 600, 10, (1, 65535), nodata=0)
ORTHO = Raster(20000, 3, "uint8", 128, 35, 0.5, (0, 255))
RASTERS = {
    "scene.tif": SCENE,
    "scene_z.tif": replace(SCENE, options=(*DEFLATE, "NUM_THREADS=ALL_CPUS")),
    "scene_x10.tif": replace(SCENE, size=34722),
    "ortho.tif": ORTHO,
    "classes.tif": Raster(30000, 1, "uint8", 8, 3, 10, (1, 15), nodata=0),
    "dem.tif": Raster(
        14400, 1, "float32", 1500, 400, 1 / 3600, (-400, 9000), -9999, 4326, (13, 49)
    ),
    "band.tif": replace(SCENE, bands=1),
    "photo.tif": replace(ORTHO, size=10000),
    "huge.tif": replace(ORTHO, size=50000, bands=1),
    **{f"scene_{2**n}.tif": replace(SCENE, size=2**n) for n in range(8, 14)},
}


@dataclass(frozen=True)
class Conversion:
    """A file that gdal_translate makes of one of RASTERS."""

    source: str
    size: tuple[int, int]
    options: str = ""
    driver: str = "GTiff"


WORLD = "-ot Float32 -a_srs EPSG:4326 -a_ullr -180 90 180 -90 -a_nodata none"
PHOTO = (8000, 8000)
CONVERSIONS = {
    "few_values.tif": Conversion("band.tif", (10980, 10980), "-scale 1000 5000 1 15"),
    "strips.tif": Conversion("photo.tif", PHOTO, "-co COMPRESS=LZW"),
    "one_strip.tif": Conversion("photo.tif", PHOTO, "-co COMPRESS=LZW -co BLOCKYSIZE=8000"),
    "photo.jpg": Conversion("photo.tif", PHOTO, "", "JPEG"),
    "photo.png": Conversion("photo.tif", PHOTO, "-co ZLEVEL=1", "PNG"),
    "world.tif": Conversion("band.tif", (21600, 10800), WORLD),
    "world.grb2": Conversion("band.tif", (3600, 1800), WORLD + " -b 1" * 8, "GRIB"),
    "world.nc": Conversion(
        "band.tif", (7200, 3600), f"{WORLD} -co FORMAT=NC4 -co COMPRESS=DEFLATE", "netCDF"
    ),
    **{
        f"stack_{bands}_{order}.tif": Conversion(
            "band.tif", (side, side), f"-co INTERLEAVE={order}" + " -b 1" * bands
        )
        for bands, side in [(10, 2400), (100, 760), (1000, 240)]
        for order in ("pixel", "band")
    },
}


def source_xml(band: int, element: str = "SimpleSource", inside: str = "") -> str:
    return (
        f'<{element} name="B{band}"><SourceFilename relativeToVRT="1">scene.tif</SourceFilename>'
        f"<SourceBand>{band}</SourceBand>{inside}</{element}>"
    )


BLUR = f'<Kernel normalized="1"><Size>11</Size><Coefs>{" 1" * 121}</Coefs></Kernel>'
SCENE_VRTS = {
    "evi.vrt": '<VRTRasterBand dataType="Float32" subClass="VRTDerivedRasterBand">'
    "<PixelFunctionType>expression</PixelFunctionType>"
    '<PixelFunctionArguments expression="2.5 * (B3 - B2) / (B3 + 6 * B2 - 7.5 * B1 + 10000)"/>'
    f"{source_xml(1)}{source_xml(2)}{source_xml(3)}</VRTRasterBand>",
    "blur.vrt": '<VRTRasterBand dataType="Float32">'
    f"{source_xml(1, 'KernelFilteredSource', BLUR)}</VRTRasterBand>",
}


def fractal_noise(seed: int) -> np.ndarray:
    """One period of noise with amplitude proportional to f^-1.3, mean 0 and deviation 1."""
    frequency = np.hypot(np.fft.fftfreq(PERIOD)[:, None], np.fft.rfftfreq(PERIOD)).astype("float32")
    frequency[0, 0] = np.inf
    draws = np.random.default_rng(seed).standard_normal((*frequency.shape, 2), dtype="float32")
    noise = np.fft.irfft2(draws.view("complex64")[..., 0] * frequency**-1.3)
    return noise / noise.std()


@functools.lru_cache(maxsize=1)
def pattern(raster: Raster) -> np.ndarray:
    """Rows × columns × bands: a period and a block, so that any block is a slice of it."""
    noise = np.stack([fractal_noise(band) for band in range(raster.bands)], axis=-1)
    values = np.clip(raster.mean + raster.deviation * noise, *raster.limits)
    if np.dtype(raster.dtype).kind != "f":
        values = values.round()
    return np.pad(values.astype(raster.dtype), ((0, BLOCK), (0, BLOCK), (0, 0)), mode="wrap")


def create(path: Path, raster: Raster) -> gdal.Dataset:
    gdal_type = gdal_array.NumericTypeCodeToGDALTypeCode(np.dtype(raster.dtype).type)
    options = ["TILED=YES", f"BLOCKXSIZE={BLOCK}", f"BLOCKYSIZE={BLOCK}", *raster.options]
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(path), raster.size, raster.size, raster.bands, gdal_type, options
    )
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(raster.epsg)
    dataset.SetSpatialRef(crs)
    west = raster.origin[0] + raster.offset[0] * raster.pixel
    north = raster.origin[1] - raster.offset[1] * raster.pixel
    dataset.SetGeoTransform((west, raster.pixel, 0, north, 0, -raster.pixel))
    if raster.nodata is not None:
        for band in range(1, raster.bands + 1):
            dataset.GetRasterBand(band).SetNoDataValue(raster.nodata)
    return dataset


def write_raster(path: Path, raster: Raster) -> None:
    values = pattern(replace(raster, size=0, offset=(0, 0), options=()))
    unfinished = path.with_suffix(".part")
    dataset = create(unfinished, raster)
    interleaved = {"buf_pixel_space": values.strides[1], "buf_band_space": values.itemsize}
    for y in range(0, raster.size, BLOCK):
        for x in range(0, raster.size, BLOCK):
            left, top = (x + raster.offset[0]) % PERIOD, (y + raster.offset[1]) % PERIOD
            width, height = min(BLOCK, raster.size - x), min(BLOCK, raster.size - y)
            block = values[top : top + height, left : left + width].tobytes()
            dataset.WriteRaster(
                x, y, width, height, block, buf_line_space=width * values.strides[1], **interleaved
            )
    del dataset
    unfinished.rename(path)


def convert(path: Path, conversion: Conversion, size: list[int]) -> None:
    source = gdal.Open(str(path.with_name(conversion.source)))
    window = [min(side, source.RasterXSize) for side in size]
    options = "-of {} -srcwin 0 0 {} {} -outsize {} {}".format(conversion.driver, *window, *size)
    gdal.Translate(str(path), source, options=f"{options} {conversion.options}")


class Inputs:
    """Makes each input once. `scale` shortens their sides and keeps their pixel size."""

    def __init__(self, folder: Path, scale: float, pool: Executor) -> None:
        self.folder, self.scale, self.pool = folder, scale, pool
        folder.mkdir(parents=True, exist_ok=True)

    def side(self, size: int) -> int:
        return max(32, round(size * self.scale))

    def _rasters(self, name: str) -> dict[str, Raster]:
        if name == "mosaic":
            step = self.side(ORTHO.size) // MOSAIC_SIDE
            tile = replace(ORTHO, size=step + step // 20, options=DEFLATE)
            return {
                f"mosaic_{row}_{column}.tif": replace(tile, offset=(column * step, row * step))
                for row in range(MOSAIC_SIDE)
                for column in range(MOSAIC_SIDE)
            }
        name = CONVERSIONS[name].source if name in CONVERSIONS else name
        name = "scene.tif" if name in SCENE_VRTS else name
        return {name: replace(RASTERS[name], size=self.side(RASTERS[name].size))}

    def paths(self, name: str) -> list[Path]:
        """The files that a command names: one, or all of the mosaic's."""
        names = [name] if name != "mosaic" else list(self._rasters(name))
        return [self.folder / each for each in names]

    def make(self, names: Iterable[str]) -> None:
        """Makes those that are missing, side by side."""
        missing = {}
        names = sorted(set(names), reverse=True)
        for name in names:
            for file, raster in self._rasters(name).items():
                if not (self.folder / file).exists():
                    missing[self.folder / file] = raster
            if name in SCENE_VRTS:
                side = self.side(SCENE.size)
                (self.folder / name).write_text(
                    f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">'
                    f"{SCENE_VRTS[name]}</VRTDataset>"
                )
        list(self.pool.map(write_raster, missing.keys(), missing.values()))
        converting = [
            self.pool.submit(convert, self.folder / name, each, [*map(self.side, each.size)])
            for name, each in CONVERSIONS.items()
            if name in names and not (self.folder / name).exists()
        ]
        for future in converting:
            future.result()
