"""Wrong calls exit with 2 and failures with 1, each with one line that names the thing."""

import os
import resource
import shlex
import shutil
from pathlib import Path

import pytest
from program import (
    GREETING_TEXT,
    HELLO,
    ffmpeg,
    files,
    heard,
    melisma,
    only_line,
    transcribe,
    words,
)

WRONG_FLAGS = {
    "--no-such-flag": "--no-such-flag",
    "--lang en": "did you mean --language?",
    "--no-model": "--no-model",
    "--language": "--language: 1 required",
    "--initial-prompt --stats": "--initial-prompt: expected a value, not --stats",
    "--language Klingon": "Klingon",
    "--model bsae": "bsae",
    "--device abacus": "abacus",
    "--task summarise": "--task: expected one of transcribe, translate, not 'summarise'",
    "--precision int3": "int3",
    "--precision int8 --fp16 False": "not both",
    "-f doc": "doc",
    "-f ''": "--output-format",
    "-o ''": "--output-dir",
    "--beam-size 0": "--beam-size",
    "--beam-size 2.5": "2.5",
    "--beam-size 99999999999": "99999999999",
    "--batch-size 257": "from 0 to 256",
    "--threads -1": "--threads",
    "--seed -1": "--seed",
    "--temperature nan": "nan",
    "--temperature -1": "temperature",
    "--temperature 0,": "--temperature",
    "--temperature_increment_on_fallback 0": "increment",
    "--temperature 0,1 --temperature_increment_on_fallback 0.2": "give one --temperature",
    "--clip-timestamps 5,2": "clip",
    "--clip-timestamps 1:30": "1:30",
    "--vad-threshold 2": "threshold",
    "--word-timestamps=maybe": "maybe",
    "--min-cue 3 --max-cue 2 -f srt": "min cue: 3 is over the max cue, 2",
    "--hallucination-silence-threshold 2": "word",
    "--mode batched --condition-on-previous-text": "sequential",
    "--mode sequential --fold-padding on": "batched",
    "--no-vad=False": "no-vad",
    "--fold-padding True": "auto, on, off",
    "--skip-existing": "--output-dir",
}


@pytest.mark.parametrize("flags", WRONG_FLAGS)
def test_a_wrong_flag_is_refused_before_any_download(flags, broken_hub):
    result = transcribe(HELLO, *shlex.split(flags), status=2)
    assert WRONG_FLAGS[flags] in only_line(result.stderr)
    assert (result.stdout, broken_hub, files()) == ("", [], [])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("", "no command"),
        ("talk.mp3", "unknown command 'talk.mp3'"),
        ("transcribe", "no INPUT"),
        ("pull", "no MODEL"),
        ("devices all", "unexpected argument 'all'"),
    ],
)
def test_a_wrong_command(call, expected):
    result = melisma(*call.split())
    assert result.returncode == 2
    assert expected in only_line(result.stderr)


def test_what_the_model_cannot_do_is_one_wrong_call(greeting):
    result = transcribe(HELLO, greeting, "--language", "yue", status=2)
    assert "yue" in only_line(result.stderr)


def test_each_bad_input_gets_a_line_and_the_others_are_done(greeting):
    Path("empty.wav").touch()
    Path("cut.wav").write_bytes(greeting.read_bytes()[:40])
    Path("notes.mp3").write_text("Not a recording.\n" * 50)
    Path("nothing").mkdir()
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:d=0.1", "-c:v", "mpeg4", "mute.mp4")
    causes = {
        "missing.wav": "No such file",
        "empty.wav": "empty",
        "cut.wav": "cut off",
        "notes.mp3": "not audio",
        "nothing": "no audio or video files",
        "mute.mp4": "no audio",
    }
    result = transcribe(*causes, greeting, "-f", "txt", "-o", "out", "--quiet", status=1)
    lines = [line.split(": ", 2) for line in result.stderr.splitlines()]
    assert sorted(name for _, name, _ in lines) == sorted(causes)
    for _, name, cause in lines:
        assert causes[name] in cause
    assert files("out") == ["greeting.txt"]
    assert words(Path("out/greeting.txt").read_text()) == GREETING_TEXT


def test_a_missing_input_downloads_nothing_and_its_name_stays_on_one_line(broken_hub):
    result = transcribe(b"two\nlines \xff.wav", status=1)
    assert "two lines \ufffd.wav: No such file" in only_line(result.stderr)
    assert broken_hub == []


def test_offline_asks_the_hub_for_nothing(broken_hub):
    assert "not in the cache" in only_line(transcribe(HELLO, "--offline", status=1).stderr)
    assert broken_hub == []


def test_audio_damaged_part_way_gives_what_can_be_read():
    whole = HELLO.read_bytes()
    Path("half.flac").write_bytes(whole[: len(whole) // 2])
    result = transcribe("half.flac")
    assert heard(result.stdout).startswith(GREETING_TEXT)
    assert only_line(result.stderr).startswith("melisma: warning: half.flac: ")


@pytest.mark.parametrize("damage", ["cut off", "foreign", "no weights"])
def test_a_damaged_model(damage, tiny):
    shutil.copytree(tiny, "broken", ignore=shutil.ignore_patterns("*.safetensors", "*.bin"))
    if damage != "no weights":
        with Path(tiny, "model.safetensors").open("rb") as weights:
            Path("broken/model.safetensors").write_bytes(weights.read(100_000))
    if damage == "foreign":
        Path("broken/config.json").write_text('{"model_type": "bert"}')
    assert "broken" in only_line(transcribe(HELLO, "--model", "broken", status=1).stderr)


@pytest.mark.parametrize("call", [["pull", "tiny"], ["transcribe", HELLO, "--model", "tiny"]])
def test_a_failed_download(call, broken_hub):
    result = melisma(*call)
    assert result.returncode == 1
    assert "whisper-tiny" in only_line(result.stderr)
    assert broken_hub != []


def test_a_file_in_place_of_the_output_folder_is_found_before_the_work(broken_hub):
    Path("taken").touch()
    assert "taken" in only_line(transcribe(HELLO, "-o", "taken", status=1).stderr)
    assert broken_hub == []


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any folder")
def test_a_read_only_output_folder_is_found_before_the_work(broken_hub):
    Path("locked").mkdir(mode=0o555)
    assert "Permission denied" in only_line(transcribe(HELLO, "-o", "locked", status=1).stderr)
    assert broken_hub == []


def test_a_result_that_does_not_fit_leaves_no_part_behind(greeting):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = transcribe(greeting, "-f", "txt,json", preexec_fn=limit_file_size, status=1)
    assert "greeting.json: File too large" in only_line(result.stderr)
    assert files() == ["greeting.txt"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_full_standard_output(greeting):
    with Path("/dev/full").open("w") as full:
        result = transcribe(greeting, stdout=full, status=1)
    assert "standard output: No space left" in only_line(result.stderr)
