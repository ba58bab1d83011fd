"""Wrong requests and limits: each gets its status at once, in the API's error shape."""

import contextlib
import itertools
import json
import random
from pathlib import Path

import openai
import pytest
from program import GREETING_TEXT, HELLO, melisma, read_json, wait_until, words
from serving import TRANSCRIPTIONS, encode, error_of, form, read_reply, serving, taken_port


@pytest.fixture(scope="module")
def strict():
    limits = ["--max-upload", "1", "--max-duration", "5", "--max-queue", "2"]
    with serving(*limits, key="sesame") as running:
        yield running


@pytest.mark.parametrize(
    ("fields", "param", "says"),
    [
        ({"known_speaker_names[]": "A"}, "known_speaker_names", "diarized_json"),
        ({"known_speaker_references[]": "data:"}, "known_speaker_references", "one for each"),
        ({"speakers": "2"}, "speakers", "needs diarize"),
        ({"file": "https://example.invalid/a.wav"}, "file", "only one"),
        ({"response_format": "xml"}, "response_format", "lrc, ass, not 'xml'"),
        ({"language": "klingon"}, "language", "'klingon'"),
        ({"language": "yue"}, "language", "does not know"),
        ({"language": "en", "languages[]": "de"}, "languages", "with language"),
        ({"temperature": "1.5"}, "temperature", "0 to 1"),
        ({"temperature": "nan"}, "temperature", "a number"),
        ({"prompt": b"\xff"}, "prompt", "UTF-8"),
        ({"prompt": "a" * 70_000}, "prompt", "over 65536 bytes"),
        ({"timestamp_granularities[]": "word"}, "timestamp_granularities", "verbose_json"),
        ({"timestamp_granularities[]": "letter"}, "timestamp_granularities", "segment, word"),
        ({"include[]": "logprobs", "response_format": "srt"}, "include", "json"),
        ({"chunking_strategy": "none"}, "chunking_strategy", "auto"),
        ({"chunking_strategy": '{"type": '}, "chunking_strategy", "JSON object"),
        (
            {"chunking_strategy": '{"a":' + "[" * 30_000 + "]" * 30_000 + "}"},
            "chunking_strategy",
            "plain",
        ),
        ({"chunking_strategy": '{"type": "a"}'}, "chunking_strategy[type]", "server_vad"),
        ({"chunking_strategy": '{"threshold": 2}'}, "chunking_strategy[threshold]", "0 to 1"),
        ({"chunking_strategy[threshold]": "-1"}, "chunking_strategy[threshold]", "0 to 1"),
        ({"stream": "maybe"}, "stream", "true"),
        ({"stream": "true", "response_format": "vtt"}, "stream", "needs response_format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_fields(server, greeting, fields, param, says):
    error = error_of(server.post(form(greeting, **fields)), 400)
    assert (error["type"], error["param"]) == ("invalid_request_error", param)
    assert says in error["message"]


def test_a_model_that_cannot_translate_still_transcribes(greeting, tmp_path):
    """Like turbo, this one has fewer layers in its decoder than in its encoder."""
    tiny = Path(melisma("pull", "tiny").stdout.strip())
    (tmp_path / "model.safetensors").symlink_to(tiny / "model.safetensors")
    config = read_json(tiny / "config.json") | {"decoder_layers": 3}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with serving("--model", tmp_path) as server:
        error = error_of(server.post(form(greeting), path="/v1/audio/translations"), 400)
        assert (error["type"], error["param"]) == ("invalid_request_error", "model")
        assert "not trained to translate" in error["message"]
        assert server.metric("windows_total") == 0
        assert server.post(form(encode("-t", "0.01", "-f", "wav"), language="en")).status == 200


def test_malformed_bodies(server, greeting):
    good = form(greeting)
    for body, says in [
        (form(None), "file: is required"),
        (b"", "cut off"),
        (good[:-20], "cut off"),
        (good[:-4], "cut off"),
        (good.replace(b"frontier", b"other"), "its boundary"),
        (good.replace(b"Content-Disposition", b"Content"), "no Content-Disposition"),
        (b"--frontier\r\nname\r\n--frontier--", "headers do not end"),
        (form(greeting, keywords=["a"] * 1000), "over 1000 parts"),
    ]:
        assert says in error_of(server.post(body), 400)["message"]
    for kind in ("application/json", "multipart/form-data"):
        assert "Content-Type" in error_of(server.post(good, {"Content-Type": kind}), 400)["message"]


def test_mangled_forms_are_all_refused_in_the_apis_shape(server):
    chance = random.Random(0)
    pieces = [b"", b'"', b"\\", b";", b"=", b"\r\n", b"\r\n--frontier", b"--", b"\0", b"\xff"]
    for _ in range(300):
        body = bytearray(form(b"noise", language="en", temperature="0.5"))
        for _ in range(3):
            at = chance.randrange(len(body))
            body[at : at + chance.randrange(4)] = chance.choice(pieces)
        error_of(server.post(bytes(body)), 400)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("audio", [b"", b"Dear diary", HELLO.read_bytes()[:30]], ids=len)
def test_bad_audio(server, audio, stream):
    with pytest.raises(openai.BadRequestError, match="a.mp3: is") as caught:
        server.transcribe(("a.mp3", audio), stream=stream)
    assert (caught.value.param, caught.value.code) == ("file", "invalid_audio")


def test_an_upload_opens_no_file_or_url(server):
    with taken_port() as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"
        for target in (url, str(HELLO)):
            for upload in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:11\n#EXTINF:11,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile {target}\n",
                target,
            ):
                reply = server.post(form(upload.encode(), filename=target))
                assert error_of(reply, 400)["code"] == "invalid_audio"
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_wrong_routes(server, greeting):
    assert "under /v1" in error_of(server.get("/audio/%ff%0a"), 404)["message"]
    reply = server.get(TRANSCRIPTIONS)
    assert "takes POST" in error_of(reply, 405)["message"]
    assert reply.headers["Allow"] == "POST"
    streamed = server.post(form(greeting, stream="true"), path="/v1/audio/translations")
    assert error_of(streamed, 400)["param"] == "stream"
    assert read_reply(server.send("HEAD", "/health?a=b")).status == 200


def test_the_key(strict, greeting):
    assert words(strict.transcribe(greeting).text) == GREETING_TEXT
    with pytest.raises(openai.AuthenticationError):
        strict.client.with_options(api_key="guess").audio.transcriptions.create(
            file=greeting, model="whisper-1"
        )
    wrong = ["", "sesame", "Bearer", "Bearer sesam", "Bearer sesamE", "Bearer sesamesesame"]
    for path, header in itertools.product(["/v1/models", "/metrics"], wrong):
        assert (
            error_of(strict.get(path, {"Authorization": header}), 401)["code"] == "invalid_api_key"
        )
    assert strict.get("/v1/models", {"Authorization": "bearer sesame"}).status == 200
    for path in ("/", "/health"):
        assert strict.get(path, {"Authorization": ""}).status == 200


def test_upload_size(strict, greeting):
    large = form(bytes(30 << 20))
    assert "1 MiB" in error_of(read_reply(strict.begin_upload(large, 0)), 413)["message"]
    error_of(strict.post(large), 413)  # This client reads nothing until it has sent everything.
    error_of(strict.post([large]), 413)
    with pytest.raises(openai.APIStatusError, match="413"):
        strict.transcribe(large)
    padding = (1 << 20) - len(form(greeting))
    assert strict.post(b" " * padding + form(greeting)).status == 200
    error_of(strict.post(b" " * (padding + 1) + form(greeting)), 413)


def test_duration_is_refused_before_any_work(strict):
    windows = strict.metric("windows_total")
    no_stated_length = encode("-f", "flac")
    for audio, stream in itertools.product([HELLO, no_stated_length], [False, True]):
        with pytest.raises(openai.BadRequestError, match="limit of 5 s") as caught:
            strict.transcribe(audio, stream=stream)
        assert caught.value.code == "audio_too_long"
    assert strict.metric("windows_total") == windows


def test_a_header_that_understates_the_duration(strict):
    flac = bytearray(HELLO.read_bytes())
    flac[22:26] = (16_000).to_bytes(4, "big")  # The count of samples.
    assert error_of(strict.post(form(bytes(flac))), 400)["code"] == "audio_too_long"
    events = strict.transcribe(bytes(flac), stream=True)
    with pytest.raises(openai.APIError, match="limit of 5 s"):
        list(events)


def test_queue_length(greeting, lecture):
    body = form(greeting)
    with serving("--max-queue", "1", "--threads", "1") as server:
        late, later = (server.begin_upload(body, 100) for _ in range(2))
        wait_until(lambda: server.metric("uploads") == 2)
        with contextlib.closing(server.send("POST", TRANSCRIPTIONS, form(lecture))):
            wait_until(lambda: server.metric("queue_length") == 1)
            late.send(body[100:])
            for reply in (read_reply(late), read_reply(server.begin_upload(body, 0))):
                assert error_of(reply, 429)["code"] == "queue_full"
                assert reply.headers["Retry-After"] == "1"
            with pytest.raises(openai.RateLimitError):
                server.transcribe(greeting)
            assert json.loads(server.get("/health").body) == {"status": "ok"}
        wait_until(lambda: server.metric("queue_length") == 0)
        later.send(body[100:])
        assert read_reply(later).status == 200
        assert server.post(body).status == 200
