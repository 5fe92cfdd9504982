"""Files of plain bytes, with the calls that KvikIO's users know."""

from __future__ import annotations

import array
import atexit
import concurrent.futures
import operator
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _errors, _native
from ._futures import Future, Transfer, start_collector, transfer_error
from ._jobs import order_for
from ._memory import Memory, memory_of
from ._streams import handle_of

T = TypeVar("T")

_OPEN_FLAGS = {
    "r": os.O_RDONLY,
    "r+": os.O_RDWR,
    "w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "w+": os.O_RDWR | os.O_CREAT | os.O_TRUNC,
    "x": os.O_WRONLY | os.O_CREAT | os.O_EXCL,
    "x+": os.O_RDWR | os.O_CREAT | os.O_EXCL,
}
# A transfer up to this size is over too soon for Ctrl-C to matter, and skips the future.
_BRIEF_BYTES = 1 << 20

# The library drops unfinished I/O at exit.
_writes: set[Future[Any]] = set()
atexit.register(lambda: concurrent.futures.wait(_writes.copy()))
_registering = threading.Lock()


def _forget_parent() -> None:
    global _registering
    _registering = threading.Lock()
    _writes.clear()


os.register_at_fork(after_in_child=_forget_parent)


class _Descriptor:
    """An open file, which each process registers for itself. Transfers hold it until they end."""

    def __init__(self, number: int, name: str) -> None:
        self.number, self._name, self._process = number, name, 0
        self.handle: object = None
        self._in_flight: set[Future[Any]] = set()
        self._failed_writes: list[Future[Any]] = []

    def register(self) -> None:
        if self._process != os.getpid():
            with _registering:
                if self._process != os.getpid():
                    self.handle = _native.open_file(self.number, os.fsencode(self._name))
                    self._in_flight, self._failed_writes = set(), []
                    self._process = os.getpid()

    def track(self, transfer: Future[Any], write: bool, on_stream: bool) -> None:
        # The callback must not hold `self`, since a future keeps its callbacks.
        in_flight, failed_writes = self._in_flight, self._failed_writes

        def forget(done: Any) -> None:
            if write and concurrent.futures.Future.exception(done):
                failed_writes.append(done)
            in_flight.discard(done)
            _writes.discard(done)

        if write or not on_stream:
            in_flight.add(transfer)
        if write:
            _writes.add(transfer)
        transfer.add_done_callback(forget)

    def drain(self) -> None:
        if self._process == os.getpid():
            writes = self._in_flight & _writes
            concurrent.futures.wait(self._in_flight.copy())
            for write in (*writes, *self._failed_writes):
                if not write._asked.is_set:
                    write.result()

    # The default outlives the modules at exit.
    def close(self, os: Any = os) -> None:
        number, self.number, self.handle = self.number, -1, None
        if number >= 0:
            os.close(number)

    __del__ = close


class File:
    """A file that is read and written at offsets, into and from host or device memory.

    `flags` is "r", "w" or "x", with an optional "+". `direct` bypasses the page cache. Nothing
    has to be aligned. Threads can share a file, and a forked child can go on using it.
    """

    __module__ = "sluice"

    def __init__(
        self, file: str | bytes | os.PathLike[Any], flags: str = "r", *, direct: bool = False
    ) -> None:
        mode = flags.replace("b", "")
        if mode not in _OPEN_FLAGS:
            raise ValueError(f"flags are one of {', '.join(_OPEN_FLAGS)}, not {flags!r}")
        self.name = os.fsdecode(file)
        self._flags = _OPEN_FLAGS[mode] | (os.O_DIRECT if direct else 0)
        # Opening a FIFO would otherwise wait, before it could be refused.
        number = os.open(file, self._flags | os.O_NONBLOCK, 0o666)
        self._descriptor: _Descriptor | None = _Descriptor(number, self.name)
        os.set_blocking(number, True)
        self._open_descriptor()

    @property
    def closed(self) -> bool:
        return not self._descriptor

    def fileno(self) -> int:
        return self._open_descriptor().number

    def open_flags(self) -> int:
        return self._flags

    def pread(
        self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None
    ) -> Future[int]:
        """Starts a read, once the work queued on `buf` has run. It is short only at the end of
        the file. `task_size` is ignored: the library splits transfers by itself."""
        return self._start_one(False, memory_of(buf, writable=True), size, file_offset)

    def pwrite(
        self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None
    ) -> Future[int]:
        """Starts a write, once the work queued on `buf` has run."""
        return self._start_one(True, memory_of(buf, writable=False), size, file_offset)

    def read(
        self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None
    ) -> int:
        """`pread`, and waits for it."""
        return self.raw_read(buf, size, file_offset)

    def write(
        self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None
    ) -> int:
        """`pwrite`, and waits for it."""
        return self.raw_write(buf, size, file_offset)

    def raw_read(
        self, buf: Any, size: int | None = None, file_offset: int = 0, dev_offset: int = 0
    ) -> int:
        """`read`, to `dev_offset` bytes into `buf`."""
        return self._run(False, memory_of(buf, writable=True), size, file_offset, dev_offset)

    def raw_write(
        self, buf: Any, size: int | None = None, file_offset: int = 0, dev_offset: int = 0
    ) -> int:
        """`write`, from `dev_offset` bytes into `buf`."""
        return self._run(True, memory_of(buf, writable=False), size, file_offset, dev_offset)

    def raw_read_async(
        self,
        buf: Any,
        stream: Any,
        size: int | None = None,
        file_offset: int = 0,
        dev_offset: int = 0,
    ) -> Future[int]:
        """Queues a read on `stream`: work queued there afterwards sees the bytes."""
        return self._enqueue(False, buf, handle_of(stream), size, file_offset, dev_offset)

    def raw_write_async(
        self,
        buf: Any,
        stream: Any,
        size: int | None = None,
        file_offset: int = 0,
        dev_offset: int = 0,
    ) -> Future[int]:
        """Queues a write on `stream`: work queued there afterwards may change the buffer."""
        return self._enqueue(True, buf, handle_of(stream), size, file_offset, dev_offset)

    def pread_many(
        self, buffers: Any, file_offsets: Any, *, blocks: Any = None, stream: Any = None
    ) -> Future[list[int]]:
        """Starts a read into each buffer, from its offset, in no order among themselves.

        With `blocks`, `buffers` is one paged array, and block `blocks[i]` of its first axis is read
        from `file_offsets[i]`. With a `stream`, work queued there afterwards sees the bytes.
        """
        return self._start_many(False, buffers, file_offsets, blocks, stream)

    def pwrite_many(
        self, buffers: Any, file_offsets: Any, *, blocks: Any = None, stream: Any = None
    ) -> Future[list[int]]:
        """As `pread_many`, but writes."""
        return self._start_many(True, buffers, file_offsets, blocks, stream)

    def sync(self) -> None:
        """Waits as `close` does, and makes what has been written durable."""
        self._open_descriptor().drain()
        os.fsync(self.fileno())

    def close(self) -> None:
        """Waits for every write and each `pread`, and raises the failure of a write that nobody has
        asked about. Reads that are queued on streams still run."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor:
            descriptor.drain()
            descriptor.close()

    def __enter__(self) -> File:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is KeyboardInterrupt:
            self._descriptor = None
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that is spawned opens the file anew."""
        if self._flags & os.O_ACCMODE != os.O_RDONLY:
            raise TypeError(f"cannot pickle {self.name}, which is open for writing")
        return _reopen, (self.name, bool(self._flags & os.O_DIRECT))

    def __repr__(self) -> str:
        return f"<sluice.File {self.name!r}{', closed' if self.closed else ''}>"

    def _open_descriptor(self) -> _Descriptor:
        descriptor = self._descriptor
        if not descriptor:
            raise ValueError(f"{self.name} is closed")
        try:
            descriptor.register()
        except (ValueError, OSError) as refusal:
            raise _errors.Error(str(refusal)) from None
        return descriptor

    def _descriptor_for(self, write: bool) -> _Descriptor:
        descriptor = self._open_descriptor()
        if self._flags & os.O_ACCMODE == (os.O_RDONLY if write else os.O_WRONLY):
            raise ValueError(f"{self.name} is not open for {'writing' if write else 'reading'}")
        return descriptor

    def _run(self, write: bool, memory: Memory, size: int | None, offset: int, skip: int) -> int:
        address, size, offset = _one_range(memory, size, offset, skip)
        signals_come_here = threading.current_thread() is threading.main_thread()
        if memory.on_device or not size or (size > _BRIEF_BYTES and signals_come_here):
            return self._start_one(write, memory, size, offset, skip).result()
        handle = self._descriptor_for(write).handle
        outcome = _native.transfer_now(handle, write, address, size, offset)
        if isinstance(outcome, int):
            return outcome
        raise transfer_error(self.name, *outcome)

    def _enqueue(
        self, write: bool, buf: Any, stream: int, size: int | None, offset: int, skip: int
    ) -> Future[int]:
        memory = memory_of(buf, writable=not write, consumer=stream)
        return self._start_one(write, memory, size, offset, skip, stream)

    def _start_one(
        self,
        write: bool,
        memory: Memory,
        size: int | None,
        offset: int,
        skip: int = 0,
        stream: int | None = None,
    ) -> Future[int]:
        address, size, offset = _one_range(memory, size, offset, skip)
        ranges = address, 0, bytes(8), _words([size]), _words([offset])
        return self._start(write, [memory], ranges, stream, sum)

    def _start_many(
        self, write: bool, buffers: Any, file_offsets: Any, blocks: Any, stream: Any
    ) -> Future[list[int]]:
        handle = None if stream is None else handle_of(stream)
        offsets = _integers(file_offsets)
        if blocks is None:
            memories = [memory_of(each, writable=not write, consumer=handle) for each in buffers]
            base, unit = 0, 1
            places, sizes = [each.address for each in memories], [each.nbytes for each in memories]
        else:
            memories = [memory_of(buffers, writable=not write, consumer=handle)]
            places, count = _integers(blocks), (*memories[0].shape, 0)[0]
            if places and not 0 <= min(places) <= max(places) < count:
                raise IndexError(f"blocks {min(places)} to {max(places)} are not all among {count}")
            base, unit = memories[0].address, memories[0].nbytes // (count or 1)
            sizes = [unit] * len(places)
        if len(offsets) != len(places):
            raise ValueError(f"there are {len(offsets)} offsets for {len(places)} blocks")
        for offset in (min(offsets), max(offsets)) if offsets else ():
            _check_offset(max(sizes), offset)
        ranges = base, unit, _words(places), _words(sizes), _words(offsets)
        return self._start(write, memories, ranges, handle, list)

    def _start(
        self,
        write: bool,
        memories: list[Memory],
        ranges: tuple[int, int, bytes, bytes, bytes],
        stream: int | None,
        shape: Callable[[list[int]], T],
    ) -> Future[T]:
        descriptor = self._descriptor_for(write)
        transfer = Transfer(self.name, shape, memories, descriptor)
        start_collector()
        order = order_for(memories, stream)
        if refusal := _native.start_transfer([], transfer, descriptor.handle, write, ranges, order):
            raise transfer_error(self.name, *refusal)
        descriptor.track(transfer, write, on_stream=stream is not None)
        return transfer


def _integers(numbers: Any) -> list[int]:
    values = list(numbers.tolist() if hasattr(numbers, "tolist") else numbers)
    if values and isinstance(values[0], bool):
        raise TypeError("blocks and offsets are integers, not a mask")
    return values


def _words(numbers: Sequence[int]) -> bytes:
    return array.array("Q", numbers).tobytes()


def _check_offset(size: int, offset: int) -> None:
    if not 0 <= offset < 2**63 - size:
        raise ValueError(f"{size} bytes at {offset} cannot lie in a file")


def _one_range(memory: Memory, size: int | None, offset: int, skip: int) -> tuple[int, int, int]:
    skip, offset = operator.index(skip), operator.index(offset)
    size = memory.nbytes - skip if size is None else operator.index(size)
    if skip < 0 or size < 0 or skip + size > memory.nbytes:
        raise ValueError(f"{size} bytes at {skip} do not lie in a buffer of {memory.nbytes}")
    _check_offset(size, offset)
    return memory.address + skip, size, offset


def _reopen(name: str, direct: bool) -> File:
    return File(name, direct=direct)
