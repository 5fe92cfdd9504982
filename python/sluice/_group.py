"""Loading by the ranks of a process group, which read each byte once and pass it on.

Every rank learns what the others want, and so makes the same plan. A tensor is cut into pieces
along its slowest axis. One of the ranks that want a piece reads it, and sends it on.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist

from . import _dtypes, _read_ahead, _tensors
from ._arrays import ArrayInfo, Arrays, Paths, Selection
from ._errors import Error
from ._fill import Fill

T = TypeVar("T")
Box = tuple[range, ...]

# Less than this is not worth cutting up between readers.
_SMALL_BYTES = 256 << 10


class _Stored(NamedTuple):
    """What all ranks must see alike."""

    place: int
    name: str
    dtype: str
    shape: tuple[int, ...]
    fortran_order: bool
    bits: int
    """Of an element in memory."""


class _Piece(NamedTuple):
    name: str
    reader: int
    parts: dict[int, Box]
    """What each rank wants of it."""


def _hull(boxes: Sequence[Box]) -> Box:
    return tuple(
        range(min(each.start for each in axis), max(each.stop for each in axis))
        for axis in zip(*boxes)
    )


def _size(stored: _Stored, box: Box) -> int:
    return math.prod(map(len, box)) * stored.bits // 8


def _cut(stored: _Stored, boxes: dict[int, Box], loads: list[int]) -> Iterator[_Piece]:
    """`loads` is the bytes that each rank has been given to read."""

    def idlest_first(parts: dict[int, Box]) -> list[int]:
        return sorted(parts, key=loads.__getitem__)

    def piece(reader: int, parts: dict[int, Box]) -> _Piece:
        loads[reader] += _size(stored, _hull([*parts.values()]))
        return _Piece(stored.name, reader, parts)

    boxes = {rank: box for rank, box in boxes.items() if all(box)}
    if tuple(map(range, stored.shape)) in boxes.values():
        # Whole, so that its checksum is checked.
        yield piece(idlest_first(boxes)[0], boxes)
        return
    axis = len(stored.shape) - 1 if stored.fortran_order else 0
    edges = sorted({edge for box in boxes.values() for edge in (box[axis].start, box[axis].stop)})

    def rows(first: int, end: int) -> dict[int, Box]:
        return {
            rank: (*box[:axis], range(first, end), *box[axis + 1 :])
            for rank, box in boxes.items()
            if first in box[axis]
        }

    for first, end in zip(edges, edges[1:]):
        if parts := rows(first, end):
            small = _size(stored, _hull([*parts.values()])) < _SMALL_BYTES or stored.bits % 8
            step = math.ceil((end - first) / (1 if small else len(parts)))
            for reader, at in zip(idlest_first(parts), range(first, end, step)):
                yield piece(reader, rows(at, min(at + step, end)))


def _together(group: Any, work: Callable[[], T]) -> list[T]:
    """Gives every rank's result. If one fails they all do, so that none is left waiting."""
    outcomes: list[Any] = [None] * dist.get_world_size(group)
    try:
        result = work()
    except Exception as failure:
        dist.all_gather_object(outcomes, (None, f"{type(failure).__name__}: {failure}"), group)
        raise
    dist.all_gather_object(outcomes, (result, None), group)
    for rank, (_, sentence) in enumerate(outcomes):
        if sentence:
            raise Error(f"rank {rank} failed to load: {sentence}")
    return [result for result, _ in outcomes]


class _Held(NamedTuple):
    """A tensor that holds a box of an array."""

    tensor: torch.Tensor
    box: Box

    def part(self, box: Box) -> torch.Tensor:
        # An element of the tensor may be several of the file's.
        index = (
            slice((inner.start - outer.start) // each, (inner.stop - outer.start) // each)
            for inner, outer, size in zip(box, self.box, self.tensor.shape)
            for each in [len(outer) // size]
        )
        return self.tensor[tuple(index)]


@dataclasses.dataclass
class _Round:
    """Some tensors, which are read and then exchanged."""

    results: dict[str, _Held]
    sends: list[tuple[int, torch.Tensor]]
    receives: list[tuple[int, torch.Tensor]]
    copies: list[tuple[torch.Tensor, torch.Tensor]]
    fill: Fill


class GroupLoad:
    """Making it and iterating over it are collective. It gives the tensors in the files' order."""

    def __init__(
        self,
        source: Paths,
        direct: bool | None,
        select: Selection,
        device: _tensors.Device,
        dtype: torch.dtype | None,
        max_bytes: int,
        group: Any,
    ) -> None:
        self._group, self._rank, self._dtype = group, dist.get_rank(group), dtype
        if self._rank < 0:
            raise ValueError("this process is not in the group")

        def describe() -> tuple[int, dict[_Stored, Box]]:
            self._device = _tensors.device_of(device)
            _tensors.check_dtype(dtype)
            self._arrays = Arrays(source, direct=direct)
            self.wanted = {array.name: array for array in self._arrays._select(select)}
            places = {name: place for place, name in enumerate(self._arrays)}
            return max_bytes, dict(self._want(each, places) for each in self.wanted.values())

        limits, wants = zip(*_together(group, describe))
        boxes: dict[_Stored, dict[int, Box]] = {}
        for rank, want in enumerate(wants):
            for stored, box in want.items():
                boxes.setdefault(stored, {})[rank] = box
        order = sorted(boxes)
        seen: dict[str, _Stored] = {}
        for stored in order:
            if (other := seen.setdefault(stored.name, stored)) != stored:
                raise ValueError(f"the ranks have other files or dtypes: {other} and {stored}")

        loads = [0] * len(wants)
        pieces = [list(_cut(stored, boxes[stored], loads)) for stored in order]
        sizes = [_size(stored, _hull([*boxes[stored].values()])) for stored in order]
        # One round is read while the one before it is exchanged and used.
        self._limit = min(limits)
        self._rounds = [
            (
                [order[i].name for i in batch if self._rank in boxes[order[i]]],
                [piece for i in batch for piece in pieces[i]],
                size,
            )
            for batch, size in _read_ahead.batches(sizes, self._limit // 4)
        ]

    def __iter__(self) -> Iterator[tuple[str, torch.Tensor]]:
        started: dict[int, _Round] = {}

        def read(number: int) -> None:
            if number not in started:
                started[number] = self._start(*self._rounds[number][:2])
            for names, pieces, size in self._rounds[number + 1 : number + 2]:
                if size <= self._limit // 4:
                    started[number + 1] = self._start(names, pieces)
            started[number].fill.finish()

        for number in range(len(self._rounds)):
            _together(self._group, lambda: read(number))
            results = self._exchange(started.pop(number))
            for name in list(results):
                shape = _tensors.layout_of(_tensors.converted(self.wanted[name], self._dtype))[1]
                yield name, results.pop(name).tensor.view(shape).detach()

    def _want(self, array: ArrayInfo, places: dict[str, int]) -> tuple[_Stored, Box]:
        whole = self._arrays[array.name]
        in_memory = _tensors.converted(whole, self._dtype)
        _tensors.layout_of(_tensors.converted(array, self._dtype))
        layout = whole.shape, whole.fortran_order, _dtypes.KNOWN[in_memory.dtype][1]
        return _Stored(places[array.name], array.name, in_memory.dtype, *layout), _box_of(array)

    def _part(self, name: str, box: Box) -> ArrayInfo:
        whole = self._arrays[name]
        if box == _box_of(whole):
            return whole
        return whole[tuple(slice(each.start, each.stop) for each in box)]

    def _allocate(self, boxes: Sequence[tuple[str, Box]]) -> list[_Held]:
        parts = [_tensors.converted(self._part(*each), self._dtype) for each in boxes]
        in_c_order = [dataclasses.replace(each, fortran_order=False) for each in parts]
        tensors, _ = _tensors.allocate_tensors(in_c_order, self._device)
        return [_Held(tensor, box) for tensor, (_, box) in zip(tensors, boxes)]

    def _start(self, names: list[str], pieces: list[_Piece]) -> _Round:
        me = self._rank
        results = dict(zip(names, self._allocate([(k, _box_of(self.wanted[k])) for k in names])))
        reads, sends, receives, copies = [], [], [], []
        for name, reader, parts in pieces:
            if me not in parts:
                continue
            own = results[name].part(parts[me])
            if reader != me:
                receives.append((reader, own))
                continue
            held = _Held(own, _hull([*parts.values()]))
            if held.box != parts[me]:
                [held] = self._allocate([(name, held.box)])
                copies.append((own, held.part(parts[me])))
            reads.append((self._part(name, held.box), held.tensor))
            sends += [(rank, held.part(box)) for rank, box in parts.items() if rank != me]
        return _Round(results, sends, receives, copies, Fill(reads))

    def _exchange(self, turn: _Round) -> dict[str, _Held]:
        wire, operations = self._wire(), []

        def add(call: Any, rank: int, tensor: torch.Tensor) -> None:
            peer = dist.get_global_rank(self._group, rank)
            operations.append(dist.P2POp(call, _tensors.bytes_of(tensor), peer, self._group))

        for rank, part in turn.sends:
            add(dist.isend, rank, part.to(wire))
        for rank, part in turn.receives:
            if part.device != wire or not part.is_contiguous():
                turn.copies.append((part, part.new_empty(part.shape, device=wire)))
                part = turn.copies[-1][1]
            add(dist.irecv, rank, part)
        for request in dist.batch_isend_irecv(operations) if operations else ():
            request.wait()
        for target, source in turn.copies:
            target.copy_(source)
        return turn.results

    def _wire(self) -> torch.device:
        """Gloo sends only the host's memory, and NCCL only a device's."""
        backend = str(dist.get_backend_config(self._group))
        if "nccl" in backend and self._device.type == "cuda":
            return self._device
        return _tensors.device_of("cpu" if "cpu" in backend else "cuda")


def _box_of(array: ArrayInfo) -> Box:
    if array._start is None or array._count is None:
        return tuple(map(range, array.shape))
    return tuple(range(start, start + count) for start, count in zip(array._start, array._count))
