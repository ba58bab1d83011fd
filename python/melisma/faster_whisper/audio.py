"""Reading a whole recording."""

import numpy as np
from numpy.typing import NDArray

from .. import _jobs, _native
from .._audio import SAMPLE_RATE, Audio, Encoded, prepare
from .utils import refuse_changed


def decode_audio(
    input_file: Audio, sampling_rate: int = SAMPLE_RATE, split_stereo: bool = False
) -> NDArray[np.float32]:
    """Returns the samples that the model hears: mono at 16 kHz."""
    refuse_changed(sampling_rate=(sampling_rate, SAMPLE_RATE), split_stereo=(split_stereo, False))
    source = prepare(input_file)
    if not isinstance(source, Encoded):
        return source
    samples: NDArray[np.float32] = _jobs.result(_native.read_samples(source.name, source.content))
    return samples
