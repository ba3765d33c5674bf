"""Sources for web tiles, and comparisons of folders and databases of tiles."""

import sqlite3
from contextlib import closing

import numpy as np
from harness import assert_same_pixels, make_raster, noise
from osgeo import gdal

IMAGES = (".png", ".jpg", ".webp", ".tif")


def make_picture(path, bands=3, dtype="uint8", size=(560, 700), holes=None, **options):
    """Waves and a little noise. Its corner and a stripe are `holes`: a value, or "alpha"."""
    y, x = np.indices(size)
    waves = [np.sin(x / (23 + 9 * band)) * np.cos(y / 31 + band) for band in range(bands)]
    pixels = (120 + 90 * np.array(waves) + noise(1, (bands, *size), "uint8") // 8).astype(dtype)
    pixels *= 1 if dtype == "uint8" else 201
    hidden = (x + y < size[1] * 0.8) | (abs(x - 2 * y) < 9)
    if holes == "alpha":
        pixels[-1] = np.where(hidden, 0, np.minimum(255, x + y - size[1] * 0.8 + 1))
    elif holes is not None:
        pixels[:, hidden] = holes
    nodata = None if holes == "alpha" else holes
    make_raster(pixels, path, nodata, ["ALPHA=YES"] * (holes == "alpha"), **options)


def make_classes(path):
    y, x = np.indices((560, 700))
    make_raster(((x // 37 + y // 53 + x * y // 9000) % 7).astype("uint8"), path)
    table = gdal.ColorTable()
    table.CreateColorRamp(0, (0, 90, 255, 255), 6, (255, 30, 0, 255))
    dataset = gdal.Open(str(path), gdal.GA_Update)
    dataset.GetRasterBand(1).SetColorTable(table)


def files_in(folder):
    """A folder counts as an empty file."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else b""
        for path in folder.rglob("*")
    }


def tiles_in(database):
    """In the order of their rows."""
    table = "tiles" if database.suffix == ".mbtiles" else database.stem
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        columns = "zoom_level, tile_row, tile_column, tile_data"
        rows = connection.execute(f"SELECT {columns} FROM {table} ORDER BY rowid").fetchall()
    return {row[:3]: row[3] for row in rows}


def decoded(image):
    """Its pixels, and what else a reader sees."""
    gdal.FileFromMemBuffer("/vsimem/tile", image)
    dataset = gdal.Open("/vsimem/tile")
    band = dataset.GetRasterBand(1)
    table = band.GetColorTable()
    colours = table and [table.GetColorEntry(i) for i in range(table.GetCount())]
    return dataset.ReadAsArray(), (dataset.GetDriver().ShortName, band.GetNoDataValue(), colours)


def assert_same_tiles(want, got):
    """Takes the bytes of files or rows by their names."""
    assert want and want.keys() == got.keys()
    for name in (name for name in want if want[name] != got[name]):
        assert not isinstance(name, str) or name.endswith(IMAGES), f"{name} differs"
        (pixels, traits), (our_pixels, our_traits) = decoded(want[name]), decoded(got[name])
        assert traits == our_traits, name
        assert_same_pixels(pixels, our_pixels, str(name))
    assert sum(map(len, got.values())) <= 1.05 * sum(map(len, want.values()))
