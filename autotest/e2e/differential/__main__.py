"""Compares the plugin with stock GDAL on random commands, options, sources and call sequences.

    python3 autotest/e2e/differential --seed 7 --cases 3000
    python3 autotest/e2e/differential --replay '{"sources": ...}'

Each case runs in a process with the plugin and in one without, which then reads every file that
either left. A failure is shrunk, and printed for --replay. A case passes only if the plugin did
some of the work. The status is 1 if one failed, or none passed.
"""

import argparse
import collections
import json
import os
import sys
from pathlib import Path

os.environ["GDAL_DRIVER_PATH"] = "disable"
os.environ["GDAL_THRESHOLD_MIN_TILES_PER_JOB"] = "4"  # so that small pyramids get workers
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from cases import FAMILIES, Draw
from differences import FAILURES, NOTES
from judge import Judge
from osgeo import gdal

BUILT_PLUGIN = Path(__file__).resolve().parents[3] / "build/gdalplugins"
CASES_PER_PROCESS = 50


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="differential",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--plugin", type=Path, default=os.environ.get("GDAL_CUDA_PLUGIN_DIR", BUILT_PLUGIN))
    add("--mode", default="host", help="GDAL_CUDA_MODE for the plugin's side")
    add("--seed", type=int, default=1)
    add("--cases", type=int, default=100)
    add("--first", type=int, default=0, help="the number of the first case")
    add("--family", choices=sorted(set(FAMILIES)), help="draws only this kind of case")
    add("--strict", nargs="*", default=[], choices=NOTES, help="further differences that fail")
    add("--no-shrink", action="store_true")
    add("--replay", type=json.loads, help="runs this one case")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    failing = [*FAILURES, *arguments.strict]
    judge = Judge(arguments.plugin.resolve(), arguments.mode, set(failing))
    counts = collections.Counter()
    for number in range(
        arguments.first, arguments.first + (1 if arguments.replay else arguments.cases)
    ):
        name = f"seed {arguments.seed} case {number}"
        case = arguments.replay or Draw(f"{arguments.seed}/{number}").case(arguments.family)
        if number % CASES_PER_PROCESS == 0:
            judge.refresh()
        found, worked = judge(case)
        if isinstance(found, str):
            counts[found] += 1
            print(f"{name}: {found}", flush=True)
            continue
        worst = next((kind for kind in failing if kind in found), None)
        counts["failed" if worst else "passed" if worked else "left to stock"] += 1
        counts.update(f"differ in {kind}" for kind in found)
        if worst:
            shown = case if arguments.no_shrink else judge.shrink(case, worst)
            print(f"FAILED {name}: {found}\n  {json.dumps(shown)}", flush=True)
    passed, failed = counts.pop("passed", 0), counts.pop("failed", 0)
    print(
        f"GDAL {gdal.__version__}:", "; ".join(f"{n} {what}" for what, n in sorted(counts.items()))
    )
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
