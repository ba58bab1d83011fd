"""Taking over an array that another library may still be writing on a CUDA stream."""

import ctypes
from typing import Any

from .._errors import DeviceError

_LEGACY_DEFAULT_STREAM = 1  # In both DLPack and CUDA.


def finished_capsule(array: Any) -> Any:
    """Returns the array's DLPack capsule, once the work that fills it is done.

    The library puts its work ahead of the stream that it is given. The engine's own stream does
    not wait for that one, so the host does, in the primary context that all libraries share.
    """
    capsule = array.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
    index = array.__dlpack_device__()[1]
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()

    def call(name: str, *arguments: object) -> None:
        if status := driver[name](*arguments):
            raise DeviceError(f"cuda:{index}: {name} failed with status {status}")

    call("cuDeviceGet", ctypes.byref(device), index)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxPushCurrent_v2", context)
    try:
        call("cuStreamSynchronize", ctypes.c_void_p(_LEGACY_DEFAULT_STREAM))
    finally:
        call("cuCtxPopCurrent_v2", ctypes.byref(context))
        call("cuDevicePrimaryCtxRelease_v2", device)
    return capsule
