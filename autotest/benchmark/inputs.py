"""The benchmark's rasters: tiled GeoTIFFs of seeded fractal noise, and VRTs on top of them."""

import functools
import json
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, osr

PERIOD = 2048  # the noise repeats, so it is computed only once
BLOCK = 512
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
    "photo_x10.tif": replace(ORTHO, size=31623),
    "huge.tif": replace(ORTHO, size=50000, bands=1),
    **{f"scene_{2**n}.tif": replace(SCENE, size=2**n) for n in range(8, 14)},
}

# DEFLATE tiles of `ortho` that overlap by a twentieth: their columns, rows and step.
MOSAICS = {"mosaic": (10, 10, 2000), "chips": (20, 15, 500), "chips_x10": (60, 50, 500)}


@dataclass(frozen=True)
class Conversion:
    """A file that gdal_translate makes of one of RASTERS."""

    source: str
    size: tuple[int, int]
    options: str = ""
    driver: str = "GTiff"


WORLD = "-ot Float32 -a_srs EPSG:4326 -a_ullr -180 90 180 -90 -a_nodata none"
PHOTO = (8000, 8000)
SENTINEL = "-co REVERSIBLE=YES -co QUALITY=100 -co NBITS=15 -co BLOCKXSIZE=1024 -co BLOCKYSIZE=1024"
SENTINEL_BANDS = {
    f"band_{band}.jp2": Conversion(
        "scene.tif", (10980, 10980), f"-b {band} -a_nodata none {SENTINEL}", "JP2OpenJPEG"
    )
    for band in (1, 2, 3)
}
CONVERSIONS = {
    **SENTINEL_BANDS,
    "photo_lzw.tif": Conversion("photo.tif", (10000, 10000), "-co COMPRESS=LZW"),
    "photo.mbtiles": Conversion("photo.tif", (10000, 10000), "-co TILE_FORMAT=JPEG", "MBTiles"),
    "cube.tif": Conversion(
        "band.tif", (1440, 720), f"{WORLD.replace('none', '0')} -co INTERLEAVE=BAND" + " -b 1" * 120
    ),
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


# What gdalbuildvrt makes each of, and how.
BUILT_VRTS = {
    "parts.vrt": (["mosaic"], ""),
    "chips.vrt": (["chips"], ""),
    "chips_x10.vrt": (["chips_x10"], ""),
    "bands.vrt": (list(SENTINEL_BANDS), "-separate -srcnodata 0"),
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


def write_border(path: Path, raster: Raster) -> None:
    """A wavy ring inside the raster."""
    half = raster.size * raster.pixel / 2
    angles = np.linspace(0, 2 * np.pi, 5000, endpoint=False)
    radii = half * (0.85 + 0.1 * np.sin(40 * angles))
    east, north = raster.origin[0] + half, raster.origin[1] - half
    ring = np.stack([east + radii * np.cos(angles), north + radii * np.sin(angles)], 1).tolist()
    crs = {"type": "name", "properties": {"name": f"EPSG:{raster.epsg}"}}
    path.write_text(json.dumps({"type": "Polygon", "crs": crs, "coordinates": [ring + ring[:1]]}))


class Inputs:
    """Makes each input once. `scale` shortens their sides and keeps their pixel size."""

    def __init__(self, folder: Path, scale: float, pool: Executor) -> None:
        self.folder, self.scale, self.pool = folder, scale, pool
        folder.mkdir(parents=True, exist_ok=True)

    def side(self, size: int) -> int:
        return max(32, round(size * self.scale))

    def _rasters(self, name: str) -> dict[str, Raster]:
        if name in MOSAICS:
            columns, rows, step = MOSAICS[name]
            step = self.side(step)
            tile = replace(ORTHO, size=step + step // 20, options=DEFLATE)
            return {
                f"{name}_{row}_{column}.tif": replace(tile, offset=(column * step, row * step))
                for row in range(rows)
                for column in range(columns)
            }
        name = CONVERSIONS[name].source if name in CONVERSIONS else name
        name = "scene.tif" if name in SCENE_VRTS else name
        return {name: replace(RASTERS[name], size=self.side(RASTERS[name].size))}

    def paths(self, name: str) -> list[Path]:
        """The files that a command names: one, or all of a mosaic's."""
        names = list(self._rasters(name)) if name in MOSAICS else [name]
        return [self.folder / each for each in names]

    def make(self, names: Iterable[str]) -> None:
        """Makes those that are missing, side by side."""
        missing = {}
        asked = set(names)
        built = {name: recipe for name, recipe in BUILT_VRTS.items() if name in asked}
        asked |= {part for parts, _ in built.values() for part in parts}
        names = sorted(asked - built.keys(), reverse=True)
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
        for name, (parts, options) in built.items():
            paths = [str(path) for part in parts for path in self.paths(part)]
            gdal.BuildVRT(str(self.folder / name), paths, options=options)
        write_border(self.folder / "border.json", self._rasters("photo.tif")["photo.tif"])
