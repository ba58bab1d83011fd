"""Recordings on which a shortcut, a prompt or one language for all would lose words."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from accuracy.make_recordings import (
    ENGLISH,
    HELLO_TEXT,
    RATE,
    SPANISH,
    Clip,
    decoded,
    noise,
    pause,
    spoken,
)
from program import HELLO, ffmpeg, read_json, transcribe, words


@pytest.fixture(scope="module")
def hello():
    return Clip(decoded(HELLO.read_bytes()), HELLO_TEXT) + pause(0.3)


def hear(clip, *flags, warns=False):
    """The transcript by `base` of the clip as floats."""
    Path("raw").write_bytes(clip.samples.tobytes())
    ffmpeg("-y", "-f", "f64le", "-ar", str(RATE), "-i", "raw", "-c:a", "pcm_f32le", "in.wav")
    result = transcribe("in.wav", "--model", "base", "-f", "json", "--word-timestamps", *flags)
    assert bool(result.stderr) == warns, result.stderr
    return read_json("in.json") | {"stderr": result.stderr}


def missing(clip, transcript):
    """The words that were said more often than they were written."""
    written = words(transcript["text"]).split()
    said = words(clip.text).split()
    return sum(max(0, said.count(word) - written.count(word)) for word in set(said))


def part(clip, start, end, text=""):
    return Clip(clip.samples[round(start * RATE) : round(end * RATE)], text)


@pytest.mark.parametrize("flags", [[], ["--no-vad"]])
def test_a_voice_55_decibels_under_another_is_heard(hello, flags):
    clip = spoken(ENGLISH[1]) + hello.down(55)
    assert missing(hello, hear(clip, *flags)) == 0


@pytest.mark.parametrize("mode", ["batched", "sequential"])
@pytest.mark.parametrize("decibels", [-90, 90])
def test_the_level_does_not_matter(hello, decibels, mode):
    assert missing(hello, hear(hello.down(decibels), "--mode", mode)) == 0


def test_a_whisper_is_heard_and_a_beat_is_not():
    whisper = spoken(" ".join(ENGLISH), "en+whisper")
    assert missing(whisper, hear(whisper)) <= 5
    beat = noise(20).samples * (np.arange(20 * RATE) % (RATE // 3) < RATE // 10)
    assert hear(Clip(beat))["segments"] == []


@pytest.mark.parametrize("voice", ["en-us+whisper", "en+whisperf"])
def test_a_whispered_sentence_is_heard_from_end_to_end(voice):
    for sentence in ENGLISH:
        whisper = spoken(sentence, voice)
        first, *_, last = words(sentence).split()
        heard = words(hear(whisper)["text"]).split()
        assert (heard[0], heard[-1]) == (first, last)


@pytest.mark.parametrize(("start", "end", "phrase"), [(0, 1.5, "welcome"), (1.5, 5, "recording")])
def test_eight_takes_are_written_eight_times(hello, start, end, phrase):
    takes = Clip(np.tile((part(hello, start, end) + pause(0.5)).samples, 8))
    assert hear(takes)["text"].count(phrase) == 8


def test_speech_that_gives_no_text_is_reported_with_its_times(hello):
    flags = ["--no-speech-threshold", "0", "--logprob-threshold", "0", "--model", "tiny"]
    transcript = hear(pause(40) + hello, *flags, warns=True)
    assert transcript["segments"] == []
    times = re.findall(r"in\.wav: the speech from (\S+) s to (\S+) s gave no", transcript["stderr"])
    assert float(times[0][0]) == pytest.approx(40, abs=0.3)
    assert float(times[-1][1]) == pytest.approx(50.2, abs=0.3)


def test_a_prompt_neither_empties_nor_echoes_nor_strips_punctuation(hello):
    plain = hear(hello)["text"]
    prompts = [HELLO_TEXT, "kubernetes kubectl nginx grafana", words(" ".join(ENGLISH))]
    for flag, prompt in itertools.product(["--hotwords", "--initial-prompt"], prompts):
        text = hear(hello, flag, prompt)["text"]
        assert (words(text), text.count(".")) == (words(plain), plain.count(".")), (flag, prompt)


def test_hotwords_give_their_spelling():
    clip = spoken("Please send the report to Katherine Smyth before lunch.")
    assert "Kathryn" not in hear(clip)["text"]
    assert "report to Kathryn" in hear(clip, "--hotwords", "Kathryn Smyth")["text"]


def languages(transcript):
    return [code for code, _ in itertools.groupby(s["language"] for s in transcript["segments"])]


def test_the_language_follows_the_speech_within_a_window_unless_one_is_given(hello):
    clip = hello + spoken(SPANISH[1], "es") + spoken(ENGLISH[0])
    for flags in ([], ["--language", "es,en-GB"]):
        transcript = hear(clip, *flags)
        assert (languages(transcript), transcript["language"]) == (["en", "es", "en"], "en")
        assert "mi familia" in words(transcript["text"])
    assert languages(hear(part(clip, 5, 14), "--language", "en")) == ["en"]


def test_an_accent_or_a_short_reply_changes_no_language(hello):
    reply = spoken("Sí, claro.", "es") + pause(31)
    accent = spoken(" ".join(ENGLISH[:2]), "en-gb-scotland")
    assert languages(hear(reply + hello + accent + pause(31) + reply)) == ["en"]


@pytest.mark.parametrize("model", ["tiny", "base"])
def test_a_window_that_ends_inside_a_sentence_gets_no_full_stop(hello, model):
    cut = 6.68  # Between "these words" and "on your screen".
    opening = spoken(ENGLISH[0])
    first = opening + pause(29.5 - opening.seconds - cut) + part(hello, 0, cut)
    transcript = hear(first + pause(0.25) + part(hello, cut, 10.5), "--model", model)
    assert transcript["segments"][-1]["seek"] == pytest.approx(2960, abs=20)
    assert re.search("these words,? [a-z]", transcript["text"])
