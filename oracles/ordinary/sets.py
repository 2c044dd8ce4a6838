"""Runs a function with its sets in another order, which Python leaves open."""

from __future__ import annotations

import opcode
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from .calls import Call, leaves_of
from .descriptions import names_in, python_of, reached_from
from .variables import changing


class _BackwardSet(set):
    def __iter__(self) -> Iterator[Any]:
        return reversed(list(super().__iter__()))

    def pop(self) -> Any:
        for item in self:
            self.remove(item)
            return item
        return super().pop()


def uses_sets(function: Any, call: Call) -> bool:
    """Whether a call is given a set, or its function or a helper may make one."""
    codes = [python_of(each).__code__ for each in reached_from(function)]
    return any(type(leaf) is set for leaf in leaves_of(call.arguments)) or any(
        "set" in names_in(code) or opcode.opmap["BUILD_SET"] in code.co_code[::2] for code in codes
    )


def with_sets_reversed(function: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `run`, with each set reversed that `function` or a helper makes with `set`, or keeps in a variable."""
    modules = [python_of(each).__globals__ for each in reached_from(function)]

    def reversing(*arguments: Any) -> Any:
        # By the id of the original, since two names for one set must stay so.
        copies: dict[int, tuple[set, _BackwardSet]] = {}

        def reverse(variables: MutableMapping[str, Any]) -> None:
            for name, value in list(variables.items()):
                if type(value) is set:
                    variables[name] = copies.setdefault(id(value), (value, _BackwardSet(value)))[1]

        patched = [names for names in modules if names.setdefault("set", _BackwardSet) is _BackwardSet]
        try:
            with changing(lambda frame: any(frame.f_globals is names for names in modules), reverse):
                return run(*arguments)
        finally:
            for names in patched:
                names.pop("set", None)
            for original, copy in copies.values():
                original.clear()
                original.update(copy)

    return reversing
