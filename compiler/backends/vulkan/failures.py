"""Removes `fail`. A shader cannot abort, so each function that can fail returns a status after its results."""

from ...ir.builder import Builder
from ...ir.nodes import Failure, Function, Module, Op, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import map_functions, rewrite
from ...ir.types import TRUE
from ...passes.statuses import return_statuses
from .entries import status_of

_ENDLESS = Failure("endless", "the kernel entered a loop that has no way out")
_CATCHER = "#catcher"


def propagate_failures(module: Module) -> Module:
    """Turn each `fail`, and each loop with no way out, into a status that is returned up the calls."""
    catchers = {name for name in module.functions if name.endswith(_CATCHER)}
    return return_statuses(map_functions(module, fail_endless_loops), status_of, catchers)


def catcher_name(callee: str) -> str:
    """The name of a function that calls `callee`, and gives its status to a caller that must not just return."""
    return callee + _CATCHER


def fail_endless_loops(function: Function) -> Function:
    return rewrite(function, _fail_if_endless, frozenset({"loop"}))


def _fail_if_endless(builder: Builder, loop: Op) -> None:
    """Give a loop with no exit a `fail`, or a driver may drop it and go on with an undefined result."""
    if not any(op.name == "break" or OPERATIONS[op.name].effect is Effect.EXITS for op in walk(loop.regions[0])):
        builder.exit_if(TRUE, "fail", attr=_ENDLESS)
