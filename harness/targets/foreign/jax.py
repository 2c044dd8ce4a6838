"""JAX on the CPU, with 64-bit types: a function under `jax.jit`, against the same function run eagerly."""

# JAX is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ....oracles.ordinary.emulating import Symptom
from ....oracles.ordinary.standalone import KERNEL, standalone
from ....oracles.ordinary.subjects import Subject, function_of
from ..departures import Departure
from ..standalone import quoted
from .jax_source import for_jax
from .tracers import Tracer, need_few_operations

_NUMERICS = "https://docs.jax.dev/en/latest/faq.html#jit-changes-the-exact-numerics-of-outputs"
_DEPARTURES = (
    Departure(
        "simplification",
        "rearranges arithmetic under `jit`, which then rounds differently",
        _NUMERICS,
        sign=lambda facts: facts.symptom == Symptom.ROUNDING,
    ),
    Departure(
        "elision",
        "leaves out arithmetic that changes no real number, such as adding 0",
        _NUMERICS,
        sign=lambda facts: facts.symptom == Symptom.ZERO_SIGN,
        by_operation=True,
    ),
)

_MISSING = ("fill", "fill_diagonal", "put", "putmask", "asfortranarray", "ascontiguousarray")
# The shape of the result depends on values, which a trace does not have.
_OF_ANY_SHAPE = (
    *("*-by-mask", "extract", "nonzero", "flatnonzero", "argwhere", "bincount", "trim_zeros"),
    *("unique", "intersect1d", "union1d", "setdiff1d", "setxor1d", "delete:1:1d", "repeat:1:1d"),
)
_REFUSES = (
    *("form:prange", "form:flat", "op:ndenumerate"),
    *(f"op:{name}" for name in (*_MISSING, *_OF_ANY_SHAPE)),
    *("op:argsort:kind=", "op:sort:method", "op:builtins.m??", "op:clip:?:complex", "op:bool", "op:int", "op:float"),
    *(f"op:{name}:2:*" for name in ("add", "subtract", "multiply")),
    *(f"flow:{flow} op:{name}:0:scalar op:index" for flow in ("if", "conditional") for name in ("less*", "greater*")),
)

# The harness runs this very text, so a reproducer cannot differ from it.
_SCRIPT = '''\
import jax
import numpy as np

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)

# The function returns its result, and by position each parameter that it has stored to.
SOURCE = {source}
module = {{}}
exec(SOURCE, module)


def is_traced(value):
    """An integer of Python's is static, since it may be a bound or a length. Other numbers become JAX's arrays."""
    return isinstance(value, (np.ndarray, np.generic, float, complex))


def to_jax(arguments):
    return jax.tree.map(lambda value: jax.device_put(value) if is_traced(value) else value, arguments)


def jitted(arguments):
    static = [number for number, value in enumerate(arguments) if not all(map(is_traced, jax.tree.leaves(value)))]
    return jax.jit(module[{name!r}], static_argnums=static)


def on_numpy(function, arguments):
    result, stored = jax.tree.map(np.array, function(*to_jax(arguments)))
    for position, array in stored.items():
        if isinstance(arguments[position], np.ndarray) and arguments[position].flags.writeable:
            arguments[position][...] = array
    return result


def python(*arguments):
    """The reference is eager JAX."""
    return on_numpy(module[{name!r}], arguments)


def compiled(*arguments):
    return on_numpy(jitted(arguments), arguments)
'''


@dataclass(frozen=True)
class Jax(Tracer):
    is_eager: bool = False

    packages: ClassVar = ("jax", "jaxlib")
    departures: ClassVar = _DEPARTURES
    refuses: ClassVar = _REFUSES

    @property
    def reference(self) -> Jax | None:
        return None if self.is_eager else replace(self, is_eager=True)

    def trace(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        script = _loaded(subject)
        if self.is_eager:
            # Eager JAX compiles each operation when it first meets it.
            script["module"][KERNEL](*script["to_jax"](arguments))
            return script["python"]
        jitted = script["jitted"](arguments)
        traced = jitted.trace(*script["to_jax"](arguments))
        need_few_operations(len(traced.jaxpr.eqns))
        traced.lower().compile()
        return lambda *given: script["on_numpy"](jitted, given)

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        return _script(text, name)


def _script(text: str, name: str) -> str:
    return _SCRIPT.format(source=quoted(for_jax(text, name)), name=name)


@functools.lru_cache(maxsize=64)
def _loaded(subject: Subject) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(_script(standalone(function_of(subject)).text, KERNEL), names)
    return names


def target(_: object) -> Jax:
    return Jax("jax")


def warm_up() -> None:
    import jax  # noqa: F401
