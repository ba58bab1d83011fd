"""The scoring, and the gate around a stand-in for the program that gives prepared transcripts."""

import json
import subprocess
from pathlib import Path

import pytest
from accuracy.recordings import Recording, TimedWord
from accuracy.scores import Score, score

GATE = Path(__file__).resolve().parents[2] / "scripts/accuracy"
STAND_IN = """#!/bin/sh
[ "$1" = devices ] && exec echo "cpu       A processor, ${ISA:-avx2}, 2 threads"
until [ "$1" = --output-dir ]; do shift; done
cp a.json "$2"
"""
SAID = "the quick brown fox jumps over the lazy dog".split()


@pytest.mark.parametrize(
    ("language", "said", "heard", "expected"),
    [
        ("en", "THE COLOUR OF TWENTY CARS", " The color of 20 cars.", Score(0, 0, 5)),
        ("en", "we went home very early", " We want home early today, too.", Score(4, 0, 5)),
        ("en", "we went home very early", " We went early.", Score(2, 2, 5)),
        ("de", "guten Morgen", "", Score(2, 2, 2)),
        ("zh", "今天 天气 很好", "今天天很好。", Score(1, 1, 6)),
        ("de,ja", "Guten Morgen. おはよう", " guten Abend おはう", Score(2, 1, 6)),
        ("none", "", " Thank you.", Score(2, 0, 0)),
    ],
)
def test_text_is_counted(language, said, heard, expected):
    assert score(Recording("a.wav", language, said), {"text": heard, "segments": []}) == expected


def transcript(words, delay=0.0):
    timed = [
        {"word": f" {word}", "start": i + delay, "end": i + 1 + delay}
        for i, word in enumerate(words)
    ]
    return {"text": " ".join(words), "segments": [{"words": timed}]}


def test_a_word_is_on_time_if_it_is_right_and_both_its_ends_are_close():
    times = [("the", 0.15, 0.85), ("quick", 1.25, 2), ("brown", 2, 2.75), ("box", 3, 4)]
    recording = Recording("a.wav", "en", "", [TimedWord(*word) for word in times])
    result = score(recording, transcript(["The,", "quick", "brown", "fox"]))
    assert (result.on_time, result.timed) == (1, 4)


@pytest.fixture
def gate(tmp_path):
    """Runs the gate on a transcript. The baseline is that of a perfect one."""
    (tmp_path / "set").mkdir()
    manifest = f"file\tlanguage\ttext\na.wav\ten\t{' '.join(SAID)}\n"
    (tmp_path / "set/manifest.tsv").write_text(manifest)
    times = "".join(f"a.wav\t{i}\t{i + 1}\t{word}\n" for i, word in enumerate(SAID))
    (tmp_path / "set/words.tsv").write_text(f"file\tstart\tend\tword\n{times}")
    program = tmp_path / "program"
    program.write_text(STAND_IN)
    program.chmod(0o755)

    def run(result, *flags):
        (tmp_path / "a.json").write_text(json.dumps(result))
        command = [GATE, "set", "--program", "program", "--baseline", "scores.json", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert run(transcript(SAID), "--record").returncode == 0
    return run


@pytest.mark.parametrize(
    ("result", "status", "verdict"),
    [
        (transcript(SAID[:-2]), 0, "ok"),
        (transcript(SAID[:-3]), 1, "WORSE: over 2 edits, over 2 deleted, under 7 on time"),
        (transcript(SAID + ["again"] * 3), 1, "WORSE: over 2 edits ("),
        (transcript(SAID, delay=0.3), 1, "WORSE: under 7 on time"),
    ],
)
def test_the_gate_fails_beyond_its_tolerance(gate, result, status, verdict):
    run = gate(result)
    assert (run.returncode, verdict in run.stdout) == (status, True), run.stdout + run.stderr


def test_an_instruction_set_is_held_to_its_own_baseline_or_else_to_any(gate, monkeypatch):
    worse = transcript(SAID[:-3])
    monkeypatch.setenv("ISA", "neon-dot")
    assert "WORSE" in gate(worse).stdout
    gate(worse, "--record")
    for isa, status in [("neon-dot", 0), ("avx2", 1), ("avx-vnni", 0)]:
        monkeypatch.setenv("ISA", isa)
        assert gate(worse).returncode == status


def test_another_model_or_manifest_is_no_pass(gate, tmp_path):
    other_model = gate(transcript(SAID), "--model", "small")
    manifest = tmp_path / "set/manifest.tsv"
    manifest.write_text(manifest.read_text().replace("dog", "cat"))
    for run in (other_model, gate(transcript(SAID))):
        assert run.returncode == 1 and "NO BASELINE" in run.stdout


def test_a_program_that_fails_is_no_pass(gate, tmp_path):
    (tmp_path / "program").write_text("#!/bin/sh\nexit 3\n")
    run = gate(transcript(SAID))
    assert run.returncode == 2 and "ended with status 3" in run.stderr
