"""PyTorch's tensors, to and from the library's arrays."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, Union

import torch

from . import _dtypes
from ._arrays import ArrayInfo, allocate, load_job
from ._errors import FormatError, SafetensorError, also_raised_as
from ._jobs import Job
from ._memory import Memory, check_tensor, memory_of

Device = Union[str, int, torch.device]

# PyTorch's element holds two of the file's.
PAIRS, _HALVES = "float4_e2m1fn_x2", "float4_e2m1"
# Those that convert. The packed types and their scales mean nothing without each other.
_FLOATS = {name for name, (_, bits) in _dtypes.KNOWN.items() if "float" in name and bits >= 8}
_FLOATS.remove("float8_e8m0fnu")


@also_raised_as((RuntimeError, TypeError, ValueError), SafetensorError)
def device_of(device: Device) -> torch.device:
    chosen = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"the device is 'cpu' or 'cuda', not '{chosen}'")
    if chosen.type == "cuda" and chosen.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return chosen


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def layout_of(info: ArrayInfo) -> tuple[torch.dtype, tuple[int, ...], tuple[int, ...]]:
    """The dtype, shape and strides."""
    if info.dtype == _HALVES and info.shape and info.shape[-1] % 2 == 0:
        info = dataclasses.replace(info, shape=(*info.shape[:-1], info.shape[-1] // 2))
        info.dtype = PAIRS
    dtype = getattr(torch, info.dtype, None)
    if not isinstance(dtype, torch.dtype):
        raise FormatError(f"{info._label} is {info.dtype}, which PyTorch lacks")
    return dtype, info.shape, info._strides()


def view(info: ArrayInfo, buffer: Any) -> torch.Tensor:
    """A tensor over host memory, with a storage of its own."""
    dtype, shape, strides = layout_of(info)
    if not info.nbytes:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(buffer, dtype=dtype).as_strided_(shape, strides)


def check_dtype(dtype: torch.dtype | None) -> None:
    if dtype is not None and not (isinstance(dtype, torch.dtype) and name_of(dtype) in _FLOATS):
        raise TypeError(f"dtype is a floating-point type, such as torch.bfloat16, not {dtype!r}")


def conversion(array: ArrayInfo, dtype: torch.dtype | None) -> str | None:
    """What a load converts the array to, if anything. `dtype` is for floating-point numbers."""
    name = _dtypes.native(array.dtype)
    if dtype is not None and {name, name_of(dtype)} <= _FLOATS:
        name = name_of(dtype)
    return None if name == array.dtype else name


def converted(array: ArrayInfo, dtype: torch.dtype | None) -> ArrayInfo:
    """Describes the array as it will be in memory."""
    if not (name := conversion(array, dtype)):
        return array
    nbytes = math.prod(array.shape) * _dtypes.KNOWN[name][1] // 8
    return dataclasses.replace(array, dtype=name, nbytes=nbytes, offset=0)


def allocate_tensors(
    arrays: Sequence[ArrayInfo], device: torch.device
) -> tuple[list[torch.Tensor], list[Memory]]:
    if device.type == "cpu":
        memories = allocate((array.nbytes, array._place) for array in arrays)
        return [view(array, memory.owner) for array, memory in zip(arrays, memories)], memories
    tensors = [
        torch.empty_strided(shape, strides, dtype=dtype, device=device)
        for dtype, shape, strides in map(layout_of, arrays)
    ]
    flat = (tensor.as_strided((tensor.numel(),), (1,)) for tensor in tensors)
    return tensors, [memory_of(each, writable=True) for each in flat]


def plan_load(
    arrays: Sequence[ArrayInfo], device: Device, dtype: torch.dtype | None = None
) -> tuple[list[torch.Tensor], Job]:
    """New tensors, and the job that fills them."""
    in_memory = [converted(array, dtype) for array in arrays]
    tensors, memories = allocate_tensors(in_memory, device_of(device))
    return tensors, load_job(arrays, memories, [conversion(array, dtype) for array in arrays])


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """A view if the tensor is contiguous."""
    return tensor.contiguous().as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def plain(tensor: Any) -> torch.Tensor:
    """The tensor's values, as bytes that can be addressed."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"it is a {type(tensor).__name__}, not a tensor")
    check_tensor(torch, tensor)
    return tensor.detach().resolve_conj().resolve_neg()


def memory_to_save(tensor: Any) -> Memory:
    memory = memory_of(plain(tensor).contiguous(), writable=False)
    if memory.dtype == PAIRS and memory.shape:
        return memory._replace(dtype=_HALVES, shape=(*memory.shape[:-1], memory.shape[-1] * 2))
    return memory


class Extent:
    """The bytes of a tensor's storage from its first element to its last."""

    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        self.name, self.tensor = name, tensor
        reach = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
        self.start = int(tensor.storage_offset()) * tensor.element_size()
        self.end = self.start + (reach + 1 if tensor.numel() else 0) * tensor.element_size()
        self.view = self.start, tensor.dtype, tensor.shape, tensor.stride()

    @property
    def axes(self) -> list[int]:
        """Slowest first."""
        return sorted(range(self.tensor.ndim), key=self.tensor.stride, reverse=True)

    @property
    def is_dense(self) -> bool:
        """Whether each of its bytes belongs to exactly one element."""
        return self.tensor.is_contiguous() or self.tensor.permute(self.axes).is_contiguous()


E = TypeVar("E", bound=Extent)


def overlapping(extents: Iterable[E]) -> Iterator[list[E]]:
    """Groups whose memory overlaps, each in the order of its addresses."""
    by_storage = collections.defaultdict(list)
    for extent in extents:
        tensor = extent.tensor
        base = tensor.untyped_storage().data_ptr() if extent.end > extent.start else id(extent)
        by_storage[tensor.device, base].append(extent)
    for sharers in by_storage.values():
        group: list[E] = []
        end = 0
        for extent in sorted(sharers, key=lambda extent: extent.start):
            if group and extent.start >= end:
                yield group
                group = []
            group.append(extent)
            end = max(end, extent.end)
        yield group
