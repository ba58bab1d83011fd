"""Which files are written, and under what names. Most inputs here are empty, to be quick."""

import os
import re
import shutil
from pathlib import Path

import pytest
from program import GREETING_TEXT, HELLO, HELLO_TEXT, files, transcribe, words, write_wav

FORMATS = ["json", "srt", "tsv", "txt", "vtt"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-f srt", ["talk.v2.srt"]),
        ("-f srt,txt -f json", ["talk.v2.json", "talk.v2.srt", "talk.v2.txt"]),
        ("-o new/deep", [f"new/deep/talk.v2.{extension}" for extension in FORMATS]),
    ],
)
def test_formats_and_folder(flags, expected):
    transcribe(write_wav("x/talk.v2.wav"), *flags.split())
    assert files() == [*expected, "x/talk.v2.wav"]


def test_a_folder_is_searched_and_its_layout_kept():
    for name in ["b.wav", "a/z.WAV", "a/deep/b.wav", ".hidden.wav", ".trash/c.wav", "notes.doc"]:
        write_wav(f"in/{name}")
    write_wav("elsewhere/d.wav")
    Path("in/a/loop").symlink_to("..")
    Path("in/linked").symlink_to("../elsewhere")
    os.mkfifo("in/pipe.wav")
    transcribe("in/", "./in/b.wav", "-f", "txt", "-o", "out")
    assert files("out") == ["a/deep/b.txt", "a/z.txt", "b.txt", "linked/d.txt"]


def test_a_folder_is_taken_in_sorted_order(greeting):
    Path("in/b").mkdir(parents=True)
    for name in ["c.wav", "a.wav", "b/x.wav"]:
        shutil.copy(greeting, f"in/{name}")
    headings = [line for line in transcribe("in").stdout.splitlines() if line.startswith("==>")]
    assert headings == ["==> in/a.wav <==", "==> in/b/x.wav <==", "==> in/c.wav <=="]


def test_inputs_with_one_stem_each_keep_their_own_words(greeting):
    shutil.copy(greeting, "talk.wav")
    shutil.copy(HELLO, "talk.flac")
    transcribe("talk.wav", "talk.flac", "-f", "txt", "-o", "out")
    assert words(Path("out/talk.wav.txt").read_text()) == GREETING_TEXT
    assert words(Path("out/talk.flac.txt").read_text()) == HELLO_TEXT


def test_names_grow_only_as_far_as_they_must_in_any_order():
    results = {
        "x/alone.wav": "alone.txt",
        "x/a.wav": "x/a.txt",
        "y/a.wav": "y/a.txt",
        "p/q/b.wav": "p/q/b.txt",
        "r/q/b.wav": "r/q/b.txt",
        "c.wav": "c.wav.txt",  # Its longer name is the first choice of the third of these.
        "c.mp3": "c.mp3.txt",
        "c.wav.ogg": "c.wav.ogg.txt",
        "[1,2]": "[1,2].txt",
    }
    inputs = [write_wav(name) for name in results]
    transcribe(*inputs, "-f", "txt", "-o", "forwards")
    transcribe(*reversed(inputs), "-f", "txt", "-o", "backwards")
    assert files("forwards") == files("backwards") == sorted(results.values())


def test_names_that_differ_only_in_case_are_numbered():
    if write_wav("in/Take.wav").with_name("take.wav").exists():
        pytest.skip("this file system ignores case")
    write_wav("in/take.wav")
    transcribe("in", "-f", "txt", "-o", "out")
    assert files("out") == ["Take.txt", "take-2.txt"]


def test_no_result_replaces_an_input():
    before = write_wav("odd.json").read_bytes()
    write_wav("other.txt")
    Path("link.wav").symlink_to("other.txt")
    write_wav("x/other.wav")
    transcribe("odd.json", "link.wav", "x/other.wav", "-f", "txt,json")
    assert Path("odd.json").read_bytes() == Path("other.txt").read_bytes() == before
    assert {"odd.json.json", "link.txt", "other.wav.txt"} < set(files())


def test_skip_existing_does_only_what_is_unfinished():
    for name in ["done.wav", "half.wav", "half.mp3", "new.wav"]:
        write_wav(f"in/{name}")
    Path("out").mkdir()
    finished = ["done.txt", "done.vtt", "half.mp3.txt", "half.mp3.vtt"]
    for name in [*finished, "half.wav.txt"]:
        Path("out", name).write_text("earlier")
    transcribe("in", "-f", "txt,vtt", "-o", "out", "--skip-existing")
    assert files("out") == [*finished, "half.wav.txt", "half.wav.vtt", "new.txt", "new.vtt"]
    assert [name for name in files("out") if Path("out", name).read_text() == "earlier"] == finished


def test_a_finished_job_needs_no_model(broken_hub):
    write_wav("talk.wav")
    Path("talk.txt").touch()
    transcribe("talk.wav", "-f", "txt", "--skip-existing")
    assert broken_hub == []


def test_skip_existing_redoes_an_input_that_is_newer_than_any_result():
    times = {"older": (999, 1001), "same": (1000, 1000), "between": (1001, 1002)}
    for name, (of_input, of_vtt) in times.items():
        write_wav(f"in/{name}.wav")
        Path(f"{name}.txt").write_text("earlier")
        Path(f"{name}.vtt").write_text("earlier")
        for path, time in {
            f"in/{name}.wav": of_input,
            f"{name}.txt": 1000,
            f"{name}.vtt": of_vtt,
        }.items():
            os.utime(path, (time, time))
    transcribe("in", "-f", "txt,vtt", "--skip-existing")
    assert [name for name in times if Path(f"{name}.vtt").read_text() != "earlier"] == ["between"]


def test_a_job_of_several_files_ends_with_its_totals():
    def totals(*arguments, status):
        lines = transcribe(*arguments, "-f", "txt", "--skip-existing", status=status).stderr
        return re.fullmatch(r"(.*) in \d+\.\d s", lines.splitlines()[-1])[1]

    for name in ["a", "b", "c"]:
        write_wav(f"in/{name}.wav", bytes(16_000))
    Path("c.txt").touch()
    Path("bad.wav").write_text("no audio")
    first = totals("in", "bad.wav", "missing.wav", "--stats", status=1)
    assert first == "2 done, 1 skipped, 2 failed: 1.0 s of audio"
    assert totals("in", status=0) == "0 done, 3 skipped, 0 failed: 0.0 s of audio"
    assert transcribe("in", "--quiet").stderr == transcribe("in/a.wav").stderr == ""
