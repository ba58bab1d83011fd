"""`melisma live`, with pipes, a terminal, and FFmpeg's filters for a microphone."""

import contextlib
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from program import (
    HELLO,
    HELLO_TEXT,
    PATIENCE,
    PIPES,
    PROGRAM,
    ffmpeg,
    files,
    heard,
    melisma,
    only_line,
    read_json,
    words,
)

LIVE = ["live", "--model", "tiny", "--language", "en"]


@contextlib.contextmanager
def captioning(*arguments, **options):
    options = PIPES | {"stdin": subprocess.PIPE, "bufsize": 0} | options
    with subprocess.Popen([PROGRAM, *LIVE, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def final_text(lines):
    return "".join(line["text"] for line in lines if line["type"] == "final")


@pytest.mark.parametrize(
    ("form", "flags"),
    [("s16le", ["--raw", "22050"]), ("wav", []), ("au", []), ("adts", []), ("mp3", [])],
)
def test_words_come_while_the_pipe_is_open_and_ctrl_c_keeps_them_all(form, flags):
    channels = "1" if flags else "2"
    audio = ffmpeg(
        "-i", HELLO, "-af", "apad=pad_dur=0.4", "-ar", "22050", "-ac", channels, "-f", form, "-"
    )
    with captioning("-", *flags, "--jsonl", "-f", "json") as process:
        process.stdin.write(audio)
        lines = []
        while not lines or "should" not in lines[-1]["text"]:
            lines.append(json.loads(process.stdout.readline()))
        assert lines[-1]["type"] == "partial"
        process.send_signal(signal.SIGINT)
        lines += map(json.loads, process.stdout.read().splitlines())
        assert process.wait(PATIENCE) == 0
    assert words(final_text(lines)) == HELLO_TEXT
    assert all(list(line)[:5] == ["type", "text", "start", "end", "words"] for line in lines)
    (saved,) = files()
    assert saved.startswith("live-") and read_json(saved)["text"] == final_text(lines)


def test_a_microphone():
    microphone = f"lavfi:amovie={HELLO},aresample=48000,aformat=flt:channel_layouts=stereo"
    result = melisma(*LIVE, "--input-device", microphone)
    assert (result.returncode, heard(result.stdout)) == (0, HELLO_TEXT)


def test_a_terminal_shows_the_tail_dimmed_and_erases_it():
    terminal, screen = pty.openpty()
    pcm = ffmpeg("-i", HELLO, "-t", "4", "-f", "s16le", "-")
    environment = os.environ | {"TERM": "xterm"}
    with captioning(
        "-", "--raw", "16000", stdout=screen, stderr=screen, env=environment
    ) as process:
        os.close(screen)
        process.stdin.write(pcm)
        shown = b""
        while b"recording" not in shown.rpartition(b"\033[2m")[2]:
            shown += os.read(terminal, 4096)
        process.stdin.close()
        with contextlib.suppress(OSError):
            while more := os.read(terminal, 4096):
                shown += more
    os.close(terminal)
    lines = [line.rpartition("\033[K")[2] for line in shown.decode().split("\r\n")]
    assert heard("\n".join(lines)).startswith("hello and welcome this short recording")


def test_a_file_is_named_as_transcribe_names_it():
    assert melisma(*LIVE, HELLO, "-q", "-f", "txt").stdout == ""
    assert words(Path("hello.txt").read_text()) == HELLO_TEXT


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["a", "b"], 2, "one input at most"),
        (["--raw", "16000"], 2, "needs an input"),
        (["-", "--input-device", "alsa:default"], 2, "not both"),
        (["--input-device", "http://example.com/a.mp3"], 2, "input device: expected"),
        (["-", "--latency", "0"], 2, "--latency"),
        (["missing.wav", "-f", "srt"], 1, "missing.wav"),
    ],
)
def test_wrong_calls(arguments, status, cause):
    result = melisma(*LIVE, *arguments)
    assert result.returncode == status and cause in only_line(result.stderr)
    assert files() == []
