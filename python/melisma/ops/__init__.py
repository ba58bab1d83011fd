"""The operators that the engine is made of, on arrays.

An input is a NumPy array or anything that NumPy converts, a `Tensor`, or another library's array on
the CPU or on CUDA, through DLPack. float32, float16 and bfloat16 are read where they lie; float64
and integers become float32, in which all arithmetic is done. No input is changed.

Each operator takes `device=`, which is by default where its inputs are. It returns a NumPy array,
unless an input is a `Tensor` or is on a GPU: then it returns a `Tensor`, which stays on the device.

    >>> x = ops.tensor(samples, device="cuda")
    >>> ops.to_decibels(ops.mel_filter_bank(ops.spectrogram(x))).numpy()

A wrong shape raises ValueError, naming the operator, what it expected and what it got.
"""

from ._audio import mel_filter_bank, spectrogram, to_decibels
from ._elements import (
    add,
    add_n,
    add_n_gradient,
    embedding,
    gate,
    gelu,
    glu,
    layer_norm,
    maximum,
    maximum_magnitude,
    median_filter,
    merge_rows,
    multiply,
    neighbour_dots,
    relu,
    scatter_rows,
    silu,
    softmax,
    standardize_columns,
    tanh,
)
from ._products import (
    PackedWeights,
    attention,
    conv1d,
    conv2d,
    depthwise_conv,
    im2col,
    linear,
    lstm,
    lstm_step,
    matmul,
    pack,
    relative_attention,
)
from ._tensor import Tensor, tensor

__all__ = [
    "PackedWeights",
    "Tensor",
    "add",
    "add_n",
    "add_n_gradient",
    "attention",
    "conv1d",
    "conv2d",
    "depthwise_conv",
    "embedding",
    "gate",
    "gelu",
    "glu",
    "im2col",
    "layer_norm",
    "linear",
    "lstm",
    "lstm_step",
    "matmul",
    "maximum",
    "maximum_magnitude",
    "median_filter",
    "mel_filter_bank",
    "merge_rows",
    "multiply",
    "neighbour_dots",
    "pack",
    "relative_attention",
    "relu",
    "scatter_rows",
    "silu",
    "softmax",
    "spectrogram",
    "standardize_columns",
    "tanh",
    "tensor",
    "to_decibels",
]
