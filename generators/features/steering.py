"""Steering round known faults, in the vocabulary of `features`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fnmatch import filter as matching
from fnmatch import translate
from functools import lru_cache

from ..choices import Choices

# Each inner set describes one fault. A case is steered round it by lacking at least one of those features.
# A feature may be a pattern, such as `op:min:*`.
Steering = frozenset[frozenset[str]]

# The families of features, from the one whose loss narrows a campaign least.
_NARROWEST_FIRST = (
    *("rule", "param", "const", "math", "cast", "op", "call", "array", "flow"),
    *("store", "load", "layout", "kind", "type"),
)
# No kernel has this feature. Banning it asks for checksums that do not count on a signed integer to wrap.
WRAPPING = "stream:signed-wrapping"
# Nor this one, which is banned in the stream of a target with a dialect. Its front end is tried harder.
SHARED = "stream:shared"


def _is_pattern(item: str) -> bool:
    return "*" in item or "?" in item or "[" in item


@lru_cache(maxsize=256)
def _matcher(patterns: frozenset[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, sorted(patterns))) or "(?!)").match


class Bans:
    """Features that one case must do without."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = frozenset(patterns)
        self._match = _matcher(frozenset(filter(_is_pattern, self._patterns)))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def allows(self, feature: str) -> bool:
        return feature not in self._patterns and not self._match(feature)


NO_BANS = Bans(())


def choose_bans(choices: Choices, avoid: Steering) -> Bans:
    """Bans one of the narrowest features of each fault. Cases choose differently, so no feature is lost for good."""
    banned = []
    for fault in sorted(sorted(fault) for fault in avoid if fault):
        narrowest = min(map(_breadth, fault))
        banned.append(choices.pick([feature for feature in fault if _breadth(feature) == narrowest]))
    return Bans(banned)


def runs_into(features: frozenset[str], avoid: Steering) -> bool:
    """Whether these features include all those of some fault."""

    def has(item: str) -> bool:
        return item in features or (_is_pattern(item) and bool(matching(features, item)))

    return any(fault and all(map(has, fault)) for fault in avoid)


def _breadth(feature: str) -> int:
    family = feature.partition(":")[0]
    return _NARROWEST_FIRST.index(family) if family in _NARROWEST_FIRST else len(_NARROWEST_FIRST)
