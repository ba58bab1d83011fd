"""Signals, closed streams and terminals."""

import contextlib
import os
import pty
import re
import signal
import termios
from pathlib import Path

import made_audio
import pytest
from program import (
    GREETING_TEXT,
    HELLO,
    HELLO_TEXT,
    PATIENCE,
    files,
    heard,
    read_json,
    running,
    transcribe,
    wait_until,
    words,
    write_wav,
)

ERASE_LINE = "\r\x1b[K"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_job_leaves_whole_results_and_resumes(number, greeting):
    os.mkfifo("endless")  # Nobody writes to it, so its read cannot be waited for.
    call = [greeting, "endless", "-o", "out", "--skip-existing"]
    with running(*call) as process:
        wait_until(Path("out/greeting.txt").exists)  # The first of five to be written.
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
        assert process.stderr.read() == b""
    assert files("out") == [f"greeting.{kind}" for kind in ["json", "srt", "tsv", "txt", "vtt"]]
    assert words(read_json("out/greeting.json")["text"]) == GREETING_TEXT

    Path("endless").unlink()
    write_wav("endless")
    assert transcribe(*call).stdout == ""
    assert len(files("out")) == 10


def test_segments_stream_and_an_interrupt_writes_no_partial_result(speech):
    write_wav("long.wav", speech * 180)
    with running(
        "long.wav", "-o", "out", "--temperature", "0", "--batch-size", "1", text=True
    ) as process:
        assert heard(process.stdout.readline()).startswith("hello")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert files("out") == []


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_stops_the_work_quietly(greeting, closed_pipe):
    assert transcribe(greeting, stdout=closed_pipe, status=128 + signal.SIGPIPE).stderr == ""


def test_a_closed_pipe_ends_the_wait_for_an_input_that_stalls(greeting, closed_pipe):
    os.mkfifo("unopened")
    transcribe(greeting, "unopened", stdout=closed_pipe, status=128 + signal.SIGPIPE)


def test_a_closed_pipe_does_not_stop_files_being_written(greeting, closed_pipe):
    assert transcribe(greeting, "-f", "txt", stdout=closed_pipe).stderr == ""
    assert words(Path("greeting.txt").read_text()) == GREETING_TEXT


def test_without_standard_output_the_segments_go_nowhere(greeting):
    assert transcribe(greeting, "-f", "txt", preexec_fn=lambda: os.close(1)).stderr == ""
    assert words(Path("greeting.txt").read_text()) == GREETING_TEXT


def on_terminal(*arguments, columns=80):
    """Everything that the program sends to a terminal."""
    terminal, device = pty.openpty()
    termios.tcsetwinsize(device, (24, columns))
    sent = b""
    environment = os.environ | {"TERM": "xterm"}
    with running(*arguments, stdout=device, stderr=device, env=environment) as process:
        os.close(device)
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while piece := os.read(terminal, 4096):
                sent += piece
        assert process.wait(PATIENCE) == 0
    os.close(terminal)
    return sent.decode()


def test_progress_fits_the_terminal_and_leaves_no_trace():
    sent = on_terminal(HELLO, columns=40)
    bars = re.findall(r" *\d+% \[[# ]+\][^\r]*", sent)
    assert max(map(len, bars)) == 39
    *segments, language, last = [line.split(ERASE_LINE)[-1] for line in sent.split("\r\n")]
    assert heard("\n".join(segments)) == HELLO_TEXT
    assert re.fullmatch(r".*hello\.flac: detected English \(\d+%\)", language)
    assert last == ""


def test_every_language_that_was_found_is_named():
    Path("talk.wav").write_bytes(made_audio.two_languages())
    assert re.search(r"detected English \(\d+%\) and Spanish\r", on_terminal("talk.wav"))


def test_quiet_shows_nothing_on_a_terminal(greeting):
    assert on_terminal(greeting, "--quiet") == ""
