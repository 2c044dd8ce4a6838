"""Has a shader report that the driver cut one of its loops short.

Lavapipe 22 has one budget of iterations for all of a shader's loops, and once it is spent each loop runs just once.
So the shader ends with a short loop, which the driver cannot unroll, and sees whether that ran to its end.
"""

from ...ir.builder import Builder
from ...ir.exports import Export
from ...ir.nodes import Failure, Function, Module, reachable
from ...ir.rewrite import with_functions
from ...ir.types import U32, Operand, const
from .entries import element_name, main_function, main_name, status_of

CUT_SHORT = Failure(
    "cut", "the driver cut a loop short: lavapipe 22 allows 65,535 iterations in all, and 26 allows more"
)
_CHECK_ITERATIONS = 5  # Two are too few: the driver moves the first increment in front of the loop.


def report_cut_loops(module: Module) -> Module:
    functions = dict(module.functions)
    for export in module.exports:
        element = functions[element_name(export)]
        if any("loop" in each.operation_names for each in reachable(functions, [element.name]).values()):
            functions[main_name(export)] = checked_main(export, element)
    return with_functions(module, functions)


def checked_main(export: Export, element: Function) -> Function:
    return main_function(export, element, _status_unless_cut)


def _status_unless_cut(builder: Builder, status: Operand) -> Operand:
    wanted = builder.unary("opaque", const(U32, _CHECK_ITERATIONS))

    def count(iterations: Operand) -> tuple[Operand]:
        # It leaves with the loop's own parameter, which needs no decoy exit.
        builder.exit_if(builder.binary("le", wanted, iterations), "break", iterations)
        return (builder.binary("add", iterations, 1),)

    (iterations,) = builder.loop([const(U32, 1)], [U32], count)
    return builder.select(builder.binary("ne", iterations, wanted), status_of(builder, CUT_SHORT), status)
