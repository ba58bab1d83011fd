"""Tensors on a device, and the way of arrays into and out of an operator."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _jobs, _native
from .._audio import DLPackArray
from ._cuda import finished_capsule

TypeName: TypeAlias = Literal["float32", "float16", "bfloat16", "int32", "int8"]
Input: TypeAlias = ArrayLike | DLPackArray
Result: TypeAlias = Any
"""A Tensor if an input was one or was on a GPU, and otherwise a NumPy array."""

# DLPack's numbers.
_CPU, _CUDA, _PINNED = 1, 2, 3

_opening = threading.RLock()


@cache
def _open(name: str) -> _native.Device:
    device: _native.Device = _jobs.result(_native.open_device(name, 0))
    return device if device.name == name else _open(device.name)


def device_called(name: str) -> _native.Device:
    """One device for each piece of hardware, however it is named, so that its tensors mix."""
    with _opening:
        return _open(name)


class Tensor:
    """An array on a device, from `tensor` or from an operator that was given one.

    It speaks DLPack: on the CPU and on CUDA, `torch.from_dlpack` and its like share its memory.
    """

    __slots__ = ("_tensor",)

    def __init__(self, native: _native.Tensor) -> None:
        self._tensor = native

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype!r}, device={self.device!r})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The extents, outermost first."""
        return tuple(self._tensor.shape)

    @property
    def dtype(self) -> str:
        """One of float32, float16, bfloat16, int32 and int8."""
        return self._tensor.dtype.name

    @property
    def device(self) -> str:
        """Such as "cpu" or "cuda:0"."""
        return self._tensor.device.name

    def numpy(self) -> NDArray[Any]:
        """Returns the elements: a view on the CPU, else a copy. bfloat16 becomes float32."""
        held = self._tensor
        if held.dtype is _native.DType.bfloat16:
            held = _native.copy_as(held, _native.DType.float32)
        return np.asarray(_moved(held, device_called("cpu")).share(_CPU, 0))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and (self.device != "cpu" or self.dtype == "bfloat16"):
            raise ValueError(f"NumPy cannot view {self!r} without a copy")
        array = np.asarray(self.numpy(), dtype)
        return array.copy() if copy else array

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, index = self.device.partition(":")
        if kind not in ("cpu", "cuda"):
            raise BufferError(f"memory on {self.device} cannot be shared: copy it with numpy()")
        return (_CPU if kind == "cpu" else _CUDA), int(index or 0)

    def __dlpack__(self, *, copy: bool | None = None, **request: Any) -> Any:
        held = _native.copy_as(self._tensor, self._tensor.dtype) if copy else self._tensor
        # Sharing waits for the device, so the memory is ready on whichever stream was named.
        return held.share(*self.__dlpack_device__()).__dlpack__(**request)


def tensor(x: Input, dtype: TypeName | None = None, *, device: str | None = None) -> Tensor:
    """Puts an array on a device. Operators that are given the result leave theirs there too.

    Memory that is already there, and of the right type, is shared and not copied.

    Args:
        dtype: By default x's; float32 for other floating types, and int32 for other integers.
        device: By default where x is.
    """
    if dtype is not None and dtype not in _native.DType.__members__:
        raise ValueError(f"dtype: expected one of {', '.join(_native.DType.__members__)}")
    if isinstance(x, np.ndarray) and not x.flags.writeable:
        x = x.copy()  # Whoever the tensor is shared with may write to it.
    call = Call(device, x)
    if dtype in ("int32", "int8"):
        return Tensor(call.exact(x, dtype))
    held = call.floating(x) if dtype else call.exact(x)
    if dtype and held.dtype.name != dtype:
        held = _native.copy_as(held, _native.DType[dtype])
    return Tensor(held)


def _home_of(x: object) -> str:
    if isinstance(x, Tensor):
        return x.device
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack_device__"):
        return "cpu"
    kind, index = x.__dlpack_device__()
    if kind not in (_CPU, _PINNED, _CUDA):
        raise ValueError(f"expected an array on the CPU or on CUDA, got DLPack device type {kind}")
    return f"cuda:{index}" if kind == _CUDA else "cpu"


def _moved(held: _native.Tensor, device: _native.Device) -> _native.Tensor:
    if held.device.name == device.name:
        return held
    if "cpu" not in (held.device.name, device.name):
        held = held.moved(device_called("cpu"))
    return held.moved(device)


def _host_array(x: Any) -> NDArray[Any] | None:
    """NumPy's view of host memory. None for a type that NumPy lacks, which is bfloat16."""
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        return np.asarray(x)
    try:
        return np.from_dlpack(x)
    except (RuntimeError, BufferError):
        return None


def _converted(array: NDArray[Any], wanted: str | None) -> NDArray[Any]:
    """`wanted` is "floating", an integer type, or None for the nearest that operators have."""
    if array.dtype.kind not in "fiub":
        raise TypeError(f"expected an array of real numbers, got {array.dtype}")
    if wanted == "floating" or wanted is None and array.dtype.kind == "f":
        result = array.astype("float16" if array.dtype.char == "e" else "float32", copy=False)
    else:
        if array.dtype.kind == "f" and array.size:
            raise TypeError(f"expected an array of integers, got {array.dtype}")
        result = array.astype(
            wanted or ("int8" if array.dtype.char == "b" else "int32"), copy=False
        )
        if result is not array and not np.array_equal(result, array):
            raise ValueError(f"expected integers that fit in {result.dtype}")
    is_viewable = result.flags.aligned and min(result.strides, default=0) >= 0
    return result if is_viewable else result.copy()


class Call:
    """One call of an operator: the device that it runs on, and the kind of array that it gives."""

    def __init__(self, device: str | None, *inputs: object) -> None:
        gpus = sorted({_home_of(x) for x in inputs} - {"cpu"})
        if device is None and len(gpus) > 1:
            raise ValueError(f"the inputs are on {' and '.join(gpus)}: choose with device=")
        self._device = device_called(device or (gpus[0] if gpus else "cpu"))
        self._gives_tensors = bool(gpus) or any(isinstance(x, Tensor) for x in inputs)

    @overload
    def floating(self, x: None) -> None: ...
    @overload
    def floating(self, x: Input) -> _native.Tensor: ...
    def floating(self, x: Input | None) -> _native.Tensor | None:
        """x on the device. Host arrays of float64 or of integers become float32."""
        return None if x is None else self.exact(x, "floating")

    def exact(self, x: Any, wanted: str | None = None) -> _native.Tensor:
        """x on the device. Integers stay integers."""
        home = _home_of(x)
        if isinstance(x, Tensor):
            held = x._tensor
        elif home != "cpu":
            source = device_called(home)
            held = _native.view_of(finished_capsule(x), source)
        elif (array := _host_array(x)) is not None:
            held = _native.view_of(_converted(array, wanted), device_called(home))
        else:
            held = _native.view_of(x.__dlpack__(), device_called(home))
        if wanted not in (None, "floating", held.dtype.name):
            raise TypeError(f"expected an array of {wanted}, got {held.dtype.name}")
        return _moved(held, self._device)

    def result(self, out: _native.Tensor) -> Result:
        return Tensor(out) if self._gives_tensors else Tensor(out).numpy()
