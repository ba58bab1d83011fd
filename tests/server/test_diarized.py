"""diarized_json, with OpenAI's client."""

import base64

import pytest
from conversation import CAMPPLUS, conversation, needs_campplus, order, robot, wav
from serving import error_of, form, serving

pytestmark = needs_campplus


@pytest.fixture(scope="module")
def meeting():
    with serving("--speaker-model", CAMPPLUS) as running:
        yield running


def ask(server, **fields):
    usual = {"model": "gpt-4o-transcribe-diarize", "response_format": "diarized_json"}
    return server.transcribe(("a.wav", conversation()), chunking_strategy="auto", **usual | fields)


def data_url(file):
    return "data:audio/wav;base64," + base64.b64encode(file).decode()


def test_whole_and_streamed(meeting):
    whole = ask(meeting)
    assert order(segment.speaker for segment in whole.segments) == list("ABAB")
    assert (whole.task, whole.segments[1].id) == ("transcribe", "seg_1") and whole.duration > 20

    *events, done = ask(meeting, stream=True)
    segments = [event for event in events if event.type == "transcript.text.segment"]
    assert [each.to_dict() for each in segments] == [each.to_dict() for each in whole.segments]
    assert [e.segment_id for e in events if e not in segments] == [each.id for each in segments]
    assert done.text == whole.text


def test_a_known_speaker_keeps_a_name_that_is_a_letter(meeting):
    known = {"known_speaker_names": ["A"], "known_speaker_references": [data_url(wav(robot(2)))]}
    assert order(segment.speaker for segment in ask(meeting, **known).segments) == list("ABAB")
    known["known_speaker_names"] = ["Robo"]
    assert order(segment.speaker for segment in ask(meeting, **known).segments) == ["Robo", "A"] * 2


def test_other_formats_have_speakers_only_if_asked(meeting):
    assert "<v Speaker 2>" in ask(meeting, response_format="vtt", extra_body={"diarize": True})
    assert "speaker" not in ask(meeting, response_format="verbose_json").to_json()


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("https://example.invalid/a.wav", "data URL"),
        ("data:audio/wav;base64,!", "data URL"),
        ("", "data URL"),
        (data_url(b"no audio"), "Ann"),
        ("data:;base64," + "A" * (17 << 20), "over 16 MiB"),
    ],
    ids=range(5),
)
def test_a_wrong_reference(meeting, greeting, reference, cause):
    fields = {"known_speaker_names[]": "Ann", "known_speaker_references[]": reference}
    error = error_of(meeting.post(form(greeting, response_format="diarized_json", **fields)), 400)
    assert error["param"] == "known_speaker_references" and cause in error["message"]
