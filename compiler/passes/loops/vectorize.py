"""Gives a loop a second version for contiguous arrays, which the backend or its C compiler can vectorize.

That version is a function of its own, so that it alone is compiled for newer instructions. It is called if the CPU has
them, every stride is the element's size, and no iteration touches what another stores. It takes whole vectors, and the
original loop does the rest. A loop that is slow on single floats gets one more version, for any strides. A loop that
carries a float is left alone, since its additions may not be reordered.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from ...ir.builder import Builder, Fill
from ...ir.nodes import VECTORS, Function, Module, Op, Region, walk, walk_level
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import rewrite, with_functions
from ...ir.types import BOOL, I64, Operand, Value, zero
from .affine import Forms, Line, constant_of, line_in, plus
from .chains import is_reduction
from .overlap import Access, accesses_of, conflicts
from .shapes import (
    COLD,
    FAST,
    JAMMED,
    SHORT,
    all_of,
    constant_iterations,
    count_iterations,
    effects_in,
    finish,
    fits,
    is_power_of_two,
    is_simple,
    size_of,
)
from .versions import Plan, contiguous_tests, outline, strided_tests

_LARGEST = 140
_LARGEST_STRIDED = 48
_VECTOR_BYTES = 64
_SCALAR_ONLY = frozenset({"quot", "rem", "lookup"})
_SLOW_ALONE = frozenset({"lt", "le", "floor", "ceil", "sqrt", "div"})


class Vectorizer(NamedTuple):
    """A backend that vectorizes for itself. Unlike a C compiler, it also takes a loop that has others inside."""

    is_wanted: Callable[[Function], bool]  # whether it has vector instructions for a version
    most_lanes: int  # the most iterations that it does at a time


def version_for_vectors(module: Module, vectorizer: Vectorizer | None = None) -> Module:
    versions: dict[str, Function] = {}

    def convert(function: Function) -> Function:
        def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
            return _version(builder, loop, f"{function.name}.vector{len(versions)}", versions, vectorizer)

        return rewrite(function, rule, frozenset({"for"}))

    functions = {name: convert(function) for name, function in module.functions.items()}
    return with_functions(module, versions | functions)


def _has_vector_form(op: Op, vectorizer: Vectorizer | None) -> bool:
    if op.name == "for":
        return vectorizer is not None and not _memory_ops(walk(op.regions[0]))
    if op.name == "loop":
        return all(inner.name != "continue" for inner in walk_level(op.regions[0]))
    return op.name not in ("floordiv", "mod") or is_power_of_two(op.args[1])


def _memory_ops(ops: Iterable[Op]) -> list[Op]:
    return [op for op in ops if OPERATIONS[op.name].touches_memory]


def _stored_total(body: Region, forms: Forms) -> Op | None:
    """The store of `out[0] += ...` whose load is gone, which can wait until after the loop; or None."""
    uses = _memory_ops(walk(body))
    for op in body.ops:
        if op.name == "store" and op.args[0] not in forms.inside and op.args[1] in body.ops[-1].args:
            return op if sum(forms.of(use.args[0]) == forms.of(op.args[0]) for use in uses) == 1 else None
    return None


def _only_reduces(body: Region, sums: Sequence[Value], total: Op | None) -> bool:
    """Whether `sums` are integers that reach no access or branch but the store `total`. A scan's do."""
    tainted: set[Operand] = set(sums)
    for op in walk(body):
        if op.name == "if" and all(len(arm.ops) == 1 and arm.ops[0].name == "yield" for arm in op.regions):
            op = Op("select", (*op.args, *(arg for arm in op.regions for arg in arm.ops[0].args)), op.results)
        if op is not total and not tainted.isdisjoint(op.args):
            if op.name == "if" or OPERATIONS[op.name].touches_memory:
                return False
            tainted.update(op.results)
    return not any(value.type.is_float for value in sums)


def _may_be_contiguous(accesses: Sequence[Access], lines: Sequence[Line], forms: Forms, total: Op | None) -> bool:
    for access, (_, step) in zip(accesses, lines, strict=True):
        may_stay = not access.is_stored or (total and access.address == forms.of(total.args[0]))
        is_a_stride = constant_of(step) is None and list(step.values()) == [1]
        if not (is_a_stride or constant_of(step) == access.size or (not step and may_stay)):
            return False
    for (a, line), (b, other) in combinations(zip(accesses, lines, strict=True), 2):
        if forms.root(a.address) == forms.root(b.address) and line.step and line.step == other.step:
            apart = plus(line.first, other.first, -1)
            are_parts_of_one_element = constant_of(apart) is not None and constant_of(line.step) is None
            if are_parts_of_one_element or (apart.keys() == line.step.keys() and (a.is_stored or b.is_stored)):
                return False
    return any(line.step for line in lines)


def _gains_when_strided(body: Region, lines: Sequence[Line]) -> bool:
    """Whether there is enough work on floats to pay for moving each element into a vector and out."""
    ops = list(walk(body))
    is_slow = any((op.name in _SLOW_ALONE or size_of(op) > 1) and op.args[0].type.is_float for op in ops)
    # An extent is known only if every iteration touches its element.
    is_unconditional = len(_memory_ops(ops)) == len(_memory_ops(body.ops))
    has_strides = any(constant_of(line.step) is None for line in lines)
    return is_slow and is_unconditional and has_strides and fits(body, _LARGEST_STRIDED)


def _plan(builder: Builder, loop: Op, vectorizer: Vectorizer | None) -> Plan | None:
    (body,) = loop.regions
    if loop.attr in (COLD, SHORT, JAMMED) or not is_simple(body, _LARGEST, _SCALAR_ONLY):
        return None
    if Effect.EXITS in effects_in(body) or not all(_has_vector_form(op, vectorizer) for op in walk(body)):
        return None
    forms = Forms(loop, whole_nest=True)
    sums = [param for param in body.params[1:] if param not in forms.inductions]
    if not vectorizer and not all(is_reduction(body, each) for each in sums):
        return None
    accesses, total = accesses_of(walk(body), forms), _stored_total(body, forms)
    if not accesses or not _only_reduces(body, sums, total) or (pairs := conflicts(accesses)) is None:
        return None
    lines = [line for access in accesses if (line := line_in(access.address))]
    if len(lines) < len(accesses) or not _may_be_contiguous(accesses, lines, forms, total):
        return None
    lanes = _VECTOR_BYTES // min(access.size for access, line in zip(accesses, lines, strict=True) if line.step)
    lanes = min(lanes, vectorizer.most_lanes) if vectorizer else lanes
    if constant_iterations(loop) in range(2 * lanes):
        return None
    # What the versions share is made here, outside the branches that use it.
    for polynomial in (each for line in lines for each in line):
        forms.emit(builder, polynomial)
    return Plan(
        loop, forms, sums, accesses, lines, pairs, lanes, builder.binary("and", count_iterations(builder, loop), -lanes)
    )


def _version(
    builder: Builder, loop: Op, name: str, versions: dict[str, Function], vectorizer: Vectorizer | None
) -> Sequence[Operand] | None:
    if not (plan := _plan(builder, loop, vectorizer)):
        return None
    outlined = {True: outline(builder, plan, name, is_contiguous=True)}
    if vectorizer and not vectorizer.is_wanted(outlined[True][0]):
        return None
    if not vectorizer and _gains_when_strided(loop.regions[0], plan.lines):
        outlined[False] = outline(builder, plan, f"{name}.strided", is_contiguous=False)

    def attempt(is_contiguous: bool, otherwise: Fill) -> Sequence[Operand]:
        tests = (contiguous_tests if is_contiguous else strided_tests)(builder, plan)
        version, args = outlined[is_contiguous]
        versions[version.name] = version
        is_safe = all_of(builder, [builder.op("intrinsic", BOOL, attr=VECTORS), *tests])
        return builder.if_(
            is_safe, lambda: [plan.iterations, *builder.call(version.name, args, version.results)], otherwise, FAST
        )

    def nothing_done() -> Sequence[Operand]:
        return [zero(I64), *(plan.inits[each] for each in plan.sums)]

    attempts = partial(attempt, True, partial(attempt, False, nothing_done) if False in outlined else nothing_done)
    # A loop too short for one vector does not pay for the tests.
    done, *totals = builder.if_(builder.binary("lt", zero(I64), plan.iterations), attempts, nothing_done)
    carried = plan.inits | dict(zip(plan.sums, totals, strict=True))
    for param in (each for each in carried if each in plan.forms.inductions):
        carried[param] = builder.offset(carried[param], builder.binary("mul", done, plan.forms.inductions[param]))
    return finish(builder, loop, done, list(carried.values()))
