"""QBE does no loop optimization and has no conditional move, so these passes do that work for it."""

from functools import partial

from ...ir.operations import NATIVE
from ...lowering.legalize import Target
from ...options import Options
from ...passes.loops.branchless import remove_branches
from ...passes.loops.rotate import rotate_loops
from ...passes.loops.strength import reduce_strength
from ...passes.loops.unroll import unroll_loops
from ...passes.pairs import return_pairs_in_memory
from ..native.passes import LATE_HOIST, shared_loop_passes
from ..protocol import Pass
from .workarounds import architecture_of

TARGET = Target(frozenset(NATIVE))
LATE_PASSES = (
    Pass("rotate", rotate_loops, optional=True),
    Pass("pairs", return_pairs_in_memory),  # portable math holds a number to twice the precision as a pair
)


def loop_passes(options: Options) -> tuple[Pass, ...]:
    branchless = partial(remove_branches, plain_machine=True, short_circuits=architecture_of(options) == "amd64")
    return (
        *shared_loop_passes(plain_machine=True),
        Pass("strength", reduce_strength, optional=True),
        Pass("branchless", branchless, optional=True),
        Pass("unroll", unroll_loops, optional=True),
        LATE_HOIST,
    )
