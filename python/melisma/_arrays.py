"""Arrays of samples. What is certain is converted, and what might be misheard is refused."""

from __future__ import annotations

import numbers
import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._audio import SAMPLE_RATE, Encoded
from ._errors import AudioError, warn

if TYPE_CHECKING:
    from ._audio import Samples
    from ._native import Options

NAME = "the array given"
# Mixing and filtering overshoot 1 a little. Integers that were cast without scaling go far past it.
MAX_PEAK = 16
MIN_RATE, MAX_RATE = 1000, 4_000_000


def prepare_array(
    audio: Any, sample_rate: int, options: Options | None, borrow: bool
) -> Encoded | Samples:
    """Returns mono at 16 kHz as it is. Anything else is heard as a file of it would be."""
    if not isinstance(sample_rate, numbers.Real):
        raise TypeError(f"sample_rate: expected a number, got {sample_rate!r}")
    if not MIN_RATE <= sample_rate <= MAX_RATE or sample_rate % 1:
        raise ValueError(
            f"sample_rate: expected whole hertz from {MIN_RATE} to {MAX_RATE}, got {sample_rate}"
        )
    given = _to_numpy(audio)
    frames = _to_float(_to_frames(given))
    peak = _checked_peak(frames)
    if options and options.chooses_track:
        raise ValueError(f"{NAME}: has no tracks; audio_track is for files")
    if options and options.chooses_channels and frames.shape[1] == 1:
        warn(f"channels has no effect: {NAME} has only one")
    if frames.shape[1] == 1 and sample_rate == SAMPLE_RATE:
        samples: Samples = np.require(frames[:, 0], requirements="CA")
        return samples.copy() if not borrow and np.may_share_memory(samples, given) else samples
    # The resampler clips at 1.
    return Encoded(NAME, _to_wav(frames / peak if peak > 1 else frames, int(sample_rate)))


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
