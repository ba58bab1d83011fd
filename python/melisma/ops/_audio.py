"""Audio operators, with the argument names and defaults of NVIDIA DALI's. They give float32."""

from collections.abc import Sequence
from typing import Literal

from .. import _native
from ._tensor import Call, Input, Result


def spectrogram(
    x: Input,
    *,
    window_length: int = 512,
    window_step: int = 256,
    nfft: int | None = None,
    window_fn: Input | None = None,
    power: Literal[1, 2] = 2,
    center_windows: bool = True,
    reflect_padding: bool = True,
    layout: Literal["ft", "tf"] = "ft",
    device: str | None = None,
) -> Result:
    """Returns the short-time spectrum of x [samples], as [nfft // 2 + 1, frames].

    Args:
        nfft: At least window_length, which is the default.
        window_fn: [window_length]; by default DALI's Hann window, shifted by half a sample.
        power: 1 for magnitude.
        center_windows: Frame t is centred on sample t * window_step, and does not start there.
        reflect_padding: Mirror the ends for centred windows, in place of zeros.
        layout: "tf" gives the transpose.
    """
    call = Call(device, x, window_fn)
    out = _native.spectrogram(
        call.floating(x),
        window_length,
        window_step,
        nfft or 0,
        call.floating(window_fn),
        power,
        center_windows,
        reflect_padding,
        layout,
    )
    return call.result(out)


def mel_filter_bank(
    x: Input | Sequence[Input],
    *,
    nfilter: int = 128,
    sample_rate: float = 44100,
    freq_low: float = 0,
    freq_high: float = 0,
    normalize: bool = True,
    mel_formula: Literal["slaney", "htk"] = "slaney",
    axis: int | None = None,
    device: str | None = None,
) -> Result:
    """Turns the frequency axis of a spectrogram into `nfilter` mel bands.

    Args:
        x: A spectrogram. Or a list of arrays, which share the number of bins and may differ in
            every other extent: they are done in one pass, and a list is returned.
        freq_high: 0 is half the sample rate.
        normalize: Give each triangle unit area, in place of a peak of 1.
        axis: Of frequency; by default the second last, or the only one.
    """
    batch = x if isinstance(x, list | tuple) and all(hasattr(m, "shape") for m in x) else None
    members: Sequence[Input] = [x] if batch is None else batch  # type: ignore[list-item]
    call = Call(device, *members)
    outs = _native.mel_filter_bank(
        [call.floating(member) for member in members],
        nfilter,
        sample_rate,
        freq_low,
        freq_high,
        normalize,
        mel_formula,
        axis,
    )
    return call.result(outs[0]) if batch is None else [call.result(out) for out in outs]


def to_decibels(
    x: Input,
    *,
    multiplier: float = 10,
    reference: float | None = None,
    cutoff_db: float = -200,
    top_db: float | None = None,
    device: str | None = None,
) -> Result:
    """Returns multiplier * log10(x / reference), and no less than cutoff_db.

    Args:
        reference: By default the largest value of x.
        top_db: Raises results to at least their maximum less this.
    """
    call = Call(device, x)
    out = _native.to_decibels(call.floating(x), multiplier, reference, cutoff_db, top_db)
    return call.result(out)
