"""Importing, signals, forking and exiting, each in an interpreter of its own."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from program import HELLO, PATIENCE, PIPES, stalling_audio

LOAD = f"""
import melisma, numpy
from melisma.faster_whisper import decode_audio
model = melisma.Model("tiny", "cpu")
speech = numpy.tile(decode_audio({str(HELLO)!r}), 60)
"""

# Prints the number of threads that are left after Python has ended.
COUNT_THREADS = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
count = ctypes.c_void_p(libc.strdup(b"ls /proc/%d/task | wc -l" % os.getpid()))
libc.__cxa_atexit(libc.system, count, None)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


def command(*parts):
    return [sys.executable, "-u", "-c", "\n".join(textwrap.dedent(part) for part in parts)]


def run(*parts):
    return subprocess.run(command(*parts), **PIPES, text=True, timeout=PATIENCE, check=False)


def test_import_loads_nothing_slow():
    result = run("""
        import sys
        from melisma import Model
        print([name for name in ("numpy", "melisma._native") if name in sys.modules])
    """)
    assert result.stdout == "[]\n", result.stderr


def test_ctrl_c_stops_a_transcription_and_the_model_goes_on():
    result = run(
        LOAD,
        """
        import os, signal, threading
        ends = []
        def hear(segment):
            if not ends:
                threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            ends.append(segment.end)
        try:
            model.transcribe(speech, mode="sequential", on_segment=hear)
        except KeyboardInterrupt:
            print(ends[-1] < 500, model.transcribe(speech[:28000]).text)
        """,
    )
    assert result.stdout.startswith("True  Hello"), result.stderr


@pytest.mark.usefixtures("model")
def test_ctrl_c_ends_a_call_that_waits_on_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    script = command(f"import melisma; melisma.Model('tiny', 'cpu').transcribe({str(pipe)!r})")
    with subprocess.Popen(script, **PIPES, text=True) as child, pipe.open("wb"):
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == -signal.SIGINT
        assert child.stderr.read().endswith("KeyboardInterrupt\n")


def test_exit_is_clean_with_work_under_way():
    result = run(
        LOAD,
        """
        import threading
        from melisma import ops
        def spin():
            while True:
                ops.tanh(speech[:100_000])
        unread = model.stream(speech)
        stream = model.open_stream()
        threading.Thread(target=stream.push, args=(speech,), daemon=True).start()
        threading.Thread(target=list, args=(stream,), daemon=True).start()
        threading.Thread(target=model.transcribe, args=(speech,), daemon=True).start()
        threading.Thread(target=spin, daemon=True).start()
        model.transcribe(speech[:160])
        """,
    )
    assert (result.returncode, result.stderr) == (0, "")


@linux_only
@pytest.mark.parametrize(
    "leave",
    [
        "threading.Thread(target=download, daemon=True).start(); hub.accept()[0].detach()",
        "threading.Thread(target=interrupt).start(); download()",
    ],
)
def test_no_job_outlives_python(tmp_path, leave):
    """Each leaves a download that waits for a silent server, and so is slow to stop."""
    result = run(
        f"""
        import contextlib, os, signal, socket, threading
        hub = socket.create_server(("127.0.0.1", 0))
        os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{{hub.getsockname()[1]}}", no_proxy="*")
        os.environ.update(HF_HUB_OFFLINE="0", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
        import melisma

        def download():
            with contextlib.suppress(KeyboardInterrupt):
                melisma._model.fetch("tiny", {str(tmp_path)!r}, False)

        def interrupt():
            hub.accept()[0].detach()
            os.kill(os.getpid(), signal.SIGINT)
        """,
        COUNT_THREADS,
        leave,
    )
    python_threads = 1 + leave.count("daemon")  # A daemon may be parked, or may have ended.
    assert result.returncode == 0, result.stderr
    assert 1 <= int(result.stdout) <= python_threads


@linux_only
def test_streams_and_stalled_pipes_leave_no_thread_at_exit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # NumPy's own would be counted.
    os.mkfifo("unopened")
    os.mkfifo("stalled")
    script = """
        import melisma
        model = melisma.Model("tiny", "cpu", threads=1)
        stream, unstarted = model.open_stream(), model.stream("unopened")
        stream.push([0.0] * 1000)
        segments = model.stream("stalled")
        print(next(segments).text)
        for held in (stream, unstarted, segments):  # As a daemon thread would hold them.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))
    """
    with subprocess.Popen(command(COUNT_THREADS, script), **PIPES, text=True) as child:
        with open("stalled", "wb") as pipe:
            pipe.write(stalling_audio())
            pipe.flush()
            stdout, stderr = child.communicate(timeout=PATIENCE)
    assert (child.returncode, stderr) == (0, "")
    text, threads = stdout.splitlines()
    assert "welcome" in text and threads == "1"


def test_ctrl_c_ends_a_streams_waits_and_it_goes_on():
    result = run(
        LOAD,
        """
        import os, signal, threading
        model = melisma.Model("tiny", "cpu", threads=1, batch_size=1)  # So the push must wait.
        with model.open_stream(language="en") as stream:
            for wait, *arguments in [(stream.take,), (stream.push, speech)]:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                try:
                    wait(*arguments)
                except KeyboardInterrupt:
                    print("interrupted")
            stream.push(speech[:28_000])
            stream.flush()
            print(next(event for event in stream if event.segment).segment.text)
        """,
    )
    assert result.stdout.startswith("interrupted\ninterrupted\n Hello"), result.stderr


def test_a_forked_child_is_told_and_does_not_hang():
    result = run(
        LOAD,
        """
        import os, sys
        stream = model.open_stream()
        if os.fork() == 0:
            try:
                with stream:
                    stream.take()
            except RuntimeError as error:
                print(error)
            try:
                model.transcribe(speech)
            except RuntimeError as error:
                print(error, melisma.Model("tiny", "cpu").transcribe(speech[:28000]).text)
            sys.exit()
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        """,
    )
    assert result.returncode == 0, result.stderr
    assert "a stream cannot be used after fork" in result.stdout
    assert "a model cannot be used after fork" in result.stdout
    assert "Hello" in result.stdout
