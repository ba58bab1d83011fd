"""Reading a whole recording."""

from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from .. import _jobs, _native
from .._audio import SAMPLE_RATE, Audio, Encoded, prepare
from .utils import refuse_changed

Samples = NDArray[np.float32]


@overload
def decode_audio(
    input_file: Audio, sampling_rate: int = ..., split_stereo: Literal[False] = False
) -> Samples: ...


@overload
def decode_audio(
    input_file: Audio, sampling_rate: int = ..., *, split_stereo: Literal[True]
) -> tuple[Samples, Samples]: ...


@overload
def decode_audio(
    input_file: Audio, sampling_rate: int = ..., split_stereo: bool = ...
) -> Samples | tuple[Samples, Samples]: ...


def decode_audio(
    input_file: Audio, sampling_rate: int = SAMPLE_RATE, split_stereo: bool = False
) -> Samples | tuple[Samples, Samples]:
    """Returns the samples that the model hears: mono at 16 kHz.

    With `split_stereo` it returns the left and the right channel, which for mono are the same.
    """
    refuse_changed(sampling_rate=(sampling_rate, SAMPLE_RATE))
    source = prepare(input_file, borrow=True)
    if not isinstance(source, Encoded):
        return (source, source.copy()) if split_stereo else source
    if split_stereo:
        return _left_and_right(source)
    samples: Samples = _jobs.result(_native.read_samples(source.name, source.content))
    return samples


def _left_and_right(source: Encoded) -> tuple[Samples, Samples]:
    blocks = _jobs.result(_native.read_blocks(source.name, source.content, False, True))
    length = max((start + len(samples) for _, start, samples in blocks), default=0)
    sides = np.zeros((2, length), np.float32)
    for channel, start, samples in blocks:
        if channel not in (None, 0, 1):
            raise NotImplementedError(f"split_stereo: {source.name} has more than two channels")
        sides[slice(None) if channel is None else channel, start : start + len(samples)] += samples
    return sides[0], sides[1]
