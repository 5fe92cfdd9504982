"""Reads a file into device memory with ctypes, with the runtime loaded first as a framework would."""

import ctypes
import os
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_ssize_t, c_void_p


class Error(ctypes.Structure):
    _fields_ = [("err", c_int), ("hip_drv_err", c_int)]


class Description(ctypes.Structure):
    _fields_ = [("type", c_int), ("fd", c_int64), ("fs_ops", c_void_p)]


OPAQUE_FD = 1
DEVICE_TO_HOST = 2

hip = ctypes.CDLL("libhipcpu.so")
hipfile = ctypes.CDLL("libhipfile.so")
hipfile.hipFileHandleRegister.restype = Error
hipfile.hipFileHandleRegister.argtypes = [POINTER(c_void_p), POINTER(Description)]
hipfile.hipFileRead.restype = c_ssize_t
hipfile.hipFileRead.argtypes = [c_void_p, c_void_p, c_size_t, c_int64, c_int64]

data = os.urandom(3_000_001)
with open("data", "wb") as file:
    file.write(data)

handle, device, size = c_void_p(), c_void_p(), c_size_t(len(data) - 7)
description = Description(OPAQUE_FD, os.open("data", os.O_RDONLY), None)
assert hipfile.hipFileHandleRegister(byref(handle), byref(description)).err == 0
assert hip.hipMalloc(byref(device), size) == 0
assert hipfile.hipFileRead(handle, device, size, 7, 0) == size.value

host = ctypes.create_string_buffer(size.value)
assert hip.hipMemcpy(host, device, size, DEVICE_TO_HOST) == 0
assert host.raw == data[7:]
