"""Prints the benchmark's results as Markdown tables, and draws them as an SVG chart.

    python3 autotest/benchmark/chart.py results.json --svg docs/performance.svg

Given several files, it takes each figure from the last one that has it.
"""

import argparse
import json
import math
from pathlib import Path

from bench import Result
from jobs import JOBS
from summary import match_text, seconds_text, speed_up

STAGES = ("start", "read", "coordinates", "kernel", "write")
BARS = {
    "typed": ("stock as typed", "#b8bec6"),
    "tuned": ("stock on all cores", "#5b6775"),
    "no GPU": ("plugin, no GPU", "#8fc3ee"),
    "plugin": ("plugin", "#1a7fd4"),
}
COLUMNS = (*BARS, "floor")
FLOOR_COLOUR = "#d9480f"
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 860, 120, 130, 44, 10, 9


def merge(paths: list[Path]) -> dict[str, Result]:
    results: dict[str, Result] = {}
    for path in paths:
        for name, result in json.loads(path.read_text())["results"].items():
            if "error" not in result:
                results.setdefault(name, {}).update(result)
    return results


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def times_table(results: dict[str, Result]) -> str:
    rows = []
    for name, result in results.items():
        times = [seconds_text(result[way]) if way in result else "" for way in COLUMNS]
        ratio = speed_up(result)
        rows.append(
            [
                name,
                *times,
                f"{ratio:.3g}×" if ratio else "",
                result.get("ran", ""),
                match_text(result),
            ]
        )
    return table(["Job", *(f"{way} s" for way in COLUMNS), "gain", "ran on", "output"], rows)


def stages_table(results: dict[str, Result]) -> str:
    memory = ("resident_mib", "heap_mib", "device_mib")
    rows = [
        [
            name,
            *(f"{result['stages'].get(stage, 0):.2f}" for stage in STAGES),
            *(str(result.get(key, "")) for key in memory),
        ]
        for name, result in results.items()
        if result.get("ran", "stock") != "stock"
    ]
    return table(["Job", *STAGES, "resident MiB", "heap MiB", "device MiB"], rows)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def chart(results: dict[str, Result]) -> str:
    """Bars on a logarithmic axis, so that equal gains look equal."""
    times = [result[way] for result in results.values() for way in COLUMNS if way in result]
    low, high = math.floor(math.log10(min(times) / 1.2)), math.log10(max(times))
    bars = [[way for way in BARS if way in result] for result in results.values()]
    bottom = TOP + sum(BAR * len(ways) + GAP for ways in bars)

    def place(seconds: float) -> float:
        return LEFT + (math.log10(seconds) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    shapes = [box(0, 0, WIDTH, bottom + 28, "white")]
    has_floors = any("floor" in result for result in results.values())
    legend = [BARS[way] for way in BARS if any(way in ways for ways in bars)]
    legend += [("floor", FLOOR_COLOUR)] * has_floors
    for index, (label, colour) in enumerate(legend):
        shapes += [
            box(LEFT + 140 * index, 14, BAR, BAR, colour),
            text(LEFT + 140 * index + 16, 24, label),
        ]
    shapes.append(text(WIDTH - 12, 24, "gain", 'text-anchor="end" font-weight="bold"'))
    for exponent in range(low, math.floor(high) + 1):
        x = place(10.0**exponent)
        shapes.append(box(x, TOP - 6, 1, bottom - TOP + 6, "#e3e6ea"))
        shapes.append(text(x, bottom + 16, f"{10.0**exponent:g} s", 'text-anchor="middle"'))
    y = TOP
    for (name, result), ways in zip(results.items(), bars):
        middle = y + BAR * len(ways) / 2 + 4
        shapes.append(text(LEFT - 10, middle, name, 'text-anchor="end"'))
        for way in ways:
            end = place(result[way])
            shapes.append(box(LEFT, y, end - LEFT, BAR - 1, BARS[way][1]))
            shapes.append(text(end + 4, y + 8, seconds_text(result[way]), 'font-size="10"'))
            y += BAR
        if "floor" in result:
            shapes.append(box(place(result["floor"]) - 1, y - BAR, 3, BAR + 2, FLOOR_COLOUR))
        y += GAP
        if ratio := speed_up(result):
            shapes.append(
                text(WIDTH - 12, middle, f"{ratio:.1f}×", 'text-anchor="end" font-weight="bold"')
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path, help="from the benchmark's --json")
    parser.add_argument("--svg", type=Path, help="draws the file-to-file jobs here")
    parser.add_argument("--without-gpu", type=Path, help="results of a run that saw no GPU")
    arguments = parser.parse_args()
    results = merge(arguments.files)
    for name, result in merge([arguments.without_gpu] if arguments.without_gpu else []).items():
        if name in results and result.get("ran") == "host":
            results[name]["no GPU"] = result["plugin"]
    jobs = {job.name: results[job.name] for job in JOBS if job.name in results}
    print(times_table(results), stages_table(jobs), sep="\n", end="")
    if arguments.svg:
        arguments.svg.write_text(chart(jobs))


if __name__ == "__main__":
    main()
