"""The rules of docs/architecture.md that a compiler does not enforce."""

import collections
import re

from harness import ROOT

LAYERS = ["support", "gdal", "backend", "job", "pipeline", "io", "engine", "ops", "vrt", "hooks"]
PLUGIN = {path: path.read_text() for path in (ROOT / "gdalplugin").rglob("*.[ch]")}
KERNELS = {path: path.read_text() for path in (ROOT / "cuda").rglob("*.*")}


def layer_of(folder):
    return LAYERS.index(folder) if folder in LAYERS else len(LAYERS)


def files_with(pattern):
    return {
        str(path.relative_to(ROOT / "gdalplugin"))
        for path, text in PLUGIN.items()
        if path.suffix == ".c" and re.search(pattern, text, re.MULTILINE)
    }


def test_includes_run_one_way():
    for path, text in PLUGIN.items():
        own = layer_of(path.relative_to(ROOT / "gdalplugin").parts[0])
        for folder in re.findall(r'#include "gdalplugin/([^/"]+)', text):
            assert layer_of(folder) <= own, f"{path} includes from {folder}"
    assert not [path for path, text in KERNELS.items() if '#include "gdalplugin' in text]


def test_only_the_call_stack_and_a_message_are_kept_by_thread():
    assert files_with("_Thread_local") == {"gdal/call_stack.c", "backend/cuda_driver.c"}


def test_no_two_types_share_a_name():
    names = collections.Counter(
        name
        for text in (PLUGIN | KERNELS).values()
        for name in re.findall(r"^(?:typedef (?:struct|enum|union) \{.*)?\} (\w+);", text, re.M)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_one_place_begins_a_job_and_one_runs_it():
    assert files_with(r"^ +job_begin\(") == {"engine/offer.c"}
    # These plan on the lanes, or copy encoded blocks. They compute no pixel.
    helpers = {"ops/warp/source_windows.c", "hooks/dataset_warp.c", "hooks/cog_store.c"}
    assert files_with(r"^ +.*pipeline_run\(") == {"engine/outputs.c", *helpers}
