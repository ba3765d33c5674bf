"""Does what gdal-cuda asks of GDAL's programs, with the libgdal of a Python package.

    python3 stand_in.py rasterio|osgeo PROGRAM ARGUMENT...

A wheel of rasterio has no programs. The package is imported as a user's script imports it, so the
plugin is here only if that script would have it.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import itertools
import os
import sys
from pathlib import Path
from typing import Any

OPEN_RASTER, OPEN_FOR_UPDATE, OPEN_VERBOSELY = 0x02, 0x01, 0x40


class Library:
    def __init__(self, extension: str) -> None:
        self.functions = ctypes.CDLL(importlib.import_module(extension).__file__)

    def __call__(self, name: str, *arguments: Any, result: Any = ctypes.c_void_p) -> Any:
        function = self.functions[name]
        function.restype = result
        return function(*(os.fsencode(a) if isinstance(a, str) else a for a in arguments))

    def handle(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        """Ends the process if there is none. GDAL has said why."""
        return ctypes.c_void_p(self(name, *arguments) or sys.exit(1))

    def open(self, name: str, flags: int = 0) -> ctypes.c_void_p:
        flags |= OPEN_RASTER | OPEN_VERBOSELY
        return self.handle("GDALOpenEx", name, flags, None, None, None)

    def options(self, name: str, words: list[str]) -> ctypes.c_void_p:
        return self.handle(
            name, (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words)), None
        )


def gdalinfo(gdal: Library, words: list[str]) -> None:
    if words == ["--version"]:
        print(gdal("GDALVersionInfo", "--version", result=ctypes.c_char_p).decode())
        return
    driver = ctypes.c_void_p(gdal("GDALGetDriverByName", "CUDA") or sys.exit("no driver CUDA"))
    mapped = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    for path in {line.split(None, 5)[-1] for line in mapped if line.endswith("/gdal_CUDA.so")}:
        with contextlib.suppress(AttributeError):  # an older plugin
            ctypes.CDLL(path).gdal_cuda_publish_paths()
    items = gdal("GDALGetMetadata", driver, None, result=ctypes.POINTER(ctypes.c_char_p))
    for item in itertools.takewhile(bool, items):
        print(item.decode(errors="replace"))


def gdalwarp(gdal: Library, words: list[str]) -> None:
    *options, source, target = words
    parsed = gdal.options("GDALWarpAppOptionsNew", options)
    sources = ctypes.byref(gdal.open(source))
    gdal("GDALClose", gdal.handle("GDALWarp", target, None, 1, sources, parsed, None))


def gdal_translate(gdal: Library, words: list[str]) -> None:
    *options, source, target = words
    parsed = gdal.options("GDALTranslateOptionsNew", options)
    gdal("GDALClose", gdal.handle("GDALTranslate", target, gdal.open(source), parsed, None))


def gdaladdo(gdal: Library, words: list[str]) -> None:
    _, method, name, factor = words
    dataset, factors = gdal.open(name, OPEN_FOR_UPDATE), ctypes.byref(ctypes.c_int(int(factor)))
    arguments = (dataset, method, 1, factors, 0, None, None, None)
    failure = gdal("GDALBuildOverviews", *arguments, result=ctypes.c_int)
    gdal("GDALClose", dataset)
    sys.exit(failure)


def main() -> None:
    package, program, *words = sys.argv[1:]
    module = importlib.import_module("rasterio" if package == "rasterio" else "osgeo.gdal")
    with module.Env() if package == "rasterio" else contextlib.nullcontext():
        gdal = Library("rasterio._io" if package == "rasterio" else "osgeo._gdal")
        gdal("CPLPushErrorHandler", gdal.functions.CPLDefaultErrorHandler)
        programs = {each.__name__: each for each in (gdalinfo, gdalwarp, gdal_translate, gdaladdo)}
        programs[program](gdal, words)


if __name__ == "__main__":
    main()
