"""What is written by hand, or written out, agrees with the tables of options and of fields."""

import dataclasses
import inspect
import json
import re
import runpy

import pytest
from program import ROOT
from program import melisma as run_program

import melisma
from melisma import _native

SCRIPT = runpy.run_path(str(ROOT / "scripts/write_options.py"))
LOADING = [SCRIPT["Row"](*row) for row in _native.loading_options()]
HEARING = [SCRIPT["Row"](*row) for row in _native.audio_options() + _native.transcribe_options()]
WRITING = [SCRIPT["Row"](*row) for row in _native.writer_options()]
RECORDS = [(melisma.Word, _native.word_fields()), (melisma.Segment, _native.segment_fields())]


def test_the_manual_and_the_typed_keywords_are_up_to_date():
    for path, expected in SCRIPT["documents"]().items():
        advice = f"{path} differs from the table: run .venv/bin/python scripts/write_options.py"
        assert path.read_text(encoding="utf-8") == expected, advice


def test_each_option_has_one_name_and_a_flag_that_shows_its_help():
    rows = LOADING + HEARING + WRITING
    assert len({row.name for row in rows}) == len(rows)
    shown = " ".join(run_program("transcribe", "--help").stdout.split())
    for row in rows:
        assert " ".join(f"--{row.name.replace('_', '-')} {row.placeholder}".split()) in shown
        assert row.help in shown


def test_a_model_takes_the_options_of_loading_with_their_defaults():
    _, *parameters = inspect.signature(melisma.Model).parameters.values()
    assert {each.name: each.default or None for each in parameters} == {
        row.name: row.default or None for row in LOADING
    }


@pytest.mark.parametrize("row", HEARING, ids=lambda row: row.name)
def test_each_keyword_takes_its_default_and_nothing_of_another_type(model, row):
    model.transcribe_many([], **{row.name: row.default})
    with pytest.raises(TypeError, match=f"^{row.name}: expected .*, got <object"):
        model.transcribe_many([], **{row.name: object()})


@pytest.mark.parametrize(("record", "names"), RECORDS)
def test_the_dataclass_and_the_c_struct_have_every_field(record, names):
    assert {field.name for field in dataclasses.fields(record)} - {"original"} == set(names)
    in_c = set(names) - {"word_times", "cue"}  # Only the writers read these.
    header = re.sub(r"/\*[\s\S]*?\*/", "", (ROOT / "include/melisma/melisma.h").read_text())
    members = re.search(rf"struct melisma_{record.__name__.lower()} {{([^}}]*)}}", header)[1]
    assert set(re.findall(r"(\w+);", members)) - {"word_count", "token_count"} == in_c


def test_json_has_every_field():
    word = melisma.Word(" Hi", 0, 1, 0.5, "Ann")
    segment = melisma.Segment(0, 1, " Hi", [word], 0, [7], [-1], 0, 0, 0, 0, "en", 0, 1)
    segment.speaker, segment.confidence, segment.cue = "Ann", 1, melisma.WrittenCue("srt", "Hi")
    segment.word_times = [(" Hi", 0, 1)]
    transcript = melisma.Transcript(" Hi", "en", 1, 1, [segment], True)
    (written,) = json.loads(transcript.format("json", token_logprobs=True))["segments"]
    assert list(written) == ["id", *_native.segment_fields()]
    assert list(written["words"][0]) == ["word", *_native.word_fields()[1:]]
