"""Scores speaker labels. Flags after -- go to `melisma transcribe`.

usage: PYTHONPATH=bench .venv/bin/python bench/speakers.py turns FOLDER [--hypotheses FOLDER]
       PYTHONPATH=bench .venv/bin/python bench/speakers.py spliced FOLDER --readers N --minutes M

turns: the diarisation error of FOLDER's recordings against its reference.rttm, overlap included and
with no collar. spliced: the share of words with the right speaker in a conversation that is made
from LibriSpeech utterances, whose names begin with their reader.
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import wave
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from accuracy.make_recordings import RATE, Samples, decoded
from numpy.typing import NDArray

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "melisma"
Turns = list[tuple[float, float, str]]


def transcribe(files: list[Path], folder: Path, flags: list[str]) -> None:
    usual = "transcribe --diarize --word-timestamps --quiet -f json,rttm -o".split()
    subprocess.run([str(PROGRAM), *usual, str(folder), *map(str, files), *flags], check=True)


def read_rttm(files: list[Path]) -> dict[str, Turns]:
    turns = defaultdict(list)
    for line in itertools.chain(*(file.read_text().splitlines() for file in files)):
        _, name, _, start, length, _, _, speaker, *_ = line.split()
        turns[name].append((float(start), float(start) + float(length), speaker))
    return turns


def most_shared(shared: NDArray[np.float64]) -> float:
    """The greatest sum of one entry from each row, in distinct columns."""
    rows = shared if len(shared) >= len(shared.T) else shared.T
    best = {0: 0.0}  # By the columns that are taken, as bits.
    for row in rows:
        for taken, total in list(best.items()):
            for column, value in enumerate(row):
                if not taken >> column & 1:
                    more = taken | 1 << column
                    best[more] = max(best.get(more, 0), total + value)
    return max(best.values())


def activity(turns: Turns, frames: int) -> NDArray[np.float64]:
    """[speakers, frames of 10 ms]"""
    speakers = sorted({speaker for *_, speaker in turns})
    active = np.zeros((len(speakers), frames))
    for start, end, speaker in turns:
        active[speakers.index(speaker), round(100 * start) : round(100 * end)] = 1
    return active


def score_turns(truths: dict[str, Turns], guesses: dict[str, Turns]) -> None:
    totals = np.zeros(4)
    for name, turns in truths.items():
        frames = round(100 * max(end for _, end, _ in turns + guesses[name])) + 1
        truth, guess = activity(turns, frames), activity(guesses[name], frames)
        said, heard = truth.sum(0), guess.sum(0)
        both = np.minimum(said, heard).sum()
        errors = [said.sum() - both, heard.sum() - both, both - most_shared(truth @ guess.T)]
        totals += [*errors, said.sum()]
        print(f"{name}: {sum(errors) / said.sum():.1%}, {len(guess)} speakers for {len(truth)}")
    missed, false, confused = totals[:3] / totals[3]
    print(
        f"{missed + false + confused:.1%}: {missed:.1%} missed, {false:.1%} false alarms,", end=""
    )
    print(f" {confused:.1%} confused")


def phrase_of(utterance: Samples) -> Samples:
    """Its start, up to the quietest moment from 1 to 1.9 s into its sound."""
    levels = utterance[: len(utterance) // 800 * 800].reshape(-1, 800).std(axis=1)
    first = max(0, int(np.argmax(levels > levels.max() / 8)) - 1)
    return utterance[800 * first : 800 * (first + 21 + int(levels[first:][20:37].argmin()))]


def splice(
    folder: Path, readers: int, minutes: float, seed: int, brief: int = 0
) -> tuple[Samples, Turns]:
    """The readers with most utterances take turns, a quarter of which are under 2 s.
    The first of them has only so many `brief` turns, if any are given, and all under 2 s."""
    files = sorted(folder.glob("*.flac"))
    counts = Counter(file.name.split("-")[0] for file in files)
    chance = random.Random(seed)
    chosen = chance.sample([name for name, _ in counts.most_common(max(readers, 7))], readers)
    speech = {
        name: [decoded(file.read_bytes()) for file in files if file.name.startswith(f"{name}-")]
        for name in chosen
    }
    pieces: list[Samples] = []
    turns: Turns = []
    now = 0.0
    while now < 60 * minutes:
        talkers = chosen[1:] if brief else chosen
        name = chance.choice(
            [each for each in talkers if not turns or each != turns[-1][2]] or talkers
        )
        due = int(now / (60 * minutes) * (brief + 1))
        is_brief = sum(speaker == chosen[0] for *_, speaker in turns) < due
        name = chosen[0] if is_brief else name
        turn = chance.choice(speech[name])
        turn = phrase_of(turn) if chance.random() < 0.25 or is_brief else turn
        turns.append((now, now + len(turn) / RATE, name))
        pieces += [turn, np.zeros(round(RATE * chance.uniform(0, 0.6)))]
        now += (len(turn) + len(pieces[-1])) / RATE
    return np.concatenate(pieces), turns


def score_words(turns: Turns, transcript: Path) -> None:
    words = [w for s in json.loads(transcript.read_text())["segments"] for w in s["words"]]
    borders = [(one[1] + later[0]) / 2 for one, later in itertools.pairwise(turns)]
    pairs = Counter(
        (turns[np.searchsorted(borders, (word["start"] + word["end"]) / 2)][2], word["speaker"])
        for word in words
    )
    readers, labels = (sorted(set(side)) for side in zip(*pairs, strict=True))
    right = most_shared(np.array([[pairs[reader, each] for each in labels] for reader in readers]))
    print(f"{right / len(words):.1%} of {len(words)} words, {len(labels)} speakers", end="")
    print(f" for {len(readers)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["turns", "spliced"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hypotheses", type=Path, help="another program's RTTM files")
    parser.add_argument("--readers", type=int, default=4)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--brief", type=int, default=0, help="the short turns of one reader")
    split = [*sys.argv, "--"].index("--")
    args, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if args.test == "turns":
            if not args.hypotheses:
                transcribe([args.folder], scratch, flags)
            guesses = read_rttm(list((args.hypotheses or scratch).glob("*.rttm")))
            return score_turns(read_rttm([args.folder / "reference.rttm"]), guesses)
        samples, turns = splice(args.folder, args.readers, args.minutes, args.seed, args.brief)
        with wave.open(str(scratch / "talk.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        transcribe([scratch / "talk.wav"], scratch, flags)
        score_words(turns, scratch / "talk.json")


if __name__ == "__main__":
    main()
