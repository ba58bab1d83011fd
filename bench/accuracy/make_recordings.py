"""Makes the recordings that scripts/test scores, from samples/hello.flac and espeak-ng.

usage: make_recordings.py FOLDER

Each kind of difficulty gets a folder of its own, so that a gain in one hides no loss in another.
"""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]

RATE = 16000
SPEECH_LEVEL = -23  # The RMS of an ordinary speaker, in dB of full scale.
RAW = ["-f", "f64le", "-ar", str(RATE), "-ac", "1"]
HELLO = Path(__file__).resolve().parents[2] / "samples/hello.flac"
HELLO_TEXT = (
    "Hello, and welcome. This short recording was made to test speech recognition. If you can "
    "read these words on your screen, then everything is working as it should."
)
ENGLISH = [
    "The meeting will start in the morning, and everyone is welcome to join us.",
    "Please remember to bring your computer and a copy of the report.",
    "We are going to talk about the future of the company after lunch.",
    "Thank you very much for your help with this important project.",
]
SPANISH = [
    "Buenos días a todos. Hoy vamos a hablar de la historia de nuestra ciudad.",
    "Mi familia vive en una casa pequeña cerca de la playa, y mi hermana trabaja en la escuela.",
]


@dataclass(frozen=True)
class Clip:
    samples: Samples
    text: str = ""
    words: list[tuple[float, float, str]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    def __add__(self, later: "Clip") -> "Clip":
        moved = [(self.seconds + a, self.seconds + b, word) for a, b, word in later.words]
        samples = np.concatenate([self.samples, later.samples])
        return Clip(samples, f"{self.text} {later.text}".strip(), self.words + moved)

    def down(self, decibels: float) -> "Clip":
        return Clip(self.samples * 10 ** (-decibels / 20), self.text, self.words)

    def in_noise(self, decibels_under_speech: float) -> "Clip":
        hiss = noise(self.seconds).down(decibels_under_speech)
        return Clip(self.samples + hiss.samples, self.text, self.words)


def run(command: list[str], stdin: bytes) -> bytes:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def levelled(samples: Samples) -> Samples:
    return samples * 10 ** (SPEECH_LEVEL / 20) / float(np.sqrt(np.mean(samples**2)))


def decoded(file: bytes) -> Samples:
    return levelled(np.frombuffer(run(["ffmpeg", "-v", "error", "-i", "-", *RAW, "-"], file)))


def pause(seconds: float) -> Clip:
    return Clip(np.zeros(round(seconds * RATE)))


def noise(seconds: float) -> Clip:
    """Pink noise, as loud as speech."""
    count = round(seconds * RATE)
    spectrum = np.fft.rfft(np.random.default_rng(count).standard_normal(count))
    hertz = np.maximum(np.fft.rfftfreq(count, 1 / RATE), 50)
    return Clip(levelled(np.fft.irfft(spectrum / np.sqrt(hertz), count)))


def spoken(text: str, voice: str = "en-us") -> Clip:
    wav = run(["espeak-ng", "-v", voice, "-s", "150", "--stdout"], text.encode())
    return Clip(decoded(wav), text) + pause(0.3)


def dictated(text: str) -> Clip:
    """Each word is made alone, so its times are known."""
    clip = pause(0)
    for word in text.split():
        samples = spoken(word).samples
        loud = np.flatnonzero(np.abs(samples) > 0.01 * np.abs(samples).max())
        samples = samples[loud[0] : loud[-1]]
        clip += Clip(samples, word, [(0, len(samples) / RATE, word)]) + pause(0.03)
    return clip


def write_audio(path: Path, clip: Clip, *flags: str) -> None:
    command = ["ffmpeg", "-v", "error", "-y", *RAW, "-i", "-", *flags, "-sample_fmt", "s16"]
    run([*command, "-c:a", "flac", str(path)], clip.samples.tobytes())


def write_tables(folder: Path, clips: dict[str, Clip], language: str) -> None:
    def write(name: str, header: str, rows: list[str]) -> None:
        (folder / name).write_text("\n".join([header, *rows, ""]), encoding="utf-8")

    rows = [f"{file}\t{language}\t{clip.seconds:.3f}\t{clip.text}" for file, clip in clips.items()]
    write("manifest.tsv", "file\tlanguage\tseconds\ttext", rows)
    times = [
        f"{file}\t{start:.3f}\t{end:.3f}\t{word}"
        for file, clip in clips.items()
        for start, end, word in clip.words
    ]
    if times:
        write("words.tsv", "file\tstart\tend\tword", times)


def write_folder(folder: Path, language: str, **clips: Clip) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"{name}.flac": clip for name, clip in clips.items()}
    for file, clip in files.items():
        write_audio(folder / file, clip)
    write_tables(folder, files, language)


def write_gaps(folder: Path) -> None:
    """Long pauses: of digital silence, of a room's hiss, and with no packets at all."""
    folder.mkdir(parents=True, exist_ok=True)
    first, second, third = (dictated(text) for text in ENGLISH[:3])
    clips = {
        "silent.flac": pause(6) + first + pause(12) + second + pause(35) + third,
        "hissing.flac": (pause(3) + third + pause(9) + first + pause(2)).in_noise(30),
    }
    for file, clip in clips.items():
        write_audio(folder / file, clip)
    before, hole, after = second + pause(1), pause(8), pause(1) + third
    shift = f"asetpts='PTS+gte(T,{before.seconds})*{hole.seconds}/TB'"
    write_audio(folder / "hole.mka", before + after, "-af", shift)
    write_tables(folder, clips | {"hole.mka": before + hole + after}, "en")


def main(root: Path) -> None:
    hello = Clip(decoded(HELLO.read_bytes()), HELLO_TEXT) + pause(0.3)
    a, b, c, d = (spoken(text) for text in ENGLISH)
    spanish = spoken(" ".join(SPANISH), "es")
    write_folder(
        root / "made-levels",
        "en",
        quiet_between=a + hello.down(35) + b,
        quiet_by_turns=hello.down(40) + c + d.down(40) + a,
        all_quiet=(hello + b).down(55),
    )
    write_folder(root / "made-noise", "en", light=(c + d).in_noise(20), heavy=hello.in_noise(5))
    write_gaps(root / "made-gaps")
    write_folder(
        root / "made-languages",
        "en,es",
        english_first=hello + spanish,
        spanish_first=spanish + hello,
    )
    write_folder(root / "made-non-speech", "none", noise=noise(15), silence=pause(15))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
