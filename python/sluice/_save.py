"""Saving arrays of any framework."""

from __future__ import annotations

import array
import itertools
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _dtypes, _native
from ._arrays import Path, cache_flags, has_suffix
from ._futures import Future
from ._jobs import Job, Order
from ._memory import Memory, memory_of
from ._streams import handle_of


def save(
    path: Path,
    arrays: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
    *,
    sync: bool = True,
    direct: bool | None = None,
) -> None:
    """Writes C-contiguous arrays as safetensors, or one as .npy if the path ends so.

    The file gets its name only once it is whole and, unless `sync` is false, durable.
    """
    save_job(path, _memories(arrays, None), metadata, sync=sync, direct=direct).run()


def save_async(
    path: Path,
    arrays: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
    *,
    stream: Any = None,
    sync: bool = True,
    direct: bool | None = None,
) -> Future[None]:
    """Starts `save`. The arrays must not change until the future is done, except by work that is
    queued on `stream` afterwards."""
    handle = None if stream is None else handle_of(stream)
    job = save_job(path, _memories(arrays, handle), metadata, sync=sync, direct=direct)
    return job.submit(lambda: None, handle)


def _memories(arrays: Mapping[str, Any], stream: int | None) -> dict[str, Memory]:
    return convert_each(arrays, lambda each: memory_of(each, writable=False, consumer=stream))


def convert_each(arrays: Mapping[str, Any], convert: Callable[[Any], Memory]) -> dict[str, Memory]:
    """A refusal says which array it is about."""
    if not isinstance(arrays, Mapping):
        raise TypeError(f"expected a dict of names and arrays, not a {type(arrays).__name__}")
    memories = {}
    for name, each in arrays.items():
        try:
            memories[name] = convert(each)
        except (TypeError, ValueError) as refusal:
            kind = TypeError if isinstance(refusal, TypeError) else ValueError
            raise kind(f"cannot save {name!r}: {refusal}") from None
    return memories


def _encode(text: object, what: str) -> bytes:
    """The library's strings hold a null character as two other bytes."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {text!r}")
    return text.encode().replace(b"\0", b"\xc0\x80")


def save_job(
    path: Path,
    memories: Mapping[str, Memory],
    metadata: Mapping[str, str] | None,
    *,
    sync: bool = True,
    direct: bool | None = None,
    checksums: bool = False,
) -> Job:
    name = os.fsdecode(path)
    if not os.path.basename(name):
        raise ValueError(f"{name!r} is not the name of a file")
    if has_suffix(name, ".npz"):
        raise ValueError(f"{name}: .npz files can be read but not written; use .safetensors")
    pairs = [
        (_encode(key, "a key of the metadata"), _encode(value, f"the metadata's {key!r}"))
        for key, value in (metadata or {}).items()
    ]
    arrays = []
    for key, memory in memories.items():
        if b"\xc0" in _encode(key, "an array's name"):
            raise ValueError(f"an array's name cannot hold a null character: {key!r}")
        number, _ = _dtypes.KNOWN.get(memory.dtype, (0, 0))
        if not number and not memory.descr:
            raise TypeError(f"cannot save {key!r}: its type is {memory.dtype}")
        layout = memory.shape, memory.fortran_order, memory.descr
        arrays.append((key, number, *layout, memory.address, memory.nbytes))
    kind = _native.NPY if has_suffix(name, ".npy") else _native.SAFETENSORS
    flags = cache_flags(direct) | (0 if sync else _native.NO_SYNC) | checksums * _native.CHECKSUMS

    def start(order: Order) -> object:
        return _native.save([memories], os.fsencode(name), arrays, pairs, kind, flags, order)

    return Job(start, memories.values())


def write_job(
    path: Path, memories: Sequence[Memory], crcs: Sequence[tuple[int, int]] = (), *, sync: bool = True
) -> Job:
    """Saves the bytes of `memories`, one after another. Each of `crcs` is the index of one, and the
    offset in the file where its CRC-32 goes."""
    target = os.fsencode(pathlib.Path(os.fsdecode(path)).absolute())
    runs = array.array("Q", itertools.chain(*((each.address, each.nbytes) for each in memories)))
    places = array.array("Q", itertools.chain(*crcs))
    tables = runs.tobytes(), places.tobytes()
    return Job(lambda order: _native.save_bytes([memories], target, *tables, sync, order), memories)
