"""Transcribing audio as it comes."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from ._audio import Array, DLPackArray
from ._errors import AudioError
from ._transcript import Segment, Transcript

if TYPE_CHECKING:
    from . import _native

Chunk: TypeAlias = "Array | DLPackArray | Sequence[float]"


@dataclass(slots=True)
class StreamEvent:
    """What a stream gives. Later versions may add kinds, which a program can ignore.

    Attributes:
        kind: "segment": `segment` is final; they come in the order of their starts.
            "warning": `warning` says what went wrong without stopping the work.
            "progress": so many `seconds` of the audio are done.
            "flushed": every segment of the `seconds` of audio before a flush has come.
            "end": the last event, with the whole `transcript`.
            Live mode adds these, whose segments always have words:
            "partial": `segment` replaces the provisional words after the final ones.
            "final": `segment` has the next words, which never change.
            "speech_start", "speech_end": somebody began or ceased to speak at `seconds`.
    """

    kind: Literal[
        "segment",
        "warning",
        "progress",
        "flushed",
        "end",
        "partial",
        "final",
        "speech_start",
        "speech_end",
    ]
    seconds: float = 0
    segment: Segment | None = None
    warning: str | None = None
    transcript: Transcript | None = None


class Stream:
    """Samples in, events out; `Model.open_stream` makes one. Leaving its `with` cancels it.

    The text does not depend on how the audio is divided into pushes. Events wait until they are
    taken, so one thread may push everything first, or one may push while another iterates. Waiting
    releases the GIL and can be interrupted with Ctrl-C, which leaves the stream usable.

    Once the work has failed, every method but `cancel` raises its exception, though the events
    from before it come first. After `cancel` they raise RuntimeError.
    """

    def __init__(self, stream: _native.Stream) -> None:
        self._stream = stream
        self._has_ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __iter__(self) -> Iterator[StreamEvent]:
        """Yields the events that are left, as they come, up to the "end" that follows `finish`."""
        while not self._has_ended:
            if event := self.take():
                yield event

    def push(self, samples: Chunk) -> None:
        """Copies mono samples at 16 kHz: int16, or floating point from -1 to 1.

        It waits while the work is some seconds of audio behind. If Ctrl-C ends that wait, the
        samples are taken only in part.

        Raises:
            AudioError: The array might be misheard. None of it is taken, and the stream goes on.
        """
        from ._arrays import NAME, Frames

        if isinstance(samples, bytes | bytearray | str):
            raise TypeError("push takes an array: for raw bytes, use numpy.frombuffer")
        frames = Frames(samples)
        if not frames.is_mono:
            raise AudioError(f"{NAME}: has two channels; a stream takes one")
        self._stream.push(frames.first_channel(borrow=True))

    def flush(self) -> None:
        """Has all that was pushed transcribed now, as at a sentence's end. Pushing may go on."""
        self._stream.flush()

    def finish(self) -> None:
        """Ends the audio."""
        self._stream.finish()

    def cancel(self) -> None:
        """Drops the work and the events, and ends the calls that wait."""
        self._stream.cancel()

    def take(self, timeout: float | None = None) -> StreamEvent | None:
        """Returns the next event, or None if none comes within `timeout` seconds.

        Raises:
            ValueError: The "end" has been taken.
        """
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout: expected seconds from 0, or None, got {timeout}")
        taken = self._stream.take(math.inf if timeout is None else timeout)
        if taken is None:
            return None
        kind, seconds, content = taken
        self._has_ended |= kind == "end"
        return StreamEvent(
            kind,
            seconds,
            segment=content if kind in ("segment", "partial", "final") else None,
            warning=content if kind == "warning" else None,
            transcript=content if kind == "end" else None,
        )


def events_of(stream: Stream, chunks: Iterator[Chunk]) -> Generator[StreamEvent, None, None]:
    """Pushes the chunks from a thread, which ends at the next one if the generator is closed."""
    failures: list[BaseException] = []

    def feed() -> None:
        try:
            for chunk in chunks:
                stream.push(chunk)
        except BaseException as failure:
            failures.append(failure)
        with contextlib.suppress(Exception):  # Taking an event raises the same.
            stream.finish()

    with stream:
        threading.Thread(target=feed, name="melisma-live", daemon=True).start()
        yield from stream
    if failures:
        raise failures[0]
