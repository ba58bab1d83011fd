"""Voice detection by faster-whisper's rules. Positions are samples at 16 kHz."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _jobs, _native
from .._audio import SAMPLE_RATE
from .._options import Options
from .audio import decode_audio
from .utils import refuse_changed

Region = tuple[int, int]

# Speech that is too long is cut in a pause of at least this many milliseconds, if it has one.
_SHORTEST_PAUSE = 98


@dataclasses.dataclass
class VadOptions:
    """Silero's settings.

    Attributes:
        threshold: The probability at which speech starts.
        neg_threshold: The probability below which it ends; by default 0.15 less.
        min_speech_duration_ms: Shorter speech is dropped.
        max_speech_duration_s: Longer speech, padding included, is cut at its latest pause.
        min_silence_duration_ms: Shorter silence does not end speech.
        speech_pad_ms: Kept on each side of speech.
    """

    threshold: float = 0.5
    neg_threshold: float | None = None
    min_speech_duration_ms: int = 0
    max_speech_duration_s: float = math.inf
    min_silence_duration_ms: int = 2000
    speech_pad_ms: int = 400


def as_vad_options(given: VadOptions | Mapping[str, Any] | None) -> VadOptions:
    return given if isinstance(given, VadOptions) else VadOptions(**given or {})


def engine_vad_options(options: VadOptions) -> Options:
    return {
        "vad_threshold": options.threshold,
        "vad_exit_threshold": options.neg_threshold,
        "vad_min_speech": options.min_speech_duration_ms / 1000,
        "vad_min_silence": options.min_silence_duration_ms / 1000,
        "vad_padding": options.speech_pad_ms / 1000,
    }


def get_speech_timestamps(
    audio: NDArray[Any],
    vad_options: VadOptions | None = None,
    sampling_rate: int = SAMPLE_RATE,
    **settings: Any,
) -> list[dict[str, int]]:
    """Returns the "start" and "end" of each padded stretch of speech."""
    refuse_changed(sampling_rate=(sampling_rate, SAMPLE_RATE))
    options = dataclasses.replace(vad_options or VadOptions(), **settings)
    return [
        {"start": start, "end": end} for start, end in find_speech(decode_audio(audio), options)
    ]


def find_speech(samples: NDArray[np.float32], options: VadOptions) -> list[Region]:
    padding = round(options.speech_pad_ms * SAMPLE_RATE / 1000)
    longest = options.max_speech_duration_s * SAMPLE_RATE - 2 * padding
    if not longest >= SAMPLE_RATE / 10:
        raise ValueError(
            "max_speech_duration_s: expected 0.1 more than the padding on both sides, got "
            f"{options.max_speech_duration_s}"
        )
    regions = _detect(samples, options)
    if any(end - start > longest for start, end in regions):
        fine = _detect(
            samples, dataclasses.replace(options, min_silence_duration_ms=_SHORTEST_PAUSE)
        )
        pauses = [(before[1], after[0]) for before, after in itertools.pairwise(fine)]
        regions = [part for region in regions for part in _cut(region, int(longest), pauses)]

    # Where two paddings would overlap, each gets half of the gap.
    middles = [(before[1] + after[0]) // 2 for before, after in itertools.pairwise(regions)]
    limits = itertools.pairwise([0, *middles, len(samples)])
    return [
        (max(start - padding, earliest), min(end + padding, latest))
        for (start, end), (earliest, latest) in zip(regions, limits, strict=False)
    ]


def _detect(samples: NDArray[np.float32], options: VadOptions) -> list[Region]:
    regions: list[Region] = _jobs.result(_native.find_speech(samples, engine_vad_options(options)))
    return regions


def _cut(region: Region, longest: int, pauses: list[Region]) -> Iterator[Region]:
    start, end = region
    while end - start > longest:
        limit = start + longest
        inner = [pause for pause in pauses if start < pause[0] <= limit and pause[1] < end]
        stop, resume = inner[-1] if inner else (limit, limit)
        yield start, stop
        start = resume
    yield start, end


class Timeline:
    """Takes times in joined regions back to the recording that they came from."""

    def __init__(self, regions: list[Region]) -> None:
        ends = list(itertools.accumulate(end - start for start, end in regions))
        self._ends = [end / SAMPLE_RATE for end in ends]
        self._shifts = [
            (region[1] - end) / SAMPLE_RATE for region, end in zip(regions, ends, strict=True)
        ]

    def restore(self, time: float, anchor: float) -> float:
        """Shifts `time` as the region that holds `anchor` was shifted."""
        index = min(bisect.bisect(self._ends, anchor), len(self._ends) - 1)
        return round(time + self._shifts[index], 2)
