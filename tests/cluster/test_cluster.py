"""The stage and the command on a real local Ray. scripts/checks/ray installs Ray and runs these."""

import contextlib
import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from conversation import CAMPPLUS, needs_campplus
from program import HELLO, ROOT, ffmpeg

import melisma

ray = pytest.importorskip("ray", reason="needs Ray, which scripts/checks/ray installs")

PATIENCE = 600  # Seconds after which a hang fails its test.
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
LAUNCHER = "import sys; from {} import {} as main; sys.exit(main())"
COMMAND = [sys.executable, "-c", LAUNCHER.format(*SCRIPTS["melisma-ray"].split(":"))]


@pytest.fixture(scope="module")
def greeting(tmp_path_factory):
    """A file that says "Hello, and welcome.", for a model that is in the cache by then."""
    melisma.Model("tiny")
    path = tmp_path_factory.mktemp("audio") / "greeting.wav"
    ffmpeg("-i", HELLO, "-t", "1.75", path)
    return path


@pytest.fixture(autouse=True)
def with_faults(tmp_path, monkeypatch):
    folders = [Path(__file__).parent / "faults", Path(melisma.__file__).parents[1]]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("MELISMA_TEST_FOLDER", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


def recordings(greeting, *names):
    for name in names:
        Path("audio", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(greeting, Path("audio", name))


def lines(path):
    """The finished lines of a file of JSON lines that may be growing."""
    text = Path(path).read_text() if os.path.exists(path) else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def errors_by_name():
    """Each row's error, after checking that no file has two rows and that the others have text."""
    rows = lines("rows.jsonl")
    errors = {os.path.relpath(row["path"], "audio"): row["error"] for row in rows}
    assert len(errors) == len(rows)
    for row in rows:
        assert row["text"] is None if row["error"] else "welcome" in row["text"]
    return errors


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, Path("stderr.log").read_text()
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def running(*arguments, status, wrapper=()):
    command = [*wrapper, *COMMAND, "audio", "-o", "rows.jsonl", "--model", "tiny", *arguments]
    with open("stderr.log", "w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process
            assert process.wait(PATIENCE) == status, Path("stderr.log").read_text()
        finally:
            process.terminate()


def run(*arguments, **options):
    with running(*arguments, **options):
        pass
    return Path("stderr.log").read_text()


@pytest.mark.skipif(os.cpu_count() < 2, reason="two workers need two cores")
def test_every_file_has_one_row_despite_a_killed_worker_and_a_rerun(greeting):
    # The first batch stalls one worker, so the other must do the rest.
    good = ["a/stall.wav", *(f"part/{number}.wav" for number in range(5)), "zoë.wav"]
    recordings(greeting, *good)
    Path("audio/junk.mp3").write_text("no audio")
    Path("audio/notes.txt").write_text("no input")

    with running("--actors=2", "--num-cpus=1", "--files-per-batch=3", status=1) as process:
        wait_until(lambda: lines("stalled.log") and lines("rows.jsonl"), process)
        os.kill(lines("stalled.log")[0]["pid"], signal.SIGKILL)
    errors = errors_by_name()
    assert "junk.mp3: " in errors.pop("junk.mp3")
    assert errors == dict.fromkeys(good)
    assert [load["threads"] for load in lines("loads.log")] == [1, 1, 1]
    assert max(len(batch["names"]) for batch in lines("batches.log")) == 3

    os.remove("batches.log")
    recordings(greeting, "new.wav")
    run(status=1)
    assert errors_by_name().keys() == {*good, "junk.mp3", "new.wav"}
    assert [batch["names"] for batch in lines("batches.log")] == [["junk.mp3", "new.wav"]]


def test_a_file_that_crashes_workers_is_given_up_alone(greeting):
    latin1 = os.fsdecode(b"caf\xe9.wav" if sys.platform == "linux" else b"cafe.wav")
    recordings(greeting, latin1, "crash.wav", "last.wav")
    run("--actors=1", status=1)
    errors = errors_by_name()
    assert errors.pop("crash.wav").endswith("crash.wav: 3 workers died while on it")
    assert errors == {latin1: None, "last.wav": None}
    assert Counter(name for b in lines("batches.log") for name in b["names"])["crash.wav"] == 3


def test_an_interrupted_run_keeps_its_rows(greeting):
    recordings(greeting, "first.wav", "stall.wav")
    with running("--actors=1", "--files-per-batch=1", status=128 + signal.SIGINT) as process:
        wait_until(lambda: lines("stalled.log") and lines("rows.jsonl"), process)
        process.send_signal(signal.SIGINT)
    assert errors_by_name() == {"first.wav": None}


@needs_campplus
def test_speakers_reach_the_rows(greeting):
    recordings(greeting, "a.wav")
    run("--voice", "Ann=audio/a.wav", "--diarize", "--speaker-model", CAMPPLUS, status=0)
    assert {segment["speaker"] for segment in lines("rows.jsonl")[0]["segments"]} == {"Ann"}


def test_a_wrong_option_is_one_line_and_no_rows(greeting):
    recordings(greeting, "a.wav")
    last_line = run("--language=Elvish", status=2).splitlines()[-1]
    assert re.fullmatch("melisma-ray: language: expected .* got 'Elvish'", last_line)
    assert errors_by_name() == {}


def test_the_local_ray_stays_on_loopback(greeting):
    if not shutil.which("strace") or subprocess.run(["strace", "-qqe", "none", "true"]).returncode:
        pytest.skip("strace cannot trace here")
    recordings(greeting, "a.wav")
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    run(status=0, wrapper=["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", "calls.log"])

    trace = Path("calls.log").read_text()
    found = re.findall(r'htons\((\d+)\), [^}]*?(?:inet_addr|inet_pton)\([^"]*"([^"]+)"', trace)
    assert len(found) > 10
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for _, text in found}
    assert [address for address in addresses if not address.is_loopback] == []
    assert "53" not in dict(found), "a name was looked up"


def test_the_manuals_example_finishes_on_two_cores(greeting):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/ray.md").read_text(), re.S)[1]
    # The same with files that Ray reads, in tasks that need a core before any actor has work.
    example += """
files = ray.data.read_binary_files("recordings", include_paths=True)
melisma.ray.transcribe(files, "small", actors=1).write_parquet("transcripts")
"""
    recordings(greeting, "a.wav", "b.wav")
    os.rename("audio", "recordings")
    script = "import ray\n" + example.replace('"small"', '"tiny"')
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    subprocess.run([sys.executable, "-c", script], env=environment, timeout=PATIENCE, check=True)
    texts = pytest.importorskip("pyarrow.parquet").read_table("transcripts")["text"].to_pylist()
    assert ["welcome" in text for text in texts] == [True] * 4


@pytest.mark.parametrize(
    ("nodes", "num_cpus", "num_gpus", "actors", "reserved"),
    [
        ([{"CPU": 2}], 2, 0, 1, 1),
        ([{"CPU": 1}], 1, 0, None, 0),
        ([{}, {"CPU": 12}, {"CPU": 4}], 4, 0, 4, 3.666),
        ([{"CPU": 8}], 4, 0, 1, 4),
        ([{"CPU": 8}, {"CPU": 5}], 4, 0, None, 4),
        ([{"CPU": 8, "GPU": 1}], 4, 1, None, 4),
        ([{}], 4, 0, None, 4),
    ],
)
def test_a_core_is_left_for_tasks(monkeypatch, nodes, num_cpus, num_gpus, actors, reserved):
    from melisma._ray import cluster

    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": n} for n in nodes])
    assert cluster.cores_to_reserve(num_cpus, num_gpus, actors) == reserved


def test_a_ray_that_cannot_be_kept_local_is_not_started(monkeypatch):
    from melisma.ray import init

    monkeypatch.delattr("ray._private.services.start_api_server")
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(RuntimeError, match="start it yourself"):
        init()


class TestStage:
    """Each test has a Ray of its own, whose workers log to that test's folder."""

    @pytest.fixture
    def stage(self, with_faults):
        import melisma.ray

        melisma.ray.init()
        yield melisma.ray.transcribe
        ray.shutdown()

    def test_a_dataset_of_bytes_keeps_its_other_columns(self, stage, greeting):
        items = [
            {"id": 1, "path": "bucket/a.wav", "bytes": greeting.read_bytes()},
            {"id": 2, "path": "bucket/b.wav", "bytes": b"no audio"},
        ]
        result = stage(ray.data.from_items(items), "tiny", num_cpus=1, word_timestamps=True)
        good, bad = sorted(result.take_all(), key=lambda row: row["id"])

        assert list(good) == ["id", "path", "text", "language", "duration", "segments", "error"]
        expected = melisma.Model("tiny").transcribe(greeting, word_timestamps=True)
        assert (good["text"], good["language"], good["duration"]) == (expected.text, "en", 1.75)
        assert [tuple(word.values()) for word in good["segments"][0]["words"]] == [
            (word.start, word.end, word.text, word.probability)
            for word in expected.segments[0].words
        ]
        origin = [good["segments"][0][name] for name in ("language", "track", "channel")]
        assert origin == ["en", None, None]
        assert bad["error"].startswith("bucket/b.wav: ") and bad["segments"] is None

    def test_the_command_joins_a_cluster_and_outlives_a_node(self, stage, greeting, monkeypatch):
        """Each of two nodes has room for one actor, so the lost one has nowhere to restart."""
        address = ray.get_runtime_context().gcs_address
        cores = int(ray.cluster_resources()["CPU"])
        monkeypatch.setenv("MELISMA_TEST_DOOMED_NODE", "1")
        settings = ray._private.parameter.RayParams(
            gcs_address=address, node_ip_address="127.0.0.1", num_cpus=cores, resources={"TPU": 0}
        )
        node = ray._private.node.Node(settings, shutdown_at_exit=False)
        try:
            recordings(greeting, "a/doom.wav", "b/doom.wav")
            with running(f"--address={address}", f"--num-cpus={cores}", status=0) as process:
                wait_until(lambda: lines("stalled.log"), process)
                node.kill_all_processes(check_alive=False)
        finally:
            node.kill_all_processes(check_alive=False)
        assert errors_by_name() == {"a/doom.wav": None, "b/doom.wav": None}

    def test_what_cannot_work_raises(self, stage, greeting):
        with pytest.raises(ValueError, match="num_cpus: expected a whole number"):
            stage(greeting, num_cpus=0.5)
        with pytest.raises(ValueError, match="cannot give an actor 9999 CPUs"):
            stage(greeting, num_cpus=9999)
        with pytest.raises(ray.exceptions.RayError, match="3 workers died while loading"):
            stage(greeting, "crash-model").take_all()
        cores = min(4, ray.cluster_resources()["CPU"])
        assert [load["threads"] for load in lines("loads.log")] == [cores] * 3
