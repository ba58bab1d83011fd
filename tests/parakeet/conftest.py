"""A small Parakeet of random weights, which has the letters a to h."""

import json
import math
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from program import ROOT, write_wav
from random_values import spread_values, synthetic_waveform


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """Its folder, a recording, and the tokens that transformers gives for that."""
    record = json.loads((ROOT / "tests/fixtures/random_parakeets.json").read_text())["plain"]
    folder = tmp_path_factory.mktemp("parakeet")
    for name, content in record["files"].items():
        (folder / name).write_text(json.dumps(content))
    entries, data = {}, b""
    for name, (shape, centre, spread) in record["tensors"].items():
        start = len(data)
        data += spread_values(name, math.prod(shape), centre, spread, record["seed"]).tobytes()
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    header = json.dumps(entries).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)

    pcm = (synthetic_waveform(record["samples"], 0) * 32768).astype(np.int16)
    audio = write_wav(tmp_path_factory.mktemp("audio") / "notes.wav", pcm.data)
    return SimpleNamespace(folder=folder, pcm=pcm, audio=audio, tokens=record["tokens"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
