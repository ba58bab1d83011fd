"""Tracks, channels and languages in requests and responses, and how they count to the limit."""

import json

import made_audio
import pytest
from program import words
from serving import encode, error_of, form, serving


def answer(server, audio, **fields):
    reply = server.post(form(audio, **fields))
    assert reply.status == 200, reply.body
    return json.loads(reply.body)


def test_segments_and_words_name_their_channel(server):
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
    sent = answer(server, made_audio.call(), **fields)
    assert {(s["language"], s["channel"]) for s in sent["segments"]} == {("en", 0), ("en", 1)}
    channels = {words(word["word"]): word["channel"] for word in sent["words"]}
    assert (channels["recognition"], channels["computer"]) == (0, 1)
    mixed = answer(server, made_audio.call(), channels="mix", **fields)
    assert not any("channel" in item for item in mixed["segments"] + mixed["words"])


def test_tracks(server):
    film = made_audio.two_tracks()
    (warning,) = json.loads(server.post(form(film)).headers["Melisma-Warnings"])
    assert warning.startswith("a.wav: ") and "track" in warning
    translated = server.post(form(film, audio_track="1"), path="/v1/audio/translations")
    assert "computer" in json.loads(translated.body)["text"]
    sent = answer(server, film, audio_track="all", response_format="verbose_json")
    assert {segment["track"] for segment in sent["segments"]} == {0, 1}
    assert "track" in error_of(server.post(form(film, audio_track="2")), 400)["message"]
    assert error_of(server.post(form(film, channels="left")), 400)["param"] == "channels"


def test_warnings_do_not_outgrow_a_header(server):
    """The file is cut off and has an unread track, and its name takes 1,530 bytes in each."""
    film = made_audio.two_tracks()
    reply = server.post(form(film[: len(film) // 2], filename="\x7f" * 255))
    first, rest = json.loads(reply.headers["Melisma-Warnings"])
    assert first.startswith("\x7f") and rest == "and 1 more"


def test_every_language_is_listed(server):
    sent = answer(server, made_audio.two_languages(), language="auto")
    assert sent["languages"] == [{"code": "en"}, {"code": "es"}]


def test_a_language_tag(server, greeting):
    assert answer(server, greeting, language="en-GB")["languages"] == [{"code": "en"}]


@pytest.fixture(scope="module")
def limited():
    with serving("--max-duration", "12") as running:
        yield running


def test_the_limit_counts_holes_and_the_channels_that_were_asked_for(limited):
    eight_channels = encode(
        "-t", "2", "-af", "pan=7.1|c0=c0|c1=c0|c2=c0|c3=c0|c4=c0|c5=c0|c6=c0|c7=c0", "-f", "wav"
    )
    for audio, fields in [
        (eight_channels, {"channels": "split"}),
        (made_audio.call(), {"channels": "split"}),
        (made_audio.two_tracks(), {"audio_track": "all"}),
        (made_audio.with_hole(36_000), {}),
    ]:
        assert error_of(limited.post(form(audio, **fields)), 400)["code"] == "audio_too_long"
    assert limited.metric("windows_total") == 0
    assert "computer" in answer(limited, made_audio.call())["text"]
