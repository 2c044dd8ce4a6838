"""The lines that give a compiled function the harness's way of calling. They are text, since reproducers hold them."""

from __future__ import annotations

from typing import Any

from ....oracles.dtypes import ArrayType, Type
from ....oracles.tree import Function
from ..base import Unsupported
from .idiom import type_name

_FLATTENED = '''\
def kernel(*operands):
    """It works on copies with one outer dimension."""
    cores = [a.shape[a.ndim - rank :] for a, rank in zip(operands, {ranks})]
    outer = operands[-1].shape[: operands[-1].ndim - len(cores[-1])]
    count = int(np.prod(outer))
    flat = [np.broadcast_to(a, outer + core).copy().reshape(count, *core) for a, core in zip(operands, cores)]
    {call}
    for output, copy in zip(operands[{inputs}:], flat[{inputs}:]):
        output[...] = copy.reshape(output.shape)
'''
_COPIED = '''\
def kernel(*given, **named):
    """An array that is not in C order is copied there and back."""
    given += tuple(named.values())
    args = [{copy} if a.ndim else a for a in given]
    result = {call}
    for array, copy in zip(given, args):
        if copy is not array:
            array[...] = copy
    return {result}
'''
_DIRECT = """\
def kernel(*args, **named):
    result = compiled(*args, *named.values())
    return {result}
"""


def flattened(function: Function, call: str) -> str:
    """Returns Python that wraps a ufunc, flattening its outer dimensions. `call` runs it on the list `flat`."""
    layout = function.ufunc_layout
    ranks = [len(core) for core in layout.inputs + layout.outputs]
    return _FLATTENED.format(ranks=ranks, call=call, inputs=len(layout.inputs))


def copied(function: Function, call: str, copy: str = 'np.require(a, requirements="CA")') -> str:
    """Returns Python that wraps an undecorated function: `call` runs it on `args`, with `copy` for each array `a`."""
    return _COPIED.format(call=call, copy=copy, result=_result(function))


def direct(function: Function) -> str:
    """Returns Python that wraps, with no copies, an undecorated function that takes any layout or only scalars."""
    return _DIRECT.format(result=_result(function))


def takes_arrays(function: Function) -> bool:
    return any(isinstance(param.type, ArrayType) for param in function.params)


def type_list(params: tuple[Type, ...], array_suffix: str = "", boolean: str = "bool", axis: str = ":") -> str:
    """The types of the parameters, such as `int8, float64[:, :]`."""
    spelt = []
    for param in params:
        dtype = param.dtype if isinstance(param, ArrayType) else param
        axes = f"[{', '.join([axis] * (param.rank or 1))}]{array_suffix}" if isinstance(param, ArrayType) else ""
        spelt.append((boolean if dtype.is_bool else dtype.numpy_name) + axes)
    return ", ".join(spelt)


def need_sized_outputs(function: Function) -> None:
    layout = function.layout
    if layout and not {name for core in layout.outputs for name in core} <= {n for core in layout.inputs for n in core}:
        raise Unsupported("an output with a dimension that no input has")


def execute(script: str, **names: Any) -> dict[str, Any]:
    """Runs text that was written here, from a program that has passed the oracle's checks."""
    # As in a reproducer. Numba puts the module's name in its symbols, and links recursive calls only if it is imported.
    namespace = {"__name__": "__main__", **names}
    exec(compile(script, "kernel.py", "exec"), namespace)
    return namespace


def _result(function: Function) -> str:
    # These compilers hand a number back as Python's own int or float.
    return f"{type_name(function.returns)}(result)" if function.returns else "None"
