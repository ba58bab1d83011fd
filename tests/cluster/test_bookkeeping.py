"""The parts of the Ray stage and command that need no Ray."""

import json
import os
import sys
from pathlib import Path

import pytest

from melisma._ray.command import _parser, main
from melisma._ray.inputs import find_files, read_list
from melisma._ray.ledger import Ledger
from melisma._ray.results import open_results


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(path, error=None):
    return {"error": error, "path": path}


def run(paths, *rows):
    with open_results("rows.jsonl", paths) as results:
        results.add(rows)
        return results.remaining


def stored():
    return [json.loads(line) for line in Path("rows.jsonl").read_bytes().splitlines()]


def test_a_rerun_redoes_only_its_own_failures_and_new_files():
    odd = os.fsdecode(b"caf\xe9\n\xe2\x80\xa8")
    run([odd, "bad", "other"], row(odd), row("bad", "unreadable"), row("other", "unreadable"))
    assert run([odd, "bad", "new"], row("new"), row("bad")) == ["bad", "new"]
    assert stored() == [row(odd), row("other", "unreadable"), row("new"), row("bad")]
    assert os.listdir() == ["rows.jsonl"]


def test_a_row_cut_off_anywhere_is_done_again():
    run(["a", "é"], row("a"), row("é"))
    whole = Path("rows.jsonl").read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole) - 1):
        Path("rows.jsonl").write_bytes(whole[:length])
        assert run(["a", "é"], row("é")) == ["é"]
        assert stored() == [row("a"), row("é")]


def test_rows_saved_by_an_editor_are_kept():
    Path("rows.jsonl").write_text(f"\ufeff{json.dumps(row('a'))}\r\n\r\n{json.dumps(row('b'))}")
    assert run(["a", "b", "c"], row("c")) == ["c"]
    assert stored() == [row("a"), row("b"), row("c")]


@pytest.mark.parametrize("content", [b"my notes", b'{"path": "a"}\n', b"[1]\n", b"RIFF\xff\x00"])
def test_another_file_is_left_as_it_is(content):
    Path("rows.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match="rows.jsonl: line 1 is not a row"):
        run(["a"])
    assert Path("rows.jsonl").read_bytes() == content
    assert os.listdir() == ["rows.jsonl"]


def test_two_runs_cannot_share_a_file():
    with open_results("rows.jsonl", ["a"]) as results:
        with pytest.raises(ValueError, match="another run"):
            run(["a"])
        results.add([row("a")])
    assert stored() == [row("a")]


def test_a_file_is_found_once_however_it_is_named():
    os.makedirs("audio/deep")
    os.mkdir("empty")
    os.symlink("audio", "link")
    for name in ["a.WAV", "deep/b.mp3", ".hidden.wav", "notes.txt"]:
        Path("audio", name).touch()
    failures = []
    found = find_files(["link", "audio/./a.WAV", "audio", "absent", "-", "empty"], failures.append)
    assert found == list(map(os.path.abspath, ["audio/a.WAV", "audio/deep/b.mp3", "absent", "-"]))
    assert failures == [f"{os.path.abspath('empty')}: no audio or video files in this folder"]


def test_a_list_is_read_as_windows_saves_it():
    Path("list.txt").write_bytes("a b.wav\r\n\r\nzoë.mp3".encode("utf-8-sig"))
    assert read_list("list.txt") == ["a b.wav", "zoë.mp3"]
    Path("list.txt").write_bytes("a.wav".encode("utf-16"))
    with pytest.raises(ValueError, match="list.txt: is not a list of files in UTF-8"):
        read_list("list.txt")


def test_only_a_restart_counts_as_a_death():
    ledger = Ledger()
    ledger.hold("one", ["a", "b"])
    ledger.hold("two", ["a", "c"])
    assert ledger.deaths(["a", "b", "c"]) == [0, 0, 0]
    ledger.start("one")
    ledger.start("one")
    assert ledger.deaths(["a", "b", "c"]) == [1, 1, 0]
    ledger.hold("one", ["b"])
    ledger.release("one")
    assert ledger.deaths(["a", "b"]) == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a file, a folder or --files-from"),
        (["a.wav", "--options", "[]"], "argument --options: invalid json_object value: '[]'"),
        (["a.wav"], "Ray is not installed: pip install 'melisma[ray]'"),
    ],
)
def test_a_wrong_call_is_one_line(arguments, message, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(sys, "argv", ["melisma-ray", "-o", "rows.jsonl", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert capsys.readouterr().err == f"melisma-ray: {message}\n"
    assert os.listdir() == []


def test_flags_become_the_options_of_the_same_names():
    flags = "-o rows --audio-track all --channels split --language pt-BR,en".split()
    expected = {"audio_track": "all", "channels": "split", "language": ["pt-BR", "en"]}
    assert expected.items() <= vars(_parser().parse_args(flags)).items()
