"""These tests import the package from build/python, where the target melisma_python leaves it."""

import os

import numpy as np
import pytest
from program import HELLO, ROOT, ffmpeg, write_wav

import melisma


@pytest.fixture(autouse=True)
def package_for_children(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/python"), prepend=os.pathsep)


@pytest.fixture(scope="session")
def model():
    return melisma.Model("tiny", "cpu")


@pytest.fixture(scope="session")
def hello_pcm():
    return np.frombuffer(ffmpeg("-i", HELLO, "-f", "s16le", "-"), np.int16)


@pytest.fixture(scope="session")
def hello_samples(hello_pcm):
    return hello_pcm / np.float32(32768)


@pytest.fixture(scope="session")
def greeting_samples(hello_samples):
    """They say "Hello, and welcome."."""
    return hello_samples[:28_000]


@pytest.fixture(scope="session")
def greeting_wav(hello_pcm, tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("audio") / "greeting.wav", hello_pcm[:28_000].data)
