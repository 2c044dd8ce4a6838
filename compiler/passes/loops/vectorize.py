"""Gives a loop a second version for contiguous arrays, which a C compiler can vectorize.

That version is a function of its own, so that it alone is compiled for newer instructions. It is called if the CPU has
them, every stride is the element's size, and no pass touches what another stores. It takes whole vectors, and the loop
as it was does the rest. A loop that carries a float is left alone, since its additions may not be reordered.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from ...ir.builder import Builder
from ...ir.nodes import VECTORS, Function, Module, Op, Region, walk, walk_level
from ...ir.rewrite import copy_ops, rewrite, substitute
from ...ir.types import BOOL, I64, Const, Operand, Value, const, zero
from .affine import Forms, Line, constant_of, line_in, plus
from .overlap import Access, Extent, accesses_of, are_apart, conflicts
from .shapes import (
    CALLS,
    COLD,
    all_of,
    constant_passes,
    count_passes,
    finish,
    fits,
    is_power_of_two,
    pruned,
    runs_to_end,
)

_LARGEST = 140
_VECTOR_BYTES = 64
_BARRED = CALLS | {"for", "return", "fail", "intrinsic", "quot", "lookup"}


def version_for_vectors(module: Module) -> Module:
    versions: dict[str, Function] = {}

    def convert(function: Function) -> Function:
        def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
            return _version(builder, loop, f"{function.name}.vector{len(versions)}", versions)

        return rewrite(function, rule, frozenset({"for"}))

    functions = {name: convert(function) for name, function in module.functions.items()}
    return replace(module, functions=versions | functions)


def _has_vector_form(op: Op) -> bool:
    if op.name == "loop":
        return all(inner.name != "continue" for inner in walk_level(op.regions[0]))
    return is_power_of_two(op.args[1]) if op.name in ("floordiv", "mod") else op.name not in _BARRED


def _stored_total(body: Region, forms: Forms) -> Op | None:
    """The store of `out[0] += ...`, once its load is gone. It need be made only after the last pass."""
    uses = [op for op in walk(body) if op.name in ("load", "store")]
    for op in body.ops:
        if op.name == "store" and op.args[0] not in forms.inside and op.args[1] in body.ops[-1].args:
            return op if sum(forms.of(use.args[0]) == forms.of(op.args[0]) for use in uses) == 1 else None
    return None


def _only_reduces(body: Region, sums: Sequence[Value], total: Op | None) -> bool:
    """Whether these are integers that reach no other store, as those of a scan do."""
    tainted: set[Operand] = set(sums)
    for op in walk(body):
        if op is not total and not tainted.isdisjoint(op.args):
            if op.name in ("store", "load", "if"):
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


def _version(builder: Builder, loop: Op, name: str, versions: dict[str, Function]) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if loop.attr == COLD or not fits(body, _LARGEST) or not runs_to_end(body):
        return None
    if not all(map(_has_vector_form, walk(body))):
        return None
    forms = Forms(loop, whole_nest=True)
    sums = [param for param in body.params[1:] if param not in forms.inductions]
    accesses, total = accesses_of(walk(body), forms), _stored_total(body, forms)
    if not accesses or not _only_reduces(body, sums, total) or (pairs := conflicts(accesses)) is None:
        return None
    lines = [line for access in accesses if (line := line_in(access.address))]
    if len(lines) < len(accesses) or not _may_be_contiguous(accesses, lines, forms, total):
        return None
    lanes = _VECTOR_BYTES // min(access.size for access, line in zip(accesses, lines, strict=True) if line.step)
    if constant_passes(loop) in range(2 * lanes):
        return None

    passes = builder.binary("and", count_passes(builder, loop), -lanes)
    is_safe = _is_safe(builder, forms, passes, accesses, lines, pairs)
    versions[name], args = _outline(builder, loop, forms, sums, name, passes, lanes)
    inits = dict(zip(body.params[1:], loop.args[2:], strict=True))
    done, *totals = builder.if_(
        is_safe,
        lambda: [passes, *builder.call(name, args, versions[name].results)],
        lambda: [zero(I64), *(inits[each] for each in sums)],
    )
    carried: dict[Operand, Operand] = dict(zip(sums, totals, strict=True))
    for param, init in inits.items():
        if param in forms.inductions:
            carried[param] = builder.offset(init, builder.binary("mul", done, forms.inductions[param]))
    return finish(builder, loop, done, [carried[param] for param in inits])


def _is_safe(
    builder: Builder,
    forms: Forms,
    passes: Operand,
    accesses: Sequence[Access],
    lines: Sequence[Line],
    pairs: Sequence[tuple[int, int]],
) -> Operand:
    binary = builder.binary
    conditions = [binary("lt", zero(I64), passes), builder.op("intrinsic", BOOL, attr=VECTORS)]
    steps = {
        (forms.emit(builder, line.step), each.size): 0 for each, line in zip(accesses, lines, strict=True) if line.step
    }
    conditions += [binary("eq", step, size) for step, size in steps]
    extents = [
        Extent(forms.emit(builder, first), binary("mul", passes, each.size) if step else const(I64, each.size))
        for each, (first, step) in zip(accesses, lines, strict=True)
    ]
    for a, b in pairs:
        in_step = accesses[a].size == accesses[b].size and bool(lines[a].step and lines[b].step)
        conditions.append(are_apart(builder, extents[a], extents[b], unless_same=in_step))
    return all_of(builder, conditions)


def _outline(
    caller: Builder, loop: Op, forms: Forms, sums: Sequence[Value], name: str, passes: Operand, lanes: int
) -> tuple[Function, list[Operand]]:
    """The contiguous version, and the arguments of its call."""
    (body,), builder, number = loop.regions, Builder(), Value(I64)
    before, totals = Builder(), list[Op]()

    def contiguous(inner: Builder, op: Op) -> Sequence[Operand] | None:
        line = forms.line(op.args[0])
        assert line
        if op.name == "store" and not line.step:
            totals.append(op)
            return ()
        address = forms.emit(caller, line.first)
        if line.step:
            address = inner.offset(address, inner.binary("mul", number, op.attr.size))
        # A load that every pass makes of one address is made once.
        is_fixed = not line.step and any(op.results == each.results for each in body.ops)
        (before if is_fixed else inner).ops.append(op._replace(args=(address, *op.args[1:])))
        return op.results

    *ops, last = rewrite(Function(name, body, ()), contiguous, frozenset({"load", "store"})).body.ops
    following = dict(zip(body.params[1:], last.args, strict=True))
    inits = dict(zip(body.params[1:], loop.args[2:], strict=True))
    head = [Op("add", (loop.args[0], number), body.params[:1])]
    for param, step in forms.inductions.items():
        head += Op("mul", (number, step), (moved := Value(I64),)), Op("offset", (inits[param], moved), (param,))
    region = pruned(Region((number, *sums), (*head, *ops, Op("continue", tuple(following[each] for each in sums)))))
    types = tuple([each.type for each in sums])
    builder.ops += before.ops
    # Rounded again, because only here can the C compiler see that no pass is left over.
    bounds = zero(I64), builder.binary("and", passes, -lanes)
    results = builder.compound("for", (*bounds, *(inits[each] for each in sums)), types, region)
    builder.ops += [substitute(op, dict(zip(region.ops[-1].args, results, strict=True))) for op in totals]
    builder.effect("return", *results)

    whole = list(walk(Region((), tuple(builder.ops))))
    defined = {
        value for op in whole for values in (op.results, *(each.params for each in op.regions)) for value in values
    }
    args = list({arg: None for op in whole for arg in op.args if type(arg) is not Const and arg not in defined})
    params = tuple([Value(arg.type) for arg in args])
    copied = copy_ops(builder.ops, dict(zip(args, params, strict=True)))
    return Function(name, Region(params, copied), types, vector=True), args
