"""Exceptions and warnings. A wrong call is a plain TypeError or ValueError."""

import sys
import warnings
from types import FrameType


class AudioError(ValueError):
    """Audio that cannot be decoded, or an array that would be misheard."""

    __module__ = "melisma"


class TextError(ValueError):
    """A text or a saved transcript that cannot be read, or a text that belongs to other audio."""

    __module__ = "melisma"


class ModelError(OSError):
    """A model that is missing, damaged or not Whisper, or that cannot be downloaded."""

    __module__ = "melisma"


class DeviceError(RuntimeError):
    """A device that is absent, fails or is out of memory."""

    __module__ = "melisma"


def warn(message: str) -> None:
    """Issues a UserWarning that points at the nearest caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "melisma":
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
