"""Arrays in files: listing them, and loading them into memory."""

from __future__ import annotations

import dataclasses
import math
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Union

from . import _dtypes, _native
from ._futures import Future
from ._jobs import Job
from ._memory import Memory, memory_of
from ._streams import handle_of

Path = Union[str, bytes, "os.PathLike[Any]"]
Paths = Union[Path, Iterable[Path]]
Selection = Union[Iterable[str], Mapping[str, Any], None]

_ALIGNMENT = 64
_PAGE = 4096
# Arrays below this size share blocks of memory, of about the next.
_SMALL = 64 * 1024
_BLOCK = 256 * 1024


@dataclasses.dataclass(eq=False, slots=True)
class ArrayInfo:
    """An array in a file. Indexing it selects a part, and reads nothing."""

    name: str
    dtype: str
    """Such as "float32". For a type with no name, `descr`."""
    shape: tuple[int, ...]
    fortran_order: bool
    descr: str = dataclasses.field(repr=False)
    """The type as the file spells it."""
    path: str
    offset: int
    """Where the whole array starts in the file."""
    nbytes: int
    _address: int = dataclasses.field(repr=False)
    _set: object = dataclasses.field(repr=False, default=None)
    _start: tuple[int, ...] | None = dataclasses.field(repr=False, default=None)
    _count: tuple[int, ...] | None = dataclasses.field(repr=False, default=None)

    def __post_init__(self) -> None:
        if self.dtype not in _dtypes.KNOWN:
            self.dtype = self.descr

    def __getitem__(self, index: Any) -> ArrayInfo:
        if self._start is not None:
            raise IndexError(f"{self.name}: index the whole array, not a part of it")
        start, count, shape = [], [], []
        for item, size in zip(self._one_per_axis(index), self.shape):
            if isinstance(item, slice):
                chosen = range(size)[item]
                if chosen.step != 1:
                    raise IndexError(f"{self.name}: a slice cannot have a step")
                shape.append(len(chosen))
            elif isinstance(item, bool) or not -size <= operator.index(item) < size:
                raise IndexError(f"{self.name}: no index {item} on an axis of {size}")
            else:
                chosen = range(size)[item:][:1]
            start.append(chosen.start)
            count.append(len(chosen))
        return dataclasses.replace(
            self,
            shape=tuple(shape),
            nbytes=self.nbytes and self.nbytes * math.prod(count) // math.prod(self.shape),
            _start=tuple(start),
            _count=tuple(count),
        )

    def _one_per_axis(self, index: Any) -> list[Any]:
        items = list(index) if isinstance(index, tuple) else [index]
        gap = next((i for i, item in enumerate(items) if item is ...), len(items))
        del items[gap : gap + 1]
        if len(items) > len(self.shape):
            raise IndexError(f"{self.name}: {len(items)} indices for the shape {self.shape}")
        items[gap:gap] = [slice(None)] * (len(self.shape) - len(items))
        return items

    def _strides(self, step: int = 1) -> tuple[int, ...]:
        strides = []
        for size in self.shape if self.fortran_order else self.shape[::-1]:
            strides.append(step)
            step *= size or 1
        return tuple(strides if self.fortran_order else strides[::-1])

    def _as_bytes(self) -> ArrayInfo:
        return dataclasses.replace(self, dtype="uint8", shape=(self.nbytes,))

    @property
    def _place(self) -> int:
        """For `allocate`: the offset that its memory may mirror, and still be aligned."""
        if self._start is not None or self.offset % (16 if self.dtype == "complex128" else 8):
            return 0
        return self.offset

    @property
    def _label(self) -> str:
        return f"{self.path}: '{self.name}'"


class Arrays(Mapping[str, ArrayInfo]):
    """The arrays of some files, by name. It holds no descriptor, so there is nothing to close."""

    __module__ = "sluice"

    def __init__(self, paths: Paths, *, direct: bool | None = None) -> None:
        self._paths, self._direct = encode_paths(paths), direct
        owner, arrays, metadata = _native.open_set([], self._paths, cache_flags(direct))
        self.metadata: dict[str, str] = dict(metadata)
        self.all: list[ArrayInfo] = [ArrayInfo(*array, owner) for array in arrays]
        """Every array, in the order of the files. Only here may names repeat."""
        self._by_name: dict[str, list[ArrayInfo]] = {}
        for array in self.all:
            self._by_name.setdefault(array.name, []).append(array)

    def __getitem__(self, name: str) -> ArrayInfo:
        first, *others = self._by_name[name]
        if others:
            raise ValueError(f"both {first.path} and {others[0].path} have an array '{name}'")
        return first

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._paths, self._direct)

    def load_into(self, buffers: Mapping[str, Any] | Mapping[ArrayInfo, Any]) -> None:
        """Fills each buffer, once the work queued on it has run. A key is a name, an array or a
        part of one. A buffer has the same dtype and shape, or is plain bytes of the same size."""
        self._load_job(buffers, None).run()

    def load_into_async(
        self, buffers: Mapping[str, Any] | Mapping[ArrayInfo, Any], stream: Any = None
    ) -> Future[None]:
        """Starts `load_into`. With a stream, work queued there afterwards sees the bytes."""
        handle = None if stream is None else handle_of(stream)
        return self._load_job(buffers, handle).submit(lambda: None, handle)

    def _load_job(self, buffers: Mapping[Any, Any], stream: int | None) -> Job:
        arrays = [key if isinstance(key, ArrayInfo) else self[key] for key in buffers]
        memories = [memory_of(each, writable=True, consumer=stream) for each in buffers.values()]
        for array, memory in zip(arrays, memories):
            _check_fit(array, memory)
        return load_job(arrays, memories)

    def _select(self, selection: Selection) -> list[ArrayInfo]:
        if isinstance(selection, Mapping):
            return [self[name][index] for name, index in selection.items()]
        if isinstance(selection, str):
            return [self[selection]]
        return [self[name] for name in (self if selection is None else selection)]


def open(paths: Paths, *, direct: bool | None = None) -> Arrays:
    """Reads the headers of .npy, .npz or safetensors files, of an index of shards, or of a
    directory. `direct` forces or forbids bypassing the page cache; by default the library picks."""
    return Arrays(paths, direct=direct)


def _reopen(paths: list[bytes], direct: bool | None) -> Arrays:
    return Arrays(paths, direct=direct)


def encode_paths(paths: Paths) -> list[bytes]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [os.fsencode(paths)]
    return [os.fsencode(path) for path in paths]


def has_suffix(path: Path, suffix: str) -> bool:
    return os.fsdecode(path).lower().endswith(suffix)


def cache_flags(direct: bool | None) -> int:
    return 0 if direct is None else _native.DIRECT if direct else _native.CACHED


def _check_fit(array: ArrayInfo, memory: Memory) -> None:
    plain_bytes = memory.dtype == "uint8" and len(memory.shape) == 1
    same = memory.dtype == array.dtype and memory.shape == array.shape
    if memory.nbytes != array.nbytes or not (plain_bytes or same):
        raise ValueError(
            f"{array._label} is {array.dtype} {array.shape} in {array.nbytes} bytes, but its buffer"
            f" is {memory.dtype} {memory.shape}"
        )
    if array.fortran_order and not plain_bytes and sum(size > 1 for size in array.shape) > 1:
        raise ValueError(f"{array._label} is in Fortran order, so its buffer must be plain bytes")


def arrays_at(
    path: Path, arrays: Iterable[tuple[str, str, Sequence[int], int, int | None]]
) -> list[ArrayInfo]:
    """Arrays of any file. Each is a name, a dtype, a shape, an offset, and a CRC-32 or None."""
    items = [
        (name, _dtypes.KNOWN[dtype][0], tuple(shape), offset, -1 if crc is None else crc)
        for name, dtype, shape, offset, crc in arrays
    ]
    owner, found = _native.arrays_at([], os.path.join(os.getcwdb(), os.fsencode(path)), items)
    return [ArrayInfo(*array, owner) for array in found]


def load_job(
    arrays: Sequence[ArrayInfo],
    memories: Sequence[Memory],
    dtypes: Sequence[str | None] | None = None,
) -> Job:
    """Each of `dtypes` is what its array is converted to, or None."""
    numbers = [_dtypes.KNOWN[each][0] if each else 0 for each in dtypes or [None] * len(arrays)]
    parts = [
        (array._address, array._start, array._count, memory.address, memory.nbytes, number)
        for array, memory, number in zip(arrays, memories, numbers)
    ]
    on_host = not any(memory.on_device for memory in memories)
    return Job(lambda order: _native.load([arrays, memories], parts, on_host, order), memories)


def allocate(sizes_and_offsets: Iterable[tuple[int, int]]) -> list[Memory]:
    """Host memory for arrays, in blocks that give their pages back when their last array is dropped.
    A large array has a block of its own, and starts where it does in its file's page, so that a
    direct read needs no staging."""
    blocks: list[list[tuple[int, int]]] = []
    end, room = 0, 0
    for size, offset in sizes_and_offsets:
        end += -end % _ALIGNMENT
        if size >= _SMALL or size >= room:
            end += -end % _PAGE + (offset % _PAGE if size >= _SMALL and offset % 8 == 0 else 0)
            room = 0 if size >= _SMALL else _BLOCK
            blocks.append([])
        blocks[-1].append((end, size))
        end, room = end + size, room - size - _ALIGNMENT
    mapping, base = _native.map_memory(end or 1)
    memories = []
    for block in blocks:
        start = block[0][0]
        owner = _native.span_of(mapping, base + start, sum(block[-1]) - start)
        for at, size in block:
            span = _native.span_of(owner, base + at, size)
            memories.append(Memory(span, base + at, size, "uint8", (size,), False))
    return memories
