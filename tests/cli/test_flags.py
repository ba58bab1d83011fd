"""Flags as people type them, and the effect of each on the result."""

import re
import shlex
from fnmatch import fnmatch
from pathlib import Path

import pytest
from program import (
    GREETING_TEXT,
    HELLO,
    ROOT,
    files,
    heard,
    melisma,
    only_line,
    read_json,
    transcribe,
    words,
    write_wav,
)

EVERY_WHISPER_FLAG = """
    --device cpu --fp16 False --threads 0 --verbose False -o out -f all --task transcribe
    --language English --temperature 0 --best_of 5 --beam_size 2 --patience 1 --length_penalty 1
    --suppress_tokens -1 --initial_prompt "- A greeting." --carry_initial_prompt False
    --condition_on_previous_text True --temperature_increment_on_fallback 0.2
    --compression_ratio_threshold 2.4 --logprob_threshold -1.0 --no_speech_threshold 0.6
    --word_timestamps True --prepend_punctuations "([{-" --append_punctuations ".,!?"
    --highlight_words True --max_line_width 10 --max_line_count 2 --max_words_per_line None
    --clip_timestamps 0 --hallucination_silence_threshold 2
"""
EVERY_NONE = """
    --language None --best_of None --beam_size None --patience None --length_penalty None
    --temperature_increment_on_fallback None --compression_ratio_threshold None --threads None
    --logprob_threshold None --no_speech_threshold None --max_line_width None
    --max_line_count None --hallucination_silence_threshold None --highlight_words False
    --condition_on_previous_text False --suppress_tokens= --initial_prompt ""
"""


def result_of(audio, flags):
    transcribe(audio, "-f", "json", *shlex.split(flags))
    return read_json(Path(audio).stem + ".json")


def without_a_model(*flags, kind="srt", status=0):
    """A call that finds its result there already, and so only reads its flags."""
    write_wav("a.wav")
    Path(f"a.{kind}").touch()
    return transcribe("-f", kind, "--skip-existing", *flags, "a.wav", status=status)


def test_every_flag_of_the_whisper_command(greeting, tiny, broken_hub):
    cache = Path(tiny).parents[2]
    result = transcribe("--model_dir", cache, *shlex.split(EVERY_WHISPER_FLAG), greeting)
    assert (result.stdout, result.stderr, broken_hub) == ("", "", [])
    assert len(files("out")) == 5
    assert words(read_json("out/greeting.json")["text"]) == GREETING_TEXT
    assert re.search(r"<u>Hello,?</u> and\n[wW]elcome", Path("out/greeting.srt").read_text())


def test_none_wherever_the_whisper_command_takes_it(greeting):
    assert heard(transcribe(greeting, *shlex.split(EVERY_NONE)).stdout) == GREETING_TEXT


@pytest.mark.parametrize(
    ("flags", "timed"),
    [
        ("--word-timestamps", True),
        ("--word_timestamps=true", True),
        ("--word_timestamps False", False),
        ("--word-timestamps --no-word-timestamps", False),
        ("--word_timestamps --no-word_timestamps", False),
        ("--no_word_timestamps --word-timestamps TRUE", True),
    ],
)
def test_a_switch_never_swallows_the_file_after_it(flags, timed):
    result = without_a_model("--mode=sequential", "--append-punctuations=.", *flags.split())
    assert ("without --word-timestamps" not in result.stderr) == timed


@pytest.mark.parametrize(
    "flags",
    ["-fvtt", "-f=vtt", "--output_format=vtt", "--prefix= -f vtt", "--prefix -q -f vtt", "-qf vtt"],
)
def test_the_ways_to_give_a_value(flags):
    write_wav("a.wav")
    Path("a.vtt").touch()
    transcribe(*flags.split(), "a.wav", "--skip-existing")
    assert files() == ["a.vtt", "a.wav"]


def test_names_that_look_like_flags_follow_two_dashes():
    transcribe("-f", "txt", "--quiet", "--", write_wav("True"), write_wav("--beam_size.wav"))
    assert files() == ["--beam_size.txt", "--beam_size.wav", "True", "True.txt"]


def test_a_language_by_name_or_from_candidates(greeting):
    quick = "--temperature 0 --max-window-tokens 8"
    assert result_of(greeting, f"--language German {quick}")["language"] == "de"
    assert result_of(greeting, f"--language ja,English {quick}")["language"] == "en"


@pytest.mark.parametrize("mode", ["batched", "sequential"])
def test_clips_limit_what_is_heard(mode):
    result = result_of(HELLO, f"--mode {mode} --clip_timestamps 0,1.75,60,70")
    assert words(result["text"]) == GREETING_TEXT


def test_the_increment_falls_back_and_one_temperature_does_not(greeting):
    always_fail = "--logprob-threshold 0 --no-speech-threshold None --max-window-tokens 8"

    def last_temperature(flags):
        result = result_of(greeting, f"--language en --mode sequential {always_fail} {flags}")
        return result["segments"][0]["temperature"]

    assert last_temperature("--temperature 0") == 0
    assert last_temperature("--temperature 0.1 --temperature_increment_on_fallback 0.5") == 0.6


def test_suppressed_tokens_are_not_chosen(greeting):
    def tokens(flags):
        segments = result_of(greeting, f"--language en --temperature 0 {flags}")["segments"]
        return [token for segment in segments for token in segment["tokens"]]

    space_and = 293
    assert space_and in tokens("")
    assert space_and not in tokens(f"--suppress_tokens=-1,{space_and}")


@pytest.mark.parametrize("flag", ["--initial-prompt", "--mode sequential --hotwords", "--prefix"])
def test_text_given_to_the_model_changes_its_scores(flag, greeting):
    def result(text):
        return result_of(greeting, f"--language en --temperature 0 {flag} {text}")

    assert result("Hello") != result("Goodbye")


def test_token_logprobs(greeting):
    (segment,) = result_of(greeting, "--token-logprobs")["segments"]
    assert len(segment["token_logprobs"]) == len(segment["tokens"])
    assert -10 < min(segment["token_logprobs"]) < 0


@pytest.mark.parametrize(
    "flags",
    [
        "--highlight-words --word-timestamps",
        "--max-line-count 2 --layout segments",
        "--token-logprobs",
        "--patience 2",
        "--length-penalty 1",
        "--beam-size 2 --temperature 0.5",
        "--best-of 2 --temperature 0",
        "--carry-initial-prompt",
        "--vad-padding 1 --mode sequential",
        "--vad-exit-threshold 0.1 --no-vad",
        "--append-punctuations . --mode sequential",
    ],
)
def test_a_flag_without_effect_is_warned_of_even_when_quiet(flags):
    result = without_a_model("-q", *flags.split(), kind="srt" if "count" in flags else "txt")
    named = re.search(r"warning: (?:a )?(\S+) (?:flag )?has no effect", only_line(result.stderr))
    assert fnmatch(flags.split()[0], named[1])


def test_stats_without_segments():
    result = transcribe(HELLO, "--quiet", "--stats")
    assert result.stdout == ""
    times = dict(re.findall(r"^([a-z -]+?) +(\d+\.\d{3}) s$", result.stderr, re.MULTILINE))
    assert all(float(times[stage]) > 0 for stage in ["model load", "encoder", "decoder", "total"])
    speed = re.search(r"^10\.3 s of audio at ([\d.]+)x real time$", result.stderr, re.MULTILINE)
    assert float(speed[1]) == pytest.approx(10.285 / float(times["total"]), rel=0.02, abs=0.06)


def test_version_and_devices():
    assert re.fullmatch(r"melisma \d+\.\d+\.\d+\n", melisma("--version").stdout)
    assert re.search(r"^cpu +\S", melisma("devices").stdout, re.MULTILINE)


@pytest.mark.parametrize("command", ["transcribe", "pull"])
def test_the_manual_has_every_flag(command):
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    flags = re.findall(r"^  (?:-\w,)?(--[\w-]+)", melisma(command, "--help").stdout, re.MULTILINE)
    assert "--model-dir" in flags
    assert [flag for flag in flags if not re.search(f"{flag}[` ]", manual)] == []
