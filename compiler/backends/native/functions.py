"""Calls an undecorated function from Python, in about a microsecond.

ctypes takes longer over each argument than a small kernel does over its work. So all the arguments go as one string of
bytes, to a function of the library that unpacks them and calls the public one. An array is packed as the address of
its own fields, which that function reads.

For the usual types of argument, the checks and the packing are straight code, written for each signature. Any other
call, right or wrong, goes through `bind_arguments`.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import dropwhile
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...ir.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT64, Dtype, Order
from ...ir.exports import Export, Parameter
from ...library import Kernel
from .wrapper import PACKED_BYTES

_FIELDS = object.__basicsize__  # where an array's own fields start
_INTEGERS = {int, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_FLOATS = {float, np.float16, np.float32, np.float64}
# The types that `struct` converts as `bind_arguments` would, or else refuses. Through a double, an integer that is
# too long for one would be rounded twice.
_TYPES = {
    Order.BOOL: {bool, np.bool_},
    Order.INTEGER: _INTEGERS,
    Order.FLOAT: _FLOATS,
    Order.COMPLEX: {complex, np.complex64, np.complex128, *_FLOATS},
}
_FORMATS = {"int64": "q", "uint64": "Q", "complex64": "ff", "complex128": "dd"}  # NumPy's letter serves for the others

_SOURCE = """\
def call({signature}):
    try:
        packed = pack({fields}) if {is_usual} else None
    except (struct.error, OverflowError):
        packed = None
    return box(function(packed)) if packed is not None else call_slowly({names})
"""


# On x86-64, AArch64 and RISC-V, a C complex is returned just as a struct of its two parts is.
class _Complex64(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


class _Complex128(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


def make_function(export: Export, function: Any, keep_alive: object) -> Kernel:
    """A Python function for `export`. `function` is its `packed_symbol`, whose code `keep_alive` owns."""
    parameters, names = export.parameters, [each.name for each in export.parameters]
    function.restype, box = _result(export.result)

    def call_slowly(*args: Any) -> Any:
        values = bind_arguments(export, (), dict(zip(names, args, strict=True)))
        fields = [struct.pack("P", id(each) + _FIELDS) if each.ndim else each.tobytes() for each in values]
        return box(function(b"".join([each.ljust(PACKED_BYTES, b"\0") for each in fields])))

    formats = [_format(each) for each in parameters]
    namespace = {
        "pack": struct.Struct("=" + "".join(f"{each}{PACKED_BYTES - struct.calcsize(each)}x" for each in formats)).pack,
        "dtypes": [np.dtype(each.dtype.numpy_name) for each in parameters],
        "types": [_TYPES[each.dtype.order] | (_INTEGERS if each.dtype is FLOAT64 else set()) for each in parameters],
        "function": function,
        "box": box,
        "call_slowly": call_slowly,
        "struct": struct,
        "ndarray": np.ndarray,
        "keep_alive": keep_alive,
    }
    exec(_source(parameters), namespace)
    call = namespace.pop("call")  # or it would be in a cycle, and its code would wait for the collector
    call.__code__ = call.__code__.replace(co_varnames=(*names, "packed"))
    defaults = [each.default for each in parameters if not each.keyword_only]
    call.__defaults__ = tuple(dropwhile(lambda default: default is None, defaults))
    call.__kwdefaults__ = {
        each.name: each.default for each in parameters if each.keyword_only and each.default is not None
    }
    call.__name__, call.__qualname__, call.__doc__ = export.name, export.name, export.doc
    return call


def _source(parameters: Sequence[Parameter]) -> str:
    """The text of `call`. It has no name or value of the user's."""
    numbered = list(enumerate(parameters))
    names, positional = [f"a{index}" for index, _ in numbered], sum(not each.keyword_only for each in parameters)
    return _SOURCE.format(
        signature=", ".join([*names[:positional], *["*"] * (positional < len(names)), *names[positional:]]),
        names=", ".join(names),
        fields=", ".join(_fields(f"a{index}", each) for index, each in numbered),
        is_usual=" and ".join([test for index, each in numbered for test in _tests(index, each)] or ["True"]),
    )


def _tests(index: int, parameter: Parameter) -> Iterator[str]:
    name = f"a{index}"
    if parameter.shape is None:
        is_short = f" or type({name}) is int and abs({name}) < {2**53}" * (parameter.dtype.order >= Order.FLOAT)
        yield f"(type({name}) in types[{index}]{is_short})"
        return
    yield f"type({name}) is ndarray and {name}.dtype == dtypes[{index}] and {name}.ndim == {len(parameter.shape)}"
    yield from (f"{name}.shape[{axis}] == {size:d}" for axis, size in enumerate(parameter.shape) if size is not None)
    if parameter.is_stored_to:
        yield f"{name}.flags.writeable"


def _fields(name: str, parameter: Parameter) -> str:
    if parameter.shape is not None:
        return f"id({name}) + {_FIELDS}"
    return f"{name}.real, {name}.imag" if parameter.dtype.order is Order.COMPLEX else name


def _format(parameter: Parameter) -> str:
    name = parameter.dtype.numpy_name
    return "Q" if parameter.shape is not None else _FORMATS.get(name) or np.dtype(name).char


def _result(dtype: Dtype | None) -> tuple[Any, Callable[[Any], Any]]:
    """The C type of a result, and the function that makes a NumPy scalar of what ctypes gives for it."""
    if dtype is None:
        return None, lambda nothing: nothing
    if dtype is FLOAT16:
        return ctypes.c_uint16, _every_half().__getitem__
    numpy_dtype = np.dtype(dtype.numpy_name)
    if dtype in (COMPLEX64, COMPLEX128):
        return _Complex64 if dtype is COMPLEX64 else _Complex128, lambda parts: np.frombuffer(parts, numpy_dtype)[0]
    # To multiply by a scalar's 1 is exact, and several times quicker than to call its type.
    one = numpy_dtype.type(1)
    return np.ctypeslib.as_ctypes_type(numpy_dtype), numpy_dtype.type if dtype in (BOOL, FLOAT64) else one.__mul__


@cache
def _every_half() -> np.ndarray:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16)
