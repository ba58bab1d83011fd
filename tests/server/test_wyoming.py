"""Home Assistant's protocol, with its own library."""

import contextlib
import re
import signal
import socket

import pytest
from program import GREETING_TEXT, PATIENCE, wait_until, words
from serving import encode, serving
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info


@pytest.fixture(scope="module")
def home():
    with serving("--wyoming-port", "0") as running:
        yield running


@contextlib.contextmanager
def connected(server):
    address = "127.0.0.1", int(re.search(r"tcp://\S+:(\d+)", server.log)[1])
    with socket.create_connection(address, PATIENCE) as link, link.makefile("rwb") as client:
        yield client


def send(client, *messages):
    for message in messages:
        write_event(message.event(), client)


def test_it_describes_its_model_and_passes_over_unknown_events(home):
    with connected(home) as client:
        write_event(Event("teleport", {"to": "Mars"}, b"now"), client)
        send(client, Describe())
        (model,) = Info.from_event(read_event(client)).asr[0].models
    assert (model.name, model.installed) == ("tiny", True) and "de" in model.languages


def test_commands_in_several_formats_on_one_connection(home):
    with connected(home) as client:
        for rate, width, channels in [(16000, 2, 1), (44100, 4, 2)]:
            form = rate, width, channels
            pcm = encode(
                "-t", "1.75", "-ar", f"{rate}", "-ac", f"{channels}", "-f", f"s{8 * width}le"
            )
            chunks = [AudioChunk(*form, pcm[at : at + 1001]) for at in range(0, len(pcm), 1001)]
            send(client, Transcribe(language="en-GB"), AudioStart(*form), *chunks, AudioStop())
            transcript = Transcript.from_event(read_event(client))
            assert (words(transcript.text), transcript.language) == (GREETING_TEXT, "en")
        send(client, AudioStart(16000, 2, 1), AudioStop())
        assert Transcript.from_event(read_event(client)).text == ""


@pytest.mark.parametrize(
    ("message", "cause"),
    [(Transcribe(language="Klingon"), "Klingon"), (AudioChunk(16000, 9, 1, b"ab"), "width")],
)
def test_a_wrong_event_gets_an_error_and_ends_the_connection(home, message, cause):
    with connected(home) as client:
        send(client, message)
        assert cause in Error.from_event(read_event(client)).text
        assert read_event(client) is None


def test_limits_and_stopping():
    limits = "--max-queue", "1", "--max-duration", "20", "--drain-timeout", "0"
    start = AudioStart(16000, 2, 1)
    with serving("--wyoming-port", "0", *limits) as server:
        with connected(server) as first, connected(server) as second:
            send(first, start)
            wait_until(lambda: server.metric("queue_length") == 1)
            send(second, start)
            assert Error.from_event(read_event(second)).code == "queue_full"
            send(first, AudioChunk(16000, 2, 1, bytes(21 * 32_000)))
            assert Error.from_event(read_event(first)).code == "audio_too_long"
        with connected(server):
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait(PATIENCE) == 0
    with serving("--wyoming-port", "0", "--idle-timeout", "1") as server, connected(server) as idle:
        assert Error.from_event(read_event(idle)).code == "idle"
