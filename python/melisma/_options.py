"""Typed keywords, written by scripts/write_options.py from the table."""

from collections.abc import Sequence
from typing import Literal, TypedDict


class Options(TypedDict, total=False):
    """What `Model.transcribe` takes as keywords: the flags of `melisma transcribe`.

    Times are seconds, and defaults are in brackets.

    Attributes:
        audio_track: A number from 0, a language, or all [the default track, unless it is silent].
        channels: mix them, or split them; auto splits those that carry different speech [auto].
        language: A code, a tag such as pt-BR or an English name, or several to choose from [auto,
            or a fine-tune's own].
        task: transcribe, or translate into English [transcribe].
        mode: batched, sequential as openai/whisper, or live; auto is batched where it can be
            [auto].
        clip_timestamps: Only these stretches, in seconds; the last end may be left out [all].
        fold_padding: Encode a short window's padding, and long pauses, in few positions [auto].
        thin_encoder: Merge neighbouring positions that are alike [auto].
        shortcuts: Let auto take those that the model is known to lose no words by [on].
        latency: About how long after a word it is final; more is more accurate [1].
        end_pause: A pause this long makes all that came before it final [0.8].
        initial_prompt: Text taken to come before the audio, which steers spelling and style.
        carry_initial_prompt: Give it to every window, as batched mode always does [off].
        hotwords: Names and terms to spell as given.
        prefix: Text that the first window is taken to begin with.
        condition_on_previous_text: Prompt with the text so far; needs sequential mode [on if
            sequential].
        word_timestamps: Give every word a start, an end and a probability [off].
        prepend_punctuations: Marks that join the next word ["'“¿([{-].
        append_punctuations: Marks that join the previous word ["'.。,，!！?？:：”)]}、].
        hallucination_silence_threshold: Skip unlikely text between longer silences; needs word
            times and sequential mode.
        diarize: Give every segment and word its speaker [off].
        speakers: How many speak; 0 is unknown [0].
        min_speakers: At least so many speak [0].
        max_speakers: At most so many speak; 0 is no limit [0].
        voice: Call a speaker by name, given some seconds of their voice; once for each.
        vad: Decode only where a voice is heard [on if batched].
        vad_threshold: Probability at which speech starts [0.5].
        vad_exit_threshold: Probability below which it ends [0.15 under the threshold].
        vad_min_speech: Shorter speech is dropped [0.1].
        vad_min_silence: Shorter silence does not end speech [0.1].
        vad_padding: Kept on each side of speech [0.4].
        beam_size: Beams at temperature 0 [1].
        patience: Finished beams to wait for, per beam [1].
        length_penalty: Divide scores by ((5 + length) / 6) to this power, rather than by length.
        best_of: Samples drawn at temperatures above 0 [1].
        seed: The same seed and input give the same samples [0].
        repetition_penalty: Above 1, the tokens that a window has used are less likely [1].
        no_repeat_ngram_size: No run of so many tokens comes twice in a window; 0 is off [0].
        suppress_tokens: Tokens never chosen; -1 stands for the non-speech symbols [-1].
        suppress_blank: A window cannot start with a blank [on].
        without_timestamps: Decode no timestamp tokens, as batched mode never does [off].
        max_initial_timestamp: Latest first timestamp of a window, or 0 for any; needs sequential
            mode [1].
        max_window_tokens: Most tokens from one window [224].
        temperature: Tried in turn until the text passes the thresholds [0,0.2,0.4,0.6,0.8,1].
        compression_ratio_threshold: Text that zlib shrinks more than this fails, as repetitive
            [2.4].
        logprob_threshold: Text with a lower mean log-probability fails [-1].
        no_speech_threshold: Such a failure is silence if the probability of no speech is higher
            [0.6].
    """

    audio_track: int | str | None
    channels: Literal["auto", "mix", "split"]
    language: str | Sequence[str] | None
    task: Literal["transcribe", "translate"]
    mode: Literal["auto", "batched", "sequential", "live"] | None
    clip_timestamps: Sequence[float] | None
    fold_padding: bool | None
    thin_encoder: bool | None
    shortcuts: bool
    latency: float
    end_pause: float
    initial_prompt: str | None
    carry_initial_prompt: bool
    hotwords: str | Sequence[str] | None
    prefix: str | None
    condition_on_previous_text: bool | None
    word_timestamps: bool
    prepend_punctuations: str | None
    append_punctuations: str | None
    hallucination_silence_threshold: float | None
    diarize: bool
    speakers: int
    min_speakers: int
    max_speakers: int
    voice: str | Sequence[str] | None
    vad: bool | None
    vad_threshold: float
    vad_exit_threshold: float | None
    vad_min_speech: float
    vad_min_silence: float
    vad_padding: float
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
    temperature: float | Sequence[float]
    compression_ratio_threshold: float | None
    logprob_threshold: float | None
    no_speech_threshold: float | None


class Layout(TypedDict, total=False):
    """How a transcript is written.

    Times are seconds, and defaults are in brackets.

    Attributes:
        layout: broadcast rules, the same within lines, or segments as openai/whisper; auto suits
            the mode [auto].
        max_line_width: Columns in a line of a subtitle; 0 suits the language [0].
        max_line_count: Lines in a subtitle; 0 is two [0].
        max_words_per_line: Words in a subtitle; 0 is no limit [0].
        max_reading_speed: Characters a second; 0 suits the language [0].
        min_cue: The least that a subtitle lasts; 0 is 5/6 [0].
        max_cue: The most; 0 is 7 [0].
        highlight_words: Mark each word of a subtitle as it is spoken [off].
        token_logprobs: Add each token's log-probability to json [off].
    """

    layout: Literal["auto", "broadcast", "lines", "segments"] | None
    max_line_width: int
    max_line_count: int
    max_words_per_line: int
    max_reading_speed: float
    min_cue: float
    max_cue: float
    highlight_words: bool
    token_logprobs: bool
