"""A thousand calls of every kind on one model. scripts/checks/python-memory runs it."""

import contextlib
import ctypes
import gc
import io
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import melisma
from melisma.faster_whisper import decode_audio

WARM_UP, CALLS = 100, 1000
# Were one call in seven to keep its audio, that would be 4 MB or more.
MAX_GROWTH_MB = 3


def usage():
    """Resident megabytes, threads, open files, and the blocks of Python's allocator."""
    gc.collect()
    sys._clear_type_cache()  # It keeps up to 4096 of the names that were looked up.
    ctypes.CDLL(None).malloc_trim(0)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    counts = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, *counts, sys.getallocatedblocks()


def kinds_of_call(model, file):
    samples = decode_audio(file)
    quick = {"language": "en", "max_window_tokens": 4, "temperature": 0}

    def failure():
        with contextlib.suppress(melisma.AudioError):
            model.transcribe(b"no audio" * 4000)

    return [
        lambda: model.transcribe(file, **quick).format("json"),
        lambda: model.transcribe(io.BytesIO(file.read_bytes()), word_timestamps=True, **quick),
        lambda: model.transcribe(samples.copy(), **quick),
        lambda: model.transcribe(np.stack([samples] * 2), sample_rate=17000, **quick),
        lambda: list(model.transcribe_many([file.read_bytes()], **quick)),
        lambda: model.stream(samples.copy(), **quick),  # Dropped unread.
        failure,
    ]


with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "second.wav")
    subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", "-i", sys.argv[1], "-t", "1", file], check=True
    )
    model = melisma.Model("tiny", "cpu", threads=1)
    calls = itertools.cycle(kinds_of_call(model, file))
    readings = []
    for count in (WARM_UP, CALLS):
        for call in itertools.islice(calls, count):
            call()
        assert "Hello" in model.transcribe(file).text
        readings.append(usage())
        print("{:.1f} MB, {} threads, {} files, {} blocks".format(*readings[-1]))

megabytes, threads, files, blocks = np.subtract(readings[1], readings[0])
assert megabytes < MAX_GROWTH_MB and threads <= 0 and files == 0 and blocks < CALLS / 10
