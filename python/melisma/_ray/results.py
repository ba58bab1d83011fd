"""The command's output: a file of JSON lines, with one row for each path however often it runs."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

_ROW_START = b'{"path": '


class Results:
    """An open file that only this process adds rows to."""

    def __init__(self, file: BinaryIO, remaining: list[str]) -> None:
        self._file = file
        self.remaining = remaining
        """The paths that had no transcript when it was opened."""

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            line = json.dumps({"path": row["path"], **row}, ensure_ascii=False) + "\n"
            # A name that is not UTF-8 holds lone surrogates, for which this gives JSON's escapes.
            self._file.write(line.encode(errors="backslashreplace"))
        self._file.flush()


@contextlib.contextmanager
def open_results(name: str, paths: list[str]) -> Iterator[Results]:
    """Keeps an earlier run's rows, except its failures among `paths`, which are done again."""
    path = os.path.realpath(name)
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{name}: is not a regular file")
    remaining = dict.fromkeys(paths)
    draft = f"{path}.partial"
    # Both stay locked, for another run may have opened the name before it is replaced, or after.
    with _locked(name, path, "a+b") as old, _locked(name, draft, "wb") as new:
        try:
            for line, row in _rows(name, old):
                if row["error"] is None or row["path"] not in remaining:
                    remaining.pop(row["path"], None)
                    new.write(line)
            new.flush()
            os.fsync(new.fileno())
            shutil.copymode(path, draft)
        except BaseException:
            os.remove(draft)
            raise
        os.replace(draft, path)
        yield Results(new, list(remaining))


@contextlib.contextmanager
def _locked(name: str, path: str, mode: str) -> Iterator[Any]:
    with open(path, mode) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"{name}: another run is writing to it") from None
        yield file


def _rows(name: str, file: BinaryIO) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """Each row with its line, less a last one that a killed run left unfinished."""
    file.seek(0)
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except ValueError:
            if not line.endswith(b"\n") and _ROW_START.startswith(line[: len(_ROW_START)]):
                return
            row = None
        if not (isinstance(row, dict) and isinstance(row.get("path"), str) and "error" in row):
            raise ValueError(f"{name}: line {number} is not a row of melisma-ray's")
        yield line.rstrip(b"\r\n") + b"\n", row
