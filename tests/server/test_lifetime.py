"""Starting and stopping, clients that leave or stall, and the metrics."""

import contextlib
import json
import os
import signal
import time

import pytest
from program import GREETING_TEXT, PATIENCE, melisma, only_line, wait_until, words
from serving import TRANSCRIPTIONS, error_of, form, read_reply, serving, taken_port

LECTURE_WINDOWS = 40


@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_long_file_lets_a_short_one_by_and_ends_when_its_client_leaves(
    server, greeting, lecture, stream
):
    windows = server.metric("windows_total")
    hang_ups = server.metric("requests_total", status="499")
    with contextlib.closing(server.send("POST", TRANSCRIPTIONS, form(lecture, stream=stream))):
        wait_until(lambda: server.metric("windows_total") > windows)
        assert words(server.transcribe(greeting).text) == GREETING_TEXT
    wait_until(lambda: server.metric("queue_length") == 0)
    assert server.metric("requests_total", status="499") == hang_ups + 1
    assert server.metric("windows_total") - windows < LECTURE_WINDOWS


def test_text_arrives_before_the_end(server, lecture):
    done = server.metric("audio_seconds_total")
    with server.transcribe(lecture, stream=True) as events:
        assert words(next(events).delta).startswith(GREETING_TEXT)
        assert server.metric("audio_seconds_total") == done
    wait_until(lambda: server.metric("queue_length") == 0)


def test_a_stalled_client_is_dropped_but_not_a_waiting_one(lecture):
    body = form(lecture[:3_000_000], response_format="text")
    with serving("--idle-timeout", "2", "--batch-size", "1") as server:
        stalled = server.begin_upload(body, 100)
        waiting = server.send("POST", TRANSCRIPTIONS, body)
        wait_until(lambda: server.metric("windows_total") > 0)
        server.process.send_signal(signal.SIGSTOP)  # So the work outlasts the limit anywhere.
        time.sleep(2.5)
        server.process.send_signal(signal.SIGCONT)
        assert words(read_reply(waiting).body.decode()).startswith(GREETING_TEXT)
        with pytest.raises(ConnectionError):
            read_reply(stalled)


def test_metrics_count_what_was_done(server, greeting):
    def read():
        return [
            server.metric("requests_total", route=TRANSCRIPTIONS, status="200"),
            server.metric("requests_total", route=TRANSCRIPTIONS, status="400"),
            server.metric("requests_total", route="unknown"),
            server.metric("request_seconds_count"),
            server.metric("request_seconds_bucket", le="1800"),
            server.metric("windows_total"),
            server.metric("audio_seconds_total"),
        ]

    before = read()
    server.post(form(greeting))
    server.post(form(b"noise"))
    server.get('/"quoted"')
    added = [now - then for now, then in zip(read(), before, strict=True)]
    assert added == pytest.approx([1, 1, 1, 1, 1, 1, 1.75])
    assert server.metric("stage_seconds_total", stage="encoder") > 0


def test_sigterm_finishes_what_was_accepted(greeting):
    body = form(greeting)
    with serving("--drain-timeout", str(PATIENCE)) as server:
        assert server.client.models.list().data  # Its connection stays open, and idle.
        upload = server.begin_upload(body, 100)
        wait_until(lambda: server.metric("uploads") == 1)
        server.process.terminate()
        wait_until(lambda: server.get("/health").status == 503)
        assert error_of(server.post(body), 503)["code"] == "shutting_down"
        upload.send(body[100:])
        assert words(json.loads(read_reply(upload).body)["text"]) == GREETING_TEXT
        assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_stops_at_once(greeting):
    with serving() as server, contextlib.closing(server.begin_upload(form(greeting), 100)):
        wait_until(lambda: server.metric("uploads") == 1)
        server.process.terminate()
        assert "1 left" in server.process.stderr.readline()
        server.process.terminate()
        assert server.process.wait(PATIENCE) == -signal.SIGTERM


def test_it_is_on_loopback_unless_told_and_warns_if_open_to_all(server, tmp_path):
    assert server.log == f"Serving tiny on {server.log.split()[3]} at {server.url}\n"
    # With no model these end before they answer anyone.
    everywhere = ["serve", "--host", "0.0.0.0", "--port", "0", "--model", tmp_path]
    assert "warning: anyone who can reach" in melisma(*everywhere).stderr
    assert "warning" not in only_line(melisma(*everywhere, "--api-key", "sesame").stderr)


def test_the_key_may_come_from_the_environment():
    with serving(env=os.environ | {"MELISMA_API_KEY": "sesame"}) as server:
        error_of(server.get("/v1/models"), 401)
        assert server.get("/v1/models", {"Authorization": "Bearer sesame"}).status == 200


def test_wrong_calls_and_a_port_in_use():
    for flag, value in [("--port", "70000"), ("--max-queue", "0"), ("--api-key", "")]:
        result = melisma("serve", flag, value)
        assert result.returncode == 2
        assert flag in only_line(result.stderr)
    with taken_port() as listener:
        result = melisma("serve", "--port", str(listener.getsockname()[1]))
    assert result.returncode == 1
    assert "already in use" in only_line(result.stderr)
