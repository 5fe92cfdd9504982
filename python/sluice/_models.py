"""A module's weights, of which some may be tied, to and from a file."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Container, Mapping
from typing import Any

import torch

from . import _tensors
from ._arrays import Arrays
from ._fill import Fill


def aliases(state: Mapping[str, Any], stored: Container[str]) -> dict[str, str]:
    """Maps the name of each tensor that lies inside another to the name of that one, which is the
    first in `stored` to cover all that they share."""
    extents = [_tensors.Extent(name, each) for name, each in state.items() if _has_bytes(each)]
    found: dict[str, str] = {}
    for group in _tensors.overlapping(extents):
        span = group[0].start, max(extent.end for extent in group)
        covers = [
            each.name
            for each in group
            if (each.start, each.end) == span and each.is_dense and each.name in stored
        ]
        if covers:
            found |= {each.name: min(covers) for each in group if each.name != min(covers)}
    return found


def load(
    model: torch.nn.Module, arrays: Arrays, device: torch.device
) -> tuple[list[str], list[str]]:
    """Gives the names that are missing, and those that are unexpected."""
    own = model.state_dict()
    tied = aliases(own, arrays)
    wanted = [name for name in arrays if name not in tied]
    in_place = {
        name: own[name]
        for name in (_plain_weights(model) & own.keys()).intersection(wanted)
        if own[name].shape == _tensors.layout_of(arrays[name])[1]
    }
    others = [name for name in wanted if name not in in_place]
    loaded, job = _tensors.plan_load([arrays[name] for name in others], device)
    job.run()
    Fill([(arrays[name], in_place[name]) for name in wanted if name in in_place]).finish()

    # Copying a tensor onto itself costs nothing.
    state = collections.OrderedDict(in_place | dict(zip(others, loaded)))
    missing, unexpected = model.load_state_dict(state, strict=False)
    # A file may hold a tied weight twice, but the model has room for only one set of values.
    for name in filter(arrays.__contains__, tied):
        [second], job = _tensors.plan_load([arrays[name]], own[name].device)
        job.run()
        if not _same_bits(second.to(own[name].dtype), own[name]):
            unexpected.append(name)
    return [name for name in missing if name not in tied], unexpected


def _has_bytes(value: Any) -> bool:
    plain = type(value) in (torch.Tensor, torch.nn.Parameter)
    return plain and value.layout == torch.strided and not (value.is_meta or value.is_quantized)


def _plain_weights(model: torch.nn.Module) -> set[str]:
    """Those that `load_state_dict` would only copy to. None if any code of the model's own may
    rename or change them on the way, in either direction."""
    for module in model.modules():
        methods = [module._load_from_state_dict, module._save_to_state_dict]
        methods += [module.load_state_dict, module.state_dict]
        if module._load_state_dict_pre_hooks or module._state_dict_hooks:
            return set()
        if not all(str(each.__module__).startswith("torch.nn.modules.") for each in methods):
            return set()
    weights = itertools.chain(
        model.named_parameters(remove_duplicate=False), model.named_buffers(remove_duplicate=False)
    )
    return {name for name, weight in weights if _has_bytes(weight)}


def _same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.shape == second.shape and torch.equal(*map(_tensors.bytes_of, (first, second)))
