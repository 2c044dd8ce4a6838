"""An undecorated function is timed inside a ufunc that calls it, or else the time would be that of Python's call."""

from __future__ import annotations

from collections.abc import Collection

from ...compiler.ir.exports import Export
from ...oracles import tree as t
from ...oracles.dtypes import ArrayType, DType, array_of

DIMENSION = "n"  # of every axis that is not annotated, since nothing says which of them must agree


class NotTimed(Exception):
    """The function cannot be wrapped in a ufunc. The message says why."""


def ufunc_round(program: t.Program, entry: str, export: Export) -> t.Function:
    """Returns a ufunc that calls `entry`. Its outputs are the arrays that `entry` stores to, then what it returns."""
    function = program.function(entry)
    inputs, outputs = [], []
    for param, exported in zip(function.params, export.parameters, strict=True):
        core = tuple(f"{DIMENSION}{extent or ''}" for extent in exported.shape or ())
        kind = ArrayType(param.type.dtype, exported.shape) if isinstance(param.type, ArrayType) else param.type
        (outputs if exported.is_stored_to else inputs).append((t.Param(param.name, kind), core))
    if not inputs or not (outputs or function.returns):
        raise NotTimed("it needs an input that it only reads, and a result or an array that it stores to")
    known = {name for _, core in inputs for name in core}
    if any(name not in known for _, core in outputs for name in core):
        raise NotTimed("no input gives the size of an array that it stores to")
    taken = {each.name for each in (*program.functions, *program.constants, *function.params)}
    name, call = _unused(f"timed_{entry}", taken), _call_of(function)
    if not known:
        return t.Function(name, tuple(param for param, _ in inputs), function.returns, (t.Return(call),), "vectorize")
    body: t.Stmt = t.Evaluate(call)
    if isinstance(function.returns, DType):
        result = t.Param(_unused("result", taken), array_of(function.returns, 1))
        outputs.append((result, ()))
        body = t.Assign((t.Index(t.Name(result.name), (t.Literal(0),)),), call)
    layout = t.Layout(*(tuple(core for _, core in side) for side in (inputs, outputs)))
    return t.Function(name, tuple(param for param, _ in (*inputs, *outputs)), None, (body,), "guvectorize", layout)


def _call_of(function: t.Function) -> t.Call:
    args = tuple(t.Name(param.name) for param in function.params if param.kind != "keyword")
    keywords = tuple(t.Keyword(param.name, t.Name(param.name)) for param in function.params if param.kind == "keyword")
    return t.Call(function.name, args, keywords)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
