"""The loader, as PyTorch's users expect it."""

from __future__ import annotations

from typing import Any

import torch
import torch.utils.data

from . import _loader, _native, _tensors
from ._arrays import ArrayInfo
from ._streams import Stream


class Loader(_loader.Loader, torch.utils.data.IterableDataset[Any]):
    """`sluice.Loader`, giving tensors on a `device` such as "cuda", for use on its current stream.

    The rank defaults to that of `torch.distributed`. In a `DataLoader`, which needs
    `batch_size=None`, the workers split this rank's samples.
    """

    __module__ = "sluice.torch"

    def _wrap(self, info: ArrayInfo, owner: object, address: int) -> torch.Tensor:
        if self._device is None:
            return _tensors.view(info, _native.span_of(owner, address, info.nbytes))
        dtype, shape, strides = _tensors.layout_of(info)
        device = torch.device("cuda", self._device)
        if not info.nbytes:
            return torch.empty(shape, dtype=dtype, device=device)
        data = torch.as_tensor(super()._wrap(info._as_bytes(), owner, address), device=device)
        return data.view(dtype).as_strided(shape, strides)

    def _indices(self, indices: list[int]) -> torch.Tensor:
        return torch.tensor(indices, dtype=torch.int64, device="cpu")

    def _default_rank(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return 0, 1

    def _share(self) -> tuple[int, int]:
        worker = torch.utils.data.get_worker_info()
        if worker is None:
            return self.rank, self.world_size
        return self.rank + self.world_size * worker.id, self.world_size * worker.num_workers

    def _device_number(self, device: Any) -> int | None:
        chosen = _tensors.device_of("cpu" if device is None else device)
        return None if chosen.type == "cpu" else int(chosen.index)

    def _consumer(self) -> Stream | None:
        if self._stream or (self._device is None and not self._pin_memory):
            return super()._consumer()
        current = torch.cuda.current_stream(self._device)
        return Stream(current.cuda_stream, current.device.index)
