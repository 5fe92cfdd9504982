"""Writing the zip archives of `torch.save`, straight from the storages."""

from __future__ import annotations

import contextlib
import io
import os
import pathlib
import pickle
import struct
import zlib
from typing import Any

import torch

from . import _native
from ._archive import LOCAL, MAGIC
from ._arrays import Path
from ._memory import Memory, memory_of
from ._save import write_job

_CENTRAL = struct.Struct("<4s6H3I5H2I")
_LOCAL_CRC, _CENTRAL_CRC = 14, 16
_ZIP64_VERSION, _IN_EXTRA, _FIRST_DATE = 45, 0xFFFFFFFF, 33
_ALIGNMENT, _PAGE = 64, 4096
# For less, a pass over the bytes costs less than going back in the file to put their CRC there.
_SMALL_BYTES = 256 << 10


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, torch.serialization.DEFAULT_PROTOCOL)
        self.storages: dict[int, tuple[str, torch.UntypedStorage, Any]] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, torch.storage.TypedStorage):
            storage, kind = value._untyped_storage, getattr(torch, value._pickle_storage_type())
            count = storage.nbytes() // value.dtype.itemsize
        elif isinstance(value, torch.UntypedStorage):
            storage, kind, count = value, torch.UntypedStorage, value.nbytes()
        else:
            return None
        entry = str(len(self.storages)), storage, kind
        key, _, first_kind = self.storages.setdefault(storage._cdata, entry)
        if kind is not first_kind and count:
            raise TypeError("torch.save's format cannot hold views of one storage in two dtypes")
        return "storage", kind, key, torch.serialization.location_tag(storage), count


class NewFile:
    """Archives and plain bytes, one after another. Their memory must not change before `write`."""

    def __init__(self) -> None:
        self.size = 0
        self._pieces: list[Memory | bytearray] = []
        self._crcs: list[tuple[int, int]] = []

    def add_bytes(self, data: bytes | memoryview) -> None:
        if not self._pieces or not isinstance(self._pieces[-1], bytearray):
            self._pieces.append(bytearray())
        self._pieces[-1] += data  # type: ignore[operator, assignment]
        self.size += len(data)

    def add_archive(self, value: Any) -> None:
        """Every archive is Zip64, so that large ones take no other path than small ones."""
        pickled = io.BytesIO()
        pickler = _Pickler(pickled)
        pickler.dump(value)
        members: dict[str, Any] = {"data.pkl": pickled.getvalue(), "byteorder": b"little"}
        for key, storage, _ in pickler.storages.values():
            data = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
            members[f"data/{key}"] = data if data.is_cuda else data.cpu()
        members["version"] = b"3\n"

        start = self.size
        entries = [self._add_member(start, *member) for member in members.items()]
        directory = self.size
        for entry, piece in entries:
            if piece is not None:
                self._crcs.append((piece, self.size + _CENTRAL_CRC))
            self.add_bytes(entry)
        totals = len(entries), len(entries), self.size - directory, directory - start
        version = _ZIP64_VERSION
        self.add_bytes(
            struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, version, version, 0, 0, *totals)
            + struct.pack("<4sIQI", b"PK\6\7", 0, self.size - start, 1)
            + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, _IN_EXTRA, _IN_EXTRA, 0)
        )

    def _add_member(self, start: int, short_name: str, data: Any) -> tuple[bytes, int | None]:
        """Gives its entry for the directory, and its piece if the library is to find its CRC."""
        name, memory = f"archive/{short_name}".encode(), memory_of(data, writable=False)
        size, at = memory.nbytes, self.size
        small = not size or (size <= _SMALL_BYTES and not memory.on_device)
        crc = zlib.crc32(_native.span_of(memory, memory.address, size)) if small and size else 0
        sizes = struct.pack("<2H2Q", 1, 16, size, size)
        unpadded = at + LOCAL.size + len(name) + len(sizes) + 4
        # Bytes that lie in the file's page as they do in memory's need no staging.
        mirrors = not small and memory.address % _ALIGNMENT == start % _ALIGNMENT == 0
        padding = (
            (memory.address - unpadded) % _PAGE if mirrors else (start - unpadded) % _ALIGNMENT
        )
        extra = sizes + struct.pack("<2sH", b"FB", padding) + bytes(padding)
        fields = _ZIP64_VERSION, 0, 0, 0, _FIRST_DATE, crc, _IN_EXTRA, _IN_EXTRA, len(name)
        self.add_bytes(LOCAL.pack(MAGIC, *fields, len(extra)) + name + extra)

        piece = None if small else len(self._pieces)
        if piece is not None:
            self._crcs.append((piece, at + _LOCAL_CRC))
        if isinstance(data, bytes) and small:
            self.add_bytes(data)
        elif size:
            self._pieces.append(memory)
            self.size += size
        extra = struct.pack("<2H3Q", 1, 24, size, size, at - start)
        entry = _CENTRAL.pack(b"PK\1\2", _ZIP64_VERSION, *fields, len(extra), 0, 0, 0, 0, _IN_EXTRA)
        return entry + name + extra, piece

    def align(self) -> None:
        self.add_bytes(bytes(-self.size % _ALIGNMENT))

    def write(self, path: Path, sync: bool = True) -> None:
        memories = [
            each if isinstance(each, Memory) else memory_of(each, writable=False)
            for each in self._pieces
        ]
        write_job(path, memories, self._crcs, sync=sync).run()


def make_directories(path: Path) -> None:
    """Durably, since a file is lost with the name of its directory."""
    directory = pathlib.Path(os.fsdecode(path)).absolute()
    missing = [each for each in (directory, *directory.parents) if not each.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    for each in missing:
        with contextlib.suppress(PermissionError):
            parent = os.open(each.parent, os.O_RDONLY)
            try:
                os.fsync(parent)
            finally:
                os.close(parent)
