"""A speech model on a device."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Literal, Unpack, overload

from . import _jobs
from ._audio import Audio, Encoded, prepare
from ._options import Options
from ._stream import Chunk, Stream, StreamEvent, events_of
from ._transcript import Segment, Transcript

if TYPE_CHECKING:
    from pathlib import Path

    from . import _native

StrPath = str | os.PathLike[str]


def devices() -> dict[str, str]:
    """Returns a description of each device, by the name that `device=` takes."""
    from . import _native

    return _native.devices()


def precision_called(name: str) -> _native.Precision:
    from ._native import Precision

    if name not in Precision.__members__:
        raise ValueError(f"precision: expected f32, f16 or int8, got {name!r}")
    return Precision[name]


def fetch(model: StrPath, model_dir: StrPath | None, offline: bool) -> Path:
    """Returns the model's folder or file. A download shows its progress on a terminal."""
    from . import _native

    line = _jobs.ProgressLine()

    def show(download: tuple[str, int, int]) -> None:
        file, done, total = download
        if total and sys.stderr and sys.stderr.isatty():
            line.show(f"downloading {file}", done, total)

    path: Path = _jobs.result(_native.fetch(model, model_dir, offline), download=show)
    return path


class Model:
    """A speech model, loaded and ready.

    Its methods release the GIL and can be interrupted with Ctrl-C. Any number of threads may call
    them at once: their windows share the model's passes.

    Args:
        model: A name such as "base" or "turbo", a Hugging Face repository, a folder in its layout,
            a `.pt` or whisper.cpp file. The first two are downloaded unless they are in the cache.
        device: "auto", or a name from `devices()`.
        precision: "auto" is the device's fastest.
        threads: CPU threads; 0 uses the cores that this process may.
        batch_size: The most windows decoded together; 0 suits the model and the device.
        model_dir: Where downloads are kept, in place of the Hugging Face cache.
        speaker_model: CAM++'s `.pt` file, which `diarize` then uses in place of a download.
        offline: Download nothing.

    Raises:
        ModelError: The model is missing or damaged, or cannot be downloaded.
        DeviceError: The device is absent or lacks the memory.
    """

    def __init__(
        self,
        model: StrPath = "base",
        device: str = "auto",
        *,
        precision: Literal["auto", "f32", "f16", "int8"] = "auto",
        threads: int = 0,
        batch_size: int = 0,
        model_dir: StrPath | None = None,
        speaker_model: StrPath | None = None,
        offline: bool = False,
    ) -> None:
        from . import _native

        chosen = None if precision == "auto" else precision_called(precision)
        opened = _jobs.result(_native.open_device(device, threads))
        path = fetch(model, model_dir, offline)
        self._name = os.fspath(model)
        self._engine: _native.Engine = _jobs.result(
            _native.load(path, opened, chosen, batch_size, speaker_model, model_dir, offline)
        )

    def __repr__(self) -> str:
        return f"Model({self._name!r}, device={self.device!r}, precision={self.precision!r})"

    @property
    def device(self) -> str:
        """The device in use, such as "cpu" or "cuda:0"."""
        return self._engine.device.name

    @property
    def precision(self) -> str:
        """The precision in use: "f32", "f16" or "int8"."""
        return self._engine.precision.name

    @property
    def batch_size(self) -> int:
        """The most windows that are decoded together."""
        return self._engine.batch_size

    @property
    def languages(self) -> list[str]:
        """The codes of the languages that the model knows."""
        return self._engine.languages

    def transcribe(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        on_segment: Callable[[Segment], object] | None = None,
        **options: Unpack[Options],
    ) -> Transcript:
        """Transcribes one recording.

        Args:
            audio: The path, bytes or binary file object of any audio or video file. Or an array,
                mono or stereo, of int16 or of floating point from -1 to 1.
            sample_rate: An array's rate in hertz, if it is not 16000.
            on_segment: Called on this thread with each segment as it finishes. An exception from it
                cancels the transcription.
            **options: See `Options`.

        Raises:
            FileNotFoundError: There is no such file.
            AudioError: The audio cannot be decoded, or is an array that might be misheard. Damage
                part-way through a file is a warning instead, and the rest is transcribed.
            TypeError, ValueError: An option is unknown or wrong.
        """
        checked = self._engine.options(options)
        job = start(self._engine, audio, sample_rate, checked, borrow=on_segment is None)
        transcript: Transcript = _jobs.result(job, segment=on_segment)
        return transcript

    def align(
        self,
        audio: Audio,
        path: StrPath | None = None,
        *,
        text: str | bytes | None = None,
        encoding: str | None = None,
        sample_rate: int | None = None,
        **options: Unpack[Options],
    ) -> Transcript:
        """Gives times to a text. Each line or cue becomes a segment, with words and a confidence.

        Lines that were not spoken, and speech that is not in the text, are warnings. The other
        arguments are those of `transcribe`.

        Args:
            path: A file of plain text, SRT, WebVTT or LRC.
            text: Its content, in place of `path`.
            encoding: That of a file or of bytes, such as "windows-1250". By default it is detected.

        Raises:
            TextError: The text cannot be read, or does not belong to the audio.
        """
        if (path is None) == (text is None):
            raise TypeError("align takes either a path or text=")
        if path is not None:
            os.stat(path)  # For the usual exception.
        content, encoding = (text.encode(), "UTF-8") if isinstance(text, str) else (text, encoding)
        checked = self._engine.options(options)
        checked = _jobs.result(checked.with_script(path or "the text", content, encoding or ""))
        transcript: Transcript = _jobs.result(
            start(self._engine, audio, sample_rate, checked, borrow=True)
        )
        return transcript

    def stream(
        self, audio: Audio, *, sample_rate: int | None = None, **options: Unpack[Options]
    ) -> Generator[Segment, None, None]:
        """Starts what `transcribe` does, and yields the segments as they finish.

        Decoding runs ahead of the reader. Closing or dropping the generator cancels it.
        """
        job = start(self._engine, audio, sample_rate, self._engine.options(options))
        return (value for kind, value in _jobs.messages(job) if kind == "segment")

    def open_stream(self, **options: Unpack[Options]) -> Stream:
        """Returns a stream, for samples that are pushed as they come. Use it in a `with`."""
        from . import _native

        checked = self._engine.options(options)
        if checked.chooses_track or checked.chooses_channels:
            raise ValueError("audio_track and channels are for files: a stream has one channel")
        return Stream(_native.Stream(self._engine, checked))

    def live(
        self, chunks: Iterable[Chunk], **options: Unpack[Options]
    ) -> Generator[StreamEvent, None, None]:
        """Yields the events of live mode for mono samples at 16 kHz, as `Stream.push` takes them.

        A thread reads `chunks`, so that events come while it waits for the next one. What it raises
        is raised here, once the text of the audio before it has come.
        """
        if options.setdefault("mode", "live") != "live":
            raise ValueError(f"mode: expected live, got {options['mode']!r}")
        return events_of(self.open_stream(**options), iter(chunks))

    @overload
    def transcribe_many(
        self,
        audios: Iterable[Audio],
        *,
        sample_rate: int | None = None,
        return_exceptions: Literal[False] = False,
        **options: Unpack[Options],
    ) -> Generator[Transcript, None, None]: ...

    @overload
    def transcribe_many(
        self,
        audios: Iterable[Audio],
        *,
        sample_rate: int | None = None,
        return_exceptions: bool,
        **options: Unpack[Options],
    ) -> Generator[Transcript | Exception, None, None]: ...

    def transcribe_many(
        self,
        audios: Iterable[Audio],
        *,
        sample_rate: int | None = None,
        return_exceptions: bool = False,
        **options: Unpack[Options],
    ) -> Generator[Transcript | Exception, None, None]:
        """Transcribes recordings in one batch, and yields their transcripts in the same order.

        On the CPU each is what `transcribe` would give. No more than twice `batch_size` recordings
        are open at once, so `audios` may be as long as it likes.

        Args:
            return_exceptions: Yield a recording's exception in place of its transcript and go on.
                Otherwise it is raised when its turn comes, and the rest are cancelled.
        """
        if isinstance(audios, str | bytes | os.PathLike) or hasattr(audios, "read"):
            raise TypeError("transcribe_many takes several recordings; give one to transcribe")
        checked = self._engine.options(options)
        return self._outcomes(audios, sample_rate, checked, return_exceptions)

    def _outcomes(
        self,
        audios: Iterable[Audio],
        sample_rate: int | None,
        options: _native.Options,
        return_exceptions: bool,
    ) -> Generator[Transcript | Exception, None, None]:
        started: deque[_native.Job | Exception] = deque()

        def first_outcome() -> Transcript | Exception:
            first = started.popleft()
            try:
                if isinstance(first, Exception):
                    raise first
                transcript: Transcript = _jobs.result(first)
                return transcript
            except Exception as error:
                if return_exceptions:
                    return error
                raise

        try:
            for audio in audios:
                try:
                    started.append(start(self._engine, audio, sample_rate, options))
                except Exception as error:
                    started.append(error)
                if len(started) >= 2 * self.batch_size:
                    yield first_outcome()
            while started:
                yield first_outcome()
        finally:
            for job in started:
                if not isinstance(job, Exception):
                    job.cancel()


def start(
    engine: _native.Engine,
    audio: Audio,
    sample_rate: int | None,
    options: _native.Options,
    *,
    borrow: bool = False,
) -> _native.Job:
    source = prepare(audio, sample_rate, options, borrow=borrow)
    if isinstance(source, Encoded):
        return engine.transcribe_file(source.name, source.content, options)
    return engine.transcribe_samples(source, options)
