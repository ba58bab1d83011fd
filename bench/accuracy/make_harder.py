"""Makes two harder sets from a folder of recordings, on which a shortcut would fail first.

usage: PYTHONPATH=bench python -m accuracy.make_harder FOLDER OUTPUT

OUTPUT/FOLDER-noisy has them in pink noise, and OUTPUT/FOLDER-overlapping with another of them
spoken at the same time. Short recordings of one language are joined, so that windows are full.
"""

import sys
from pathlib import Path

import numpy as np

from .make_recordings import Clip, decoded, pause, write_folder
from .recordings import GateError, read_recordings

JOINED_SECONDS = 120
NOISE_DECIBELS = 10  # Under the speech.
OTHER_VOICE_DECIBELS = 12


def joined(clips: list[Clip]) -> list[Clip]:
    files = [pause(0)]
    for clip in clips:
        if files[-1].seconds >= JOINED_SECONDS:
            files.append(pause(0))
        files[-1] += clip
    return files


def overlapped(clips: list[Clip]) -> list[Clip]:
    """Each with what comes half of all the audio later."""
    everything = np.concatenate([clip.samples for clip in clips])
    later = Clip(np.roll(everything, len(everything) // 2)).down(OTHER_VOICE_DECIBELS).samples
    others = np.split(later, np.cumsum([len(clip.samples) for clip in clips])[:-1])
    return [Clip(c.samples + other, c.text) for c, other in zip(clips, others, strict=True)]


def main(folder: Path, output: Path) -> None:
    recordings = read_recordings(folder)
    languages = {recording.language for recording in recordings}
    if len(languages) > 1:
        raise GateError(f"{folder}: its recordings must be of one language")
    clips = joined([Clip(decoded((folder / r.file).read_bytes()), r.text) for r in recordings])
    noisy = [clip.in_noise(NOISE_DECIBELS) for clip in clips]
    for kind, made in (("noisy", noisy), ("overlapping", overlapped(clips))):
        files = {f"part{number}": clip for number, clip in enumerate(made, 1)}
        write_folder(output / f"{folder.resolve().name}-{kind}", recordings[0].language, **files)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except (GateError, OSError) as error:
        sys.exit(f"make_harder: {error}")
