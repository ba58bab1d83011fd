"""The bytes of files with several channels, tracks or languages, from the sample and espeak-ng."""

import functools
import subprocess
import tempfile
from pathlib import Path

from program import HELLO, ffmpeg

REPLY = (
    "Please remember to bring your computer and a copy of the report to the meeting in the morning."
)
SPANISH = (
    "Buenos días a todos. Hoy vamos a hablar de la historia de nuestra ciudad. "
    "Mi familia vive en una casa pequeña cerca de la playa."
)


def _with_sample(text, voice, name, *arguments):
    """What FFmpeg makes of the sample, as input 0, and the spoken text, as input 1."""
    with tempfile.TemporaryDirectory() as folder:
        spoken, made = Path(folder, "spoken.wav"), Path(folder, name)
        speak = ["espeak-ng", "-v", voice, "-s", "150", "-w", spoken, text]
        # It hangs with the sanitizer that scripts/checks/sanitized-fronts preloads.
        subprocess.run(["env", "-u", "LD_PRELOAD", *speak], check=True)
        ffmpeg("-i", HELLO, "-i", spoken, "-ar", "16000", *arguments, made)
        return made.read_bytes()


@functools.cache
def call():
    """A WAV file with the sample on the left, and REPLY over it on the right from 2 s."""
    graph = "[1]aresample=16000,adelay=2000,apad=whole_dur=10.3[right];[0][right]join"
    return _with_sample(REPLY, "en-us", "call.wav", "-filter_complex", graph)


@functools.cache
def two_tracks():
    """A Matroska file with the sample, marked as English, and REPLY, marked as German."""
    tags = ["-metadata:s:0", "language=eng", "-metadata:s:1", "language=ger"]
    return _with_sample(REPLY, "en-us", "a.mka", "-map", "0", "-map", "1", *tags, "-c:a", "flac")


@functools.cache
def two_languages():
    """A WAV file with the sample twice, and then SPANISH."""
    graph = "[0]apad=pad_dur=0.6,asplit[a][b];[1]aresample=16000[c];[a][b][c]concat=3:0:1"
    return _with_sample(SPANISH, "es", "a.wav", "-filter_complex", graph)


def with_hole(seconds):
    """A Matroska stream, which states no length, with no packets after "Hello, and welcome."."""
    graph = f"atrim=0:5.5,asetnsamples=1600,asetpts='PTS+gte(T,1.7)*{seconds}/TB'"
    return ffmpeg("-i", HELLO, "-af", graph, "-c:a", "flac", "-f", "matroska", "-")
