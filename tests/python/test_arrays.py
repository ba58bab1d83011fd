"""An array is converted or refused, and never misheard."""

import numpy as np
import pytest
from program import GREETING_TEXT, ffmpeg, words

import melisma
from melisma.faster_whisper import decode_audio


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def stereo(samples):
    return np.stack([samples, samples], axis=1)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x.astype(np.float64),
        lambda x: x.astype(">f4"),
        lambda x: (x * 32768).astype(np.int16),
        lambda x: (x * 32768).astype(">i2"),
        lambda x: x[:, None],
        lambda x: x[None, :],
        lambda x: x[::-1].copy()[::-1],
        lambda x: stereo(x)[:, 0],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1),
        stereo,
        lambda x: stereo(x).T.copy(),
        lambda x: (stereo(x) * 32768).astype(np.int16),
        lambda x: x.tolist(),
        lambda x: x.data,
        OnlyDLPack,
    ],
)
def test_the_model_hears_the_same_samples(greeting_samples, disguise):
    np.testing.assert_array_equal(decode_audio(disguise(greeting_samples)), greeting_samples)


@pytest.mark.parametrize("rate", [22050, 48000])
def test_another_rate_is_heard_as_its_file_is(model, greeting_wav, tmp_path, rate):
    file = tmp_path / "resampled.wav"
    ffmpeg("-i", greeting_wav, "-ar", str(rate), "-ac", "2", "-c:a", "pcm_f32le", file)
    frames = np.frombuffer(ffmpeg("-i", file, "-f", "f32le", "-"), np.float32).reshape(-1, 2)
    transcript = model.transcribe(frames, sample_rate=rate)
    assert words(transcript.text) == GREETING_TEXT
    assert transcript == model.transcribe(file)


def test_channels_that_cancel_are_still_heard(greeting_samples):
    with pytest.warns(UserWarning, match="the array given: its two channels cancel"):
        heard = decode_audio(stereo(greeting_samples) * [1, -1])
    np.testing.assert_array_equal(heard, greeting_samples)


def test_loud_stereo_is_not_clipped(greeting_samples):
    full_scale = greeting_samples / np.abs(greeting_samples).max()
    np.testing.assert_allclose(decode_audio(stereo(full_scale * 3)), full_scale, atol=2 / 32768)


@pytest.mark.parametrize("shape", [(0,), (0, 2), (1,), (1, 2)])
def test_next_to_nothing_has_no_text(model, shape):
    assert model.transcribe(np.zeros(shape)).text == ""


@pytest.mark.parametrize(
    ("audio", "error", "message"),
    [
        (np.array([0, 0, np.nan]), melisma.AudioError, "sample 2 is nan"),
        (np.array([[0, 0], [0, -np.inf], [0, 0]]), melisma.AudioError, "sample 1 is -inf"),
        (np.array([0, -9000.0]), melisma.AudioError, "reaches 9000.* 32768"),
        (np.zeros(9, np.int32), melisma.AudioError, "is int32"),
        (np.zeros(9, np.uint8), melisma.AudioError, "is uint8"),
        (np.zeros(9, np.complex64), melisma.AudioError, "is complex64"),
        (np.zeros((80, 3000)), melisma.AudioError, r"shape \(80, 3000\)"),
        (np.zeros((1, 2, 900)), melisma.AudioError, r"shape \(1, 2, 900\)"),
        ([np.zeros(900), np.zeros(900)], TypeError, "transcribe_many"),
        (["a.wav", "b.wav"], TypeError, "transcribe_many"),
        ((44100, np.zeros(900)), TypeError, "sample_rate="),
        (7, TypeError, "got int"),
    ],
)
def test_refusals(model, audio, error, message):
    with pytest.raises(error, match=message):
        model.transcribe(audio)


def test_wrong_rates(model, greeting_wav):
    for rate in (0, 44.1, 22050.5, float("nan")):
        with pytest.raises(ValueError, match="sample_rate: expected whole hertz"):
            model.transcribe(np.zeros(900), sample_rate=rate)
    with pytest.raises(TypeError, match="a file states its own rate"):
        model.transcribe(greeting_wav, sample_rate=8000)
