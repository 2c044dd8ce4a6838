"""The steps from a legal module to one list of instructions: select, find intervals, allocate, and lay out."""

from collections.abc import Callable
from typing import NamedTuple

from ...ir.nodes import VECTORS, Module, reachable, walk
from ...options import Options
from ..native.spelling import mangle
from .assembly import Align, Data, Item, Label
from .checker import check_allocation
from .division import multiply_for_division
from .elf import Interface
from .exports import add_exports
from .intervals import Intervals, live_intervals
from .layout import lay_out
from .machine import Constants, Machine
from .mir import Allocation, Procedure
from .platforms import PLATFORMS
from .scan import allocate
from .verifier import verify_procedure

_INITIALIZER = "postc_test_vectors"
_WIDEST_CONSTANT = 32

# Is shown each function once its registers are allocated.
Watcher = Callable[[Intervals, Allocation], None]


class Program(NamedTuple):
    items: list[Item]
    interface: Interface


def generate(module: Module, machine: Machine, options: Options, watch: Watcher | None = None) -> Program:
    module, interface = add_exports(module, PLATFORMS[machine.name], options.debug)
    public = set(interface.exports.values())
    functions = reachable(module.functions, [name for name in module.functions if mangle(name) in public])
    items: list[Item] = []
    constants: Constants = {}
    for name, function in functions.items():
        procedure = machine.select(multiply_for_division(function), constants)
        intervals, allocation = _allocate(procedure, machine, options)
        if watch:
            watch(intervals, allocation)
        items += lay_out(allocation, mangle(name), machine)

    intrinsics = (
        op.attr for each in functions.values() if "intrinsic" in each.operation_names for op in walk(each.body)
    )
    if machine.vector_test and VECTORS in intrinsics:
        variable, code = machine.vector_test
        items += (Label(_INITIALIZER), *code)
        interface = interface._replace(variables=[*interface.variables, variable], initializer=_INITIALIZER)
    for content, label in constants.items():
        items += (Align(min(max(len(content) & -len(content), 8), _WIDEST_CONSTANT)), Label(label), Data(content))
    return Program(items, interface)


def _allocate(procedure: Procedure, machine: Machine, options: Options) -> tuple[Intervals, Allocation]:
    try:
        intervals = live_intervals(procedure)
        allocation = allocate(procedure, intervals, machine.registers)
        if options.verify or options.check_allocation:
            check_allocation(allocation, machine.registers)
    except Exception:
        verify_procedure(procedure)  # so that the allocator is not blamed for what it was given
        raise
    return intervals, allocation
