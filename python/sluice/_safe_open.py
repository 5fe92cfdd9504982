"""`safe_open`, as the package `safetensors` has it."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from typing import Any

from . import _dtypes, _read_ahead
from ._arrays import ArrayInfo, Arrays, Paths
from ._errors import SafetensorError, also_raised_as, check_backend

# A slice with steps is cut out of pieces of this size.
_PIECE_BYTES = 16 << 20
# Rows that lie further apart are read one by one.
_GAP_BYTES = 256 << 10

_refusals = also_raised_as((LookupError, TypeError, ValueError), SafetensorError)


class safe_open:
    """Opens whatever `sluice.open` takes, and reads tensors as they are asked for. A loop over the
    names is read ahead, by at most 256 MiB. `framework` is "pt" or "np"."""

    __module__ = "sluice"

    @_refusals
    def __init__(
        self,
        filename: Paths,
        framework: str,
        device: Any = "cpu",
        *,
        backend: str = "mmap",
        direct: bool | None = None,
    ) -> None:
        check_backend(backend)
        self._plan = _planner(framework, "cpu" if device is None else device)
        self._arrays: Arrays | None = Arrays(filename, direct=direct)
        self._guesser = _read_ahead.Guesser(self._arrays.all, self._plan)

    def __enter__(self) -> safe_open:
        return self

    def __exit__(self, *details: object) -> None:
        self._arrays = None
        self._guesser.reset()

    def keys(self) -> list[str]:
        """The names, sorted."""
        return sorted(self._open())

    def offset_keys(self) -> list[str]:
        """The names, in the order of the file."""
        self._guesser.expected = _read_ahead.by_place
        return list(self._open())

    def metadata(self) -> dict[str, str] | None:
        return dict(self._open().metadata) or None

    def get_tensor(self, name: str) -> Any:
        return self._guesser.load(self._find(name))

    def get_tensors(self) -> dict[str, Any]:
        """Every tensor, in the order of the file."""
        names = list(self._open())
        tensors, job = self._plan([self._find(name) for name in names])
        job.run()
        return dict(zip(names, tensors))

    def get_slice(self, name: str) -> Slice:
        """Reads nothing until it is indexed."""
        return Slice(self, self._find(name))

    @_refusals
    def _open(self) -> Arrays:
        if self._arrays is None:
            raise ValueError("the file is closed")
        return self._arrays

    @_refusals
    def _find(self, name: str) -> ArrayInfo:
        arrays = self._open()
        if name not in arrays:
            raise KeyError(f"the file does not contain the tensor {name!r}")
        return arrays[name]


class Slice:
    """A tensor in a file. Indexing it reads a part."""

    def __init__(self, file: safe_open, array: ArrayInfo) -> None:
        self._file, self._array = file, array

    def get_shape(self) -> list[int]:
        return list(self._array.shape)

    def get_dtype(self) -> str:
        """In the words of safetensors, such as "BF16", whatever the file's format."""
        return _dtypes.to_safetensors(self._array.dtype)

    @_refusals
    def __getitem__(self, index: Any) -> Any:
        array = self._array
        if not all(map(_is_basic, index if isinstance(index, tuple) else [index])):
            self._need_whole_bytes()
            return self._read(array)[index]
        items = array._one_per_axis(index)
        chosen = [
            range(size)[item] if isinstance(item, slice) else operator.index(item)
            for item, size in zip(items, array.shape)
        ]
        ranges = [each for each in chosen if isinstance(each, range)]
        if any(each.step < 0 for each in ranges):
            raise ValueError(f"{array.name}: a step must be greater than zero")
        if chosen == [range(size) for size in array.shape] and self._file._arrays is not None:
            return self._file._guesser.load(array)
        if any(each.step > 1 and len(each) > 1 for each in ranges):
            return self._read_with_steps(chosen, ranges)
        return self._read(self._covering(chosen))

    def _need_whole_bytes(self) -> None:
        if _dtypes.KNOWN.get(self._array.dtype, (0, 8))[1] % 8:
            raise IndexError(f"{self._array.name} is packed: use integers and slices with no step")

    def _covering(self, chosen: list[Any]) -> ArrayInfo:
        def cover(each: range) -> slice:
            return slice(each[0], each[-1] + 1) if each else slice(0)

        return self._array[tuple(cover(i) if isinstance(i, range) else i for i in chosen)]

    def _read(self, array: ArrayInfo) -> Any:
        [value], job = self._file._plan([array])
        job.run()
        return value

    def _read_with_steps(self, chosen: list[Any], ranges: list[range]) -> Any:
        self._need_whole_bytes()
        axis = next(i for i, each in enumerate(chosen) if isinstance(each, range) and len(each) > 1)
        kept_axis = sum(isinstance(each, range) for each in chosen[:axis])
        rows, covering = chosen[axis], self._covering(chosen)
        pitch = max(1, covering.nbytes // covering.shape[kept_axis] * rows.step)
        count = 1 if rows.step > 1 and pitch > _GAP_BYTES else math.ceil(_PIECE_BYTES / pitch)
        steps = tuple(slice(None, None, each.step) for each in ranges)
        result = None
        for first in range(0, len(rows), count):
            some = [*chosen[:axis], rows[first : first + count], *chosen[axis + 1 :]]
            piece = self._read(self._covering(some))[steps]
            if result is None:
                result = _empty_like(piece, [len(each) for each in ranges])
            result[(slice(None),) * kept_axis + (slice(first, first + count),)] = piece
        return result


def _is_basic(item: Any) -> bool:
    is_number = isinstance(item, numbers.Integral) and not isinstance(item, bool)
    return is_number or item is ... or isinstance(item, slice)


def _empty_like(value: Any, shape: list[int]) -> Any:
    if hasattr(value, "new_empty"):
        return value.new_empty(shape)
    return type(value)(shape, value.dtype)


def _planner(framework: str, device: Any) -> _read_ahead.Plan:
    if framework in ("pt", "torch", "pytorch"):
        from . import _tensors

        return functools.partial(_tensors.plan_load, device=_tensors.device_of(device))
    if framework not in ("np", "numpy"):
        raise ValueError(f"the framework is 'pt' or 'np', not {framework!r}")
    if device != "cpu":
        raise ValueError(f"NumPy's arrays cannot be on the device {device!r}")
    from . import numpy

    return numpy._plan_load
