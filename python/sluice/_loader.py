"""Batches of samples, read ahead by the library."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _datasets, _native
from ._arrays import ArrayInfo, Paths
from ._batch_array import Array
from ._progress import Place, Progress, place_of, state_of
from ._streams import Stream, handle_of

STATE_VERSION = 2
_MOST_HELD_BY_A_SAMPLE = 1 << 20


def whole_number(name: str, value: int, least: int, limit: int) -> int:
    if not least <= operator.index(value) < limit:
        raise ValueError(f"{name} must be from {least} to {limit - 1}, not {value}")
    return operator.index(value)


class Loader:
    """Each iteration gives one epoch in batches, and the next iteration the next epoch.

    `source` is files or directories, which are listed once. A sample is

    - a .npy, .npz or safetensors file or, with `rows`, each row of such files' arrays. `source` may
      then also map each field's name to its .npy files;
    - any file whose name matches `pattern`, as bytes, with the number of its folder as a label;
    - a sample of a WebDataset tar file, or a record of a TFRecord file, as bytes;
    - `sequence_length` tokens of a file that holds nothing but numbers of the type `dtype`.

    `format` is "arrays", "bytes", "tar" or "tfrecord", for files whose names do not tell.

    A batch is a dict of fields, or the one field that has no name. Bytes, and arrays that differ in
    dtype or shape, come as a list. A batch may be kept for any length of time.

    `device` is the number of a GPU, or None for the host. The memory of a dropped batch is reused
    only after the work that was by then queued on `stream`.
    """

    __module__ = "sluice"

    def __init__(
        self,
        source: Paths | Mapping[str, Paths],
        batch_size: int = 1,
        *,
        rows: bool = False,
        pattern: str | Iterable[str] | None = None,
        labels: bool = True,
        format: str | None = None,
        dtype: Any = None,
        sequence_length: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        even_ranks: bool = True,
        with_indices: bool = False,
        skip_bad: bool = False,
        prefetch: int | None = None,
        device: Any = None,
        stream: Any = None,
        pin_memory: bool = False,
        direct: bool | None = None,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("give both rank and world_size, or neither")
        self._given_ranks = None
        if rank is not None and world_size is not None:
            world_size = whole_number("world_size", world_size, 1, 2**24)
            self._given_ranks = whole_number("rank", rank, 0, world_size), world_size
        self.batch_size = whole_number("batch_size", batch_size, 1, 2**31)
        self._seed = whole_number("seed", seed, 0, 2**64)
        self._prefetch = 0 if prefetch is None else whole_number("prefetch", prefetch, 1, 2**31)
        self._device = self._device_number(device)
        self._stream = None if stream is None else handle_of(stream)
        self._stream_object = stream
        self._with_indices, self._pin_memory = with_indices, pin_memory
        self._flags = (
            (_native.SHUFFLE if shuffle else 0)
            | (_native.DROP_LAST if drop_last else 0)
            | (_native.EVEN_RANKS if even_ranks else 0)
        )
        if format is not None and (rows or format not in _datasets.FORMATS):
            raise ValueError(f"format is one of {_datasets.FORMATS}, and does not go with rows")
        if isinstance(source, Mapping) and not (rows and pattern is None and dtype is None):
            raise ValueError("a dict of fields needs rows=True, and no pattern or dtype")
        if sequence_length is not None:
            whole_number("sequence_length", sequence_length, 1, 2**63)
        self._dataset = _datasets.Dataset(
            _datasets.encode_source(source),
            "rows" if rows else format or "",
            _datasets.encode_patterns(pattern),
            labels,
            _datasets.dtype_number(dtype),
            sequence_length or 0,
            skip_bad,
            direct,
        )
        _datasets.warn_of_skipped(self._dataset.listed.skipped, 2)
        self._own_progress = Progress(self._dataset.listed.samples)

    @property
    def rank(self) -> int:
        return self._ranks()[0]

    @property
    def world_size(self) -> int:
        return self._ranks()[1]

    @property
    def paths(self) -> list[str]:
        """The files, in order. Where each is a sample, an index is a place in this list."""
        return self._dataset.paths

    @property
    def classes(self) -> list[str]:
        """The folder of each label."""
        return self._dataset.listed.classes

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next iteration. A resumed place within that epoch is kept."""
        with self._progress() as progress:
            progress.set_epoch(whole_number("epoch", epoch, 0, 2**63))

    def state_dict(self) -> dict[str, int]:
        """The place after the last batch. It holds for any number of ranks and any batch size."""
        with self._progress() as progress:
            if progress.with_workers:
                raise RuntimeError(
                    "a DataLoader's workers read ahead, so only it knows which batch was the last:"
                    " use torchdata's StatefulDataLoader and its state_dict(), or between epochs"
                    " call set_epoch with the next one first"
                )
            return self._state_at(progress.place)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Refuses a state of another order, in which samples would be repeated and left out."""
        if "workers" in state:
            raise ValueError("the state is a worker's: it needs a StatefulDataLoader with workers")
        with self._progress() as progress:
            progress.load(self._place_in(state, self._order()))

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank, if no file is skipped."""
        samples, (rank, ranks) = self._dataset.listed.samples, self._ranks()
        if self._flags & _native.EVEN_RANKS:
            samples -= samples % ranks
        rounding = 0 if self._flags & _native.DROP_LAST else self.batch_size - 1
        return (len(range(rank, samples, ranks)) + rounding) // self.batch_size

    def __iter__(self) -> Iterator[Any]:
        with self._progress() as progress:
            start, turn = progress.begin(), progress.turn
        for batch, place in self._read(start):
            self._reach(place, turn)
            if batch is not None:
                yield batch
        self._reach(Place(start.epoch + 1, 0), turn)

    def __getstate__(self) -> dict[str, Any]:
        with self._progress() as progress:
            own = dataclasses.replace(progress, teams={})
        return {**self.__dict__, "_own_progress": own, "_stream_object": None}

    def _reach(self, place: Place, turn: int) -> None:
        with self._progress() as progress:
            if progress.turn == turn:
                progress.place = place

    def _order(self) -> dict[str, int]:
        """What fixes the order, in the order in which a difference is reported."""
        shuffle, listed = bool(self._flags & _native.SHUFFLE), self._dataset.listed
        return {
            "version": STATE_VERSION,
            "shuffle": int(shuffle),
            "seed": self._seed if shuffle else 0,
            "samples": listed.samples,
            "fingerprint": listed.fingerprint,
        }

    def _state_at(self, place: Place) -> dict[str, int]:
        return state_of(place, self._dataset.listed.samples) | self._order()

    def _place_in(self, state: Mapping[str, int], expected: dict[str, int]) -> Place:
        for key, value in expected.items():
            if state.get(key, value) == value:
                continue
            change = f"{key}={state[key]}, and this loader has {key}={value}"
            if key == "fingerprint":
                change = "other files, or with these in another order"
            raise ValueError(
                f"the state was saved with {change}, so it cannot resume exactly."
                " To start an epoch afresh instead, call set_epoch"
            )
        samples = self._dataset.listed.samples
        whole_number("epoch", state["epoch"], 0, 2**63)
        whole_number("sample", state["sample"], 0, samples + 1)
        return Place(*map(operator.index, place_of(state, samples)))

    def _read(self, start: Place, worker: int = 0, workers: int = 1) -> Iterator[tuple[Any, Place]]:
        """Gives each batch, or None if all its files were skipped, and the place after it."""
        listed, (memory, consumer) = self._dataset.listed, self._memory()
        share = *self._ranks(), worker, workers
        options = self.batch_size, self._seed, *start, *share, self._prefetch, self._flags, memory
        loader = _native.open_loader(listed.handle, options, consumer)
        has_bytes = listed.kind in ("bytes", "tar", "tfrecord")
        form = has_bytes, listed.kind == "tar", self._with_indices, self._is_on_host()
        while delivery := _native.next_batch(loader, consumer, self._stream_object, form):
            count, fields, keys, indices, skipped, (epoch, sample) = delivery
            _datasets.warn_of_skipped(skipped, 3)
            place = Place(start.epoch, sample if epoch == start.epoch else listed.samples)
            yield self._batch(fields, keys, indices) if count else None, place

    def _batch(self, fields: list[Any], keys: list[str], indices: list[int]) -> Any:
        source = self._dataset.source
        names = list(source) if isinstance(source, dict) else [name for name, _, _ in fields]
        data: Any = {"__key__": keys} if keys else {}
        for name, (_, owner, content) in zip(names, fields):
            data[name] = content if owner is None else self._field(owner, content)
        data = data[""] if list(data) == [""] else data
        return (data, self._indices(indices)) if self._with_indices else data

    def _field(self, owner: object, content: Any) -> Any:
        if not isinstance(content, list):
            return self._wrap(ArrayInfo(*content[0]), owner, content[1])
        samples = [each and (ArrayInfo(*each[0]), each[1]) for each in content]
        size = sum(each[0].nbytes for each in samples if each)
        # One sample that is kept must not hold all the others.
        apart = size > _MOST_HELD_BY_A_SAMPLE and self._is_on_host()

        def wrap(info: ArrayInfo, address: int) -> Any:
            if not apart:
                return self._wrap(info, owner, address)
            copy = memoryview(bytearray(_native.span_of(owner, address, info.nbytes)))
            return self._wrap(info, copy, _native.address_of(copy))

        return [each and wrap(*each) for each in samples]

    def _is_on_host(self) -> bool:
        return self._device is None and not self._pin_memory

    def _ranks(self) -> tuple[int, int]:
        return self._given_ranks or self._default_ranks()

    # The rest is what a framework's loader replaces.

    def _progress(self) -> contextlib.AbstractContextManager[Progress]:
        return contextlib.nullcontext(self._own_progress)

    def _wrap(self, info: ArrayInfo, owner: object, address: int) -> Any:
        return Array(info, owner, address, self._device)

    def _indices(self, indices: list[int]) -> Any:
        return indices

    def _default_ranks(self) -> tuple[int, int]:
        return 0, 1

    def _device_number(self, device: Any) -> int | None:
        return None if device is None else whole_number("device", device, 0, 2**16)

    def _memory(self) -> tuple[int, Stream | None]:
        """The library's kind of memory, and the stream that uses it."""
        if self._device is not None:
            return _native.DEVICE, Stream(self._stream or 0, self._device)
        if self._pin_memory:
            return _native.PINNED, Stream(self._stream or 0)
        return _native.HOST, None
