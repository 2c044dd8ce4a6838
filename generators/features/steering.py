"""Steering round known faults: which features a kernel must do without."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from fnmatch import translate
from functools import cache, cached_property, lru_cache

from ..choices import Choices
from .vocabulary import Family, Feature, Kind, Launch, Layout, family_of

# Each inner set describes one fault. A case is steered round it by lacking at least one of those features.
# This is the stored form, so each is a feature's text or a pattern of such, as `op:min:*` is.
Steering = frozenset[frozenset[str]]


@dataclass(frozen=True)
class Constraints:
    """All that the generator is asked to keep to: `faults` to steer round, and the limits of a target's dialect.

    With a `largest`, kernels have about that many operations at most, and try the front end harder. Unless `may_wrap`,
    their checksums do not count on a signed integer to wrap. Workgroup kernels are made only if there are
    `subgroup_sizes` to launch them at.
    """

    faults: Steering = frozenset()
    largest: int | None = None
    may_wrap: bool = True
    subgroup_sizes: tuple[int, ...] = ()

    @staticmethod
    def of(avoid: Steering | Constraints) -> Constraints:
        return avoid if isinstance(avoid, Constraints) else Constraints(avoid)

    def __or__(self, faults: Steering) -> Constraints:
        return replace(self, faults=self.faults | faults)

    @property
    def has_dialect(self) -> bool:
        return self.largest is not None

    @cached_property
    def names_layouts(self) -> bool:
        """Whether some fault involves a feature of an input."""
        layouts = frozenset(each.text for each in (*Layout, *Launch))
        return any(_has(layouts, pattern) for fault in self.faults for pattern in fault)

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        """The kinds of kernel that may be made."""
        possible = (kind for kind in Kind if kind is not Kind.WORKGROUP or self.subgroup_sizes)
        return frozenset(kind for kind in possible if not runs_into(frozenset([kind.text]), self.faults))

    def only_workgroups(self) -> Constraints:
        """These constraints, with every other kind of kernel steered round."""
        return self | frozenset(frozenset([kind.text]) for kind in Kind if kind is not Kind.WORKGROUP)


def _is_pattern(item: str) -> bool:
    return "*" in item or "?" in item or "[" in item


@lru_cache(maxsize=256)
def _matcher(patterns: frozenset[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, sorted(patterns))) or "(?!)").match


class Bans:
    """Features that one case must do without, and the constraints from which they were chosen."""

    def __init__(self, patterns: Iterable[str], constraints: Constraints | None = None) -> None:
        self.constraints = constraints or Constraints()
        self._patterns = frozenset(patterns)
        self._match = _matcher(frozenset(filter(_is_pattern, self._patterns)))

    def __bool__(self) -> bool:
        return bool(self._patterns) or self.constraints.has_dialect

    def allows(self, feature: Feature | str | None) -> bool:
        if feature is None or not self._patterns:
            return True
        text = feature if isinstance(feature, str) else feature.text
        return text not in self._patterns and not self._match(text)


NO_BANS = Bans(())


def choose_bans(choices: Choices, avoid: Constraints) -> Bans:
    """Bans one of the narrowest features of each fault. Cases choose differently, so no feature is lost for good."""
    faults = sorted(sorted(fault) for fault in avoid.faults if fault)
    if avoid.has_dialect:
        # These choices ban nothing. They are made, and at this place, so that recorded seeds keep their kernels.
        place = bisect_left(faults, [Family.TYPE])
        faults[place:place] = [[""]] * (2 if avoid.may_wrap else 3)
    banned = []
    for fault in faults:
        narrowest = min(map(_breadth, fault))
        banned.append(choices.pick([feature for feature in fault if _breadth(feature) == narrowest]))
    return Bans(filter(None, banned), avoid)


def runs_into(features: frozenset[str], avoid: Steering) -> bool:
    """Whether these features include all those of some fault."""
    return any(fault and all(_has(features, pattern) for pattern in fault) for fault in avoid)


def _has(features: frozenset[str], pattern: str) -> bool:
    return pattern in features or (_is_pattern(pattern) and bool(matching(features, pattern)))


@cache
def _breadth(pattern: str) -> int:
    return list(Family).index(family_of(pattern) or Family.REFUSAL)
