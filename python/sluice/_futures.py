"""Futures, and the thread that completes those of single transfers."""

from __future__ import annotations

import concurrent.futures
import os
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import TypeVar

from . import _errors, _native

T = TypeVar("T")


class _Flag:
    is_set = False


def _warn_unless(asked: _Flag, process: int, failure: str) -> None:
    if not asked.is_set and process == os.getpid():
        warnings.warn(f"nobody asked about this failure: {failure}", RuntimeWarning)


class Future(concurrent.futures.Future[T]):
    """I/O in flight. It keeps its buffers alive, even if nobody keeps the future.

    `concurrent.futures.wait`, `as_completed` and `asyncio.wrap_future` take it.
    """

    __module__ = "sluice"

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._process = os.getpid()
        self._asked = _Flag()

    def set_exception(self, exception: BaseException | None) -> None:
        # It also runs at exit, where __del__ might not.
        weakref.finalize(self, _warn_unless, self._asked, self._process, str(exception))
        super().set_exception(exception)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process != os.getpid() and not self.done():
            raise _errors.Error("this I/O belongs to the process that forked this one")
        failure = super().exception(timeout)
        self._asked.is_set = True
        return failure

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result()

    def get(self) -> T:
        """KvikIO's name for `result`."""
        return self.result()

    check_bytes_done = get


class Transfer(Future[T]):
    """Reads or writes of a file. `shape` makes the result from the bytes that each has moved."""

    def __init__(self, name: str, shape: Callable[[list[int]], T], *held: object) -> None:
        super().__init__()
        self._name, self._shape, self._held = name, shape, held

    def _finish(self, outcome: list[int] | tuple[int, str]) -> None:
        self._held = ()
        if isinstance(outcome, list):
            self.set_result(self._shape(outcome))
        else:
            self.set_exception(transfer_error(self._name, *outcome))


def transfer_error(name: str, number: int, sentence: str) -> OSError:
    """The system's own failure is an OSError as `os.pread` would raise it, but with the file."""
    if sentence.endswith(os.strerror(number)):
        return OSError(number, os.strerror(number), name)
    return _errors.Error(sentence if sentence.startswith(name) else f"{name}: {sentence}")


_lock = threading.Lock()
_collecting = False


def _collect_once() -> None:
    for transfer, outcome in reversed(_native.collect()):
        transfer._finish(outcome)


def _collect() -> None:
    while True:
        _collect_once()


def start_collector() -> None:
    """Comes before any transfer is started."""
    global _collecting
    with _lock:
        if not _collecting:
            _native.reset_transfers()
            thread = threading.Thread(target=_collect, name="sluice-futures", daemon=True)
            try:
                thread.start()
            finally:
                _collecting = thread in threading.enumerate()


def _forget_parent() -> None:
    global _lock, _collecting
    _lock, _collecting = threading.Lock(), False


os.register_at_fork(after_in_child=_forget_parent)
