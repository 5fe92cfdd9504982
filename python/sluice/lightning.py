"""Checkpoints for Lightning: `Trainer(plugins=[sluice.lightning.CheckpointIO()])`."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import _archive
from ._archive_writer import NewFile, make_directories

# Lightning comes as two packages, and each takes only plugins of its own class.
if "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    from lightning_fabric.plugins import TorchCheckpointIO
else:
    try:
        from lightning.fabric.plugins import TorchCheckpointIO
    except ImportError:
        from lightning_fabric.plugins import TorchCheckpointIO

__all__ = ["CheckpointIO"]


def _on_host(storage: Any, location: str) -> Any:
    return storage


def _is_url(path: Any) -> bool:
    return "://" in str(path)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")


class CheckpointIO(TorchCheckpointIO):
    """Writes and reads the same files as Lightning's own. A save is durable, and needs no copy of
    the tensors. A load checks their checksums. URLs are left to Lightning."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if _is_url(path) or storage_options is not None:
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        path = os.path.expanduser(path)
        file = NewFile()
        file.add_archive(checkpoint)
        make_directories(os.path.dirname(path))
        file.write(path)

    def load_checkpoint(
        self, path: Any, map_location: Any = _on_host, weights_only: bool | None = None
    ) -> Any:
        if _is_url(path) or not _archive.is_archive(os.path.expanduser(path)):
            return super().load_checkpoint(path, map_location, weights_only)
        if weights_only is None:
            weights_only = not _is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
        weights_only = weights_only or _is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD")
        return _archive.load(os.path.expanduser(path), map_location, weights_only)
