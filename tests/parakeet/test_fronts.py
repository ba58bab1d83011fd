"""The command, Python and the server with a model that has no language, prompt or temperature."""

import json

import pytest
from program import HELLO, files, only_line, read_json, transcribe
from serving import error_of, form, serving

import melisma


def test_the_command_writes_every_format_and_claims_no_language(network):
    flags = "--precision f32 --vad false --logprob-threshold None --word-timestamps -f all".split()
    result = transcribe(network.audio, "--model", network.folder, *flags)
    assert result.stderr == ""
    assert files() == [f"notes.{kind}" for kind in ("json", "srt", "tsv", "txt", "vtt")]
    written = read_json("notes.json")
    assert [
        token for segment in written["segments"] for token in segment["tokens"]
    ] == network.tokens
    assert written["language"] == ""
    words = [word for segment in written["segments"] for word in segment["words"]]
    assert "".join(word["word"] for word in words) == written["text"]
    assert all(0 < word["probability"] < 1 and word["start"] < word["end"] for word in words)


@pytest.mark.parametrize("flag", ["--task=translate", "--beam-size=5", "--mode=sequential"])
def test_the_command_names_a_model_that_can(network, flag):
    result = transcribe(network.audio, "--model", network.folder, flag, status=2)
    assert "large-v3" in only_line(result.stderr)


def test_python_gives_the_same_from_an_array_and_a_stream(network):
    model = melisma.Model(network.folder, "cpu", precision="f32")
    options = {"vad": False, "logprob_threshold": None}
    transcript = model.transcribe(network.pcm, **options)
    assert [token for segment in transcript.segments for token in segment.tokens] == network.tokens
    with model.open_stream(**options) as stream:
        stream.push(network.pcm[:30_001])
        stream.push(network.pcm[30_001:])
        stream.finish()
        assert list(stream)[-1].transcript == transcript
    with pytest.raises(ValueError, match="cannot take a prompt"):
        model.transcribe(network.pcm, initial_prompt="a")


def test_the_server_takes_a_prompt_as_hotwords_and_any_temperature(network):
    with serving("--model", network.folder, "--precision", "f32") as server:

        def answer(**fields):
            reply = server.post(form(HELLO.read_bytes(), response_format="verbose_json", **fields))
            assert reply.status == 200, reply.body
            return json.loads(reply.body)

        plain = answer()
        assert plain["text"] and plain["language"] == ""
        assert answer(temperature="0.7") == plain
        assert answer(language="de")["language"] == "german"
        words = "af, ch"
        assert answer(prompt=words) == answer(keywords=words) != plain
        assert server.transcribe(response_format="json").languages == []
        refused = server.post(form(HELLO.read_bytes()), path="/v1/audio/translations")
        assert "large-v3" in error_of(refused, 400)["message"]
