"""Loading and saving NumPy arrays, with the calls of `safetensors.numpy`."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from . import _dtypes, _loader, _native
from ._arrays import ArrayInfo, Arrays, Path, Paths, Selection, allocate, has_suffix, load_job
from ._errors import FormatError, also, check_backend, like_safetensors_save
from ._jobs import Job
from ._memory import Memory, memory_of
from ._save import convert_each, save_job

__all__ = ["Loader", "load_file", "save_file"]


def load_file(
    filename: Paths, *, backend: str = "mmap", select: Selection = None, direct: bool | None = None
) -> dict[str, NDArray[Any]]:
    """Reads the arrays of whatever `sluice.open` takes. `select` is the names that are wanted, or
    maps each to an index, such as `numpy.s_[:, :128]`."""
    check_backend(backend)
    arrays = Arrays(filename, direct=direct)._select(select)
    loaded, job = _plan_load(arrays)
    job.run()
    return {array.name: each for array, each in zip(arrays, loaded)}


@like_safetensors_save
def save_file(
    tensor_dict: Mapping[str, NDArray[Any]],
    filename: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    sync: bool = True,
    direct: bool | None = None,
) -> None:
    """As `sluice.save`, but arrays may have any strides, and in a .npy file any type."""
    as_npy = has_suffix(filename, ".npy")
    memories = convert_each(tensor_dict, lambda array: _memory(array, as_npy))
    save_job(filename, memories, metadata, sync=sync, direct=direct).run()


class Loader(_loader.Loader):
    """`sluice.Loader`, giving NumPy arrays."""

    def _wrap(self, info: ArrayInfo, owner: object, address: int) -> NDArray[Any]:
        return _view(info, _native.span_of(owner, address, info.nbytes))

    def _indices(self, indices: list[int]) -> NDArray[np.int64]:
        return np.array(indices, np.int64)

    def _device_number(self, device: Any) -> None:
        if device is not None:
            raise ValueError("NumPy's arrays cannot be on a device")


def _plan_load(arrays: Sequence[ArrayInfo]) -> tuple[list[NDArray[Any]], Job]:
    memories = allocate((array.nbytes, array._place) for array in arrays)
    views = [_view(array, memory.owner) for array, memory in zip(arrays, memories)]
    return views, load_job(arrays, memories)


def _dtype(info: ArrayInfo) -> np.dtype[Any]:
    try:
        spelled = ast.literal_eval(info.dtype) if info.dtype.startswith("[") else info.dtype
        dtype: np.dtype[Any] = npy.descr_to_dtype(spelled)
    except (TypeError, ValueError, SyntaxError):
        hint = "; importing ml_dtypes may add it" if info.dtype in _dtypes.KNOWN else ""
        refusal = FormatError(f"{info._label} is {info.dtype}, which NumPy lacks{hint}")
        raise also(refusal, TypeError) from None
    if dtype.hasobject or dtype.itemsize * math.prod(info.shape) != info.nbytes:
        raise FormatError(f"{info._label} is {info.dtype}, which NumPy lays out in another way")
    return dtype


def _view(info: ArrayInfo, buffer: Any) -> NDArray[Any]:
    return np.ndarray(info.shape, _dtype(info), buffer, order="F" if info.fortran_order else "C")


def _memory(value: Any, as_npy: bool) -> Memory:
    if not isinstance(value, (np.ndarray, np.generic)) or isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"it is a {type(value).__name__}, not a plain NumPy array")
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise TypeError("the array holds Python objects, not data")
    if not as_npy:
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    fortran_order = as_npy and np.isfortran(array)
    flat = array.ravel("F" if fortran_order else "C")
    memory = memory_of(flat.view(np.uint8) if flat.nbytes else b"", writable=False)
    named = array.dtype.name in _dtypes.KNOWN and array.dtype.isnative
    return memory._replace(
        dtype=array.dtype.name if named else str(array.dtype),
        shape=array.shape,
        fortran_order=fortran_order,
        descr=str(npy.dtype_to_descr(array.dtype)) if as_npy and not named else None,
    )
