"""Other people's programs on the stand-in for faster-whisper. See scripts/checks/python-clients."""

import asyncio
import importlib.util
import json
import subprocess
import sys

import pytest
import stable_whisper
from program import GREETING_TEXT, HELLO, HELLO_TEXT, PATIENCE, wait_until, words
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info

from melisma._model import fetch


def test_the_real_one_is_absent():
    assert importlib.util.find_spec("faster_whisper") is None


async def ask(uri, *messages):
    async with AsyncClient.from_uri(uri) as client:
        for message in messages:
            await client.write_event(message.event())
        return await asyncio.wait_for(client.read_event(), PATIENCE)


@pytest.mark.parametrize(
    "flags", [["--model=tiny-int8"], ["--model=tiny", "--vad-filter", "--initial-prompt=Hi."]]
)
def test_wyoming_describes_itself_and_transcribes(flags, hello_pcm, tmp_path):
    cache = fetch("tiny", None, False).parents[2]
    socket = tmp_path / "socket"
    uri = f"unix://{socket}"
    command = [sys.executable, "-m", "wyoming_faster_whisper", f"--uri={uri}", "--cpu-threads=1"]
    command += ["--stt-library=faster-whisper", f"--data-dir={cache}", *flags]
    with subprocess.Popen(command) as server:
        try:
            wait_until(lambda: socket.exists() or server.poll() is not None)
            info = Info.from_event(asyncio.run(ask(uri, Describe())))
            assert {"en", "de", "yue"} <= set(info.asr[0].models[0].languages)
            form = {"rate": 16_000, "width": 2, "channels": 1}
            speech = AudioStart(**form), AudioChunk(**form, audio=hello_pcm.tobytes()), AudioStop()
            reply = asyncio.run(ask(uri, Transcribe(language="en"), *speech))
            assert words(Transcript.from_event(reply).text) == HELLO_TEXT
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def stable():
    return stable_whisper.load_faster_whisper("tiny", device="cpu", cpu_threads=1)


@pytest.mark.parametrize("options", [{}, {"batch_size": 4}, {"only_voice_freq": True}])
def test_stable_ts_times_the_words_of_a_file(stable, options):
    result = stable.transcribe(str(HELLO), **options)
    assert words(result.text) == HELLO_TEXT
    assert len(result.segments) > 1 and 9 < result.all_words()[-1].end < 10.4
    assert "-->" in result.to_srt_vtt()


def test_stable_ts_takes_an_array_and_bytes(stable, greeting_samples, greeting_wav):
    for audio in (greeting_samples, greeting_wav.read_bytes()):
        assert words(stable.transcribe(audio, verbose=True).text) == GREETING_TEXT


def test_the_command_of_stable_ts_passes_its_options_on(greeting_wav, tmp_path):
    output = tmp_path / "greeting.json"
    flags = ["--faster_whisper", "--model=tiny", "--device=cpu", "--language=en", "-o", output]
    command = [sys.executable, "-m", "stable_whisper", greeting_wav, *flags, "--temperature=0.1"]
    subprocess.run(command, check=True, timeout=PATIENCE)
    result = json.loads(output.read_text())
    assert (words(result["text"]), result["segments"][0]["temperature"]) == (GREETING_TEXT, 0.1)
