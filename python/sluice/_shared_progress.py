"""A loader's progress, in memory that a process shares with the workers that it starts."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import multiprocessing.reduction
import os
import pickle
import weakref
from collections.abc import Iterator
from typing import Any

from ._progress import Progress

_MOST_BYTES = 1 << 14
_CLOSE_ON_EXEC = 1


class SharedProgress:
    """It can be pickled only for a process that is being spawned."""

    def __init__(self, descriptor: int, owner: int) -> None:
        self._descriptor, self.owner = descriptor, owner
        weakref.finalize(self, os.close, descriptor).atexit = False

    @classmethod
    def of(cls, progress: Progress) -> SharedProgress:
        # Some builds of Python lack os.memfd_create.
        libc = ctypes.CDLL(None, use_errno=True)
        descriptor = libc.memfd_create(b"sluice-loader", _CLOSE_ON_EXEC)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        shared = cls(descriptor, os.getpid())
        os.pwrite(shared._descriptor, pickle.dumps(progress), 0)
        return shared

    @contextlib.contextmanager
    def locked(self) -> Iterator[Progress]:
        """A process that is killed lets go of this kind of lock."""
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        try:
            before = os.pread(self._descriptor, _MOST_BYTES, 0)
            progress = pickle.loads(before)
            yield progress
            if not before.startswith(after := pickle.dumps(progress)):
                os.pwrite(self._descriptor, after, 0)
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (multiprocessing.reduction.DupFd(self._descriptor), self.owner)


def _inherit(duplicate: Any, owner: int) -> SharedProgress:
    return SharedProgress(duplicate.detach(), owner)
