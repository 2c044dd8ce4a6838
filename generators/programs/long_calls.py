"""Adds calls on long arrays to a share of a campaign's kernels."""

from __future__ import annotations

from collections.abc import Iterator

from ...oracles.case import Case, Input
from ...oracles.cpython import LibmMath, Oracle
from ...oracles.errors import KernelError
from ...oracles.tree import walk
from ..choices import Choices, RandomChoices
from ..features.steering import Bans
from ..inputs.calls import Caller, Signature
from ..inputs.lengths import MOST_ELEMENTS, POWERS, PROFILES, repeated, tail, with_profile
from ..inputs.values import Mix
from .kernels import Kernel

_OUTER_SHARE, _CORE_SHARE, _CONTIGUOUS_SHARE = 0.5, 0.5, 0.65
_DISTINCT_POINTS = 16
# A long call may take the oracle so many steps, divided by the nodes of the program, within these bounds.
_WORK, _FEWEST_STEPS, _MOST_STEPS = 2_500_000, 5_500, 30_000


def long_calls(kernel: Kernel, case: Case, seed: int, bans: Bans, always: bool) -> list[Input]:
    """Perhaps a call that is long in the outer dimension, and one that is long in a core dimension."""
    if kernel.grid:  # Its lengths go with its launch.
        return []
    signature, choices = kernel.signature, RandomChoices(f"{seed} long")
    caller = Caller(signature, seed + 1, kernel.numbers, bans)
    calls = []
    if signature.is_ufunc and (always or choices.chance(_OUTER_SHARE)):
        calls += _long_outer(choices, caller, signature)
    if signature.open_dims and (always or choices.chance(_CORE_SHARE)):
        calls += _long_core(choices, caller, kernel, case)
    return calls


def _falling_lengths(choices: Choices) -> Iterator[int]:
    """A length near a power of two, more often a high one, and then shorter ones to fall back on."""
    for power in range(max(choices.pick(POWERS), choices.pick(POWERS)), POWERS.start - 1, -2):
        yield 2**power + choices.pick((-1, 0, 1, tail(choices, power)))


def _some_layout(choices: Choices) -> str | None:
    return "contiguous" if choices.chance(_CONTIGUOUS_SHARE) else None


def _long_outer(choices: Choices, caller: Caller, signature: Signature) -> list[Input]:
    lengths = signature.short_lengths()
    draw = caller.draw(choices.pick((Mix.ORDINARY, Mix.VARIED)), (_DISTINCT_POINTS,), lengths)
    for length in _falling_lengths(choices):
        if signature.elements((length,), lengths) <= MOST_ELEMENTS:
            return [caller.lay_out(repeated(choices, draw, (length,)), _some_layout(choices))]
    return []


def _long_core(choices: Choices, caller: Caller, kernel: Kernel, case: Case) -> list[Input]:
    """At most one call with a long core. Kernels assume short arrays, so the oracle checks its bounds and steps."""
    signature = kernel.signature
    try:
        oracle = Oracle(case.program, case.entry, LibmMath())
    except KernelError:
        return []
    # By the size of the kernel as first written, so that a variant with dead code gets the same call.
    steps = min(max(_WORK // sum(1 for _ in walk(kernel.program)), _FEWEST_STEPS), _MOST_STEPS)
    dims = [choices.pick(signature.open_dims)]
    for length in _falling_lengths(choices):
        lengths = signature.short_lengths() | dict.fromkeys(dims, length)
        if signature.elements((), lengths) > MOST_ELEMENTS:
            continue
        if choices.chance(0.3):
            draw = caller.draw(Mix.ORDINARY, (), lengths)
            draw = with_profile(signature, draw, dims, choices.pick(PROFILES), is_search_key=False)
        else:
            draw = caller.draw(choices.pick((Mix.ORDINARY, Mix.ORDINARY, Mix.VARIED)), (), lengths)
        call = caller.lay_out(draw, _some_layout(choices), may_overlap=choices.chance(0.5))
        if oracle.run(call, steps).judged:
            return [call]
    return []
