"""What a running program asks of GDAL. Run in a child: workloads.py NAME FILE [COMMAND].

Prints the seconds that GDAL's calls took, and a checksum of what they gave.
"""

import json
import random
import sys
import time
import zlib
from collections.abc import Callable, Iterator

from osgeo import gdal

TILE = 256
REQUESTS = 1000


def random_windows(dataset: gdal.Dataset, side: int) -> Iterator[tuple[int, int, int, int]]:
    """Windows on a grid of `side`, as a tile server asks for them."""
    side = min(side, dataset.RasterXSize, dataset.RasterYSize)
    rng = random.Random(1)
    for _ in range(REQUESTS):
        column = rng.randrange(dataset.RasterXSize // side)
        row = rng.randrange(dataset.RasterYSize // side)
        yield column * side, row * side, side, side


def reads(path: str) -> Iterator[bytes]:
    dataset = gdal.Open(path)
    for window in random_windows(dataset, 2 * TILE):
        yield dataset.ReadRaster(*window, TILE, TILE, resample_alg=gdal.GRIORA_Cubic)


def tiles(path: str) -> Iterator[bytes]:
    warped = gdal.Warp("", path, format="VRT", dstSRS="EPSG:3857", resampleAlg="cubic")
    for window in random_windows(warped, TILE):
        yield warped.ReadRaster(*window)


def views(path: str) -> Iterator[bytes]:
    """The whole raster on a 4K screen, through a new warped VRT each time, as a viewer draws."""
    dataset = gdal.Open(path)
    for _ in range(3):
        arguments = "-of VRT -r cubic -t_srs EPSG:3857 -ts 3840 2160"
        yield gdal.Warp("", dataset, options=arguments).ReadRaster()


def zoomed_views(path: str) -> Iterator[gdal.Dataset]:
    """The middle of the raster, at about its own resolution, on a 4K screen."""
    dataset = gdal.Open(path)
    whole = gdal.Warp("", dataset, format="VRT", dstSRS="EPSG:3857")
    transform = whole.GetGeoTransform()
    x, y = gdal.ApplyGeoTransform(transform, whole.RasterXSize / 2, whole.RasterYSize / 2)
    width, height = min(3840, whole.RasterXSize), min(2160, whole.RasterYSize)
    reach_x, reach_y = width / 2 * transform[1], height / 2 * transform[1]
    bounds = f"-te {x - reach_x} {y - reach_y} {x + reach_x} {y + reach_y} -ts {width} {height}"
    yield from repeated(dataset, f"gdalwarp -r cubic -t_srs EPSG:3857 {bounds}")


def repeated(source: gdal.Dataset | str, command: str) -> Iterator[gdal.Dataset]:
    """The same command again and again, into memory, for about a second."""
    program, *options = command.split()
    function = gdal.Warp if program == "gdalwarp" else gdal.Translate
    began = time.perf_counter()
    for count in range(50):
        if count >= 2 and time.perf_counter() - began > 1:
            break
        yield function("", source, options=["-of", "MEM", *options])


def start_back_end() -> None:
    mode = gdal.GetConfigOption("GDAL_CUDA_MODE")
    source = gdal.GetDriverByName("MEM").Create("", 64, 64)
    source.SetGeoTransform((0, 1, 0, 0, 0, -1))
    gdal.SetConfigOption("GDAL_CUDA_MODE", mode or "gpu")
    gdal.Warp("", source, format="MEM", width=48, height=48, resampleAlg="cubic")
    gdal.SetConfigOption("GDAL_CUDA_MODE", mode)


def main(name: str, *arguments: str) -> None:
    gdal.UseExceptions()
    if name in ("views", "zoomed-views", "repeated"):
        start_back_end()
    workloads: dict[str, Callable[..., Iterator[bytes | gdal.Dataset]]] = {
        "reads": reads,
        "tiles": tiles,
        "views": views,
        "zoomed-views": zoomed_views,
        "repeated": repeated,
    }
    seconds, checksums = [], []
    began = time.perf_counter()
    for result in workloads[name](*arguments):
        seconds.append(time.perf_counter() - began)
        pixels = result.ReadRaster() if isinstance(result, gdal.Dataset) else result
        checksums.append(zlib.crc32(pixels))
        began = time.perf_counter()
    print(json.dumps({"seconds": seconds, "checksums": checksums}))


if __name__ == "__main__":
    main(*sys.argv[1:])
