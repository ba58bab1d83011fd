"""Speakers, in Python."""

import pickle

import pytest
from conversation import CAMPPLUS, MARKUP_NAME, conversation, needs_campplus, order, robot, wav

import melisma

pytestmark = needs_campplus


def test_speakers_are_found_named_and_renamed(tmp_path):
    (tmp_path / "robot.wav").write_bytes(wav(robot(2)))
    model = melisma.Model("tiny", "cpu", speaker_model=CAMPPLUS)
    voice = [f"Robo={tmp_path / 'robot.wav'}"]
    transcript = model.transcribe(conversation(), diarize=True, voice=voice, word_timestamps=True)
    assert order(turn.speaker for turn in transcript.turns) == ["Robo", "Speaker 1"] * 2
    assert pickle.loads(pickle.dumps(transcript)) == transcript

    transcript.rename_speakers({"Robo": MARKUP_NAME + "\n"})
    assert transcript.segments[0].words[0].speaker == MARKUP_NAME + "\n"
    assert transcript.format("tsv").splitlines()[1].endswith("\t\u2060" + MARKUP_NAME)
    assert len(transcript.format("rttm").splitlines()) == len(transcript.turns)


def test_rttm_needs_speakers(model, greeting_samples):
    with pytest.raises(ValueError, match="diarize"):
        model.transcribe(greeting_samples).format("rttm")
