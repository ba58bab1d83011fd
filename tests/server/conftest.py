"""These tests run `melisma serve` with tiny, on a free port of the loopback address."""

import pytest
from serving import encode, serving


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def greeting():
    """A WAV file's bytes, which say "Hello, and welcome."."""
    return encode("-t", "1.75", "-f", "wav")


@pytest.fixture(scope="session")
def lecture():
    """Twenty minutes: the sample once in each of 40 windows. No test waits for the end of it."""
    return encode("-af", "apad=whole_len=496000,aloop=39:496000", "-f", "wav")
