"""Reading the zip archives of `torch.save`, with any object in them. PyTorch unpickles the object,
and the library loads and checks its storages."""

from __future__ import annotations

import io
import os
import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple, cast

import torch
from torch import _weights_only_unpickler

from . import _tensors
from ._arrays import Path, allocate, arrays_at, load_job
from ._errors import FormatError

MAGIC = b"PK\3\4"
# Signature, version, flags, method, time, date, CRC, two sizes, and the lengths of name and extras.
LOCAL = struct.Struct("<4s5H3I2H")
# Enough for the records before a lone tensor, or for those after it and the directory.
_EDGE_BYTES = 2048


def read_ranges(path: str, ranges: Sequence[tuple[str, int, int, int | None]]) -> list[bytes]:
    """Each is a name for errors, an offset, a size, and a CRC or None."""
    arrays = arrays_at(path, [(name, "uint8", (size,), at, crc) for name, at, size, crc in ranges])
    memories = allocate((array.nbytes, 0) for array in arrays)
    load_job(arrays, memories).run()
    return [bytes(memory.owner) for memory in memories]  # type: ignore[call-overload]


class _Window(io.RawIOBase):
    """A range of a file, of which some parts have been read already."""

    def __init__(self, path: str, name: str, start: int, size: int) -> None:
        self.path, self.name, self.start, self.size, self.at = path, name, start, size, 0
        self.parts: dict[int, bytes] = {}

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = max(0, offset + (0, self.at, self.size)[whence])
        return self.at

    def read(self, size: int | None = -1) -> bytes:
        rest = max(0, self.size - self.at)
        [data] = self.read_many([(self.at, rest if size is None or size < 0 else min(size, rest))])
        self.at += len(data)
        return data

    def read_many(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        known = [self._known(*each) for each in ranges]
        unknown = [
            (self.name, self.start + at, size, None)
            for (at, size), data in zip(ranges, known)
            if data is None
        ]
        found = iter(read_ranges(self.path, unknown) if unknown else ())
        return [next(found) if data is None else data for data in known]

    def _known(self, at: int, size: int) -> bytes | None:
        for first, part in self.parts.items():
            if first <= at and at + size <= first + len(part):
                return part[at - first : at - first + size]
        return None if size else b""


class Member(NamedTuple):
    offset: int
    """In the file."""
    size: int
    crc: int | None


class Archive:
    """One archive in a file. To `torch.serialization` it is a reader of records."""

    def __init__(self, window: _Window) -> None:
        self._window, self._tensors = window, dict[str, torch.Tensor]()
        self._label = f"{window.path}: '{window.name}'"
        try:
            entries = zipfile.ZipFile(cast(IO[bytes], window)).infolist()
            self._members = dict(self._locate(entries))
        except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError) as cause:
            raise FormatError(f"{self._label} is damaged or truncated: {cause}") from None
        if "data.pkl" not in self._members or "constants.pkl" in self._members:
            raise FormatError(f"{self._label} was not written by torch.save")
        self.compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
        self.storages = {k: each for k, each in self._members.items() if k.startswith("data/")}

    @classmethod
    def open_many(cls, path: str, places: Sequence[tuple[str, int, int]]) -> list[Archive]:
        """Each place is a name for errors, an offset and a size."""
        windows = [_Window(path, *place) for place in places]
        edges = [
            (window, at, min(window.size, _EDGE_BYTES))
            for window in windows
            for at in {0, max(0, window.size - _EDGE_BYTES)}
        ]
        ranges = [(window.name, window.start + at, size, None) for window, at, size in edges]
        for (window, at, _), part in zip(edges, read_ranges(path, ranges)):
            window.parts[at] = part
        return [cls(window) for window in windows]

    @property
    def is_little_endian(self) -> bool:
        return not self.has_record("byteorder") or self.get_record("byteorder") == b"little"

    def _locate(self, entries: list[zipfile.ZipInfo]) -> Iterator[tuple[str, Member]]:
        window = self._window
        if any(not 0 <= entry.header_offset <= window.size - LOCAL.size for entry in entries):
            raise ValueError("a record lies outside it")
        headers = window.read_many([(entry.header_offset, LOCAL.size) for entry in entries])
        # PyTorch can be told to write no CRCs, and then writes 0 for each.
        has_crcs = any(entry.CRC for entry in entries)
        for entry, header in zip(entries, headers):
            magic, *_, name_length, extra_length = LOCAL.unpack(header)
            at = entry.header_offset + LOCAL.size + name_length + extra_length
            if magic != MAGIC or at + entry.compress_size > window.size:
                raise ValueError(f"{entry.filename} is not where the directory says")
            stored = (entry.compress_type, entry.compress_size) == (0, entry.file_size)
            if not stored and entry.compress_type != zipfile.ZIP_DEFLATED:
                raise ValueError(f"{entry.filename} has two sizes, or an unknown compression")
            member = Member(window.start + at, entry.compress_size, entry.CRC if has_crcs else None)
            yield entry.filename.partition("/")[2], member

    def load(self, map_location: Any, weights_only: bool) -> Any:
        places = [(k, "uint8", (size,), at, crc) for k, (at, size, crc) in self.storages.items()]
        tensors, job = _tensors.plan_load(arrays_at(self._window.path, places), "cpu")
        job.run()
        return self._unpickle(tensors, map_location, weights_only)

    def outline(self) -> Any:
        """The object, with its tensors on the device "meta"."""
        sizes = [member.size for member in self.storages.values()]
        tensors = [torch.empty(size, dtype=torch.uint8, device="meta") for size in sizes]
        return self._unpickle(tensors, lambda storage, location: storage, weights_only=True)

    def _unpickle(self, tensors: list[torch.Tensor], map_location: Any, weights_only: bool) -> Any:
        module = _weights_only_unpickler if weights_only else pickle
        self._tensors = dict(zip(self.storages, tensors))
        try:
            return torch.serialization._load(self, map_location, module, encoding="utf-8")
        except pickle.UnpicklingError as refusal:
            raise pickle.UnpicklingError(f"{self._label}: {refusal}") from None
        finally:
            self._tensors = {}

    def has_record(self, name: str) -> bool:
        return name in self._members

    def get_record(self, name: str) -> bytes:
        at, size, crc = self._members[name]
        [data] = self._window.read_many([(at - self._window.start, size)])
        if crc not in (None, zlib.crc32(data)):
            raise FormatError(f"{self._label} is damaged: {name} does not match its checksum")
        return data

    def get_storage_from_record(self, name: str, size: int, kind: object) -> torch.Tensor:
        if name not in self._tensors or len(self._tensors[name]) != size:
            raise FormatError(f"{self._label} is damaged: it has no {name} of {size} bytes")
        return self._tensors[name]

    def serialization_id(self) -> str:
        return ""


def is_archive(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def holds_a_pickle(path: Path) -> bool:
    """Tells the files of `torch.save` from the others that `sluice.open` has opened."""
    if not (os.path.isfile(path) and is_archive(path)):
        return False
    with zipfile.ZipFile(os.fsdecode(path)) as file:
        return any(name.partition("/")[2] == "data.pkl" for name in file.namelist())


def load(path: Path, map_location: Any, weights_only: bool) -> Any:
    """As `torch.load`."""
    name = os.fsdecode(path)
    [archive] = Archive.open_many(name, [("archive", 0, os.path.getsize(name))])
    if archive.compressed:
        return torch.load(name, map_location, weights_only=weights_only)
    return archive.load(map_location, weights_only)
