"""Makes the package `transformers` read weights through Sluice."""

from __future__ import annotations

import contextlib
from typing import Any

from . import _read_ahead
from ._safe_open import safe_open


def _open(*arguments: Any, **keywords: Any) -> safe_open:
    file = safe_open(*arguments, **keywords)
    file._guesser.expected = _read_ahead.by_numbers_in_name
    return file


def patch_transformers() -> contextlib.ExitStack:
    """From now on `from_pretrained` reads through Sluice. Used in a `with` statement, it does so
    until the end of the block."""
    from transformers import modeling_utils

    from . import _archive

    theirs = modeling_utils.load_state_dict

    def load_state_dict(
        checkpoint_file: Any, map_location: Any = "cpu", weights_only: bool = True, **others: Any
    ) -> Any:
        if str(map_location) == "meta" or not _archive.is_archive(checkpoint_file):
            return theirs(checkpoint_file, map_location, weights_only, **others)
        if weights_only:
            modeling_utils.check_torch_load_is_safe()
        return _archive.load(checkpoint_file, map_location, weights_only)

    undo = contextlib.ExitStack()
    for name, ours in ("safe_open", _open), ("load_state_dict", load_state_dict):
        undo.callback(setattr, modeling_utils, name, getattr(modeling_utils, name))
        setattr(modeling_utils, name, ours)
    return undo
