"""A folder as a trainer leaves it: no tokenizer files, and a language of its own."""

import json
from pathlib import Path

from program import GREETING_TEXT, heard, read_json, transcribe


def test_a_checkpoint_speaks_its_language_with_the_base_vocabulary(tiny, greeting):
    Path("step-500").mkdir()
    for name in ["config.json", "model.safetensors"]:
        Path("step-500", name).symlink_to(Path(tiny, name))
    Path("step-500/generation_config.json").write_text(json.dumps({"language": "<|nl|>"}))
    call = [greeting, "--model", "step-500", "-f", "json", "--threads", "1"]

    transcribe(*call, "--temperature", "0", "--max-window-tokens", "8")
    assert read_json("greeting.json")["language"] == "nl"
    assert heard(transcribe(*call, "--language", "auto").stdout) == GREETING_TEXT
    assert read_json("greeting.json")["language"] == "en"
