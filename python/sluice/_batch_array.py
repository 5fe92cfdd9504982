"""The arrays of a batch, for any framework."""

from __future__ import annotations

import ctypes
import os
from typing import Any

from . import _dtypes, _native
from ._arrays import ArrayInfo

# DLPack's device types.
_HOST, _CUDA, _ROCM = 1, 2, 10


def _kind_of_gpu() -> int:
    runtime = os.path.join(os.path.dirname(_native.__file__), "libhipcuda.so")
    try:
        ctypes.CDLL(runtime, os.RTLD_NOLOAD)
    except OSError:
        return _ROCM
    return _CUDA


def _dlpack_type(dtype: str) -> tuple[int, int] | None:
    bits = _dtypes.KNOWN.get(dtype, (0, 0))[1]
    codes = (code for code in range(16) if _dtypes.from_dlpack(code, bits, 1) == dtype)
    return next(((code, bits) for code in codes), None)


class Array:
    """An array of a batch, for `from_dlpack`, or for `numpy.asarray` on the host and
    `cupy.asarray` on a device."""

    __module__ = "sluice"

    def __init__(self, info: ArrayInfo, owner: object, address: int, device: int | None) -> None:
        self.dtype, self.shape, self.nbytes = info.dtype, info.shape, info.nbytes
        self._info, self._owner, self._address, self._device = info, owner, address, device
        # A type that the interfaces cannot spell goes as plain bytes.
        typestr = _dtypes.to_typestr(info.dtype)
        interface = {
            "version": 3,
            "data": (address, False),
            "typestr": typestr or "|u1",
            "shape": info.shape if typestr else (info.nbytes,),
            "strides": None,
        }
        if typestr and info.fortran_order:
            interface["strides"] = info._strides(int(typestr[2:]))
        name = "__array_interface__" if device is None else "__cuda_array_interface__"
        setattr(self, name, interface)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_HOST, 0) if self._device is None else (_kind_of_gpu(), self._device)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The bytes are in place, so `stream` has nothing to wait for."""
        where, dtype = self.__dlpack_device__(), _dlpack_type(self.dtype)
        if copy or (dl_device is not None and tuple(dl_device) != where):
            raise BufferError("a batch is given where it lies: copy it afterwards")
        if dtype is None:
            raise BufferError(f"DLPack has no type for {self.dtype}")
        sizes = *self.shape, *self._info._strides()
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(self._owner, self._address, where, dtype, sizes, versioned)
