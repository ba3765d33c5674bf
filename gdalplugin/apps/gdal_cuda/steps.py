"""Reads a chain of pixel functions, such as `gray | gaussian(sigma=2)`."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

# Each with the number of bands that it combines, or None for any. The plugin checks the arguments.
FUNCTIONS = {
    "expression": None,
    "gray": 3,
    "norm_diff": 2,
    "linear": 1,
    "gamma": 1,
    "threshold": 1,
    "convolve": 1,
    "gaussian": 1,
    "sobel": 1,
    "laplacian": 1,
    "focal": 1,
    "texture": 1,
    "row_weighted_sum": 1,
    "row_scan": 1,
}
TYPES = [
    "Byte",
    "Int8",
    "UInt16",
    "Int16",
    "UInt32",
    "Int32",
    "UInt64",
    "Int64",
    "Float16",
    "Float32",
    "Float64",
]
NAMED = re.compile(r"\s*([A-Za-z_]\w*)\s*=(?!=)(.*)", re.DOTALL | re.ASCII)


@dataclass
class Step:
    name: str
    arguments: dict[str, str]
    data_type: str | None
    nodata: float | None


def split_outside_brackets(text: str, separators: str) -> list[str]:
    parts, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if depth < 0:
            break
        if depth == 0 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    if depth:
        raise ValueError(f"the brackets do not match in '{text}'")
    return parts


def parse_arguments(function: str, text: str) -> dict[str, str]:
    """A comma that no `name=` follows belongs to a list, such as a kernel."""
    pairs: list[list[str]] = []
    for part in split_outside_brackets(text, ",") if text.strip() else []:
        if named := NAMED.fullmatch(part):
            pairs.append([named[1].lower(), named[2]])
        elif pairs:
            pairs[-1][1] += "," + part
        elif function == "expression":
            pairs.append(["expression", part])
        else:
            raise ValueError(f"{function}: argument '{part.strip()}' must be written name=value")
    arguments = {}
    for name, value in pairs:
        if name in arguments:
            raise ValueError(f"{function}: argument '{name}' is given twice")
        arguments[name] = re.sub(r"""^(['"])(.*)\1$""", r"\2", value.strip(), flags=re.DOTALL)
        if not arguments[name]:
            raise ValueError(f"{function}: argument '{name}' has no value")
    return arguments


def parse_step(text: str) -> Step:
    found = re.fullmatch(r"\s*(?:cuda_)?(\w+)\s*(?:\((.*)\))?\s*", text, re.DOTALL | re.IGNORECASE)
    name = found[1].lower() if found else text.strip()
    if not found or name not in FUNCTIONS:
        close = difflib.get_close_matches(name, FUNCTIONS, 1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(FUNCTIONS)}"
        raise ValueError(f"'{name}' is no pixel function; {hint}")
    arguments = parse_arguments(name, found[2] or "")
    wanted, nodata = arguments.pop("type", ""), arguments.pop("nodata", None)
    data_type = {each.lower(): each for each in TYPES}.get(wanted.lower().replace("uint8", "byte"))
    if wanted and not data_type:
        raise ValueError(
            f"{name}: argument 'type' is '{wanted}', but must be one of {', '.join(TYPES)}"
        )
    try:
        return Step(name, arguments, data_type, None if nodata is None else float(nodata))
    except ValueError:
        raise ValueError(f"{name}: argument 'nodata' is '{nodata}', but must be a number") from None


def parse_chain(text: str) -> list[Step]:
    return [parse_step(part) for part in split_outside_brackets(text, "|!")]
