"""Loading and saving PyTorch's tensors, with the calls of `safetensors.torch` and more."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from . import _archive, _models, _read_ahead, _state, _tensors
from ._arrays import Arrays, Path, Paths, Selection, allocate, load_job
from ._errors import check_backend, like_safetensors_save
from ._futures import Future
from ._group import GroupLoad
from ._jobs import Job
from ._save import convert_each, save_job
from ._tensors import Device
from ._torch_loader import Loader

__all__ = [
    "Loader",
    "iter_tensors",
    "load_file",
    "load_model",
    "load_state_dict",
    "load_state_dict_async",
    "save_file",
    "save_model",
    "save_state_dict",
    "save_state_dict_async",
]


def load_file(
    filename: Paths,
    device: Device = "cpu",
    *,
    backend: str = "mmap",
    dtype: torch.dtype | None = None,
    select: Selection = None,
    group: Any = None,
    direct: bool | None = None,
) -> dict[str, torch.Tensor]:
    """Reads the tensors of whatever `sluice.open` takes. Floating-point ones become `dtype`.
    `select` is the names that are wanted, or maps each to an index, such as `numpy.s_[:, :128]`.
    All ranks of a process `group` make the call, and read each byte once among them."""
    check_backend(backend)
    if group is not None:
        load = GroupLoad(filename, direct, select, device, dtype, _read_ahead.MAX_BYTES, group)
        found = dict(load)
        return {name: found[name] for name in load.wanted}
    _tensors.check_dtype(dtype)
    arrays = Arrays(filename, direct=direct)._select(select)
    tensors, job = _tensors.plan_load(arrays, device, dtype)
    job.run()
    return {array.name: tensor for array, tensor in zip(arrays, tensors)}


def iter_tensors(
    source: Paths,
    *,
    device: Device = "cpu",
    dtype: torch.dtype | None = None,
    select: Selection = None,
    max_bytes: int = _read_ahead.MAX_BYTES,
    group: Any = None,
    direct: bool | None = None,
) -> Iterator[tuple[str, torch.Tensor]]:
    """Gives the names and tensors of `load_file` in the order of the files, and keeps none. It
    reads at most `max_bytes` ahead of the last one that it gave."""
    if operator.index(max_bytes) < 0:
        raise ValueError(f"max_bytes cannot be {max_bytes}")
    if group is not None:
        return iter(GroupLoad(source, direct, select, device, dtype, max_bytes, group))
    _tensors.check_dtype(dtype)
    opened = Arrays(source, direct=direct)
    chosen = {array.name: array for array in opened._select(select)}
    arrays = [chosen[name] for name in opened if name in chosen]
    sizes = [_tensors.converted(array, dtype).nbytes for array in arrays]
    plan = functools.partial(_tensors.plan_load, device=_tensors.device_of(device), dtype=dtype)
    tensors = _read_ahead.stream(arrays, sizes, plan, max_bytes)
    return ((array.name, next(tensors)) for array in arrays)


def load_model(
    model: torch.nn.Module,
    filename: Paths,
    strict: bool = True,
    device: Device = "cpu",
    *,
    backend: str = "mmap",
) -> tuple[set[str], list[str]]:
    """Loads into the model's own weights, of which tied ones need be in the file only once. Gives
    the names that the file lacks and those that the model lacks, which `strict` makes an error."""
    check_backend(backend)
    missing, unexpected = _models.load(model, Arrays(filename), _tensors.device_of(device))
    if strict and (missing or unexpected):
        lists = {"Missing": missing, "Unexpected": unexpected}
        causes = [f"{kind} key(s): {sorted(names)}" for kind, names in lists.items() if names]
        raise RuntimeError(f"{filename!s} does not fit {type(model).__name__}. {'. '.join(causes)}")
    return set(missing), unexpected


def save_model(
    model: torch.nn.Module,
    filename: Path,
    metadata: Mapping[str, str] | None = None,
    force_contiguous: bool = True,
) -> None:
    """Saves the model's state_dict with each tied weight once. The metadata maps the names that
    are left out to the one that is kept. `force_contiguous` has no effect: any strides will do."""
    state = model.state_dict()
    tied = _models.aliases(state, state)
    kept = {name: tensor for name, tensor in state.items() if name not in tied}
    save_file(kept, filename, {**tied, **(metadata or {})})


@like_safetensors_save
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
    """Gives back what was saved, here or by `torch.save`, with every tensor on `device`. Any other
    file of arrays gives a dict of them."""
    job, rebuild = _plan_load(filename, device)
    job.run()
    del job  # It holds the tensors, some of which are replaced.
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
    metadata = {"format": "pt", _state.KEY: text}
    return save_job(filename, memories, metadata, sync=sync, checksums=True)


def _plan_load(filename: Path, device: Device) -> tuple[Job, Callable[[], Any]]:
    arrays = Arrays(filename)
    if len(arrays._paths) == 1 and _archive.holds_a_pickle(arrays._paths[0]):
        path, chosen = os.path.realpath(arrays._paths[0]), _tensors.device_of(device)
        return load_job([], []), lambda: _archive.load(path, chosen, weights_only=True)
    loaded, job = _tensors.plan_load(arrays._select(None), device)
    tensors, text = dict(zip(arrays, loaded)), arrays.metadata.get(_state.KEY)
    return job, lambda: _state.unpack(tensors, text, os.fsdecode(filename))
