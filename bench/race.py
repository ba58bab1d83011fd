"""Race melisma against other engines on your own recordings, as whole processes, in turn.

    pip install faster-whisper jiwer whisper-normalizer
    python bench/race.py talk.mp3 interview.flac --model base --language en

    pip install openvino-genai av 'optimum-intel[openvino]'  # to race OpenVINO too
    optimum-cli export openvino --model openai/whisper-base --weight-format int8 FOLDER
    python bench/race.py talk.mp3 --model base --openvino-model FOLDER

    pip install 'onnx-asr[cpu]' jiwer whisper-normalizer
    python bench/race.py talk.mp3 --model parakeet --peer-model FOLDER  # of export_parakeet.py

A recording with a .txt file of the same stem beside it is also scored for word errors.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from pathlib import Path

TENTH = 1600  # Of a second, in samples.
PROGRAM = Path(__file__).resolve().parents[1] / "build" / "melisma"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", nargs="+", type=Path, help="files with distinct stems")
    parser.add_argument("--model", default="base")
    parser.add_argument("--peer-model", help="the peer's name or folder, if it differs")
    parser.add_argument("--openvino-model", help="the folder of the same model for OpenVINO")
    parser.add_argument("--mode", choices=["batched", "sequential"], default="batched")
    parser.add_argument("--language", default="en")
    parser.add_argument("--beam-size", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def load_faster_whisper(args: argparse.Namespace, peer: str) -> Callable[[Path], str]:
    faster_whisper = import_module("faster_whisper")
    model = faster_whisper.WhisperModel(
        args.peer_model or args.model,
        device="cpu",
        compute_type="int8",
        cpu_threads=len(os.sched_getaffinity(0)),
    )
    if peer.endswith("batched"):
        model = faster_whisper.BatchedInferencePipeline(model)

    def transcribe(file: Path) -> str:
        segments, _ = model.transcribe(str(file), language=args.language, beam_size=args.beam_size)
        return "".join(segment.text for segment in segments)

    return transcribe


def load_openvino(args: argparse.Namespace, _peer: str) -> Callable[[Path], str]:
    av, np = import_module("av"), import_module("numpy")
    pipeline = import_module("openvino_genai").WhisperPipeline(
        args.openvino_model, "CPU", INFERENCE_NUM_THREADS=len(os.sched_getaffinity(0))
    )

    def transcribe(file: Path) -> str:
        to_mono = av.AudioResampler(format="flt", layout="mono", rate=10 * TENTH)
        pieces = []
        with av.open(str(file)) as recording:
            for frame in chain(recording.decode(audio=0), [None]):  # None flushes the resampler.
                pieces += [piece.to_ndarray().ravel() for piece in to_mono.resample(frame)]
        options = {"language": f"<|{args.language}|>", "num_beams": args.beam_size}
        return "".join(pipeline.generate(np.concatenate(pieces), **options).texts)

    return transcribe


def load_onnx_asr(args: argparse.Namespace, peer: str) -> Callable[[Path], str]:
    """It is spared voice detection: a window ends in the quietest tenth of its last 5 s of 30."""
    np = import_module("numpy")
    options = import_module("onnxruntime").SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    # Or the idle threads of one of its three sessions take a core from the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = import_module("onnx_asr").load_model(
        "nemo-conformer-tdt",
        args.peer_model,
        quantization="int8" if peer.endswith("int8") else None,
        sess_options=options,
    )

    def transcribe(file: Path) -> str:
        decode = ["ffmpeg", "-v", "error", "-i", str(file), *"-ac 1 -ar 16000 -f f32le -".split()]
        rest, texts = np.frombuffer(subprocess.check_output(decode), np.float32), []
        while len(rest) > 0:
            end = len(rest)
            if end > 300 * TENTH:
                tenths = rest[250 * TENTH : 300 * TENTH].reshape(-1, TENTH)
                end = (250 + tenths.std(axis=1).argmin()) * TENTH + TENTH // 2
            texts.append(model.recognize(rest[:end]))
            rest = rest[end:]
        return " ".join(texts)

    return transcribe


def peers_of(args: argparse.Namespace) -> list[str]:
    if "parakeet" in args.model:
        return ["onnx-asr", "onnx-asr-int8"]
    batched = ["faster-whisper-batched"] if args.mode == "batched" else []
    return ["faster-whisper", *batched, *(["openvino"] if args.openvino_model else [])]


def transcribe_as_peer(args: argparse.Namespace, peer: str, out: Path) -> None:
    loaders = {"faster": load_faster_whisper, "onnx": load_onnx_asr, "openvino": load_openvino}
    transcribe = loaders[peer.partition("-")[0]](args, peer)
    for file in args.recordings:
        (out / f"{file.stem}.json").write_text(json.dumps({"text": transcribe(file)}))


def command(args: argparse.Namespace, engine: str, out: Path) -> list[str]:
    if engine != "melisma":
        return [sys.executable, *sys.argv, "--as-peer", engine, str(out)]
    flags = {name: getattr(args, name) for name in ("model", "mode", "language", "beam_size")}
    flags |= {"output_format": "json", "output_dir": out}
    given = [f"--{name}={value}" for name, value in flags.items()]
    return [str(PROGRAM), "transcribe", "--quiet", *given, *map(str, args.recordings)]


def measure(argv: list[str]) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(argv).pid, 0)
    if status != 0:
        sys.exit(f"{argv[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def word_errors(args: argparse.Namespace, out: Path) -> str:
    scored = [file for file in args.recordings if file.with_suffix(".txt").exists()]
    if not scored:
        return ""
    if args.language == "en":
        normalize = import_module("whisper_normalizer.english").EnglishTextNormalizer()
    else:
        normalize = import_module("whisper_normalizer.basic").BasicTextNormalizer()
    true = [normalize(file.with_suffix(".txt").read_text("utf-8-sig")) for file in scored]
    heard = [normalize(json.loads((out / f"{f.stem}.json").read_text())["text"]) for f in scored]
    result = import_module("jiwer").process_words(true, heard)
    edits = result.substitutions + result.deletions + result.insertions
    return f"{edits:6} edits ({result.wer:.1%})"


def main() -> None:
    args = parse_arguments()
    if args.as_peer:
        return transcribe_as_peer(args, args.as_peer[0], Path(args.as_peer[1]))
    engines = ["melisma", *peers_of(args)]
    with tempfile.TemporaryDirectory() as scratch:
        outs = {engine: Path(tempfile.mkdtemp(dir=scratch)) for engine in engines}
        runs = [{e: measure(command(args, e, outs[e])) for e in engines} for _ in range(args.runs)]
        best = {engine: min(run[engine] for run in runs) for engine in engines}
        for engine, (seconds, megabytes) in best.items():
            ratio = seconds / best["melisma"][0]
            errors = word_errors(args, outs[engine])
            print(f"{engine:24}{seconds:8.2f} s {ratio:6.2f}x {megabytes:6.0f} MB{errors}")
        fastest = min(engines[1:], key=best.__getitem__)
        print(f"The fastest peer, {fastest}, takes {best[fastest][0] / best['melisma'][0]:.2f}x")


if __name__ == "__main__":
    main()
