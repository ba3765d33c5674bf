"""Writes the examples of pixel-functions.md, with their input, and draws their results.

GDAL_DRIVER_PATH=build/gdalplugins python3 docs/pixel-functions/draw.py FOLDER

The VRTs, rasters and pictures go to FOLDER. Copy the pictures here after changing an example.
"""

import re
import sys
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

PAGE = Path(__file__).resolve().parent.with_suffix(".md")
EXAMPLE = re.compile(r"\(pixel-functions/([\w-]+)\.png\)\n\n```xml\n(.*?)```", re.DOTALL)
WIDTH, HEIGHT = 192, 128


def landscape() -> np.ndarray:
    """Red, green, blue and near infrared: fields, a forest, a lake and a road."""
    y, x = np.indices((HEIGHT, WIDTH))
    colours = np.array(
        [
            (196, 176, 120, 140),
            (120, 160, 80, 210),
            (150, 116, 84, 110),
            (50, 96, 56, 180),
            (40, 84, 140, 24),
            (222, 220, 214, 170),
        ]
    )
    cover = ((x + y // 3) // 40 + (y + 200 - x // 6) // 36) % 3
    cover[x + 8 * np.sin(y / 9) > 132] = 3
    cover[np.hypot((x - 52) / 1.5, y - 88) + 2 * np.sin(x / 5) < 23] = 4
    cover[abs(y - 22 - x / 4 - 7 * np.sin(x / 26)) < 1.6] = 5
    grain = np.random.RandomState(1).uniform(-1, 1, cover.shape)
    roughness = np.array([7, 10, 3, 38, 1, 2])[cover] * grain
    furrows = 12 * (cover == 2) * (x // 2 % 2)
    return np.asarray(colours.T[:, cover] + roughness + furrows).round().astype("uint8")


def save(pixels: np.ndarray, path: Path) -> None:
    with_driver = {".tif": "GTiff", ".png": "PNG"}[path.suffix]
    gdal_array.SaveArray(pixels, str(path), with_driver)


def write_examples(folder: Path) -> list[Path]:
    save(landscape(), folder / "scene.tif")
    save(landscape()[:3], folder / "scene.png")
    distance = np.subtract.outer(np.arange(WIDTH), np.arange(WIDTH))
    closeness = 1 / (1 + abs(distance))
    save(closeness / closeness.sum(1, keepdims=True), folder / "weights.tif")
    paths = []
    for name, xml in EXAMPLE.findall(PAGE.read_text()):
        paths.append(folder / f"{name}.vrt")
        paths[-1].write_text(xml)
    return paths


def picture(vrt: Path) -> np.ndarray:
    """Bytes as they are. Other types are stretched band by band, with nodata in black."""
    pixels = np.asarray(gdal.Open(str(vrt)).ReadAsArray())
    if pixels.dtype == "uint8":
        return pixels
    low, high = np.nanpercentile(pixels, [1, 99], axis=(-2, -1), keepdims=True)
    stretched = np.nan_to_num(255 * (pixels - low) / (high - low))
    return np.asarray(stretched.clip(0, 255).round(), "uint8")


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    gdal.UseExceptions()
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for vrt in write_examples(folder):
        save(picture(vrt), vrt.with_suffix(".png"))


if __name__ == "__main__":
    main()
