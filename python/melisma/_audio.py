"""Turning what callers give as audio into what the engine reads."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ._native import Options

    Samples: TypeAlias = NDArray[np.float32]

SAMPLE_RATE = 16000


class BinaryFile(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Array(Protocol):
    def __array__(self) -> Any: ...


class DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


Audio: TypeAlias = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryFile | Array | DLPackArray
)
"""A path, the bytes of a file, a binary file object, or an array of samples."""


class Encoded(NamedTuple):
    """A file's name and bytes. Without the bytes, the name is its path."""

    name: str
    content: bytes | None


def prepare(
    audio: Audio,
    sample_rate: int | None = None,
    options: Options | None = None,
    *,
    borrow: bool = False,
) -> Encoded | Samples:
    """Returns a file, or mono samples at 16 kHz. An array is checked against the options.

    Only with `borrow` may the result share the caller's memory. That is for a call which is done
    with it before any of the caller's code runs again.
    """
    encoded = _as_encoded(audio)
    if encoded is None:
        from ._arrays import prepare_array

        rate = SAMPLE_RATE if sample_rate is None else sample_rate
        return prepare_array(audio, rate, options, borrow)
    if sample_rate is not None:
        raise TypeError(f"{encoded.name}: sample_rate is for arrays; a file states its own rate")
    return encoded


def _as_encoded(audio: Any) -> Encoded | None:
    if isinstance(audio, str | os.PathLike):
        path = os.fsdecode(audio)
        if path != "-":
            os.stat(path)  # For Python's own FileNotFoundError.
        return Encoded(path, None)
    if (
        isinstance(audio, bytes | bytearray)
        or isinstance(audio, memoryview)
        and audio.itemsize == 1
    ):
        return Encoded("the bytes given", bytes(audio))
    if not hasattr(audio, "read"):
        return None
    name = getattr(audio, "name", None)
    name = name if isinstance(name, str) and name else "the file object given"
    if isinstance(audio.read(0), str):
        raise TypeError(f"{name}: is open as text; open it with 'rb'")
    return Encoded(name, bytes(audio.read()))
