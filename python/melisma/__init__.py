"""Speech to text with Whisper and Parakeet models.

    >>> import melisma
    >>> transcript = melisma.Model("base").transcribe("talk.mp3")
    >>> transcript.save("talk.srt")

`melisma.ops` holds the operators, and `melisma.faster_whisper` stands in for faster-whisper.
"""

# NumPy and the extension, which loads FFmpeg, take a tenth of a second each to import. The modules
# named here therefore import them where they are first needed.
import importlib
from typing import TYPE_CHECKING

from ._audio import Audio
from ._errors import AudioError, DeviceError, ModelError, TextError
from ._model import Model, devices
from ._options import Layout, Options
from ._stream import Stream, StreamEvent
from ._transcript import Segment, Transcript, Turn, Word, WrittenCue

__all__ = [
    "Audio",
    "AudioError",
    "DeviceError",
    "Layout",
    "Model",
    "ModelError",
    "Options",
    "Segment",
    "Stream",
    "StreamEvent",
    "TextError",
    "Transcript",
    "Turn",
    "Word",
    "WrittenCue",
    "devices",
]

if TYPE_CHECKING:
    from . import ops as ops

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name == "ops":
            return importlib.import_module(".ops", __name__)
        if name == "__version__":
            return importlib.import_module("._native", __name__).version
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
