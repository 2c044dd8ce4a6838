"""Finds recursion with no base case, whose type a compiler cannot infer."""

from __future__ import annotations

from ....oracles import tree as t
from ....oracles.reach import prune


def lacks_a_base_case(program: t.Program, entry: str) -> bool:
    """Whether a cycle of calls is entered at a function that calls into the cycle on every path."""
    callees = {function.name: _called(function) for function in program.functions}
    reached = {name: {each.name for each in prune(program, name).functions} for name in callees}
    for function in program.functions:
        name = function.name
        cycle = frozenset(other for other in reached[name] if name in reached[other])
        is_entered = name == entry or any(name in callees[other] for other in reached[entry] - cycle)
        if is_entered and callees[name] & cycle and not _ways_out(function.body, cycle):
            return True
    return False


def _called(node: t.Node) -> set[str]:
    return {each.function for each in t.walk(node) if isinstance(each, t.Call)}


def _ways_out(block: t.Block, cycle: frozenset[str]) -> set[str]:
    """Returns how paths with no call into the cycle leave a block: "return" or "end". A test may go either way."""
    ways: set[str] = set()
    for statement in block:
        if not all(_may_avoid(part, cycle) for part in t.children(statement) if isinstance(part, t.Expr)):
            return ways
        if isinstance(statement, t.Return):
            return ways | {"return"}
        if isinstance(statement, t.If | t.While | t.ForRange | t.ForEach):
            inner = _ways_out(statement.body, cycle) | _ways_out(statement.orelse, cycle)
            ways |= inner - {"end"}
            if "end" not in inner:
                return ways
    return ways | {"end"}


def _may_avoid(node: t.Node, cycle: frozenset[str]) -> bool:
    match node:
        case t.Call(function) if function in cycle:
            return False
        case t.Conditional(test, then, otherwise):
            return _may_avoid(test, cycle) and (_may_avoid(then, cycle) or _may_avoid(otherwise, cycle))
        case t.Logical(_, operands):
            return _may_avoid(operands[0], cycle)
    return all(_may_avoid(child, cycle) for child in t.children(node))
