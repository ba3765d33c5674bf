"""A short, seeded run of the differential test."""

import sys

import pytest
from harness import PLUGIN_DIR, ROOT, shell

CASES = 40


@pytest.mark.parametrize("family", ["warp", "translate", "overviews", "calls", "update", "mosaic"])
def test_random_cases_match_stock(plugin, family):
    options = f"--plugin {PLUGIN_DIR} --mode {plugin.mode} --family {family} --cases {CASES}"
    run = shell(f"{sys.executable} {ROOT}/autotest/e2e/differential {options}", plugin.folder)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(run.stdout.splitlines()[-1].split()[0]) >= CASES // 3, run.stdout
