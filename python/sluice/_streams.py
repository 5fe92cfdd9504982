"""HIP streams, as other packages name them."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any, NamedTuple

from . import _native

CURRENT_DEVICE = -1


class Stream(NamedTuple):
    handle: int
    device: int = CURRENT_DEVICE
    """Whose null stream a handle of 0 is."""


def handle_of(stream: Any) -> int:
    """Takes a handle, or a stream of PyTorch, CuPy, Numba or cuda.core."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr"):
        stream = getattr(stream, name, stream)
    if isinstance(stream, ctypes.c_void_p):
        return stream.value or 0
    if not isinstance(stream, int) or isinstance(stream, bool) or stream < 0:
        raise TypeError(f"a stream is a handle or a framework's stream object, not {stream!r}")
    # Both array protocols write the null stream as 1.
    return 0 if stream == 1 else stream


@functools.cache
def own_stream(device: int) -> Stream:
    """DLPack does not tell the producer's stream: the producer makes one of ours wait for it."""
    return Stream(_native.new_stream(device), device)


os.register_at_fork(after_in_child=own_stream.cache_clear)
