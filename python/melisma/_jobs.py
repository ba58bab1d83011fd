"""Following work that runs on a thread of the extension's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

from ._errors import warn

if TYPE_CHECKING:
    from ._native import Job


def messages(job: Job) -> Generator[tuple[str, Any], None, None]:
    """Yields (kind, value) up to the "result". Warnings are issued; leaving early cancels."""
    try:
        kind = ""
        while kind != "result":
            kind, value = job.next()
            if kind == "warning":
                warn(value)
            else:
                yield kind, value
    finally:
        job.cancel()


def result(job: Job, **listeners: Callable[[Any], object] | None) -> Any:
    """Waits for a job, handing each message to the listener named after its kind."""
    try:
        for kind, value in messages(job):
            if listener := listeners.get(kind):
                listener(value)
        return value
    finally:
        job.cancel()  # A traceback would otherwise keep the job running.


class ProgressLine:
    """A percentage on standard error that is rewritten in place."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, label: str, done: float, total: float) -> None:
        line = f"{label}: {100 * done // total if total else 100:.0f}%"
        if line != self._shown:
            print("\r" + line, end="\n" if done >= total else "", file=sys.stderr, flush=True)
        self._shown = line
