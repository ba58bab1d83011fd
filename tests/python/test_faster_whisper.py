import dataclasses
import inspect
import json

import numpy as np
import pytest
from program import GREETING_TEXT, HELLO, ffmpeg, words

import melisma
from melisma.faster_whisper import (
    BatchedInferencePipeline,
    WhisperModel,
    available_models,
    decode_audio,
    download_model,
    format_timestamp,
)
from melisma.faster_whisper._options import Keywords
from melisma.faster_whisper.vad import VadOptions, get_speech_timestamps

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"language": "en", "beam_size": 1}


@pytest.fixture(scope="module")
def whisper():
    return WhisperModel("Systran/faster-whisper-tiny", "cpu", compute_type="int8", cpu_threads=2)


@pytest.fixture(scope="module")
def pipeline(whisper):
    return BatchedInferencePipeline(model=whisper)


@pytest.fixture(params=["whisper", "pipeline"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def paused(hello_samples):
    """The greeting from 3 s, and the next sentence from 10 s to 13.5 s."""
    silence = np.zeros(16_000, np.float32)
    parts = [*[silence] * 3, hello_samples[:28_000], *[silence] * 5, hello_samples[28_000:88_000]]
    return np.concatenate(parts)


def text_of(segments):
    return words("".join(segment.text for segment in segments))


def test_a_plain_script(either, greeting_wav):
    segments, info = either.transcribe(str(greeting_wav), beam_size=5)
    assert (info.language, info.duration) == ("en", 1.75)
    assert info.all_language_probs[0] == ("en", info.language_probability)
    assert len(info.all_language_probs) == 99
    assert sum(probability for _, probability in info.all_language_probs) == pytest.approx(1)
    assert info.transcription_options.beam_size == 5
    [segment] = segments
    assert (segment.id, segment.words, words(segment.text)) == (1, None, GREETING_TEXT)
    json.dumps([dataclasses.asdict(info), segment._asdict()])
    assert list(segment._asdict())[-2:] == ["words", "temperature"]  # And none of ours.


def test_times_count_the_silence_that_was_left_out(either, paused):
    segments, info = either.transcribe(
        paused,
        vad_filter=True,
        vad_parameters={"min_silence_duration_ms": 500},
        word_timestamps=True,
        **QUICK,
    )
    assert 5 < info.duration_after_vad < 7 < 13 < info.duration
    assert (info.vad_options.min_silence_duration_ms, info.all_language_probs) == (500, None)
    ends = {words(word.word): word.end for segment in segments for word in segment.words}
    assert 3 < ends["hello"] < ends["welcome"] < 5.2
    assert 9.7 < ends["short"] < ends["recognition"] <= info.duration


def test_segments_without_words_are_restored_too(whisper, paused):
    segments = list(whisper.transcribe(paused, vad_filter=True, **QUICK)[0])
    assert 2.5 < segments[0].start < 3.5 < 12.5 < segments[-1].end


def test_silence_has_no_segments(either):
    segments, info = either.transcribe(np.zeros(16_000, np.float32), vad_filter=True, **QUICK)
    assert (list(segments), info.duration_after_vad) == ([], 0)


@pytest.mark.parametrize(
    ("which", "clips"),
    [("whisper", "2.5,4.5"), ("pipeline", [{"start": 2.5, "end": 4.5}])],
)
def test_clips(request, paused, which, clips):
    segments, _ = request.getfixturevalue(which).transcribe(paused, clip_timestamps=clips, **QUICK)
    assert text_of(segments) == GREETING_TEXT


def test_batched_segments_are_windows_or_sentences(pipeline, paused):
    [window] = pipeline.transcribe(paused, batch_size=2, **QUICK)[0]
    sentences = list(pipeline.transcribe(paused, without_timestamps=False, **QUICK)[0])
    # The audio ends 0.2 s into a third sentence, which may or may not be written.
    assert [sentence.id for sentence in sentences] in ([1, 2], [1, 2, 3])
    assert (window.start, window.end) == (sentences[0].start, sentences[-1].end)
    assert window.text == "".join(sentence.text for sentence in sentences)
    limited, _ = pipeline.transcribe(paused, vad_parameters={"max_speech_duration_s": 6}, **QUICK)
    assert [segment.end - segment.start < 6 for segment in limited] == [True, True]


class Recorder:
    """Stands in for an engine, and keeps the options of the transcription asked of it."""

    def __init__(self, engine):
        self.engine = engine

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def options(self, given):
        self.given = dict(given)
        return self.engine.options(given)


def test_each_option_is_passed_on(whisper, monkeypatch):
    same = {
        "task": "translate",
        "beam_size": 3,
        "best_of": 2,
        "patience": 2,
        "repetition_penalty": 1.2,
        "no_repeat_ngram_size": 3,
        "temperature": [0, 0.5],
        "compression_ratio_threshold": 2,
        "no_speech_threshold": None,
        "condition_on_previous_text": False,
        "initial_prompt": "Before",
        "prefix": "Start",
        "hotwords": "melisma",
        "suppress_blank": False,
        "suppress_tokens": [7],
        "without_timestamps": True,
        "max_initial_timestamp": 2,
        "word_timestamps": True,
        "prepend_punctuations": "<",
        "append_punctuations": ">",
        "hallucination_silence_threshold": 2,
        "clip_timestamps": [1, 2],
    }
    recorder = Recorder(whisper._engine)
    monkeypatch.setattr(whisper, "_engine", recorder)
    list(whisper.transcribe([], "German", log_prob_threshold=-2, max_new_tokens=9, **same)[0])
    renamed = {"language": "German", "logprob_threshold": -2, "max_window_tokens": 9}
    assert recorder.given == same | renamed | {"mode": "sequential", "vad": False}

    tested_elsewhere = {"vad_filter", "vad_parameters", "log_prob_threshold", "max_new_tokens"}
    tested_elsewhere |= {"multilingual"}
    detection = {"language_detection_threshold", "language_detection_segments"}
    assert Keywords.__annotations__.keys() <= {*same, *LACKING, *tested_elsewhere, *detection}


LACKING = {
    "length_penalty": 0.5,
    "prompt_reset_on_temperature": 0.1,
    "chunk_length": 10,
    "initial_prompt": [1, 2],
}


@pytest.mark.parametrize("name", LACKING)
def test_what_is_lacking_raises(either, name):
    with pytest.raises(NotImplementedError, match=f"^{name}: "):
        either.transcribe(HELLO, **{name: LACKING[name]})


def test_defaults_may_be_spelled_out_and_unknown_names_may_not(either):
    either.transcribe([], repetition_penalty=1.0, chunk_length=30, vad_parameters={}, **QUICK)
    with pytest.raises(TypeError, match="'logprob_threshold'"):
        either.transcribe([], logprob_threshold=-1)
    with pytest.raises(TypeError, match="'min_silence'"):
        either.transcribe([], vad_filter=True, vad_parameters={"min_silence": 1})


@pytest.mark.parametrize(
    ("which", "options"),
    [
        ("whisper", {"vad_parameters": {"threshold": 0.3}}),
        ("whisper", {"vad_filter": True, "clip_timestamps": "1,2"}),
        ("whisper", {"hallucination_silence_threshold": 2}),
        ("pipeline", {"condition_on_previous_text": True}),
        ("pipeline", {"max_initial_timestamp": 3}),
    ],
)
def test_what_has_no_effect_warns(request, which, options):
    with pytest.warns(UserWarning, match=f"{next(iter(options))}.* no effect"):
        request.getfixturevalue(which).transcribe([], **options, **QUICK)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"compute_type": "int16"}, NotImplementedError, "compute_type"),
        ({"compute_type": "f32"}, ValueError, "compute_type"),
        ({"device_index": [0, 1]}, NotImplementedError, "device_index"),
        ({"device": "cuda", "device_index": 99}, melisma.DeviceError, "cuda"),
        ({"revision": "v2"}, NotImplementedError, "revision"),
        ({"flash_attention": True}, NotImplementedError, "flash_attention"),
        ({"cpu_threads": -1}, ValueError, "threads"),
        ({"download_root": "absent", "local_files_only": True}, OSError, "cache at absent"),
    ],
)
def test_wrong_models(arguments, error, message):
    with pytest.raises(error, match=message):
        WhisperModel("tiny", **{"device": "cpu"} | arguments)


def test_a_converted_model_is_recognised(tmp_path):
    (tmp_path / "model.bin").touch()
    with pytest.raises(NotImplementedError, match="CTranslate2"):
        WhisperModel(tmp_path)


def test_detection_listens_on_until_it_is_sure(whisper, greeting_samples):
    late = np.concatenate([np.zeros(30 * 16_000, np.float32), greeting_samples])
    options = {"language_detection_segments": 2, "language_detection_threshold": 0.8}
    language, probability, _ = whisper.detect_language(late, **options)
    assert (language, probability > 0.8) == ("en", True)


def test_voice_detection_settings(hello_samples):
    def lengths(**settings):
        regions = get_speech_timestamps(hello_samples, VadOptions(**settings))
        return [(region["end"] - region["start"]) / 16_000 for region in regions]

    assert len(lengths()) == 1
    sentences = lengths(min_silence_duration_ms=300, speech_pad_ms=0)
    assert len(sentences) == 4  # The last sentence has a pause at its comma.
    assert sum(lengths(min_silence_duration_ms=300)) == pytest.approx(sum(lengths()))
    assert lengths(min_silence_duration_ms=300, speech_pad_ms=0, neg_threshold=0.001) != sentences
    assert max(lengths(max_speech_duration_s=3)) <= 3
    assert lengths(min_speech_duration_ms=20_000) == []


def test_the_array_may_be_reused_before_the_segments_are_read(either, greeting_samples):
    buffer = greeting_samples.copy()
    unread, _ = either.transcribe(buffer, **QUICK)
    buffer[:] = 0
    assert text_of(unread) == GREETING_TEXT


def test_the_signature_lists_each_keyword_with_the_default_in_effect(either):
    parameters = inspect.signature(either.transcribe).parameters
    defaults = {name: parameters[name].default for name in Keywords.__annotations__}
    assert either.transcribe([], "en", **defaults)[1] == either.transcribe([], "en")[1]


def test_what_other_programs_read(whisper):
    codes = melisma.faster_whisper.tokenizer._LANGUAGE_CODES
    assert set(codes) == {*whisper.supported_languages, "yue"}
    features = whisper.feature_extractor
    assert (features.sampling_rate, features.time_per_frame) == (16_000, 0.01)
    assert (features.n_samples, features.nb_max_frames) == (480_000, 3000)


@pytest.mark.parametrize("right", ["c0", "0.25*c0", "-1*c0", "0*c0"])
def test_split_stereo_gives_each_channel_as_it_is(right):
    file = ffmpeg("-i", HELLO, "-af", f"pan=stereo|c0=c0|c1={right}", "-f", "wav", "-")
    pcm = np.frombuffer(file[file.index(b"data") + 8 :], np.int16).reshape(-1, 2)
    np.testing.assert_array_equal(decode_audio(file, split_stereo=True), pcm.T / 32768)


def test_split_stereo_with_another_number_of_channels(hello_samples):
    for mono in (HELLO, hello_samples):
        np.testing.assert_array_equal(decode_audio(mono, split_stereo=True), [hello_samples] * 2)
    film = ffmpeg("-i", HELLO, "-af", "pan=3.0|c0=c0|c1=c0|c2=c0", "-f", "wav", "-")
    with pytest.raises(NotImplementedError, match="^split_stereo: .* more than two channels"):
        decode_audio(film, split_stereo=True)


def test_helpers(whisper, greeting_wav, capsys):
    assert {"tiny", "large-v3", "turbo"} <= set(available_models())
    assert "whisper-tiny" in download_model("tiny", local_files_only=True)
    assert [format_timestamp(62.5), format_timestamp(3599.9996, decimal_marker=",")] == [
        "01:02.500",
        "01:00:00,000",
    ]
    list(whisper.transcribe(greeting_wav, log_progress=True, **QUICK)[0])
    assert capsys.readouterr().err.endswith("transcribing: 100%\n")
