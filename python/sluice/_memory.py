"""The bytes behind an array of any framework."""

from __future__ import annotations

import contextlib
import math
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _dtypes, _native
from ._streams import CURRENT_DEVICE, Stream, own_stream

# DLPack's device types.
_HOST = {1, 3, 11}
_CUDA = {2, 13}
_ROCM = 10


class Memory(NamedTuple):
    """A contiguous array. Its bytes stay valid for as long as this tuple is held."""

    owner: object
    address: int
    nbytes: int
    dtype: str
    shape: tuple[int, ...]
    readonly: bool
    on_device: bool = False
    device: int = CURRENT_DEVICE
    producer: Stream | None = None
    """A stream whose queued work may still use the bytes."""
    fortran_order: bool = False
    descr: str | None = None
    """For saving as .npy: NumPy's spelling of a type that has no name."""

    @property
    def ready_after(self) -> Stream | None:
        """What I/O outside a stream waits for. Numba and others leave the null stream unnamed."""
        return self.producer or (Stream(0, self.device) if self.on_device else None)


def memory_of(array: Any, *, writable: bool, consumer: int | None = None) -> Memory:
    """`consumer` is the stream that will use the array, if one will."""
    memory = _describe(array, consumer)
    if writable and memory.readonly:
        raise ValueError(f"cannot read into a read-only {type(array).__name__}")
    return memory


def _describe(array: Any, consumer: int | None) -> Memory:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return _from_tensor(torch, array)
    view = None
    with contextlib.suppress(TypeError, ValueError, BufferError):
        view = memoryview(array)
    if view is not None:
        return _from_view(view)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, consumer)
    if hasattr(array, "__cuda_array_interface__"):
        return _from_cuda_interface(array)
    raise TypeError(
        f"a {type(array).__name__} offers neither the buffer protocol, DLPack nor"
        " __cuda_array_interface__"
    )


def _not_contiguous() -> ValueError:
    return ValueError("the array is not C-contiguous")


def _check_strides(shape: Sequence[int], strides: Sequence[int] | None, step: int) -> None:
    if strides is None or 0 in shape:
        return
    for size, stride in zip(reversed(shape), reversed(strides)):
        if size != 1 and stride != step:
            raise _not_contiguous()
        step *= size


def _from_view(view: memoryview) -> Memory:
    if view.nbytes and not view.c_contiguous:
        raise _not_contiguous()
    # The names of a record's fields stand between colons.
    if "O" in view.format and "O" in re.sub(":[^:]*:", "", view.format):
        raise TypeError("the array holds Python objects, not data")
    dtype = _dtypes.from_struct(view.format, view.itemsize)
    return Memory(
        view, _native.address_of(view), view.nbytes, dtype, view.shape or (), view.readonly
    )


def check_tensor(torch: Any, tensor: Any) -> None:
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise TypeError("the tensor is sparse, quantized or nested, and not one run of bytes")
    if not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(f"cannot reach a tensor on the device '{tensor.device}'")
    if tensor.numel() and not tensor.data_ptr():
        raise TypeError(f"the {type(tensor).__name__} has no bytes of its own")


def _from_tensor(torch: Any, tensor: Any) -> Memory:
    """PyTorch's DLPack refuses parameters, and tensors on any device but the current one."""
    check_tensor(torch, tensor)
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("the tensor is a lazy view: use resolve_conj() and resolve_neg()")
    if not tensor.is_contiguous():
        raise _not_contiguous()
    # The storage is what is held, since `tensor.data = other` would let go of it.
    memory = Memory(
        tensor.untyped_storage(),
        tensor.data_ptr(),
        tensor.numel() * tensor.element_size(),
        str(tensor.dtype).removeprefix("torch."),
        tuple(tensor.shape),
        readonly=False,
    )
    if tensor.is_cpu:
        return memory
    device = tensor.device.index
    producer = Stream(torch.cuda.current_stream(device).cuda_stream, device)
    return memory._replace(on_device=True, device=device, producer=producer)


def _from_dlpack(array: Any, consumer: int | None) -> Memory:
    kind, device = array.__dlpack_device__()
    producer = None
    options: dict[str, Any] = {}
    if kind in _CUDA or kind == _ROCM:
        producer = own_stream(device) if consumer is None else Stream(consumer, device)
        options["stream"] = producer.handle or int(kind in _CUDA)
    elif kind not in _HOST:
        raise TypeError(f"cannot reach memory on a DLPack device of type {int(kind)}")
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = array.__dlpack__(**options)
    address, readonly, code, bits, lanes, shape, strides = _native.describe_dlpack(capsule)
    _check_strides(shape, strides, 1)
    nbytes = (math.prod(shape) * bits * lanes + 7) // 8
    dtype = _dtypes.from_dlpack(code, bits, lanes)
    memory = Memory((array, capsule), address, nbytes, dtype, shape, readonly)
    return memory._replace(on_device=True, device=device, producer=producer) if producer else memory


def _from_cuda_interface(array: Any) -> Memory:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("the array is masked")
    shape, typestr = tuple(interface["shape"]), interface["typestr"]
    itemsize = int(typestr[2:].partition("[")[0]) * (4 if typestr[1] == "U" else 1)
    _check_strides(shape, interface.get("strides"), itemsize)
    address, readonly = interface["data"]
    stream = interface.get("stream")
    return Memory(
        array,
        address or 0,
        math.prod(shape) * itemsize,
        _dtypes.from_typestr(typestr),
        shape,
        readonly,
        on_device=True,
        producer=None if stream is None else Stream(0 if stream == 1 else stream),
    )
