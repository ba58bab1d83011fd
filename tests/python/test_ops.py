"""The bindings, against NumPy. The operators' own accuracy is tested in C++."""

import gc
import math
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import melisma
from melisma import ops
from melisma.ops._tensor import device_called


@pytest.fixture(params=["cpu", "opencl:0"])
def device(request):
    if request.param not in melisma.devices():
        pytest.skip(f"there is no {request.param} in this build or on this machine")
    return request.param


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(got, expected):
    assert isinstance(got, np.ndarray)
    assert (got.dtype, got.shape) == (np.float32, np.shape(expected))
    assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def standardized(x, axis):
    return (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)


def test_median_filter(device):
    filtered = ops.median_filter(range(1, 11), 7, device=device)
    assert_close(filtered, [3, 3, 3, 4, 5, 6, 7, 8, 8, 8])


def test_sums():
    a, b, c = normal(3, 1), normal(4), normal(2, 1, 1)
    assert_close(ops.add(a, b), a + b)
    assert_close(ops.add([1, 2, 3, 4, 5, 6], [10, 20]), [11, 22, 13, 24, 15, 26])
    assert_close(ops.add(a, 2), a + 2)
    assert_close(ops.multiply(a, b), a * b)
    assert_close(ops.gate(a, b), a * sigmoid(b))
    assert_close(ops.maximum(a, b), np.maximum(a, b))
    assert_close(ops.maximum_magnitude(a, b), np.maximum(abs(a), abs(b)))
    assert_close(ops.add_n([a, b, c]), a + b + c)
    gradient = normal(3, 4)
    of_a, of_b = ops.add_n_gradient(gradient, [a.shape, b.shape])
    assert_close(of_a, gradient.sum(1, keepdims=True))
    assert_close(of_b, gradient.sum(0))


@pytest.mark.parametrize(
    "x",
    [
        normal(5, 6),
        normal(6, 5).T,
        normal(10, 12)[::2, 1::2],
        normal(5, 6)[::-1, ::-1],
        normal(5, 6).astype(">f8"),
        np.broadcast_to(normal(6), (5, 6)),
        np.frombuffer(b"\0" + normal(30).tobytes(), np.float32, offset=1).reshape(5, 6),
        np.zeros((0, 6)),
    ],
)
def test_any_layout(x):
    gain, bias = normal(12)[::2], normal(6).astype(np.float64)
    assert_close(ops.tanh(x), np.tanh(x))
    assert_close(ops.gelu(x), x * (1 + np.vectorize(math.erf, "d")(x / math.sqrt(2))) / 2)
    assert_close(ops.relu(x), np.maximum(x, 0))
    assert_close(ops.silu(x), x * sigmoid(x))
    assert_close(ops.glu(x), x[:, :3] * sigmoid(x[:, 3:]))
    assert_close(ops.softmax(x), softmax(x))
    assert_close(ops.layer_norm(x, gain, bias, epsilon=0), standardized(x, -1) * gain + bias)
    assert_close(ops.matmul(x, normal(6, 3)), x @ normal(6, 3))


def test_standardize_columns():
    x = normal(2, 7, 5)
    assert_close(ops.standardize_columns(x), standardized(x, -2))
    expected = (x - x.mean(1, keepdims=True)) / (x.std(1, ddof=1, keepdims=True) + 0.5)
    assert_close(ops.standardize_columns(x, unbiased=True, epsilon=0.5), expected)


def test_types_are_kept():
    half = normal(4, 4).astype(np.float16)
    assert ops.tanh(half).dtype == np.float16
    assert ops.add(half, normal(4)).dtype == np.float32
    small = np.arange(-120, 120, 15, dtype=np.int8).reshape(4, 4)
    product = ops.matmul(small, small)
    assert product.dtype == np.int32
    assert_array_equal(product, small.astype(int) @ small)
    brain = ops.tanh(ops.tensor([0.5], "bfloat16"))
    assert (brain.dtype, brain.numpy().tolist()) == ("bfloat16", [0.462890625])


def test_rows_by_index():
    table, rows = normal(5, 3), normal(2, 3)
    assert_close(ops.embedding(table, [4, 0]), table[[4, 0]])
    assert_close(ops.scatter_rows(rows, [4, 0], table), [rows[1], *table[1:4], rows[0]])
    assert_array_equal(table, normal(5, 3))


def test_linear():
    x, w, bias, residual = normal(3, 64), normal(5, 64), normal(5), normal(5, 3).T
    expected = np.maximum(x @ w.T + bias, 0) + residual
    assert_close(ops.linear(x, w, bias, activation="relu", residual=residual), expected)
    error = np.abs(ops.linear(x, ops.pack(w, "int8")) - x @ w.T).max()
    assert 1e-3 < error < 0.5  # Quantised, and so neither exact nor far off sums of about 8.


def test_convolutions():
    x, w = normal(2, 3, 17), normal(4, 3, 3)
    taps = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 7, axis=2)[:, :, ::2, ::3]
    geometry = {"stride": 2, "padding": 1, "dilation": 3}
    assert_close(ops.conv1d(x, w, **geometry), np.einsum("bcpk,ock->bop", taps, w))
    assert_close(ops.im2col(x, 3, **geometry), taps.transpose(0, 2, 1, 3).reshape(2, -1, 9))

    x, w = normal(2, 3, 8, 9), normal(4, 3, 2, 3)
    padded = np.pad(x, [(0, 0), (0, 0), (0, 0), (1, 1)])
    taps = sliding_window_view(padded, (2, 3), axis=(2, 3))[:, :, ::2]
    geometry = {"stride": (2, 1), "padding": (0, 1)}
    assert_close(ops.conv2d(x, w, **geometry), np.einsum("bchwrs,ocrs->bohw", taps, w))
    columns = taps.transpose(0, 2, 3, 1, 4, 5).reshape(2, 4, 9, 18)
    assert_close(ops.im2col(x, (2, 3), **geometry), columns)


def test_grouped_and_depthwise_convolutions(device):
    x, w, bias = normal(2, 4, 8, 9), normal(4, 3, 3), normal(4)
    taps = sliding_window_view(x, (3, 3), axis=(2, 3))[:, :, ::2, ::2]
    each = np.einsum("bchwrs,crs->bchw", taps, w)
    assert_close(ops.conv2d(x, w[:, None], stride=2, groups=4, device=device), each)
    biased = each + bias[:, None, None]
    got = ops.depthwise_conv(x, w, bias, stride=2, activation="silu", device=device)
    assert_close(got, biased * sigmoid(biased))

    x, w = normal(2, 4, 9), normal(6, 2, 3)
    halves = [ops.conv1d(x[:, :2], w[:3]), ops.conv1d(x[:, 2:], w[3:])]
    assert_close(ops.conv1d(x, w, groups=2, device=device), np.concatenate(halves, 1))


def test_relative_attention(device):
    q, k, v = normal(3, 5, 2, 128)
    positions, bias = normal(13, 2, 128), normal(2, 128)
    rows = 6 + np.arange(5) - np.arange(5)[:, None]
    scores = np.einsum("qhd,khd->hqk", q, k) + np.einsum("qhd,qkhd->hqk", q + bias, positions[rows])
    got = ops.relative_attention(q, k, v, positions, bias, device=device)
    assert_close(got, np.einsum("hqk,khd->qhd", softmax(scores / 128**0.5), v))


def test_neighbouring_rows(device):
    x = [[1, 2], [3, 4], [5, 6]]
    assert_close(ops.neighbour_dots(x, 2, device=device), [[5, 11], [25, 39], [61, 0]])
    assert_close(ops.merge_rows(x, [0.5, 0.5, 2], [0, 2, 3], device=device), [[2, 3], [10, 12]])


def test_lstm_step(device):
    gates, c = normal(3, 8), normal(3, 2)
    entry, forget, cell, output = np.split(gates, 4, axis=1)
    expected = sigmoid(forget) * c + sigmoid(entry) * np.tanh(cell)
    h, next_c = ops.lstm_step(gates, c, device=device)
    assert_close(next_c, expected)
    assert_close(h, sigmoid(output) * np.tanh(expected))


@pytest.mark.parametrize("size", [32, 64, 128])
def test_attention(size):
    q, k, v = normal(3, 5, 2, size)
    bias = normal(5)
    sequence = np.array([0, 0, 1, 1, 1])
    seen = np.tri(5, dtype=bool) & (sequence[:, None] == sequence)
    scores = np.where(seen, np.einsum("qhd,khd->hqk", q, k) / size**0.5 + bias, -np.inf)
    got = ops.attention(q, k, v, lengths=[2, 3], key_bias=bias, causal=True)
    assert_close(got, np.einsum("hqk,khd->qhd", softmax(scores), v))


def test_lstm():
    gates, recurrent = normal(3, 8), normal(8, 2)
    h, c, expected = np.zeros(2), np.zeros(2), []
    for step in gates:
        sums = (step + recurrent @ h).reshape(4, 2)
        entry, forget, _, output = sigmoid(sums)
        c = forget * c + entry * np.tanh(sums[2])
        h = output * np.tanh(c)
        expected.append(h)
    first, state = ops.lstm(gates[:1], recurrent)
    rest, last = ops.lstm(gates[1:], recurrent, state)
    assert_close(np.concatenate([first, rest]), expected)
    assert_close(last, [h, c])


def test_spectrogram():
    x, window = normal(100), np.hanning(16)
    frames = sliding_window_view(np.pad(x, 8), 16)[::4] * window
    got = ops.spectrogram(
        x, window_length=16, window_step=4, window_fn=window, power=1, reflect_padding=False
    )
    assert_close(got, np.abs(np.fft.rfft(frames)).T)
    assert ops.spectrogram(normal(600), nfft=1024, center_windows=False, layout="tf").shape == (
        1,
        513,
    )


def test_mel_filter_bank():
    whisper = ops.mel_filter_bank(np.eye(201), nfilter=80, sample_rate=16000)
    assert (whisper.shape, np.count_nonzero(whisper > 1e-7)) == ((80, 201), 391)
    assert whisper[0, 1] == pytest.approx(0.02486259)

    edges = np.geomspace(700 + 500, 700 + 3000, 6) - 700
    bins = np.linspace(0, 4000, 33)
    bank = np.array([np.interp(bins, edges[m : m + 3], [0, 1, 0]) for m in range(4)])
    batch = [normal(5, 33), normal(9, 33)]
    options = {"freq_low": 500, "freq_high": 3000, "normalize": False, "mel_formula": "htk"}
    outs = ops.mel_filter_bank(batch, nfilter=4, sample_rate=8000, axis=-1, **options)
    for x, out in zip(batch, outs, strict=True):
        assert_close(out, x @ bank.T)


def test_to_decibels():
    assert_close(ops.to_decibels([100, 1, 0], cutoff_db=-50), [0, -20, -50])
    assert_close(
        ops.to_decibels([100, 1, 0], multiplier=20, reference=10, top_db=50), [20, -20, -30]
    )


def test_a_chain_stays_on_the_device(device):
    x = normal(4, 12)[:, ::2]
    on_device = ops.tensor(x, device=device.removesuffix(":0"))
    ops.add(ops.tanh(on_device), on_device)
    before = device_called(device).transfers
    result = ops.add(ops.tanh(on_device, device=device), on_device)
    assert device_called(device).transfers == before
    assert repr(result) == f"Tensor(shape=(4, 6), dtype='float32', device={device!r})"
    assert_close(np.asarray(result), np.tanh(x) + x)
    assert ops.tanh(result, device="cpu").device == "cpu"


class Foreign:
    """Another library's array, known only through DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_dlpack_shares_memory_both_ways_and_keeps_it_alive():
    source = normal(4, 6).copy()
    tensor = ops.tensor(Foreign(source.T[1::2]))
    back = np.from_dlpack(tensor)
    source[0, 1] = 7
    assert back[0, 0] == 7
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), source)
    assert_close(ops.tanh(Foreign(source)), np.tanh(source))

    alive = weakref.ref(source)
    del source, tensor
    gc.collect()
    assert alive() is not None
    del back
    assert alive() is None


def test_bfloat16_is_shared_though_numpy_lacks_it():
    brain = ops.tensor([1, 2], "bfloat16")
    assert ops.tensor(Foreign(brain)).dtype == "bfloat16"
    assert_close(ops.add(Foreign(brain), 1), [2, 3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.median_filter([1, 2], 4), ValueError, "median_filter: .*odd.*got 4"),
        (lambda: ops.add(normal(3), normal(2)), ValueError, r"add: .*got f32 \[2\]"),
        (lambda: ops.add_n([]), ValueError, "add_n: expected at least one input"),
        (lambda: ops.softmax(1), ValueError, "softmax: expected x"),
        (lambda: ops.matmul(1, normal(2, 2)), ValueError, "matmul: expected a"),
        (lambda: ops.conv1d(normal(9), normal(1, 1, 3)), ValueError, "conv1d: expected x"),
        (lambda: ops.conv1d(normal(1, 1, 9), normal(3)), ValueError, "conv1d: expected weights"),
        (lambda: ops.conv2d(1, 1, stride=(1, 2, 3)), ValueError, "stride: expected"),
        (lambda: ops.mel_filter_bank(normal(9, 2), axis=9), ValueError, "axis 9"),
        (lambda: ops.mel_filter_bank(normal(9, 2), mel_formula="x"), ValueError, "slaney, htk"),
        (lambda: ops.embedding(normal(2, 2), [0.5]), TypeError, "integers, got float64"),
        (lambda: ops.embedding(normal(2, 2), [2**32]), ValueError, "fit in int32"),
        (lambda: ops.tanh([1j]), TypeError, "real numbers, got complex128"),
        (lambda: ops.tanh(np.zeros([1] * 9)), ValueError, "at most 8 axes"),
        (lambda: ops.tanh([1], device="cuda:99"), melisma.DeviceError, "cuda"),
    ],
)
def test_wrong_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
