"""What to do about a reason in the report. The keys are parts of the plugin's own sentences."""

CHECK = "`gdal-cuda check` says what is missing."
ADVICE = {
    "too small": "Nothing to fix. Many small jobs gain more in one process than in one each.",
    "GDAL_CUDA_MODE=off": "Unset GDAL_CUDA_MODE.",
    "no NVIDIA driver": "Install NVIDIA's driver. Start a container with --gpus all.",
    "built without nvcc": "Install a build with GPU kernels, or build again with nvcc on PATH.",
    "no GPU is visible": "See that nvidia-smi lists a card, and look at CUDA_VISIBLE_DEVICES.",
    "but the visible devices are": "Correct or unset GDAL_CUDA_DEVICE.",
    "too old": "Update NVIDIA's driver.",
    "forked after its start": "Start workers with multiprocessing's spawn or forkserver.",
    "too little memory to start CUDA": "Give the process or its container 768 MiB or more.",
    "too little address space": "Raise ulimit -v by 2 GiB, or limit memory with a cgroup.",
    "GDAL_CUDA_MEMORY": "Raise GDAL_CUDA_MEMORY.",
    "too often for the cache": "Tile the source (-co TILED=YES), or raise GDAL_CUDA_MEMORY.",
    "GDAL_CUDA_VERIFY": "Unset GDAL_CUDA_VERIFY.",
    "blocks leave GDAL's cache": "Raise GDAL_CACHEMAX, unset GDAL_NUM_THREADS, or write a COG.",
    "what GDAL's cache holds": "Raise GDAL_CACHEMAX.",
    "keep a GPU thread busy": "Shrink in two steps, or give the source overviews.",
    "read in stock's order": "Copy the source to a tiled GeoTIFF first.",
    "is best read in stock's windows": "Copy the source to a tiled GeoTIFF first.",
    "reads on one thread at a time": "A tiled GeoTIFF is read on all cores.",
    "comes through a pipe": "Save the source to a file first.",
    "is open for update": "Close it, and open it read-only.",
    "self-test": "A newer gdal-cuda may know this release of GDAL.",
    "out of host memory": "Free some memory, or lower GDAL_NUM_THREADS.",
    " is inactive": CHECK,
    "compute capability": CHECK,
    " failed with ": "See that the card has free memory, and run `gdal-cuda check`.",
    "the CUDA context is lost": "Restart the program to get the GPU back.",
}
OTHERWISE = 'The result is right. The manual\'s "What runs on the GPU" lists such cases.'


def advice_for(reason: str, otherwise: str = OTHERWISE) -> str:
    return next((advice for words, advice in ADVICE.items() if words in reason), otherwise)
