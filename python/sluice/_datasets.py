"""The samples that a loader's arguments stand for."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _dtypes, _native
from ._arrays import Arrays, Paths, cache_flags, encode_paths

FORMATS = "arrays", "bytes", "tar", "tfrecord"


class Listed(NamedTuple):
    handle: object
    kind: str
    samples: int
    fingerprint: int
    classes: list[str]
    skipped: list[str]


@dataclasses.dataclass
class Dataset:
    """It is listed once. A copy that was pickled lists it again, and must find the same."""

    source: list[bytes] | dict[str, list[bytes]]
    kind: str
    patterns: list[bytes] | None
    labels: bool
    dtype: int
    sequence_length: int
    skip_bad: bool
    direct: bool | None
    found: tuple[int, int] | None = None
    directory: bytes = b""
    """What relative paths started from at first."""

    @functools.cached_property
    def listed(self) -> Listed:
        source = self.source
        with contextlib.suppress(FileNotFoundError):
            self.directory = self.directory or os.getcwdb()
        handle = self._open_fields(source) if isinstance(source, dict) else self._open(source)
        listed = Listed(handle, *_native.describe_dataset(handle))
        if self.found not in (None, (listed.samples, listed.fingerprint)):
            raise ValueError("the data set's files have changed since its loader was made")
        self.found = listed.samples, listed.fingerprint
        return listed

    @functools.cached_property
    def paths(self) -> list[str]:
        return _native.dataset_paths(self.listed.handle)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _locate(self, paths: list[bytes]) -> list[bytes]:
        with contextlib.suppress(OSError):  # A copy on another machine starts from where it is.
            if not os.path.samefile(self.directory, "."):
                return [os.path.join(self.directory, path) for path in paths]
        return paths

    def _open(self, paths: list[bytes]) -> object:
        flags = cache_flags(self.direct) | (_native.SKIP_BAD if self.skip_bad else 0)
        options = flags, not self.labels, self.dtype, self.sequence_length
        return _native.open_dataset([], self._locate(paths), self.kind, self.patterns, options)

    def _open_fields(self, source: dict[str, list[bytes]]) -> object:
        fields = {
            name: Arrays(self._locate(paths), direct=self.direct).all
            for name, paths in source.items()
        }
        counts = {name: len(shards) for name, shards in fields.items()}
        if len(set(counts.values())) != 1 or 0 in counts.values():
            raise ValueError(f"each field needs the same number of arrays, at least one: {counts}")
        arrays = [array._address for shards in fields.values() for array in shards]
        return _native.dataset_of_rows([], arrays, len(fields))


def warn_of_skipped(sentences: list[str], stacklevel: int) -> None:
    for sentence in sentences:
        warnings.warn(f"skipped {sentence}", RuntimeWarning, stacklevel=stacklevel + 1)


def encode_source(source: Paths | Mapping[str, Paths]) -> list[bytes] | dict[str, list[bytes]]:
    if isinstance(source, Mapping):
        return {name: encode_paths(paths) for name, paths in source.items()}
    return encode_paths(source)


def encode_patterns(pattern: str | Iterable[str] | None) -> list[bytes] | None:
    if pattern is None:
        return None
    return [os.fsencode(each) for each in ([pattern] if isinstance(pattern, str) else pattern)]


def dtype_number(dtype: Any) -> int:
    """Takes a name, or a type of NumPy or PyTorch."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if dtype is not None and name not in _dtypes.KNOWN and "numpy" in sys.modules:
        with contextlib.suppress(TypeError):
            name = str(sys.modules["numpy"].dtype(dtype))
    if dtype is not None and name not in _dtypes.KNOWN:
        raise ValueError(f"dtype must name a little-endian type, as 'uint16' does, not {dtype!r}")
    return 0 if dtype is None else _dtypes.KNOWN[name][0]
