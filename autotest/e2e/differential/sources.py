"""Makes a case's source files."""

import functools
import json
import os
from pathlib import Path

import numpy as np
from osgeo import gdal, osr

WEST, NORTH, PIXEL = 500000, 4000000, 30
# Values on which conversions and sums are apt to differ.
SPECKS = {
    "nan": [np.nan],
    "huge": [np.inf, -np.inf, 3.4e38, -3.4e38, 2.0**31, -70000],
    "halves": [0.49999997, -0.49999997, 0.5, -0.5, -1.5, 254.5, 1e-42],
}


@functools.cache
def utm():
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(32611)
    return crs.ExportToWkt()


def source_name(index, source):
    depth = len(source["wrappers"])
    return f"source{index}_{depth}.vrt" if depth else f"source{index}.tif"


def create(name, source, options):
    kind = gdal.GetDataTypeByName(source["type"])
    words = " ".join(options).split()
    dataset = gdal.GetDriverByName("GTiff").Create(
        name, *source["size"], source["bands"], kind, words
    )
    if dataset is None:
        return create(name, source, [])
    x, y = source["shift"]
    dataset.SetGeoTransform([WEST + x * PIXEL, PIXEL, 0, NORTH - y * PIXEL, 0, -PIXEL])
    dataset.SetProjection(utm())
    return dataset


def wrap(name, inner, wrapper):
    """A VRT of a dataset, or of a name. It is in memory if `name` is empty."""
    tool, *options = wrapper.split()
    if tool == "mosaic":
        return gdal.BuildVRT(name, [inner], options=options)
    if tool != "edit":
        tool = gdal.Warp if tool == "warp" else gdal.Translate
        return tool(name, inner, options=["-of", "VRT", *options])
    name = name or "/vsimem/edited.vrt"
    vrt = gdal.Translate(name, inner, options="-of VRT")
    for band in map(vrt.GetRasterBand, range(1, vrt.RasterCount + 1)):
        for key, text in (band.GetMetadata("vrt_sources") or {}).items():
            text = text.replace("SimpleSource", "ComplexSource")
            text = text.replace("</ComplexSource>", options[0] + "</ComplexSource>")
            band.SetMetadataItem(key, text, "vrt_sources")
    return vrt


def make_source(index, source):
    name = f"source{index}.tif"
    traits = dict((trait + " ").split(" ", 1) for trait in source["traits"])
    dataset = create(name, source, source["options"])
    bands = [dataset.GetRasterBand(i + 1) for i in range(source["bands"])]
    noise = np.random.default_rng(source["seed"])
    y, x = np.indices(source["size"][::-1])
    holes = (x // 70 + y // 66 + source["seed"]) % 3 == 0
    blank = float(traits.get("nodata", 0))
    if "alpha" in traits:
        bands[-1].SetColorInterpretation(gdal.GCI_AlphaBand)
    if "palette" in traits:
        table = gdal.ColorTable()
        table.CreateColorRamp(0, (0, 90, 255, 255), 255, (255, 30, 0, 255))
        bands[0].SetColorTable(table)
    if "nodata_values" in traits:
        dataset.SetMetadataItem("NODATA_VALUES", " ".join(["0"] * len(bands)))
    for band in bands:
        if "nodata" in traits:
            band.SetNoDataValue(int(blank) if source["type"] == "Int64" else blank)
        if "scale" in traits:
            band.SetScale(0.5)
            band.SetOffset(-3)
    for number, band in enumerate(bands):
        values = (
            110 + 90 * np.sin(x / 17 + number) * np.cos(y / 23) + noise.uniform(-20, 55, x.shape)
        )
        values *= 1 if source["type"] in ("Byte", "Int8") or source["seed"] % 2 else 97
        if "specks" in traits:
            specks = noise.choice(SPECKS[traits["specks"].strip()], x.shape)
            values = np.where(noise.random(x.shape) < 0.02, specks, values)
        band.WriteArray(np.where(holes, blank, values))
    if "mask" in traits:
        gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", traits["mask"].strip())
        if dataset.CreateMaskBand(gdal.GMF_PER_DATASET) == 0:
            bands[0].GetMaskBand().WriteArray(np.where((x + 2 * y) % 150 < 40, 0, 255))
        gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", None)
    del band, bands, dataset
    if "sidecar_nodata" in traits:
        value = f"<NoDataValue>{traits['sidecar_nodata'].strip()}</NoDataValue>"
        last = f'<PAMRasterBand band="{source["bands"]}">{value}</PAMRasterBand>'
        Path(f"{name}.aux.xml").write_text(f"<PAMDataset>{last}</PAMDataset>")
    if "overviews" in traits:
        gdal.Open(name, int("internal" in traits["overviews"])).BuildOverviews("average", [2, 4])
    for depth, wrapper in enumerate(source["wrappers"], 1):
        inner, name = name, f"source{index}_{depth}.vrt"
        wrap(name, inner, wrapper)


def make_inputs(case, folder):
    os.chdir(folder)
    for index, source in enumerate(case["sources"]):
        make_source(index, source)
    ring = [
        [WEST + x, NORTH - y]
        for x, y in [(200, 100), (7000, 900), (5000, 8000), (2500, 3000), (200, 100)]
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32611"}}
    Path("cut.json").write_text(json.dumps({"type": "Polygon", "crs": crs, "coordinates": [ring]}))
    return True
