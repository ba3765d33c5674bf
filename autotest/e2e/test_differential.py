"""A short, seeded run of the differential test."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PLUGIN_DIR, ROOT, require_driver, shell

CASES = 40


def run_differential(plugin, options):
    """Returns how many cases passed."""
    program = f"{sys.executable} {ROOT}/autotest/e2e/differential"
    run = shell(f"{program} --plugin {PLUGIN_DIR} --mode {plugin.mode} {options}", plugin.folder)
    assert run.returncode == 0, run.stdout + run.stderr
    return int(run.stdout.splitlines()[-1].split()[0])


@pytest.mark.parametrize(
    "family", ["warp", "translate", "overviews", "calls", "update", "mosaic", "copy", "chain"]
)
def test_random_cases_match_stock(plugin, family):
    assert run_differential(plugin, f"--family {family} --cases {CASES}") >= CASES // 3


def test_a_mosaic_into_a_geopackage(plugin):
    require_driver("GPKG")
    plain = {"type": "Byte", "bands": 4, "options": [], "traits": [], "wrappers": []}
    sources = [
        {**plain, "size": [257, 262], "shift": [0, 0], "seed": 174},
        {**plain, "size": [256, 257], "shift": [-94, 2], "seed": 88},
        {**plain, "size": [343, 56], "shift": [131, -25], "seed": 223},
        {**plain, "size": [5, 4], "shift": [-64, 120], "seed": 370, "traits": ["alpha"]},
    ]
    step = {"do": "warp", "target": "out.gpkg", "options": ["-wo SKIP_NOSOURCE=NO"]}
    case = json.dumps({"sources": sources, "steps": [step], "config": []})
    assert run_differential(plugin, f"--no-shrink --replay '{case}'") == 1


def copy_of(kind, bands, size, seed, wrapper, options):
    source = {"type": kind, "bands": bands, "size": size, "shift": [0, 0], "seed": seed}
    source |= {"options": [], "traits": [], "wrappers": [wrapper]}
    step = {"do": "translate", "target": "out.tif", "options": [f"-srcwin 3 5 100 90 {options}"]}
    return {"sources": [source], "steps": [step], "config": []}


@pytest.mark.parametrize(
    "case",
    [
        copy_of(
            "Int16",
            1,
            [239, 64],
            232,
            "translate -a_nodata 50",
            "-b 1 -b mask -co COMPRESS=DEFLATE",
        ),
        copy_of("CFloat32", 3, [64, 64], 732, "translate -ot Int16", "-r cubic -outsize 256 264"),
    ],
    ids=["an empty swath of several bands", "NaN into Int16"],
)
def test_rare_cases(case):
    command = [sys.executable, Path(__file__).with_name("differential"), "--no-shrink"]
    result = subprocess.run(
        [*command, "--replay", json.dumps(case)], capture_output=True, text=True
    )
    assert result.stdout.endswith("1 passed, 0 failed\n"), result.stdout
