"""The loader, as PyTorch's users expect it.

A DataLoader tells its workers' copies of a data set neither which iteration they are part of, nor
what happened to the original. So a loader notes each process that is started with it, and shares
its progress with them. The workers of one iteration are a team: the first to come takes the next
epoch for all of them.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import multiprocessing.context
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.utils.data
from torch.utils.data import get_worker_info

from . import _loader, _native, _tensors
from ._arrays import ArrayInfo
from ._errors import Error
from ._progress import Place, Progress
from ._shared_progress import SharedProgress
from ._streams import Stream

_MOST_TEAMS = 64
_loaders: weakref.WeakSet[Loader] = weakref.WeakSet()


@dataclasses.dataclass
class _Share:
    """One worker's part of an iteration."""

    turn: int
    start: Place
    batches: int = 0
    resumes: bool = False


class Loader(_loader.Loader, torch.utils.data.IterableDataset[Any]):
    """`sluice.Loader`, giving tensors on a `device` such as "cuda", for use on its current stream.

    The rank defaults to that of `torch.distributed` when an iteration starts. A `DataLoader`, which
    needs `batch_size=None`, gives the same batches in the same order with any number of workers.
    """

    __module__ = "sluice.torch"

    batch_sampler = None
    """Trainers expect it of whatever has a `sampler`."""

    _shared: SharedProgress | None = None
    _not_shared: str | None = None
    _launches: dict[int, int] = {}
    """How many processes each thread has started."""
    _launcher = 0
    _parents_ranks: tuple[int, int] | None = None
    # In a worker.
    _iterations = 0
    _share: _Share | None = None
    _epoch: int | None = None

    def __new__(cls, *arguments: Any, **options: Any) -> Loader:
        loader = super().__new__(cls)
        _loaders.add(loader)
        return loader

    def __iter__(self) -> Iterator[Any]:
        if get_worker_info() is None:
            return _Batches(self, super().__iter__())
        if self._share and not self._share.resumes:
            self._share = None
        return _Batches(self, self._read_share())

    @property
    def sampler(self) -> Loader:
        """Trainers call `sampler.set_epoch`. When Lightning resumes at the end of an epoch, that
        is all that it tells a loader."""
        return self

    def set_epoch(self, epoch: int) -> None:
        if get_worker_info() is None:
            return super().set_epoch(epoch)
        self._epoch = _loader.whole_number("epoch", epoch, 0, 2**63)

    def state_dict(self) -> dict[str, int]:
        """The place after the last batch. In a DataLoader's worker, that of the worker."""
        if get_worker_info() is None:
            return super().state_dict()
        with self._progress() as progress:
            share = self._share or _Share(progress.turn + 1, progress.next)
        own = {"turn": share.turn, "batches": share.batches}
        return self._state_at(share.start) | self._division() | own

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        if get_worker_info() is None:
            return super().load_state_dict(state)
        start = self._place_in(state, self._order() | self._division())
        self._share = _Share(state.get("turn", 0), start, state.get("batches", 0), resumes=True)
        with self._progress() as progress:
            # A worker that had given no batch of an iteration may still tell of the one before.
            team, own = self._next_team(), (self._share.turn, start)
            progress.turn, start = progress.teams[team] = max(progress.teams.get(team, own), own)
            progress.next, progress.with_workers = Place(start.epoch + 1, 0), True
            progress.loaded = False

    def __getstate__(self) -> dict[str, Any]:
        if multiprocessing.context.get_spawning_popen() is None:
            return super().__getstate__() | {"_shared": None}
        self._note_launch()
        return super().__getstate__()

    def _note_launch(self) -> None:
        if get_worker_info() is not None or not hasattr(self, "_own_progress"):
            return
        with self._progress() as progress:
            self._own_progress = progress
        try:
            self._shared, self._not_shared = self._shared or SharedProgress.of(progress), None
        except OSError as error:  # One that is raised before a fork would only be printed.
            self._not_shared = str(error)
        thread = self._launcher = threading.get_ident()
        self._launches = self._launches | {thread: self._launches.get(thread, 0) + 1}
        self._parents_ranks = self._default_ranks()

    def _progress(self) -> contextlib.AbstractContextManager[Progress]:
        # Any other child, such as a rank, goes on by itself from where its parent was.
        if self._shared and self._shared.owner != os.getpid() and get_worker_info() is None:
            self._shared = None
        return self._shared.locked() if self._shared else super()._progress()

    def _next_team(self) -> object:
        """A DataLoader starts its workers one after another, from one thread."""
        worker: Any = get_worker_info()
        first_launch = self._launches.get(self._launcher, 0) - worker.id
        return self._launcher, first_launch, self._iterations

    def _division(self) -> dict[str, int]:
        worker: Any = get_worker_info()
        return {
            "workers": worker.num_workers,
            "batch_size": self.batch_size,
            "world_size": self.world_size,
        }

    def _join_team(self) -> tuple[int, Place]:
        if self._not_shared:
            raise Error(f"the loader cannot share its epoch with workers: {self._not_shared}")
        team = self._next_team()
        with self._progress() as progress:
            if team not in progress.teams:
                # An epoch that was chosen after these workers started is for the next iteration.
                is_late = not self._iterations and progress.choices != self._own_progress.choices
                giver = self._own_progress if is_late else progress
                if self._epoch is not None:
                    giver.set_epoch(self._epoch)
                progress.teams = dict(list(progress.teams.items())[-_MOST_TEAMS:])
                progress.teams[team] = giver.turn + 1, giver.begin()
                giver.with_workers = True
            self._iterations, self._epoch = self._iterations + 1, None
            return progress.teams[team]

    def _read_share(self) -> Iterator[Any]:
        worker: Any = get_worker_info()
        turn, start = self._join_team()
        saved = self._share
        resumes = saved is not None and saved.resumes and (saved.turn, saved.start) == (turn, start)
        share = self._share = _Share(turn, start, saved.batches if saved and resumes else 0)
        passed = share.batches * worker.num_workers * self.batch_size * self.world_size
        first = Place(start.epoch, min(start.sample + passed, self._dataset.listed.samples))
        for batch, _ in self._read(first, worker.id, worker.num_workers):
            share.batches += 1
            if batch is not None:
                yield batch

    def _default_ranks(self) -> tuple[int, int]:
        if self._parents_ranks and get_worker_info() is not None:
            return self._parents_ranks
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return 0, 1

    def _field(self, owner: object, content: Any) -> Any:
        """Device and pinned tensors are copies in PyTorch's own memory, so that its rules for
        streams hold. The copy to a device has a stream of its own, and waits for no other work."""
        if self._device is None:
            return super()._field(owner, content)
        copier, consumer = _copy_stream(self._device), self._consuming_stream()
        with torch.cuda.stream(copier):
            field = super()._field(owner, content)
        copier.synchronize()
        for tensor in field if isinstance(field, list) else [field]:
            if tensor is not None:
                tensor.record_stream(consumer)
        return field

    def _consuming_stream(self) -> Any:
        if self._stream is None:
            return torch.cuda.current_stream(self._device)
        if self._stream == 0:
            return torch.cuda.default_stream(self._device)
        return torch.cuda.ExternalStream(self._stream, self._device)

    def _wrap(self, info: ArrayInfo, owner: object, address: int) -> torch.Tensor:
        if self._is_on_host():
            return _tensors.view(info, _native.span_of(owner, address, info.nbytes))
        dtype, shape, strides = _tensors.layout_of(info)
        device = torch.device("cpu") if self._device is None else torch.device("cuda", self._device)
        pinned = self._device is None
        data = torch.empty(info.nbytes, dtype=torch.uint8, device=device, pin_memory=pinned)
        if info.nbytes:
            data.copy_(torch.from_dlpack(super()._wrap(info._as_bytes(), owner, address)))
        return data.view(dtype).as_strided(shape, strides)

    def _indices(self, indices: list[int]) -> torch.Tensor:
        return torch.tensor(indices, dtype=torch.int64, device="cpu")

    def _device_number(self, device: Any) -> int | None:
        chosen = _tensors.device_of("cpu" if device is None else device)
        return None if chosen.type == "cpu" else int(chosen.index)

    def _memory(self) -> tuple[int, Stream | None]:
        """Only `_field` sees the library's device memory, and pinned tensors are copies too."""
        if self._device is None:
            return _native.HOST, None
        return _native.DEVICE, Stream(_copy_stream(self._device).cuda_stream, self._device)


class _Batches(Iterator[Any]):
    """A StatefulDataLoader keeps an iterator's state, and resumes that very iteration."""

    def __init__(self, loader: Loader, batches: Iterator[Any]) -> None:
        self._loader, self._batches, self._started = loader, batches, False

    def __next__(self) -> Any:
        self._started = True
        return next(self._batches)

    def state_dict(self) -> dict[str, int]:
        if self._started or get_worker_info() is not None:
            return self._loader.state_dict()
        with self._loader._progress() as progress:
            return self._loader._state_at(progress.next)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._loader.load_state_dict(state)
        if get_worker_info() is None:
            with self._loader._progress() as progress:
                progress.next = progress.place


@functools.cache
def _copy_stream(device: int) -> Any:
    return torch.cuda.Stream(device, priority=-1)


def _before_fork() -> None:
    for loader in list(_loaders):
        loader._note_launch()


os.register_at_fork(before=_before_fork)
