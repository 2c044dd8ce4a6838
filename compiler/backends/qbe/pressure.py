"""Whether QBE might have to spill, judged from above: most of its faults on the RISC machines lie in spilled code."""

from itertools import accumulate, count
from typing import NamedTuple

from ...ir.nodes import Function, Region, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.types import Value


class Bank(NamedTuple):
    """How many registers there are, and how many of them outlast a call."""

    registers: int
    saved: int
    only_floats: bool = False

    def holds(self, value: Value) -> bool:
        return value.type.is_float or not self.only_floats


# These are its integer registers, and it has more for floats.
RV64 = Bank(25, 11)
AMD64_FLOATS = Bank(15, 0, only_floats=True)
ARM64_FLOATS = Bank(31, 8, only_floats=True)
# The operations that are emitted as calls. QBE has no square root.
CALLS = frozenset({"call", "libm", "sqrt"})
# For constants, addresses and the parts of an operation that takes several instructions.
_SCRATCH = 4


def may_spill(function: Function, bank: Bank = RV64) -> bool:
    ops = list(walk(function.body))
    registers = bank.saved if any(op.name in CALLS for op in ops) else bank.registers
    # QBE may replace a load by a value that it keeps from an earlier load or store.
    loads = [op for op in ops if OPERATIONS[op.name].effect is Effect.READS or op.name == "lookup"]
    kept = sum(bank.holds(op.results[0]) for op in loads)
    return _most_live(function, bank) + kept + _SCRATCH > registers


def _most_live(function: Function, bank: Bank) -> int:
    """The most values live at once. Each lives to its last use, or to the end of the loop that holds that."""
    clock = count()
    born: dict[Value, int] = {}
    last: dict[Value, int] = {}

    def visit(region: Region) -> set[Value]:
        born.update(dict.fromkeys(region.params, next(clock)))
        used: set[Value] = set()
        for op in region.ops:
            start = next(clock)
            own = {arg for arg in op.args if isinstance(arg, Value)}
            last.update(dict.fromkeys(own, start))
            born.update(dict.fromkeys(op.results, start))
            inner: set[Value] = set().union(*map(visit, op.regions))
            if op.name == "loop":
                last.update(dict.fromkeys((each for each in inner if born[each] < start), next(clock)))
            used |= own | inner
        return used

    visit(function.body)
    lives = [(at, last.get(value, at) + 1) for value, at in born.items() if bank.holds(value)]
    changes = sorted(change for start, end in lives for change in ((start, 1), (end, -1)))
    return max(accumulate(step for _, step in changes), default=0)
