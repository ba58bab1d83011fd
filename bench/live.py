"""Feeds a folder of recordings to live mode, and measures the edits and the delay of each word.

usage: PYTHONPATH=build/python:bench .venv/bin/python bench/live.py FOLDER [--streams N]

The folder is as scripts/accuracy takes it. A word's delay counts from its end in words.tsv.
To measure a peer instead, start `wlk --model base --language en --pcm-input`, and pass
`--whisperlivekit ws://127.0.0.1:8000/asr`.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jiwer
import numpy as np
from accuracy.recordings import Recording, read_recordings
from accuracy.scores import score_text, units
from numpy.typing import NDArray
from websockets.sync.client import connect

import melisma

Samples = NDArray[np.float32]
RATE = 16000
CHUNK = RATE // 20


@cache
def spelling(word: str) -> str:
    return "".join(units(word, "none")) or "_"


@dataclass
class Captions:
    """When words came, in seconds from the start of the audio."""

    final: list[tuple[str, float]] = field(default_factory=list)
    shown: dict[tuple[int, str], float] = field(default_factory=dict)  # By place and spelling.
    warnings: list[str] = field(default_factory=list)

    def add(self, is_final: bool, words: list[str], now: float) -> None:
        for place, word in enumerate(words, len(self.final)):
            self.shown.setdefault((place, spelling(word)), now)
        if is_final:
            self.final += [(word, now) for word in words]

    def take(self, event: melisma.StreamEvent, now: float) -> None:
        if event.segment and event.kind != "segment":
            self.add(event.kind == "final", [word.text for word in event.segment.words], now)
        if event.warning:
            self.warnings.append(event.warning)


def decoded(file: Path) -> Samples:
    command = ["ffmpeg", "-v", "error", "-i", str(file), *"-f f32le -ac 1 -ar 16k -".split()]
    return np.frombuffer(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout, "f4")


def paced(samples: Samples, start: float) -> Iterator[Samples]:
    for first in range(0, len(samples), CHUNK):
        time.sleep(max(0, start + (first + CHUNK) / RATE - time.monotonic()))
        yield samples[first : first + CHUNK]


def in_real_time(model: melisma.Model, samples: Samples, options: melisma.Options) -> Captions:
    captions, start = Captions(), time.monotonic()
    for event in model.live(paced(samples, start), **options):
        captions.take(event, time.monotonic() - start)
    return captions


def with_stopped_clock(
    model: melisma.Model, samples: Samples, options: melisma.Options
) -> Captions:
    captions = Captions()
    with model.open_stream(**options) as stream:
        for first in range(0, len(samples), CHUNK):
            stream.push(samples[first : first + CHUNK])
            now = min(first + CHUNK, len(samples)) / RATE
            for event in stream:
                captions.take(event, now)
                if event.kind == "progress" and event.seconds >= now:
                    break
        stream.finish()
        for event in stream:
            captions.take(event, len(samples) / RATE)
    return captions


def from_whisperlivekit(url: str, samples: Samples) -> Captions:
    """It repeats all its text in each message, so a word is final from its last change."""
    captions = Captions()
    with connect(url, max_size=None, proxy=None) as server, ThreadPoolExecutor(1) as sender:
        start = time.monotonic()

        def send() -> None:
            for chunk in paced(samples, start):
                server.send((chunk.clip(-1, 1) * 32767).astype("<i2").tobytes())
            server.send(b"")

        sending = sender.submit(send)
        for message in map(json.loads, server):
            if message.get("type") == "ready_to_stop":
                break
            now = time.monotonic() - start
            text = " ".join(line["text"] or "" for line in message.get("lines", []))
            earlier, captions.final = dict(enumerate(captions.final)), []
            for place, word in enumerate(text.split()):
                was, since = earlier.get(place, ("", now))
                captions.add(True, [f" {word}"], since if spelling(was) == spelling(word) else now)
            captions.add(False, message.get("buffer_transcription", "").split(), now)
        sending.result()
    return captions


def delays(recording: Recording, captions: Captions) -> list[tuple[float, float]]:
    """For each word that is right: until it is final, and until it is first shown."""
    if not recording.words or not captions.final:
        return []
    said = [spelling(word.text) for word in recording.words]
    heard = [spelling(word) for word, _ in captions.final]
    found = []
    for run in jiwer.process_words(" ".join(said), " ".join(heard)).alignments[0]:
        for offset in range(run.ref_end_idx - run.ref_start_idx if run.type == "equal" else 0):
            end, index = recording.words[run.ref_start_idx + offset].end, run.hyp_start_idx + offset
            found.append(
                (captions.final[index][1] - end, captions.shown[index, heard[index]] - end)
            )
    return found


def report(results: list[tuple[Recording, Captions]]) -> None:
    edits = length = 0
    for recording, captions in results:
        texts = recording.text, "".join(word for word, _ in captions.final)
        score = score_text(*(units(text, recording.language) for text in texts))
        edits, length = edits + score.edits, length + score.length
    print(f"{edits} edits in {length} words, {sum(len(c.warnings) for _, c in results)} warnings")
    if timed := [delay for result in results for delay in delays(*result)]:
        for name, values in zip(("final", "shown"), np.transpose(timed), strict=True):
            median, most = np.quantile(values, [0.5, 0.95])
            print(f"{name} after {median:.2f} s in the median, 95% within {most:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="base")
    parser.add_argument("--latency", type=float, default=1)
    parser.add_argument("--streams", type=int, default=1, help="at once, each with every recording")
    parser.add_argument("--stop-clock", action="store_true", help="while the model runs")
    parser.add_argument("--whisperlivekit", metavar="URL")
    flags = parser.parse_args()
    model = melisma.Model(flags.model)
    feed = with_stopped_clock if flags.stop_clock else in_real_time
    recordings = [
        (each, decoded(flags.folder / each.file)) for each in read_recordings(flags.folder)
    ]

    def run(stream: int) -> list[tuple[Recording, Captions]]:
        time.sleep(0.13 * stream)  # Or their hearings would fall together.
        if url := flags.whisperlivekit:
            return [(each, from_whisperlivekit(url, samples)) for each, samples in recordings]
        options: melisma.Options = {"mode": "live", "latency": flags.latency}
        return [(each, feed(model, samples, options)) for each, samples in recordings]

    with ThreadPoolExecutor(flags.streams) as pool:
        report([result for results in pool.map(run, range(flags.streams)) for result in results])


if __name__ == "__main__":
    main()
