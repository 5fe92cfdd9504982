"""Loading arrays before they are asked for, within a budget of memory."""

from __future__ import annotations

import collections
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ._arrays import ArrayInfo
from ._jobs import Job, Started

Plan = Callable[[Sequence[ArrayInfo]], tuple[list[Any], Job]]
"""Makes a framework's arrays, and the job that fills them."""

MAX_BYTES = 256 << 20
# A budget is spent on this many jobs, so that some run while the first is being used.
_JOBS = 4
# What an array counts as at least, which bounds their number.
_LEAST_BYTES = 4096
# A loop may skip a few arrays, or ask for a few out of turn.
_NEAR = 4
# How far its other threads may get before one that is held up asks.
_LATE = 32


def _weight(array: ArrayInfo) -> int:
    return max(array.nbytes, _LEAST_BYTES)


class _Running:
    """Lets go of its job once that has succeeded, since a job holds all of its arrays."""

    def __init__(self, job: Job) -> None:
        self._started: Started | None = job.start()

    def wait(self) -> None:
        if started := self._started:
            started.wait()
            self._started = None


class _Loading(NamedTuple):
    value: Any
    job: _Running


def _start(plan: Plan, arrays: Sequence[ArrayInfo]) -> list[_Loading]:
    values, job = plan(arrays)
    running = _Running(job)
    return [_Loading(value, running) for value in values]


def batches(sizes: Sequence[int], limit: int) -> Iterator[tuple[range, int]]:
    """Runs of neighbours that fit the limit, and their sizes. A larger one stands alone."""
    first = total = 0
    for i, size in enumerate(sizes):
        if i > first and total + size > limit:
            yield range(first, i), total
            first, total = i, 0
        total += size
    if sizes:
        yield range(first, len(sizes)), total


def stream(
    arrays: Sequence[ArrayInfo], sizes: Sequence[int], plan: Plan, max_bytes: int
) -> Iterator[Any]:
    """Gives the arrays in order. Those not yet given take at most `max_bytes`, by their `sizes`."""
    waiting = collections.deque(batches(sizes, max_bytes // _JOBS))
    ahead: collections.deque[_Loading] = collections.deque()
    held = 0

    def start(room: float) -> bool:
        nonlocal held
        if not waiting or waiting[0][1] > room:
            return False
        batch, size = waiting.popleft()
        ahead.extend(_start(plan, [arrays[i] for i in batch]))
        held += size
        return True

    for size in sizes:
        if not ahead:
            start(float("inf"))
        held -= size
        while start(max_bytes - held):
            pass
        ahead[0].job.wait()
        yield ahead.popleft().value


def by_name(array: ArrayInfo) -> Any:
    return array.name


def by_numbers_in_name(array: ArrayInfo) -> Any:
    """Layer 2 comes before layer 10."""
    words = re.split(r"([0-9]+)", array.name)
    return [(len(word), word) if i % 2 else word for i, word in enumerate(words)]


def by_place(array: ArrayInfo) -> Any:
    """Arrays are listed in this order already."""
    return 0


class _Order:
    """An order in which a program may be asking for arrays."""

    def __init__(self, arrays: Sequence[ArrayInfo], key: Callable[[ArrayInfo], Any]) -> None:
        self.key, self.arrays, self.score = key, sorted(arrays, key=key), 0.0
        self.place = {array: i for i, array in enumerate(self.arrays)}

    def distance(self, earlier: Sequence[ArrayInfo], array: ArrayInfo) -> int | None:
        """How far `array` lies after the nearest of `earlier`, if it is near."""
        steps = (self.place[array] - self.place[each] for each in earlier)
        return min((step for step in steps if 0 < step <= _NEAR), default=None)


class Guesser:
    """Loads the arrays that are asked for, from any thread. Once the requests follow a known order,
    it loads those that come next. It earns the right to do so with each request that follows the
    order, and loses it with each guess that nobody asks for."""

    def __init__(self, arrays: Sequence[ArrayInfo], plan: Plan) -> None:
        self._arrays, self._plan = arrays, plan
        self.expected: Callable[[ArrayInfo], Any] = by_name
        """The order that wins where the requests fit several."""
        self.reset()

    def reset(self) -> None:
        """Cancels what is being read ahead."""
        self._process, self._lock = os.getpid(), threading.Lock()
        self._orders: list[_Order] = []
        self._order: _Order | None = None
        self._recent: collections.deque[ArrayInfo] = collections.deque(maxlen=_NEAR)
        self._ahead: collections.OrderedDict[ArrayInfo, _Loading] = collections.OrderedDict()
        self._next = self._held = self._credit = self._misses = 0

    def load(self, array: ArrayInfo) -> Any:
        if self._process != os.getpid():
            self.reset()
        with self._lock:
            guessed = self._take(array)
            loading = guessed or _start(self._plan, [array])[0]
            if self._recent:
                self._follow(array, bool(guessed))
            self._recent.append(array)
        try:
            loading.job.wait()
        except OSError:
            if not guessed:
                raise
            # The failure may be that of another array of the same job.
            [loading] = _start(self._plan, [array])
            loading.job.wait()
        return loading.value

    def _take(self, array: ArrayInfo) -> _Loading | None:
        loading = self._ahead.pop(array, None)
        if loading:
            self._held -= _weight(array)
        return loading

    def _follow(self, array: ArrayInfo, guessed: bool) -> None:
        keys = by_name, by_numbers_in_name, by_place
        self._orders = self._orders or [_Order(self._arrays, key) for key in keys]
        distances = {order: order.distance(self._recent, array) for order in self._orders}
        for order, distance in distances.items():
            order.score = 0.99 * order.score + (1 / distance if distance else 0)
        order = max(self._orders, key=lambda order: (order.score, order.key is self.expected))
        place = order.place[array]
        if order is not self._order:
            self._ahead.clear()
            self._order, self._next, self._held = order, 0, 0
        self._misses = 0 if guessed else self._misses + 1
        if self._misses > _NEAR:
            self._give_up_before(order, len(order.arrays))
            self._next = 0
        if not (guessed or distances[order]):
            return
        self._give_up_before(order, place - _LATE)
        self._next = max(self._next, place + 1)
        self._credit = min(MAX_BYTES, self._credit + 4 * _weight(array))
        while batch := self._next_batch(order):
            try:
                self._ahead.update(zip(batch, _start(self._plan, batch)))
            except (OSError, ValueError, MemoryError, RuntimeError):
                return  # Whoever asks for the array that is at fault will hear of it.
            self._held += sum(map(_weight, batch))

    def _give_up_before(self, order: _Order, place: int) -> None:
        while self._ahead and order.place[oldest := next(iter(self._ahead))] < place:
            self._take(oldest)
            self._credit = max(-MAX_BYTES, self._credit - 8 * _weight(oldest))

    def _next_batch(self, order: _Order) -> list[ArrayInfo]:
        room, share = self._credit - self._held, self._credit // _JOBS
        batch: list[ArrayInfo] = []
        size = 0
        while self._next < len(order.arrays) and size < share <= room:
            array = order.arrays[self._next]
            if _weight(array) <= MAX_BYTES and array not in self._recent:
                if size + _weight(array) > room:
                    break
                batch.append(array)
                size += _weight(array)
            self._next += 1
        return batch
