"""Compiles a live function again from a changed syntax tree."""

from __future__ import annotations

import ast
import functools
import linecache
from collections import Counter
from types import CodeType


def recompiled(code: CodeType, rewriter: type[ast.NodeTransformer]) -> CodeType | None:
    """Returns the rewritten form of a function's code, or None if its source cannot be found."""
    text = "".join(linecache.getlines(code.co_filename))
    found = _rewritten_module(code.co_filename, text, rewriter).get(_place(code))
    return found if found and found.co_freevars == code.co_freevars else None


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


@functools.lru_cache(maxsize=64)
def _rewritten_module(filename: str, text: str, rewriter: type[ast.NodeTransformer]) -> dict[tuple[str, int], CodeType]:
    # The whole module is compiled, and never run, so that each function keeps its free variables.
    codes = [compile(ast.fix_missing_locations(rewriter().visit(ast.parse(text))), filename, "exec")]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    counts = Counter(map(_place, codes))
    return {_place(code): code for code in codes if counts[_place(code)] == 1}
