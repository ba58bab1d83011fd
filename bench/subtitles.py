"""Scores subtitles and alignment on folders as scripts/accuracy takes them.

usage: PYTHONPATH=build/python:bench .venv/bin/python bench/subtitles.py layout FOLDER...
       PYTHONPATH=build/python:bench .venv/bin/python bench/subtitles.py align FOLDER --music FILE

layout: how the default SRT keeps to its rules. align: the times of the true text's words; then how
far lines move when music is put in, a preface is not read and a paragraph is missing; and how near
to its old times an SRT comes that was shifted and given another frame rate.
"""

import argparse
import itertools
import re
import time
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import jiwer
import numpy as np
from accuracy.make_recordings import RATE, decoded
from accuracy.recordings import Recording, read_recordings
from accuracy.scores import units
from numpy.typing import NDArray

import melisma

Cue = tuple[float, float, list[str]]
WIDTHS = {"zh": 32, "ja": 26, "ko": 32, "th": 35}
WEAK_ENDS = {
    "en": "a an the of in on at to for from by with about into over as and but or if that than",
    "de": "der die das den dem des ein eine einen in im an auf zu zum zur von mit für und oder",
    "es": "el la los las un una de del en a al con por para y o pero que",
    "fr": "le la les un une des du de à au en dans sur par pour avec et ou mais que",
}
PREFACE = (
    "A preface by the editor.\nThe pages that follow were set in type in the year of the flood.\n"
)


def read_srt(document: str) -> list[Cue]:
    cues = []
    for block in document.strip().split("\n\n"):
        _, times, *lines = block.split("\n")
        parts = np.array(re.findall(r"\d+", times), float).reshape(2, 4)
        start, end = parts @ [3600, 60, 1, 0.001]
        cues.append((start, end, lines))
    return cues


def write_srt(cues: list[Cue]) -> str:
    def clock(seconds: float) -> str:
        whole, thousandths = divmod(round(1000 * seconds), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"

    blocks = ("\n".join([f"{clock(start)} --> {clock(end)}", *lines]) for start, end, lines in cues)
    return "".join(f"{number}\n{block}\n\n" for number, block in enumerate(blocks, 1))


def width_of(line: str) -> int:
    seen = (each for each in line if unicodedata.category(each) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in seen)


def count_faults(transcript: melisma.Transcript) -> Counter[str]:
    cues, language = read_srt(transcript.format("srt")), transcript.language
    lines = [line for *_, own in cues for line in own]
    spaced = language not in ("zh", "ja", "th")
    weak = WEAK_ENDS.get(language, "").split()
    return Counter(
        {
            "cues": len(cues),
            "lines too wide": sum(width_of(line) > WIDTHS.get(language, 42) for line in lines),
            "third lines": sum(len(own) > 2 for *_, own in cues),
            "overlaps": sum(one[1] > later[0] for one, later in itertools.pairwise(cues)),
            "files with a broken word": spaced
            and " ".join(lines).split() != transcript.text.split(),
            "outside 5/6 s to 7 s": sum(not 0.833 <= b - a <= 7.0001 for a, b, _ in cues),
            "weak ends": sum(own[-1].split()[-1].lower() in weak for *_, own in cues),
        }
    )


def word_errors(recording: Recording, transcript: melisma.Transcript) -> list[tuple[float, float]]:
    """Of each true word's start and end. The parts of `forty-two` share its time by length."""
    given = []
    for word in (word for segment in transcript.segments for word in segment.words):
        parts = ["".join(units(part, "none")) for part in word.text.split("-")]
        edges = np.cumsum([0, *map(len, parts)]) / max(1, sum(map(len, parts)))
        times = word.start + (word.end - word.start) * edges
        given += [(part, times[i], times[i + 1]) for i, part in enumerate(parts) if part]
    said = " ".join("".join(units(word.text, "none")) for word in recording.words)
    errors = [(np.inf, np.inf)] * len(recording.words)
    for run in jiwer.process_words(said, " ".join(text for text, *_ in given)).alignments[0]:
        for offset in range(run.ref_end_idx - run.ref_start_idx if run.type == "equal" else 0):
            truth = recording.words[run.ref_start_idx + offset]
            _, start, end = given[run.hyp_start_idx + offset]
            errors[run.ref_start_idx + offset] = (start - truth.start, end - truth.end)
    return errors


def disturb(
    model: melisma.Model, samples: NDArray[np.float32], music: Path, clean: melisma.Transcript
) -> None:
    lines = clean.segments
    third = len(lines) // 3
    cut = (lines[2 * third - 1].end + lines[2 * third].start) / 2
    minute = np.resize(decoded(music.read_bytes()), 60 * RATE).astype(np.float32)
    kept = lines[:third] + lines[third + 2 :]
    with warnings.catch_warnings(record=True) as reports:
        warnings.simplefilter("always")
        moved = model.align(
            np.insert(samples, round(cut * RATE), minute),
            text=PREFACE + "\n".join(line.text for line in kept),
        ).segments[PREFACE.count("\n") :]
    shifts = [
        max(abs(new.start - delay - old.start), abs(new.end - delay - old.end))
        for old, new in zip(kept, moved, strict=True)
        for delay in [60 * (old.start >= cut)]
    ]
    print(f"  disturbed: {sum(shift >= 0.1 for shift in shifts)} of {len(kept)} lines", end="")
    print(f" moved by 0.1 s or more, and the worst by {max(shifts):.2f} s")
    for report in reports:
        print("   ", report.message)


def retime(model: melisma.Model, samples: NDArray[np.float32], clean: melisma.Transcript) -> None:
    cues = read_srt(clean.format("srt"))
    rate = 23.976 / 25
    off = write_srt([(8 + rate * start, 8 + rate * end, lines) for start, end, lines in cues])
    back = read_srt(model.align(samples, text=off).format("srt"))
    worst = np.abs(np.array([cue[:2] for cue in cues]) - [cue[:2] for cue in back]).max()
    print(f"  retimed: the worst of {len(cues)} cues is {worst:.3f} s off")


def best_time(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def print_costs(model: melisma.Model, samples: NDArray[np.float32], text: str) -> None:
    transcript = model.transcribe(samples)
    plain = best_time(lambda: model.transcribe(samples))
    aligned = best_time(lambda: model.align(samples, text=text))
    longer = best_time(lambda: model.align(np.tile(samples, 10), text=(text + "\n") * 10))
    print(f"  align takes {aligned / plain:.2f} transcriptions, and ten times as much", end="")
    print(f" {longer / aligned:.1f} times that;", end="")
    print(f" layout takes {best_time(lambda: transcript.format('srt')) / plain:.2%} of one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["layout", "align"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="base")
    parser.add_argument("--music", type=Path)
    parser.add_argument("--costs", action="store_true", help="time it too")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    model = melisma.Model(args.model)
    for folder in args.folders:
        recordings = read_recordings(folder)
        if args.test == "layout":
            faults: Counter[str] = Counter()
            for transcript in model.transcribe_many(folder / each.file for each in recordings):
                faults.update(count_faults(transcript))
            print(f"{folder}:", ", ".join(f"{count:d} {name}" for name, count in faults.items()))
            continue
        errors = []
        for recording in recordings:
            print(recording.file)
            samples = decoded((folder / recording.file).read_bytes()).astype(np.float32)
            text = re.sub(r"(?<=\w\w\w[.?!]) ", "\n", recording.text)
            clean = model.align(samples, text=text)
            errors += word_errors(recording, clean)
            if args.music:
                disturb(model, samples, args.music, clean)
            retime(model, samples, clean)
            if args.costs:
                print_costs(model, samples, text)
        off = np.abs(np.array(errors)) - 1e-6
        print(f"{folder}: of {len(off)} words, {(off.max(1) <= 0.2).mean():.1%} have both", end="")
        print(f" ends within 0.2 s, and {(off[:, 0] <= 0.1).mean():.1%} start within 0.1 s")


if __name__ == "__main__":
    main()
