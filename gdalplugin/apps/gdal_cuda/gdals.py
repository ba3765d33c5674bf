"""The GDALs of this environment: the programs on PATH, and those of Python's packages."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from gdal_cuda.plugin import FROM_WHEEL, PACKAGE

PROGRAMS = ("gdalinfo", "gdalwarp", "gdal_translate", "gdaladdo")
NONE_FOUND = f"{', '.join(PROGRAMS)} not found on PATH, and this Python has no rasterio or osgeo"
HOW_TO_GET_ONE = (
    "pip install rasterio, install GDAL's programs (Debian: gdal-bin), "
    "or activate their conda environment."
)


class CommandError(Exception):
    def __init__(self, words: list[str], status: int, errors: str) -> None:
        super().__init__(f"`{' '.join(words)}` ended with status {status}: {errors}")
        self.errors = errors


@dataclass(frozen=True)
class Gdal:
    package: str | None = None  # the Python package that has it, or None for the programs

    def place(self) -> str:
        if self.package:
            return f"of Python's {self.package}"
        return f"in {Path(shutil.which('gdalinfo') or '').parent}"

    def run(self, words: list[str], variables: dict[str, str], folder: Path | None = None) -> str:
        """Runs one of PROGRAMS, and returns what it prints."""
        stand_in = [sys.executable, str(PACKAGE / "stand_in.py"), self.package or ""]
        done = subprocess.run(
            [*stand_in, *words] if self.package else words,
            cwd=folder,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise CommandError(words, done.returncode, done.stderr.strip())
        return done.stdout


def programs() -> list[Gdal]:
    return [Gdal()] if all(map(shutil.which, PROGRAMS)) else []


def packages() -> list[Gdal]:
    return [Gdal(name) for name in ("rasterio", "osgeo") if importlib.util.find_spec(name)]


def served() -> list[Gdal]:
    """Those that this way of installing is meant for, or else the others."""
    return (packages() or programs()) if FROM_WHEEL else (programs() or packages())
