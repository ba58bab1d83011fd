"""Recorded scores, and how much worse than them a score may be."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .recordings import GateError
from .scores import Score


def regressions(score: Score, recorded: Score) -> list[str]:
    # Instruction sets round differently, which changes a word here and there. Where nothing is
    # said, no word is close to being right.
    text_slack = 2 + recorded.length // 400 if recorded.length else 0
    time_slack = 2 + recorded.timed // 100
    found = []
    if score.edits > (most := recorded.edits + text_slack):
        found.append(f"over {most} edits")
    if score.deleted > (most := recorded.deleted + text_slack):
        found.append(f"over {most} deleted")
    if score.on_time < (fewest := recorded.on_time - time_slack):
        found.append(f"under {fewest} on time")
    return found


class Baseline:
    """A JSON file of scores, by model and then by the folder's name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._models: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise GateError(f"{path}: {error}") from None

    def find(self, model: str, folder: str, digest: str) -> Score | None:
        entry = dict(self._models.get(model, {}).get(folder, {}))
        return Score(**entry) if entry.pop("manifest", None) == digest else None

    def record(self, model: str, folder: str, digest: str, score: Score) -> None:
        self._models.setdefault(model, {})[folder] = asdict(score) | {"manifest": digest}
        self._path.write_text(json.dumps(self._models, indent=1, sort_keys=True) + "\n")
