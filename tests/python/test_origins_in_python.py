"""Tracks, channels and languages, in the package and in the stand-in for faster-whisper."""

import dataclasses
import io
import json
import resource
import wave

import made_audio
import numpy as np
import pytest
from program import GREETING_TEXT, words

import melisma
from melisma.faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio
from melisma.faster_whisper._recording import Block, Recording

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def whisper():
    return WhisperModel("tiny", "cpu")


@pytest.fixture(params=["whisper", "pipeline"])
def either(request, whisper):
    return whisper if request.param == "whisper" else BatchedInferencePipeline(whisper)


def text_of(segments, **fields):
    chosen = (s for s in segments if all(getattr(s, name) == fields[name] for name in fields))
    return words("".join(segment.text for segment in chosen))


def test_a_stereo_array_of_a_call_is_heard_as_its_file_is(model):
    with wave.open(io.BytesIO(made_audio.call())) as file:
        frames = np.frombuffer(file.readframes(file.getnframes()), np.int16).reshape(-1, 2)
    for audio in (made_audio.call(), frames):
        segments = model.transcribe(audio).segments
        assert "speech recognition" in text_of(segments, channel=0, track=None, language="en")
        assert "computer" in text_of(segments, channel=1)
    assert {each.channel for each in model.transcribe(frames, channels="mix").segments} == {None}


def test_tracks(model):
    film = made_audio.two_tracks()
    assert "computer" in model.transcribe(film, audio_track=1).text
    segments = list(model.stream(film, audio_track="all"))
    assert "welcome" in text_of(segments, track=0) and "computer" in text_of(segments, track=1)
    with pytest.warns(UserWarning, match="the bytes given: .*track"):
        assert "computer" not in model.transcribe(film).text


@pytest.mark.parametrize("rate", [16000, 8000])
def test_choices_that_an_array_does_not_offer(model, rate):
    with pytest.raises(ValueError, match="audio_track is for files"):
        model.transcribe(np.zeros((9, 2)), sample_rate=rate, audio_track=0)
    with pytest.warns(UserWarning, match="channels has no effect"):
        model.transcribe(np.zeros(9), sample_rate=rate, channels="split")
    with pytest.raises(ValueError, match="channels: expected one of auto, mix, split"):
        model.transcribe(np.zeros(9), sample_rate=rate, channels="left")


def test_a_segment_made_by_hand_needs_no_language_or_origin():
    plain = melisma.Segment(0, 1, " Hi", [], 0, [], [], 0, 0, 0, 0)
    named = dataclasses.replace(plain, language="de", track=0, channel=1)
    document = melisma.Transcript("", "de", 1, 1, [plain, named], False).format("json")
    first, second = json.loads(document)["segments"]
    assert not first.keys() & {"language", "track", "channel"}
    assert second == first | {"id": 1, "language": "de", "track": 0, "channel": 1}


@pytest.mark.parametrize("vad_filter", [False, True])
def test_the_stand_in_hears_both_sides_of_a_call(either, vad_filter, tmp_path):
    call = tmp_path / "call.wav"
    call.write_bytes(made_audio.call())
    unread, _ = either.transcribe(call, beam_size=1, vad_filter=vad_filter)
    call.unlink()  # Scripts leave a temporary file's `with` before they read the segments.
    segments = list(unread)
    assert "speech recognition" in text_of(segments, channel=0)
    assert "computer" in text_of(segments, channel=1)


def test_the_stand_in_keeps_a_long_hole_empty(either):
    hole = 36_000  # Seconds, which as samples would take 2.3 GB.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unread, info = either.transcribe(
        made_audio.with_hole(hole), beam_size=1, vad_filter=True, word_timestamps=True
    )
    starts = {words(word.word): word.start for segment in unread for word in segment.words}
    assert starts["hello"] < 1 and hole + 2 < starts["recording"] < hole + 4
    assert info.duration == pytest.approx(hole + 5.5, abs=0.1)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2 * peak


def test_regions_are_joined_for_each_channel():
    ramp = np.arange(10, dtype=np.float32)
    recording = Recording([Block(0, 0, ramp), Block(1, 4, 100 * ramp), Block(0, 50, ramp)])
    joined = recording.joined([(2, 6), (12, 15), (49, 52)])
    assert joined.mixed(0, 99).tolist() == [2, 3, 4, 105, 800, 900, 0, 0, 0, 1]
    assert [(block.channel, block.start) for block in joined.blocks[:-1]] == [
        (0, 0), (1, 2), (1, 4), (0, 8),
    ]  # fmt: skip


def test_the_pipeline_follows_the_language_only_if_multilingual(whisper):
    def languages(**options):
        pipeline = BatchedInferencePipeline(whisper)
        segments, _ = pipeline.transcribe(made_audio.two_languages(), beam_size=1, **options)
        return {segment.language for segment in segments}

    assert languages() == {"en"}
    assert languages(multilingual=True) == {"en", "es"}


@pytest.mark.parametrize("clips", ["0", "0.004,1.75,30.006"])
def test_the_loop_detects_each_window_if_multilingual(whisper, greeting_samples, clips):
    audio = np.zeros(30 * 16_000, np.float32)
    audio[: len(greeting_samples)] = greeting_samples
    audio = np.concatenate([audio, decode_audio(made_audio.two_languages())[22 * 16_000 :]])
    options = {"beam_size": 1, "temperature": 0, "without_timestamps": True}
    options["no_speech_threshold"] = None  # For tiny, the synthetic Spanish is at that threshold.
    first, second = whisper.transcribe(audio, multilingual=True, clip_timestamps=clips, **options)[
        0
    ]
    assert (first.language, words(first.text)) == ("en", GREETING_TEXT)
    [spanish] = whisper.transcribe(audio, "es", clip_timestamps=[second.start], **options)[0]
    assert second.language == "es"
    assert second == dataclasses.replace(spanish, id=2) and round(second.start) == 30


def test_the_multilingual_loop_keeps_a_call_in_order(whisper):
    plain, multilingual = (
        list(whisper.transcribe(made_audio.call(), beam_size=1, multilingual=switch)[0])
        for switch in (False, True)
    )
    assert multilingual == plain
    assert [each.channel for each in multilingual] == [each.channel for each in plain]


@pytest.mark.parametrize("language", ["auto", "en-GB"])
def test_language_tags(model, whisper, greeting_samples, language):
    assert text_of(model.stream(greeting_samples, language=language)) == GREETING_TEXT
    assert whisper.transcribe(greeting_samples, language)[1].language == "en"
