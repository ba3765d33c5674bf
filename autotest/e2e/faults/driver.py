"""The CUDA driver as a test sees it, whether real or the double."""

import contextlib
import ctypes
import functools


@functools.cache
def library():
    return ctypes.CDLL("libcuda.so.1")


def failed_call():
    """The call that the double made fail, or None."""
    name = ctypes.c_char_p.in_dll(library(), "cuda_double_failed_call").value
    return name and name.decode()


def chosen_device():
    """The device of the double on which the last kernel ran."""
    return ctypes.c_int.in_dll(library(), "cuda_double_device").value


@contextlib.contextmanager
def context(device=0):
    cuda, handle = library(), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), device) == 0
    assert cuda.cuCtxPushCurrent_v2(handle) == 0
    yield cuda
    assert cuda.cuCtxPopCurrent_v2(ctypes.byref(handle)) == 0


def used_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    with context() as cuda:
        assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return total.value - free.value


@contextlib.contextmanager
def no_memory_left():
    blocks, size = [], 1 << 38
    with context() as cuda:
        while size >= 256:
            block = ctypes.c_void_p()
            if cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size)) == 0:
                blocks.append(block)
            else:
                size //= 2
    yield
    with context() as cuda:
        for block in blocks:
            assert cuda.cuMemFree_v2(block) == 0
