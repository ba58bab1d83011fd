"""Times Wyoming servers in turn, from the end of a spoken command to its transcript.

usage: .venv/bin/python bench/home_assistant.py RECORDING PORT [PORT...]

The first 4 s of the recording are sent in real time to each port of this machine.
"""

import argparse
import socket
import statistics
import subprocess
import time

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import read_event, write_event

FORM = 16000, 2, 1
CHUNK_SECONDS = 0.032
CHUNK_BYTES = 1024


def ask(port: int, pcm: bytes) -> tuple[float, str]:
    with socket.create_connection(("127.0.0.1", port)) as link:
        server, replies = link.makefile("wb"), link.makefile("rb")
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        write_event(Transcribe(language="en").event(), server)
        write_event(AudioStart(*FORM).event(), server)
        for first in range(0, len(pcm), CHUNK_BYTES):
            time.sleep(CHUNK_SECONDS)
            write_event(AudioChunk(*FORM, pcm[first : first + CHUNK_BYTES]).event(), server)
        start = time.perf_counter()
        write_event(AudioStop().event(), server)
        while event := read_event(replies):
            if Transcript.is_type(event.type):
                return time.perf_counter() - start, Transcript.from_event(event).text
    raise ConnectionError(f"port {port} gave no transcript")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording")
    parser.add_argument("ports", nargs="+", type=int)
    parser.add_argument("--runs", type=int, default=5)
    flags = parser.parse_args()
    decode = [*"ffmpeg -v error -i".split(), flags.recording, *"-t 4 -ac 1 -ar 16k".split()]
    pcm = subprocess.check_output([*decode, "-f", "s16le", "-"])
    runs = [{port: ask(port, pcm) for port in flags.ports} for _ in range(flags.runs)]
    for port in flags.ports:
        median = statistics.median(run[port][0] for run in runs)
        print(f"{port}: {median:.3f} s in the median: {runs[-1][port][1]}")


if __name__ == "__main__":
    main()
