"""The passes that the backends for a CPU share."""

from functools import partial

from ...lowering.workgroups.lockstep import lockstep
from ...lowering.workgroups.serialize import serialize
from ...passes.arithmetic import cheapen_arithmetic
from ...passes.hoist import hoist_invariants
from ...passes.idioms import replace_idioms
from ...passes.inline import unfold_recursion
from ...passes.loops.carry import carry_stored_values
from ...passes.loops.count import count_while_loops
from ...passes.loops.flatten import flatten_loops
from ...passes.loops.jam import jam_loops
from ...passes.loops.unguard import drop_index_guards
from ...passes.tails import loop_tail_calls
from ..protocol import Pass
from .entries import add_entries
from .fuse import fuse_kernels
from .interleave import interleave_elements
from .short import version_for_short_cores

EARLY_PASSES = (Pass("lockstep", lockstep), Pass("serialize", serialize), Pass("entries", add_entries))
LATE_HOIST = Pass("late-hoist", hoist_invariants, optional=True)
# A C compiler does these for itself.
RECURSION_PASSES = (Pass("tails", loop_tail_calls, optional=True), Pass("unfold", unfold_recursion, optional=True))
IDIOMS = Pass("idioms", replace_idioms, optional=True)
SHORT_CORES = Pass("short", version_for_short_cores, optional=True)


def shared_loop_passes(plain_machine: bool) -> tuple[Pass, ...]:
    """The passes in order. `plain_machine` says that no optimizer runs after ours."""
    return (
        Pass("count", count_while_loops, optional=True),
        Pass("flatten", flatten_loops, optional=True),
        Pass("unguard", drop_index_guards, optional=True),
        Pass("fuse", fuse_kernels, optional=True),
        Pass("arithmetic", partial(cheapen_arithmetic, plain_machine=plain_machine), optional=True),
        Pass("carry", carry_stored_values, optional=True),
        LATE_HOIST,
        Pass("interleave", interleave_elements, optional=True),
        Pass("jam", jam_loops, optional=True),
    )
