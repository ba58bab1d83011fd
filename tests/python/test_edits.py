"""Subtitles are made from words, and must follow an edit of the segment all the same."""

import dataclasses
import pickle
import random
import re

import pytest

from melisma import Segment, Transcript, Word

ONE_EACH = {"max_words_per_line": 1}


def segment(texts=(" One", " two", " three.")):
    """Each word lasts a second, from 1 s on."""
    words = [Word(text, start, start + 1, 1) for start, text in enumerate(texts, 1)]
    return Segment(1, words[-1].end, "".join(texts), words, 0, [], [], 0, 0, 0, 0)


def cues(*segments, format="srt", **layout):
    document = Transcript("", "en", 1, 60, list(segments), True).format(format, **layout)
    found = re.findall(r"(\d\d[,.]\d+) --> .*(\d\d[,.]\d+)\n(.*)\n", document)
    return [(*(float(time.replace(",", ".")) for time in times), text) for *times, text in found]


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"text": "Eins, zwei!"}, [(1, 4, "Eins, zwei!")]),
        ({"text": ""}, []),
        ({"start": 0.5}, [(0.5, 4, "One two three.")]),
        ({"end": 2}, [(1, 2, "One two three.")]),
        ({"start": 11, "end": 12, "text": " Later"}, [(11, 12, "Later")]),
        ({"words": []}, [(1, 4, "One two three.")]),
    ],
)
def test_the_edit_wins(format, edit, expected):
    assigned = segment()
    for name, value in edit.items():
        setattr(assigned, name, value)
    for edited in (
        assigned,
        dataclasses.replace(segment(), **edit),
        pickle.loads(pickle.dumps(assigned)),
    ):
        assert cues(edited, format=format) == expected
    assert assigned.words == edit.get("words", segment().words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" One to b three.", [(1, 2, "One"), (2, 2.667, "to"), (2.667, 3, "b"), (3, 4, "three.")]),
        (" One three.", [(1, 2, "One"), (3, 4, "three.")]),
        ("Now One two", [(1, 1.5, "Now"), (1.5, 2, "One"), (2, 3, "two")]),
        (" two and three.", [(2, 2.5, "two"), (2.5, 3, "and"), (3, 4, "three.")]),
    ],
)
def test_words_that_stay_keep_their_times(text, expected):
    assert cues(dataclasses.replace(segment(), text=text), **ONE_EACH) == expected


def test_text_without_spaces_can_still_be_broken():
    edited = dataclasses.replace(segment(["你好，", "世界"]), text="您好，世界")
    assert [text for *_, text in cues(edited, **ONE_EACH)] == ["您好，", "世界"]


def test_words_move_with_their_segment():
    edited = dataclasses.replace(segment(), start=10, end=16)
    assert cues(edited, **ONE_EACH) == [(10, 12, "One"), (12, 14, "two"), (14, 16, "three.")]


def test_an_edit_of_a_word_still_counts():
    edited = segment()
    edited.words[1].text, edited.words[2].end = " 2", 9
    assert cues(edited) == [(1, 9, "One 2 three.")]


def test_any_edit_is_written_whole_and_in_order():
    draw = random.Random(1)
    pieces = [" a", " b", "c", ",", " ", "語", "。", " (", "é"]
    for _ in range(500):
        edited = segment(draw.choices(pieces, k=draw.randint(1, 8)))
        edited.text = "".join(draw.choices(pieces, k=draw.randint(0, 8)))
        edited.start, edited.end = sorted(draw.sample(range(10, 50), 2))
        assert "".join(text for *_, text in cues(edited)) == edited.text.strip()
        times = [time for *pair, _ in cues(edited, **ONE_EACH) for time in pair]
        bounded = [edited.start, *times, edited.end]
        assert bounded == sorted(bounded)
