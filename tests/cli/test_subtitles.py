"""Subtitles by the rules, `melisma format` and `melisma align`."""

import html
import re
from pathlib import Path

import pytest
from program import (
    HELLO,
    HELLO_TEXT,
    ffmpeg,
    files,
    melisma,
    only_line,
    read_json,
    transcribe,
    words,
)

LINES = [
    "Hello, and WELCOME!",
    "This short recording was made 2 test speech-recognition.",
    "If you can reed these words on your screen, then everything’s working as it should.",
]
VTT_CUE = re.compile(r"(\d\d:[0-5]\d\.\d{3}) --> (\d\d:[0-5]\d\.\d{3})\n((?:[^<>\n]+\n)+)\n")


def run(command, *arguments, status=0, **options):
    model = ["--model", "tiny"] if command == "align" else []
    result = melisma(command, *model, *arguments, **options)
    assert result.returncode == status, result.stderr
    return result


def cues_of(path):
    """As FFmpeg reads them."""
    cues = []
    for block in ffmpeg("-i", path, "-f", "webvtt", "-").decode().strip().split("\n\n")[1:]:
        times, _, text = block.partition("\n")
        start, end = (60 * int(m) + float(s) for m, s in re.findall(r"(\d+):([\d.]+)", times))
        cues += [(start, end, html.unescape(text).strip())] if text.strip() else []
    return cues


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    transcribe(HELLO, "-f", "json,srt,vtt,lrc,ass", "-o", folder)
    return folder


@pytest.mark.parametrize("format", ["srt", "vtt", "lrc", "ass"])
def test_ffmpeg_reads_back_the_text_within_the_limits(saved, format):
    cues = cues_of(saved / f"hello.{format}")
    assert (
        " ".join(text for *_, text in cues).split()
        == read_json(saved / "hello.json")["text"].split()
    )
    for start, end, text in cues:
        assert 0.83 <= end - start <= 7
        assert format == "lrc" or all(len(line) <= 42 for line in text.splitlines())
    assert len(cues) > 2


def test_vtt_keeps_to_the_grammar(saved):
    assert VTT_CUE.sub("", (saved / "hello.vtt").read_text()) == "WEBVTT\n\n"


def test_format_gives_what_transcribe_did_with_no_model(saved):
    run("format", saved / "hello.json", "-f", "json,srt,vtt,lrc,ass")
    for name in files():
        assert Path(name).read_text() == (saved / name).read_text()
    assert len(files()) == 5


def test_format_follows_a_correction_and_spares_its_input(saved):
    corrected = (saved / "hello.json").read_text().replace("short recording", "brief little tape")
    Path("hello.json").write_text(corrected, encoding="utf-16")
    assert run("format", "hello.json", "-f", "srt,json").stderr == ""
    assert Path("hello.json").read_text(encoding="utf-16") == corrected
    assert "brief little tape" in " ".join(Path("hello.json.srt").read_text().split())
    assert cues_of("hello.json.srt")[0] == cues_of(saved / "hello.srt")[0]


def test_format_goes_on_past_a_bad_file(saved):
    Path("bad.json").write_text('{"segments": [{"text": "x"}]}')
    result = run("format", "bad.json", saved / "hello.json", "-f", "srt", status=1)
    assert "bad.json: segments[0].start: is missing" in only_line(result.stderr)
    assert files() == ["bad.json", "hello.srt"]


def test_limits_need_no_word_timestamps_and_fast_cues_get_one_line():
    flags = ["--max-line-width", "20", "--max-line-count", "1", "--max-reading-speed", "5"]
    assert "reading speed" in only_line(transcribe(HELLO, "-f", "srt,vtt", *flags).stderr)
    assert max(len(text) for *_, text in cues_of("hello.srt")) <= 20


def test_sequential_mode_has_a_cue_for_each_segment():
    transcribe(HELLO, "--mode", "sequential", "-f", "srt,json")
    segments = read_json("hello.json")["segments"]
    assert [text for *_, text in cues_of("hello.srt")] == [s["text"].strip() for s in segments]


def test_align_times_the_users_own_words_and_spares_their_file(saved):
    text = "A preface that nobody ever read aloud.\n\n" + "\n".join(LINES)
    Path("hello.txt").write_text(text, encoding="utf-16")
    result = run("align", HELLO, "hello.txt", "-f", "txt,json,srt")
    assert "line 1 of hello.txt went unheard" in only_line(result.stderr)
    assert Path("hello.txt").read_text(encoding="utf-16") == text
    preface, *lines = read_json("hello.flac.json")["segments"]
    assert (preface["confidence"], preface["end"]) == (0, 0)
    assert [line["text"] for line in lines] == LINES
    assert all(0.5 < line["confidence"] <= 1 for line in lines)
    assert (
        " ".join(text for *_, text in cues_of("hello.flac.srt")).split() == " ".join(LINES).split()
    )

    heard = [w for s in read_json(saved / "hello.json")["segments"] for w in s["word_times"]]
    starts = {words(word): start for word, start, _ in heard}
    given = {words(w["word"]): w for line in lines for w in line["words"]}
    for written, said in [("2", "to"), ("reed", "read"), ("everything s", "everything")]:
        assert given[written]["start"] == pytest.approx(starts[said], abs=0.1)
    # Only the model can tell that these are likely at all.
    assert given["reed"]["probability"] < 0.6 < given["words"]["probability"]


def test_align_puts_subtitles_back_in_sync(saved):
    def late(time):
        return f"00:00:{float(time[1].replace(',', '.')) * 1.04 + 8:06.3f}"

    srt = (saved / "hello.srt").read_text().replace("Hello", "<i>Hello</i>")
    Path("late.srt").write_text(re.sub(r"00:00:([\d,]+)", late, srt), newline="\r\n")
    run("align", HELLO, "late.srt", "-f", "srt")
    assert "<i>Hello</i>" in Path("hello.srt").read_text()
    for cue, expected in zip(cues_of("hello.srt"), cues_of(saved / "hello.srt"), strict=True):
        assert cue[:2] == pytest.approx(expected[:2], abs=0.2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("The quick brown fox jumps over the lazy dog.", "does not belong to this audio"),
        (f"1\n00:00:01,000 -> 00:00:02,000\n{HELLO_TEXT}\n", "text.srt: line 2: expected times"),
    ],
)
def test_align_refuses_a_wrong_text_and_writes_nothing(text, cause):
    name = "text.srt" if "->" in text else "text.txt"
    Path(name).write_text(text)
    assert cause in only_line(run("align", HELLO, name, "-f", "json", status=1).stderr)
    assert files() == [name]
