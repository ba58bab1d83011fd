"""The options of a transcription."""

from collections.abc import Sequence
from typing import Literal, TypedDict


class Options(TypedDict, total=False):
    """What `Model.transcribe` takes as keywords: the flags of `melisma transcribe`.

    Times are seconds, and defaults are in brackets.

    Attributes:
        audio_track: A file's track: a number from 0, a language, or "all" [its default one, unless
            that is silent].
        channels: "mix", "split", or "auto", which splits those that carry different speech, as a
            call's do ["auto"].

        language: A code, a tag such as "zh-TW" or an English name, or several to choose from
            ["auto", which follows the speech].
        task: "translate" gives English ["transcribe"].
        mode: "batched" decodes windows together; "sequential" is openai/whisper's loop [batched,
            unless an option needs the loop].
        clip_timestamps: Only these stretches: start, end, start, ... A last end may be left out.
        fold_padding: Encode short windows faster [for the models known to lose nothing by it].

        initial_prompt: Text taken to come before the audio.
        carry_initial_prompt: Give it to every window, as batched mode always does [False].
        hotwords: Names and terms given to every window, as text or as a list.
        prefix: Text taken to begin the audio.
        condition_on_previous_text: Prompt with the text so far [on in sequential mode].

        word_timestamps: Fill `Segment.words` [False].
        prepend_punctuations: Marks that join the next word.
        append_punctuations: Marks that join the previous word.
        hallucination_silence_threshold: Skip unlikely text between silences this long. Needs word
            timestamps and sequential mode [None].

        vad: Decode only where a voice is heard [on in batched mode].
        vad_threshold: The probability at which speech starts [0.5].
        vad_exit_threshold: The probability below which it ends [0.15 less].
        vad_min_speech: Shorter speech is dropped [0.1].
        vad_min_silence: Shorter silence does not end speech [0.1].
        vad_padding: Kept on each side of speech [0.4].

        temperature: Tried in turn until a result passes the thresholds; one number means no
            fallback [0, 0.2, ... 1].
        compression_ratio_threshold: Text that compresses more fails [2.4].
        logprob_threshold: A lower mean log-probability fails [-1].
        no_speech_threshold: Above this, such a failure is silence [0.6].
        beam_size: Beams at temperature 0 [1].
        patience: Finished beams to wait for, per beam [1].
        length_penalty: From 0 to 1; None divides scores by length [None].
        best_of: Samples drawn at temperatures above 0 [1].
        seed: Of the sampling [0].
        repetition_penalty: Above 1, the tokens that a window has used are less likely [1].
        no_repeat_ngram_size: No run of so many tokens comes twice in a window [0, which is off].
        suppress_tokens: Ids never chosen; -1 stands for the non-speech symbols [-1].
        suppress_blank: A window cannot start with a blank [True].
        without_timestamps: Decode no timestamp tokens, as batched mode never does [False].
        max_initial_timestamp: The latest first timestamp; 0 is no limit [1].
        max_window_tokens: The most tokens from one window [224].
    """

    audio_track: int | str | None
    channels: Literal["auto", "mix", "split"]

    language: str | Sequence[str] | None
    task: Literal["transcribe", "translate"]
    mode: Literal["batched", "sequential"] | None
    clip_timestamps: Sequence[float] | None
    fold_padding: bool | None

    initial_prompt: str | None
    carry_initial_prompt: bool
    hotwords: str | Sequence[str] | None
    prefix: str | None
    condition_on_previous_text: bool | None

    word_timestamps: bool
    prepend_punctuations: str
    append_punctuations: str
    hallucination_silence_threshold: float | None

    vad: bool | None
    vad_threshold: float
    vad_exit_threshold: float | None
    vad_min_speech: float
    vad_min_silence: float
    vad_padding: float

    temperature: float | Sequence[float]
    compression_ratio_threshold: float | None
    logprob_threshold: float | None
    no_speech_threshold: float | None
    beam_size: int
    patience: float
    length_penalty: float | None
    best_of: int
    seed: int
    repetition_penalty: float
    no_repeat_ngram_size: int
    suppress_tokens: Sequence[int] | None
    suppress_blank: bool
    without_timestamps: bool
    max_initial_timestamp: float
    max_window_tokens: int
