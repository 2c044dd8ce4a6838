"""Callers: the lines that define `kernel`, which is called as the harness calls, in terms of a function `compiled`.

They are text, since reproducers hold them. `np` is imported for them.
"""

from __future__ import annotations

from typing import Any

from ....oracles.dtypes import ArrayType
from ....oracles.tree import Function
from .idiom import type_name

_FLATTENED = '''\
def kernel(*operands):
    """Gives every operand one outer dimension. An input that overlaps an output is copied first."""
    cores = [a.shape[a.ndim - rank :] for a, rank in zip(operands, {ranks})]
    outer = operands[-1].shape[: operands[-1].ndim - len(cores[-1])]
    count, outputs = int(np.prod(outer)), operands[{inputs}:]
    inputs = [a.copy() if any(np.may_share_memory(a, b) for b in outputs) else a for a in operands[:{inputs}]]
    flat = [np.broadcast_to(a, outer + core).reshape(count, *core){copy} for a, core in zip([*inputs, *outputs], cores)]
    for a in flat:
        a.flags.writeable = True
    {call}
    for output, result in zip(outputs, flat[{inputs}:]):
        output[...] = result.reshape(output.shape)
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
_LAUNCHED_ONCE = """\
def kernel(*args, **named):
    count, flat = 1, [np.asarray(a)[None] for a in (*args, *named.values(){result})]
    {call}
    return {returned}
"""


def direct(function: Function) -> str:
    """Returns the caller for a NumPy ufunc or gufunc, or for an undecorated function that takes any layout."""
    return "kernel = compiled\n" if function.is_ufunc else _DIRECT.format(result=_result(function))


def looped(function: Function, copies: bool = False) -> str:
    """Returns the caller for a compiler that has no ufuncs: Python loops over the outer elements.

    With `copies`, the compiled function gets only arrays in C order.
    """
    if function.kind == "plain":
        return copied(function, "compiled(*args)") if copies else direct(function)
    call = f"compiled({', '.join(f'{operand}[i]' for operand in _arguments(function))})"
    step = f"flat[-1][i] = {call}" if function.returns else call
    return flattened(function, f"for i in range(count):\n        {step}", copies)


def launched(function: Function, call: str = "compiled(*flat)") -> str:
    """Returns the caller for compiled code that has the outer loop, as a GPU's kernel does.

    `call` runs it on the arrays `flat`, which end with the result and have one outer axis of length `count`.
    """
    if function.kind != "plain":
        operands = [*_arguments(function), *["flat[-1]"] * bool(function.returns)]
        return flattened(function, f"flat = [{', '.join(operands)}]\n    " * ("None" in str(operands)) + call, False)
    result = f", {type_name(function.returns)}(0)" if function.returns else ""
    return _LAUNCHED_ONCE.format(result=result, call=call, returned="flat[-1][0]" if result else "None")


def flattened(function: Function, call: str, copies: bool = True) -> str:
    """Returns Python that wraps a ufunc, flattening its outer dimensions. `call` runs it on the list `flat`.

    Without `copies`, an operand keeps its strides wherever its outer dimensions can be flattened in place.
    """
    layout = function.ufunc_layout
    ranks = [len(core) for core in layout.cores]
    return _FLATTENED.format(ranks=ranks, call=call, inputs=len(layout.inputs), copy=".copy()" * copies)


def copied(function: Function, call: str, copy: str = 'np.require(a, requirements="CA")') -> str:
    """Returns Python that wraps an undecorated function: `call` runs it on `args`, with `copy` for each array `a`."""
    return _COPIED.format(call=call, copy=copy, result=_result(function))


def takes_arrays(function: Function) -> bool:
    return any(isinstance(param.type, ArrayType) for param in function.params)


def execute(script: str, file: str = "kernel.py", /, **names: Any) -> dict[str, Any]:
    """Runs text that was written here, from a program that has passed the oracle's checks."""
    # As in a reproducer. Numba puts the module's name in its symbols, and links recursive calls only if it is imported.
    namespace = {"__name__": "__main__", **names}
    exec(compile(script, file, "exec"), namespace)
    return namespace


def _arguments(function: Function) -> list[str]:
    """The flattened operand for each parameter of a ufunc. An array whose core is `()` gets an axis of length 1."""
    pairs = zip(function.params, function.ufunc_layout.cores, strict=False)
    return [
        f"flat[{number}]" + "[:, None]" * (isinstance(param.type, ArrayType) and not core)
        for number, (param, core) in enumerate(pairs)
    ]


def _result(function: Function) -> str:
    # These compilers hand a number back as Python's own int or float.
    return f"{type_name(function.returns)}(result)" if function.returns else "None"
