"""Running a load or a save: now, in the background, or on a stream."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import _native
from ._futures import Future
from ._memory import Memory
from ._streams import CURRENT_DEVICE, Stream

T = TypeVar("T")
Order = tuple[list[Stream], bool]
"""The streams whose queued work comes first, and whether later work on that one comes after."""

_STOP_WITHIN_MS = 1000


def order_for(memories: Iterable[Memory], stream: int | None) -> Order:
    on_device = [memory for memory in memories if memory.on_device]
    if stream is None:
        return list({memory.ready_after for memory in on_device if memory.ready_after}), False
    consumer = Stream(stream, on_device[0].device if on_device else CURRENT_DEVICE)
    for producer in {memory.producer for memory in on_device}:
        if producer and producer != consumer:
            _native.order_streams(producer, consumer)
    return [consumer], True


class Started:
    """A job under way. Dropping it cancels the job, and waits until its memory is left alone."""

    def __init__(self, job: object) -> None:
        self._job = job

    def wait(self) -> None:
        _native.wait_job(self._job)

    def abandon(self) -> None:
        if not _native.cancel_job(self._job, _STOP_WITHIN_MS):
            # The file has stalled. A thread holds the memory, so that Ctrl-C need not wait.
            threading.Thread(target=_native.cancel_job, args=(self._job, -1), daemon=True).start()


class Job:
    """Work for the library on some memory."""

    def __init__(self, start: Callable[[Order], object], memories: Iterable[Memory]) -> None:
        self._start, self._memories = start, memories

    def start(self, stream: int | None = None) -> Started:
        return Started(self._start(order_for(self._memories, stream)))

    def run(self) -> None:
        started = self.start()
        try:
            started.wait()
        except BaseException:
            started.abandon()
            raise

    def submit(self, finish: Callable[[], T], stream: int | None = None) -> Future[T]:
        """The future's result is that of `finish`, which runs once the I/O has succeeded."""
        try:
            return _in_background(self.start(stream).wait, finish)
        except (OSError, ValueError) as failure:
            # The caller must not go on to queue work that counts on the stream's order.
            if stream is not None:
                raise
            future: Future[T] = Future()
            future.set_exception(failure.with_traceback(None))
            return future


def _in_background(wait: Callable[[], object], finish: Callable[[], T]) -> Future[T]:
    """The thread is no daemon, so that the interpreter's exit waits for a save."""
    future: Future[T] = Future()
    steps: list[Callable[[], Any]] = [finish, wait]

    def run() -> None:
        try:
            # Popped, so that the buffers are let go before anyone hears of the result.
            steps.pop()()
            result = steps.pop()()
        except BaseException as failure:
            future.set_exception(failure)
        else:
            future.set_result(result)

    threading.Thread(target=run, name="sluice-job", daemon=False).start()
    return future
