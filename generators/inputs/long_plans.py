"""Which long calls a user's function gets: the dimensions to make long, and the lengths, layouts and values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ..choices import Choices
from .calls import Signature
from .layouts import LAYOUTS, Overlap
from .lengths import PROFILES, Profile, tail
from .values import Mix


@dataclass(frozen=True, slots=True)
class Axis:
    """The dimensions that a series of calls makes long: these core dimensions, or the outer one if there are none.

    With `counts`, integer scalars are set to the length, since one of them may be the bound of the loop.
    """

    dims: tuple[str, ...] = ()
    counts: bool = False


@dataclass(frozen=True, slots=True)
class LongCall:
    """A plan for a call of length `2 ** power + offset`. With no `layout`, layouts are random and may overlap."""

    power: int
    offset: int
    mix: Mix = Mix.ORDINARY
    layout: str | None = "contiguous"
    profile: Profile | None = None
    is_search_key: bool = False
    overlap: Overlap | None = None


def long_axes(signature: Signature) -> list[Axis]:
    """The sets of dimensions to make long, singly and together: an undecorated function's body may tie them."""
    dims = signature.open_dims
    groups = [(dim,) for dim in dims] if signature.is_ufunc else []
    groups += [dims] * bool(dims)
    if not signature.is_ufunc:
        for position in (0, -1):
            groups.append(tuple(slot.dims[position] for slot in signature.arguments if slot.dims))
        groups += [(dim,) for dim in dims]
    groups = [group for group in dict.fromkeys(tuple(dim for dim in dims if dim in group) for group in groups) if group]
    has_counts = any(slot.dtype.is_integer and not slot.dims for slot in signature.arguments)
    counted = [Axis(groups[0], counts=True)] if groups and has_counts else []
    return [*[Axis()] * signature.is_ufunc, *counted, *map(Axis, groups)]


def variations(choices: Choices, powers: list[int], is_brief: bool) -> Iterator[LongCall]:
    """Further calls near the `powers` of two that could be judged. The most telling come first."""
    if not powers:
        return
    # Half the longest length costs half as much, and is still past 2,048 if that was past 4,096.
    long = powers[-2] if len(powers) > 1 else powers[-1]
    yield LongCall(long, choices.between(2, 14), layout="stepped")
    for power in powers:
        yield LongCall(power, -1, Mix.TAME)
        yield LongCall(power, 0, Mix.ORDINARY)
        yield LongCall(power, tail(choices, power), Mix.ORDINARY)
    if is_brief:
        return
    for profile in PROFILES:
        for power, is_search_key in ((long, False), (long, True), (choices.pick(powers), False)):
            yield LongCall(power, choices.between(1, 6) * 2 + 1, profile=profile, is_search_key=is_search_key)
    for layout in [name for name in LAYOUTS if name not in ("contiguous", "stepped")]:
        yield LongCall(long, choices.between(2, 14), layout=layout)
    for power in powers:
        yield LongCall(power, choices.pick((-1, 0, 1, tail(choices, power))), Mix.VARIED, None)
    for power in powers[:5]:
        yield LongCall(power, tail(choices, power), Mix.CRITICAL)
        yield LongCall(power, tail(choices, power), Mix.VARIED)


def overlaps(signature: Signature, power: int) -> Iterator[LongCall]:
    """Calls in which two arrays overlap by a little, by half and by nearly all, running the same way or opposite ways.

    A vector loop is chosen by a test for overlap, which only such calls can show to be wrong.
    """
    arrays = 0 if signature.is_ufunc else sum(bool(slot.dims) for slot in signature.arguments)
    length = (1 << power) + 3
    shifts = (1, 2, length // 2, length - 2, 3, 0, length // 2 + 1, length - 1)
    for shift, is_reversed, pair in product(shifts, (False, True), range(arrays * (arrays - 1))):
        yield LongCall(power, 3, overlap=Overlap(pair, shift, is_reversed))
