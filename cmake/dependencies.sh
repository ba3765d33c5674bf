# shellcheck shell=bash
# Functions that install what building and testing need. Source this at the repository's root.
# System packages come from apt; everything else goes under .deps.

BUILD_PACKAGES=(build-essential cmake libgdal-dev gdal-bin python3-gdal python3-numpy)
# shellcheck disable=SC2034 # for the scripts that source this one
TEST_PACKAGES=(libcmocka-dev python3-pytest python3-pytest-xdist python3-scipy python3-tifffile
    grass-core)

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so the equivalents of these must be installed already: $*" >&2
        return
    fi
    local missing=() package as_root=()
    for package; do
        if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints a Python that has GDAL's bindings: the one on PATH, or else the system's.
python_with_osgeo() {
    local python
    for python in python3 /usr/bin/python3; do
        if "$python" -c 'import numpy, osgeo.gdal' 2>/dev/null; then
            command -v "$python"
            return
        fi
    done
    echo "No Python here has osgeo and numpy. Install GDAL's Python bindings." >&2
    return 1
}

# install_wheels [--system-site-packages] NAME REQUIREMENT...: a virtual environment .deps/NAME.
install_wheels() {
    local options=(--clear)
    if [[ $1 == --* ]]; then options+=("$1") && shift; fi
    local folder=.deps/$1
    shift
    [[ $(cat "$folder/requirements" 2>/dev/null) == "$*" ]] && return
    install_packages python3-venv
    echo "Installing $* in $folder"
    /usr/bin/python3 -m venv "${options[@]}" "$folder"
    "$folder/bin/pip" install --quiet "$@"
    echo "$*" >"$folder/requirements"
}

# conda_environment PREFIX PROGRAM PACKAGE...: makes it from conda-forge, unless it has PROGRAM.
conda_environment() {
    [[ -x $1/bin/$2 ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "This needs micromamba on PATH, to install ${*:3} from conda-forge." >&2
        return 1
    fi
    micromamba create -y -p "$1" -c conda-forge "${@:3}" | tail -n 5
}

# Prints the newest CUDA major version that the NVIDIA driver runs, or nothing without a driver.
driver_cuda_version() {
    python3 - 2>/dev/null <<'PYTHON' || true
import ctypes
version = ctypes.c_int()
if ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version)) == 0 and version.value:
    print(version.value // 1000)
PYTHON
}

# Puts an nvcc on PATH if there is a GPU to compile for. NVIDIA's wheels have one from CUDA 13 on.
install_nvcc() {
    local version
    version=$(driver_cuda_version)
    if [[ -z $version ]] || command -v nvcc >/dev/null || [[ -x /usr/local/cuda/bin/nvcc ]]; then
        return
    fi
    if ((version < 13)); then
        echo "This NVIDIA driver runs CUDA $version. For the GPU, install CUDA Toolkit 12" \
            "(see docs/install.md) or a driver of version 580 or later." >&2
        return
    fi
    install_wheels nvcc 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]==13.0.*'
    PATH=$(dirname "$PWD"/.deps/nvcc/lib/*/site-packages/nvidia/cu13/bin/nvcc):$PATH
}

# build FOLDER TARGET [CMAKE_OPTION...]: installs what that needs, configures and builds.
build() {
    install_packages "${BUILD_PACKAGES[@]}"
    install_nvcc
    cmake -B "$1" "${@:3}"
    cmake --build "$1" --target "$2" --parallel "$(nproc)"
}
