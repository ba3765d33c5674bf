"""Runs a case on both sides, and shrinks one that fails."""

import copy
import shutil
import tempfile
from pathlib import Path

from differences import differences
from sources import make_inputs
from steps import add_files, run_case
from worker import Worker

STOCK_RETRIALS = 20  # some of its races go either way equally often
STEP_LISTS = ("calls", "options", "config", "joins", "wrappers", "stages")
RESOURCES = ("GDAL_NUM_THREADS=", "GDAL_CACHEMAX=", "-co NUM_THREADS=", "--co NUM_THREADS=")


class Judge:
    def __init__(self, plugin_folder, mode, failing):
        self.stock, self.plugin = Worker(), Worker(plugin_folder)
        self.mode, self.failing = mode, failing

    def refresh(self):
        self.stock.stop()
        self.plugin.stop()

    def compare(self, case, doubts_stock):
        """The differences, or a text that says why there is no verdict; and whether the plugin
        did some of the work."""
        with tempfile.TemporaryDirectory(prefix="differential") as top:
            inputs = Path(top, "inputs")
            inputs.mkdir()

            def run(worker, case=case):
                folder = shutil.copytree(inputs, Path(tempfile.mkdtemp(dir=top), "files"))
                seen = worker(run_case, case, folder, self.mode)
                return (
                    seen if isinstance(seen, str) else self.stock(add_files, seen, folder, inputs)
                )

            if self.stock(make_inputs, case, inputs) is not True:
                return "no inputs", False
            if doubts_stock:
                self.refresh()  # GDAL reads some options once in a process
            stock = run(self.stock)
            if isinstance(stock, str):
                return "stock crashed", False
            ours = run(self.plugin)
            found = differences(stock, ours)
            failures = found.keys() & self.failing
            for _ in range(STOCK_RETRIALS if failures and doubts_stock else 0):
                if differences(stock, run(self.stock)).keys() & failures:
                    return "stock varies", False
            if failures and doubts_stock and without_resources(case) != case:
                self.refresh()
                plain = run(self.stock, without_resources(case))
                if isinstance(plain, dict) and not differences(plain, ours).keys() & self.failing:
                    return "stock gives our result without its threads or small cache", False
            return found, isinstance(ours, str) or ours["worked"]

    def __call__(self, case):
        """Old processes are quicker. A difference counts if it shows in fresh ones too."""
        found, worked = self.compare(case, doubts_stock=False)
        suspect = isinstance(found, str) or found.keys() & self.failing
        if suspect or "DISCARD_LSB" in str(case):  # the plugin remembers that option
            self.refresh()
        return self.compare(case, doubts_stock=True) if suspect else (found, worked)

    def shrink(self, case, kind):
        for path, entry in sorted(removals(case), key=lambda removal: removal[0] == ("steps",)):
            trial = copy.deepcopy(case)
            if entry in list_at(trial, path):
                list_at(trial, path).remove(entry)
                self.refresh()
                found, _ = self.compare(trial, doubts_stock=False)
                case = trial if isinstance(found, dict) and kind in found else case
        return case


def without_resources(case):
    plain = copy.deepcopy(case)
    for path, entry in removals(case):
        if isinstance(entry, str) and entry.startswith(RESOURCES):
            list_at(plain, path).remove(entry)
    return plain


def list_at(case, path):
    for key in path:
        case = case[key]
    return case


def removals(case):
    """Each thing that the case might do without, and the path of its list."""
    paths = [("config",), ("steps",)]
    for i in range(len(case["sources"])):
        paths += [("sources", i, key) for key in ("wrappers", "traits", "options")]
    for i, step in enumerate(case["steps"]):
        paths += [("steps", i, key) for key in step if key in STEP_LISTS]
    return [(path, entry) for path in paths for entry in list_at(case, path)]
