"""Checks that an installed self-contained wheel borrows no library, and reads the usual formats.

scripts/checks/python-wheels runs it with the path of the sample.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import melisma
from melisma.faster_whisper import decode_audio

# What manylinux lets a wheel expect of any system.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so")
ENCODERS = {
    "mp3": "libmp3lame",
    "m4a": "aac",
    "aac": "aac",
    "ogg": "libvorbis",
    "webm": "libopus",
    "wav": "pcm_s24le",
    "ulaw.wav": "pcm_mulaw",
    "aiff": "pcm_s16be",
    "caf": "alac",
    "wma": "wmav2",
    "mkv": "ac3",
    "ts": "mp2",
}

packages = Path(melisma.__file__).parents[1]
for binary in (melisma._native.__file__, packages / "melisma.scripts/melisma"):
    listing = subprocess.check_output(["ldd", binary], text=True)
    assert "libavcodec" in listing
    for name, path in re.findall(r"(\S+) => (\S+)", listing):
        assert SYSTEM.match(name) or Path(path).resolve().is_relative_to(packages.resolve()), path

[codec_library] = packages.glob("melisma.libs/libavcodec*")
licence_of = ctypes.CDLL(codec_library).avcodec_license
licence_of.restype = ctypes.c_char_p
assert licence_of().startswith(b"LGPL")
[licences] = packages.glob("melisma-*.dist-info/licenses/bundled")
assert {"ffmpeg", "libcurl4", "libicu72", "nanobind", "SOURCES"} <= {
    file.name for file in licences.iterdir()
}

with tempfile.TemporaryDirectory() as folder:
    for extension, encoder in ENCODERS.items():
        file = f"{folder}/sample.{extension}"
        ffmpeg = ["ffmpeg", "-nostdin", "-v", "error", "-i"]
        encoding = ["-t", "2", "-ar", "48000", "-ac", "2", "-c:a", encoder, "-b:a", "96k"]
        subprocess.run([*ffmpeg, sys.argv[1], *encoding, file], check=True)
        pcm = subprocess.check_output(
            [*ffmpeg, file, "-ar", "16000", "-ac", "1", "-f", "s16le", "-"]
        )
        # Another build may round the last bit otherwise.
        np.testing.assert_allclose(
            decode_audio(file) * 32768, np.frombuffer(pcm, np.int16), atol=1, err_msg=extension
        )
