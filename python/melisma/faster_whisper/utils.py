"""Downloading models, and faster-whisper's small helpers."""

import os

from .. import _native
from .._model import StrPath, fetch


def refuse_changed(**options: tuple[object, object]) -> None:
    """Takes (given, the only value that melisma has) by each option's name."""
    for name, (given, only) in options.items():
        if given != only:
            raise NotImplementedError(f"{name}: melisma supports only {only!r}, got {given!r}")


def available_models() -> list[str]:
    """Returns the short names of models."""
    return _native.model_names()


def download_model(
    size_or_id: StrPath,
    output_dir: StrPath | None = None,
    local_files_only: bool = False,
    cache_dir: StrPath | None = None,
    revision: str | None = None,
    use_auth_token: str | bool | None = None,
) -> str:
    """Downloads a model unless it is in the cache, and returns a path that WhisperModel takes."""
    refuse_changed(output_dir=(output_dir, None), revision=(revision or "main", "main"))
    if use_auth_token not in (None, True):  # Both mean the token that the user has saved.
        raise NotImplementedError("use_auth_token: melisma reads the token from HF_TOKEN")
    if os.path.isfile(os.path.join(size_or_id, "model.bin")):
        raise NotImplementedError(
            f"{size_or_id}: melisma does not read CTranslate2's format; give the model that it was "
            "converted from"
        )
    return str(fetch(size_or_id, cache_dir, bool(local_files_only)))


def format_timestamp(
    seconds: float, always_include_hours: bool = False, decimal_marker: str = "."
) -> str:
    """Returns such as "01:02.500", with hours in front if there are any."""
    if seconds < 0:
        raise ValueError(f"expected a time from 0, got {seconds}")
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    clock = [whole // 3600, whole // 60 % 60, whole % 60]
    shown = clock if clock[0] or always_include_hours else clock[1:]
    return ":".join(f"{part:02}" for part in shown) + f"{decimal_marker}{milliseconds:03}"
