"""Installs build/ into a temporary prefix, and uses that copy as another project would."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from program import HELLO, ROOT

ON_MACOS = sys.platform == "darwin"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, status=0, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout if status == 0 else result.stderr


def install(folder, *arguments):
    """The copy is moved, so that a path to where it was installed cannot work."""
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "staged", *arguments)
    return (folder / "staged").rename(folder / "prefix")


def build_examples(prefix, folder):
    source = shutil.copytree(ROOT / "examples", folder / "examples")
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"))


@pytest.fixture(scope="module")
def library(prefix):
    (path,) = prefix.rglob("libmelisma.dylib" if ON_MACOS else "libmelisma.so")
    return path


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    return build_examples(prefix, tmp_path_factory.mktemp("examples"))


def test_the_program_runs(prefix):
    assert "welcome" in run(prefix / "bin/melisma", "transcribe", "--model", "tiny", HELLO)


def test_nothing_refers_to_the_repository(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(files) > 1
    assert [path for path in files if f"{ROOT}/" in path.read_text()] == []


def test_the_c_example(examples):
    lines = run(examples / "transcribe", "tiny", HELLO).splitlines()
    assert re.fullmatch(r" +0\.\d\d +1\.\d\d +Hello,? and welcome[.!]", lines[0])
    assert lines[-1] == "language: en"


def test_the_cxx_example(examples):
    subtitles = run(examples / "subtitles", "tiny", HELLO)
    assert re.match(r"1\n00:00:00,\d+ --> \S+\nHello,? and welcome[.!]", subtitles)


@pytest.mark.parametrize("example", ["transcribe", "subtitles"])
def test_errors_leave_the_library(examples, example):
    assert run(examples / example, "tiny", "absent.wav", status=1).startswith("absent.wav: ")


def test_the_operators_example(examples):
    # 1000 Hz is 15 mels. 81 steps span 45.25 mels, so edge 27 is the nearest, the peak of band 26.
    expected = "shape [80, 101], loudest band 26, uploads 1, downloads 1\n"
    assert run(examples / "log_mel", "cpu") == expected


def test_the_operators_install_alone(tmp_path):
    prefix = install(tmp_path, "--component", "operators")
    assert [path.name for path in prefix.rglob("libmelisma*")] == ["libmelisma_ops.a"]
    assert "loudest band 26" in run(build_examples(prefix, tmp_path) / "log_mel", "cpu")


def test_a_c_project_needs_no_other_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user C)
        set(CMAKE_DISABLE_FIND_PACKAGE_fmt ON)
        find_package(melisma REQUIRED)
        add_executable(user "{ROOT}/examples/transcribe.c")
        target_link_libraries(user melisma::melisma)""")
    run("cmake", "-S", tmp_path, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "user", status=2).startswith("usage")


def test_pkg_config(library, tmp_path):
    folder = library.parent
    flags = run("pkg-config", "--cflags", "--libs", "melisma", PKG_CONFIG_PATH=folder / "pkgconfig")
    compiler = [os.environ.get("CC", "cc"), "-std=c99", *STRICT, f"-Wl,-rpath,{folder}"]
    run(*compiler, ROOT / "examples/transcribe.c", *shlex.split(flags), "-o", tmp_path / "program")
    assert "welcome" in run(tmp_path / "program", "tiny", HELLO)


def test_each_header_compiles_alone(prefix):
    headers = sorted(prefix.glob("include/melisma/*.h"))
    assert [path.name for path in headers] == sorted(
        ["export.h", *os.listdir(ROOT / "include/melisma")]
    )
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-x", "c++-header"]
    run(*compiler, "-I", prefix / "include", *headers)


def declared_names(prefix):
    """The C functions, and the C++ functions and classes that have code in the library."""
    names = set()
    for header in prefix.glob("include/melisma/*.h"):
        text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", header.read_text())
        scope = "".join(f"{name}::" for name in re.findall(r"^namespace (\S+) {", text, re.M))
        functions = re.findall(r"^(?!using|inline)\w[^(={;#]*\s(\w+)\(", text, re.M)
        templates = re.findall(r"^\w+ (\w+)\([^;{]*\) {$", text, re.M)
        classes = re.findall(
            r"^(?:class(?: MELISMA_EXPORT)?|struct MELISMA_EXPORT) (\w+) .*{$", text, re.M
        )
        names.update(scope + name for name in functions + classes if name not in templates)
    return names


def exported_names(library):
    """The same for each symbol: a member counts as its class, and a nested type does not."""
    symbols = run("nm", "-gj" if ON_MACOS else "-Dj", "--defined-only", "--demangle", library)
    names = set()
    for symbol in symbols.splitlines():
        name = re.sub(r"^(_|(typeinfo|typeinfo name|vtable) for )|[(\[].*", "", symbol)
        names.add(re.sub(r"^(melisma::[A-Z]\w*)::[~\w=]+$", r"\1", name))
    return names


def test_the_library_exports_the_public_api_and_nothing_else(prefix, library):
    """A declaration that lacks MELISMA_EXPORT is missing from the library."""
    assert exported_names(library) == declared_names(prefix)
