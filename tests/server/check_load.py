"""Stalled and huge uploads, under the default limits. scripts/checks/soak runs this."""

import contextlib
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from program import GREETING_TEXT, PATIENCE, wait_until, words
from serving import encode, error_of, form, serving

MAX_RESIDENT_MB = 700


def peak_resident_mb(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        pytest.skip("the peak of memory is read from /proc")
    return int(re.search(r"VmHWM:\s*(\d+) kB", status.read_text())[1]) * 1024 / 1e6


def seconds_for(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def test_80_stalled_uploads(greeting):
    def transcribe():
        assert words(server.transcribe(greeting).text) == GREETING_TEXT

    with serving("--threads", "1") as server, contextlib.ExitStack() as stack:
        transcribe()
        alone = seconds_for(transcribe)
        for _ in range(80):
            stack.enter_context(contextlib.closing(server.begin_upload(form(greeting), 100)))
        wait_until(lambda: server.metric("uploads") == 80)
        beside = seconds_for(transcribe)
        server.process.terminate()
        stopping = seconds_for(lambda: server.process.wait(PATIENCE))
        print(f"\nanswered in {beside:.2f} s, alone in {alone:.2f} s; stopped in {stopping:.1f} s")
        assert server.process.returncode == 0
        assert beside < alone + 2
        assert stopping < 30


def test_ten_uploads_of_200_mb():
    dense = ["-ar", "192000", "-ac", "2", "-c:a", "pcm_f64le", "-f", "wav"]
    body = form(encode("-af", "apad=whole_dur=66", *dense))
    assert len(body) > 200e6

    def finish(upload):
        upload.send(body[-1:])
        return json.loads(upload.getresponse().read())["text"]

    with serving("--threads", "1") as server, ThreadPoolExecutor(10) as pool:
        whole = memoryview(body)  # Its slices are no copies.
        uploads = list(pool.map(lambda _: server.begin_upload(whole, len(body) - 1), range(10)))
        assert all(words(text).startswith(GREETING_TEXT) for text in pool.map(finish, uploads))
        peak = peak_resident_mb(server.process)
        print(f"\n10 uploads of {len(body) / 1e6:.0f} MB: peak {peak:.0f} MB resident")
        assert peak < MAX_RESIDENT_MB


def test_a_refused_upload_of_300_mb():
    with serving("--threads", "1") as server:
        before = peak_resident_mb(server.process)
        error_of(server.post([form(bytes(300_000_000))]), 413)
        peak = peak_resident_mb(server.process)
        print(f"\nrefusing 300 MB in chunks: peak {before:.0f} MB resident, then {peak:.0f} MB")
        assert peak < before + 50
