"""faster-whisper 1.2's interface on melisma's engine: change the import and keep the script.

An option that melisma lacks raises NotImplementedError, and one that has no effect in a call warns.
"""

from . import tokenizer as tokenizer
from .audio import decode_audio
from .transcribe import BatchedInferencePipeline, WhisperModel
from .utils import available_models, download_model, format_timestamp

__version__ = "1.2.1"
"""Of the faster-whisper whose interface this follows."""

__all__ = [
    "BatchedInferencePipeline",
    "WhisperModel",
    "available_models",
    "decode_audio",
    "download_model",
    "format_timestamp",
]
