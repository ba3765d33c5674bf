"""Gives the plugin to the GDAL of osgeo or rasterio, when the program imports one of them.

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
# The extension modules that call hooked functions. Registering again hooks a newcomer's calls.
CALLERS = {"osgeo._gdal", "rasterio._io", "rasterio._warp"}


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
            ctypes.CDLL(PLUGIN).gdal_cuda_register_for(in_its_gdal)
    except (ImportError, OSError, AttributeError) as error:
        if os.environ.get("CPL_DEBUG", "").upper() in ("CUDA", "ON"):
            print(f"CUDA: the plugin was not loaded: {error}", file=sys.stderr)


class Finder:
    """Lets the finders after it find those modules, and registers the plugin once each has run."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in CALLERS:
            return None
        from importlib.machinery import ExtensionFileLoader

        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)

        class Loader(ExtensionFileLoader):
            def exec_module(self, module: "ModuleType") -> None:
                super().exec_module(module)
                register_for(module)

        if spec and type(spec.loader) is ExtensionFileLoader:
            spec.loader = Loader(spec.loader.name, spec.loader.path)
        return spec


sys.meta_path.insert(0, Finder())
