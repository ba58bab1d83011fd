"""Sequential decoding with the language detected for each window, which the engine does once."""

import bisect
import heapq
from collections.abc import Callable, Iterator

from .. import _jobs, _native
from .._audio import SAMPLE_RATE
from .._options import Options
from .._transcript import Segment
from ._recording import Recording
from .feature_extractor import FeatureExtractor

Decode = Callable[[Recording, Options], Iterator[Segment]]


def follow_language(
    engine: _native.Engine, decode: Decode, recording: Recording, options: Options
) -> Iterator[Segment]:
    """Each channel has its own windows, and so its own languages."""
    parts = (_follow(engine, decode, channel, options.copy()) for channel in recording.channels())
    return heapq.merge(*parts, key=lambda segment: segment.start)


def _follow(
    engine: _native.Engine, decode: Decode, recording: Recording, options: Options
) -> Iterator[Segment]:
    """Only the engine knows where a window starts. Where one turns out to be in another language
    than it was decoded in, decoding starts again from there."""
    clips = list(options["clip_timestamps"] or [0])
    checked = -1  # The `seek` of the latest window whose language is known.
    while True:
        for segment in decode(recording, options):
            if segment.seek > checked:
                checked = segment.seek
                rest = _clips_from(clips, checked * FeatureExtractor.time_per_frame)
                language = _language_at(engine, recording, rest)
                if language != segment.language:
                    options["language"], options["clip_timestamps"] = language, rest
                    break
            options["prefix"] = None  # It has been used.
            yield segment
        else:
            return


def _clips_from(clips: list[float], seconds: float) -> list[float]:
    """What is left of start, end, start, ... for a window, whose start was rounded to a frame."""
    index = bisect.bisect(clips[::2], seconds + FeatureExtractor.time_per_frame) - 1
    later = clips[2 * index + 1 :]
    return [min([seconds, *later]), *later]


def _language_at(engine: _native.Engine, recording: Recording, clips: list[float]) -> str:
    end = min([clips[0] + FeatureExtractor.chunk_length, *clips[1:]])
    samples = recording.mixed(round(clips[0] * SAMPLE_RATE), round(end * SAMPLE_RATE))
    language: str = _jobs.result(engine.detect_language(samples))[0][0]
    return language
