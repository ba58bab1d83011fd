"""Finding cuBLASLt, with the emulator in place of it and of the driver."""

import os
import shutil
from pathlib import Path

import pytest
from program import PROGRAM, melisma

EMULATOR = PROGRAM.parent / "emulator"
PACKAGES = "environment/lib/python3.12/site-packages"
CHECK = ("check", "--device", "cuda", "--filter", "tanh")

pytestmark = pytest.mark.skipif(not EMULATOR.exists(), reason="needs the CUDA back end")


def install(path):
    Path(path).parent.mkdir(parents=True)
    Path(path).symlink_to(EMULATOR / "libcuda.so.1")


def run(*arguments, driver="13000", active="environment"):
    environment = os.environ | {
        "LD_LIBRARY_PATH": f"{EMULATOR}/without-cublaslt:{EMULATOR}",
        "VIRTUAL_ENV": os.path.abspath(active),
        "CUDA_HOME": os.path.abspath("toolkit"),
        "CONDA_PREFIX": "",
        "MELISMA_EMULATOR_DRIVER": driver,
    }
    result = melisma(*arguments, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "file",
    [
        f"{PACKAGES}/nvidia/cublas/lib/libcublasLt.so.12",
        f"{PACKAGES}/nvidia/cu13/lib/libcublasLt.so.13",
        "toolkit/lib64/libcublasLt.so.12",
    ],
)
def test_it_is_found_off_the_loaders_path(file):
    install(file)
    assert f"cuBLASLt {file[-2:]}" in run("devices")
    assert "warning" not in run(*CHECK)


@pytest.mark.parametrize("folder", [f"{PACKAGES}/melisma.scripts", "environment/bin"])
def test_an_installed_program_finds_it_with_no_environment_active(folder, monkeypatch):
    install(f"{PACKAGES}/nvidia/cublas/lib/libcublasLt.so.12")
    os.mkdir(folder)
    monkeypatch.setattr("program.PROGRAM", shutil.copy(PROGRAM, folder))
    assert "cuBLASLt 12" in run("devices", active="none")


def test_the_newest_that_the_driver_runs_is_taken():
    install(f"{PACKAGES}/nvidia/cublas/lib/libcublasLt.so.12")
    install(f"{PACKAGES}/nvidia/cu13/lib/libcublasLt.so.13")
    assert "cuBLASLt 13" in run("devices")
    assert "cuBLASLt 12" in run("devices", driver="12080")


def test_its_absence_is_told_with_the_cure():
    assert "no cuBLASLt (slow)" in run("devices")
    assert "melisma[cuda]" in run(*CHECK)
