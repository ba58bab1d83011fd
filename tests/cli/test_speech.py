"""Audio goes in by every route, and the right words come out."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from program import (
    GREETING_TEXT,
    HELLO,
    HELLO_TEXT,
    PATIENCE,
    ffmpeg,
    files,
    heard,
    read_json,
    running,
    transcribe,
    wait_until,
    words,
    write_wav,
)

MODES = ["batched", "sequential"]


@pytest.mark.parametrize("model", ["tiny", "base", "small"])
def test_a_model_hears_the_sample(model):
    result = transcribe(HELLO, "--model", model)
    assert heard(result.stdout) == HELLO_TEXT
    assert result.stderr == ""
    assert files() == []


@pytest.mark.parametrize("mode", MODES)
def test_long_audio_loses_nothing_and_keeps_its_times_in_order(mode, speech):
    turn = speech + bytes(32_000)
    period = len(turn) / 32_000
    write_wav("long.wav", turn * 3)
    # Saying one thing three times would set off the fallback for repetitive text.
    transcribe("long.wav", "--mode", mode, "--temperature", "0", "--word-timestamps", "-f", "json")
    result = read_json("long.json")
    assert words(result["text"]) == " ".join([HELLO_TEXT] * 3)
    assert result["language"] == "en"

    timed = [word for segment in result["segments"] for word in segment["words"]]
    assert "".join(word["word"] for word in timed) == result["text"]
    for spans in (result["segments"], timed):
        times = [0, *(span[end] for span in spans for end in ("start", "end")), 3 * period]
        assert times == sorted(times)
    ends = [word["end"] for word in timed if words(word["word"]) == "recording"]
    assert ends == pytest.approx([ends[0] + count * period for count in range(3)], abs=0.2)


@pytest.mark.parametrize("mode", MODES)
def test_the_shortest_audio_succeeds(mode, speech):
    for samples in (0, 1, 12_800):
        write_wav(f"in/{samples}.wav", speech[: 2 * samples])
    transcribe("in", "--mode", mode, "--language", "en", "--word-timestamps", "-o", "out")
    assert read_json("out/0.json")["segments"] == []
    assert read_json("out/1.json")["segments"] == []
    assert Path("out/0.vtt").read_text() == "WEBVTT\n\n"
    assert words(read_json("out/12800.json")["text"]).startswith("hello")


def test_digital_silence_has_no_words():
    assert transcribe(write_wav("silence.wav", bytes(40 * 32_000))).stdout == ""


def test_compressed_audio_and_video_give_the_same_words(greeting):
    ffmpeg("-i", greeting, "-ar", "44100", "-ac", "2", "stereo.mp3")
    ffmpeg("-i", greeting, "-f", "lavfi", "-i", "color=s=16x16:d=2", "-c:v", "mpeg4", "film.mp4")
    transcribe(".", "-f", "txt")
    assert words(Path("stereo.txt").read_text()) == GREETING_TEXT
    assert words(Path("film.txt").read_text()) == GREETING_TEXT


def test_standard_input(greeting):
    with subprocess.Popen(["cat", greeting], stdout=subprocess.PIPE) as source:
        result = transcribe("-", "-f", "txt", stdin=source.stdout)
    assert heard(result.stdout) == GREETING_TEXT
    assert files() == ["stdin.txt"]


def test_segments_are_printed_in_the_order_of_the_inputs(greeting):
    os.mkfifo("slow")
    os.mkfifo("fast")
    with running("slow", "fast", "-f", "txt", text=True) as process:
        Path("fast").write_bytes(greeting.read_bytes())
        wait_until(Path("fast.txt").exists)
        Path("slow").write_bytes(HELLO.read_bytes())
        stdout, stderr = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    assert re.fullmatch(r"2 done, 0 skipped, 0 failed: .*\n", stderr)
    before, *parts = re.split(r"^==> (.*) <==\n", stdout, flags=re.MULTILINE)
    assert before == ""
    assert parts[::2] == ["slow", "fast"]
    assert [heard(part) for part in parts[1::2]] == [HELLO_TEXT, GREETING_TEXT]


def test_a_result_does_not_depend_on_the_other_inputs(greeting):
    transcribe(HELLO, "-f", "json", "-o", "alone", "--threads", "1")
    transcribe(greeting, HELLO, "-f", "json", "-o", "together")
    assert read_json("together/hello.json") == read_json("alone/hello.json")


@pytest.mark.parametrize("mode", MODES)
def test_sampling_repeats_across_processes_and_follows_the_seed(mode, greeting):
    def sample(seed):
        hot = ["--temperature", "2", "--max-window-tokens", "12", "--no-speech-threshold", "None"]
        hot += ["--logprob-threshold", "None"]  # So that nothing is tried again.
        transcribe(greeting, "--mode", mode, "--language", "en", *hot, "--seed", seed, "-fjson")
        return Path("greeting.json").read_bytes()

    assert sample("7") == sample("7") != sample("8")
