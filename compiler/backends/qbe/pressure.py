"""Whether QBE might have to spill, judged from above: most of its faults on rv64 lie in spilled code."""

from collections import Counter
from itertools import accumulate, count

from ...ir.nodes import Function, Region, walk
from ...ir.types import Value

# rv64's integer registers, all and callee-saved. It has more of each for floats.
_REGISTERS, _SAVED_REGISTERS = 25, 11
# For constants, addresses and the parts of an operation that takes several instructions.
_SCRATCH = 4
# The operations that are emitted as calls. QBE has no square root.
CALLS = frozenset({"call", "libm", "sqrt"})


def may_spill(function: Function) -> bool:
    names = Counter(op.name for op in walk(function.body))
    registers = _SAVED_REGISTERS if CALLS & names.keys() else _REGISTERS
    # QBE may replace a load by a value that it keeps from an earlier load or store.
    return _most_live(function) + names["load"] + names["lookup"] + _SCRATCH > registers


def _most_live(function: Function) -> int:
    """Each value is taken to live from its definition to its last use, or to the end of the loop that holds that."""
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
    changes = sorted(change for value, at in born.items() for change in ((at, 1), (last.get(value, at) + 1, -1)))
    return max(accumulate(step for _, step in changes), default=0)
