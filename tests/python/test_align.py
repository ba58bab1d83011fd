"""Model.align and Transcript.load."""

import pytest
from program import HELLO, HELLO_TEXT

import melisma


def test_a_text_a_file_and_bytes_give_the_same(model, tmp_path):
    text = HELLO_TEXT.replace("welcome ", "welcôme\n")
    (tmp_path / "talk.txt").write_text(text, encoding="utf-8-sig")
    aligned = model.align(HELLO, text=text)
    assert aligned.text == text
    assert [word.text for word in aligned.segments[0].words] == ["hello", " and", " welcôme"]
    assert 1 < aligned.segments[1].start < 2
    assert model.align(HELLO, tmp_path / "talk.txt") == aligned
    assert model.align(HELLO, text=text.encode("cp1252"), encoding="windows-1252") == aligned


def test_speech_that_the_text_lacks_is_a_warning(model):
    with pytest.warns(match="is not in the text"):
        model.align(HELLO, text="this short recording was made to test speech recognition")


def test_wrong_texts(model):
    with pytest.raises(melisma.TextError, match="does not belong"):
        model.align(HELLO, text="Something else entirely")
    with pytest.raises(FileNotFoundError):
        model.align(HELLO, "Hello and welcome")
    with pytest.raises(TypeError, match="either"):
        model.align(HELLO)


@pytest.mark.parametrize("text", [None, f"00:00:09,000 --> 00:00:20,000\n<b>{HELLO_TEXT}</b>"])
def test_what_was_saved_loads_whole(model, tmp_path, text):
    transcript = model.align(HELLO, text=text) if text else model.transcribe(HELLO)
    transcript.save(tmp_path / "talk.json", token_logprobs=True)
    assert melisma.Transcript.load(tmp_path / "talk.json") == transcript
    with pytest.raises(melisma.TextError, match="hello.flac"):
        melisma.Transcript.load(HELLO)


def test_subtitles_follow_an_edit_without_word_timestamps(model):
    transcript = model.transcribe(HELLO)
    assert transcript.segments[0].words == []
    transcript.segments[0].text = " Good day."
    with pytest.warns(match="reading speed"):
        assert "\nGood day.\n" in transcript.format("srt", max_reading_speed=5, max_cue=2)
