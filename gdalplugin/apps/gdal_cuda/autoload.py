"""Gives the plugin to the GDAL of osgeo or rasterio, when that registers its own drivers.

The wheel's gdal_cuda.pth imports this at each start of Python, so it must import next to nothing.
It sets no variable: GDAL_DRIVER_PATH would hide GDAL's other plugins.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

PLUGIN = os.path.join(os.path.dirname(__file__), "gdalplugins", "gdal_CUDA.so")
rasterio_has_drivers = False


def is_wanted() -> bool:
    """The user may forbid the plugin, or name another copy of it, by GDAL's own variables."""
    folders = os.environ.get("GDAL_DRIVER_PATH", "")
    skipped = os.environ.get("GDAL_SKIP", "").upper().replace(",", " ").split()
    named = [os.path.join(folder, "gdal_CUDA.so") for folder in folders.split(":") if folder]
    others = [path for path in named if os.path.exists(path) and not os.path.samefile(path, PLUGIN)]
    return folders.lower() != "disable" and "CUDA" not in skipped and not others


def register_for(extension: "ModuleType") -> None:
    """A plugin that cannot load must not fail the import. `gdal-cuda check` tells of it."""
    try:
        import ctypes

        if is_wanted():
            in_its_gdal = ctypes.CDLL(extension.__file__).GDALVersionInfo
            # PyDLL keeps the GIL, as the packages do while they register GDAL's drivers.
            ctypes.PyDLL(PLUGIN).gdal_cuda_register_for(in_its_gdal)
    except (ImportError, OSError, AttributeError) as error:
        if os.environ.get("CPL_DEBUG", "").upper() in ("CUDA", "ON"):
            print(f"CUDA: the plugin was not loaded: {error}", file=sys.stderr)


def register_with_rasterios_drivers(extension: "ModuleType") -> None:
    """rasterio registers them at its first use. Any earlier, GDAL would read its configuration
    files before the script has had the chance to name them."""
    if not hasattr(extension, "GDALEnv"):
        return

    class GDALEnv(extension.GDALEnv):  # type: ignore[name-defined]
        def start(self) -> None:
            global rasterio_has_drivers  # noqa: PLW0603
            super().start()
            if not rasterio_has_drivers:
                register_for(extension)
                rasterio_has_drivers = True

    vars(extension)["GDALEnv"] = GDALEnv


def hook_latecomer(extension: "ModuleType") -> None:
    """Registering again redirects a new module's own calls, so that a warp is one job."""
    if rasterio_has_drivers:
        register_for(extension)


AFTER_IMPORT = {
    "osgeo._gdal": register_for,
    "rasterio._env": register_with_rasterios_drivers,
    "rasterio._warp": hook_latecomer,
}


class Finder:
    """Finds those extension modules as Python would, and acts once each has run."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in AFTER_IMPORT:
            return None
        from importlib.machinery import ExtensionFileLoader, PathFinder

        class Loader(ExtensionFileLoader):
            def exec_module(self, module: "ModuleType") -> None:
                super().exec_module(module)
                AFTER_IMPORT[name](module)

        spec = PathFinder.find_spec(name, path, target)
        if not spec or not isinstance(spec.loader, ExtensionFileLoader):
            return None
        spec.loader = Loader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, Finder())
