"""Where the plugin is, and how another process gets it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

NAME = "gdal_CUDA.so"
PACKAGE = Path(__file__).resolve().parent
FROM_WHEEL = (PACKAGE / "gdalplugins" / NAME).exists()


def own_folder() -> Path | None:
    """The folder of the plugin that came with this program: in a wheel, a build or a prefix."""
    places = (".", "..", "../../../lib*", "../../../lib/*")
    found = (path for place in places for path in PACKAGE.glob(f"{place}/gdalplugins/{NAME}"))
    return next((path.parent.resolve() for path in found), None)


def libgdal_of(program: str | None) -> Path | None:
    ldd = shutil.which("ldd") or shutil.which("ldd", path=os.defpath)
    if not program or not ldd:
        return None
    linked = subprocess.run([ldd, program], capture_output=True, text=True, errors="replace")
    found = re.search(r"libgdal\.so\S* => (/.*) \(0x", linked.stdout)
    return Path(found[1]).resolve() if found else None


def default_folders(command: str) -> dict[str, Path]:
    """By series, such as 3.13: GDAL's own plugin folder, for each GDAL that `command` may use."""
    program = shutil.which(command)
    beside = shutil.which("gdalinfo", path=os.path.dirname(program or "/"))
    folders: dict[str, Path] = {}
    for each in dict.fromkeys([program, beside, shutil.which("gdalinfo")]):
        library = libgdal_of(each)
        series = re.search(r"\.so\.\d+\.(\d+\.\d+)\.\d+$", library.name) if library else None
        if library and series:
            folder = library.parent / "gdalplugins"
            folders.setdefault(
                series[1], folder / series[1] if (folder / series[1]).is_dir() else folder
            )
    return folders


def driver_path(command: str, scratch: Path) -> str:
    """A GDAL_DRIVER_PATH with the plugin and the drivers that `command` has without it.

    The variable reaches every GDAL below the command, and one GDAL must not load another's plugins.
    So each default folder is linked in `scratch` under its series: GDAL takes only its own.
    """
    folders = []
    ours = own_folder()
    if ours and any(path.name != NAME for path in ours.glob("*.so")):
        (scratch / "plugin").mkdir()
        (scratch / "plugin" / NAME).symlink_to(ours / NAME)
        ours = scratch / "plugin"
    if ours:
        folders.append(str(ours))
    given = os.environ.get("GDAL_DRIVER_PATH", os.environ.get("OGR_DRIVER_PATH"))
    if given is None:
        (scratch / "defaults").mkdir()
        for series, folder in default_folders(command).items():
            (scratch / "defaults" / series).symlink_to(folder)
        folders.append(str(scratch / "defaults"))
    elif given.lower() != "disable":
        folders.append(given)
    return ":".join(folders)
