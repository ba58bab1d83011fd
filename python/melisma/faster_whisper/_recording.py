"""A recording in memory, with its channels apart where the reader splits them, and its holes empty.

faster-whisper knows the duration and the language before any text, and is done with the file by
then, so the engine cannot read it as it goes. Positions are samples at 16 kHz.
"""

import bisect
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _jobs, _native
from .._audio import SAMPLE_RATE, Audio, Encoded, prepare
from .vad import Region, VadOptions, find_speech

# Voice detection hears shorter holes as silence, which its padding and pauses may then span.
_LONG_HOLE = 30 * SAMPLE_RATE


class Block(NamedTuple):
    channel: int | None
    start: int
    samples: NDArray[np.float32]

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


def _end_mark(position: int) -> Block:
    return Block(None, position, np.zeros(0, np.float32))


class Recording:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(sorted(blocks, key=lambda block: block.start)) or (_end_mark(0),)
        self.length = max(block.end for block in self.blocks)
        self.duration = self.length / SAMPLE_RATE

    @staticmethod
    def read(audio: Audio, exact: bool) -> "Recording":
        """Without `exact`, a file's samples are 16-bit, as openai/whisper hears them."""
        source = prepare(audio)
        if not isinstance(source, Encoded):
            return Recording([Block(None, 0, source)])
        blocks = _jobs.result(_native.read_blocks(source.name, source.content, exact, False))
        return Recording(itertools.starmap(Block, blocks))

    def channels(self) -> list["Recording"]:
        """Returns the mix and each channel that was heard apart, as recordings of this length."""
        heard = dict.fromkeys(block.channel for block in self.blocks if len(block.samples))
        return [
            Recording([*(b for b in self.blocks if b.channel == channel), _end_mark(self.length)])
            for channel in heard
        ]

    def joined(self, regions: list[Region]) -> "Recording":
        """Returns the regions, which are in order, end to end. No sample is copied."""
        places = [0, *itertools.accumulate(end - start for start, end in regions)]
        pieces = []
        for block in self.blocks:
            first = bisect.bisect(regions, block.start, key=lambda region: region[1])
            last = bisect.bisect_left(regions, block.end, key=lambda region: region[0])
            for (start, end), place in zip(regions[first:last], places[first:last], strict=True):
                samples = block.samples[max(start - block.start, 0) : end - block.start]
                pieces.append(Block(block.channel, place + max(block.start - start, 0), samples))
        return Recording([*pieces, _end_mark(places[-1])])

    def mixed(self, start: int, end: int) -> NDArray[np.float32]:
        """Returns so much of the recording as there is between two positions, as one channel."""
        part = self.joined([(start, max(start, min(end, self.length)))])
        if len(part.blocks[0].samples) == part.length and len(part.blocks) <= 2:
            return part.blocks[0].samples
        mix = np.zeros(part.length, np.float32)
        for block in part.blocks:
            mix[block.start : block.end] += block.samples
        return mix

    def find_speech(self, options: VadOptions) -> list[Region]:
        stretches = [(0, 0)]
        for block in self.blocks:
            start, end = stretches[-1]
            if block.start - end > _LONG_HOLE:
                stretches.append((block.start, block.end))
            else:
                stretches[-1] = (start, max(end, block.end))
        return [
            (offset + start, offset + end)
            for offset, stop in stretches
            for start, end in find_speech(self.mixed(offset, stop), options)
        ]
