"""Recorded scores, and how much worse than them a score may be."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .recordings import GateError
from .scores import Score


def regressions(score: Score, recorded: Score) -> list[str]:
    # A change in rounding changes a word here and there. Where nothing is said, no word is close
    # to being right.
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
    """A JSON file of scores, by model, the folder's name and the instruction set."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._models: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise GateError(f"{path}: {error}") from None

    def find(self, model: str, folder: str, digest: str) -> dict[str, Score]:
        entry = dict(self._models.get(model, {}).get(folder, {}))
        is_same_set = entry.pop("manifest", None) == digest
        return {isa: Score(**score) for isa, score in entry.items()} if is_same_set else {}

    def record(self, model: str, folder: str, digest: str, isa: str, score: Score) -> None:
        scores = self.find(model, folder, digest) | {isa: score}
        entry = {name: asdict(each) for name, each in scores.items()}
        self._models.setdefault(model, {})[folder] = entry | {"manifest": digest}
        self._path.write_text(json.dumps(self._models, indent=1, sort_keys=True) + "\n")
