"""Storage for `torch.distributed.checkpoint`, in the format of PyTorch's own.

A checkpoint is a directory. Each rank writes one file, which has an archive of `torch.save` for
each tensor, and `.metadata` says where they all lie.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import io
import os
import pickle
import re
import threading
import time
import uuid
import zlib
from typing import Any

import torch
from torch.distributed.checkpoint import FileSystemReader, FileSystemWriter, filesystem
from torch.distributed.checkpoint.metadata import Metadata
from torch.distributed.checkpoint.planner import (
    LoadItemType,
    LoadPlan,
    LoadPlanner,
    ReadItem,
    SavePlan,
    SavePlanner,
)
from torch.distributed.checkpoint.storage import WriteResult
from torch.futures import Future

from . import _dtypes, _tensors
from ._archive import Archive, read_ranges
from ._archive_writer import NewFile, make_directories
from ._arrays import ArrayInfo, arrays_at
from ._errors import Error
from ._fill import Fill

__all__ = ["Reader", "Writer"]

_DATA_FILE = re.compile(r"__[0-9]+_([0-9a-f]+)\.distcp")

_publishing = threading.Lock()
# For each directory, when the save that this process last published there was called.
_published: dict[str, int] = {}
# And when that save and each one since was called, by the name that its files share.
_calls: dict[str, dict[str, int]] = collections.defaultdict(dict)


def _done(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future


class Writer(FileSystemWriter):
    """The `storage_writer` for `save` and `async_save`. A checkpoint that is at `path` stays whole
    until the new one is whole and, unless `sync` is false, durable."""

    def __init__(self, path: str | os.PathLike[str], *, sync: bool = True) -> None:
        super().__init__(path, sync_files=sync)
        self._staged: tuple[int, int] | None = None
        self.reset(path)

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        super().reset(checkpoint_id and _local_path(checkpoint_id))

    def stage(self, state_dict: Any) -> Any:
        self._staged = threading.get_ident(), time.monotonic_ns()
        return super().stage(state_dict)

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        if not getattr(self, "use_collectives", True):
            raise ValueError("with use_collectives=False the ranks cannot publish a save as one")
        make_directories(self.path)
        return plan

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        # `async_save` was called when it staged, on another thread than this one.
        staged, self._staged = self._staged, None
        in_background = staged is not None and staged[0] != threading.get_ident()
        self._called_at = staged[1] if staged and in_background else time.monotonic_ns()
        self._earlier_files = set(os.listdir(self.path))
        # No name is used twice, so nothing that a checkpoint refers to is ever overwritten.
        save = uuid.uuid4().hex
        with _publishing:
            _calls[os.path.realpath(self.path)][save] = self._called_at
        return [
            dataclasses.replace(plan, storage_data=f"__{rank}_{save}.distcp")
            for rank, plan in enumerate(plans)
        ]

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        file, results = NewFile(), []
        for item in plan.items:
            data = planner.resolve_data(item)
            file.align()
            place = filesystem._StorageInfo(plan.storage_data, file.size, 0)
            if isinstance(data, io.BytesIO):
                file.add_bytes(data.getbuffer())
                vars(place)["crc32"] = zlib.crc32(data.getbuffer())
            else:
                file.add_archive(_alone(data))
            place.length = file.size - place.offset
            results.append(WriteResult(item.index, place.length, place))
        if results:
            file.write(self.path / plan.storage_data, self.sync_files)
        return _done(results)

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        metadata.storage_data = {each.index: each.storage_data for one in results for each in one}
        metadata.storage_meta = self.storage_meta()
        metadata.version = getattr(filesystem, "CURRENT_DCP_VERSION", None)
        own = {place.relative_path for place in metadata.storage_data.values()}
        file = NewFile()
        file.add_bytes(pickle.dumps(metadata))
        directory = os.path.realpath(self.path)
        with _publishing:
            if _published.get(directory, 0) > self._called_at:
                unused = own  # A later save has overtaken this one.
            else:
                self._check_present(own)
                file.write(self.path / ".metadata", self.sync_files)
                _published[directory] = self._called_at
                unused = self._superseded_files(directory)
            for name in unused:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self.path / name)

    def _superseded_files(self, directory: str) -> set[str]:
        """Saves of this process may overlap, so for those the order of the calls decides."""
        calls = _calls[directory]
        _calls[directory] = {save: at for save, at in calls.items() if at >= self._called_at}
        return {
            file[0]
            for file in filter(None, map(_DATA_FILE.fullmatch, os.listdir(directory)))
            if file[1] not in _calls[directory]
            and (file[1] in calls or file[0] in self._earlier_files)
        }

    def _check_present(self, names: set[str]) -> None:
        for name in sorted(names):
            if not (self.path / name).exists():
                raise Error(
                    f"{self.path / name} is missing: the ranks do not share this directory, or"
                    " another job saves to it"
                )


def _local_path(path: str | os.PathLike[str]) -> str:
    if "://" in str(path):
        raise ValueError(f"{path} is a URL, not a directory")
    # A save in the background must not follow a later chdir.
    return os.path.join(os.getcwd(), path)


def _alone(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor in a storage that has nothing else, since an archive holds whole storages."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return tensor
    if tensor.is_quantized or not (tensor.is_cpu or tensor.is_cuda):
        return tensor.cpu()
    extent = _tensors.Extent("", tensor := tensor.detach().resolve_conj().resolve_neg())
    if not (extent.is_dense and tensor.numel()):
        return tensor.clone(memory_format=torch.contiguous_format)
    storage = tensor.untyped_storage()[extent.start : extent.end]
    return tensor.new_empty(0).set_(storage, 0, tensor.shape, tensor.stride())


class Reader(FileSystemReader):
    """The `storage_reader` for `load`. A rank reads only the parts of tensors that it needs."""

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        files = {place.relative_path for place in self.storage_data.values()}
        return dataclasses.replace(plan, storage_data=min(files, default=None))

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        if len({plan.storage_data for plan in plans}) > 1:
            raise Error(f"{self.path}: the ranks see different checkpoints; is a save under way?")
        return plans

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        tensors: dict[str, list[ReadItem]] = collections.defaultdict(list)
        others = []
        for item in plan.items:
            place = self.storage_data[item.storage_index]
            if item.type == LoadItemType.BYTE_IO or getattr(place, "transform_descriptors", None):
                others.append(item)
            else:
                tensors[os.path.join(self.path, place.relative_path)].append(item)

        targets, pairs = [], []
        for path, items in tensors.items():
            for item, found in zip(items, self._find(path, items)):
                if found:
                    targets.append((item, planner.resolve_tensor(item).detach()))
                    pairs.append(_pair(item, *found, targets[-1][1]))
                else:
                    others.append(item)
        Fill(pairs).finish()
        for item, target in targets:
            planner.commit_tensor(item, target)

        self._check_bytes(others)
        return super().read_data(dataclasses.replace(plan, items=others), planner)

    def _find(self, path: str, items: list[ReadItem]) -> list[tuple[ArrayInfo, list[int]] | None]:
        """Each item's stored chunk, with the tensor's axes in the chunk's order. None for a tensor
        that is not plain and dense, which is left to PyTorch."""
        places = {item.storage_index: self.storage_data[item.storage_index] for item in items}
        archives = Archive.open_many(
            path, [(index.fqn, place.offset, place.length) for index, place in places.items()]
        )
        layouts: dict[Any, _Layout | None] = {}
        chunks, orders = [], {}
        for index, archive in zip(places, archives):
            if archive.compressed or len(archive.storages) != 1 or not archive.is_little_endian:
                continue
            [storage] = archive.storages.values()
            # A model has many tensors but few shapes.
            key = archive.get_record("data.pkl"), storage.size
            if key not in layouts:
                layouts[key] = _layout_of(archive.outline(), storage.size)
            if layout := layouts[key]:
                dtype, shape, orders[index] = layout
                chunks.append((index.fqn, dtype, shape, storage.offset, storage.crc))
        found = dict(zip(orders, zip(arrays_at(path, chunks), orders.values())))
        return [found.get(item.storage_index) for item in items]

    def _check_bytes(self, items: list[ReadItem]) -> None:
        ranges = collections.defaultdict(list)
        for item in items:
            place = self.storage_data[item.storage_index]
            if (crc := getattr(place, "crc32", None)) is not None:
                entry = item.storage_index.fqn, place.offset, place.length, crc
                ranges[os.path.join(self.path, place.relative_path)].append(entry)
        for each in ranges.items():
            read_ranges(*each)


_Layout = tuple[str, tuple[int, ...], list[int]]


def _layout_of(tensor: Any, storage_size: int) -> _Layout | None:
    """The dtype, and the shape and axes in the order of the storage, if the tensor fills that."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return None
    extent, dtype = _tensors.Extent("", tensor), _tensors.name_of(tensor.dtype)
    if (extent.start, extent.end) != (0, storage_size) or not extent.is_dense:
        return None
    if dtype not in _dtypes.KNOWN or tensor.is_conj() or tensor.is_neg():
        return None
    axes = list(range(tensor.ndim)) if tensor.is_contiguous() else extent.axes
    return dtype, tuple(tensor.shape[axis] for axis in axes), axes


def _pair(
    item: ReadItem, chunk: ArrayInfo, axes: list[int], target: torch.Tensor
) -> tuple[ArrayInfo, torch.Tensor]:
    starts, lengths = item.storage_offsets, item.lengths
    if len(axes) == len(lengths) == target.ndim:
        part, target = chunk, target.permute(axes)
        if tuple(target.shape) != chunk.shape or any(starts):
            part = chunk[tuple(slice(starts[i], starts[i] + lengths[i]) for i in axes)]
        if part.shape == target.shape and target.shape == tuple(lengths[i] for i in axes):
            return part, target
    raise ValueError(
        f"{chunk._label} has the shape {chunk.shape}, and cannot give {tuple(lengths)} at"
        f" {tuple(starts)} to a tensor of {tuple(target.shape)}"
    )
