"""Times nvCOMP's DEFLATE, the mark for the kernels. It needs PyTorch, and libnvcomp.so.6."""

import ctypes
import time

REPEATS = 5


class Options(ctypes.Structure):
    _fields_ = (("algorithm", ctypes.c_int), ("reserved", ctypes.c_char * 60))


def deflate(data: bytes, chunk: int, algorithm: int) -> tuple[float, int]:
    """The seconds and the bytes that it takes. Algorithm 0 is Huffman coding alone."""
    import torch

    library = ctypes.CDLL("libnvcomp.so.6")
    size, count, options = ctypes.c_size_t, len(data) // chunk, Options(algorithm)
    scratch_bytes, most = size(), size()
    library.nvcompBatchedDeflateCompressGetTempSize(
        size(count), size(chunk), options, ctypes.byref(scratch_bytes), size(len(data)), None
    )
    library.nvcompBatchedDeflateCompressGetMaxOutputChunkSize(
        size(chunk), options, ctypes.byref(most)
    )
    stride = -(-most.value // 8) * 8
    source = torch.frombuffer(bytearray(data), dtype=torch.uint8).cuda()
    scratch = torch.empty(scratch_bytes.value + 1, dtype=torch.uint8, device="cuda")
    output = torch.empty(count * stride, dtype=torch.uint8, device="cuda")
    numbers = torch.arange(count, device="cuda")
    sources, outputs = source.data_ptr() + numbers * chunk, output.data_ptr() + numbers * stride
    sizes, results = torch.full_like(numbers, chunk), torch.zeros_like(numbers)
    places = [
        ctypes.c_void_p(each.data_ptr()) for each in (sources, sizes, scratch, outputs, results)
    ]
    arguments = [*places[:2], size(chunk), size(count), places[2], scratch_bytes, *places[3:]]
    times = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        began = time.perf_counter()
        if status := library.nvcompBatchedDeflateCompressAsync(*arguments, options, None, None):
            raise RuntimeError(f"nvCOMP failed with status {status}")
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return min(times), int(results.sum())
