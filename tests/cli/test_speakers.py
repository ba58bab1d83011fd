"""--diarize and its flags."""

import csv
import re
from pathlib import Path

import pytest
from accuracy.make_recordings import pause
from conversation import (
    CAMPPLUS,
    MARKUP_NAME,
    conversation,
    needs_campplus,
    order,
    reader,
    robot,
    wav,
)
from program import HELLO, read_json, transcribe

pytestmark = needs_campplus
TURNS = ["Speaker 1", "Speaker 2", "Speaker 1", "Speaker 2"]


def diarize(*flags, audio=None, **options):
    Path("my talk.wav").write_bytes(audio or conversation())
    return transcribe("my talk.wav", "--diarize", "--speaker-model", CAMPPLUS, *flags, **options)


def speakers(*flags, **options):
    diarize("-f", "json", *flags, **options)
    return order(segment["speaker"] for segment in read_json("my talk.json")["segments"])


def test_every_format_has_the_speakers_and_the_text_is_as_without():
    printed = diarize("-f", "all,rttm", "--word-timestamps").stdout
    transcript = read_json("my talk.json")
    for segment in transcript["segments"]:
        assert {word["speaker"] for word in segment["words"]} == {segment["speaker"]}
    assert order(re.findall(r"\]  (Speaker \d): ", printed)) == TURNS
    for kind, pattern in {
        "txt": r"^(Speaker \d): \w",
        "srt": r"\d\n(Speaker \d): \w",
        "vtt": r"\d\n<v (Speaker \d)>\w",
        "tsv": r"\t(Speaker \d)$",
        "rttm": r"^SPEAKER my_talk 1 [\d.]+ [\d.]+ <NA> <NA> (Speaker_\d) <NA> <NA>$",
    }.items():
        found = re.findall(pattern, Path(f"my talk.{kind}").read_text(), re.MULTILINE)
        assert order(name.replace("_", " ") for name in found) == TURNS, kind

    transcribe("my talk.wav", "-o", "plain", "--word-timestamps")
    assert len(list(Path("plain").iterdir())) == 5
    assert read_json("plain/my talk.json")["text"] == transcript["text"]
    assert "speaker" not in Path("plain/my talk.json").read_text()


@pytest.mark.parametrize("flags", [["--mode", "sequential"], ["--speakers", "2"]])
def test_other_ways(flags):
    assert speakers(*flags) == TURNS
    assert "words" not in read_json("my talk.json")["segments"][0]


def test_limits_and_clips():
    assert speakers("--max-speakers", "1") == ["Speaker 1"]
    assert speakers("--clip-timestamps", "5.2,15") == ["Speaker 1"]


def test_filled_subtitles_never_hold_two_speakers():
    diarize("-f", "vtt", "--word-timestamps", "--max-line-width", "99", "--max-line-count", "9")
    assert order(re.findall(r"<v (.*?)>", Path("my talk.vtt").read_text())) == TURNS


def test_the_sides_of_a_call():
    call = wav(robot(0) + robot(1) + pause(9), pause(6) + reader())
    assert sorted(set(speakers("--channels", "split", audio=call))) == TURNS[:2]
    segments = read_json("my talk.json")["segments"]
    assert {(s["channel"], s["speaker"]) for s in segments} == set(enumerate(TURNS[:2]))


def test_a_voice_gets_its_name_which_stays_text():
    Path("a, b.wav").write_bytes(wav(robot(2)))
    name = MARKUP_NAME.lstrip("=")
    flags = ["--voice", f"{name}=a, b.wav", "-f", "all,rttm"]
    assert speakers(*flags) == [name, "Speaker 1", name, "Speaker 1"]
    assert "<v &lt;b&gt;Zoë &amp; " in Path("my talk.vtt").read_text()
    assert not re.search(r"<b|\{\\|-->:", Path("my talk.srt").read_text())
    assert {len(line.split()) for line in Path("my talk.rttm").read_text().splitlines()} == {10}
    with open("my talk.tsv", newline="") as table:
        assert next(csv.DictReader(table, delimiter="\t"))["speaker"] == name


def test_a_voice_that_is_absent_is_warned_of():
    result = diarize("--voice", f"Ann={HELLO}", audio=wav(robot(0) + robot(1)))
    assert "no speaker was recognised as Ann" in result.stderr and "Ann" not in result.stdout


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--speakers", "2", "--max-speakers", "3"], 2, "not both"),
        (["--min-speakers", "3", "--max-speakers", "2"], 2, "over the max"),
        (["--no-diarize", "--speakers", "2"], 2, "needs diarize"),
        (["--no-diarize", "-f", "rttm"], 2, "needs --diarize"),
        (["--voice", "ann.wav"], 2, "NAME=FILE"),
        (["--voice", "A\nB=ann.wav"], 2, "on one line"),
        (["--voice", f"A={HELLO}", "--voice", f"A={HELLO}"], 2, "twice"),
        (["--voice", "Ann=absent.wav"], 1, "absent.wav"),
        (["--voice", "Ann=silent.wav"], 1, "silent.wav has under 1 s of speech"),
        (["--speaker-model", "silent.wav"], 1, "silent.wav: is not CAM++"),
    ],
)
def test_mistakes(flags, status, cause):
    Path("silent.wav").write_bytes(wav(pause(3)))
    assert cause in diarize(*flags, status=status).stderr


def test_nothing_is_fetched_unless_it_is_asked_for(tiny, broken_hub):
    transcribe(HELLO, "--model", tiny)
    assert broken_hub == []
