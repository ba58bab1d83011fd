"""How the model hears audio."""

import dataclasses

from .._audio import SAMPLE_RATE


@dataclasses.dataclass(frozen=True)
class FeatureExtractor:
    """The dimensions of Whisper's features. The engine computes the features itself."""

    sampling_rate: int = SAMPLE_RATE
    n_fft: int = 400
    hop_length: int = 160
    time_per_frame: float = hop_length / sampling_rate
    chunk_length: int = 30
    n_samples: int = chunk_length * sampling_rate
    nb_max_frames: int = n_samples // hop_length
