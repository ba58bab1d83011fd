"""Products, convolutions, attention and recurrence."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from .. import _native
from .._model import precision_called
from ._tensor import Call, Input, Result

Precision: TypeAlias = Literal["f32", "f16", "int8"]
Activation: TypeAlias = Literal["none", "gelu", "relu", "silu"]
PerAxis: TypeAlias = int | Sequence[int]


class PackedWeights:
    """Weights that `pack` has laid out for one device's products."""

    def __init__(self, native: _native.PackedWeights, device: str) -> None:
        self._packed = native
        self._device = device


def matmul(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns a [..., m, k] times b [..., k, n] or [k, n]. Two int8 arrays give exact int32."""
    call = Call(device, a, b)
    both_int8 = all(str(getattr(x, "dtype", "")).rpartition(".")[2] == "int8" for x in (a, b))
    wanted = "int8" if both_int8 else "floating"
    return call.result(_native.matmul(call.exact(a, wanted), call.exact(b, wanted)))


def pack(w: Input, precision: Precision = "f32", *, device: str | None = None) -> PackedWeights:
    """Lays out w [outputs, inputs] once for any number of calls of `linear`. int8 quantises it."""
    weights = Call(device, w).floating(w)
    return PackedWeights(_native.pack(weights, precision_called(precision)), weights.device.name)


def linear(
    x: Input,
    w: Input | PackedWeights,
    bias: Input | None = None,
    *,
    activation: Activation = "none",
    residual: Input | None = None,
    device: str | None = None,
) -> Result:
    """Returns activation(x @ w.T + bias) + residual in one pass, for x [rows, inputs].

    With packed weights it runs, by default, on the device that they were packed for.
    """
    if isinstance(w, PackedWeights):
        call = Call(device or w._device, x, bias, residual)
        packed = w._packed
    else:
        call = Call(device, x, w, bias, residual)
        packed = _native.pack(call.floating(w), _native.Precision.f32)
    out = _native.linear(
        call.floating(x), packed, call.floating(bias), activation, call.floating(residual)
    )
    return call.result(out)


def _along(axes: int, name: str, value: PerAxis) -> Sequence[int]:
    values = value if isinstance(value, Sequence) else [value] * axes
    if len(values) != axes:
        raise ValueError(f"{name}: expected a number, or {axes} in a tuple, got {value}")
    return values


def _geometry(
    axes: int, stride: PerAxis, padding: PerAxis, dilation: PerAxis
) -> list[tuple[int, int, int]]:
    return list(
        zip(
            _along(axes, "stride", stride),
            _along(axes, "padding", padding),
            _along(axes, "dilation", dilation),
            strict=True,
        )
    )


def conv1d(
    x: Input,
    w: Input,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    device: str | None = None,
) -> Result:
    """Cross-correlates x [batch, channels, length] with w [outputs, channels, taps], as PyTorch.

    Returns [batch, outputs, positions]. Tap k of position p reads p stride + k dilation - padding,
    and what lies outside x is zero. With `groups`, each group of adjacent outputs reads its own
    group of channels, and w has the channels of one.
    """
    call = Call(device, x, w)
    [axis] = _geometry(1, stride, padding, dilation)
    return call.result(_native.conv1d(call.floating(x), call.floating(w), axis, groups))


def conv2d(
    x: Input,
    w: Input,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    device: str | None = None,
) -> Result:
    """conv1d for x [batch, channels, height, width] and w [outputs, channels, rows, columns].

    stride, padding and dilation are each a number or (vertical, horizontal).
    """
    call = Call(device, x, w)
    vertical, horizontal = _geometry(2, stride, padding, dilation)
    return call.result(
        _native.conv2d(call.floating(x), call.floating(w), vertical, horizontal, groups)
    )


def depthwise_conv(
    x: Input,
    w: Input,
    bias: Input | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    *,
    activation: Activation = "none",
    device: str | None = None,
) -> Result:
    """conv2d with a filter for each channel, w [channels, rows, columns], then bias and activation.

    If x has one channel, every filter reads it.
    """
    call = Call(device, x, w, bias)
    vertical, horizontal = _geometry(2, stride, padding, dilation)
    out = _native.depthwise_conv(
        call.floating(x), call.floating(w), call.floating(bias), vertical, horizontal, activation
    )
    return call.result(out)


def im2col(
    x: Input,
    kernel_size: PerAxis,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    *,
    device: str | None = None,
) -> Result:
    """Gathers what each position of conv1d or conv2d reads, by the rank of x.

    Returns [batch, positions, channels * taps] or [batch, height, width, channels * taps].
    """
    call = Call(device, x)
    held = call.floating(x)
    axes = 2 if len(held.shape) == 4 else 1
    taps = _along(axes, "kernel_size", kernel_size)
    geometry = _geometry(axes, stride, padding, dilation)
    if axes == 1:
        return call.result(_native.im2col_1d(held, taps[0], geometry[0]))
    return call.result(_native.im2col_2d(held, taps[0], taps[1], geometry[0], geometry[1]))


def attention(
    q: Input,
    k: Input,
    v: Input,
    *,
    lengths: Sequence[int] = (),
    key_bias: Input | None = None,
    causal: bool = False,
    precision: Precision = "f32",
    device: str | None = None,
) -> Result:
    """Returns softmax(q k' / sqrt(size) + key_bias) v for each head, without storing the scores.

    Args:
        q: [queries, heads, size], with a size of 32, 64 or 128.
        k, v: [keys, heads, size].
        lengths: Of sequences laid end to end, each of which attends to itself alone.
        key_bias: [keys], finite.
        causal: Query i sees keys up to i + keys - queries.
        precision: The least that is wanted; a device may give more.
    """
    call = Call(device, q, k, v, key_bias)
    out = _native.attention(
        call.floating(q),
        call.floating(k),
        call.floating(v),
        lengths,
        call.floating(key_bias),
        causal,
        precision_called(precision),
    )
    return call.result(out)


def relative_attention(
    q: Input,
    k: Input,
    v: Input,
    position_keys: Input,
    query_bias: Input,
    *,
    lengths: Sequence[int] = (),
    precision: Precision = "f32",
    device: str | None = None,
) -> Result:
    """attention with the scores (q . k + (q + query_bias) . position key) / sqrt(size).

    Args:
        q, k, v: [tokens, heads, size].
        position_keys: [2 * reach + 1, heads, size]. Key j has row reach + j - i for query i, so a
            sequence has at most reach + 1 tokens.
        query_bias: [heads, size].
        lengths, precision: As for attention.
    """
    call = Call(device, q, k, v, position_keys, query_bias)
    out = _native.relative_attention(
        call.floating(q),
        call.floating(k),
        call.floating(v),
        call.floating(position_keys),
        call.floating(query_bias),
        lengths,
        precision_called(precision),
    )
    return call.result(out)


def lstm_step(gates: Input, c: Input, *, device: str | None = None) -> tuple[Result, Result]:
    """Advances many sequences by one step, and returns their h and their next c [rows, hidden].

    gates is [rows, 4 * hidden], after both projections and both biases, in the order of lstm.
    """
    call = Call(device, gates, c)
    h, next_c = _native.lstm_step(call.floating(gates), call.floating(c))
    return call.result(h), call.result(next_c)


def lstm(
    gates: Input, recurrent: Input, state: Input | None = None, *, device: str | None = None
) -> tuple[Result, Result]:
    """Runs an LSTM over one sequence, and returns each step's h [steps, hidden] and the last state.

    Args:
        gates: [steps, 4 * hidden]: each step's input after its projection and both biases, in
            PyTorch's order of input, forget, cell and output.
        recurrent: [4 * hidden, hidden].
        state: [2, hidden], h and then c; by default zeros.
    """
    call = Call(device, gates, recurrent, state)
    out, last = _native.lstm(call.floating(gates), call.floating(recurrent), call.floating(state))
    return call.result(out), call.result(last)
