"""Running the server, and talking to it with OpenAI's client or byte by byte."""

import contextlib
import http.client
import json
import re
import socket
import subprocess

import openai
from program import HELLO, PATIENCE, PROGRAM, ffmpeg
from prometheus_client.parser import text_string_to_metric_families

TRANSCRIPTIONS = "/v1/audio/transcriptions"
FORM_TYPE = "multipart/form-data; boundary=frontier"


def encode(*arguments):
    """The sample, as the ffmpeg program writes it to a pipe."""
    return ffmpeg("-i", HELLO, *arguments, "-")


def form(audio, filename="a.wav", **fields):
    """A body of FORM_TYPE. A list repeats its field, and None leaves it out."""
    parts = [] if audio is None else [(f'name="file"; filename="{filename}"', audio)]
    for name, values in ({"model": "whisper-1"} | fields).items():
        for value in values if isinstance(values, list) else [] if values is None else [values]:
            parts.append((f'name="{name}"', value if isinstance(value, bytes) else value.encode()))
    head = "--frontier\r\nContent-Disposition: form-data; {}\r\n\r\n"
    pieces = [head.format(names).encode() + value + b"\r\n" for names, value in parts]
    return b"".join([*pieces, b"--frontier--\r\n"])


def read_reply(connection):
    with contextlib.closing(connection):
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def error_of(reply, status):
    """The error object, which must have the API's shape."""
    assert reply.status == status, reply.body
    assert reply.headers["Content-Type"] == "application/json"
    error = json.loads(reply.body)["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


class Server:
    def __init__(self, process, key):
        self.process = process
        self.key = key
        self.log = ""
        while not (found := re.search(r"Serving .* at http://\S+:(\d+)\n", self.log)):
            line = process.stderr.readline()
            assert line, self.log
            self.log += line
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = openai.OpenAI(
            base_url=f"{self.url}/v1",
            api_key=key or "unused",
            max_retries=0,
            timeout=PATIENCE,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def transcribe(self, file=HELLO, **fields):
        return self.client.audio.transcriptions.create(file=file, **{"model": "whisper-1"} | fields)

    def send(self, method, path, body=None, headers=None):
        """A connection on which so much has been sent. A body that is a list goes in chunks."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        usual = {"Content-Type": FORM_TYPE, "Authorization": f"Bearer {self.key}"}
        connection.request(method, path, body, usual | (headers or {}))
        return connection

    def get(self, path, headers=None):
        return read_reply(self.send("GET", path, headers=headers))

    def post(self, body, headers=None, path=TRANSCRIPTIONS):
        return read_reply(self.send("POST", path, body, headers))

    def begin_upload(self, body, sent):
        """A connection on which only the first `sent` bytes of the body have been sent."""
        return self.send("POST", TRANSCRIPTIONS, body[:sent], {"Content-Length": str(len(body))})

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"melisma_{name}" and labels.items() <= sample.labels.items()
        )


@contextlib.contextmanager
def serving(*arguments, key=None, **options):
    command = [PROGRAM, "serve", "--model", "tiny", "--port", "0", *arguments]
    command += ["--api-key", key] if key else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", **options) as process:
        try:
            server = Server(process, key)
            with server.client:
                yield server
        finally:
            process.kill()


@contextlib.contextmanager
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener
