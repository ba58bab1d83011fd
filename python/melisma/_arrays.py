"""Arrays of samples. What is certain is converted, and what might be misheard is refused."""

from __future__ import annotations

import numbers
import struct
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import AudioError

Samples: TypeAlias = NDArray[np.float32]

NAME = "the array given"
# Mixing and filtering overshoot 1 a little. Integers that were cast without scaling go far past it.
MAX_PEAK = 16


class Frames:
    """An array that has been found to be sound, of one channel or two."""

    def __init__(self, audio: Any) -> None:
        self._given = _to_numpy(audio)
        self._frames = _to_float(_to_frames(self._given))
        self._peak = _checked_peak(self._frames)
        self.is_mono: bool = self._frames.shape[1] == 1

    def first_channel(self, *, borrow: bool) -> Samples:
        """Only with `borrow` may it share the caller's memory."""
        samples: Samples = np.require(self._frames[:, 0], requirements=["C", "A"])
        is_shared = np.may_share_memory(samples, self._given)
        return samples.copy() if is_shared and not borrow else samples

    def as_wav(self, sample_rate: int) -> bytes:
        # The resampler clips at 1.
        return _to_wav(self._frames / self._peak if self._peak > 1 else self._frames, sample_rate)


def _to_numpy(audio: Any) -> NDArray[Any]:
    if hasattr(audio, "__dlpack__") and not hasattr(audio, "__array__"):
        return np.from_dlpack(audio)
    if isinstance(audio, list | tuple):
        if not all(isinstance(sample, numbers.Real) for sample in audio):
            raise TypeError(
                f"a {type(audio).__name__} of audio must hold only samples: give several "
                "recordings to transcribe_many, and a rate as sample_rate="
            )
    array = np.asarray(audio)
    if array.ndim == 0 and not isinstance(audio, np.ndarray):
        raise TypeError(
            f"expected a path, bytes, a binary file or an array, got {type(audio).__name__}"
        )
    return array


def _to_frames(array: NDArray[Any]) -> NDArray[Any]:
    """Returns [frames, channels]. More than two channels might as well be a batch of clips."""
    if array.ndim == 1:
        return array[:, None]
    if array.ndim == 2 and {1, 2} & set(array.shape):
        rows, columns = array.shape
        return array if columns in (1, 2) and (rows != 1 or columns == 1) else array.T
    raise AudioError(
        f"{NAME}: has shape {array.shape}; expected [samples], or one or two channels as "
        "[samples, channels] or [channels, samples]"
    )


def _to_float(frames: NDArray[Any]) -> Samples:
    if frames.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return frames.astype(np.float32, copy=False)
    if frames.dtype.kind == "i" and frames.dtype.itemsize == 2:
        return frames.astype(np.float32) / np.float32(32768)
    # Wider integers may hold 16, 24 or 32 bits of sound, and bytes may be those of a file.
    raise AudioError(
        f"{NAME}: is {frames.dtype}, whose full scale is unknown; expected int16, or floating "
        "point from -1 to 1"
    )


def _checked_peak(frames: Samples) -> float:
    peak = float(np.maximum(frames.max(initial=0), -frames.min(initial=0)))
    if not np.isfinite(peak):
        frame, channel = np.argwhere(~np.isfinite(frames))[0]
        raise AudioError(f"{NAME}: sample {frame} is {frames[frame, channel]}, which is no sound")
    if peak > MAX_PEAK:
        raise AudioError(
            f"{NAME}: reaches {peak:g}; expected floating point from -1 to 1 (divide 16-bit values "
            "by 32768)"
        )
    return peak


def _to_wav(frames: Samples, sample_rate: int) -> bytes:
    ieee_float, to_the_end = 3, 0xFFFFFFFF
    channels = frames.shape[1]
    frame_bytes = 4 * channels
    header = struct.pack(
        "<4sI4s4sIHHIIHH4sI",
        *(b"RIFF", to_the_end, b"WAVE"),
        *(
            b"fmt ",
            16,
            ieee_float,
            channels,
            sample_rate,
            sample_rate * frame_bytes,
            frame_bytes,
            32,
        ),
        *(b"data", to_the_end),
    )
    return b"".join([header, np.ascontiguousarray(frames, "<f4").reshape(-1).data])
