"""A reproducer for a fault in postc itself: a script that needs only the compiler and NumPy."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from ....compiler.options import Options
from ....oracles.case import POISON, Case, Operand, Result, c_strides
from ....oracles.dtypes import ArrayType, DType
from ....oracles.reach import can_print
from ..hosting.library import is_hosted
from ..loading import own_tools
from ..memory import GUARD_BYTES, buffers_as_staged

_HEAD = '''\
"""Exits non-zero while the fault is there."""

import faulthandler
import sys
from pathlib import Path

import numpy as np
from numpy import inf, nan

{imports}

KERNEL = Path(__file__).with_name("kernel.py")
OPTIONS = dict({options})
faulthandler.dump_traceback_later(30, exit=True)  # a hang is a failure too
'''
_REFUSAL = """
try:
    load(KERNEL, **OPTIONS)
except CompileError as error:
    print(error)
    sys.exit({code!r} not in [diagnostic.code for diagnostic in error.diagnostics])
sys.exit("it was accepted, but must be refused with {code}")
"""
CHECK = """

def same(got, expected, written=True):
    got, expected = (np.where(written, array, 0).astype(expected.dtype) for array in (got, expected))
    print("expected", repr(expected), "got", repr(got))
    parts = [(part(got), part(expected)) for part in (np.real, np.imag)]
    return all(np.all((a == b) & (np.signbit(a) == np.signbit(b)) | (a != a) & (b != b)) for a, b in parts)

"""
_PRINTING_CALL = """
import contextlib
import io

with contextlib.redirect_stdout(io.StringIO()) as printed:
    {call}

text = {expected!a}
print("expected", ascii(text), "got", ascii(printed.getvalue()))
right = printed.getvalue() == text"""
_IMPORTS = "from samebits.compiler import CompileError, load"
_VARIANT_IMPORTS = "from samebits.compiler import CompileError\nfrom samebits.harness.targets.loading import load"
_GUARD = 32
_NOT_THE_SCRIPTS = ("tools", "failure_folder")


def refusal_script(options: Options, code: str | None) -> str:
    """Returns a script that checks that postc refuses the `kernel.py` beside it with this code."""
    return _head(options) + _REFUSAL.format(code=code)


def kernel_script(options: Options, export: str, case: Case | None, expected: tuple[Result, ...]) -> str:
    """Returns a script that compiles the `kernel.py` beside it with postc, and runs the case if there is one."""
    lines = [f"kernel = load(KERNEL, **OPTIONS)[{export!r}]"]
    if case:
        has_gaps = any(not array.flags.forc for given in case.inputs for array in given.arrays()[0])
        lines = [CHECK, *lines, *call_lines(case, expected, with_surroundings=has_gaps)]
    return _head(options) + "\n".join(lines) + "\n"


def _head(options: Options) -> str:
    default = Options(tools=options.tools)
    names = [each.name for each in fields(options) if each.name not in _NOT_THE_SCRIPTS]
    shown = [name for name in names if name == "backend" or getattr(options, name) != getattr(default, name)]
    arguments = ", ".join(f"{name}={getattr(options, name)!r}" for name in shown)
    if (tools := own_tools(options.tools)) or is_hosted(options):
        return _HEAD.format(imports=_VARIANT_IMPORTS, options=f"{arguments}, tools={tools!r}")
    return _HEAD.format(imports=_IMPORTS, options=arguments)


def call_lines(
    case: Case,
    expected: tuple[Result, ...],
    guard: int = _GUARD,
    full: str = "np.full",
    with_surroundings: bool = False,
) -> Iterator[str]:
    """Yields script lines that call `kernel` on the one input, between `guard` bytes, and exit. `full` makes buffers.

    What a read from the wrong place leads to may depend on the bytes between and beside the elements. They are the
    harness's own `with_surroundings`, at the price of a longer script.
    """
    function, (given,) = case.function, case.inputs
    operands = given.arguments + given.outputs
    for number, buffer in enumerate(given.buffers):
        yield f"buffer{number} = {full}({len(buffer) + 2 * guard}, {POISON[0]:#x}, np.uint8)"
    margin = min(guard, GUARD_BYTES)
    for number, data in enumerate(buffers_as_staged(given, margin) if with_surroundings else ()):
        start = guard - margin
        yield f"buffer{number}[{start}:{start + len(data)}] = list(bytes.fromhex({data.hex()!r}))"
    for number, operand in enumerate(operands):
        yield f"x{number} = {_view(operand, guard)}"
    for number, operand in enumerate(given.arguments):
        yield f"x{number}[...] = {_literal(operand.view(given.buffers))}"
    buffers = ", ".join(f"buffer{number}" for number in range(len(given.buffers)))
    arguments, results = [f"x{number}" for number in range(len(operands))], ["returned"] * bool(function.returns)
    if not function.is_ufunc:
        for number, param in enumerate(function.params):
            results += [f"x{number}"] * isinstance(param.type, ArrayType)
            value = f"x{number}" if isinstance(param.type, ArrayType) else f"x{number}[()]"
            arguments[number] = f"**{{{param.name!r}: {value}}}" if param.kind == "keyword" else value
    else:
        results = arguments[len(given.arguments) :]
    arrays = [name for name in results if name != "returned"]
    yield f"saved = [{', '.join(f'({name}, {name}.copy())' for name in arrays)}]"
    yield f"before = [buffer.tobytes() for buffer in [{buffers}]]"
    call = f"kernel{given.launch or ''}({', '.join(arguments)})"
    if expected and can_print(case.program, case.entry):
        yield _PRINTING_CALL.format(call=call, expected=expected[-1].text())
        expected = expected[:-1]
    else:
        yield f"\nreturned = {call}\n\nright = True"
    # A crash shows without expected values.
    for name, result in zip(results, expected, strict=True) if expected else ():
        written = np.frombuffer(result.written, bool).reshape(result.shape).tolist() if result.written else None
        yield f"right &= same({name}, {_literal(result.array())}{'' if written is None else f', {written}'})"
    yield "for array, old in saved:\n    array[...] = old"
    yield f"if before != [buffer.tobytes() for buffer in [{buffers}]]:"
    yield '    sys.exit("memory outside the results has changed")\nsys.exit(not right)'


def takes_only_scalars(case: Case) -> bool:
    """Whether the call has only separate scalars, so that no layout matters and there is no array to overrun."""
    function, operands = case.function, case.inputs[0].arguments + case.inputs[0].outputs
    is_simple = all(isinstance(param.type, DType) and param.kind != "keyword" for param in function.params)
    is_apart = len({operand.buffer for operand in operands}) == len(operands)
    return bool(function.returns) and is_simple and is_apart and not any(item.shape or item.offset for item in operands)


def scalar_call_lines(case: Case, expected: tuple[Result, ...]) -> Iterator[str]:
    """As `call_lines`, for a case that `takes_only_scalars`."""
    (given,), (result,) = case.inputs, expected
    arguments = [_literal(operand.view(given.buffers)) for operand in given.arguments]
    if case.function.kind == "plain":
        yield f"got = kernel({', '.join(f'{each}[()]' for each in arguments)})"
    else:
        dtype = result.dtype
        yield f"got = np.full({dtype.size}, {POISON[0]:#x}, np.uint8).view({dtype.numpy_name!r}).reshape(())"
        yield f"kernel({', '.join([*arguments, 'got'])})"
    yield f"sys.exit(not same(got, {_literal(result.array())}))"


def _view(operand: Operand, guard: int) -> str:
    if not operand.size:
        return f"np.empty({operand.shape}, {operand.dtype.numpy_name!r})"
    strides = "" if operand.strides == c_strides(operand.dtype, operand.shape) else f", {operand.strides}"
    place = f"buffer{operand.buffer}, {operand.offset + guard}{strides}"
    return f"np.ndarray({operand.shape}, {operand.dtype.numpy_name!r}, {place})"


def _literal(array: np.ndarray) -> str:
    if array.dtype.kind == "c":  # Python's notation loses the sign of a zero part, and has no infinite one
        parts = np.stack([np.real(array), np.imag(array)], axis=-1)
        return f"{_literal(parts)}.view({array.dtype.name!r}).reshape({array.shape})"
    text = f"np.array({array.tolist()}, {array.dtype.name!r})"
    return text if array.size else f"{text}.reshape({array.shape})"
