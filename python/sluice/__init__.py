"""Fast file I/O for arrays on the host or a GPU.

This module takes the arrays of any framework. `sluice.torch` and `sluice.numpy` also make them.
"""

from ._arrays import ArrayInfo, Arrays, open
from ._batch_array import Array
from ._errors import Error, FormatError, SafetensorError
from ._file import File
from ._futures import Future
from ._loader import Loader
from ._native import version as __version__
from ._safe_open import safe_open
from ._save import save, save_async
from ._transformers import patch_transformers

CuFile = File
"""KvikIO's name for it."""

__all__ = [
    "Array",
    "ArrayInfo",
    "Arrays",
    "CuFile",
    "Error",
    "File",
    "FormatError",
    "Future",
    "Loader",
    "SafetensorError",
    "__version__",
    "open",
    "patch_transformers",
    "safe_open",
    "save",
    "save_async",
]
