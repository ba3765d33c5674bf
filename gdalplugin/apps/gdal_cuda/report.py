"""Shows a file that GDAL_CUDA_REPORT named as a table: what ran where, and why.

GDAL_CUDA_REPORT=report.jsonl python3 script.py
gdal-cuda report report.jsonl
"""

from __future__ import annotations

import argparse
import json
import sys
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Iterable

from gdal_cuda.advice import CHECK, advice_for

PLACES = {"gpu": "GPU", "host": "CPU threads", "stock": "stock GDAL"}
STAGES = {
    "start": "CUDA's start",
    "read": "read",
    "coordinates": "coordinates",
    "kernel": "kernels",
    "write": "write",
}
COUNTERS = {
    "tiles_decoded_on_gpu": "JPEG 2000 tiles decoded on the GPU",
    "verified": "Values compared with stock's",
    "different": "VALUES THAT DIFFERED FROM STOCK'S",
}
MOST_NOTES = 8
NO_JOBS = """\
The plugin sees warps, resampled reads, overviews, copies, web tiles and pixel functions. Plain
reads, vectors and other algorithms stay with GDAL. If you expected a job, run `gdal-cuda check`,
and see that the program does not set GDAL_DRIVER_PATH or GDAL_CUDA_REPORT itself."""


@dataclass
class Line:
    """What one job did of one operation."""

    job: object
    work: str
    place: str
    reason: str
    pixels: int
    stock_pixels: int
    seconds: float
    stages: dict[str, float]
    stock_seconds: float | None  # the estimate, where it compares with `seconds`
    counters: dict[str, int]
    slower: list[tuple[str, str]]  # each with what to do


def parse_line(item: dict[str, Any], number: int) -> Line:
    method, pixels = item.get("method", ""), int(item["pixels"])
    compares = "estimate" in item and "verified" not in item  # which includes stock's run
    slower = [(f"{key} is off: {why}", CHECK) for key, why in item.get("inactive", {}).items()]
    if why := item.get("serial_read"):
        slower.append((f"one thread read the source: {why}", advice_for(why, "")))
    return Line(
        job=str(item.get("job", number)),
        work=f"{item['op']} {method.lower()}".strip(),
        place=PLACES[item["ran"]],
        reason=str(item["reason"]),
        pixels=pixels,
        stock_pixels=int(item["stock_pixels"]),
        seconds=float(item["seconds"]["total"]),
        stages={stage: float(item["seconds"][stage]) for stage in STAGES},
        stock_seconds=float(item["estimate"]["stock"]) if compares else None,
        counters={key: int(item.get(key, 0)) for key in COUNTERS},
        slower=slower if pixels else [],
    )


def parse(texts: Iterable[bytes]) -> tuple[list[Line], list[int]]:
    """The lines, and the numbers of those that are none, as a killed process may leave."""
    lines, damaged = [], []
    for number, text in enumerate(texts, 1):
        try:
            if text.strip():
                lines.append(parse_line(json.loads(text), number))
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            damaged.append(number)
    if damaged and not lines:
        raise ValueError(f"line {damaged[0]} is no line of a gdal-cuda report, nor is any other")
    return lines, damaged


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def what_ran_where(lines: list[Line]) -> list[str]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.work, line.place].append(line)
    # An operation that ran inside another has no time of its own.
    timed_as = {line.job: line.work.split()[0] for line in lines if line.seconds}
    rows = [("Work", "Ran on", "Jobs", "Megapixels", "Seconds")]
    for (work, place), group in groups.items():
        pixels = sum(line.pixels + line.stock_pixels for line in group)
        seconds = sum(line.seconds for line in group)
        outer = None if seconds or not pixels else timed_as.get(group[0].job)
        shown = f"in {outer}" if outer else f"{seconds:.2f}"
        rows.append((work, place, f"{len(group):,}", f"{pixels / 1e6:,.2f}", shown))
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>>", widths))
        for row in rows
    ]


def totals(lines: list[Line]) -> list[str]:
    taken = [line for line in lines if line.pixels]
    if not taken:
        return []
    stages = {name: sum(line.stages[stage] for line in taken) for stage, name in STAGES.items()}
    times = ", ".join(f"{name} {seconds:.2f}" for name, seconds in stages.items() if seconds)
    sentences = [f"Seconds by stage, added up over threads: {times}"] if times else []
    beyond_stock = {line.job for line in lines if " cuda_" in line.work}
    gains = [
        (line.stock_seconds - line.seconds) * line.pixels / (line.pixels + line.stock_pixels)
        for line in taken
        if line.stock_seconds is not None and line.job not in beyond_stock
    ]
    if gains:
        saved = f"about {sum(gains):,.1f} s" if sum(gains) >= 0.05 else "none"
        sentences.append(f"Estimated time saved: {saved} (the estimate of stock's time errs low)")
    for key, name in COUNTERS.items():
        if count := sum(line.counters[key] for line in lines):
            sentences.append(f"{name}: {count:,}")
    return sentences


def notes(heading: str, counts: Counter[tuple[str, str]]) -> list[str]:
    text = [heading] if counts else []
    for (what, advice), count in counts.most_common(MOST_NOTES):
        text += textwrap.wrap(
            f"{count:,} x {what}", 100, initial_indent="  ", subsequent_indent="    "
        )
        text += [f"    -> {advice}"] if advice else []
    if len(counts) > MOST_NOTES:
        text.append(f"  and {counted(len(counts) - MOST_NOTES, 'rarer reason')}")
    return text


def table(texts: Iterable[bytes], wall_seconds: float | None = None) -> str:
    lines, damaged = parse(texts)
    title = f"gdal-cuda saw {counted(len({line.job for line in lines}), 'job')}"
    title += "." if wall_seconds is None else f" in a run of {wall_seconds:.2f} s."
    if not lines:
        return f"{title}\n{NO_JOBS}"
    to_stock = Counter(
        (f"{line.work}: {line.reason or 'no reason was given'}", advice_for(line.reason))
        for line in lines
        if line.stock_pixels or (line.reason and not line.pixels)
    )
    on_cpu = Counter(
        (f"{line.work}: {line.reason}", advice_for(line.reason))
        for line in lines
        if line.place == PLACES["host"] and line.reason and not line.stock_pixels
    )
    parts = [
        [title],
        what_ran_where(lines),
        totals(lines),
        notes("Left to stock GDAL:", to_stock),
        notes("On CPU threads, not the GPU:", on_cpu),
        notes("Slower than it could be:", Counter(each for line in lines for each in line.slower)),
        [f"Left out {counted(len(damaged), 'damaged line')}, first line {damaged[0]}."]
        if damaged
        else [],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the report, or - for standard input")


def main(arguments: argparse.Namespace) -> int:
    with open(sys.stdin.fileno() if arguments.file == "-" else arguments.file, "rb") as file:
        print(table(file))
    return 0
