"""What a transcription gives, in faster-whisper's shapes."""

import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from .. import _transcript
from ._options import TranscriptionOptions
from .vad import Timeline, VadOptions

# Puts a time on the border of two regions inside the one that it starts or ends.
_NUDGE = 1e-4


@dataclasses.dataclass
class Word:
    """A word with its punctuation and leading space."""

    start: float
    end: float
    word: str
    probability: float

    def _asdict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclasses.dataclass
class Segment:
    """A stretch of text. `id` counts from 1, and `words` is None unless they were asked for.

    `language` and `channel`, which faster-whisper lacks, are those of `melisma.Segment`. They are
    not fields, since programs pass a segment's fields on to classes of their own.
    """

    id: int
    seek: int
    start: float
    end: float
    text: str
    tokens: list[int]
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float
    words: list[Word] | None
    temperature: float | None

    def __post_init__(self) -> None:
        self.language = ""
        self.channel: int | None = None

    def _asdict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclasses.dataclass
class TranscriptionInfo:
    """What is known before any text. `all_language_probs` is None unless it was detected."""

    language: str
    language_probability: float
    duration: float
    duration_after_vad: float
    all_language_probs: list[tuple[str, float]] | None
    transcription_options: TranscriptionOptions
    vad_options: VadOptions | None


def numbered(segments: Iterable[_transcript.Segment], with_words: bool) -> Iterator[Segment]:
    """Converts the segments that have text."""
    for number, segment in enumerate((each for each in segments if each.text.strip()), 1):
        words = [Word(word.start, word.end, word.text, word.probability) for word in segment.words]
        converted = Segment(
            id=number,
            seek=segment.seek,
            start=segment.start,
            end=segment.end,
            text=segment.text,
            tokens=segment.tokens,
            avg_logprob=segment.avg_logprob,
            compression_ratio=segment.compression_ratio,
            no_speech_prob=segment.no_speech_prob,
            words=words if with_words else None,
            temperature=segment.temperature,
        )
        converted.language, converted.channel = segment.language, segment.channel
        yield converted


def one_per_window(segments: Iterable[_transcript.Segment]) -> Iterator[_transcript.Segment]:
    window_of = operator.attrgetter("seek", "language", "channel")
    for _, (first, *others) in itertools.groupby(segments, window_of):
        for other in others:
            first.end = other.end
            first.text += other.text
            first.tokens += other.tokens
            first.token_logprobs += other.token_logprobs
            first.words += other.words
        yield first


def restored(segment: _transcript.Segment, timeline: Timeline) -> _transcript.Segment:
    """Puts the silence that was left out back into a segment's times."""
    for word in segment.words:
        middle = (word.start + word.end) / 2
        word.start, word.end = (timeline.restore(time, middle) for time in (word.start, word.end))
    if segment.words:
        segment.start, segment.end = segment.words[0].start, segment.words[-1].end
    else:
        segment.start = timeline.restore(segment.start, segment.start + _NUDGE)
        segment.end = timeline.restore(segment.end, segment.end - _NUDGE)
    return segment
