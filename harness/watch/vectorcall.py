"""Sees the calls to a plain NumPy ufunc, which is what `target="parallel"` gives.

Its type cannot be changed or subclassed, and a proxy would fail `isinstance`. But each ufunc holds the address of the C
function that calls it (PEP 590), and that can be pointed at a few instructions which call Python first.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

# observers[ufunc](*arguments, **keywords), and then the real call. A ctypes callback could not pass on its exceptions.
_TRAMPOLINE = """
declare i8* @PyObject_GetItem(i8*, i8*)
declare i8* @PyObject_Vectorcall(i8*, i8*, i64, i8*)
declare void @Py_DecRef(i8*)

define i8* @trampoline(i8* %ufunc, i8* %arguments, i64 %count, i8* %names) {{
  %observer = call i8* @PyObject_GetItem(i8* inttoptr (i64 {observers} to i8*), i8* %ufunc)
  %result = call i8* @PyObject_Vectorcall(i8* %observer, i8* %arguments, i64 %count, i8* %names)
  call void @Py_DecRef(i8* %observer)
  call void @Py_DecRef(i8* %result)
  %interrupted = icmp eq i8* %result, null
  br i1 %interrupted, label %raise, label %call
raise:
  ret i8* null
call:
  %real = inttoptr i64 {real} to i8* (i8*, i8*, i64, i8*)*
  %returned = call i8* %real(i8* %ufunc, i8* %arguments, i64 %count, i8* %names)
  ret i8* %returned
}}
"""
# In a type object, `tp_vectorcall_offset` is the sixth word after the header that every object has.
_OFFSET = ctypes.c_ssize_t.from_address(id(np.ufunc) + object.__basicsize__ + 5 * ctypes.sizeof(ctypes.c_ssize_t)).value
# Nothing is ever removed, so the trampoline always finds its ufunc.
_observers: dict[np.ufunc, Callable[..., None]] = {}


def observe(ufunc: np.ufunc, observer: Callable[..., bool]) -> Callable[[], None]:
    """Calls `observer` with the arguments before each call, until it returns False. Returns what stops it sooner."""
    slot = ctypes.c_void_p.from_address(id(ufunc) + _OFFSET)
    real = slot.value

    def stop() -> None:
        slot.value = real

    def before(*arguments: Any, **keywords: Any) -> None:
        if not observer(*arguments, **keywords):
            stop()

    _observers[ufunc] = before
    slot.value = _compiled(real).get_function_address("trampoline")
    return stop


@functools.cache
def _compiled(real: int) -> Any:
    module = llvm.parse_assembly(_TRAMPOLINE.format(observers=id(_observers), real=real))
    engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine(jit=True))
    engine.finalize_object()
    return engine
