"""The helpers of workgroup kernels: who may call one, and the inlining of those that reach a collective."""

from collections.abc import Iterator, Mapping, Sequence, Set

from .. import limits
from ..ir.builder import Builder
from ..ir.nodes import Function, Op, Region, callees, reachable, reaching, walk
from ..ir.operations import COLLECTIVES
from ..ir.rewrite import copy_ops, rewrite, with_body
from ..ir.types import Operand
from ..ir.workgroups import Id, Workgroup
from ..passes.inline import single_exit
from .exits import assign, emit_sealed
from .ssa import Variable, promote_variables

_MOST_NESTED_RETURNS = 8  # each early return that `single_exit` removes nests the rest one deeper


def inlining_problems(functions: Mapping[str, Function]) -> Iterator[tuple[str, str, str]]:
    """The name, a diagnostic's code and its message, for each function whose collectives cannot be inlined."""
    inlined = reaching(functions, COLLECTIVES)
    what = "a barrier or a subgroup operation"
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}

    def depth(region: Region) -> int:
        inner = [1 + depth(each) for op in region.ops for each in op.regions]
        return max([0, *inner, *(depths[op.attr] for op in region.ops if op.name == "call" and op.attr in depths)])

    for name, function in reachable(functions, [name for name in functions if name in inlined]).items():
        if name not in inlined:
            continue
        # Callees come first, so one that has no size yet closes a cycle.
        if any(callee in inlined and callee not in sizes for callee in callees(function)):
            yield name, "PP900", f"recursion in a function that reaches {what} is not supported by postc"
        size = sum(1 for _ in walk(function.body)) + sum(sizes.get(callee, 0) for callee in callees(function))
        nesting = depth(function.body) + (not _has_one_return(function))
        is_past = size > limits.INLINED_OPERATIONS or nesting > limits.STATEMENT_DEPTH + 1
        if is_past and not inlined.isdisjoint(callees(function)):
            most = f"{limits.INLINED_OPERATIONS:,} operations, nested {limits.STATEMENT_DEPTH} deep"
            yield name, "PP901", f"with a copy of each helper that reaches {what}, this is past the limits: {most}"
        sizes[name], depths[name] = (0, 0) if is_past else (size, nesting)


def _has_one_return(function: Function) -> bool:
    return _returns(function) == 1 and function.body.ops[-1].name == "return"


def _returns(function: Function) -> int:
    return sum(op.name == "return" for op in walk(function.body))


def inline_collectives(functions: Mapping[str, Function]) -> dict[str, Function]:
    """The functions with no call of one that reaches a collective. So each collective has one place in its kernel."""
    inlined, done = reaching(functions, COLLECTIVES), dict(functions)
    for name in reachable(functions, [name for name in functions if name in inlined]):
        if not inlined.isdisjoint(callees(done[name])):
            done[name] = _inline(done[name], done, inlined)
    return done


def _inline(function: Function, functions: Mapping[str, Function], inlined: Set[str]) -> Function:
    allocations: list[Op] = []

    def expand(builder: Builder, call: Op) -> Sequence[Operand] | None:
        if call.attr not in inlined:
            return None
        callee = functions[call.attr]
        copied = copy_ops(callee.body.ops, dict(zip(callee.params, call.args, strict=True)))
        allocations.extend(op for op in copied if op.name == "alloc")
        ops = [op for op in copied if op.name != "alloc"]
        straight = single_exit(ops, callee.results) if _returns(callee) <= _MOST_NESTED_RETURNS else None
        results = [Variable(type_) for type_ in callee.results]
        if straight and straight[-1].name == "yield":
            ops = straight
        if ops[-1].name == "unreachable" and not _returns(callee):
            ops = ops[:-1]  # it never returns, and the caller's region has a terminator of its own
        emit_sealed(builder, ops, lambda last: assign(builder, results, last.args))
        return [builder.op("get", each.type, attr=each) for each in results]

    body = rewrite(function, expand, frozenset({"call"})).body
    return with_body(function, promote_variables(Region(body.params, (*allocations, *body.ops))))


def describe_workgroup(functions: Mapping[str, Function], core: str) -> Workgroup:
    ops = [op for function in reachable(functions, [core]).values() for op in walk(function.body)]
    ids: list[Id] = [op.attr for op in ops if op.name == "invocation"]
    return Workgroup(
        shared_bytes=sum(op.attr.size for op in ops if op.name == "shared"),
        lines=tuple(dict.fromkeys(op.attr for op in ops if op.name == "print")),
        divergences=tuple(dict.fromkeys(op.attr.divergence for op in ops if op.name in COLLECTIVES)),
        uses_subgroups=any(op.name == "subgroup" for op in ops) or any("subgroup" in each.name for each in ids),
    )
