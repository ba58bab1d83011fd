"""Tracks, channels and languages: choosing them, and seeing which a segment came from."""

import re
from pathlib import Path

import made_audio
import pytest
from program import GREETING_TEXT, SEGMENT, heard, only_line, read_json, transcribe, words


def saved(name, content):
    Path(name).write_bytes(content)
    return name


def texts_by_label(stdout):
    texts = {}
    for line in stdout.splitlines():
        label, text = re.fullmatch(r"(?:\[(\w+ \d)\] )?(.*)", SEGMENT.fullmatch(line)[1]).groups()
        texts[label] = words(f"{texts.get(label, '')} {text}")
    return texts


def test_each_side_of_a_call_is_named_unless_they_are_mixed():
    call = saved("call.wav", made_audio.call())
    texts = texts_by_label(transcribe(call, "-f", "json").stdout)
    assert texts.keys() == {"channel 0", "channel 1"}
    assert "speech recognition" in texts["channel 0"] and "computer" in texts["channel 1"]
    segments = read_json("call.json")["segments"]
    assert {(each["language"], each["channel"]) for each in segments} == {("en", 0), ("en", 1)}
    assert texts_by_label(transcribe(call, "--channels", "mix").stdout).keys() == {None}


@pytest.mark.parametrize("track", ["1", "de"])
def test_a_track_by_number_or_language(track):
    result = transcribe(saved("film.mka", made_audio.two_tracks()), "--audio-track", track)
    assert "computer" in heard(result.stdout) and "welcome" not in heard(result.stdout)


def test_unread_tracks_are_warned_of_and_may_all_be_read():
    film = saved("film.mka", made_audio.two_tracks())
    assert re.search(r"warning: film\.mka: .*track", only_line(transcribe(film, "-q").stderr))
    result = transcribe(film, "--audio-track", "all")
    texts = texts_by_label(result.stdout)
    assert "welcome" in texts["track 0"] and "computer" in texts["track 1"]
    assert result.stderr == ""


def test_wrong_choices(greeting):
    wrong_word = transcribe(greeting, "--channels", "left", status=2).stderr
    assert "--channels: expected one of auto, mix, split, not 'left'" in only_line(wrong_word)
    absent = transcribe(greeting, "--audio-track", "3", status=1).stderr
    assert re.search(r"greeting\.wav: .*track", only_line(absent))


@pytest.mark.parametrize("language", ["auto", "en-GB", "en_US,pt-BR"])
def test_language_tags(greeting, language):
    assert heard(transcribe(greeting, "--language", language).stdout) == GREETING_TEXT
