"""The `melisma-ray` command."""

import argparse
import importlib.util
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from .inputs import find_files, read_list
from .results import open_results

FAILURE = 1
WRONG_CALL = 2


def _say(message: object) -> None:
    print(f"melisma-ray: {message}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(message)
        sys.exit(WRONG_CALL)


def json_object(text: str) -> dict[str, Any]:
    value = json.loads(text)
    if not isinstance(value, dict):
        raise ValueError(text)
    return value


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _parser() -> _Parser:
    """A flag that is not given is left out, so the defaults are those of melisma.ray.transcribe."""
    parser = _Parser(
        prog="melisma-ray",
        description="Transcribes files on a Ray cluster, into one row of JSON for each. Run it "
        "again to do only what failed or is missing.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("inputs", nargs="*", default=[], metavar="INPUT", help="a file, or a folder of them")
    add("--files-from", metavar="LIST", help="a text file with an input on each line")
    add("-o", "--output", required=True, metavar="FILE", help="the rows, as JSON lines")

    add = parser.add_argument_group("cluster").add_argument
    add("--address", help="of the cluster, or auto [RAY_ADDRESS, or else start a local one]")
    add("--actors", type=int, metavar="N", help="copies of the model [as many as fit]")
    add("--num-cpus", type=int, metavar="N", help="cores and threads of each actor [up to 4]")
    add("--num-gpus", type=float, metavar="X", help="GPUs of each actor [0]")
    add("--files-per-batch", type=int, metavar="N", help="most files an actor takes at once [32]")

    add = parser.add_argument_group("as for `melisma transcribe`").add_argument
    add("--model", metavar="NAME", help="a name, repository, folder, .pt or .bin file [base]")
    add("--model-dir", metavar="DIR", help="where each node keeps downloads")
    add("--device", metavar="NAME", help="[cuda with --num-gpus, or else cpu]")
    add("--precision", choices=["auto", "f32", "f16", "int8"])
    add("--batch-size", type=int, metavar="N", help="most windows decoded together")
    add("--audio-track", metavar="TRACK", help="a number from 0, a language, or all")
    add("--channels", choices=["auto", "mix", "split"])
    add("--language", type=comma_list, metavar="NAME,...", help="codes, tags or names [auto]")
    add("--task", choices=["transcribe", "translate"])
    add("--word-timestamps", action="store_true", help="time every word")
    add("--diarize", action="store_true", help="give every segment and word its speaker")
    for flag in ("--speakers", "--min-speakers", "--max-speakers"):
        add(flag, type=int, metavar="N")
    add("--voice", action="append", metavar="NAME=FILE", help="call a speaker by name")
    add("--speaker-model", metavar="PATH", help="CAM++'s .pt file [a download]")
    add("--options", type=json_object, metavar="JSON", help='any other: {"beam_size": 5}')
    return parser


def _batches(paths: list[str], settings: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    """The rows of each batch, as it finishes."""
    import ray

    from ..ray import init, transcribe

    try:
        init(settings.pop("address", None))
        # Failures and progress are reported here, a line each. Ray's log files hold the rest.
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.raise_original_map_exception = True
        context.execution_no_progress_timeout_s = -1  # A batch of long files can take hours.
        rows = transcribe(paths, spare_cpu=False, **settings)  # Ray has nothing to read or write.
        for batch in rows.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield [row | {"path": os.fsdecode(row["path"])} for row in batch.to_pylist()]
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    finally:
        ray.shutdown()


def _run(sources: list[str], output: str, settings: dict[str, Any]) -> int:
    failures: list[str] = []

    def report(failure: str) -> None:
        failures.append(failure)
        _say(failure)

    paths = find_files(sources, report)
    with open_results(output, paths) as results:
        done = len(paths) - len(results.remaining)
        if done:
            _say(f"{done} of {len(paths)} files are in {output} already")
        for rows in _batches(results.remaining, settings) if results.remaining else ():
            results.add(rows)
            for row in rows:
                if row["error"] is not None:
                    report(row["error"])
            done += len(rows)
            _say(f"{done} of {len(paths)} files")
    return FAILURE if failures else 0


def main() -> int:
    parser = _parser()
    settings = vars(parser.parse_intermixed_args())
    sources, output = settings.pop("inputs"), settings.pop("output")
    if not sources and "files_from" not in settings:
        parser.error("give a file, a folder or --files-from")
    if importlib.util.find_spec("ray") is None:
        parser.error("Ray is not installed: pip install 'melisma[ray]'")
    try:
        if "files_from" in settings:
            sources = [*sources, *read_list(settings.pop("files_from"))]
        return _run(sources, output, settings.pop("options", {}) | settings)
    except (TypeError, ValueError) as error:
        parser.error(str(error))
    except Exception as error:  # Ray raises plain ones too, as when it cannot start.
        _say(error)
        return FAILURE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
