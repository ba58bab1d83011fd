"""Measure `melisma serve` through OpenAI's client, on loopback, with your own recordings.

python bench/server.py throughput FOLDER     16 clients against `melisma transcribe FOLDER`
python bench/server.py latency SHORT LONG    SHORT alone, and beside LONG repeated to an hour
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "melisma"
CLIENTS = 16


@contextlib.contextmanager
def client_of_server(model: str) -> Iterator[openai.OpenAI]:
    command = [str(PROGRAM), "serve", "--model", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            assert process.stderr
            line = process.stderr.readline()
            if not line.startswith("Serving"):
                raise SystemExit(line)
            yield openai.OpenAI(
                base_url=f"{line.split()[-1]}/v1",
                api_key="unused",
                max_retries=0,
                http_client=openai.DefaultHttpxClient(trust_env=False),
            )
        finally:
            process.kill()


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def summary(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.3f} s, {min(seconds):.3f} to {max(seconds):.3f}"


def text_of(client: openai.OpenAI, path: Path) -> str:
    return client.audio.transcriptions.create(file=path, model="whisper-1").text


def throughput(client: openai.OpenAI, model: str, folder: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as results, ThreadPoolExecutor(CLIENTS) as pool:
        command = [str(PROGRAM), "transcribe", str(folder), "--model", model, "--quiet"]
        command += ["--output-format", "json", "--output-dir", results]
        command_seconds, server_seconds = [], []
        for _ in range(runs):
            command_seconds.append(seconds_of(lambda: subprocess.check_output(command)))
            written = {path.stem: path for path in Path(results).iterdir()}
            files = sorted(path for path in folder.iterdir() if path.stem in written)
            start = time.perf_counter()
            together = list(pool.map(lambda path: text_of(client, path), files))
            server_seconds.append(time.perf_counter() - start)
        by_command = [json.loads(written[path.stem].read_bytes())["text"].strip() for path in files]

    ratio = statistics.median(command_seconds) / statistics.median(server_seconds)
    print(f"command line, whole process: {summary(command_seconds)}")
    print(f"{CLIENTS} clients: {summary(server_seconds)}; {ratio:.0%} of its throughput")
    alone = [text_of(client, path) for path in files]
    for name, texts in (("the command line", by_command), ("sent alone", alone)):
        same = sum(ours == theirs for ours, theirs in zip(together, texts, strict=True))
        print(f"same text as {name}: {same} of {len(files)} files")


def latency(client: openai.OpenAI, short: Path, long: Path, runs: int) -> None:
    repeat = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", str(long), "-t", "3600"]
    hour = subprocess.check_output([*repeat, "-ac", "1", "-ar", "16000", "-f", "wav", "-"])
    expected = text_of(client, short)

    def timed_short(pause: float) -> float:
        time.sleep(pause)
        start = time.perf_counter()
        if text_of(client, short) != expected:
            raise SystemExit("the short file's text changed")
        return time.perf_counter() - start

    idle = [timed_short(0.1) for _ in range(5)]
    # The stream is left unread, and its end abandons the hour. The pauses differ, so that the short
    # file meets it in every phase of its work.
    with client.audio.transcriptions.create(file=hour, model="whisper-1", stream=True):
        busy = [timed_short(0.3 + 0.37 * (run % 5)) for run in range(runs)]
        metrics = client.get(str(client.base_url.join("/metrics")), cast_to=str)
    if "melisma_queue_length 1\n" not in metrics:
        raise SystemExit("the hour ended first: ask for fewer runs")

    alone = statistics.median(idle)
    print(f"idle: {summary(idle)}")
    print(f"beside an hour: {summary(busy)}")
    print(f"ratio: median {statistics.median(busy) / alone:.1f}, worst {max(busy) / alone:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["throughput", "latency"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--model", default="base")
    parser.add_argument(
        "--runs", type=int, help="3 for throughput and 15 for latency, unless given"
    )
    arguments = parser.parse_args()
    paths = arguments.paths
    if len(paths) != (1 if arguments.measure == "throughput" else 2):
        parser.error("throughput takes a folder, and latency two files")
    with client_of_server(arguments.model) as client:
        if arguments.measure == "throughput":
            throughput(client, arguments.model, paths[0], arguments.runs or 3)
        else:
            latency(client, paths[0], paths[1], arguments.runs or 15)


if __name__ == "__main__":
    main()
