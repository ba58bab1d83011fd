"""Carrying an edit of a segment over to its words, from which subtitles are made."""

import dataclasses
import difflib
import re

from ._transcript import Segment, Word

# Thai and Lao, Burmese, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uf900-\ufaff"
# A word, or one such character with its marks, and the space before it.
_PIECE = re.compile(rf"\s*(?:[^\w\s]*[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)")


def with_fitting_words(segment: Segment) -> Segment:
    """Returns a segment whose words follow whatever was changed in its text, start or end."""
    text, start, end = segment.original or (segment.text, segment.start, segment.end)
    words = segment.words
    if not words:
        words = _spread(_PIECE.findall(segment.text), segment.start, segment.end)
    elif segment.text != text and segment.text != "".join(word.text for word in words):
        words = _reworded(words, segment.text)
    if words and (segment.start, segment.end) != (start, end):
        # An end that was not edited stays with its word, unless the other end has passed it.
        first = segment.start if segment.start != start else min(words[0].start, segment.end)
        last = segment.end if segment.end != end else max(words[-1].end, segment.start)
        words = _stretched(words, first, last)
    return dataclasses.replace(segment, words=words)


def _spread(texts: list[str], start: float, end: float) -> list[Word]:
    """Shares the time out by length. The probability is 1, since somebody wrote these."""
    pace = (end - start) / max(1, sum(len(text.strip()) for text in texts))
    words = []
    for text in texts:
        words.append(Word(text, start, start + pace * len(text.strip()), 1))
        start = words[-1].end
    return words


def _reworded(words: list[Word], text: str) -> list[Word]:
    """Words that stay keep their times; the others take those of what they replace."""
    if words[0].text.startswith(" ") and not text.startswith(" "):
        text = " " + text  # A cue may go on from the segment before.
    new = _PIECE.findall(text)
    old = [
        piece
        for word in words
        for piece in _spread(_PIECE.findall(word.text), word.start, word.end)
    ]
    if not old:
        return _spread(new, words[0].start, words[-1].end)

    result: list[Word] = []
    matcher = difflib.SequenceMatcher(None, [piece.text for piece in old], new, autojunk=False)
    for change, old_first, old_end, new_first, new_end in matcher.get_opcodes():
        texts = new[new_first:new_end]
        if change == "equal":
            result += old[old_first:old_end]
        elif change == "replace":
            result += _spread(texts, old[old_first].start, old[old_end - 1].end)
        elif change == "insert" and result:  # An addition shares the time of its neighbour.
            before = result.pop()
            result += _spread([before.text, *texts], before.start, before.end)
        elif change == "insert":
            *result, old[0] = _spread([*texts, old[0].text], old[0].start, old[0].end)
    return result


def _stretched(words: list[Word], start: float, end: float) -> list[Word]:
    origin, length = words[0].start, words[-1].end - words[0].start
    if length <= 0:
        return _spread([word.text for word in words], start, end)

    def moved(time: float) -> float:
        return start + (time - origin) / length * (end - start)

    return [Word(word.text, moved(word.start), moved(word.end), word.probability) for word in words]
