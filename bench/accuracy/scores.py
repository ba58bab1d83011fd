"""How far a transcript is from what was said."""

import re
from dataclasses import astuple, dataclass

import jiwer
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

from .recordings import Recording, TimedWord, Transcript

COLLAR = 0.2  # Seconds by which each end of a word may be off.
UNSPACED_LANGUAGES = ("ja", "zh")
# Kana and Chinese characters.
UNSPACED_CHARACTER = re.compile("[\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")

normalize_english = EnglishTextNormalizer()
normalize_any = BasicTextNormalizer()


@dataclass(frozen=True)
class Score:
    edits: int = 0  # Substitutions, deletions and insertions.
    deleted: int = 0
    length: int = 0  # Of the true text.
    on_time: int = 0
    timed: int = 0  # Words whose true times are known.

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def units(text: str, language: str) -> list[str]:
    """What is counted: words, or characters where the script has no spaces."""
    normal: str = (normalize_english if language == "en" else normalize_any)(text)
    if language in UNSPACED_LANGUAGES:
        return [character for character in normal if not character.isspace()]
    if "," in language:
        normal = UNSPACED_CHARACTER.sub(r" \g<0> ", normal)
    return normal.split()


def score_text(said: list[str], heard: list[str]) -> Score:
    if not said or not heard:
        return Score(edits=len(said) + len(heard), deleted=len(said), length=len(said))
    counts = jiwer.process_words(" ".join(said), " ".join(heard))
    edits = counts.substitutions + counts.deletions + counts.insertions
    return Score(edits=edits, deleted=counts.deletions, length=len(said))


def count_on_time(said: list[TimedWord], heard: list[TimedWord]) -> int:
    def line(words: list[TimedWord]) -> str:
        # One item for each word, even if it is all punctuation, so that indices hold.
        return " ".join("".join(units(word.text, "none")) or "_" for word in words)

    if not said or not heard:
        return 0
    count = 0
    for run in jiwer.process_words(line(said), line(heard)).alignments[0]:
        if run.type != "equal":
            continue
        for offset in range(run.ref_end_idx - run.ref_start_idx):
            truth, word = said[run.ref_start_idx + offset], heard[run.hyp_start_idx + offset]
            count += max(abs(truth.start - word.start), abs(truth.end - word.end)) <= COLLAR
    return count


def score(recording: Recording, transcript: Transcript) -> Score:
    said, heard = (units(text, recording.language) for text in (recording.text, transcript["text"]))
    words = [
        TimedWord(word["word"], word["start"], word["end"])
        for segment in transcript["segments"]
        for word in segment.get("words", [])
    ]
    times = Score(on_time=count_on_time(recording.words, words), timed=len(recording.words))
    return score_text(said, heard) + times
