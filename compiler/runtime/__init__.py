"""The runtime library: kernel-language source under `library/`, compiled on demand and linked into a module."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ..frontend.program import analyze_library
from ..ir.builder import Builder
from ..ir.nodes import Function, Module
from ..ir.rewrite import prefix_functions
from ..ir.types import Operand
from ..passes.cse import share_subexpressions
from ..passes.dce import drop_dead_code
from ..passes.fold import fold
from ..passes.inline import inline_calls

_PACKAGE = "postc"
# Python's float `//` and `%` are made of ordinary float operations, which a flushing device gets wrong like any others.
_NOT_FLUSH_PROOF = "arithmetic"


@cache
def library_sources() -> dict[str, str]:
    """The text of each module, by its name."""
    files = sorted((Path(__file__).parent / "library").glob("*.py"))
    return {f"{_PACKAGE}.{file.stem}": file.read_text(encoding="utf-8") for file in files}


@cache
def _compiled(name: str) -> Module:
    """One module of the library, with its own copy of all that it imports, each function named `module:function`."""
    module = drop_dead_code(
        share_subexpressions(fold(inline_calls(analyze_library(f"{_PACKAGE}.{name}", library_sources()))))
    )
    module = prefix_functions(module, f"{name}:")
    flush_proof = name != _NOT_FLUSH_PROOF
    functions = {key: replace(each, exported=False, flush_proof=flush_proof) for key, each in module.functions.items()}
    return replace(module, functions=functions)


def function_named(name: str) -> Function:
    """The routine that `call` referred to, or one that it calls in turn."""
    return _compiled(name.partition(":")[0]).functions[name]


def call(builder: Builder, module: str, name: str, *args: Operand) -> Operand:
    """Emit a call of an export of the library module `postc.<module>`."""
    core = {export.name: export.core for export in _compiled(module).exports}[name]
    return builder.call(core, args, function_named(core).results)[0]
