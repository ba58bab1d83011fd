"""Each folder includes only those before it, as docs/design.md lays them out."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FAMILY = "src/models/*"
LAYERS = [
    "include",
    "src/core",
    "src/backends",
    "src/ops",
    "src/check",
    "src/bench",
    "src/text",
    "src/options",
    "src/weights",
    "src/nn",
    "src/models",
    FAMILY,
    "src/pipeline",
    "src/io",
]
FRONT_ENDS = ["src/capi", "apps", "python/native"]
# What a front end may take beyond the public API: the commands that measure and check the library.
PRIVATE_USES = {
    "apps/device_commands.cpp": (
        "src/bench/",
        "src/models/bench/",
        "src/check/",
        "src/backends/devices.h",
    ),
}
# It only formats the message of a public Error, and has no code in the library.
OPEN_TO_FRONT_ENDS = "src/core/fail.h"
LIBRARIES = {
    r"libav|libsw|curl/": ("src/io/",),
    r"microhttpd|wslay": ("apps/serve/",),
    r"cuda|cublas|CL/|Metal/": ("src/backends/",),
}
INCLUDE = re.compile(r'^#include ([<"])(.+?)[>"]', re.MULTILINE)


def layer_of(path):
    if re.match(r"src/models/[^/]+/", path):
        return FAMILY
    return next(layer for layer in LAYERS + FRONT_ENDS if path.startswith(layer + "/"))


def resolve(source, name):
    for folder in ((ROOT / source).parent, ROOT / "src", ROOT / "include"):
        if (folder / name).exists():
            return (folder / name).resolve().relative_to(ROOT.resolve()).as_posix()
    return None  # It is generated.


def fault_in(source, header):
    user, used = layer_of(source), layer_of(header)
    if user in FRONT_ENDS:
        exceptions = (OPEN_TO_FRONT_ENDS, *PRIVATE_USES.get(source, ()))
        is_allowed = used in (user, "include") or header.startswith(exceptions)
        return None if is_allowed else "a front end uses the public API alone"
    if used == FAMILY and header.split("/")[:3] != source.split("/")[:3]:
        return "a family of models is known only in its own folder"
    if used in FRONT_ENDS or LAYERS.index(used) > LAYERS.index(user):
        return "a layer uses only those before it"
    if used == "src/backends" and LAYERS.index(user) > LAYERS.index("src/bench"):
        return "a model names no back end"
    if user == "src/text" and header.endswith(("/tensor.h", "ops.h")):
        return "text knows no tensor"
    return None


def includes():
    for folder in ("include", "src", "apps", "python/native"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".h", ".cpp"):
                for mark, name in INCLUDE.findall(path.read_text()):
                    yield path.relative_to(ROOT).as_posix(), mark, name


def test_every_include_keeps_to_the_layers():
    pairs = [(source, resolve(source, name)) for source, mark, name in includes() if mark == '"']
    assert len(pairs) > 500
    faults = [(*pair, fault_in(*pair)) for pair in pairs if pair[1] and fault_in(*pair)]
    assert faults == []


def test_each_library_stays_in_its_layer():
    assert [
        (source, name)
        for source, mark, name in includes()
        for pattern, folders in LIBRARIES.items()
        if mark == "<" and re.match(pattern, name) and not source.startswith(folders)
    ] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("src/pipeline/batched.cpp", "src/models/whisper/network.h"),
        ("src/models/silero/weights.h", "src/models/whisper/network.h"),
        ("src/weights/safetensors.cpp", "src/models/recogniser.h"),
        ("src/nn/layers.cpp", "src/backends/cpu/context.h"),
        ("apps/serve/replies.cpp", "src/text/languages.h"),
        ("python/native/folders.cpp", "apps/inputs.h"),
    ],
)
def test_a_wrong_include_is_noticed(source, header):
    assert fault_in(source, header)
