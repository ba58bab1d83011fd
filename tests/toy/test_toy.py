"""A recogniser that is not Whisper, in a build of the program with nothing else changed."""

import json
import math
import os
import struct
import subprocess
import wave
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("MELISMA_PROGRAM", Path(__file__).parents[2] / "build/melisma")).parent


@pytest.fixture(autouse=True)
def with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("morse.toy").touch()


def write_morse(path, code):
    Path(path).parent.mkdir(exist_ok=True)
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        for sign in code:
            length = 4800 if sign == "." else 11200
            tone = (int(9000 * math.cos(0.3 * i)) if i < length else 0 for i in range(16000))
            file.writeframes(struct.pack("<16000h", *tone))


def transcribe(*arguments, **options):
    program = [BUILD / "tests/toy/melisma_toy", "transcribe", "--model", "morse.toy"]
    command = [*program, "--vad", "false", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def test_a_file_and_standard_input():
    write_morse("a.wav", ".-.")
    assert transcribe("a.wav").stdout.endswith("]  beep boop beep\n")
    with open("a.wav", "rb") as file:
        assert transcribe("-", stdin=file).stdout.endswith("]  beep boop beep\n")


def test_a_folder_with_word_times():
    write_morse("in/a.wav", "-.")
    write_morse("in/b.wav", ".")
    result = transcribe("in", "-o", "out", "-f", "json", "--word-timestamps")
    assert result.returncode == 0, result.stderr
    first, second = (json.loads(path.read_text()) for path in sorted(Path("out").rglob("*.json")))
    assert (first["text"], second["text"]) == (" boop beep", " beep")
    assert first["segments"][0]["words"][1]["start"] == pytest.approx(1, abs=0.06)


def test_what_it_cannot_do_is_a_wrong_call():
    write_morse("a.wav", ".")
    result = transcribe("a.wav", "--beam-size", "2")
    assert result.returncode == 2
    assert "cannot search with beams" in result.stderr
