"""Each field and format, as OpenAI's client and curl see them."""

import json
import math
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from program import GREETING_TEXT, HELLO, HELLO_TEXT, ffmpeg, read_json, transcribe, words
from serving import TRANSCRIPTIONS, encode, error_of, form

SEGMENT_KEYS = {"id", "seek", "start", "end", "text", "tokens", "temperature"}
SEGMENT_KEYS |= {"avg_logprob", "compression_ratio", "no_speech_prob", "language"}


def whole(result):
    """What the server sent, once the client's own types have accepted it."""
    sent = result.to_dict()
    type(result).model_validate(sent)
    return sent


def confidence(server, audio, **fields):
    """Changes with anything that changes what the model is given."""
    return (
        server.transcribe(audio, response_format="verbose_json", **fields).segments[0].avg_logprob
    )


@pytest.fixture(scope="module")
def from_command(tmp_path_factory):
    """The command line's result files for the sample, less their extension."""
    folder = tmp_path_factory.mktemp("results")
    transcribe(HELLO, "--output-dir", folder, "--output-format", "all")
    return folder / "hello"


def test_json(server):
    sent = whole(server.transcribe())
    assert words(sent["text"]) == HELLO_TEXT
    assert sent == {
        "text": sent["text"].strip(),
        "languages": [{"code": "en"}],
        "usage": {"type": "duration", "seconds": 11},
    }


def test_verbose_json_has_the_command_lines_segments(server, from_command):
    sent = whole(server.transcribe(response_format="verbose_json"))
    expected = read_json(from_command.with_suffix(".json"))
    for segment in expected["segments"]:
        del segment["word_times"]
    assert all(segment.keys() == SEGMENT_KEYS for segment in sent["segments"])
    assert sent == {
        "task": "transcribe",
        "language": "english",
        "duration": pytest.approx(10.3, abs=0.05),
        "text": expected["text"].strip(),
        "segments": expected["segments"],
        "usage": {"type": "duration", "seconds": 11},
    }


def test_plain_formats_are_the_command_lines(server, from_command):
    for name in ("srt", "vtt"):
        expected = from_command.with_suffix(f".{name}").read_text()
        assert server.transcribe(response_format=name) == expected
    lines = from_command.with_suffix(".txt").read_text().splitlines()
    assert server.transcribe(response_format="text") == " ".join(lines) + "\n"


def test_subtitles_take_the_options_of_layout(server):
    layout = {"max_line_width": 12, "max_line_count": 1}
    lines = server.transcribe(response_format="srt", extra_body=layout).splitlines()
    assert max(map(len, lines[2::4])) <= 12
    with pytest.raises(openai.BadRequestError, match="min cue: 3 is over"):
        server.transcribe(response_format="srt", extra_body={"min_cue": 3, "max_cue": 2})


@pytest.mark.parametrize("asked", [["word"], ["segment"], ["word", "segment"]])
def test_granularities(server, greeting, asked):
    sent = whole(
        server.transcribe(greeting, response_format="verbose_json", timestamp_granularities=asked)
    )
    assert sent.keys() & {"words", "segments"} == {f"{name}s" for name in asked}
    if "word" in asked:
        assert all(word.keys() == {"word", "start", "end"} for word in sent["words"])
        assert " ".join(word["word"] for word in sent["words"]) == sent["text"]
        times = [word[edge] for word in sent["words"] for edge in ("start", "end")]
        assert times == sorted(times) and times[0] < times[-1] <= sent["duration"]


@pytest.mark.parametrize("language", ["en", "ja"])
def test_logprobs_spell_the_text(server, greeting, language):
    sent = whole(server.transcribe(greeting, include=["logprobs"], language=language))
    assert all(item.keys() == {"token", "logprob", "bytes"} for item in sent["logprobs"])
    spelled = b"".join(bytes(map(int, item["bytes"])) for item in sent["logprobs"])
    assert spelled.decode(errors="replace").strip() == sent["text"] != ""
    assert all(-math.inf < item["logprob"] <= 0 for item in sent["logprobs"])


def test_streaming(server):
    *deltas, done = map(whole, server.transcribe(stream=True, include=["logprobs"]))
    assert len(deltas) > 1
    assert all(delta.keys() == {"type", "delta", "logprobs"} for delta in deltas)
    assert words(done["text"]) == HELLO_TEXT
    logprobs = [item for delta in deltas for item in delta["logprobs"]]
    assert done == {
        "type": "transcript.text.done",
        "text": "".join(delta["delta"] for delta in deltas),
        "languages": [{"code": "en"}],
        "logprobs": logprobs,
        "usage": {
            "type": "tokens",
            "input_tokens": pytest.approx(515, abs=3),
            "output_tokens": len(logprobs),
            "total_tokens": done["usage"]["input_tokens"] + len(logprobs),
        },
    }


def test_a_verbose_stream_has_times_and_subtitles(server):
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
    *deltas, done = map(whole, server.transcribe(stream=True, **fields))
    expected = whole(server.transcribe(**fields))
    for key in ("words", "segments"):
        assert [item for delta in deltas for item in delta[key]] == expected[key]
    assert done["duration"] == expected["duration"]
    for name in ("srt", "vtt", "lrc", "ass"):
        assert done[name] == server.transcribe(response_format=name)


def test_languages(server, greeting):
    assert server.transcribe(greeting, language="de").languages[0].code == "de"
    assert server.transcribe(greeting, languages=["nl", "fr"]).languages[0].code in {"nl", "fr"}
    assert server.transcribe(greeting, languages=["nl", "en"]).languages[0].code == "en"


def test_keywords_give_their_spelling_and_do_not_carry_over(server):
    say = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout"]
    text = "Please send the report to Katherine before lunch."
    audio = subprocess.run([*say, text], stdout=subprocess.PIPE, check=True).stdout
    assert "Kathryn" in server.transcribe(audio, keywords=["Smyth", "Kathryn"]).text
    assert "Kathryn" not in server.transcribe(audio).text


def test_options_take_effect_and_do_not_carry_over(server, greeting):
    plain = confidence(server, greeting)
    changed = {
        confidence(server, greeting, prompt="Grüße from the studio."),
        confidence(
            server, greeting, chunking_strategy={"type": "server_vad", "prefix_padding_ms": 0}
        ),
    }
    assert len(changed | {plain}) == 3
    assert confidence(server, greeting, temperature=0, chunking_strategy="auto", prompt="") == plain
    warm = server.transcribe(greeting, temperature=0.3, response_format="verbose_json")
    assert warm.segments[0].temperature == 0.3
    deaf = {"type": "server_vad", "threshold": 1, "silence_duration_ms": 200}
    assert server.transcribe(greeting, chunking_strategy=deaf).text == ""


@pytest.mark.filterwarnings("ignore:deprecated")  # By the client.
def test_translations(server, greeting):
    def translate(**fields):
        return server.client.audio.translations.create(file=greeting, model="whisper-1", **fields)

    assert whole(translate()).keys() == {"text"}
    sent = whole(translate(response_format="verbose_json", prompt="A greeting.", temperature=0))
    assert sent.keys() == {"task", "language", "duration", "text", "segments"}
    assert (sent["task"], sent["language"]) == ("translate", "english")
    assert sent["segments"][0].keys() == SEGMENT_KEYS
    assert sent["segments"][0]["avg_logprob"] != confidence(server, greeting, prompt="A greeting.")
    assert words(translate(response_format="text")) == GREETING_TEXT
    assert translate(response_format="srt").startswith("1\n00:00:00,")
    assert translate(response_format="vtt").startswith("WEBVTT\n")


def test_models(server, greeting):
    listed = [whole(model) for model in server.client.models.list()]
    assert [model["id"] for model in listed[:2]] == ["tiny", "whisper-1"]
    assert whole(server.client.models.retrieve("whisper-1")) == listed[1]
    with pytest.raises(openai.NotFoundError, match="has the model tiny, not openai/whisper-base"):
        server.client.models.retrieve("openai/whisper-base")
    expected = confidence(server, greeting)
    for name in ("gpt-4o-transcribe", "base", "no/such/folder"):
        assert confidence(server, greeting, model=name) == expected


def test_the_content_decides_the_format(server, tmp_path):
    names = ["a.flac", "a.mp3", "a.m4a", "a.ogg", "a.webm"]
    ffmpeg("-ss", "1.6", "-t", "3.6", "-i", HELLO, *(tmp_path / name for name in names))
    for name in names:
        assert "recording was made" in server.transcribe((tmp_path / name).read_bytes()).text


def test_silence_is_no_text(server):
    silence = encode("-t", "1", "-af", "volume=0", "-f", "wav")
    assert whole(server.transcribe(silence, response_format="verbose_json"))["segments"] == []
    assert [event.text for event in server.transcribe(silence, stream=True)] == [""]


def test_damage_is_reported_with_the_text(server):
    cut = HELLO.read_bytes()[:40_000]
    reply = server.post(form(cut, filename="Grüße\t<b>.flac", response_format="text"))
    assert words(reply.body.decode()).startswith(GREETING_TEXT)
    (warning,) = json.loads(reply.headers["Melisma-Warnings"])
    assert warning.startswith("Grüße\t<b>.flac: is cut off")
    *_, done = server.transcribe(("a.flac", cut), stream=True)
    assert done.warnings[0].startswith("a.flac: is cut off")


def test_concurrent_requests_share_steps_and_give_what_each_gives_alone(server, greeting):
    def ask(number):
        return confidence(server, greeting, prompt=f"Take {number}.")

    alone = [ask(number) for number in range(6)]
    unshared = server.metric("tokens_total") - server.metric("decoder_steps_total")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(6))) == alone
    assert server.metric("tokens_total") - server.metric("decoder_steps_total") > unshared


def test_curl(server):
    command = ["curl", "--silent", "--fail", "--noproxy", "*", server.url + TRANSCRIPTIONS]
    command += ["-F", f"file=@{HELLO}", "-F", "model=whisper-1"]
    assert words(json.loads(subprocess.check_output(command))["text"]) == HELLO_TEXT
    command += [
        "-F",
        "stream=true",
        "-H",
        "Transfer-Encoding: chunked",
        "-H",
        "Expect: 100-continue",
    ]
    *_, done, last = subprocess.check_output(command, encoding="utf-8").strip().split("\n\n")
    assert words(json.loads(done.removeprefix("data: "))["text"]) == HELLO_TEXT
    assert last == "data: [DONE]"


def test_forms_as_other_clients_write_them(server, greeting):
    body = (
        b"preamble\r\n--a:b\r\nContent-Type: text/plain\r\n"
        b"content-disposition: form-data; name=model\r\n\r\nwhisper-1\r\n"
        b"--a:b\r\nContent-Disposition: form-data; name=unheard_of\r\n\r\n1\r\n"
        b'--a:b \r\nContent-Disposition: form-data; filename="a\\"; name=b.wav"; name=file\r\n\r\n'
    )
    kind = {"Content-Type": 'Multipart/Form-Data; boundary="a:b"; charset=UTF-8'}
    reply = server.post(body + greeting + b"\r\n--a:b--", kind)
    assert words(json.loads(reply.body)["text"]) == GREETING_TEXT
    assert error_of(server.post(body + b"\r\n--a:b--", kind), 400)["message"] == (
        'a"; name=b.wav: is empty'
    )


def test_what_vercels_ai_sdk_sends(server, greeting):
    def ask(**fields):
        defaults = {"temperature": "0", "timestamp_granularities[]": "segment"}
        return json.loads(server.post(form(greeting, **defaults | fields)).body)

    reply = ask(model="gpt-4o-transcribe", response_format="json")
    assert words(reply["text"]) == GREETING_TEXT
    tight = {"type": "server_vad", "threshold": 0.4, "prefix_padding_ms": 0}
    for strategy in (tight, "auto"):
        reply = ask(response_format="verbose_json", chunking_strategy=json.dumps(strategy))
        expected = confidence(server, greeting, chunking_strategy=strategy)
        assert reply["segments"][0]["avg_logprob"] == expected


@pytest.mark.parametrize("model", ["", None])
def test_open_webui_need_not_name_a_model(server, greeting, model):
    assert words(json.loads(server.post(form(greeting, model=model)).body)["text"]) == GREETING_TEXT
