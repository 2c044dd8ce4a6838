"""Both ends of a call: Python that packs its arguments as words, and C that unpacks them and calls the public ABI."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ....compiler.arguments import bind_arguments
from ....compiler.backends.native.workgroups import make_workgroup_kernel
from ....compiler.backends.native.wrapper import public_type
from ....compiler.ir.exports import Export, Layout
from ....compiler.library import Kernel
from ....compiler.ufunc import make_ufunc
from .host import Host
from .messages import PackedArrays, Span

_WORDS = ctypes.POINTER(ctypes.c_int64)
_LOOP = ctypes.CFUNCTYPE(None, _WORDS, _WORDS, _WORDS, ctypes.c_void_p)
_SCALAR = struct.Struct("<2q")

_DISPATCH = """
void *memcpy(void *, const void *, __SIZE_TYPE__);

void samebits_call(int64_t entry, char *memory, int64_t *words, void *returned) {{
    switch (entry) {{
{cases}
    }}
}}
"""


def dispatch_source(exports: Sequence[Export]) -> str:
    """C to put after the prototypes. It defines `samebits_call`, in which each export is an entry, by position."""
    exports = [export.as_function for export in exports]
    cases = (
        f"    case {entry}: {{ {' '.join(_loop_call(each, each.layout) if each.layout else _call(each))} break; }}"
        for entry, each in enumerate(exports)
    )
    return _DISPATCH.format(cases="\n".join(cases))


def remote_kernel(host: Host, entry: int, export: Export) -> Kernel:
    if export.workgroup:
        return make_workgroup_kernel(export, _remote_function(host, entry, export.as_function))
    return _remote_ufunc(host, entry, export, export.layout) if export.layout else _remote_function(host, entry, export)


def _loop_call(export: Export, layout: Layout) -> Iterator[str]:
    """Yields C that calls a ufunc's loop. `words` has each operand's offset, then NumPy's dimensions and steps."""
    count = len(layout.cores)
    yield f"char *args[] = {{{', '.join(f'memory + words[{number}]' for number in range(count))}}};"
    steps = count + 1 + len(layout.dimensions)
    yield f"{export.loop_symbol}(args, (intptr_t *)words + {count}, (intptr_t *)words + {steps}, 0);"


def _remote_ufunc(host: Host, entry: int, export: Export, layout: Layout) -> Kernel:
    """Returns a real ufunc that calls the host, so that NumPy broadcasts, aligns and copies as for loaded code."""
    cores, sizes = layout.cores, [np.dtype(dtype.numpy_name).itemsize for dtype in export.operand_dtypes]
    errors: list[BaseException] = []

    def forward(addresses: list[int], dimensions: list[int], steps: list[int]) -> None:
        extents, strides = dict(zip(layout.dimensions, dimensions[1:], strict=True)), iter(steps[len(cores) :])
        spans = [
            Span.of(address, size, [dimensions[0], *map(extents.__getitem__, core)], [step, *_next(strides, core)])
            for address, size, core, step in zip(addresses, sizes, cores, steps, strict=False)
        ]
        packed = PackedArrays(spans)
        packed.unpack(host.call(entry, packed.offsets + dimensions + steps, packed.guards, packed.memory)[0])

    @_LOOP
    def loop(args: Any, dimensions: Any, steps: Any, _: Any) -> None:
        # An exception cannot pass through NumPy, so it waits until the ufunc has returned.
        try:
            if not errors:
                step_count = len(cores) + sum(map(len, cores))
                forward(args[: len(cores)], dimensions[: 1 + len(layout.dimensions)], steps[:step_count])
        except BaseException as error:
            errors.append(error)

    ufunc = make_ufunc(export, ctypes.cast(loop, ctypes.c_void_p).value or 0, loop)

    def call(*args: Any, **kwargs: Any) -> Any:
        result = ufunc(*args, **kwargs)
        if errors:
            raise errors.pop()
        return result

    return call


def _next(strides: Iterator[int], core: Sequence[str]) -> list[int]:
    return [next(strides) for _ in core]


def _call(export: Export) -> Iterator[str]:
    """Yields C that calls a function. In `words`, a scalar is two words, and an array its offset, shape and strides."""
    at, arguments = 0, []
    for number, parameter in enumerate(export.parameters):
        if rank := len(parameter.shape or ()):
            fields = f"memory + words[{at}], {rank}, words + {at + 1}, words + {at + 1 + rank}, 0"
            yield f"__pp_array a{number} = {{{fields}}};"
        else:
            yield f"{public_type(parameter.dtype)} a{number}; memcpy(&a{number}, words + {at}, sizeof a{number});"
        arguments.append(f"{'&' * bool(rank)}a{number}")
        at += 1 + 2 * rank if rank else 2
    call = f"{export.symbol}({', '.join(arguments)});"
    if export.result:
        yield f"{public_type(export.result)} result = {call} memcpy(returned, &result, sizeof result);"
    else:
        yield call


def _remote_function(host: Host, entry: int, export: Export) -> Kernel:
    def call(*args: Any, **kwargs: Any) -> Any:
        values = bind_arguments(export, args, kwargs)
        arrays = [value for value in values if value.ndim]
        packed = PackedArrays([Span.of(each.ctypes.data, each.itemsize, each.shape, each.strides) for each in arrays])
        offsets, words = iter(packed.offsets), []
        for value in values:
            if value.ndim:
                words += (next(offsets), *value.shape, *value.strides)
            else:
                words += _SCALAR.unpack(value.tobytes().ljust(_SCALAR.size, b"\0"))
        after, returned = host.call(entry, words, packed.guards, packed.memory)
        packed.unpack(after)
        return np.frombuffer(returned, export.result.numpy_name)[0] if export.result else None

    return call
