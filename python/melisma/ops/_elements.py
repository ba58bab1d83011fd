"""Operators that work element by element, along an axis, or on rows by index."""

from collections.abc import Callable, Iterable, Sequence

from .. import _native
from ._tensor import Call, Input, Result


def _paired(
    op: Callable[[_native.Tensor, _native.Tensor], _native.Tensor],
    a: Input,
    b: Input,
    device: str | None,
) -> Result:
    call = Call(device, a, b)
    return call.result(op(call.floating(a), call.floating(b)))


def add(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns a + b.

    Shapes are aligned at their last axes. Along each, the smaller extent must divide the larger,
    and repeats: NumPy's broadcasting where it is 1, and ggml's tiling otherwise.
    """
    return _paired(_native.add, a, b, device)


def multiply(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns a * b. They repeat as in add."""
    return _paired(_native.multiply, a, b, device)


def gate(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns a / (1 + exp(-b)). They repeat as in add."""
    return _paired(_native.gate, a, b, device)


def maximum(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns the greater of a and b. They repeat as in add."""
    return _paired(_native.maximum, a, b, device)


def maximum_magnitude(a: Input, b: Input, *, device: str | None = None) -> Result:
    """Returns the greater of |a| and |b|. They repeat as in add."""
    return _paired(_native.maximum_magnitude, a, b, device)


def add_n(xs: Iterable[Input], *, device: str | None = None) -> Result:
    """Returns the sum of one or more arrays, in one pass, rounded once. They repeat as in add."""
    terms = list(xs)
    call = Call(device, *terms)
    return call.result(_native.add_n([call.floating(x) for x in terms]))


def add_n_gradient(
    gradient: Input, shapes: Sequence[Sequence[int]], *, device: str | None = None
) -> list[Result]:
    """Returns the gradient of each input of add_n, given the result's and the inputs' shapes."""
    call = Call(device, gradient)
    return [call.result(out) for out in _native.add_n_gradient(call.floating(gradient), shapes)]


def tanh(x: Input, *, device: str | None = None) -> Result:
    """Returns the hyperbolic tangent of each element."""
    call = Call(device, x)
    return call.result(_native.tanh(call.floating(x)))


def gelu(x: Input, *, device: str | None = None) -> Result:
    """Returns x (1 + erf(x / sqrt 2)) / 2."""
    call = Call(device, x)
    return call.result(_native.gelu(call.floating(x)))


def relu(x: Input, *, device: str | None = None) -> Result:
    """Returns max(x, 0)."""
    call = Call(device, x)
    return call.result(_native.relu(call.floating(x)))


def silu(x: Input, *, device: str | None = None) -> Result:
    """Returns x / (1 + exp(-x))."""
    call = Call(device, x)
    return call.result(_native.silu(call.floating(x)))


def glu(x: Input, *, device: str | None = None) -> Result:
    """Returns a / (1 + exp(-b)), where a and b are the halves of the last axis."""
    call = Call(device, x)
    return call.result(_native.glu(call.floating(x)))


def layer_norm(
    x: Input, gain: Input, bias: Input, epsilon: float = 1e-5, *, device: str | None = None
) -> Result:
    """Normalises the last axis of x [..., width], then applies gain and bias, both [width]."""
    call = Call(device, x, gain, bias)
    out = _native.layer_norm(call.floating(x), call.floating(gain), call.floating(bias), epsilon)
    return call.result(out)


def softmax(x: Input, *, device: str | None = None) -> Result:
    """Returns the softmax over the last axis."""
    call = Call(device, x)
    return call.result(_native.softmax(call.floating(x)))


def standardize_columns(
    x: Input, *, unbiased: bool = False, epsilon: float = 0, device: str | None = None
) -> Result:
    """Gives each column of [..., rows, columns] mean 0 and deviation 1.

    A constant column becomes 0. If `unbiased`, the variance is over one less than the number of
    rows. `epsilon` is added to the deviation.
    """
    call = Call(device, x)
    return call.result(_native.standardize_columns(call.floating(x), unbiased, epsilon))


def median_filter(x: Input, width: int, *, device: str | None = None) -> Result:
    """Returns the running median over the last axis, for an odd width up to 129.

    Edges are mirrored without repeating the edge value, as in openai/whisper and SciPy's "mirror".
    Rows of at most width // 2 elements are copied.
    """
    call = Call(device, x)
    return call.result(_native.median_filter(call.floating(x), width))


def embedding(table: Input, ids: Input, *, device: str | None = None) -> Result:
    """Returns table[ids], of table [rows, width] and ids [n]. An id out of range gives NaN."""
    call = Call(device, table, ids)
    return call.result(_native.embedding(call.floating(table), call.exact(ids, "int32")))


def scatter_rows(x: Input, ids: Input, table: Input, *, device: str | None = None) -> Result:
    """Returns a copy of table with table[ids] = x.

    Ids are distinct; one out of range is skipped.
    """
    call = Call(device, x, ids, table)
    out = _native.scatter_rows(call.floating(x), call.exact(ids, "int32"), call.floating(table))
    return call.result(out)


def neighbour_dots(x: Input, reach: int, *, device: str | None = None) -> Result:
    """Returns x[i] . x[i + k] for each k below `reach`, or 0 past the last row: [rows, reach]."""
    call = Call(device, x)
    return call.result(_native.neighbour_dots(call.floating(x), reach))


def merge_rows(x: Input, weights: Input, starts: Input, *, device: str | None = None) -> Result:
    """Returns, for each j, the sum of weights[i] x[i] over i in range(starts[j], starts[j + 1]).

    A run that is backwards or out of range gives NaN.
    """
    call = Call(device, x, weights, starts)
    out = _native.merge_rows(call.floating(x), call.floating(weights), call.exact(starts, "int32"))
    return call.result(out)
