import dataclasses
import inspect
import io
import json
import os
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from program import GREETING_TEXT, HELLO, HELLO_TEXT, transcribe, words
from program import melisma as run_program

import melisma

FORMATS = ["txt", "vtt", "srt", "tsv", "json"]


@pytest.fixture(scope="module")
def transcript(model):
    return model.transcribe(HELLO, word_timestamps=True)


@pytest.fixture(scope="module")
def greeted(model, greeting_wav):
    return model.transcribe(greeting_wav)


def test_transcript_has_text_language_segments_and_words(transcript):
    assert words(transcript.text) == HELLO_TEXT
    assert transcript.language == "en"
    assert 0.5 < transcript.language_probability < 1
    assert transcript.duration == pytest.approx(10.3, abs=0.05)
    assert "".join(segment.text for segment in transcript.segments) == transcript.text
    for segment in transcript.segments:
        assert "".join(word.text for word in segment.words) == segment.text
        assert segment.start <= segment.words[0].start < segment.words[-1].end <= segment.end
    assert pickle.loads(pickle.dumps(transcript)) == transcript


def test_saves_what_the_program_writes(transcript, tmp_path):
    transcribe(HELLO, "--device=cpu", "--word-timestamps", "--max-line-width=20", "-o", tmp_path)
    for format in FORMATS:
        layout = {"max_line_width": 20} if format in ("srt", "vtt") else {}
        saved = tmp_path / f"saved.{format.upper()}"
        transcript.save(saved, **layout)
        assert saved.read_bytes() == (tmp_path / f"hello.{format}").read_bytes()
        assert transcript.format(format, **layout).encode() == saved.read_bytes()


def test_an_edit_is_saved(greeted):
    edited = dataclasses.replace(greeted.segments[0], text=" Grüß Gott")
    document = dataclasses.replace(greeted, segments=[edited]).format("json")
    assert json.loads(document)["segments"][0]["text"] == " Grüß Gott"


def test_wrong_saves_are_refused(greeted, tmp_path):
    with pytest.raises(ValueError, match="txt, vtt, srt, tsv, json, rttm, lrc, ass, got 'docx'"):
        greeted.save(tmp_path / "talk.docx")
    with pytest.raises(TypeError, match="unknown option 'width'"):
        greeted.save(tmp_path / "talk.srt", width=3)
    with pytest.raises(OSError, match="absent"):
        greeted.save(tmp_path / "absent/talk.srt")
    with pytest.warns(UserWarning, match="token_logprobs has no effect on srt"):
        greeted.format("srt", token_logprobs=True)
    assert not list(tmp_path.iterdir())


def test_every_form_of_a_recording_gives_one_result(
    model, greeted, greeting_wav, greeting_samples, tmp_path
):
    content = greeting_wav.read_bytes()
    odd_name = tmp_path / os.fsdecode(b"caf\xe9.wav")
    odd_name.write_bytes(content)
    with greeting_wav.open("rb") as file:
        forms = [str(odd_name), content, memoryview(content), file, io.BytesIO(content)]
        results = list(model.transcribe_many([*forms, greeting_samples]))
    assert words(greeted.text) == GREETING_TEXT
    assert results == [greeted] * 6


def test_on_segment_hears_each_and_may_stop_the_call(model, greeted, greeting_wav):
    heard = []
    model.transcribe(greeting_wav, on_segment=heard.append)
    assert heard == greeted.segments
    with pytest.raises(ZeroDivisionError):
        model.transcribe(greeting_wav, on_segment=lambda _: 1 / 0)


def test_many_keep_their_order_and_their_own_failures(model, greeted, greeting_wav, tmp_path):
    audios = [b"text", greeting_wav, tmp_path / "absent.wav", np.zeros(100), None]
    outcomes = list(model.transcribe_many(audios, return_exceptions=True))
    kinds = [
        melisma.AudioError,
        melisma.Transcript,
        FileNotFoundError,
        melisma.Transcript,
        TypeError,
    ]
    assert [type(outcome) for outcome in outcomes] == kinds
    assert (outcomes[1], outcomes[3].text) == (greeted, "")

    results = model.transcribe_many(audios[1:])
    assert next(results) == greeted
    with pytest.raises(FileNotFoundError):
        next(results)
    with pytest.raises(TypeError, match="several"):
        model.transcribe_many(str(greeting_wav))


def test_an_array_may_be_refilled_once_the_caller_has_it_back(model, greeting_samples):
    # Far enough in that the engine cannot have read it by then.
    original = np.concatenate([np.zeros(120 * 16_000, np.float32), greeting_samples])
    buffer = original.copy()

    def refilled():
        yield buffer
        buffer[-28_000:] = 0
        yield buffer

    assert [words(each.text) for each in model.transcribe_many(refilled())] == [GREETING_TEXT, ""]
    buffer[:] = original
    segments = model.stream(buffer)
    buffer[-28_000:] = 0
    assert [words(segment.text) for segment in segments] == [GREETING_TEXT]


def test_hotwords_may_be_a_list(model, greeting_wav):
    listed, joined, first = (
        model.transcribe(greeting_wav, mode="sequential", language="en", hotwords=hotwords)
        for hotwords in (["Hullo", "Wellcome Trust"], "Hullo, Wellcome Trust", "Hullo")
    )
    assert listed == joined != first


def test_many_reads_only_so_far_ahead(model):
    audios = iter([np.zeros(160)] * 100)
    next(model.transcribe_many(audios))
    assert len(list(audios)) == 100 - 2 * model.batch_size


def test_threads_share_a_model(model, greeted, greeting_wav):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(model.transcribe, [greeting_wav] * 3)) == [greeted] * 3


def test_options_reach_the_engine(model, hello_samples):
    clipped = model.transcribe(hello_samples, clip_timestamps=[0, 1.75], language="English")
    assert (words(clipped.text), clipped.language_probability) == (GREETING_TEXT, 1)
    banned = clipped.segments[0].tokens[0]
    other = model.transcribe(
        hello_samples[:28_000], language=["de", "fr"], temperature=0.1, suppress_tokens=[banned]
    )
    assert other.language in ("de", "fr")
    assert other.segments[0].temperature == 0.1
    assert banned not in other.segments[0].tokens
    assert model.transcribe(hello_samples, vad_min_speech=20).text == ""


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"beam": 5}, TypeError, "unknown option 'beam'"),
        ({"beam_size": 2.5}, TypeError, "beam_size: expected a whole number .*got 2.5"),
        ({"beam_size": 0}, ValueError, "beam size: expected .* from 1 to 32, got 0"),
        ({"task": "dub"}, ValueError, "task: expected one of transcribe, translate, got 'dub'"),
        ({"language": "Klingon"}, ValueError, "language: .*'Klingon'"),
        ({"mode": "batched", "condition_on_previous_text": True}, ValueError, "sequential"),
    ],
)
def test_wrong_options_fail_at_the_call(model, options, error, message):
    for method in (model.transcribe, model.stream, model.transcribe_many):
        with pytest.raises(error, match=message):
            method([], **options)


def test_bad_files_are_named(model, tmp_path):
    notes = tmp_path / os.fsdecode(b"not\xe9s.mp3")
    notes.write_text("not audio\n" * 100)
    with pytest.raises(melisma.AudioError, match=re.escape(f"{notes}: is not audio")):
        model.transcribe(notes)
    with pytest.raises(melisma.AudioError, match="is a folder"):
        model.transcribe(tmp_path)
    with pytest.raises(melisma.AudioError, match="the bytes given: is empty"):
        model.transcribe(b"")
    with notes.open() as file, pytest.raises(TypeError, match="open it with 'rb'"):
        model.transcribe(file)


def test_damage_is_a_warning_that_points_at_the_caller(model, greeting_wav):
    with pytest.warns(UserWarning, match="the bytes given: .*cut") as caught:
        assert words(model.transcribe(greeting_wav.read_bytes()[:-2000]).text) == GREETING_TEXT
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": "tinny"}, ValueError, "unknown model 'tinny'"),
        ({"model": "./absent"}, melisma.ModelError, "absent: no such model"),
        ({"model": HELLO}, melisma.ModelError, "hello.flac"),
        ({"model_dir": "absent", "offline": True}, melisma.ModelError, "is not in the cache"),
        ({"device": "tpu"}, ValueError, "unknown device 'tpu'"),
        ({"device": "cuda:99"}, melisma.DeviceError, "cuda"),
        ({"precision": "int4"}, ValueError, "precision: .*'int4'"),
        ({"threads": -1}, ValueError, "threads"),
    ],
)
def test_wrong_models_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        melisma.Model(**{"model": "tiny", "device": "cpu"} | arguments)


def test_describes_itself(model):
    assert repr(model) == "Model('tiny', device='cpu', precision='int8')"
    assert model.languages[:3] == ["en", "zh", "de"]
    assert "cpu" in melisma.devices()
    assert run_program("--version").stdout == f"melisma {melisma.__version__}\n"
    for module in (melisma, melisma.ops):
        for value in (getattr(module, name) for name in module.__all__):
            if inspect.isclass(value) or inspect.isfunction(value):
                assert value.__doc__, value
