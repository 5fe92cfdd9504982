"""A state_dict as a safetensors file: its tensors, and the rest as JSON in the metadata.

In the JSON, null, booleans, integers, strings, finite floats and lists stand for themselves. All
else is an object with one key, which names its kind. Loading makes only those kinds, so a file
cannot run code. Beside that `state` stand its `version`, and the `crc32` of its compact text.

The record of a tensor has the `name` under which its values are stored, and may have:

    view        [dtype, offset, shape, strides] in what is stored, which is then plain bytes
    layout      [storage's number, its bytes, offset, strides] that the values get in memory
    attributes  pairs of a name and a value
    parameter, requires_grad
"""

from __future__ import annotations

import base64
import collections
import contextlib
import json
import math
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import _dtypes
from ._errors import FormatError
from ._tensors import PAIRS, Extent, bytes_of, name_of, overlapping, plain

KEY = "sluice.state_dict"
_VERSION = 2

_SEQUENCES: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "Size": torch.Size,
}
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "OrderedDict": collections.OrderedDict,
    "Counter": collections.Counter,
    "defaultdict": collections.defaultdict,
}
_KINDS = {kind: name for name, kind in (_SEQUENCES | _MAPPINGS).items()}
_DEFAULTS = {
    kind.__name__: kind for kind in (bool, int, float, str, list, tuple, set, dict, type(None))
}
# Safetensors has a name for these. Others are stored as bytes.
_STORABLE = _dtypes.KNOWN.keys() - {"complex128"}
_NUMPY_KINDS = "biufcmMSU"


class _Use(Extent):
    """One tensor of the state."""

    def __init__(self, place: str, tensor: torch.Tensor, record: dict[str, Any]) -> None:
        super().__init__(place, tensor)
        self.record = record


def _dense_strides(shape: torch.Size) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _Packer:
    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.uses: list[_Use] = []
        self.ancestors: set[int] = set()

    def pack(self, value: Any, place: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, torch.Tensor):
            with self._inside(value, place):
                return {"tensor": self._pack_tensor(value, place)}
        if kind is list or kind in _KINDS:
            with self._inside(value, place):
                return self._pack_container(value, place)
        if kind in (float, complex, torch.device):
            return {kind.__name__: str(value)}
        if kind in (bytes, bytearray):
            return {kind.__name__: base64.b64encode(value).decode()}
        if kind is torch.dtype:
            return {"dtype": name_of(value)}
        numpy = sys.modules.get("numpy")
        if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)):
            if value.dtype.kind in _NUMPY_KINDS:
                data = numpy.frombuffer(bytearray(value.tobytes()), numpy.uint8)
                record = self._pack_tensor(torch.from_numpy(data), place + "#bytes")
                return {"numpy": [record, value.dtype.str, value.shape, kind is not numpy.ndarray]}
        raise TypeError(f"cannot save {place!r}: a {kind.__name__} is not a tensor or plain data")

    @contextlib.contextmanager
    def _inside(self, value: Any, place: str) -> Iterator[None]:
        if id(value) in self.ancestors:
            raise ValueError(f"cannot save {place!r}: it contains itself")
        self.ancestors.add(id(value))
        yield
        self.ancestors.remove(id(value))

    def _pack_pairs(self, mapping: dict[Any, Any], place: str) -> list[Any]:
        return [
            [self.pack(key, _below(place, "key")), self.pack(value, _below(place, key))]
            for key, value in mapping.items()
        ]

    def _pack_container(self, value: Any, place: str) -> Any:
        if not isinstance(value, dict):
            items = [self.pack(item, _below(place, i)) for i, item in enumerate(value)]
            return items if type(value) is list else {_KINDS[type(value)]: items}
        attributes = dict(getattr(value, "__dict__", {}))
        # A module's state_dict keeps the versions of its layers in this attribute.
        versions = self.pack(attributes.pop("_metadata", None), _below(place, "_metadata"))
        content = [self._pack_pairs(value, place), versions]
        if attributes:
            content.append(self._pack_pairs(attributes, place))
        if type(value) is collections.defaultdict:
            default = value.default_factory or type(None)
            if default not in _DEFAULTS.values():
                raise TypeError(f"cannot save {place!r}: its default, {default}, is not plain data")
            return {"defaultdict": [default.__name__, content]}
        return {_KINDS[type(value)]: content}

    def _pack_tensor(self, value: torch.Tensor, place: str) -> dict[str, Any]:
        try:
            if type(value) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError(f"a {type(value).__name__} would come back as a plain tensor")
            tensor = plain(value)
        except TypeError as refusal:
            raise TypeError(f"cannot save {place!r}: {refusal}") from None
        record: dict[str, Any] = {}
        self.uses.append(_Use(place, tensor, record))
        if value.requires_grad:
            record["requires_grad"] = True
        if type(value) is torch.nn.Parameter:
            record["parameter"] = True
        if vars(value):
            record["attributes"] = self._pack_pairs(vars(value), place)
        return record

    def store_tensors(self) -> None:
        for number, group in enumerate(overlapping(self.uses)):
            views = collections.defaultdict(list)
            for use in group:
                views[use.view].append(use)
            widest = max(use.tensor.element_size() for use in group)
            start = group[0].start - group[0].start % widest
            size = max(use.end for use in group) - start
            for first, *tied in views.values():
                tensor = first.tensor
                stored = self._store(first.name, tensor)
                # A lone view with gaps comes back dense, without the memory between its elements.
                keeps_strides = 0 < size <= tensor.numel() * tensor.element_size()
                if len(views) > 1 or (
                    keeps_strides and tensor.stride() != _dense_strides(tensor.shape)
                ):
                    offset = (first.start - start) // tensor.element_size()
                    stored["layout"] = [number, size, offset, tensor.stride()]
                for use in first, *tied:
                    use.record.update(stored)

    def _store(self, place: str, tensor: torch.Tensor) -> dict[str, Any]:
        dtype = name_of(tensor.dtype)
        if dtype in _STORABLE or (dtype == PAIRS and tensor.ndim):
            return {"name": self._add(place, tensor)}
        view = [dtype, 0, tensor.shape, _dense_strides(tensor.shape)]
        return {"name": self._add(place + "#bytes", bytes_of(tensor)), "view": view}

    def _add(self, place: str, tensor: torch.Tensor) -> str:
        name = place.encode(errors="replace").decode().replace("\0", "?") or "tensor"
        while name in self.tensors or name == "__metadata__":
            name += "'"
        self.tensors[name] = tensor
        return name


def _below(place: str, key: object) -> str:
    return f"{place}.{key}" if place else str(key)


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _checksum(tree: Any) -> str:
    return f"{zlib.crc32(_json(tree).encode()):08x}"


def pack(state: Any) -> tuple[dict[str, torch.Tensor], str]:
    """The tensors to store, and the JSON that `unpack` needs with them."""
    packer = _Packer()
    tree = packer.pack(state, "")
    packer.store_tensors()
    return packer.tensors, _json({"version": _VERSION, "crc32": _checksum(tree), "state": tree})


def _dtype_named(name: str) -> torch.dtype:
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"this PyTorch has no type {name}")
    return dtype


_LEAVES: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "complex": complex,
    "device": torch.device,
    "dtype": _dtype_named,
    "bytes": base64.b64decode,
    "bytearray": lambda text: bytearray(base64.b64decode(text)),
}


class _Unpacker:
    def __init__(self, stored: dict[str, torch.Tensor]) -> None:
        self.stored = stored
        self.laid_out: dict[str, torch.Tensor] = {}
        self.storages: dict[int, torch.Tensor] = {}

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        if kind == "tensor":
            return self._tensor(content)
        if kind == "numpy":
            record, dtype, shape, scalar = content
            import numpy

            if numpy.dtype(dtype).kind not in _NUMPY_KINDS:
                raise ValueError(f"NumPy's type {dtype} is not plain data")
            array: Any = numpy.ndarray(shape, dtype, self._tensor(record).cpu().numpy())
            return array[()] if scalar else array
        if kind in _SEQUENCES:
            return _SEQUENCES[kind](self.unpack(content))
        if kind == "defaultdict":
            default = None if content[0] == "NoneType" else _DEFAULTS[content[0]]
            return self._fill(collections.defaultdict(default), *self.unpack(content[1]))
        if kind in _MAPPINGS:
            return self._fill(_MAPPINGS[kind](), *self.unpack(content))
        return _LEAVES[kind](content)

    @staticmethod
    def _fill(mapping: Any, pairs: Any, versions: Any, attributes: Any = ()) -> Any:
        for key, value in pairs:
            mapping[key] = value
        if versions is not None:
            mapping._metadata = versions
        if attributes:
            vars(mapping).update(attributes)
        return mapping

    def _tensor(self, record: Any) -> torch.Tensor:
        name = record["name"]
        if "layout" not in record:
            tensor = _viewed(self.stored[name], record)
        elif name in self.laid_out:
            tensor = self.laid_out[name]
        else:
            # Popped, so that only one tensor at a time is in memory twice.
            values = _viewed(self.stored.pop(name), record)
            tensor = self.laid_out[name] = self._lay_out(values, *record["layout"])
        tensor, requires_grad = tensor.detach(), record.get("requires_grad", False)
        if record.get("parameter"):
            tensor = torch.nn.Parameter(tensor, requires_grad)
        vars(tensor).update(self.unpack(record.get("attributes", [])))
        return tensor.requires_grad_(requires_grad)

    def _lay_out(
        self, values: torch.Tensor, number: int, size: int, offset: int, strides: list[int]
    ) -> torch.Tensor:
        if number not in self.storages:
            self.storages[number] = values.new_empty(size, dtype=torch.uint8)
        tensor = _in_bytes(self.storages[number], values.dtype, offset, values.shape, strides)
        # PyTorch refuses to write along an expanded axis.
        once = tuple(slice(None if step else 1) for step in strides)
        tensor[once].copy_(values[once])
        return tensor


def _in_bytes(
    data: torch.Tensor, dtype: torch.dtype, offset: int, shape: Any, strides: Any
) -> torch.Tensor:
    if not data.numel():
        return data.new_empty(0, dtype=dtype).view(shape)
    whole = data[: len(data) - len(data) % dtype.itemsize].view(dtype)
    return whole.as_strided(shape, strides, offset)


def _viewed(stored: torch.Tensor, record: Any) -> torch.Tensor:
    if "view" not in record:
        return stored
    dtype, *place = record["view"]
    return _in_bytes(stored, _dtype_named(dtype), *place)


def unpack(tensors: dict[str, torch.Tensor], text: str | None, path: str) -> Any:
    """Takes over the dict of tensors."""
    if text is None:
        return tensors
    try:
        document = json.loads(text)
        if document["version"] > _VERSION:
            raise ValueError(f"it has version {document['version']}, from a later release")
        if "crc32" in document and document["crc32"] != _checksum(document["state"]):
            raise ValueError("damaged: its plain values do not match their checksum")
        unpacker = _Unpacker(tensors)
        state = unpacker.unpack(document["state"])
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as cause:
        raise FormatError(f"{path}: cannot rebuild the state_dict: {cause!r}") from cause
    # The copies were queued on this thread's stream, and the caller may be on another.
    for device in {storage.device for storage in unpacker.storages.values() if storage.is_cuda}:
        torch.cuda.current_stream(device).synchronize()
    return state
