"""The chain of operations by which each iteration of an innermost loop depends on the one before."""

from ...ir.nodes import Op, Region, walk
from ...ir.types import PTR, Operand, Value
from .shapes import CALLS, COLD, LOOPS, SHORT, holds, runs_to_end, size_of

# In cycles, as on most x86-64 and AArch64 cores. Any other operation takes 1 on integers, and `_ON_FLOATS` on floats.
_LATENCIES = {"mul": 3, "load": 5, "quot": 8, "rem": 20, "div": 13, "sqrt": 15}
_ON_FLOATS = 4
_OPERATIONS_A_CYCLE = 3
_COSTS = {"select": 3, "if": 3, "div": 12, "sqrt": 15}  # in operations
_MOST_CARRIED = 12  # by all lanes together; more would not fit the registers
_NEUTRAL = frozenset({"select", "if", "cast"})
_REDUCERS = ({"add", "sub"}, {"lt", "le"}, {"mul"}, {"and"}, {"or"}, {"xor"})  # a comparison is a `min` or a `max`


def lanes_to_hide_latency(loop: Op) -> int:
    """How many copies of an innermost `for` should run side by side. It is 1 unless the loop waits for itself."""
    (body,) = loop.regions
    carried = [param for param in body.params[1:] if param.type is not PTR]
    if loop.attr in (COLD, SHORT) or holds(body, LOOPS | CALLS) or not runs_to_end(body):
        return 1
    latency = max((_latency(body, each) for each in carried if not is_reduction(body, each)), default=0)
    # An address costs one operation, once its product is gone.
    work = sum(_COSTS.get(op.name) or size_of(op) for op in walk(body) if op.results and op.name != "offset")
    idle = latency * _OPERATIONS_A_CYCLE / max(work, 1)
    # Each lane of a loop that touches memory needs registers for its addresses.
    most = 8 if idle >= 6 and not holds(body, frozenset({"load", "store"})) else 4 if idle >= 1 else 1
    return next((lanes for lanes in (8, 4, 2) if lanes <= most and lanes * len(carried) <= _MOST_CARRIED), 1)


def is_reduction(body: Region, param: Value) -> bool:
    """Whether a carried value is an integer that one associative operator updates, and that no other one needs."""
    arrivals = _arrivals(body, param)
    users = [op for op in walk(body) if op.results and arrivals.keys() & op.args]
    names = {op.name for op in users} - _NEUTRAL
    is_alone = sum(arg in arrivals for arg in body.ops[-1].args) == 1
    return not param.type.is_float and is_alone and any(names <= each for each in _REDUCERS)


def _latency(body: Region, param: Value) -> int:
    return _arrivals(body, param).get(body.ops[-1].args[body.params.index(param) - 1], 0)


def _latency_of(op: Op) -> int:
    if op.name in ("select", "if"):
        return 2
    is_on_floats = any(each.type.is_float for each in (*op.args, *op.results))
    return max(_LATENCIES.get(op.name, 1), _ON_FLOATS if is_on_floats else size_of(op))


def _arrivals(body: Region, source: Value) -> dict[Operand, int]:
    """For each value that depends on `source`, how many cycles later it is ready."""
    ready: dict[Operand, int] = {source: 0}

    def visit(region: Region) -> None:
        for op in region.ops:
            for arm in op.regions:
                visit(arm)
            for place, result in enumerate(op.results):
                yielded = [arm.ops[-1].args[place] for arm in op.regions if arm.ops[-1].name == "yield"]
                if times := [ready[each] for each in (*op.args, *yielded) if each in ready]:
                    ready[result] = max(times) + _latency_of(op)

    visit(body)
    return ready
