"""The hooks hold however libgdal was linked, or their whole group is off and says why."""

import ctypes
import mmap
import os
import re
import shutil
import sys
import threading
from pathlib import Path

import pytest
from harness import PLUGIN_DIR, ROOT, Plugin, libgdal_path, make_raster, noise, shell
from isolation import plugin_here
from operations import OPERATIONS, make_source, references
from osgeo import gdal

PR_SET_MDWE, PR_GET_MDWE = 65, 66
LIBC = ctypes.CDLL(None)


def inactive(metadata):
    states = {key: state for key, state in metadata.items() if key.startswith(("HOOKS_", "PATH_"))}
    assert "HOOKS_WARP" in states
    return {key: state for key, state in states.items() if state != "active"}


def own_metadata():
    return gdal.GetDriverByName("CUDA").GetMetadata()


def shown_metadata(folder, **variables):
    text = shell("gdalinfo --format CUDA", folder, GDAL_DRIVER_PATH=PLUGIN_DIR, **variables).stdout
    return dict(re.findall(r"^\s*(\w+)=(.*)$", text, re.M))


def load_late():
    assert not gdal.GetDriverByName("CUDA")
    gdal.SetConfigOption("GDAL_DRIVER_PATH", str(PLUGIN_DIR))
    gdal.AllRegister()


def compile_c(folder, text, flags):
    (folder / "program.c").write_text(text)
    built = shell(f"cc program.c {flags}", folder, LD_PRELOAD="")
    assert built.returncode == 0, built.stderr


@pytest.mark.parametrize("hooks", ["auto", "entries"])
@pytest.mark.parametrize("self_test", ["NO", "YES"])
def test_everything_is_active(tmp_path, hooks, self_test):
    metadata = shown_metadata(tmp_path, GDAL_CUDA_HOOKS=hooks, GDAL_CUDA_SELF_TEST=self_test)
    assert inactive(metadata) == {}
    assert metadata["PATH_COG_LAST_STEP"] == "active"


def run_by_entries():
    assert own_metadata()["HOOKED_BY"] == "entries"
    for reference in references(OPERATIONS):
        reference.assert_done_by(plugin_here("gpu"))


def test_each_operation_by_entries(cuda):
    cuda(run_by_entries, GDAL_CUDA_HOOKS="entries")


def register_among_threads():
    make_source()
    source = Path("source.tif").read_bytes()
    stop, wrong = threading.Event(), []

    def results(number):
        gdal.FileFromMemBuffer(f"/vsimem/{number}.tif", source)
        dataset = gdal.Open(f"/vsimem/{number}.tif")
        warped = gdal.Warp("", dataset, options="-of MEM -r cubic -ts 50 40")
        shrunk = gdal.Translate("", dataset, options="-of MEM -r cubic -outsize 50 40")
        return warped.ReadRaster(), shrunk.ReadRaster()

    def work(number):
        while not stop.is_set():
            started.set()
            if results(number) != want:
                wrong.append(number)

    want, started = results("first"), threading.Event()
    plugin = plugin_here("host")
    with plugin.on():
        threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
        for thread in threads:
            thread.start()
        started.wait()
        # GDALAllRegister() itself is not safe among threads, so this calls the plugin alone.
        library = ctypes.CDLL(libgdal_path())
        entry = ctypes.CDLL(str(PLUGIN_DIR / "gdal_CUDA.so")).gdal_cuda_register_in
        entry(ctypes.c_void_p(library._handle))
        results("last")
        stop.set()
        for thread in threads:
            thread.join()
    assert not wrong and inactive(own_metadata()) == {}
    assert {job["op"] for job in plugin.report() if job["ran"] == "host"} == {"warp", "resample"}


@pytest.mark.parametrize("hooks", ["auto", "entries"])
def test_registering_while_threads_run_gdal(child, hooks):
    child(register_among_threads, GDAL_DRIVER_PATH="disable", GDAL_CUDA_HOOKS=hooks)


def run_without_writable_code():
    assert LIBC.prctl(PR_SET_MDWE, 1, 0, 0, 0) == 0
    (reference,) = references(["warp"])
    plugin = plugin_here("host")
    with plugin.on():
        load_late()
        reference.assert_repeats()
    if own_metadata()["HOOKED_BY"] == "slots":
        plugin.assert_did("warp")
        return
    states = inactive(own_metadata())
    assert states and all("forbids writable code" in state for state in states.values())
    (job,) = plugin.report("warp")
    assert job["ran"] == "stock" and "forbids writable code" in job["reason"]


@pytest.mark.skipif(LIBC.prctl(PR_GET_MDWE, 0, 0, 0, 0) != 0, reason="needs Linux 6.3")
@pytest.mark.parametrize("hooks", ["auto", "entries"])
def test_a_system_that_forbids_writable_code(child, hooks):
    child(run_without_writable_code, GDAL_DRIVER_PATH="disable", GDAL_CUDA_HOOKS=hooks)


def load_over_changed_entry(code, words):
    """The function is put back before anything calls it."""
    function = ctypes.CDLL(libgdal_path()).GDALRegenerateOverviewsEx
    address = ctypes.cast(function, ctypes.c_void_p).value
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    before = ctypes.string_at(address, len(code))
    for text, then in ((code, load_late), (before, None)):
        assert LIBC.mprotect(page, 2 * mmap.PAGESIZE, 7) == 0
        ctypes.memmove(address, text, len(text))
        if then:
            then()
    states = inactive(own_metadata())
    assert list(states) == ["HOOKS_OVERVIEWS"] and words in states["HOOKS_OVERVIEWS"], states
    warp, overviews = references(["warp", "overviews"])
    plugin = plugin_here("host")
    with plugin.on():
        overviews.assert_repeats()
    assert not plugin.report("overview"), "the group's other hook was set"
    warp.assert_done_by(plugin)
    assert words in plugin.report()[0]["inactive"]["HOOKS_OVERVIEWS"]


@pytest.mark.parametrize(
    ("code", "words"),
    [(b"\xe9\0\0\0\0", "has hooked it"), (b"\x0f\xa2\x0f\xa2\x90", "does not know")],
    ids=["a foreign jump", "an unknown prologue"],
)
def test_an_entry_that_cannot_be_hooked(child, code, words):
    child(
        load_over_changed_entry, code, words, GDAL_DRIVER_PATH="disable", GDAL_CUDA_HOOKS="entries"
    )


def test_a_preloaded_function_keeps_its_calls(tmp_path):
    if own_metadata()["HOOKED_BY"] != "slots":
        pytest.skip("this libgdal does not let its functions be replaced")
    compile_c(tmp_path, "int GDALRegenerateOverviewsEx(void) { return 3; }", "-shared -o other.so")
    preload = f"{os.environ.get('LD_PRELOAD', '')} {tmp_path}/other.so"
    states = inactive(shown_metadata(tmp_path, LD_PRELOAD=preload))
    assert sorted(states) == ["HOOKS_OVERVIEWS", "PATH_OVERVIEWS"]
    assert "has hooked it" in states["HOOKS_OVERVIEWS"]


def run_with_two_copies():
    assert inactive(own_metadata()) == {}
    gdal.AllRegister()
    for reference in references():
        reference.assert_done_by(plugin_here("host"))


@pytest.mark.parametrize("hooks", ["auto", "entries"])
def test_a_second_copy_of_the_plugin_does_nothing(child, hooks):
    shutil.copytree(PLUGIN_DIR, child.folder / "copy")
    folders = f"{PLUGIN_DIR}:{child.folder / 'copy'}"
    child(run_with_two_copies, GDAL_DRIVER_PATH=folders, GDAL_CUDA_HOOKS=hooks)


WARP_IN_C = """
#include <gdalwarper.h>
void *volatile taken;
int main(void)
{
    GDALAllRegister();
    taken = GDALCreateCopy, taken = GDALReprojectionTransform, taken = GDALApproxTransform;
    GDALWarpOptions *options = GDALCreateWarpOptions();
    options->hSrcDS = GDALOpen("in.tif", GA_ReadOnly);
    options->hDstDS = GDALOpen("out.tif", GA_Update);
    options->pfnTransformer = GDALGenImgProjTransform;
    options->pTransformerArg =
        GDALCreateGenImgProjTransformer2(options->hSrcDS, options->hDstDS, 0);
    return GDALChunkAndWarpImage(GDALCreateWarpOperation(options), 0, 0, 1100, 1000);
}
"""


def test_a_program_that_is_not_position_independent(tmp_path):
    """Coordinates are fitted only for a transformer that the plugin knows as GDAL's."""
    library = libgdal_path()
    flags = f"-no-pie -fno-pie $(gdal-config --cflags) {library} -Wl,-rpath,{library.parent}"
    compile_c(tmp_path, WARP_IN_C, f"{flags} -Wl,--allow-shlib-undefined")
    make_raster(noise(1, (1, 200, 200), "uint8"), tmp_path / "in.tif")
    shell("gdalwarp -t_srs EPSG:3857 -ts 1100 1000 in.tif out.tif", tmp_path)
    plugin = Plugin("host", tmp_path)
    assert plugin.run("./a.out").returncode == 0
    plugin.assert_did("warp")
    (job,) = plugin.report()
    assert job["fitted_pieces"] > 0 and "inactive" not in job


@pytest.mark.parametrize(
    ("setting", "words"),
    [("GDAL_DRIVER_PATH=disable", "never saw the job"), ("GDAL_CUDA_MODE=off", "MODE=off")],
)
def test_the_demos_benchmark_cannot_pass_idle(tmp_path, setting, words):
    options = f"scene --scale 0.02 --require-work --plugin {PLUGIN_DIR} --env {setting}"
    result = shell(f"{sys.executable} {ROOT}/autotest/benchmark {options}", tmp_path)
    assert result.returncode == 1 and words in result.stdout and "×" not in result.stdout, result
