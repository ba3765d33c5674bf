"""Writes a georeferenced VRT for a pixel function, or a chain of them.

    gdal-cuda vrt 'gaussian(sigma=2)' dem.tif smooth.vrt
    gdal-cuda vrt 'gray | gaussian(sigma=1.5) | sobel' photo.tif edges.vrt
    gdal-cuda vrt norm_diff -b 4 -b 3 scene.tif ndvi.vrt
    gdal-cuda vrt 'expression(B1 - B2 > 10, type=Byte)' after.tif before.tif change.vrt

The inputs' bands, without alpha, are numbered through. expression combines all of them, gray three
and norm_diff two. Any other function is applied to each band.

Every function also takes type= and nodata= for its result. The default is Float32 with NaN as
nodata, or Float64 for sources that need it; gray and gamma keep their source's type and nodata.
"""

from __future__ import annotations

import argparse
import copy
import os
import re
import tempfile
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, parse, tostring

from gdal_cuda import gdals, plugin
from gdal_cuda.steps import FUNCTIONS, Step, parse_chain

GEOREFERENCING = ("SRS", "GeoTransform", "GCPList", "Metadata[@domain='RPC']")
FITS_FLOAT32 = ("Byte", "Int8", "UInt16", "Int16", "Float16", "Float32")
# Each step's VRT stands inside the next one's, and GDAL follows about thirty.
MOST_STEPS = 25


@dataclass(frozen=True)
class Band:
    file: Element  # its SourceFilename
    number: str
    data_type: str
    nodata: str | None
    masked_by: Band | None  # without a nodata value: the band whose mask says what is missing


@dataclass
class Raster:
    name: str
    xml: Element
    bands: list[Band]


def element(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = text


def describe(name: str, gdal: gdals.Gdal, variables: dict[str, str], draft: Path) -> Raster:
    """From a VRT that GDAL writes as `draft`, and so with paths that suit that folder."""
    # With no option at all, GDAL would copy a VRT rather than refer to it.
    gdal.run(["gdal_translate", "-of", "VRT", "-mo", "A=1", name, str(draft)], variables)
    xml = parse(draft).getroot()
    elements = xml.findall("VRTRasterBand")
    colours = [each for each in elements if each.findtext("ColorInterp") != "Alpha"] or elements
    has_mask = len(colours) < len(elements) or xml.find(".//MaskBand") is not None
    bands = []
    for each in colours:
        file, nodata = each.findall("*/SourceFilename")[0], each.findtext("NoDataValue")
        file.tail = None
        if file.get("relativeToVRT") != "1" and os.path.exists(file.text or ""):
            file.text = os.path.abspath(file.text or "")
        number, data_type = each.findtext("*/SourceBand", "1"), each.get("dataType", "Byte")
        band = Band(file, number, data_type.replace("UInt8", "Byte"), nodata, None)
        bands.append(replace(band, masked_by=band) if has_mask and nodata is None else band)
    return Raster(name, xml, bands)


def grid_of(raster: Raster) -> dict[str, object]:
    terms = raster.xml.findtext("GeoTransform", "0").split(",")
    return {
        "size": raster.xml.attrib["rasterXSize"] + "x" + raster.xml.attrib["rasterYSize"],
        "origin or pixel size": [f"{float(term):.12g}" for term in terms],
    }


def chosen_bands(rasters: list[Raster], numbers: list[int]) -> list[Band]:
    for raster in rasters[1:]:
        for what, value in grid_of(raster).items():
            if value != grid_of(rasters[0])[what]:
                raise ValueError(f"{raster.name} and {rasters[0].name} differ in {what}")
    bands = [band for raster in rasters for band in raster.bands]
    for number in numbers:
        if not 1 <= number <= len(bands):
            raise ValueError(f"there is no band {number}: the bands are 1 to {len(bands)}")
    return [bands[number - 1] for number in numbers] or bands


def sources_of_each_result(step: Step, bands: list[Band]) -> list[list[Band]]:
    count = FUNCTIONS[step.name] or len(bands)
    if count == 1:
        return [[band] for band in bands]
    if count != len(bands):
        raise ValueError(
            f"{step.name} takes {count} bands, but gets {len(bands)}; -b chooses the inputs' bands"
        )
    return [bands]


def storage_of(step: Step, sources: list[Band]) -> tuple[str, str | None]:
    """The result's type and nodata value."""
    types = {source.data_type for source in sources}
    keeps = step.name in ("gray", "gamma") and len(types) == 1 and not step.data_type
    floats = "Float32" if types <= set(FITS_FLOAT32) else "Float64"
    data_type = step.data_type or (sources[0].data_type if keeps else floats)
    is_float = data_type.startswith("Float")
    if step.nodata is None:
        return data_type, "nan" if is_float else sources[0].nodata if keeps else None
    bits = int(re.sub(r"\D", "", data_type) or 8)
    lowest = -(2 ** (bits - 1)) if data_type.startswith("Int") else 0
    if not is_float and not (step.nodata.is_integer() and 0 <= step.nodata - lowest < 2**bits):
        raise ValueError(
            f"{step.name}: argument 'nodata' is {step.nodata:g}, which is no {data_type}"
        )
    return data_type, f"{step.nodata:.17g}"


def add_source(parent: Element, band: Band, number: str, gaps: tuple[str, str] | None) -> None:
    source = SubElement(parent, "ComplexSource" if gaps else "SimpleSource")
    source.append(copy.copy(band.file))
    element(source, "SourceBand", number)
    if gaps:
        element(source, *gaps)


def gaps_of(source: Band, results_nodata: str | None) -> tuple[str, str] | None:
    """The element that says which pixels are missing, where the plugin's own rule would not."""
    if source.masked_by:
        return "UseMaskBand", "true"
    takes_results = source.nodata is None and results_nodata not in (None, "nan")
    return ("NODATA", "nan") if takes_results else None


def add_band(dataset: Element, step: Step, sources: list[Band]) -> Band:
    """Returns it without a file."""
    data_type, nodata = storage_of(step, sources)
    number = str(len(dataset.findall("VRTRasterBand")) + 1)
    band = SubElement(
        dataset, "VRTRasterBand", dataType=data_type, band=number, subClass="VRTDerivedRasterBand"
    )
    if nodata is not None:
        element(band, "NoDataValue", nodata)
    element(band, "PixelFunctionType", f"cuda_{step.name}")
    if step.arguments:
        SubElement(band, "PixelFunctionArguments", step.arguments)
    for source in sources:
        add_source(band, source, source.number, gaps_of(source, nodata))
    with_gaps = (each.masked_by or each for each in sources if each.masked_by or each.nodata)
    masked_by = next(with_gaps, None) if nodata is None else None
    if masked_by and dataset.find("MaskBand") is None:
        mask = SubElement(SubElement(dataset, "MaskBand"), "VRTRasterBand", dataType="Byte")
        add_source(mask, masked_by, f"mask,{masked_by.number}", None)
    return Band(Element("SourceFilename"), number, data_type, nodata, masked_by)


def empty_like(raster: Raster, parts: tuple[str, ...]) -> Element:
    dataset = Element(
        "VRTDataset", {key: raster.xml.attrib[key] for key in ("rasterXSize", "rasterYSize")}
    )
    dataset.extend(copy.deepcopy(part) for path in parts for part in raster.xml.findall(path))
    return dataset


def chain_xml(steps: list[Step], first: Raster, bands: list[Band]) -> Element:
    """One file holds the chain: GDAL takes the text of a VRT as the name of a source."""
    for step in steps[:-1]:
        results = []
        for sources in sources_of_each_result(step, bands):
            inner = empty_like(first, ("GeoTransform",))
            results.append(add_band(inner, step, sources))
            results[-1].file.text = tostring(inner, "unicode")
        bands = results
    dataset = empty_like(first, GEOREFERENCING)
    for sources in sources_of_each_result(steps[-1], bands):
        add_band(dataset, steps[-1], sources)
    return dataset


def indent(parent: Element, margin: str = "\n") -> None:
    """ElementTree has this only from Python 3.9."""
    for child in parent:
        indent(child, margin + "  ")
        parent.text = child.tail = margin + "  "
    if len(parent):
        parent[-1].tail = margin


def write(arguments: argparse.Namespace, gdal: gdals.Gdal, draft: Path, scratch: Path) -> None:
    steps = arguments.steps
    # Off, the functions run on CPU threads and never wait for CUDA's start.
    variables = {"GDAL_CUDA_MODE": "off", "GDAL_CUDA_REPORT": "", "GDAL_SKIP": ""}
    variables["GDAL_DRIVER_PATH"] = plugin.driver_path("gdal_translate", scratch)
    # GDAL would not mend a relative path inside a chain when it copies the VRT to another folder.
    described = draft if len(steps) == 1 else scratch / draft.name
    rasters = [describe(name, gdal, variables, described) for name in arguments.inputs]
    dataset = chain_xml(steps, rasters[0], chosen_bands(rasters, arguments.bands))
    indent(dataset)
    draft.write_text(tostring(dataset, "unicode") + "\n", "utf-8")
    one_pixel = ["-of", "GTiff", "-srcwin", "0", "0", "1", "1", str(draft), "/vsimem/pixel.tif"]
    gdal.run(["gdal_translate", *one_pixel], variables)


def first_error(errors: str) -> str:
    """In the command's own terms: the VRT that the plugin names is only a draft."""
    found = re.search(r"^ERROR \d+: (?:cuda_)?(.*?)(?: \(in band .*)?$", errors, re.MULTILINE)
    return found[1] if found else errors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = textwrap.fill(f"functions: {', '.join(FUNCTIONS)}", subsequent_indent="  ")
    parser.add_argument("functions", metavar="FUNCTIONS", help="name(argument=value, ...) | ...")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="rasters on one grid")
    parser.add_argument("output", metavar="OUTPUT.vrt", type=Path)
    parser.add_argument(
        "-b",
        "--band",
        dest="bands",
        metavar="N",
        type=int,
        action="append",
        default=[],
        help="takes this band; may be repeated",
    )
    parser.add_argument("--overwrite", action="store_true", help="replaces the output")


def main(arguments: argparse.Namespace) -> int:
    arguments.steps, output = parse_chain(arguments.functions), arguments.output
    if len(arguments.steps) > MOST_STEPS:
        raise ValueError(f"a chain has at most {MOST_STEPS} functions")
    if output.suffix.lower() != ".vrt":
        raise ValueError(f"the output comes last and ends in .vrt, but it is {output}")
    if output.resolve() in [Path(name).resolve() for name in arguments.inputs]:
        raise ValueError(f"{output} is an input too")
    if output.exists() and not arguments.overwrite:
        raise ValueError(f"{output} exists; --overwrite replaces it")
    if not output.parent.is_dir():
        raise ValueError(f"there is no folder {output.parent}")
    # The programs often have more drivers than a wheel.
    usable = gdals.programs() or gdals.packages()
    if not usable:
        raise ValueError(f"{gdals.NONE_FOUND}. {gdals.HOW_TO_GET_ONE}")
    draft = output.parent.resolve() / f".gdal-cuda-{os.getpid()}.vrt"
    try:
        with tempfile.TemporaryDirectory(prefix="gdal-cuda-") as scratch:
            write(arguments, usable[0], draft, Path(scratch))
        draft.replace(output)
    except gdals.CommandError as error:
        raise ValueError(first_error(error.errors)) from None
    finally:
        draft.unlink(missing_ok=True)
    return 0
