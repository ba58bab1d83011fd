"""Uses an installed package. scripts/checks/python-wheels runs it with the path of the sample."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import melisma
from melisma.faster_whisper import WhisperModel

sample = sys.argv[1]
assert Path(melisma.__file__).is_relative_to(sys.prefix)
assert melisma.__version__ == importlib.metadata.version("melisma")

files = [str(file) for file in importlib.metadata.files("melisma")]
assert {"melisma/py.typed", "../../../bin/melisma"} <= set(files)
strays = [file for file in files if file.endswith((".a", ".h", ".cmake", ".cpp", ".pc"))]
assert not strays, strays

transcript = melisma.Model("tiny").transcribe(sample)
assert "speech recognition" in transcript.text
command = ["melisma", "transcribe", "--model", "tiny", "--output-format", "srt", "--quiet", sample]
subprocess.run(command, check=True)
assert Path(sample).with_suffix(".srt").read_text() == transcript.format("srt")

assert WhisperModel("tiny").detect_language(sample)[0] == "en"
assert melisma.ops.add([1, 2], [3]).tolist() == [4, 5]
