"""What runs in each actor."""

import contextlib
import dataclasses
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import ray

from .._audio import Audio
from .._errors import ModelError
from .._model import Model
from .._options import Options
from .._transcript import Transcript

# The first death may be the fault of any file of the batch. After it each is tried alone, twice,
# since a worker can also be lost for reasons of its own.
MAX_DEATHS = 3

_TIMED_TEXT = [("start", pa.float64()), ("end", pa.float64()), ("text", pa.string())]
_ORIGIN = [("track", pa.int32()), ("channel", pa.int32())]


def result_schema(diarize: bool) -> pa.Schema:
    """Stated, so that a batch of failures has the same types as any other."""
    speaker = [("speaker", pa.string())] if diarize else []
    word = pa.struct([*_TIMED_TEXT, ("probability", pa.float64()), *speaker])
    segment = pa.struct(
        [*_TIMED_TEXT, ("language", pa.string()), *_ORIGIN, *speaker, ("words", pa.list_(word))]
    )
    return pa.schema(
        [
            ("text", pa.string()),
            ("language", pa.string()),
            ("duration", pa.float64()),
            ("segments", pa.list_(segment)),
            ("error", pa.string()),
        ]
    )


class Worker:
    """Turns a batch of files into a row for each. Only a wrong model or option raises."""

    def __init__(self, load: Callable[[], Model], options: Options, ledger: Any) -> None:
        self._load = load
        self._options = options
        self._ledger = ledger
        self._actor: str = ray.get_runtime_context().get_actor_id()
        ray.get(ledger.start.remote(self._actor))

    def __call__(self, batch: pa.Table) -> pa.Table:
        if "path" not in batch.column_names:
            raise ValueError(f"expected a column called path, got {batch.column_names}")
        paths = [os.fsdecode(path) for path in batch["path"].to_pylist()]
        deaths = ray.get(self._ledger.deaths.remote(paths))

        outcomes: dict[int, Transcript | Exception] = {}
        for row, count in enumerate(deaths):
            if count >= MAX_DEATHS:
                outcomes[row] = RuntimeError(f"{paths[row]}: {count} workers died while on it")
            elif count > 0:
                outcomes |= self._transcribe(batch, paths, [row])
        unsuspected = [row for row, count in enumerate(deaths) if count == 0]
        outcomes |= self._transcribe(batch, paths, unsuspected)

        rows = [_row(path, outcomes[row]) for row, path in enumerate(paths)]
        schema = result_schema(self._options.get("diarize", False))
        results = pa.Table.from_pylist(rows, schema)
        kept = [name for name in batch.column_names if name not in ("bytes", *schema.names)]
        return pa.table([*batch.select(kept).columns, *results.columns], [*kept, *schema.names])

    @functools.cached_property
    def _model(self) -> Model:
        """Loaded by the first batch: from a constructor, Ray passes on only an exception's text."""
        name = f"the model of actor {self._actor}"
        if ray.get(self._ledger.deaths.remote([name]))[0] >= MAX_DEATHS:
            raise ModelError(f"{MAX_DEATHS} workers died while loading the model")
        with self._holding([name]):
            return self._load()

    def _transcribe(
        self, batch: pa.Table, paths: list[str], rows: list[int]
    ) -> dict[int, Transcript | Exception]:
        model = self._model
        audios = (_audio(batch, row, paths[row]) for row in rows)
        with self._holding([paths[row] for row in rows]):
            outcomes = model.transcribe_many(audios, return_exceptions=True, **self._options)
            return dict(zip(rows, outcomes, strict=True))

    @contextlib.contextmanager
    def _holding(self, names: list[str]) -> Iterator[None]:
        ray.get(self._ledger.hold.remote(self._actor, names))
        try:
            yield
        finally:
            ray.get(self._ledger.release.remote(self._actor))


def _audio(batch: pa.Table, row: int, path: str) -> Audio:
    if "bytes" not in batch.column_names:
        return path
    file = io.BytesIO(batch["bytes"][row].as_py())
    file.name = path
    return file


def _row(path: str, outcome: Transcript | Exception) -> dict[str, object]:
    if isinstance(outcome, Exception):
        cause = getattr(outcome, "strerror", None) or str(outcome)
        line = f"{path}: {cause.removeprefix(f'{path}: ')}"
        return {"error": line.encode(errors="backslashreplace").decode()}
    return dataclasses.asdict(outcome)  # The schema picks from its fields.
