"""The files of a job."""

import functools
import os
from collections.abc import Callable, Iterable

from .._model import StrPath


def find_files(sources: Iterable[StrPath], report: Callable[[str], object]) -> list[str]:
    """Returns each file once, with folders searched as `melisma transcribe` searches them.

    A file has the same path however it was named: an absolute one, with links to folders resolved.
    One that is named and missing stays, to get its row. What cannot be searched goes to `report`.
    """
    from .._native import search_folder

    paths: list[StrPath] = []
    for source in sources:
        paths += (
            search_folder(os.path.realpath(source), report) if os.path.isdir(source) else [source]
        )
    real_folder = functools.cache(os.path.realpath)
    parts = (os.path.split(path) for path in paths)
    return list(dict.fromkeys(os.path.join(real_folder(folder), name) for folder, name in parts))


def read_list(path: str) -> list[str]:
    """The paths in a text file that has one on each line."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read()
    if "\0" in text:
        raise ValueError(f"{path}: is not a list of files in UTF-8")
    return [line for line in text.split("\n") if line.strip()]
