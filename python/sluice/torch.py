"""Loading and saving PyTorch's tensors, with the calls of `safetensors.torch` and more."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import torch

from . import _state, _tensors
from ._arrays import Arrays, Path, Paths, Selection, allocate
from ._futures import Future
from ._jobs import Job
from ._save import convert_each, save_job
from ._tensors import Device
from ._torch_loader import Loader

__all__ = [
    "Loader",
    "load_file",
    "load_state_dict",
    "load_state_dict_async",
    "save_file",
    "save_state_dict",
    "save_state_dict_async",
]


def load_file(
    filename: Paths, device: Device = "cpu", *, select: Selection = None, direct: bool | None = None
) -> dict[str, torch.Tensor]:
    """Reads the tensors of whatever `sluice.open` takes. `select` is the names that are wanted, or
    maps each to an index, such as `numpy.s_[:, :128]`."""
    tensors, job = _tensors.plan_load(Arrays(filename, direct=direct)._select(select), device)
    job.run()
    return tensors


def save_file(
    tensors: Mapping[str, torch.Tensor],
    filename: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    sync: bool = True,
    direct: bool | None = None,
) -> None:
    """As `sluice.save`, but tensors may have any strides. Shared ones are each written in full."""
    memories = convert_each(tensors, _tensors.memory_to_save)
    save_job(filename, memories, metadata, sync=sync, direct=direct).run()


def save_state_dict(state: Any, filename: Path, *, sync: bool = True) -> None:
    """Saves tensors and plain data, nested in any way, as one safetensors file."""
    _plan_save(state, filename, sync, snapshot=False).run()


def save_state_dict_async(
    state: Any, filename: Path, *, snapshot: bool = True, sync: bool = True
) -> Future[None]:
    """Starts `save_state_dict`. It first copies the tensors to host memory, so that training can
    go on at once. Without that `snapshot`, they must not change until the future is done."""
    return _plan_save(state, filename, sync, snapshot).submit(lambda: None)


def load_state_dict(filename: Path, device: Device = "cpu") -> Any:
    """Gives back what was saved, with every tensor on `device`. Any other file of arrays gives a
    dict of them."""
    job, rebuild = _plan_load(filename, device)
    job.run()
    return rebuild()


def load_state_dict_async(filename: Path, device: Device = "cpu") -> Future[Any]:
    """Reads the header, and starts the rest of `load_state_dict`."""
    job, rebuild = _plan_load(filename, device)
    return job.submit(rebuild)


def _plan_save(state: Any, filename: Path, sync: bool, snapshot: bool) -> Job:
    tensors, text = _state.pack(state)
    if snapshot:
        copies = allocate((each.numel() * each.element_size(), 0) for each in tensors.values())
        for (name, tensor), copy in zip(tensors.items(), copies):
            if copy.nbytes:
                flat = torch.frombuffer(copy.owner, dtype=tensor.dtype)
                tensors[name] = flat.view(tensor.shape).copy_(tensor)
    memories = convert_each(tensors, _tensors.memory_to_save)
    return save_job(filename, memories, {"format": "pt", _state.KEY: text}, sync=sync)


def _plan_load(filename: Path, device: Device) -> tuple[Job, Callable[[], Any]]:
    arrays = Arrays(filename)
    tensors, job = _tensors.plan_load(arrays._select(None), device)
    text = arrays.metadata.get(_state.KEY)
    return job, lambda: _state.unpack(tensors, text, os.fsdecode(filename))
