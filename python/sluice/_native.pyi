from collections.abc import Sequence
from typing import Any, TypeAlias

_Stream: TypeAlias = tuple[int, int]
_Shape: TypeAlias = tuple[int, ...]
_Order: TypeAlias = tuple[Sequence[_Stream], bool]
_Failure: TypeAlias = tuple[int, str]
_Array: TypeAlias = tuple[str, str, _Shape, bool, str, str, int, int, int]

version: str
CACHED: int
DIRECT: int
SKIP_BAD: int
NO_SYNC: int
SHUFFLE: int
DROP_LAST: int
EVEN_RANKS: int
NPY: int
SAFETENSORS: int
HOST: int
PINNED: int
DEVICE: int
CHECKSUMS: int

class Span: ...

def address_of(view: memoryview, /) -> int: ...
def describe_dlpack(
    capsule: object, /
) -> tuple[int, bool, int, int, int, _Shape, _Shape | None]: ...
def map_memory(size: int, /) -> tuple[Span, int]: ...
def span_of(owner: object, address: int, size: int, /) -> Any: ...
def new_stream(device: int, /) -> int: ...
def order_streams(first: _Stream, second: _Stream, /) -> None: ...
def open_file(descriptor: int, path: bytes, /) -> object: ...
def transfer_now(
    file: object, write: bool, address: int, size: int, offset: int, /
) -> int | _Failure: ...
def start_transfer(
    pool: list[object],
    owner: object,
    file: object,
    write: bool,
    ranges: tuple[int, int, bytes, bytes, bytes],
    order: _Order,
    /,
) -> _Failure | None: ...
def reset_transfers() -> None: ...
def collect() -> list[tuple[Any, list[int] | _Failure]]: ...
def arrays_at(
    pool: list[object], path: bytes, items: Sequence[tuple[str, int, _Shape, int, int]], /
) -> tuple[object, list[_Array]]: ...
def save_bytes(
    pool: list[object], path: bytes, runs: bytes, places: bytes, durable: bool, order: _Order, /
) -> object: ...
def dtypes() -> dict[str, tuple[int, int]]: ...
def open_set(
    pool: list[object], paths: list[bytes], flags: int, /
) -> tuple[object, list[_Array], list[tuple[str, str]]]: ...
def load(
    pool: list[object],
    parts: Sequence[tuple[int, _Shape | None, _Shape | None, int, int, int]],
    on_host: bool,
    order: _Order,
    /,
) -> object: ...
def save(
    pool: list[object],
    path: bytes,
    arrays: Sequence[tuple[str, int, _Shape, bool, str | None, int, int]],
    metadata: list[tuple[bytes, bytes]],
    format: int,
    flags: int,
    order: _Order,
    /,
) -> object: ...
def wait_job(job: object, /) -> None: ...
def cancel_job(job: object, timeout_ms: int, /) -> bool: ...
def open_dataset(
    pool: list[object],
    paths: list[bytes],
    kind: str,
    patterns: list[bytes] | None,
    options: tuple[int, bool, int, int],
    /,
) -> object: ...
def dataset_of_rows(pool: list[object], arrays: list[int], fields: int, /) -> object: ...
def describe_dataset(dataset: object, /) -> tuple[str, int, int, list[str], list[str]]: ...
def dataset_paths(dataset: object, /) -> list[str]: ...
def open_loader(dataset: object, options: tuple[int, ...], stream: _Stream | None, /) -> object: ...
def next_batch(
    loader: object, consumer: _Stream | None, keep: object, form: tuple[bool, ...], /
) -> tuple[int, list[Any], list[str], list[int], list[str], tuple[int, int]] | None: ...
def export_dlpack(
    owner: object,
    address: int,
    where: tuple[int, int],
    dtype: tuple[int, int],
    sizes: _Shape,
    versioned: bool,
    /,
) -> object: ...
