"""faster-whisper's options, and their translation into melisma's."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, cast

from .._errors import warn
from .._options import Options
from .utils import refuse_changed
from .vad import VadOptions

Clips = str | Sequence[float] | Sequence[Mapping[str, float]] | None


class Keywords(TypedDict, total=False):
    """The keywords of `transcribe`, with faster-whisper's meanings and defaults."""

    best_of: int
    patience: float
    length_penalty: float
    repetition_penalty: float
    no_repeat_ngram_size: int
    temperature: float | Sequence[float]
    compression_ratio_threshold: float | None
    log_prob_threshold: float | None
    no_speech_threshold: float | None
    condition_on_previous_text: bool
    prompt_reset_on_temperature: float
    initial_prompt: str | None
    prefix: str | None
    suppress_blank: bool
    suppress_tokens: Sequence[int] | None
    without_timestamps: bool
    max_initial_timestamp: float
    word_timestamps: bool
    prepend_punctuations: str
    append_punctuations: str
    multilingual: bool
    vad_filter: bool
    vad_parameters: VadOptions | Mapping[str, Any] | None
    max_new_tokens: int | None
    chunk_length: int | None
    clip_timestamps: Clips
    hallucination_silence_threshold: float | None
    hotwords: str | Sequence[str] | None
    language_detection_threshold: float | None
    language_detection_segments: int


@dataclasses.dataclass
class TranscriptionOptions:
    """The options in effect. The defaults are those of `WhisperModel.transcribe`."""

    beam_size: int = 5
    best_of: int = 5
    patience: float = 1
    length_penalty: float = 1
    repetition_penalty: float = 1
    no_repeat_ngram_size: int = 0
    log_prob_threshold: float | None = -1.0
    no_speech_threshold: float | None = 0.6
    compression_ratio_threshold: float | None = 2.4
    condition_on_previous_text: bool = True
    prompt_reset_on_temperature: float = 0.5
    temperatures: Sequence[float] = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
    initial_prompt: str | None = None
    prefix: str | None = None
    suppress_blank: bool = True
    suppress_tokens: Sequence[int] | None = (-1,)
    without_timestamps: bool = False
    max_initial_timestamp: float = 1.0
    word_timestamps: bool = False
    prepend_punctuations: str = "\"'“¿([{-"
    append_punctuations: str = "\"'.。,，!！?？:：”)]}、"
    multilingual: bool = False
    max_new_tokens: int | None = None
    clip_timestamps: Clips = "0"
    hallucination_silence_threshold: float | None = None
    hotwords: str | Sequence[str] | None = None


_LACKING = ("length_penalty", "prompt_reset_on_temperature")
_SAME_IN_MELISMA = (
    "beam_size best_of patience no_speech_threshold compression_ratio_threshold initial_prompt "
    "prefix hotwords suppress_tokens max_initial_timestamp prepend_punctuations "
    "append_punctuations hallucination_silence_threshold repetition_penalty no_repeat_ngram_size"
).split()
_SWITCHES = (
    "condition_on_previous_text",
    "suppress_blank",
    "without_timestamps",
    "word_timestamps",
)
# What only the sequential loop has, with the value that asks nothing of it.
_NEEDS_THE_LOOP = {
    "condition_on_previous_text": False,
    "hallucination_silence_threshold": None,
    "max_initial_timestamp": 1.0,
}


_BATCHED_DEFAULTS = {"without_timestamps": True, "clip_timestamps": None}


def spell_out_keywords(transcribe: Callable[..., object], batched: bool) -> None:
    """Lists `Keywords` in the signature, by which stable-ts chooses the options to pass on."""
    defaults = dataclasses.asdict(TranscriptionOptions()) | {
        "temperature": TranscriptionOptions.temperatures,
        "vad_filter": batched,
        "language_detection_threshold": 0.5,
        "language_detection_segments": 1,
        **(_BATCHED_DEFAULTS | _NEEDS_THE_LOOP if batched else {}),
    }
    signature = inspect.signature(transcribe)
    *parameters, _ = signature.parameters.values()
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name), annotation=kind
        )
        for name, kind in Keywords.__annotations__.items()
    ]
    vars(transcribe)["__signature__"] = signature.replace(parameters=parameters)


def read_options(given: Keywords, beam_size: int, batched: bool) -> TranscriptionOptions:
    """Refuses what melisma lacks, and warns of what will have no effect."""
    for name in given.keys() - Keywords.__annotations__.keys():
        raise TypeError(f"transcribe() got an unexpected keyword argument {name!r}")
    fields = {field.name for field in dataclasses.fields(TranscriptionOptions)}
    chosen: dict[str, Any] = {name: value for name, value in given.items() if name in fields}
    if batched:
        for name, neutral in _NEEDS_THE_LOOP.items():
            if chosen.get(name, neutral) != neutral:
                warn(f"{name} has no effect in BatchedInferencePipeline; WhisperModel has it")
        chosen = _BATCHED_DEFAULTS | chosen | _NEEDS_THE_LOOP
    options = TranscriptionOptions(beam_size=beam_size, **chosen)

    temperature: Any = given.get("temperature", options.temperatures)
    options.temperatures = list(temperature) if isinstance(temperature, Iterable) else [temperature]
    refuse_changed(
        chunk_length=(given.get("chunk_length") or 30, 30),
        **{
            name: (getattr(options, name), getattr(TranscriptionOptions, name)) for name in _LACKING
        },
    )
    if not isinstance(options.initial_prompt, str | None):
        raise NotImplementedError("initial_prompt: melisma takes text, not token ids")
    if options.hallucination_silence_threshold is not None and not options.word_timestamps:
        warn("hallucination_silence_threshold has no effect without word_timestamps")
        options.hallucination_silence_threshold = None
    return options


def clip_times(clips: Any) -> list[float]:
    """Returns start, end, start, ... from any of the ways to give clips; none for all the audio."""
    if isinstance(clips, str):
        clips = [float(time) for time in clips.split(",") if time.strip()]
    times: list[float] = []
    for clip in () if clips is None else clips:
        times += [clip["start"], clip["end"]] if isinstance(clip, Mapping) else [clip]
    return [] if times == [0] else times


def engine_options(options: TranscriptionOptions) -> Options:
    translated: dict[str, object] = {
        **{name: getattr(options, name) for name in _SAME_IN_MELISMA},
        **{name: bool(getattr(options, name)) for name in _SWITCHES},
        "temperature": options.temperatures,
        "logprob_threshold": options.log_prob_threshold,
        "clip_timestamps": clip_times(options.clip_timestamps),
    }
    if options.max_new_tokens is not None:
        translated["max_window_tokens"] = options.max_new_tokens
    return cast(Options, translated)
