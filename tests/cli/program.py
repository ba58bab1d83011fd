"""Running the program, and reading what it prints and writes."""

import contextlib
import json
import os
import re
import struct
import subprocess
import time
import wave
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MELISMA_PROGRAM", ROOT / "build/melisma")).resolve()
HELLO = ROOT / "samples/hello.flac"
HELLO_TEXT = (
    "hello and welcome this short recording was made to test speech recognition if you can read "
    "these words on your screen then everything is working as it should"
)
GREETING_TEXT = "hello and welcome"
SEGMENT = re.compile(r"\[\d\d:\d\d:\d\d\.\d{3} --> \d\d:\d\d:\d\d\.\d{3}\]  (\S.*)")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
PATIENCE = 300  # Seconds after which a hang fails its test.


def melisma(*arguments, **options):
    options = PIPES | {"stdin": subprocess.DEVNULL} | options
    command = [PROGRAM, *arguments]
    return subprocess.run(command, encoding="utf-8", timeout=PATIENCE, check=False, **options)


def transcribe(*arguments, status=0, **options):
    result = melisma("transcribe", "--model", "tiny", *arguments, **options)
    assert result.returncode == status, result.stderr
    return result


@contextlib.contextmanager
def running(*arguments, **options):
    command = [PROGRAM, "transcribe", "--model", "tiny", *arguments]
    with subprocess.Popen(command, **PIPES | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def write_wav(path, pcm=b""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(pcm)
    return path


def stalling_audio():
    """The start of a file that states no length: the greeting, and silence that settles it."""
    header = b".snd" + struct.pack(">5i", 24, -1, 3, 16000, 1)
    return header + ffmpeg("-i", HELLO, "-t", "1.75", "-f", "s16be", "-") + bytes(70 * 32_000)


def words(text):
    return " ".join(re.findall(r"[\w']+", text.lower()))


def heard(stdout):
    """The words of the printed segments, which must be all that was printed."""
    return words(" ".join(SEGMENT.fullmatch(line)[1] for line in stdout.splitlines()))


def read_json(path):
    return json.loads(Path(path).read_bytes())


def files(folder="."):
    """Every regular file below a folder, hidden ones too."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path.relative_to(folder)) for path in found)


def only_line(stderr):
    assert re.fullmatch(r"melisma: .+\n", stderr), stderr
    return stderr
