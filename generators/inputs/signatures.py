"""Inputs for a function that we did not write, from its signature and the constants in its text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

from ...oracles.case import Case, Input, Launch
from ...oracles.checker import check
from ...oracles.dtypes import ArrayType, Type, element_type
from ...oracles.gpunames import DEFAULT_SUBGROUP_SIZE
from ...oracles.reach import prune
from ...oracles.tree import ForRange, Function, Index, Literal, Program, Slice, walk
from ..edges import Number
from .calls import Caller, Signature, Slot
from .launch_plans import Plan, Sizing, Usage
from .values import Mix

# Real kernels have a domain, and one point outside it can cost a call its verdict. So most calls keep to tame values.
MIXES = (
    *(Mix.TAME, Mix.ORDINARY, Mix.SMALL, Mix.VARIED, Mix.TAME, Mix.CRITICAL),
    *(Mix.ORDINARY, Mix.SMALL, Mix.TAME, Mix.EDGES, Mix.WIDE),
)
_LONGEST = 256


def inputs_for(program: Program, entry: str, seed: int, count: int = 66) -> Case:
    """`count` short calls of any function. Some may be outside its domain, which is for the oracle to say."""
    signature = signature_of(program, entry)
    caller = Caller(signature, seed % 2**64, constants_of(prune(program, entry)))
    if program.function(entry).kind == "workgroup":
        return Case(program, entry, tuple(islice(_launches(prune(program, entry), signature, caller), count)))
    calls = []
    for number in range(count):
        mix = MIXES[number % len(MIXES)]
        most = 9 if mix in (Mix.TAME, Mix.ORDINARY, Mix.SMALL) and not signature.lengths else 3
        calls.append(caller.call(mix, caller.outer_shape(1 + number % most) if signature.is_ufunc else ()))
    return Case(program, entry, tuple(calls))


def _launches(program: Program, signature: Signature, caller: Caller) -> Iterator[Input]:
    """Yields calls of a workgroup kernel without end, on arrays as long as the grid where those are not too large."""
    usage = Usage.of(program)
    for size, mix in zip(cycle(usage.sizes()), cycle(MIXES)):
        launch = Launch(usage.groups(2), size, DEFAULT_SUBGROUP_SIZE if usage.has_subgroups else None)
        draw = Plan(launch, Sizing()).draw(signature, usage, caller, mix)
        draw = draw or caller.draw(mix, (), signature.short_lengths())
        yield replace(caller.lay_out(draw, "contiguous", may_overlap=False), launch=launch)


def signature_of(program: Program, entry: str) -> Signature:
    reached = prune(program, entry)
    return _signature(program.function(entry), check(reached).locals(entry), _length_needed(reached))


def constants_of(program: Program) -> list[Number]:
    """The real literals, and the negatives of those that are floats."""
    literals = [node.value for node in walk(program) if isinstance(node, Literal)]
    constants = [value for value in literals if not isinstance(value, complex)]
    return constants + [-value for value in constants if isinstance(value, float)]


def _length_needed(program: Program) -> int:
    """A length for which the constant indices and loop bounds in the program are in range."""
    named = {constant.name: constant.value for constant in program.constants}
    needed = 0
    for node in walk(program):
        places = node.indices if isinstance(node, Index | Slice) else node.args if isinstance(node, ForRange) else ()
        for part in (part for place in places for part in walk(place)):
            value = named.get(getattr(part, "name", ""), part)
            if isinstance(value, Literal) and isinstance(value.value, int) and abs(value.value) < _LONGEST:
                needed = max(needed, abs(value.value) + 1)
    return needed


def _signature(function: Function, types: dict[str, Type], needed: int) -> Signature:
    layout = function.layout
    cores = layout.cores if layout else (None,) * len(function.params)
    fixed: dict[str, int] = {}
    slots = []
    for param, core in zip(function.params, cores, strict=True):
        annotated, resolved = param.type, types[param.name]
        if not (isinstance(annotated, ArrayType) and isinstance(resolved, ArrayType)):
            slots.append(Slot(element_type(annotated)))
            continue
        dims = core if core is not None else tuple(f"{param.name}.{axis}" for axis in range(resolved.rank or 1))
        fixed |= {dim: int(dim) for dim in dims if dim.isdigit()}
        fixed |= {dim: size for dim, size in zip(dims, annotated.shape or (), strict=False) if size is not None}
        order = {"COrder": "contiguous", "FOrder": "fortran"}.get(str(annotated.layout))
        slots.append(Slot(annotated.dtype, dims, writable=not layout, layout=order))

    rank = max((len(slot.dims) for slot in slots), default=0)
    usual = (4, 4, 4, 5, 6, 7, 8, 9, 17) if rank < 2 else (4, 4, 4, 5, 6) if rank < 4 else (2, 2, 3)
    open_lengths = (0, 1, 2, 3, *usual, *((needed, needed + 1) * 5 if needed > usual[0] else ()))
    lengths = {dim: (fixed[dim],) if dim in fixed else open_lengths for slot in slots for dim in slot.dims}
    if layout:
        return Signature(True, tuple(slots[: len(layout.inputs)]), tuple(slots[len(layout.inputs) :]), lengths)
    if function.kind == "vectorize" and function.returns:
        return Signature(True, tuple(slots), (Slot(function.returns),), lengths)
    return Signature(False, tuple(slots), (), lengths)
