"""The kernels' streams are standard: zlib, libzstd and libtiff decode them.

GDAL_CUDA_SWEEP=n tries n times as many blocks.
"""

import ctypes
import struct
import sys
import zlib

import numpy as np
import pytest
from harness import DOUBLE_IS_THE_GPU, PLUGIN_DIR, ROOT, libgdal_path, loaded_library
from osgeo import gdal
from resample_cases import seeds

sys.path.append(str(ROOT / "autotest/benchmark"))
from encoders import FORMATS, Request, encode

PIECE = 32768
TIFF_CODES = {"DEFLATE": 8, "LZW": 5, "ZSTD": 50000}


def fibonacci(rng, size):
    """The counts that make the deepest Huffman tree."""
    shares = 1.618 ** -np.arange(rng.integers(2, 40))
    return rng.permutation(256)[rng.choice(len(shares), size, p=shares / shares.sum())]


def runs(rng, size):
    lengths = rng.integers(1, rng.choice([3, 30, 300, 70000]), size)
    lengths = lengths[: np.searchsorted(lengths.cumsum(), size) + 1]
    return np.repeat(rng.integers(0, 256, len(lengths)), lengths)[:size]


def wide_noise(rng, size):
    """16-bit samples, which ZSTD codes by triples."""
    samples = rng.laplace(rng.choice([0, 3000]), 2 ** rng.uniform(3, 11), size)
    return samples.astype(int).astype("<u2").view("uint8")[:size]


KINDS = [
    lambda rng, size: np.zeros(size),
    lambda rng, size: np.full(size, rng.integers(256)),
    lambda rng, size: rng.integers(0, 256, size),
    lambda rng, size: rng.integers(0, 2 ** rng.integers(1, 8), size),
    lambda rng, size: rng.integers(rng.integers(250), 256, size),
    lambda rng, size: rng.laplace(0, rng.uniform(0.1, 40), size).astype(int),
    lambda rng, size: np.resize(rng.integers(0, 256, rng.choice([2, 3, 8, 257, 258, PIECE])), size),
    lambda rng, size: np.where(np.arange(size) % 24 < 8, rng.integers(0, 256, size), 0),
    fibonacci,
    wide_noise,
    wide_noise,
    runs,
]


def any_block(rng, size):
    """Of one kind, or of stretches of several."""
    cuts = [0, *sorted(rng.integers(0, size, rng.choice([0, 0, 1, 6]))), size]
    stretches = [rng.choice(KINDS)(rng, length) for length in np.diff(cuts) if length]
    return np.concatenate(stretches).astype(int).astype("uint8").tobytes()


def any_request(codec, seed):
    rng = np.random.default_rng(seed)
    near_an_edge = rng.choice([8, 128, 256, 3836, PIECE, 2 * PIECE]) + rng.integers(-7, 10)
    size = int(rng.choice([rng.integers(1, 40), near_an_edge, rng.integers(1, 4 * PIECE)]))
    distance = int(rng.choice([1, 1, 2, 3, 8, 257, 258, PIECE]))
    return Request(codec, [any_block(rng, size) for _ in range(3)], 100, distance, distance)


def by_libtiff(codec, stream, size):
    tags = {256: size, 257: 1, 258: 8, 259: TIFF_CODES[codec], 262: 1, 273: 110, 278: 1}
    tags[279] = len(stream)
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    gdal.FileFromMemBuffer(
        "/vsimem/block.tif", b"II*\0\x08\0\0\0\x08\0" + entries + bytes(4) + stream
    )
    pixels = gdal.Open("/vsimem/block.tif").ReadRaster()
    gdal.Unlink("/vsimem/block.tif")
    return bytes(pixels)


def by_libzstd(stream, size):
    decompress = ctypes.CDLL(str(loaded_library("libzstd"))).ZSTD_decompress
    decompress.restype = ctypes.c_ssize_t
    output = ctypes.create_string_buffer(size)
    assert decompress(output, ctypes.c_size_t(size), stream, ctypes.c_size_t(len(stream))) == size
    return output.raw


@pytest.mark.parametrize("codec", FORMATS)
def test_the_libraries_decode_every_stream(plugin, codec):
    if DOUBLE_IS_THE_GPU:
        pytest.skip("the program is not built for the double")
    requests = [any_request(codec, seed) for seed in seeds(200)]
    answers = encode(PLUGIN_DIR.parent, libgdal_path(), plugin.mode, requests)
    for seed, (request, answer) in enumerate(zip(requests, answers, strict=True)):
        for block, stream in zip(request.blocks, answer.streams, strict=True):
            if codec == "DEFLATE":
                assert zlib.decompress(stream) == block, seed
            if codec == "ZSTD":
                assert by_libzstd(stream, len(block)) == block, seed
            assert by_libtiff(codec, stream, len(block)) == block, seed
    if plugin.mode == "gpu":
        on_host = encode(PLUGIN_DIR.parent, libgdal_path(), "host", requests)
        for seed, (want, got) in enumerate(zip(on_host, answers, strict=True)):
            assert (want.doubts, want.streams) == (got.doubts, got.streams), seed
