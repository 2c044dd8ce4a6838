"""Writes values, and a call's arguments, as Python source that makes them again bit for bit.

Only elements are written: the bytes between them, and the padding of records, come back as zeros.
"""

from __future__ import annotations

import base64
import keyword
import math
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .calls import Built, Call, Pickled
from .memory import View

# The limit on the arrays that are neither constant nor a count, taken together.
LARGEST_BYTES = 8 << 20
_MOST_SPELLED_OUT = 256
_WIDTH = 100
_MODULES = ("np", "numba", "base64", "zlib", "pickle")


class Unwritable(ValueError):
    """A value or a function cannot be written as source. The message says why."""


def inputs_source(call: Call, names: Sequence[str] = (), largest: int = LARGEST_BYTES) -> str:
    """Returns the source of `def inputs()`, which has its own imports but for `np`. `names` are the parameters'.

    It needs only NumPy, unless an argument is a Built or a Pickled. Raises Unwritable past `largest` bytes.
    """
    writer = Writer(largest)
    taken = {*_MODULES, "bytes", "complex", "set", "frozenset", "slice", "range"}

    def fresh(wanted: str) -> str:
        name = unused_name(wanted if wanted.isidentifier() and not keyword.iskeyword(wanted) else "array", taken)
        taken.add(name)
        return name

    named = reversed(list(zip(call.arguments, names, strict=False)))
    wanted = {item: name for item, name in named if isinstance(item, View)}
    writer.names = {view: fresh(wanted.get(view, "array")) for view in call.views}
    memories = call.mapped()
    lines = []
    for number in range(len(call.blocks)):
        arrays = {name: view.array(memories) for view, name in writer.names.items() if view.block == number}
        lines += writer.block(arrays, fresh("memory") if _needs_memory(list(arrays.values())) else "")
    lines += [f"{name}.flags.writeable = False" for view, name in writer.names.items() if not view.writeable]
    lines.append(f"return {writer.expression(call.arguments)}")
    imports = [f"import {module}" for module in sorted(writer.imports)]
    return "def inputs():\n" + textwrap.indent("\n".join(imports + lines), "    ") + "\n"


def unused_name(wanted: str, taken: set[str]) -> str:
    """Returns `wanted`, with a number after it if it is taken."""
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


class Writer:
    """Writes expressions that need `np`, and the modules that it gathers in `imports`."""

    def __init__(self, largest: int = LARGEST_BYTES) -> None:
        self.imports: set[str] = set()
        self.names: dict[View, str] = {}
        self._largest = self._left = largest

    def expression(self, value: Any) -> str:
        """Returns the source of plain data. A live array keeps its order, C or Fortran, but no other layout."""
        kind = type(value)
        if value is None or value is Ellipsis or kind in (bool, str, bytes, range):
            return ascii(value)
        if kind is int:
            # Python refuses to read or write a very long decimal.
            return repr(value) if value.bit_length() < 4096 else hex(value)
        if kind in (float, complex):
            text = _number(value)
            return text if _makes(text, np.array(value)) else f"{self.elements(np.array(value))}.item()"
        if kind is View:
            return self.names[value]
        if kind in (np.ndarray, np.memmap):
            return f"{self.elements(value.T)}.T" if value.flags.fnc else self.elements(value)
        if isinstance(value, np.generic):
            text = f"{_dtype(value.dtype)}({_element(value)})" if value.dtype.kind in "biufc" else ""
            return text if text and _makes(text, np.array(value)) else f"{self.elements(np.array(value))}[()]"
        if isinstance(value, np.dtype):
            return f"np.dtype({_dtype(value)})"
        if kind is Built:
            module, _, name = value.name.partition(":")
            self.imports.add(module)
            return f"{module}.{name}" + ("" if value.parts is None else f"({self._listed(value.parts)})")
        if kind is Pickled:
            self.imports.add("pickle")
            return f"pickle.loads({self._packed(value.data)})"
        return self._container(value)

    def _container(self, value: Any) -> str:
        kind = type(value)
        if kind is tuple:
            return f"({self._listed(value)}{',' * (len(value) == 1)})"
        if kind is list:
            return f"[{self._listed(value)}]"
        if kind is dict:
            return "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(map(self.expression, value)))}])"
        if kind is slice:
            return f"slice({self._listed((value.start, value.stop, value.step))})"
        raise Unwritable(f"a value of the type {kind.__qualname__} has no literal")

    def _listed(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self.expression, values))

    def elements(self, array: np.ndarray) -> str:
        """Returns the source of a fresh array in C order with these elements."""
        if array.dtype.hasobject:
            raise Unwritable("an array of objects has no literal")
        dtype = _dtype(array.dtype)
        if not array.size:
            return f"np.zeros({array.shape}, {dtype})"
        if array.size > 8 and _is_constant(array):
            return f"np.full({array.shape}, {self.expression(array.flat[0])}, {dtype})"
        if array.nbytes <= max(self._left, LARGEST_BYTES):
            for text in _readable(array):
                if _makes(text, array):
                    return text
        self._afford(array.nbytes)
        return f"np.frombuffer({self._packed(_bytes(array))}, {dtype}).reshape({array.shape}).copy()"

    def block(self, arrays: dict[str, np.ndarray], memory: str) -> Iterator[str]:
        """Yields the statements that make arrays which overlap. They are views of `memory`, if that is named."""
        if not memory:
            yield from (f"{name} = {self.expression(array)}" for name, array in arrays.items())
            return
        owner = next((name for name, array in arrays.items() if _holds(array, list(arrays.values()))), None)
        if owner:
            base, memory = arrays[owner], owner
            yield f"{owner} = {self.elements(base)}"
            start, is_flat = base.ctypes.data, base.ndim == 1
            dtype = base.dtype
        else:
            lows, highs = zip(*map(_bounds, arrays.values()), strict=True)
            start = min(lows) - min(lows) % max(array.dtype.alignment for array in arrays.values())
            dtype, is_flat = next(iter(arrays.values())).dtype, True
            dtype = dtype if dtype.itemsize else np.dtype(np.uint8)
            yield f"{memory} = np.zeros({max(1, math.ceil((max(highs) - start) / dtype.itemsize))}, {_dtype(dtype)})"
        for name, array in arrays.items():
            if name != owner:
                yield f"{name} = {_view(array, memory, array.ctypes.data - start, dtype if is_flat else None)}"
                if array.size and not owner:
                    yield f"{name}[...] = {self.elements(array)}"

    def _afford(self, size: int) -> None:
        if size > self._left:
            raise Unwritable(f"the values take more than {self._largest:,} bytes, which is the limit")

    def _packed(self, data: bytes) -> str:
        self._afford(len(data))
        self._left -= len(data)
        if len(data) <= _WIDTH // 2:
            return f"bytes.fromhex({data.hex()!r})"
        self.imports |= {"base64", "zlib"}
        text = base64.b64encode(zlib.compress(data)).decode()
        lines = "".join(f"    {text[start : start + _WIDTH]!r}\n" for start in range(0, len(text), _WIDTH))
        return f"zlib.decompress(base64.b64decode(\n{lines}))"


def _readable(array: np.ndarray) -> Iterator[str]:
    """Yields texts that may make an array, the plainest first."""
    dtype, kind = _dtype(array.dtype), array.dtype.kind
    if array.size > 8 and kind in "iuf" and (first := array.flat[0]) in (0, 1):
        shaped = f".reshape({array.shape})" if array.ndim > 1 else ""
        yield f"np.arange({int(first)}, {int(first) + array.size}).astype({dtype}){shaped}"
    if array.size > _MOST_SPELLED_OUT:
        return
    if kind in "biufcSU":
        yield f"np.array({_nested(array)}, {dtype})"
    if kind in "fmM" and array.itemsize <= 8:
        bits = array.view(np.dtype(f"{'u' if kind == 'f' else 'i'}{array.itemsize}"))
        yield f"np.array({_nested(bits)}, {_dtype(bits.dtype)}).view({dtype})"


def _nested(array: Any) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _element(np.asarray(array)[()])


def _element(value: Any) -> str:
    if value.dtype.kind == "f" and np.isfinite(value):
        # The shortest decimal of its own precision.
        return str(value)
    return _number(
        complex(value) if value.dtype.kind == "c" else float(value) if value.dtype.kind == "f" else value.item()
    )


def _number(value: Any) -> str:
    if type(value) is complex:
        return f"complex({_number(value.real)}, {_number(value.imag)})"
    if type(value) is float and not math.isfinite(value):
        return f"{'-' * (math.copysign(1, value) < 0)}np.{abs(value)}"
    return ascii(value)


def _dtype(dtype: np.dtype) -> str:
    if dtype.names is not None:
        by_name: Any = dtype.fields
        fields = [by_name[name] for name in dtype.names]
        return (
            f"np.dtype({{'names': {list(dtype.names)!a}, 'formats': [{', '.join(_dtype(f[0]) for f in fields)}], "
            f"'offsets': {[f[1] for f in fields]}, 'itemsize': {dtype.itemsize}}}, align={dtype.isalignedstruct})"
        )
    if dtype.subdtype:
        return f"({_dtype(dtype.base)}, {dtype.shape})"
    if dtype.kind in "biufc" and dtype.isnative:
        return "np.bool_" if dtype.kind == "b" else f"np.{dtype.name}"
    return repr(dtype.str)


def _bytes(array: np.ndarray) -> bytes:
    """Returns the elements in C order, with zeros for padding."""
    clean = np.zeros(array.shape, array.dtype)
    _copy_fields(clean, array)
    return clean.tobytes()


def _copy_fields(target: np.ndarray, source: np.ndarray) -> None:
    for name in source.dtype.names or ():
        _copy_fields(target[name], source[name])
    if source.dtype.names is None:
        target[...] = source


def _makes(text: str, array: np.ndarray) -> bool:
    """Whether a text that was written here gives the very bits of an array."""
    with np.errstate(all="ignore"):
        made = np.asarray(eval(text, {"np": np}))
    return made.dtype == array.dtype and made.tobytes() == array.tobytes()


def _is_constant(array: np.ndarray) -> bool:
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        return False
    bits = array.view(f"u{array.itemsize}")
    return bool(bits.flat[0] == bits.flat[-1] and bits.min() == bits.max())


def _bounds(array: np.ndarray) -> tuple[int, int]:
    return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)


def _is_fresh(array: np.ndarray) -> bool:
    """Whether an array is laid out just as a new one in C order is."""
    strides = tuple(array.itemsize * math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim))
    return bool(array.size) and array.strides == strides and not array.ctypes.data % array.dtype.alignment


def _needs_memory(arrays: Sequence[np.ndarray]) -> bool:
    first = arrays[0]
    is_new_and_empty = not first.size and not any(first.strides) and first.flags.aligned
    return len(arrays) > 1 or not (is_new_and_empty or _is_fresh(first) or (first.flags.fnc and _is_fresh(first.T)))


def _holds(array: np.ndarray, others: Sequence[np.ndarray]) -> bool:
    """Whether the elements of an array are all the bytes of the others."""
    low, high = _bounds(array)
    is_dense = _is_fresh(array) and array.dtype.names is None
    return is_dense and all(low <= _bounds(other)[0] and _bounds(other)[1] <= high for other in others)


def _view(array: np.ndarray, memory: str, offset: int, flat: np.dtype | None) -> str:
    """Returns the source of a view. `flat` is the dtype of `memory`, if that has one dimension."""
    if flat is not None and flat == array.dtype and array.ndim == 1 and array.size and array.strides[0]:
        (first, odd), (step, uneven) = divmod(offset, array.itemsize), divmod(array.strides[0], array.itemsize)
        if not odd and not uneven:
            stop = first + step * (array.size - 1) + (1 if step > 0 else -1)
            return f"{memory}[{first}:{stop if stop >= 0 else ''}{f':{step}' if step != 1 else ''}]"
    return f"np.ndarray({array.shape}, {_dtype(array.dtype)}, {memory}, offset={offset}, strides={array.strides})"
