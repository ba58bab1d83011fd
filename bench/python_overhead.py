"""What the Python package costs beside the command line, on your own recordings.

    PYTHONPATH=build/python .venv/bin/python bench/python_overhead.py talk.mp3 interview.flac

Each figure is the best of several runs, except Ctrl-C's, which is the worst.
"""

import argparse
import signal
import subprocess
import sys
import time

from race import PROGRAM, measure

TRANSCRIBE = """
import melisma, sys
list(melisma.Model(sys.argv[1]).transcribe_many(sys.argv[2:]))
"""
IMPORT = """
import time
start = time.perf_counter()
from melisma import Model
print(time.perf_counter() - start)
"""
INTERRUPTED = """
import melisma, sys
model = melisma.Model(sys.argv[1])
try:
    print(flush=True)
    while True:
        model.transcribe(sys.argv[2])
except KeyboardInterrupt:
    print(flush=True)
"""


def answer_to_ctrl_c(arguments: list[str], delay: float) -> tuple[float, float]:
    """Seconds until KeyboardInterrupt is caught, and until the process has ended."""
    argv = [sys.executable, "-c", INTERRUPTED, *arguments]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as child:
        assert child.stdout
        child.stdout.readline()
        time.sleep(delay)
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        child.stdout.readline()
        caught = time.perf_counter() - start
    return caught, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+")
    parser.add_argument("--model", default="base")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    arguments = [args.model, *args.recordings]
    runs = range(args.runs)

    program = [str(PROGRAM), "transcribe", "--quiet", "--model", *arguments]
    script = [sys.executable, "-c", TRANSCRIBE, *arguments]
    pairs = [(measure(program)[0], measure(script)[0]) for _ in runs]
    base, python = (min(times) for times in zip(*pairs, strict=True))
    print(f"command line {base:.2f} s, Python {python:.2f} s ({python / base - 1:+.1%})")

    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in runs]
    print(f"import {min(imports):.3f} s")

    answers = [answer_to_ctrl_c(arguments, 0.3 + 0.4 * run) for run in runs]
    caught, ended = (max(times) for times in zip(*answers, strict=True))
    print(f"Ctrl-C is caught after {caught:.2f} s, and the process ends after {ended:.2f} s")


if __name__ == "__main__":
    main()
