"""The two ways to transcribe."""

import collections
import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Unpack, cast

from .. import _jobs, _native, _transcript
from .._audio import SAMPLE_RATE, Audio
from .._errors import warn
from .._model import Model, StrPath
from .._options import Options
from ._multilingual import follow_language
from ._options import (
    Keywords,
    TranscriptionOptions,
    engine_options,
    read_options,
    spell_out_keywords,
)
from ._recording import Recording
from ._results import Segment, TranscriptionInfo, Word, numbered, one_per_window, restored
from .feature_extractor import FeatureExtractor
from .utils import download_model, refuse_changed
from .vad import Timeline, VadOptions, as_vad_options, engine_vad_options

__all__ = [
    "BatchedInferencePipeline",
    "Segment",
    "TranscriptionInfo",
    "TranscriptionOptions",
    "VadOptions",
    "WhisperModel",
    "Word",
]

_WINDOW_SECONDS = FeatureExtractor.chunk_length
_WINDOW_SAMPLES = FeatureExtractor.n_samples
_PRECISIONS: dict[str, Literal["auto", "f32", "f16", "int8"]] = {
    "default": "auto",
    "auto": "auto",
    "float32": "f32",
    "float16": "f16",
    "int8": "int8",
    "int8_float32": "int8",
    "int8_float16": "int8",
    "int8_bfloat16": "int8",
}

Ranking = list[tuple[str, float]]


class WhisperModel:
    """A model that transcribes one window after another, as openai/whisper does.

    Args:
        model_size_or_path: What `melisma.Model` takes. The name of a well-known CTranslate2
            conversion, such as "Systran/faster-whisper-small", stands for its original.
        device: "auto", "cpu", "cuda", or another of melisma's.
        device_index: Which GPU.
        compute_type: "default" and "auto" are the device's fastest; each int8 type is int8.
        cpu_threads: 0 uses the cores that this process may.
        num_workers: How many threads' calls are decoded together.
        download_root: Where downloads are kept, in place of the Hugging Face cache.
        local_files_only: Download nothing.
    """

    def __init__(
        self,
        model_size_or_path: StrPath,
        device: str = "auto",
        device_index: int | Sequence[int] = 0,
        compute_type: str = "default",
        cpu_threads: int = 0,
        num_workers: int = 1,
        download_root: StrPath | None = None,
        local_files_only: bool = False,
        files: None = None,
        revision: str | None = None,
        use_auth_token: str | bool | None = None,
        **model_kwargs: object,
    ) -> None:
        refuse_changed(files=(files or None, None))
        for name in model_kwargs:
            raise NotImplementedError(f"{name}: melisma has no such option")
        if compute_type not in _PRECISIONS:
            kind = NotImplementedError if compute_type in ("int16", "bfloat16") else ValueError
            raise kind(
                f"compute_type: expected one of {', '.join(_PRECISIONS)}, got {compute_type!r}"
            )
        named = _device_name(device, device_index)
        path = download_model(
            model_size_or_path, None, local_files_only, download_root, revision, use_auth_token
        )
        self.logger = logging.getLogger("faster_whisper")
        self.feature_extractor = FeatureExtractor()
        self._engine = Model(
            path,
            named,
            precision=_PRECISIONS[compute_type],
            threads=cpu_threads,
            batch_size=num_workers,
        )._engine

    @property
    def supported_languages(self) -> list[str]:
        """The codes of the languages that the model knows."""
        return self._engine.languages

    def transcribe(
        self,
        audio: Audio,
        language: str | None = None,
        task: str = "transcribe",
        log_progress: bool = False,
        beam_size: int = 5,
        **keywords: Unpack[Keywords],
    ) -> tuple[Iterator[Segment], TranscriptionInfo]:
        """Reads the audio and detects its language. Decoding starts when a segment is asked for.

        With `vad_filter`, the stretches of speech are joined and decoded as one recording.
        """
        options = read_options(keywords, beam_size, batched=False)
        call = _Call(self, self._engine, "sequential", audio, language, task, options)
        vad = call.vad_options(keywords, None)
        speech, timeline = call.recording, None
        if vad:
            regions = call.recording.find_speech(vad)
            speech, timeline = call.recording.joined(regions), Timeline(regions)
        info = call.begin(speech, vad, keywords)
        segments = call.segments(speech, log_progress)
        if timeline:
            segments = (restored(segment, timeline) for segment in segments)
        return numbered(segments, options.word_timestamps), info

    def detect_language(
        self,
        audio: Audio,
        features: None = None,
        vad_filter: bool = False,
        vad_parameters: VadOptions | dict[str, Any] | None = None,
        language_detection_segments: int = 1,
        language_detection_threshold: float | None = 0.5,
    ) -> tuple[str, float, Ranking]:
        """Returns the language's code, its probability, and every language with its own.

        It listens to up to `language_detection_segments` windows of 30 s, until one is surer than
        the threshold. If none is, the language that most of them chose is taken.
        """
        if features is not None:
            raise NotImplementedError("features: melisma takes audio")
        speech = Recording.read(audio, exact=False)
        if vad_filter:
            speech = speech.joined(speech.find_speech(as_vad_options(vad_parameters)))
        elif vad_parameters:
            warn("vad_parameters has no effect without vad_filter")
        return self._detect(speech, 0, language_detection_segments, language_detection_threshold)

    def _detect(
        self, speech: Recording, first: int, windows: int, threshold: float | None
    ) -> tuple[str, float, Ranking]:
        """Listens from the sample `first` on, or from where the sound begins if that is later."""
        if windows < 1:
            raise ValueError("language_detection_segments: expected 1 or more")
        first = max(first, speech.blocks[0].start)
        votes = collections.defaultdict(list)
        for start in range(first, max(speech.length, first + 1), _WINDOW_SAMPLES)[:windows]:
            samples = speech.mixed(start, start + _WINDOW_SAMPLES)
            ranking: Ranking = _jobs.result(self._engine.detect_language(samples))
            language, probability = ranking[0]
            if probability > (threshold or 0):
                return language, probability, ranking
            votes[language].append(probability)
        language = max(votes, key=lambda code: len(votes[code]))
        return language, max(votes[language]), ranking


class BatchedInferencePipeline:
    """Transcribes many windows at once, in melisma's batched mode."""

    def __init__(self, model: WhisperModel) -> None:
        self.model = model
        self._engine = model._engine

    def transcribe(
        self,
        audio: Audio,
        language: str | None = None,
        task: str = "transcribe",
        log_progress: bool = False,
        beam_size: int = 5,
        *,
        batch_size: int = 8,
        **keywords: Unpack[Keywords],
    ) -> tuple[Iterator[Segment], TranscriptionInfo]:
        """`WhisperModel.transcribe`, with `vad_filter` and `without_timestamps` on by default.

        The latter gives one segment for each window of up to 30 s; off, segments are sentences.
        """
        options = read_options(keywords, beam_size, batched=True)
        engine = self._engine
        if engine.batch_size != batch_size:
            engine = self._engine = engine.with_batch_size(batch_size)
        call = _Call(self.model, engine, "batched", audio, language, task, options)
        vad = call.vad_options(keywords, VadOptions(min_silence_duration_ms=160))
        speech = call.recording
        if vad:
            regions = call.recording.find_speech(vad)
            speech = call.recording.joined(regions)
            call.options |= engine_vad_options(vad)
            call.options["vad"] = True
            if vad.max_speech_duration_s < _WINDOW_SECONDS:  # A window keeps within its clip.
                call.options["clip_timestamps"] = [
                    at / SAMPLE_RATE for pair in regions for at in pair
                ]
        info = call.begin(speech, vad, keywords)
        if not vad and call.options["clip_timestamps"]:
            info.duration_after_vad = call.seconds_in_clips()
        segments = call.segments(call.recording, log_progress)
        if options.without_timestamps:
            segments = one_per_window(segments)
        return numbered(segments, options.word_timestamps), info


spell_out_keywords(WhisperModel.transcribe, batched=False)
spell_out_keywords(BatchedInferencePipeline.transcribe, batched=True)


def _device_name(device: str, index: int | Sequence[int]) -> str:
    indices = list(index) if isinstance(index, Sequence) else [index]
    if len(indices) != 1:
        raise NotImplementedError(f"device_index: a model runs on one device, got {index}")
    if indices == [0]:
        return device
    return f"{'cuda' if device == 'auto' else device}:{indices[0]}"


class _Call:
    """What one call of either `transcribe` has in common with the other."""

    def __init__(
        self,
        model: WhisperModel,
        engine: _native.Engine,
        mode: Literal["batched", "sequential"],
        audio: Audio,
        language: str | None,
        task: str,
        given: TranscriptionOptions,
    ) -> None:
        if engine.languages == ["en"]:
            if language and language != "auto" and _native.language_code(language) != "en":
                warn(f"language {language!r} has no effect: this model knows only English")
            if given.multilingual:
                warn("multilingual has no effect: this model knows only English")
            language = "en"
        common = {"mode": mode, "task": task, "language": language, "vad": False}
        self.options = cast(Options, {**engine_options(given), **common})
        engine.options(self.options)  # A wrong call fails before the audio is read.
        self.recording = Recording.read(audio, exact=mode == "batched")
        self._model = model
        self._engine = engine
        self._given = given
        self._language = _native.language_code(language or "")

    def seconds_in_clips(self) -> float:
        duration = self.recording.duration
        bounds = [min(time, duration) for time in self.options["clip_timestamps"] or ()]
        ends = [*bounds[1::2], duration]
        return sum(end - start for start, end in zip(bounds[::2], ends, strict=False))

    def vad_options(self, keywords: Keywords, default: VadOptions | None) -> VadOptions | None:
        """The settings if voice detection is to run, which it does by default if there are some."""
        parameters = keywords.get("vad_parameters")
        if self.options["clip_timestamps"]:
            if keywords.get("vad_filter") or parameters:
                warn("vad_filter and vad_parameters have no effect with clip_timestamps")
            return None
        if keywords.get("vad_filter", default):
            return default if default and parameters is None else as_vad_options(parameters)
        if parameters:
            warn("vad_parameters has no effect without vad_filter")
        return None

    def begin(
        self, speech: Recording, vad: VadOptions | None, keywords: Keywords
    ) -> TranscriptionInfo:
        """Settles the language, from the first clip on or else from the start of the speech."""
        language, probability, ranking = self._language, 1.0, None
        if language is None:
            start = 0 if vad else (self.options["clip_timestamps"] or [0])[0]
            language, probability, ranking = self._model._detect(
                speech,
                round(start * SAMPLE_RATE),
                keywords.get("language_detection_segments", 1),
                keywords.get("language_detection_threshold", 0.5),
            )
            self._model.logger.info("The language is %s (%.0f%%)", language, 100 * probability)
            self.options["language"] = language
        if self._given.multilingual:
            self.options["language"] = None
        durations = self.recording.duration, speech.duration
        return TranscriptionInfo(language, probability, *durations, ranking, self._given, vad)

    def segments(self, recording: Recording, log_progress: bool) -> Iterator[_transcript.Segment]:
        decode = functools.partial(self._decode, _jobs.ProgressLine() if log_progress else None)
        if self._given.multilingual and self.options["mode"] == "sequential":
            return follow_language(self._engine, decode, recording, self.options)
        return decode(recording, self.options)

    def _decode(
        self, line: _jobs.ProgressLine | None, recording: Recording, options: Options
    ) -> Iterator[_transcript.Segment]:
        job = self._engine.transcribe_blocks(recording.blocks, self._engine.options(options))
        for kind, value in _jobs.messages(job):
            if kind == "segment":
                yield value
            elif kind == "progress" and line:
                line.show("transcribing", value, recording.duration)
