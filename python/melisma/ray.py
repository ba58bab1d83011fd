"""Transcribing many files on a Ray cluster. Needs `pip install 'melisma[ray]'`.

>>> import melisma.ray
>>> rows = melisma.ray.transcribe("recordings", "small", language="en")
>>> rows.write_parquet("transcripts")
"""

import functools
import math
import os
from collections.abc import Iterable, Sequence
from typing import Literal, Unpack

import ray
from ray.data import ActorPoolStrategy, Dataset

from ._errors import warn
from ._model import Model, StrPath
from ._options import Options
from ._ray import cluster
from ._ray.cluster import init
from ._ray.inputs import find_files
from ._ray.worker import Worker

__all__ = ["init", "transcribe"]


def transcribe(
    source: Dataset | StrPath | Iterable[StrPath],
    model: StrPath = "base",
    *,
    actors: int | None = None,
    num_cpus: int | None = None,
    num_gpus: float = 0,
    spare_cpu: bool = True,
    files_per_batch: int = 32,
    device: str | None = None,
    precision: Literal["auto", "f32", "f16", "int8"] = "auto",
    batch_size: int = 0,
    model_dir: StrPath | None = None,
    speaker_model: StrPath | None = None,
    offline: bool = False,
    **options: Unpack[Options],
) -> Dataset:
    """Returns a lazy dataset with one row for each file, in any order.

    A row keeps its columns, less `bytes`, and gains `text`, `language`, `duration`, `segments` and
    `error`. Either `error` is null or the other four are. Calls `init` if Ray is not running.

    Args:
        source: Files and folders that every node can read, or a dataset with a `path` column. If
            that has a `bytes` column too, as `read_binary_files` gives, it holds the audio.
        actors: How many copies of the model run. For files and folders the default is as many as
            fit on the cluster; for a dataset, Ray scales the number.
        num_cpus: Cores reserved for each actor, and its number of threads. The default is 4, or all
            of the largest node's if it has fewer.
        num_gpus: GPUs reserved for each actor; it may be a fraction.
        spare_cpu: If the actors would take every core, they reserve a little less, so that Ray's
            tasks that read and write have one to run on.
        files_per_batch: The most files that an actor is handed at once, and batches together.
        device: The default is "cuda" if `num_gpus` is given, and otherwise "cpu".
        model, precision, batch_size, model_dir, speaker_model, offline: See `melisma.Model`.
        **options: See `melisma.Options`.
    """
    counts = {"actors": actors, "num_cpus": num_cpus, "files_per_batch": files_per_batch}
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and count >= 1):
            raise ValueError(f"{name}: expected a whole number from 1, got {count!r}")
    if not num_gpus >= 0:
        raise ValueError(f"num_gpus: expected 0 or more, got {num_gpus!r}")
    if not ray.is_initialized():
        init()

    num_cpus = num_cpus or cluster.default_cores()
    room = cluster.room_for_actors(num_cpus, num_gpus)
    if not isinstance(source, Dataset):
        paths = find_files([source] if isinstance(source, str | os.PathLike) else source, warn)
        actors = max(1, min(actors or room, len(paths)))
        files_per_batch = max(1, min(files_per_batch, math.ceil(len(paths) / actors)))
        source = _dataset_of(paths, files_per_batch)

    load = functools.partial(
        Model,
        os.path.abspath(model) if os.path.exists(model) else model,
        device or ("cuda" if num_gpus else "cpu"),
        precision=precision,
        threads=num_cpus,
        batch_size=batch_size,
        model_dir=model_dir and os.path.abspath(model_dir),
        speaker_model=speaker_model and os.path.abspath(speaker_model),
        offline=offline,
    )
    if voices := options.get("voice"):
        listed = voices.split(",") if isinstance(voices, str) else voices
        options["voice"] = [_with_absolute_path(voice.strip()) for voice in listed]
    return source.map_batches(
        Worker,
        fn_constructor_args=(load, options, cluster.start_ledger()),
        batch_size=files_per_batch,
        batch_format="pyarrow",
        # A batch takes seconds or more, so one that queued behind another would only wait.
        compute=ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=1),
        num_cpus=cluster.cores_to_reserve(num_cpus, num_gpus, actors) if spare_cpu else num_cpus,
        num_gpus=num_gpus or None,
    )


def _with_absolute_path(voice: str) -> str:
    name, _, file = voice.partition("=")
    return f"{name}={os.path.abspath(file)}" if file else voice


def _dataset_of(paths: list[str], files_per_batch: int) -> Dataset:
    """A block for each batch, since a block is what Ray hands out, and redoes after a crash."""
    names: Sequence[str | bytes] = paths
    try:
        "".join(paths).encode()
    except UnicodeEncodeError:  # A file's name need not be UTF-8, which Arrow's strings must be.
        names = [os.fsencode(path) for path in paths]
    blocks = max(1, math.ceil(len(paths) / files_per_batch))
    return ray.data.from_items([{"path": name} for name in names], override_num_blocks=blocks)
