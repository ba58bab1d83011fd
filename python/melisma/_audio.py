"""Turning what callers give as audio into what the engine reads."""

from __future__ import annotations

import numbers
import os
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from ._errors import warn

if TYPE_CHECKING:
    from ._arrays import Samples
    from ._native import Options

SAMPLE_RATE = 16000
MIN_RATE, MAX_RATE = 1000, 4_000_000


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
        rate = SAMPLE_RATE if sample_rate is None else sample_rate
        return _prepare_array(audio, rate, options, borrow)
    if sample_rate is not None:
        raise TypeError(f"{encoded.name}: sample_rate is for arrays; a file states its own rate")
    return encoded


def _prepare_array(
    audio: Any, sample_rate: int, options: Options | None, borrow: bool
) -> Encoded | Samples:
    """Returns mono at 16 kHz as it is. Anything else is heard as a file of it would be."""
    from ._arrays import NAME, Frames

    if not isinstance(sample_rate, numbers.Real):
        raise TypeError(f"sample_rate: expected a number, got {sample_rate!r}")
    if not MIN_RATE <= sample_rate <= MAX_RATE or sample_rate % 1:
        raise ValueError(
            f"sample_rate: expected whole hertz from {MIN_RATE} to {MAX_RATE}, got {sample_rate}"
        )
    frames = Frames(audio)
    if options and options.chooses_track:
        raise ValueError(f"{NAME}: has no tracks; audio_track is for files")
    if options and options.chooses_channels and frames.is_mono:
        warn(f"channels has no effect: {NAME} has only one")
    if frames.is_mono and sample_rate == SAMPLE_RATE:
        return frames.first_channel(borrow=borrow)
    return Encoded(NAME, frames.as_wav(int(sample_rate)))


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
