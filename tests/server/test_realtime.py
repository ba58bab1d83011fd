"""The Realtime protocol, with OpenAI's client, and a bare WebSocket for what that cannot send."""

import base64
import contextlib
import json
import signal
import socket

import pytest
from program import GREETING_TEXT, HELLO_TEXT, PATIENCE, wait_until, words
from serving import encode, error_of, serving
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

TRANSCRIPTION = "conversation.item.input_audio_transcription"


@pytest.fixture(scope="module")
def pcm():
    return encode("-ar", "24000", "-f", "s16le")


@contextlib.contextmanager
def session(server, **audio_input):
    options = {"websocket_connection_options": {"proxy": None}}
    with server.client.realtime.connect(
        extra_query={"intent": "transcription"}, **options
    ) as client:
        assert client.recv().type == "session.created"
        asked = {"transcription": {"language": "en"}} | audio_input
        client.session.update(session={"type": "transcription", "audio": {"input": asked}})
        assert client.recv().type == "session.updated"
        yield client


def append(client, audio, piece=4801):
    for at in range(0, len(audio), piece):
        client.input_audio_buffer.append(audio=base64.b64encode(audio[at : at + piece]).decode())


def turn(client):
    """The events up to a transcript, but for melisma's own."""
    events = []
    while not events or events[-1].type != f"{TRANSCRIPTION}.completed":
        event = client.recv()
        assert event.type != "error", event
        events += [] if event.type.startswith("melisma.") else [event]
    return events


def bare(server, **options):
    url = f"ws://127.0.0.1:{server.port}/v1/realtime"
    return connect(url, proxy=None, open_timeout=PATIENCE, **options)


def next_of(client, kind):
    while (event := json.loads(client.recv(PATIENCE)))["type"] != kind:
        pass
    return event


def test_the_server_finds_the_turns(server, pcm):
    with session(
        server, turn_detection={"type": "server_vad", "silence_duration_ms": 1000}
    ) as client:
        append(client, bytes(96_000) + pcm[:84_000] + bytes(96_000) + pcm + bytes(96_000))
        first, second = turn(client), turn(client)
    assert list(dict.fromkeys(event.type for event in second)) == [
        "input_audio_buffer.speech_started",
        f"{TRANSCRIPTION}.delta",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        "conversation.item.done",
        f"{TRANSCRIPTION}.completed",
    ]
    assert words(first[-1].transcript) == GREETING_TEXT
    assert words(second[-1].transcript) == HELLO_TEXT
    assert "".join(getattr(event, "delta", "") for event in second) == second[-1].transcript
    assert first[0].audio_start_ms == pytest.approx(1800, abs=300)
    assert second[-2].previous_item_id == first[0].item_id != second[0].item_id


@pytest.mark.parametrize(("kind", "name"), [("pcm", "s16le"), ("pcmu", "mulaw"), ("pcma", "alaw")])
def test_the_client_commits_and_clears(server, kind, name):
    rate = "24000" if kind == "pcm" else "8000"
    audio = encode("-af", "adelay=250", "-t", "1.75", "-ar", rate, "-f", name)
    with session(server, format={"type": f"audio/{kind}"}, turn_detection=None) as client:
        client.input_audio_buffer.commit(event_id="early")
        error = client.recv().error
        assert (error.code, error.event_id) == ("input_audio_buffer_commit_empty", "early")
        append(client, audio[:4000])
        client.input_audio_buffer.clear()
        for _ in range(2):
            append(client, audio)
            client.input_audio_buffer.commit()
            events = turn(client)
            assert words(events[-1].transcript) == GREETING_TEXT
            assert events[-1].usage.seconds == pytest.approx(1.75, abs=0.01)
            assert not any("speech_" in event.type for event in events)


def test_silence_that_is_committed_gets_an_empty_transcript(server):
    with session(server) as client:
        append(client, bytes(48_000))
        client.input_audio_buffer.commit()
        assert turn(client)[-1].transcript == ""


def update(**audio_input):
    return json.dumps({"type": "session.update", "session": {"audio": {"input": audio_input}}})


def test_a_malformed_message_gets_an_error_and_the_session_goes_on(server):
    causes = {
        "hello": "not a JSON object",
        b"\xff": "not a JSON object",
        '{"a":' + "[" * 100_000: "16 levels",
        '{"type": "response.create"}': "response.create",
        '{"type": 3}': "type: expected a string",
        '{"type": "input_audio_buffer.append", "audio": "a=b="}': "base64",
        '{"type": "input_audio_buffer.append", "audio": "a!cd"}': "base64",
        update(format={"type": "audio/mp3"}): "session.audio.input.format.type",
        update(turn_detection={"threshold": 2}): "expected 0 to 1",
        update(transcription={"language": "Klingon"}): "Klingon",
        update(transcription={"prompt": "a" * 70_000}): "64 KiB",
    }
    with bare(server) as client:
        for message, cause in causes.items():
            client.send(message)
            assert cause in next_of(client, "error")["error"]["message"]
        client.send(update())
        assert next_of(client, "session.updated")["session"]["audio"]["input"]["turn_detection"]


def test_a_message_that_is_too_long_ends_the_session(server):
    with bare(server) as client, pytest.raises(ConnectionClosed):
        client.send("a" * (16 << 20))
        next_of(client, "error")
    wait_until(lambda: server.metric("queue_length") == 0)


def test_a_client_that_stops_reading_is_dropped(server):
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    with bare(server, sock=connection, max_queue=1, close_timeout=0) as client:
        with pytest.raises(ConnectionClosed):
            for _ in range(10_000):
                client.send(update(transcription={"model": "a" * 50_000}))
        wait_until(lambda: server.metric("queue_length") == 0)


def test_it_has_the_servers_key_origins_and_queue(server):
    def status_of(server, **options):
        with pytest.raises(InvalidStatus) as refusal:
            bare(server, **options)
        return refusal.value.response.status_code

    assert error_of(server.get("/v1/realtime"), 400)["code"] == "websocket_required"
    assert status_of(server, origin="https://example.com") == 403
    with serving("--max-queue", "1", key="sesame") as locked:
        assert status_of(locked) == 401
        assert status_of(locked, subprotocols=["openai-insecure-api-key.barley"]) == 401
        browser = {"subprotocols": ["realtime", "openai-insecure-api-key.sesame"]}
        with bare(locked, **browser) as client:
            assert client.subprotocol == "realtime"
            assert status_of(locked, **browser) == 429


def test_an_idle_or_endless_session_is_ended():
    with serving("--idle-timeout", "1") as server, bare(server) as client:
        assert next_of(client, "error")["error"]["code"] == "idle"
    with serving("--max-duration", "30") as server, session(server) as client:
        append(client, bytes(31 * 48_000), piece=1 << 21)
        assert client.recv().error.code == "session_expired"


def test_stopping_the_server_finishes_the_turn(pcm):
    with serving() as server, session(server, turn_detection=None) as client:
        append(client, pcm[:84_000])
        client.session.update(session={"type": "transcription"})
        while client.recv().type != "session.updated":
            pass
        server.process.send_signal(signal.SIGTERM)
        assert words(turn(client)[-1].transcript) == GREETING_TEXT
        assert client.recv().error.code == "shutting_down"
        assert server.process.wait(PATIENCE) == 0
