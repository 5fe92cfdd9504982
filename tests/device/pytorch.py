"""Tensors and streams that PyTorch made, through libhipcuda. scripts/test-gpu runs it."""

import ctypes
import os
import tempfile
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_ssize_t, c_void_p

import torch


class Error(ctypes.Structure):
    _fields_ = [("err", c_int), ("hip_drv_err", c_int)]


class Description(ctypes.Structure):
    _fields_ = [("type", c_int), ("fd", c_int64), ("fs_ops", c_void_p)]


OPAQUE_FD = 1
SIZE = 30_000_001

ctypes.CDLL("libhipcuda.so")
hipfile = ctypes.CDLL("libhipfile.so.0")
hipfile.hipFileHandleRegister.argtypes = [POINTER(c_void_p), POINTER(Description)]
hipfile.hipFileRead.argtypes = [c_void_p, c_void_p, c_size_t, c_int64, c_int64]
hipfile.hipFileRead.restype = c_ssize_t
hipfile.hipFileExtLastErrorMessage.restype = ctypes.c_char_p


def call(name, *arguments):
    function = getattr(hipfile, name)
    function.restype = Error
    assert function(*arguments).err == 0, hipfile.hipFileExtLastErrorMessage()


with tempfile.NamedTemporaryFile(dir=os.environ.get("SLUICE_TEST_DIR")) as file:
    handle = c_void_p()
    description = Description(OPAQUE_FD, os.open(file.name, os.O_RDWR | os.O_DIRECT), None)
    call("hipFileHandleRegister", byref(handle), byref(description))
    size, offset, zero = c_size_t(SIZE), c_int64(7), c_int64(0)

    def enqueue(name, tensor, result):
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        pointer = c_void_p(tensor.data_ptr())
        call(name, handle, pointer, byref(size), byref(offset), byref(zero), byref(result), stream)

    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        written, read = c_ssize_t(), c_ssize_t()
        with torch.cuda.stream(stream):
            source = torch.randint(256, (SIZE,), dtype=torch.uint8, device="cuda")
            target = torch.zeros_like(source)
            enqueue("hipFileWriteAsync", source, written)
            enqueue("hipFileReadAsync", target, read)
            same = (source == target).all()
        stream.synchronize()
        assert (written.value, read.value, same.item()) == (SIZE, SIZE, True)
        assert os.pread(file.fileno(), SIZE, offset.value) == source.cpu().numpy().tobytes()

    target = torch.zeros_like(source)
    torch.cuda.synchronize()
    assert hipfile.hipFileRead(handle, target.data_ptr(), SIZE, offset.value, 0) == SIZE
    assert torch.equal(source, target)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        target.zero_()
        enqueue("hipFileReadAsync", target, read)
        target += 1
    for _ in range(2):
        read.value = 0
        graph.replay()
        torch.cuda.synchronize()
        assert read.value == SIZE and torch.equal(source + 1, target)

print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
