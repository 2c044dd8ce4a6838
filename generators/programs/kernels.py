"""Whole programs, and inputs for them."""

from __future__ import annotations

from dataclasses import dataclass

from ...oracles.case import Case
from ...oracles.dtypes import ArrayType, DType
from ...oracles.tree import Function, Layout, Param, Program, Style
from ..choices import Choices
from ..edges import Number
from ..features.steering import NO_BANS, Bans
from ..inputs.calls import FEWEST_POINTS, Caller, Signature, Slot
from ..inputs.launches import Grid, launched_calls
from ..names import Names
from .delivery import checksum_starts, close_function
from .policy import choose_policy
from .scope import Array, Dim, FunctionDraft, ProgramDraft, Scalar, Scope, StatementForm
from .statements import statements

ENTRY = "kernel"
LARGEST = 10_000

# A cheap kernel is run on more points: as many as this many operations pay for, up to the most.
_WORK_ALLOWED = 5000
_MOST_POINTS = 96
# The one element of an undecorated function's scalar output.
_CELL = Dim(1, 1, "one")


@dataclass(frozen=True, slots=True)
class Kernel:
    """A program, with what it asks of its inputs and the numbers that appear in it. A workgroup kernel has a `grid`."""

    program: Program
    signature: Signature
    numbers: tuple[Number, ...]
    points: int
    grid: Grid | None = None

    def case(self, seed: int, bans: Bans = NO_BANS) -> Case:
        caller = Caller(self.signature, seed, self.numbers, bans)
        if self.grid:
            return Case(self.program, ENTRY, launched_calls(caller, self.signature, self.grid, self.points, seed, bans))
        return Case(self.program, ENTRY, caller.calls(self.points))


def write_kernel(
    choices: Choices, bans: Bans = NO_BANS, largest: int = LARGEST, opening: StatementForm | None = None
) -> Kernel:
    """A valid program, of about `largest` operations at most, that ends and stays in bounds on every input."""
    policy = choose_policy(choices, bans, largest)
    program = ProgramDraft(choices, policy, Names(choices, policy.awkward_names), policy.costly_operations)
    draft = FunctionDraft(policy.kind, policy.inputs, policy.outputs)
    scope = Scope(program, draft)
    body = (opening and opening(scope)) or []
    body += statements(scope, 0.99 if policy.size < 100 else 0.9999, policy.size - 2)
    if policy.inputs > 16:
        scope.fill_inputs()
    body += close_function(scope)
    if not draft.params:
        scope.new_input(scope.some_type())

    is_plain = policy.kind == "plain"
    slots = [_slot(item, is_plain) for item in (*draft.params, *draft.outputs)]
    params = tuple(Param(item.name, _annotation(choices, item, is_plain)) for item in (*draft.params, *draft.outputs))
    count = len(slots) if is_plain else len(draft.params)
    arguments, outputs = tuple(slots[:count]), tuple(slots[count:])
    layout = None
    if policy.kind == "guvectorize":
        layout = Layout(tuple(slot.dims for slot in arguments), tuple(slot.dims for slot in outputs))
    elif policy.kind == "vectorize" and draft.returns:
        outputs = (Slot(draft.returns),)
    entry = Function(ENTRY, params, draft.returns, (*checksum_starts(scope), *body), policy.kind, layout)

    used = {name for slot in slots for name in slot.dims}
    lengths = {dim.name: lengths_to_try(dim) for dim in (*draft.dims, _CELL) if dim.name in used}
    points = max(FEWEST_POINTS, min(_MOST_POINTS, _WORK_ALLOWED // max(program.work, 1)))
    return Kernel(
        finished_program(program, entry),
        Signature(not is_plain, arguments, outputs, lengths),
        tuple(program.numbers),
        FEWEST_POINTS if is_plain else points,
    )


def finished_program(program: ProgramDraft, entry: Function) -> Program:
    choices = program.choices
    style = Style(choices.pick(("long", "long", "short", "builtin")), choices.chance(0.2), choices.chance(0.2))
    return Program((*program.functions, entry), tuple(constant for constant, _ in program.constants), style)


def _slot(item: Scalar | Array, is_plain: bool) -> Slot:
    if isinstance(item, Scalar):
        return Slot(item.dtype)
    return Slot(item.dtype, tuple(dim.name for dim in item.dims or ((_CELL,) if is_plain else ())), item.writable)


def _annotation(choices: Choices, item: Scalar | Array, is_plain: bool) -> DType | ArrayType:
    if isinstance(item, Scalar):
        return item.dtype
    # An undecorated function has no layout signature to give the rank.
    if (is_plain and len(item.dims) > 1) or (item.dims and choices.chance(0.15)):
        return ArrayType(item.dtype, tuple(dim.longest if dim.is_fixed else None for dim in item.dims))
    return ArrayType(item.dtype)


def lengths_to_try(dim: Dim) -> tuple[int, ...]:
    """The lengths to try: every remainder of an unrolled loop, and now and then one that fills several vectors."""
    if dim.is_fixed and dim.longest > 9:
        return (dim.longest,)
    short = range(dim.shortest, min(dim.longest, 9) + 1)
    long = (dim.longest, dim.longest - 3, dim.longest - 5) if dim.longest > 9 else ()
    return (*short, *(length for length in short if length > 1), *long)
