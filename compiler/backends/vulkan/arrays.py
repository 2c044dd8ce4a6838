"""Arrays that stay on the device between calls."""

import weakref
from math import prod
from typing import Any, NoReturn

import numpy as np

from .device.buffers import Copy
from .device.heap import Heap


class DeviceArray:
    """An array in C order, in a device's own memory. `to_device` makes one, and so does a ufunc that is given one."""

    def __init__(self, heap: Heap, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._heap, self._shape, self._dtype = heap, shape, dtype
        with heap.device.lock:
            self._offset = heap.allocate(self.nbytes)
        weakref.finalize(self, heap.release, self._offset).atexit = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def copy(self) -> "DeviceArray":
        """Another array on the same device."""
        heap = self._heap
        with heap.device.lock:
            result = DeviceArray(heap, self.shape, self.dtype)
            heap.device.copy(Copy(heap.buffer, self._offset, heap.buffer, result._offset, self.nbytes))
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array on a device can only be copied to the host")
        result = np.empty(self.shape, self.dtype)
        with self._heap.device.lock:
            self._heap.read(self._offset, _bytes(result))
        return result if dtype is None else result.astype(dtype, copy=False)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __copy__(self, _memo: object = None) -> "DeviceArray":
        return self.copy()

    __deepcopy__ = __copy__

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array on a device cannot be pickled: take `numpy.asarray` of it first")

    def __repr__(self) -> str:
        return f"<DeviceArray of {self.dtype}, shape {self.shape}, on {self._heap.device.info.name}>"


def upload_array(heap: Heap, array: Any) -> DeviceArray:
    """A copy of an array, or of what NumPy makes one of, on the heap's device."""
    host = np.asarray(array)
    if host.dtype.kind not in "biufc":
        raise TypeError(f"only an array of numbers can go to a device, not one of {host.dtype}")
    result = DeviceArray(heap, host.shape, host.dtype.newbyteorder("="))
    with heap.device.lock:
        heap.write(result._offset, _bytes(np.ascontiguousarray(host, result.dtype)))
    return result


def location(array: DeviceArray, heap: Heap) -> tuple[int, tuple[int, ...]]:
    """The array's offset in `heap` and its strides, with 0 for any that is never taken."""
    if array._heap is not heap:
        raise ValueError(f"{array!r} is not on the kernel's device, {heap.device.info.name}, or was lost with it")
    shape, size = array.shape, array.dtype.itemsize if array.nbytes else 0
    return array._offset, tuple(size * prod(shape[axis + 1 :]) * (extent > 1) for axis, extent in enumerate(shape))


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)
