"""Breaks up long straight-line code. Lavapipe inlines all calls, and takes time quadratic in the size of a block."""

from functools import partial

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, reachable
from ...ir.rewrite import with_body, with_functions
from ...ir.types import BOOL, FALSE, PTR, zero

_LONGEST = 400  # operations, those of inlined callees included


def split_straight_code(module: Module) -> Module:
    """Puts a branch that is never taken, and that the driver cannot remove, into each run that is too long."""
    functions = dict(module.functions)
    last_runs: dict[str, int] = {}

    def split(region: Region) -> tuple[Region, int]:
        builder, run, changed = Builder(), 0, False
        for op in region.ops:
            if op.regions:
                parts = [split(inner) for inner in op.regions]
                if any(new is not old for (new, _), old in zip(parts, op.regions, strict=True)):
                    op, changed = Op(op.name, op.args, op.results, op.attr, tuple(new for new, _ in parts)), True
                run = 0
            else:
                run += last_runs[op.attr] if op.name == "call" else 1
            builder.ops.append(op)
            if run > _LONGEST and op.results:
                # The branch uses the latest value, or the code before it would just be moved past it.
                builder.if_(builder.op("opaque", BOOL, FALSE), partial(builder.store, zero(PTR), op.results[0]))
                run, changed = 0, True
        return Region(region.params, tuple(builder.ops)) if changed else region, run

    for name, function in reachable(functions, list(functions)).items():
        body, last_runs[name] = split(function.body)
        functions[name] = with_body(function, body)
    return with_functions(module, functions)
