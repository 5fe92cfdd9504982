"""The package's exceptions."""

from __future__ import annotations

import errno
import functools
from collections.abc import Callable
from typing import Any, TypeVar

try:
    from safetensors import SafetensorError
except ImportError:

    class SafetensorError(Exception):  # type: ignore[no-redef]
        """What the calls that are named as in `safetensors` raise. Where that is installed, it is
        that package's."""

        __module__ = "sluice"


F = TypeVar("F", bound=Callable[..., Any])


class Error(OSError):
    """A failure of Sluice or of HIP. Those of the system are plain OSErrors, with their errno."""

    __module__ = "sluice"


class FormatError(Error, SafetensorError):
    """A file is damaged, truncated, or of a kind that cannot be read."""

    __module__ = "sluice"


def from_sluice(number: int, sentence: str) -> Exception:
    if number == errno.EINVAL:
        return ValueError(sentence)
    if number in (errno.ENODEV, errno.ECHILD) or "cannot use the stream" in sentence:
        return Error(sentence)
    if number in (errno.EBADMSG, errno.ENOTSUP):
        return FormatError(sentence)
    return OSError(number, sentence)


def also(error: Exception, other: type[Exception]) -> Exception:
    """The same failure, which `except other` catches too."""
    if isinstance(error, other):
        return error
    reduced: Any = error.__reduce__()
    kind, arguments = reduced[:2]
    if kind is _make:
        return _make((*arguments[0], other), arguments[1])
    return _make((type(error), other), arguments)


def also_raised_as(kinds: Any, other: type[Exception]) -> Callable[[F], F]:
    """A decorator that applies `also` to a function's failures of those kinds."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                return function(*arguments, **keywords)
            except kinds as error:
                raise also(error, other).with_traceback(error.__traceback__) from error.__cause__

        return call

    return decorate


def _make(bases: tuple[type[Exception], ...], arguments: Any) -> Exception:
    return _union(bases)(*arguments)


@functools.cache
def _union(bases: tuple[type[Exception], ...]) -> type[Exception]:
    def reduce(error: Exception) -> Any:
        return _make, (bases, bases[0].__reduce__(error)[1])

    return type(bases[0].__name__, bases, {"__module__": bases[0].__module__, "__reduce__": reduce})


def like_safetensors_save(save: F) -> F:
    """That package reports a failed write as its own error, and a bad tensor as a ValueError."""
    save = also_raised_as(TypeError, ValueError)(save)
    return also_raised_as((OSError, ValueError), SafetensorError)(save)


def check_backend(backend: str) -> None:
    """Both are ways for `safetensors` to read, and mean the same here."""
    if backend not in ("mmap", "pread"):
        raise also(
            ValueError(f"the backend is 'mmap' or 'pread', not {backend!r}"), SafetensorError
        )
