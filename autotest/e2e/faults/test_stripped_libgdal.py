"""Blocks are read and written past GDAL where libtiff is hidden inside a stripped libgdal."""

import json
import subprocess
import sys

import pytest
from harness import PLUGIN_DIR, ROOT, Plugin, libgdal_path, make_raster, noise, shell

WARP = "gdalwarp -q -r cubic -t_srs EPSG:3857 ../in.tif out.tif"


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """The variables with which a program gets such a libgdal."""
    library = libgdal_path()
    folder = tmp_path_factory.mktemp("stripped")
    if "TIFFGetField" in shell(f"nm -D {library}", folder).stdout:
        pytest.skip("this libgdal links a shared libtiff")
    subprocess.run(["strip", "-o", folder / "libgdal.so", library], check=True)
    return {"LD_PRELOAD": folder / "libgdal.so", "LD_LIBRARY_PATH": library.parent}


@pytest.fixture
def host(tmp_path):
    options = ["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=2"]
    make_raster(noise(1, (3, 700, 900), "uint8") // 4, tmp_path / "in.tif", options=options)
    return Plugin("host", tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        WARP,
        f"{WARP} -co COMPRESS=LZW -co INTERLEAVE=BAND -co BIGTIFF=YES",
        f"{WARP} -co TILED=YES -co COMPRESS=ZSTD -co PREDICTOR=2 -co SPARSE_OK=YES -dstalpha",
        f"{WARP} -co TILED=YES -co COMPRESS=DEFLATE -co ZLEVEL=9",
        f"{WARP} -co TILED=YES -co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR -co JPEG_QUALITY=60",
        f"{WARP} -of COG -co BLOCKSIZE=128",
        f"{WARP} -of COG -co BLOCKSIZE=128 -co COMPRESS=JPEG",
        "cp ../in.tif out.tif && gdaladdo -q -r average out.tif 2 4",
    ],
)
def test_blocks_pass_gdal(host, stripped, command):
    host.assert_command_matches(command, None, **stripped)
    job = host.report()[-1]
    assert job["blocks_read"] > 0 and job["blocks_written"] > 0 and "inactive" not in job, job


def test_a_full_disk_is_an_error(host, stripped):
    command = f"trap '' XFSZ; ulimit -f 300; {WARP.replace('../', '')} -co COMPRESS=LZW"
    result = host.run(command, **stripped)
    assert result.returncode == 1 and "File too large" in result.stderr, result


def test_gdals_own_bytes_are_written_by_gdal(host, stripped):
    command = f"{WARP} -of COG -co COMPRESS=DEFLATE"
    host.assert_command_matches(command, None, GDAL_CUDA_ENCODE="libtiff", **stripped)
    stock, ours = (host.folder / side / "out.tif" for side in ("stock", "plugin"))
    assert stock.read_bytes() == ours.read_bytes()
    assert sorted(host.report()[-1]["inactive"]) == ["PATH_BLOCK_WRITER", "PATH_COG_LAST_STEP"]


def test_without_another_libtiff_the_check_says_what_is_off(tmp_path, stripped):
    """PROJ has loaded the real one, so a preloaded dlopen() denies it."""
    (tmp_path / "deny.c").write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <string.h>\n"
        "void *dlopen(const char *name, int flags) {\n"
        '    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");\n'
        '    return name && strstr(name, "libtiff") ? 0 : real(name, flags);\n}\n'
    )
    assert shell("cc -shared -fPIC -o deny.so deny.c", tmp_path).returncode == 0
    variables = {**stripped, "LD_PRELOAD": f"{stripped['LD_PRELOAD']} {tmp_path}/deny.so"}
    check = f"{sys.executable} {ROOT}/gdalplugin/apps/gdal_cuda_check.py --json --gpu-only"
    said = shell(check, tmp_path, GDAL_DRIVER_PATH=PLUGIN_DIR, **variables).stdout
    slower = [each for each in json.loads(said)["findings"] if each["topic"] == "slower"]
    assert len(slower) == 3 and all("stripped" in each["detail"] for each in slower)
