"""Looks at finished rasters on all cores: counts the values that differ, and times storing them."""

import shutil
import sqlite3
import time
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array
from process import usable_cores

PIECE = 2048
FULL_RESOLUTION = -1


@dataclass(frozen=True)
class Piece:
    level: int
    window: tuple[int, int, int, int]


@dataclass
class Comparison:
    values: int = 0
    different: int = 0
    largest: float = 0


def remove(path: Path) -> None:
    """An output is a file, or a folder of tiles."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def files_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def rows_in(mbtiles: Path) -> set[tuple[int, int, int]]:
    with closing(sqlite3.connect(mbtiles)) as connection:
        return set(connection.execute("SELECT zoom_level, tile_column, tile_row FROM tiles"))


def size(path: Path) -> int:
    files = [path / name for name in files_in(path)] if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files)


def open_level(path: Path, level: int) -> gdal.Dataset:
    options = [] if level == FULL_RESOLUTION else [f"OVERVIEW_LEVEL={level}"]
    return gdal.OpenEx(str(path), gdal.OF_RASTER, open_options=options)


def layout(path: Path) -> tuple[object, list[Piece]]:
    """What two files must share to be comparable, and the pieces that cover every level."""
    dataset = gdal.Open(str(path))
    band = dataset.GetRasterBand(1)
    levels = [band, *(band.GetOverview(level) for level in range(band.GetOverviewCount()))]
    pieces = [
        Piece(level, (x, y, min(PIECE, each.XSize - x), min(PIECE, each.YSize - y)))
        for level, each in enumerate(levels, FULL_RESOLUTION)
        for y in range(0, each.YSize, PIECE)
        for x in range(0, each.XSize, PIECE)
    ]
    shape = dataset.RasterCount, band.DataType, band.GetMaskFlags(), dataset.GetGeoTransform()
    return shape, pieces


def read_piece(path: Path, piece: Piece) -> list[np.ndarray]:
    """The pixels, and the mask if the file stores one."""
    dataset = open_level(path, piece.level)
    band = dataset.GetRasterBand(1)
    dtype = gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType)
    planes = [np.frombuffer(dataset.ReadRaster(*piece.window), dtype)]
    if band.GetMaskFlags() == gdal.GMF_PER_DATASET:
        planes.append(np.frombuffer(band.GetMaskBand().ReadRaster(*piece.window), "uint8"))
    return planes


def compare_piece(first: Path, second: Path, piece: Piece) -> Comparison:
    result = Comparison()
    for a, b in zip(read_piece(first, piece), read_piece(second, piece), strict=True):
        result.values += a.size
        unequal = np.flatnonzero(a != b)
        a, b = a[unequal].astype("float64"), b[unequal].astype("float64")
        gaps = np.abs(a - b)[~(np.isnan(a) & np.isnan(b))]
        result.different += gaps.size
        result.largest = max(result.largest, float(np.nan_to_num(gaps, nan=np.inf).max(initial=0)))
    return result


def compare_tiles(first: Path, second: Path) -> Comparison:
    shape, pieces = layout(first)
    if (shape, pieces) != layout(second):
        raise RuntimeError(f"{first} and {second} differ in size, type or bands")
    return compare_piece(first, second, pieces[0])


def compare(first: Path, second: Path, pool: Executor) -> Comparison:
    """Every band, stored mask and overview. Raises RuntimeError if the layouts differ."""
    if first.is_dir():
        names = files_in(first)
        if names != files_in(second):
            raise RuntimeError(f"{first} and {second} hold different files")
        tiles = [name for name in names if name.suffix in (".png", ".jpg")]
        paths = [[folder / tile for tile in tiles] for folder in (first, second)]
        return total(list(pool.map(compare_tiles, *paths, chunksize=32)))
    if first.suffix == ".mbtiles" and rows_in(first) != rows_in(second):
        raise RuntimeError(f"{first} and {second} hold different tiles")
    shape, pieces = layout(first)
    if (shape, pieces) != layout(second):
        raise RuntimeError(f"{first} and {second} differ in size, type, grid, mask or overviews")
    return total(list(pool.map(partial(compare_piece, first, second), pieces)))


def total(parts: list[Comparison]) -> Comparison:
    return Comparison(
        sum(part.values for part in parts),
        sum(part.different for part in parts),
        max(part.largest for part in parts),
    )


def store_piece(path: Path, piece: Piece) -> float:
    """The seconds that one core takes to write a piece again, compressed as it is."""
    structure = gdal.Open(str(path)).GetMetadata("IMAGE_STRUCTURE")
    codec = structure.get("COMPRESSION", "NONE")
    options = ["TILED=YES", f"COMPRESS={codec.split()[-1]}"]
    if "YCbCr" in codec:
        options.append("PHOTOMETRIC=YCBCR")
    if "PREDICTOR" in structure:
        options.append(f"PREDICTOR={structure['PREDICTOR']}")
    pixels = gdal.Translate("", open_level(path, piece.level), format="MEM", srcWin=piece.window)
    copy = path.with_name(f"piece-{piece.level}-{piece.window[0]}-{piece.window[1]}.tif")
    began = time.perf_counter()
    gdal.GetDriverByName("GTiff").CreateCopy(str(copy), pixels, options=options)
    seconds = time.perf_counter() - began
    copy.unlink()
    return seconds


def storing_seconds(path: Path, overviews_only: bool, pool: Executor) -> float:
    """How long all cores would take to encode and write the file, judged from a sample of it."""
    pieces = [p for p in layout(path)[1] if p.level != FULL_RESOLUTION or not overviews_only]
    cores = usable_cores()
    sample = pieces[:: max(1, len(pieces) // cores)]
    seconds = sum(pool.map(store_piece, [path] * len(sample), sample))
    whole, sampled = (sum(p.window[2] * p.window[3] for p in each) for each in (pieces, sample))
    return seconds * whole / sampled / cores
