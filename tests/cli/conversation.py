"""A conversation between the sample's voice and a synthetic one."""

import functools
import io
import wave

import numpy as np
import pytest
from accuracy.make_recordings import ENGLISH, HELLO, HELLO_TEXT, RATE, Clip, decoded, pause, spoken
from program import ROOT

CAMPPLUS = ROOT / "build/campplus.pt"
needs_campplus = pytest.mark.skipif(not CAMPPLUS.exists(), reason="scripts/test fetches CAM++")
MARKUP_NAME = '=<b>Zoë & "Al"</b> {\\an8} -->'


def wav(*channels):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        length = min(len(clip.samples) for clip in channels)
        frames = np.stack([clip.samples[:length] for clip in channels], axis=1)
        writer.writeframes((frames * 32767).astype("<i2").tobytes())
    return file.getvalue()


@functools.cache
def reader():
    return Clip(decoded(HELLO.read_bytes()), HELLO_TEXT) + pause(0.3)


@functools.cache
def robot(sentence):
    return spoken(ENGLISH[sentence])


def conversation():
    """The robot, the reader, the robot, and the reader's greeting alone."""
    return wav(robot(0) + reader() + robot(1) + Clip(reader().samples[: round(1.5 * RATE)]))


def order(speakers):
    """Without immediate repeats."""
    speakers = list(speakers)
    return [each for i, each in enumerate(speakers) if speakers[i - 1 : i] != [each]]
