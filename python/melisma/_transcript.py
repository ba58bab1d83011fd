"""What a transcription gives.

Times are seconds from the start of the audio. Text keeps the leading space that Whisper gave it, so
that joining words or segments gives the whole.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Unpack

from . import _jobs
from ._errors import warn
from ._options import Layout

if TYPE_CHECKING:
    from ._native import Document

Format = Literal["txt", "vtt", "srt", "lrc", "ass", "tsv", "json", "rttm"]

_SUBTITLES = ("srt", "vtt", "lrc", "ass")


@dataclass(slots=True)
class Word:
    """A word with its punctuation, when it was spoken, and the mean probability of its tokens."""

    text: str
    start: float
    end: float
    probability: float
    speaker: str = field(default="", repr=False)


@dataclass(slots=True)
class Turn:
    """A stretch in which one person speaks."""

    start: float
    end: float
    speaker: str


@dataclass(slots=True)
class WrittenCue:
    """A cue as it stood in the subtitles that were aligned, but for its times.

    Attributes:
        format: "srt", "vtt" or "lrc".
        markup: Its lines, with their tags. It holds while it shows its segment's text.
        head: The lines before it: a header, notes, styles, its name.
        settings: What follows its times.
    """

    format: str
    markup: str
    head: str = ""
    settings: str = ""


@dataclass(slots=True)
class Segment:
    """A sentence or so.

    Attributes:
        words: Empty unless `word_timestamps` was asked for.
        seek: Where its window starts, in frames of 10 ms. `temperature`, `avg_logprob`,
            `compression_ratio` and `no_speech_prob` describe that whole window.
        tokens: Timestamp tokens included.
        token_logprobs: One for each token.
        language: Of the speech; a code, such as "en". Empty if none was given and the model
            cannot tell.
        track: From 0, if several of a file's tracks were read.
        channel: From 0, if channels were heard apart. Segments are in the order of their starts,
            and only those of different tracks or channels may overlap.
        speaker: Such as "Speaker 1", or the name of a `voice`. Empty without `diarize`.
        original: The `text`, `start` and `end` that it was made with. Where those have changed
            since, subtitles fit the words to them.
        word_times: Each word's text, start and end, where `words` were not asked for. Subtitles
            are timed by them.
        confidence: Of an aligned line, from 0, if it was not heard, to 1. One that has no place in
            the audio also lasts no time.
    """

    start: float
    end: float
    text: str
    words: list[Word] = field(repr=False)
    seek: int = field(repr=False)
    tokens: list[int] = field(repr=False)
    token_logprobs: list[float] = field(repr=False)
    temperature: float = field(repr=False)
    avg_logprob: float = field(repr=False)
    compression_ratio: float = field(repr=False)
    no_speech_prob: float = field(repr=False)
    language: str = field(default="", repr=False)
    track: int | None = field(default=None, repr=False)
    channel: int | None = field(default=None, repr=False)
    original: tuple[str, float, float] | None = field(default=None, repr=False, compare=False)
    speaker: str = field(default="", repr=False)
    word_times: list[tuple[str, float, float]] = field(default_factory=list, repr=False)
    confidence: float | None = field(default=None, repr=False)
    cue: WrittenCue | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.original = self.original or (self.text, self.start, self.end)


@dataclass(slots=True)
class Transcript:
    """The text of one recording. It is plain data, which may be edited before it is saved.

    Attributes:
        language: The commonest of the segments' languages.
        language_probability: 1 if the language was given, and 0 if it is empty.
        duration: Of the audio.
        has_words: Whether word timestamps were asked for.
        turns: With `diarize`. They are in the order of their starts, and may overlap.
        layout: Of its subtitles, unless another is asked for.
    """

    text: str
    language: str
    language_probability: float
    duration: float
    segments: list[Segment] = field(repr=False)
    has_words: bool = field(repr=False)
    turns: list[Turn] = field(default_factory=list, repr=False)
    layout: Literal["broadcast", "lines", "segments"] = field(default="segments", repr=False)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Transcript:
        """Reads the json that any version saved, or openai/whisper.

        Where a segment's text or times were corrected in the file, its words follow.

        Raises:
            FileNotFoundError: There is no such file.
            TextError: It is no transcript.
        """
        from ._native import load_transcript

        os.stat(path)  # For the usual exception.
        transcript: Transcript = _jobs.result(load_transcript(path))
        return transcript

    def rename_speakers(self, names: Mapping[str, str]) -> None:
        """Gives speakers new names, by their old ones, in every segment, word and turn."""
        words = [word for segment in self.segments for word in segment.words]
        items: list[Segment | Word | Turn] = [*self.segments, *words, *self.turns]
        for item in items:
            item.speaker = names.get(item.speaker, item.speaker)

    def format(self, format: Format, **layout: Unpack[Layout]) -> str:
        """Returns the document that `save` would write."""
        document = self._document(format, layout)
        text = document.text()
        for message in document.warnings:
            warn(message)
        return text

    def save(
        self, path: str | os.PathLike[str], format: Format | None = None, **layout: Unpack[Layout]
    ) -> None:
        """Writes the transcript in UTF-8. The file appears whole or not at all.

        Args:
            path: A file in a folder that exists.
            format: txt, vtt, srt, lrc, ass, tsv, json or rttm; by default, the path's extension.
            **layout: See `Layout`.

        Raises:
            OSError: The file cannot be written. What was there before is untouched.
        """
        extension = os.path.splitext(os.fsdecode(path))[1][1:].lower()
        document = self._document(format or extension, layout)
        document.write(path)
        for message in document.warnings:
            warn(message)

    def _document(self, format: str, layout: Layout) -> Document:
        from ._native import Document

        document = Document(self, format, layout)  # This checks the types of the fields.
        if format == "rttm" and self.segments and not self.turns:
            raise ValueError("rttm needs a transcript made with diarize=True")
        for name, value in layout.items():
            if value and format not in (("json",) if name == "token_logprobs" else _SUBTITLES):
                warn(f"{name} has no effect on {format}")
        return document
