"""The language codes, which programs built on faster-whisper read from here despite the name."""

from .. import _native

_LANGUAGE_CODES = tuple(_native.language_codes())
