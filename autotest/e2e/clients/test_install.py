"""Each way of installing gives a plugin that runs gdalwarp from outside the checkout."""

import pytest
from environments import succeed
from harness import PLUGIN_DIR, ROOT, Plugin, shell
from operations import make_source

pytestmark = pytest.mark.slow
BUILD = PLUGIN_DIR.parent
WARP = "gdalwarp -r cubic -t_srs EPSG:3857 ../source.tif out.tif"


def assert_works(folder, prefix, plugins="lib/gdalplugins"):
    make_source(folder / "source.tif")
    Plugin("host", folder).assert_command_matches(WARP, "warp", GDAL_DRIVER_PATH=prefix / plugins)
    advice = shell(f"{prefix}/bin/gdal-cuda-check --gpu-only", folder).stdout
    assert f"export GDAL_DRIVER_PATH={prefix / plugins}:" in advice
    table = succeed(f"{prefix}/bin/gdal-cuda run -- {WARP} -overwrite 2>&1", folder / "plugin")
    assert "gdal-cuda saw 1 job" in table
    succeed(f"{prefix}/bin/gdal-cuda vrt sobel source.tif edges.vrt", folder)
    assert not list(prefix.rglob("__pycache__"))
    needed = succeed(f"objdump -p {prefix / plugins}/gdal_CUDA.so | grep -E 'NEEDED|PATH'", folder)
    assert not any(name in needed for name in ("cuda", "gdal", "PATH")), needed


def test_the_archive_works_wherever_it_is_unpacked(tmp_path):
    succeed(f"cpack --config {BUILD}/CPackConfig.cmake -G TGZ -B . && mkdir anywhere", tmp_path)
    succeed("tar xf gdal-cuda-*.tar.gz --strip-components=1 -C anywhere", tmp_path)
    assert_works(tmp_path, tmp_path / "anywhere")


def test_the_deb(tmp_path):
    succeed(
        f"cpack --config {BUILD}/CPackConfig.cmake -G DEB -B . && dpkg-deb -x *.deb root", tmp_path
    )
    depends = succeed("dpkg-deb --field *.deb Depends", tmp_path)
    assert {each.split()[0] for each in depends.split(",")} == {"gdal-bin", "python3", "libc6"}
    assert_works(tmp_path, tmp_path / "root/usr", "lib/x86_64-linux-gnu/gdalplugins")


def test_the_default_is_gdals_own_folder(tmp_path):
    succeed(f"DESTDIR={tmp_path}/root cmake --install {BUILD}", tmp_path)
    (installed,) = (tmp_path / "root").rglob("gdal_CUDA.so")
    folder = "/" / installed.parent.relative_to(tmp_path / "root")
    assert list(folder.parent.glob("libgdal.so*")) and folder.name == "gdalplugins"


def test_a_clone_under_a_prefix(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    quick = "-DGDAL_CUDA_WITH_NVCC=OFF -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Debug"
    succeed(f"git clone -q file://{ROOT} clone && cmake -S clone -B clone/build {quick}", tmp_path)
    succeed("cmake --build clone/build --parallel 2", tmp_path)
    succeed(f"cmake --install clone/build --prefix {tmp_path}/prefix && rm -rf clone", tmp_path)
    assert_works(tmp_path, tmp_path / "prefix")
