"""The Python callables of a loaded Vulkan library."""

import ctypes
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...ir.exports import Export
from ...ufunc import make_ufunc
from .binding import Arguments
from .layout import ALIGNMENT, function_fields
from .loop import InnerLoop
from .overrides import with_stand_ins
from .resident import call_resident, is_resident
from .shader import Shader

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

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        export, shader = self._export, self.shader
        result_offset = shader.operands_offset(1)
        arguments = Arguments(export, args, kwargs)
        staged, outputs, end = arguments.stage(result_offset + ALIGNMENT)
        with shader.device.lock:
            heap = arguments.heap(shader)
            fields = [result_offset, *arguments.fields(staged, heap)]
            buffer, stores, statuses = shader.run(1, staged, end, self._packer, fields, outputs, heap=heap)
            if statuses is not None:
                shader.fail(int(statuses[0]), stores)
            for each in stores:
                each.write_back()
            return np.frombuffer(buffer.bytes, export.result.numpy_name, 1, result_offset)[0] if export.result else None

    def __repr__(self) -> str:
        return f"<Vulkan function {self.__name__!r}>"
