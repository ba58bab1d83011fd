"""The real weights. scripts/checks/parakeet runs these."""

import os
import re
import subprocess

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
    write_audio,
)
from program import HELLO, PROGRAM, ffmpeg, read_json, transcribe, words

import melisma

# What transformers 5.27 gives for the sample in f32.
HELLO_TOKENS = """
425 3164 575 4446 7880 1901 7883 5831 4036 621 1875 711 381 924 282 731 366 3615 2256 7864 310 1875
396 7867 2404 7883 380 7894 1180 2059 427 319 5726 4128 7870 431 3629 1633 306 274 7877 5380 5557
764 2915 508 6182 381 618 869 3306 1687 7883
"""


@pytest.fixture(scope="module")
def model():
    return melisma.Model("parakeet", "cpu")


@pytest.fixture(scope="module")
def hello():
    return Clip(decoded(HELLO.read_bytes()), HELLO_TEXT) + pause(0.3)


def hear(model, clip, **options):
    return model.transcribe(clip.samples.astype(np.float32), **options).text


def tokens_of(file, *flags):
    transcribe(file, "--model", "parakeet", "--no-vad", "-f", "json", "-o", "out", *flags)
    segments = read_json(f"out/{file.stem}.json")["segments"]
    return [token for segment in segments for token in segment["tokens"]]


def test_f32_gives_the_tokens_of_transformers():
    assert tokens_of(HELLO, "--device", "cpu", "--precision", "f32") == [
        *map(int, HELLO_TOKENS.split())
    ]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_opencl_gives_the_cpus_tokens(precision, tmp_path):
    clip = tmp_path / "clip.wav"
    ffmpeg("-i", HELLO, "-t", "5", clip)
    expected = tokens_of(clip, "--device", "cpu", "--precision", "f32")
    assert len(expected) > 15
    assert tokens_of(clip, "--device", "opencl", "--precision", precision) == expected


def test_a_long_recording_loses_nothing_and_stays_under_950_megabytes(hello, tmp_path):
    write_audio(tmp_path / "long.flac", sum([hello] * 29, hello))
    command = [PROGRAM, "transcribe", "long.flac", "-q", "--model=parakeet", "--device=cpu"]
    _, status, usage = os.wait4(subprocess.Popen([*command, "-f", "json"]).pid, 0)
    assert status == 0
    assert usage.ru_maxrss * 1024 < 950e6
    assert words(read_json("long.json")["text"]) == words(" ".join([HELLO_TEXT] * 30))


def test_noise_gives_no_words_and_a_faint_voice_does(model, hello):
    assert hear(model, noise(15)) == ""
    assert words(HELLO_TEXT) in words(hear(model, spoken(ENGLISH[1]) + hello.down(45)))


def test_hotwords_give_their_spelling(model):
    clip = spoken("Please send the report to Katherine Smyth before lunch.")
    assert "Kathryn" not in hear(model, clip)
    assert "report to Kathryn" in hear(model, clip, hotwords="Kathryn Smyth, Kubernetes")


def test_two_languages_in_a_window_keep_their_own_words(model, hello):
    text = words(hear(model, hello + spoken(SPANISH[0], "es") + hello))
    assert words(SPANISH[0]) in text
    assert text.count(words(HELLO_TEXT)) == 2


def test_a_sentence_goes_on_across_the_end_of_a_window(model, hello):
    cut = round(6.65 * RATE)  # Between "these words" and "on your screen".
    opening = spoken(ENGLISH[0])
    first = opening + pause(22.85 - opening.seconds) + Clip(hello.samples[:cut])
    text = hear(model, first + pause(0.25) + Clip(hello.samples[cut:]))
    assert re.search("these words,? on", text)


def test_a_language_that_it_lacks_is_refused_or_doubted(model):
    with pytest.raises(ValueError, match="does not know 'tr'.*large-v3"):
        hear(model, pause(1), language="tr")
    turkish = spoken("Bugün hava çok güzel olduğu için arkadaşlarımla yürüyüşe çıkacağız.", "tr")
    with pytest.warns(match="a language that this model lacks"):
        hear(model, turkish)
