"""Scores the program on folders that have a manifest.tsv, against a recorded baseline.

Flags after `--` go to `melisma transcribe`. The exit status is 1 if a folder has got worse or has
no baseline, and 2 if one could not be scored.
"""

import argparse
import sys
from pathlib import Path

from .baseline import Baseline, regressions
from .recordings import GateError, digest, instruction_set, read_recordings, transcribe
from .scores import Score, score

HERE = Path(__file__).resolve().parent
ROW = "{:32} {:>6} {:>8} {:>7} {:>10}  {}"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    add = parser.add_argument
    add("folders", metavar="FOLDER", type=Path, nargs="+")
    add("--model", default="base", help="default: base")
    add("--program", type=Path, default=HERE.parents[1] / "build/melisma", help="another build")
    add("--baseline", metavar="FILE", type=Path, default=HERE / "baseline.json")
    add("--record", action="store_true", help="make these scores the baseline")
    add("--keep", metavar="DIR", type=Path, help="leave each folder's transcripts below DIR")
    add("--per-file", action="store_true", help="also print a row for each recording")
    own = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:own])
    options.flags = arguments[own + 1 :]
    return options


def print_row(name: str, row: Score, verdict: str = "") -> None:
    on_time = f"{row.on_time}/{row.timed}" if row.timed else "-"
    line = ROW.format(name, row.edits, row.deleted, row.length, on_time, verdict)
    print(line.rstrip(), flush=True)


def judge(total: Score, scores: dict[str, Score], isa: str) -> tuple[bool, str]:
    """Against the baseline of this instruction set, or if it has none the nearest of another's."""
    if not scores:
        return False, "NO BASELINE for this model and manifest; --record makes one"
    nearest = (
        isa if isa in scores else min(scores, key=lambda i: len(regressions(total, scores[i])))
    )
    recorded = scores[nearest]
    was = f"{nearest} baseline {recorded.edits}, {recorded.deleted}"
    if recorded.timed:
        was += f", {recorded.on_time}"
    if found := regressions(total, recorded):
        return False, f"WORSE: {', '.join(found)} ({was})"
    return True, f"ok ({was})"


def check_folder(folder: Path, options: argparse.Namespace, baseline: Baseline) -> bool:
    name = folder.resolve().name
    recordings = read_recordings(folder)
    program = str(options.program.absolute())
    command = [program, "transcribe", "--model", options.model, *options.flags]
    transcripts = transcribe(command, folder, recordings, options.keep and options.keep / name)
    scores = list(map(score, recordings, transcripts))
    total = sum(scores, Score())
    key = (options.model, name, digest(recordings))
    isa = instruction_set(program)
    if options.record:
        baseline.record(*key, isa, total)
        passed, verdict = True, f"recorded for {isa}"
    else:
        passed, verdict = judge(total, baseline.find(*key), isa)
    print_row(name, total, verdict)
    if options.per_file:
        for recording, row in zip(recordings, scores, strict=True):
            print_row(f"  {recording.file}", row)
    return passed


def main() -> int:
    options = parse(sys.argv[1:])
    try:
        baseline = Baseline(options.baseline)
        header = ROW.format(options.model, "edits", "deleted", "length", "on time", "")
        print(header.rstrip(), flush=True)
        passed = [check_folder(folder, options, baseline) for folder in options.folders]
    except (GateError, OSError) as error:
        print(f"scripts/accuracy: {error}", file=sys.stderr)
        return 2
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
