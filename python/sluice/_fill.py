"""Loading into tensors that exist already."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import torch

from . import _read_ahead, _tensors
from ._arrays import ArrayInfo, load_job
from ._memory import memory_of

_SCRATCH_BYTES = 32 << 20


class Fill:
    """Starts to give each tensor the values of its array, which has the same shape. It is read in
    place if it can be, and otherwise copied from scratch memory. Of two that overlap, the later
    wins."""

    def __init__(self, pairs: Sequence[tuple[ArrayInfo, torch.Tensor]]) -> None:
        fitting = {
            _tensors.Extent(array.name, tensor): i
            for i, (array, tensor) in enumerate(pairs)
            if _fits(array, tensor)
        }
        in_place = {min(map(fitting.__getitem__, group)) for group in _tensors.overlapping(fitting)}
        self._copied = [pair for i, pair in enumerate(pairs) if i not in in_place]
        arrays, tensors = ([pairs[i][side] for i in sorted(in_place)] for side in (0, 1))
        memories = [memory_of(tensor, writable=True) for tensor in tensors]
        dtypes = [
            _tensors.conversion(array, tensor.dtype) for array, tensor in zip(arrays, tensors)
        ]
        self._started = load_job(arrays, memories, dtypes).start()

    def finish(self) -> None:
        self._started.wait()
        arrays = [array for array, _ in self._copied]
        plan = functools.partial(_tensors.plan_load, device="cpu")
        loaded = _read_ahead.stream(arrays, [each.nbytes for each in arrays], plan, _SCRATCH_BYTES)
        for _, tensor in self._copied:
            tensor.copy_(next(loaded))


def _fits(array: ArrayInfo, tensor: torch.Tensor) -> bool:
    if type(tensor) is not torch.Tensor or not (tensor.is_cpu or tensor.is_cuda):
        return False
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        return False
    dtype, _, _ = _tensors.layout_of(_tensors.converted(array, tensor.dtype))
    return dtype == tensor.dtype and tensor.is_contiguous() and not array.fortran_order
