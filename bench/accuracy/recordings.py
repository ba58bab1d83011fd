"""A folder of recordings: what is said in each, when, and what the program makes of them."""

import csv
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Transcript = dict[str, Any]


class GateError(Exception):
    """Something that keeps a folder from being scored."""


@dataclass(frozen=True)
class TimedWord:
    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Recording:
    file: str
    language: str  # A code, several joined by commas, or `none`.
    text: str
    words: list[TimedWord] = field(default_factory=list)


def read_table(path: Path, *columns: str) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = []
        for row in reader:
            if missing := [column for column in columns if row.get(column) is None]:
                raise GateError(f"{path}: line {reader.line_num} has no {missing[0]}")
            rows.append([row[column] for column in columns])
    return rows


def read_recordings(folder: Path) -> list[Recording]:
    manifest, times = folder / "manifest.tsv", folder / "words.tsv"
    rows = read_table(manifest, "file", "language", "text")
    if not rows:
        raise GateError(f"{manifest}: it lists no recordings")
    recordings = {file: Recording(file, language, text) for file, language, text in rows}
    if times.exists():
        for file, start, end, word in read_table(times, "file", "start", "end", "word"):
            if file not in recordings:
                raise GateError(f"{times}: {file} is not in the manifest")
            try:
                timed = TimedWord(word, float(start), float(end))
            except ValueError:
                raise GateError(f"{times}: {start} to {end} are not seconds") from None
            if word != "<unk>":  # A forced aligner's mark for a word that it does not know.
                recordings[file].words.append(timed)
    return list(recordings.values())


def digest(recordings: list[Recording]) -> str:
    """Tells a set from another of the same name."""
    rows = sorted((each.file, each.language, each.text, len(each.words)) for each in recordings)
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:12]


def instruction_set(program: str) -> str:
    """That of the program's CPU. AMX gives the very results of the AVX-512 that it adds to."""
    listed = subprocess.run([program, "devices"], capture_output=True, text=True, check=False)
    if not (found := re.search(r"^cpu .*, (\S+), \d+ threads?$", listed.stdout, re.MULTILINE)):
        raise GateError(f"{program}: `devices` lists no CPU")
    return found[1].replace("amx", "avx512-vnni")


def read_transcript(results: Path, file: Path) -> Transcript:
    # The program keeps an input's extension only if another input has the same stem.
    for name in (file.name, file.stem):
        if (path := results / f"{name}.json").exists():
            transcript: Transcript = json.loads(path.read_bytes())
            return transcript
    raise GateError(f"{file}: no transcript has its name, which no other recording may share")


def transcribe(
    command: list[str], folder: Path, recordings: list[Recording], keep: Path | None
) -> list[Transcript]:
    """Runs `command`, which is `melisma transcribe` and its flags, once for the whole folder."""
    files = [folder / recording.file for recording in recordings]
    with tempfile.TemporaryDirectory() as results:
        flags = ["--quiet", "--output-format", "json", "--output-dir", results]
        if any(recording.words for recording in recordings):
            flags.append("--word-timestamps")
        status = subprocess.run([*command, *flags, "--", *files], check=False).returncode
        if status != 0:
            raise GateError(f"{folder}: {command[0]} ended with status {status}")
        if keep:
            shutil.copytree(results, keep, dirs_exist_ok=True)
        return [read_transcript(Path(results), file) for file in files]
