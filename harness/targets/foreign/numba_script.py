"""The part of a reproducer that runs a module of ordinary Python twice: as CPython would, and on Numba.

A reproducer cannot import the oracle, so it has short stand-ins of its own for Numba's decorators: only those it needs.
"""

from __future__ import annotations

import ast

from ..standalone import quoted

_START = """\
import functools
import inspect
import sys
import types
from unittest import mock

import numba
import numba.extending
import numpy as np

SOURCE = {source}


def load():
    module = types.ModuleType("source")
    exec(SOURCE, vars(module))
    return module
"""

_PLAIN = '''\
def jit(body=None, **options):
    """Stands in for Numba's decorator, and compiles nothing."""
    return body or jit
'''

_DECLARED = '''\
def stand_in(run):
    """Returns a decorator like Numba's that compiles nothing: `run` calls the body."""

    def decorator(first=None, layout="", **options):
        if inspect.isfunction(first):
            return decorator()(first)
        if isinstance(first, str) and "->" in first:
            first, layout = None, first
        declared = first if isinstance(first, list) else [first] if first else []
        signatures = [numba.core.sigutils.normalize_signature(each) for each in declared]
        return lambda body: lambda *given, **named: run(body, signatures, layout, *given, **named)

    return decorator


def converted(value, kind):
    if not isinstance(kind, (numba.types.Number, numba.types.Boolean)):
        return value
    number = np.array(value).astype(str(kind))[()]
    return number if isinstance(value, np.generic) or str(kind) in ("float32", "complex64") else number.item()


@stand_in
def jit(body, signatures, layout, *given, **named):
    if not signatures:
        return body(*given, **named)
    given = inspect.signature(body).bind(*given, **named).args
    cases = [numba.core.typing.signature(result, *parameters) for parameters, result in signatures]
    best = numba.core.typing.Context().resolve_overload(body, cases, tuple(map(numba.typeof, given)), {}) or cases[0]
    return converted(body(*map(converted, given, best.args)), best.return_type)
'''

_LOCALS = '''\
def with_locals(jit):
    """Returns the stand-in `jit`, which now also converts a variable of `locals=` after each line."""

    def decorator(*declared, locals={}, **options):
        def typed(body):
            def convert(frame, *_):
                variables = frame.f_locals
                variables.update({name: converted(variables[name], locals[name]) for name in locals.keys() & variables})
                return convert

            @functools.wraps(body)
            def run(*given, **named):
                previous = sys.gettrace()
                sys.settrace(lambda frame, *event: convert if frame.f_code is body.__code__ else None)
                try:
                    return body(*given, **named)
                finally:
                    sys.settrace(previous)

            return jit(*declared, **options)(run)

        return typed if locals else jit(*declared, **options)

    return decorator


jit = with_locals(jit)
'''

_LOOP = '''\
def loop_for(signatures, inputs):
    """Returns the first signature to which NumPy can cast the inputs, and the inputs so cast."""
    for parameters, result in signatures:
        dtypes = [np.dtype(str(getattr(kind, "dtype", kind))) for kind in parameters]
        if all(np.result_type(value, dtype) == dtype for value, dtype in zip(inputs, dtypes)):
            return parameters, result, [np.asarray(value, dtype) for value, dtype in zip(inputs, dtypes)]
    return (), None, [np.asarray(value) for value in inputs]
'''

_VECTORIZE = """\
@stand_in
def vectorize(body, signatures, layout, *given):
    count = body.__code__.co_argcount
    _, kind, inputs = loop_for(signatures, given[:count])
    elements = np.broadcast(*inputs)
    result = np.array([converted(body(*each), kind) for each in elements], kind and str(kind)).reshape(elements.shape)
    for out in given[count:]:
        out[...] = result
    return given[count] if given[count:] else result[()]
"""

_GUVECTORIZE = """\
@stand_in
def guvectorize(body, signatures, layout, *given):
    cores = [each.partition("(")[2].replace(",", " ").split() for each in layout.split(")")[:-1]]
    count = layout.partition("->")[0].count("(")
    kinds, _, arrays = loop_for(signatures, given[:count])
    arrays += given[count:]
    sizes = {name: size for a, core in zip(arrays, cores) for name, size in zip(core[::-1], a.shape[::-1])}
    outer = np.broadcast_shapes(*(a.shape[: a.ndim - len(core)] for a, core in zip(arrays, cores)))
    shapes = [(*outer, *map(sizes.get, core)) for core in cores]
    arrays += [np.empty(shapes[n], str(kinds[n].dtype)) for n in range(len(arrays), len(cores))]
    spread = [a if a.shape == shape else np.broadcast_to(a, shape) for a, shape in zip(arrays, shapes)]
    for n, core in enumerate(cores):
        if not core and (n >= count or (kinds and hasattr(kinds[n], "ndim"))):
            spread[n] = spread[n][..., None]
    for index in np.ndindex(outer):
        body(*(a[index] for a in spread))
    results = tuple(a[()] for a in arrays[count:] if signatures)
    return results if len(results) > 1 else results[0] if results else None
"""

_JITABLE = """\
for helper in [each for each in vars(module).values() if inspect.isfunction(each) and each.__module__ == "source"]:
    numba.extending.register_jitable(helper)
"""


def function_script(text: str, name: str, options: tuple[str, ...]) -> str:
    """Returns Python that binds `python` and `compiled`. Each of `options` is turned on for the function `name`."""
    tree = ast.parse(text)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    entry = next((node for node in reversed(functions) if node.name == name), None)
    is_plain = entry is not None and not entry.decorator_list
    if entry and entry.decorator_list and options:
        entry.decorator_list[0] = _with_options(entry.decorator_list[0], options)
        text = f"{ast.unparse(tree)}\n"
    words = {getattr(node, field, "") for node in ast.walk(tree) for field in ("attr", "id", "name")}
    ufuncs = {key: part for key, part in (("vectorize", _VECTORIZE), ("guvectorize", _GUVECTORIZE)) if key in words}
    has_signature = any(isinstance(each, ast.Call) and each.args for node in functions for each in node.decorator_list)
    has_locals = any(isinstance(node, ast.keyword) and node.arg == "locals" for node in ast.walk(tree))
    stand_ins = [_DECLARED if ufuncs or has_signature or has_locals else _PLAIN]
    stand_ins += [*[_LOCALS] * has_locals, *[_LOOP] * bool(ufuncs), *ufuncs.values()]
    patches = "".join(f", {key}={key}" for key in ufuncs)
    asked = ", ".join(f"{option}=True" for option in options)
    end = (
        f"with mock.patch.multiple(numba, jit=jit, njit=jit{patches}):\n    python = load().{name}\nmodule = load()\n"
        + _JITABLE * (is_plain and len(functions) > 1)
        + (f"compiled = numba.njit({asked})(module.{name})\n" if is_plain else f"compiled = module.{name}\n")
    )
    return "\n\n".join([_START.format(source=quoted(text)), *stand_ins, end])


def _with_options(decorator: ast.expr, options: tuple[str, ...]) -> ast.Call:
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    asked: dict[str, bool | str] = dict.fromkeys(options, True)
    if ast.unparse(call.func).endswith("vectorize") and asked.pop("parallel", False):
        asked["target"] = "parallel"
    kept = [keyword for keyword in call.keywords if keyword.arg not in asked]
    return ast.Call(
        call.func, call.args, kept + [ast.keyword(key, ast.Constant(value)) for key, value in asked.items()]
    )
