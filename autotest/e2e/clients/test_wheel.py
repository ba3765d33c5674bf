"""After pip install in a new virtual environment, Python's GDAL has the plugin by itself."""

import json
import re

import pytest
from environments import CLIENTS, CONDA, installed, succeed
from harness import DOUBLE_DIR, PLUGIN_DIR, ROOT, Plugin, assert_same_dataset, shell
from operations import make_source

pytestmark = pytest.mark.slow
RIO_WARP = f"{CLIENTS}/bin/rio warp source.tif --dst-crs EPSG:3857 --resampling cubic"
DRIVERS = (
    "import os, osgeo.gdal as g; assert 'GDAL_DRIVER_PATH' not in os.environ; "
    "print(*(g.GetDriver(i).ShortName for i in range(g.GetDriverCount())))"
)


def the_wheel():
    (wheel,) = installed(PLUGIN_DIR.parent / "wheel").glob("*.whl")
    return wheel


def install(folder, what, base="/usr/bin/python3", options="", **variables):
    """Returns the environment's Python, and its site-packages."""
    succeed(f"{base} -m venv --without-pip {options} 'new env'", folder)
    python = f"'{folder}/new env/bin/python'"
    succeed(f"{installed(CLIENTS)}/bin/pip --python {python} install {what}", folder, **variables)
    make_source(folder / "source.tif", (3, 600, 700))
    return python, next(folder.glob("new env/lib/*/site-packages"))


def install_with_clients(folder, what, **options):
    """It borrows rasterio and the rest, which spares their download."""
    python, packages = install(folder, what, **options)
    (packages / "clients.pth").write_text(str(next(CLIENTS.glob("lib/*/site-packages"))))
    return python


def assert_rio_warp_runs_on_the_plugin(python, folder):
    plugin = Plugin("host", folder)
    succeed(f"{CLIENTS}/bin/python {RIO_WARP} stock.tif", folder)
    variables = {"GDAL_CUDA_MODE": "host", "GDAL_CUDA_REPORT": plugin.report_path}
    succeed(f"{python} {RIO_WARP} out.tif", folder, **variables)
    plugin.assert_did("warp")
    assert_same_dataset(folder / "stock.tif", folder / "out.tif")


def test_one_file_with_the_kernels_serves_every_python(tmp_path):
    assert the_wheel().name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    python, packages = install(tmp_path, the_wheel(), options="--system-site-packages")
    kernels = (
        "import osgeo.gdal as g; print(g.GetDriverByName('CUDA').GetMetadata()['GPU_KERNELS'])"
    )
    assert succeed(f'{python} -c "{kernels}"', tmp_path) == "YES\n"
    needed = succeed(f"objdump -p '{packages}'/gdal_cuda/*/*.so | grep NEEDED", tmp_path)
    assert "cuda" not in needed and "gdal" not in needed


def test_rasterio_and_what_builds_on_it(tmp_path):
    python = install_with_clients(tmp_path, the_wheel())
    assert_rio_warp_runs_on_the_plugin(python, tmp_path)
    script = "import rasterio_clients as c; c.compare('host', c.CALLS)"
    here = f"{ROOT}/autotest/e2e:{ROOT}/autotest/e2e/clients"
    succeed(f'{python} -c "{script}"', tmp_path, PYTHONPATH=here)


def test_from_a_clone(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    quick = {"CMAKE_ARGS": "-DGDAL_CUDA_WITH_NVCC=OFF", "SKBUILD_CMAKE_BUILD_TYPE": "Debug"}
    python = install_with_clients(tmp_path, f"git+file://{ROOT}", **quick)
    assert_rio_warp_runs_on_the_plugin(python, tmp_path)


def test_the_other_drivers_stay_in_their_order(tmp_path):
    base = installed(CONDA) / "bin/python3"
    python, _ = install(tmp_path, the_wheel(), base, "--system-site-packages")
    stock = succeed(f'{base} -c "{DRIVERS}"', tmp_path).split()
    assert "HDF5" in stock
    assert succeed(f'{python} -c "{DRIVERS}"', tmp_path).split() == [*stock, "CUDA"]
    rasterios = '-c "import rasterio; print(*rasterio.Env().__enter__().drivers())"'
    assert succeed(f"{python} {rasterios}", tmp_path).split() == [*stock, "CUDA"]


def test_a_script_may_configure_gdal_after_its_imports(tmp_path):
    python = install_with_clients(tmp_path, the_wheel())
    plugin = Plugin("host", tmp_path)
    settings = f"[configoptions]\nGDAL_CUDA_MODE=host\nGDAL_CUDA_REPORT={plugin.report_path}\n"
    (tmp_path / "gdalrc").write_text(settings)
    script = (
        "import os, numpy, rasterio; os.environ['GDAL_CONFIG_FILE'] = 'gdalrc'; "
        "source = rasterio.open('source.tif'); from rasterio.warp import reproject; "
        "reproject(rasterio.band(source, 1), numpy.zeros((600, 700), 'uint8'), warp_mem_limit=1, "
        "dst_crs=source.crs, dst_transform=source.transform)"
    )
    succeed(f'{python} -c "{script}"', tmp_path)
    plugin.assert_did("warp")
    assert len(plugin.report()) == 1


def test_pythons_start_loads_next_to_nothing(tmp_path):
    python, _ = install(tmp_path, the_wheel())
    times = [succeed(f"{python} -X importtime -c pass 2>&1", tmp_path) for _ in range(9)]
    assert min(int(re.search(r"(\d+) \| +gdal_cuda.autoload", each)[1]) for each in times) < 3000
    modules = "-c 'import sys; print(*sys.modules)'"
    with_it = succeed(f"{python} {modules}", tmp_path).split()
    without = succeed(f"{CLIENTS}/bin/python {modules}", tmp_path).split()
    assert set(with_it) - set(without) == {"gdal_cuda", "gdal_cuda.autoload"}


def test_switching_it_off(tmp_path):
    python = install_with_clients(tmp_path, the_wheel())
    plugin = Plugin("host", tmp_path)

    def jobs(**variables):
        plugin.report_path.unlink(missing_ok=True)
        variables = {"GDAL_CUDA_MODE": "host", "GDAL_CUDA_REPORT": plugin.report_path, **variables}
        succeed(f"{python} {RIO_WARP} --overwrite out.tif", tmp_path, **variables)
        return {job["ran"] for job in plugin.report()}

    assert jobs(GDAL_CUDA_MODE="off") == {"stock"}
    assert jobs(GDAL_SKIP="PNG,cuda") == jobs(GDAL_DRIVER_PATH="disable") == set()
    assert jobs(GDAL_DRIVER_PATH=tmp_path) == {"host"}
    # A plugin that the user names comes first: only this one works with the double.
    double = {"GDAL_DRIVER_PATH": DOUBLE_DIR / "gdalplugins", "LD_LIBRARY_PATH": DOUBLE_DIR}
    maps = "import rasterio; rasterio.open('source.tif'); print(open('/proc/self/maps').read())"
    assert "gdal_cuda/gdalplugins" not in succeed(f'{python} -c "{maps}"', tmp_path, **double)
    next(tmp_path.rglob("gdal_CUDA.so")).write_text("damaged")
    assert jobs() == set()


def test_the_command_needs_none_of_gdals_programs(tmp_path):
    install_with_clients(tmp_path, the_wheel())
    only_pip = f"PATH='{tmp_path}/new env/bin'"
    checked = shell(f"{only_pip} gdal-cuda-check --json", tmp_path, CUDA_VISIBLE_DEVICES="")
    details = {each["topic"]: each["detail"] for each in json.loads(checked.stdout)["findings"]}
    assert checked.returncode == 3, details
    assert "of Python's rasterio" in details["GDAL"] and "block_writer" in details["paths"]
    for operation in ("warp", "resample", "overview", "pixelfunc"):
        assert details[operation] == "stock's pixels, on CPU threads"
    succeed(f"{only_pip} gdal-cuda vrt 'gray | sobel' source.tif edges.vrt", tmp_path)
    convert = f"python {CLIENTS}/bin/rio convert edges.vrt edges.tif"
    assert "cuda_sobel" in succeed(f"{only_pip} gdal-cuda run -- {convert} 2>&1", tmp_path)


def test_every_copy_of_the_plugin_finds_the_extra(tmp_path):
    """The second GDAL of a process gets a copy of the plugin that lies in no folder."""
    with_extra = f"'{the_wheel()}[nvjpeg2k]'"
    python, packages = install(tmp_path, with_extra, options="--system-site-packages")
    rasterio = next(installed(ROOT / ".deps/rasterio-wheel").glob("lib/*/site-packages"))
    (packages / "rasterio.pth").write_text(str(rasterio))
    show = "import osgeo.gdal as g; g.GeneralCmdLineProcessor(['', '--format', 'CUDA'])"
    maps = "print(open('/proc/self/maps').read())"
    for first, is_copy in ("pass", False), ("import rasterio; rasterio.open('source.tif')", True):
        said = succeed(f'{python} -c "{first}; {show}; {maps}"', tmp_path)
        assert "NVJPEG2000=YES" in said and "site-packages/nvidia/nvjpeg2k/" in said
        assert ("memfd:gdal_CUDA.so" in said) == is_copy
