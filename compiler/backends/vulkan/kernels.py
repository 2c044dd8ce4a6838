"""The Python callables of a loaded Vulkan library."""

import ctypes
import threading
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...ir.exports import Export
from ...ufunc import make_ufunc
from .arrays import DeviceArray, location
from .device.heap import heap_of
from .layout import ALIGNMENT, function_fields
from .loop import InnerLoop
from .overrides import with_stand_ins
from .resident import call_resident, is_resident
from .shader import Shader
from .staging import Operand, stage_together

_Numbers = ctypes.POINTER(ctypes.c_ssize_t)
_LoopFunction = ctypes.CFUNCTYPE(None, _Numbers, _Numbers, _Numbers, ctypes.c_void_p)
_CALLING_METHODS = frozenset({"reduce", "accumulate", "reduceat", "outer", "at"})


class _Call(threading.local):
    """What a call and its inner loop tell each other past NumPy, through which the loop cannot even raise."""

    allocates = False  # NumPy makes the outputs, so they hold nothing worth keeping
    error: BaseException | None = None


class DeviceUfunc:
    """Wraps a real ufunc whose inner loop runs on the device, so that broadcasting, casts and errors are NumPy's."""

    def __init__(self, export: Export, shader: Shader) -> None:
        self.shader = shader
        self.__name__, self.__doc__ = export.name, export.doc
        self._export = export
        self._call = _Call()
        callback = _LoopFunction(partial(_run_loop, InnerLoop(export, shader), self._call))
        self._ufunc = make_ufunc(export, ctypes.cast(callback, ctypes.c_void_p).value or 0, callback)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_resident(args, kwargs):
            return call_resident(self._export, self.shader, self._ufunc, args, kwargs)
        call = self._call
        is_plain = not kwargs and all(type(arg) is np.ndarray or np.isscalar(arg) for arg in args)
        before, call.allocates = call.allocates, is_plain and len(args) == self._ufunc.nin
        try:
            return self._raising(self._ufunc, *args, **kwargs)
        finally:
            call.allocates = before

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._ufunc, name)
        return partial(self._raising, found) if name in _CALLING_METHODS else found

    def __repr__(self) -> str:
        return f"<Vulkan ufunc {self.__name__!r}>"

    def _raising(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        call = self._call
        args, kwargs = with_stand_ins(self, args, kwargs)
        try:
            # The driver compiles in this thread, and NumPy would blame the kernel for the float flags that it sets.
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)
        finally:
            error, call.error = call.error, None
            if error is not None:
                raise error


def _run_loop(loop: InnerLoop, call: _Call, addresses: Any, dimensions: Any, steps: Any, _data: object) -> None:
    if call.error is not None:
        return
    try:
        loop(
            addresses[: loop.operand_count],
            dimensions[: loop.dimension_count],
            steps[: loop.step_count],
            call.allocates,
        )
    except BaseException as error:
        call.error = error


class DeviceFunction:
    """An undecorated function, run by a single invocation."""

    def __init__(self, export: Export, shader: Shader) -> None:
        self.shader = shader
        self.__name__, self.__doc__ = export.name, export.doc
        self._export = export
        self._packer = function_fields(export).packer
        self._stored = [each.is_stored_to for each in export.parameters if each.shape]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        export, shader = self._export, self.shader
        resident: dict[int, DeviceArray] = {}  # by the id of the array that stands in for each while they are bound

        def stand_in(value: Any) -> Any:
            if not (isinstance(value, DeviceArray) and value.ndim):
                return value
            array = np.ndarray(value.shape, value.dtype, np.empty(1, value.dtype), 0, (0,) * value.ndim)
            resident[id(array)] = value
            return array

        bound = bind_arguments(export, [*map(stand_in, args)], {name: stand_in(each) for name, each in kwargs.items()})
        arrays = [value for value in bound if value.ndim]
        on_host = [id(array) not in resident for array in arrays]
        stored = list(compress(self._stored, on_host))
        result_offset = shader.operands_offset(1)
        operands = [
            Operand(each.ctypes.data, each.shape, each.strides, each.dtype) for each in compress(arrays, on_host)
        ]
        staged, end = stage_together(operands, stored, result_offset + ALIGNMENT)
        outputs = list(compress(staged, stored))
        with shader.device.lock:
            heap = heap_of(shader.usable_device()) if resident else None
            fields, placed = [result_offset], (each.placed for each in staged)
            for value in bound:
                if heap and id(value) in resident:
                    offset, strides = location(resident[id(value)], heap)
                    fields += (offset, *strides, *value.shape)
                elif value.ndim:
                    offset, shape, strides, _ = next(placed)
                    fields += (offset, *strides, *shape)
                else:
                    fields += _part_bits(value)
            buffer, stores, statuses = shader.run(1, staged, end, self._packer, fields, outputs, heap=heap)
            if statuses is not None:
                shader.fail(int(statuses[0]), stores)
            for each in stores:
                each.write_back()
            return np.frombuffer(buffer.bytes, export.result.numpy_name, 1, result_offset)[0] if export.result else None

    def __repr__(self) -> str:
        return f"<Vulkan function {self.__name__!r}>"


def _part_bits(scalar: np.ndarray) -> list[int]:
    """What the argument block holds for a scalar. The shader truncates a narrow integer, so it needs no sign."""
    if scalar.dtype == np.float16:
        scalar = scalar.astype(np.float32)
    part_size = scalar.itemsize // 2 if scalar.dtype.kind == "c" else scalar.itemsize
    return scalar.reshape(1).view(f"u{part_size}").tolist()
