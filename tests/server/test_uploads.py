"""Uploads that are slow, large or many, and the deadline for stopping."""

import contextlib
import json
import os
import select
import socket
import struct

import pytest
from program import GREETING_TEXT, PATIENCE, files, wait_until, words
from serving import TRANSCRIPTIONS, error_of, form, read_reply, serving

IN_MEMORY = 32 << 20
IN_MEMORY_TOGETHER = 128 << 20


def padded(wav, size):
    """The same sound, behind a chunk of so many bytes that means nothing."""
    return wav[:12] + b"JUNK" + struct.pack("<I", size) + bytes(size) + wav[12:]


def trickle(connection, piece):
    """Sends the piece ten times a second, until the server says something or closes."""
    with contextlib.suppress(ConnectionError):
        for _ in range(PATIENCE * 10):
            if select.select([connection], [], [], 0.1)[0]:
                return
            connection.send(piece)
        pytest.fail("the server is still listening")


def stalled_uploads(stack, server, count, body, sent):
    uploads = [server.begin_upload(body, sent) for _ in range(count)]
    return [stack.enter_context(contextlib.closing(upload)) for upload in uploads]


@pytest.fixture(scope="module")
def impatient():
    with serving("--idle-timeout", "1", "--threads", "1") as running:
        yield running


def test_stalled_uploads_hold_no_place_and_do_not_hold_off_the_end(greeting):
    with serving("--drain-timeout", "1") as server, contextlib.ExitStack() as stack:
        stalled_uploads(stack, server, 80, form(greeting), 100)
        wait_until(lambda: server.metric("uploads") == 80)
        assert server.metric("queue_length") == 0
        assert words(server.transcribe(greeting).text) == GREETING_TEXT
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        assert "gave up on requests" in server.process.stderr.read()


def test_work_that_outlasts_the_draining_is_told_so(lecture):
    with serving("--drain-timeout", "0", "--threads", "1") as server:
        whole = server.send("POST", TRANSCRIPTIONS, form(lecture))
        stream = server.send("POST", TRANSCRIPTIONS, form(lecture, stream="true")).getresponse()
        wait_until(lambda: server.metric("queue_length") == 2)
        server.process.terminate()
        assert error_of(read_reply(whole), 503)["code"] == "shutting_down"
        last = stream.read().split(b"data: ")[-1]
        assert json.loads(last)["error"]["code"] == "shutting_down"
        assert server.process.wait(PATIENCE) == 0


def test_a_trickle_is_refused_even_after_a_quick_start(impatient):
    upload = impatient.begin_upload(form(bytes(2 << 20)), 1 << 20)
    trickle(upload.sock, b"x")
    assert error_of(read_reply(upload), 408)["code"] == "upload_too_slow"
    assert impatient.metric("requests_total", status="408") == 1


def test_a_slow_but_steady_upload_may_outlast_the_idle_timeout(impatient, greeting):
    body = form(greeting)
    upload = impatient.begin_upload(body, 0)
    for start in range(0, 25_000, 1000):
        assert not select.select([upload.sock], [], [], 0.1)[0]
        upload.send(body[start : start + 1000])
    upload.send(body[25_000:])
    assert read_reply(upload).status == 200


@pytest.mark.parametrize("before", [b"", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
def test_trickled_headers_are_dropped(impatient, before):
    with socket.create_connection(("127.0.0.1", impatient.port), PATIENCE) as connection:
        connection.sendall(before)
        answer = b""
        while before and not answer.endswith(b"}"):
            answer += connection.recv(1000)
        connection.sendall(b"GET /health HTTP/1.1\r\nX-Slow: ")
        trickle(connection, b"x")


def test_a_large_upload_goes_to_a_file_with_no_name(greeting, tmp_path):
    with serving("--threads", "1", env=os.environ | {"TMPDIR": str(tmp_path)}) as server:
        expected = server.post(form(greeting, response_format="verbose_json")).body
        body = form(padded(greeting, IN_MEMORY), response_format="verbose_json")
        upload = server.begin_upload(body, len(body) - 100)
        assert files(tmp_path) == []
        upload.send(body[-100:])
        assert read_reply(upload).body == expected
        assert server.post([body]).body == expected  # In chunks, it begins in memory.


def test_memory_is_bounded_and_a_failure_to_spill_is_logged_and_answered(greeting, tmp_path):
    missing = tmp_path / "missing"
    with serving("--threads", "1", env=os.environ | {"TMPDIR": str(missing)}) as server:
        message = error_of(server.post(form(bytes(IN_MEMORY))), 500)["message"]
        assert message == f"cannot keep an upload in {missing}: No such file or directory"
        assert message in server.process.stderr.readline()

        # Each fits in memory, but not all together.
        body = form(bytes(IN_MEMORY_TOGETHER * 2 // 9))
        with contextlib.ExitStack() as stack:
            stalled_uploads(stack, server, 5, body, len(body) - 1)
            wait_until(lambda: server.metric("requests_total", status="500") == 2)
        wait_until(lambda: server.metric("uploads") == 0)
        assert server.post(form(padded(greeting, IN_MEMORY - (1 << 20)))).status == 200


def test_all_uploads_together_have_a_limit(greeting):
    body = form(bytes(900_000))
    with serving("--max-upload", "1", "--max-queue", "2", "--threads", "1") as server:
        with contextlib.ExitStack() as stack:
            uploads = stalled_uploads(stack, server, 3, body, len(body) - 1)
            answered = select.select([upload.sock for upload in uploads], [], [], PATIENCE)[0]
            refused = next(upload for upload in uploads if upload.sock in answered)
            assert error_of(read_reply(refused), 429)["code"] == "queue_full"
        wait_until(lambda: server.metric("uploads") == 0)
        assert server.post(form(padded(greeting, 900_000))).status == 200
